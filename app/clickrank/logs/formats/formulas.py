"""Text that a spreadsheet would run as a formula is written behind an apostrophe, and read without.

Such text that is already behind apostrophes gets one more, so every value comes back as it was.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.buffers import text_buffers
from clickrank.values.cells import Mask, matches

GUARD = "'"
SIGNS = "=+-@\t\r"
FORMULA = rf"{GUARD}*[{re.escape(SIGNS)}](?s:.*)"
NUMBER = r"[-+][$€£]?[.,]?\d[\d., \x{a0}\x{202f}]*(?:[eE][-+]?\d+)?[%€]?"


def guarded(text: pa.Array) -> pa.Array:
    found = _matching(text, SIGNS + GUARD, FORMULA, unless=NUMBER)
    if not found.any():
        return text
    return pc.if_else(found, pc.binary_join_element_wise(GUARD, text, ""), text)


def unguarded(text: pa.Array) -> pa.Array:
    found = _matching(text, GUARD, GUARD + FORMULA)
    return pc.if_else(found, pc.utf8_slice_codeunits(text, 1), text) if found.any() else text


def unguarded_name(name: str) -> str:
    return name[1:] if re.fullmatch(GUARD + FORMULA, name) else name


def _matching(text: pa.Array, starts: str, pattern: str, unless: str | None = None) -> Mask:
    """Which cells match. Only those that start with one of these characters are tried."""
    data, offsets = text_buffers(text)
    if not len(data):
        return np.zeros(len(text), bool)
    firsts = data.take(offsets[:-1], mode="clip")
    if not any(map(firsts.tobytes().__contains__, starts.encode())):
        return np.zeros(len(text), bool)
    found = np.isin(firsts, list(starts.encode()))
    if unless:
        found[found] = ~matches(text.filter(found), unless)
    found[found] = matches(text.filter(found), pattern)
    return found
