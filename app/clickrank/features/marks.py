"""A limit on combining marks, which Unicode's normal forms sort in quadratic time."""

import unicodedata
from functools import cache

import numpy as np

from clickrank.compiled import Array, kernel

MAX_MARKS = 64
"""In a row. Unicode's own bound for the text of any language is 30."""
TOO_MANY_MARKS = f"text may hold at most {MAX_MARKS} combining marks, such as accents, in a row"
PAST_LAST_MARK = 0x1F000
BECOME_MARKS = [0x0F73, 0x0F75, 0x0F81, 0xFF9E, 0xFF9F]
"""Characters that are no marks until they are decomposed."""


def has_too_many_marks(text: bytes) -> bool:
    """Of valid UTF-8."""
    return not text.isascii() and _has_long_run(np.frombuffer(text, np.uint8), _marks())


@cache
def _marks() -> Array:
    marks = np.fromiter(map(unicodedata.combining, map(chr, range(PAST_LAST_MARK))), bool)
    marks[BECOME_MARKS] = True
    return marks


@kernel
def _has_long_run(data: Array, marks: Array) -> bool:
    at = run = 0
    while at < len(data) and run <= MAX_MARKS:
        first = int(data[at])
        length = 1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0)
        code = first & (0xFF >> length)
        for byte in data[at + 1 : at + length]:
            code = code << 6 | byte & 0x3F
        run = run + 1 if code < len(marks) and marks[code] else 0
        at += length
    return run > MAX_MARKS
