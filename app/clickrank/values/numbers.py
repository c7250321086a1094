"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5, $12, 3%."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.values.cells import (
    Floats,
    Mask,
    as_floats,
    as_mask,
    as_text,
    decoded,
    distinct,
    is_numeric,
    matches,
    widened,
)
from clickrank.values.spelling import DOUBTFUL, PLACEHOLDER

MARKS = ".,"
CURRENCY = "[$€£¥₹]"
GAP = r"[ '’\x{a0}\x{202f}\x{2009}]"  # noqa: RUF001
EXACT_ID = r"[-+]?(0\d+|\d{16,})(\.0*)?|\+\d{7,}"
"""Digits that would lose something as a number."""
NO_NUMBER = rf"{PLACEHOLDER}|(?i:[-+]?inf(inity)?|#(div/0!|value!|ref!|num!|null!|name\?))"


def _pattern(mark: str) -> str:
    group = rf"([{MARKS.replace(mark, '')}]|{GAP})"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"
    digits = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    bound = rf"[<>≤≥]{GAP}?\d+([{mark}]\d+)?{GAP}?%"  # Reports write a small share as < 10%.
    return rf"[-+\x{{2212}}]?({CURRENCY}{GAP}?)?{digits}({GAP}?({CURRENCY}|%))?|{bound}"


PATTERNS = {mark: _pattern(mark) for mark in MARKS}
"""A number, by its decimal mark."""
NUMBER = "|".join(PATTERNS.values())


@dataclass(frozen=True)
class Parsed:
    values: Floats
    """NaN where a cell is missing or bad."""
    bad: Mask
    placeholders: int = 0
    """Cells that say they have no value, as `NULL` does."""


def parse_numbers(cells: pa.Array, decimal_mark: Callable[[pa.Array], str]) -> Parsed:
    """`decimal_mark` is asked, with the different texts, only if the cells are text."""
    cells = decoded(cells)
    if is_numeric(cells.type) or pa.types.is_boolean(cells.type):
        return _finite(as_floats(widened(cells)), np.zeros(len(cells), bool), 0)
    texts, indices = distinct(cells)
    return spread(numbers_of(texts, decimal_mark(texts)), texts, indices, NO_NUMBER)


def spread(values: Floats, texts: pa.Array, indices: np.ndarray, missing: str) -> Parsed:
    """From the different texts to the cells. One with no value is bad unless it says `missing`."""
    is_text = np.isnan(values) & ~matches(texts, "")
    bad = is_text & ~matches(texts, missing)
    return _finite(values[indices], bad[indices], int((is_text & ~bad)[indices].sum()))


def numbers_of(texts: pa.Array, mark: str) -> Floats:
    """The value of each trimmed text, or NaN."""
    values = np.full(len(texts), np.nan)
    is_plain = matches(texts, rf"-?\d+([{mark}]\d+)?([eE][-+]?\d+)?")
    values[is_plain] = as_floats(pc.replace_substring(texts.filter(is_plain), mark, "."))
    if is_plain.all():
        return values
    is_dressed = matches(texts, PATTERNS[mark]) & ~is_plain
    dressed = pc.replace_substring(texts.filter(is_dressed), "\u2212", "-")
    hundredths = pc.replace_substring_regex(dressed, "^([^eE]*)%", r"\1e-2")  # Rounds only once.
    bare = pc.replace_substring_regex(hundredths, rf"[^-\deE{mark}]", "")
    values[is_dressed] = as_floats(pc.replace_substring(bare, mark, "."))
    values[is_dressed] /= np.where(matches(hundredths, ".*%"), 100, 1)
    return values


def are_ids(cells: pa.Array, values: Floats) -> Mask:
    """Which of the cells that were read as these values should not have been."""
    cells, found = decoded(cells), np.abs(values) >= 1e15
    if cells.type == pa.string():
        found |= as_mask(pc.starts_with(cells, "0")) & (values >= 1)
    if found.any():
        found[found] = matches(as_text(cells.filter(found)), EXACT_ID)
    return np.asarray(found)


def certain_marks(texts: pa.Array) -> list[str]:
    """The decimal marks that some of these texts need, the commoner first."""
    point, comma = (matches(texts, PATTERNS[mark]) for mark in MARKS)
    counts = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    return sorted(filter(counts.__getitem__, counts), key=lambda mark: -counts[mark])


def is_doubtful(texts: pa.Array) -> Mask:
    """Which texts, like 1.234, have a value that depends on the decimal mark."""
    return matches(texts, rf"\D*{DOUBTFUL}\D*")


def _finite(values: Floats, bad: Mask, placeholders: int) -> Parsed:
    infinite = np.isinf(values)
    if infinite.any():
        return Parsed(np.where(infinite, np.nan, values), bad, placeholders + int(infinite.sum()))
    return Parsed(values, bad, placeholders)
