"""Numbers and times that came in requests, where a cell has no column to help read it."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import Kind
from clickrank.values.cells import as_mask, distinct, is_numeric, is_time
from clickrank.values.numbers import (
    NO_NUMBER,
    Parsed,
    is_doubtful,
    numbers_of,
    parse_numbers,
    spread,
)
from clickrank.values.spelling import PLACEHOLDER, TYPED, Spelling
from clickrank.values.styles import ISO
from clickrank.values.times import as_stamps, parse_times, times_alone


def parse_sent(cells: pa.Array, spelling: Spelling, zone: str) -> Parsed:
    """Each cell means what it would in a file of its own. One that is still in doubt is bad."""
    with suppress(pa.ArrowInvalid):
        cells = _cast(cells, spelling)
    if spelling.kind is Kind.TIME:
        if is_time(cells.type):
            return parse_times(cells, ISO, zone)
        texts, indices = distinct(cells)
        return spread(times_alone(texts, spelling.time_format, zone), texts, indices, PLACEHOLDER)
    if is_numeric(cells.type):
        return parse_numbers(cells, lambda _: ".")
    # A fourth decimal shows that the point groups no thousands.
    texts, indices = distinct(pc.replace_substring_regex(cells, rf"(\.\d+){TYPED}", r"\10"))
    mark = spelling.decimal or "."
    numbers = numbers_of(texts, mark)
    if (unread := np.isnan(numbers)).any():
        numbers[unread] = numbers_of(texts.filter(unread), "," if mark == "." else ".")
    if spelling.decimal is None:
        numbers[is_doubtful(texts) & as_mask(pc.match_substring(texts, ","))] = np.nan
    return spread(numbers, texts, indices, "(?s:.*)" if spelling.words_are_missing else NO_NUMBER)


def _cast(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """Arrow's own reading, which is quick where all cells are ISO times or plain numbers."""
    if spelling.decimal == ",":
        return cells
    cast = as_stamps if spelling.kind is Kind.TIME else lambda texts: texts.cast(pa.float64())
    texts = pc.if_else(pc.equal(cells, ""), None, pc.ascii_rtrim(cells, TYPED))
    cast(texts.drop_null()[:1])  # Arrow is slow to refuse a whole column.
    return cast(texts)
