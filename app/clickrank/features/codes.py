"""The encoder's first kernels: from the fields' values to the factors' codes."""

import numpy as np

from clickrank.compiled import Array, inlined, kernel, lean_kernel, prefetch
from clickrank.features.factors import View
from clickrank.features.hashing import MISSING
from clickrank.features.items import ITEMS, ONE, part_of
from clickrank.features.relations import HOUR_SECONDS, relate

FACTOR = np.dtype(
    [
        *((name, "i4") for name in ("field", "other", "relation", "view", "part")),
        ("first_edge", "i4"),
        ("edges", "i4"),
        ("default", "u8"),
    ]
)
"""How to compute a factor. `default` is the value that stands in for a missing one.

A derived number has a `relation`, and reads the field `other` too.
"""
NO_RELATION = -1

LIST, BINS, EXACT, HOUR, WEEKDAY, LINEAR = (int(view) for view in View if view is not View.CATEGORY)
DAY_SECONDS = 86400
EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday, and Monday is 0.
FIRST_ROW: int = np.int64(0)  # type: ignore[assignment]  # A literal would compile a second kernel.
CODES_A_CACHE_LINE = 8
BLOCK_ROWS = 256
"""Rows keyed together: enough for vector instructions, and their keys stay in the cache."""


@kernel
def factor_codes(values: Array, items: Array, factors: Array, edges: Array) -> Array:
    """The code of each factor in each row: MISSING, a category's, or a bin's number plus one."""
    codes = np.empty((len(factors) + 1, values.shape[1]), np.uint64)
    fill_block(values, FIRST_ROW, values.shape[1], items, factors, edges, codes)
    return codes[:-1]


@lean_kernel
def fill_block(
    values: Array, first: int, count: int, items: Array, factors: Array, edges: Array, codes: Array
) -> None:
    """For `count` rows from `first`. The last line of `codes` is spare."""
    for number, factor in enumerate(factors):
        cells, others = values[factor["field"], first:], values[factor["other"], first:]
        for at in range(count, min(count + BLOCK_ROWS, len(cells)), CODES_A_CACHE_LINE):
            prefetch(cells, at)
        lines = codes[number, :count], codes[-1, :count]
        fill_codes(cells[:count], others[:count], items, factor, edges, *lines)


@lean_kernel
def fill_codes(
    cells: Array,
    others: Array,
    items: Array,
    factor: np.void,
    edges: Array,
    codes: Array,
    spare: Array,
) -> None:
    """One factor's codes, from the cells of its field and, for a derived number, of the other."""
    if factor["relation"] != NO_RELATION:
        relate(int(np.int64(factor["relation"])), cells, others, items, spare.view(np.float64))
        cells = spare
    default = _number(factor["default"], np.nan)
    if factor["part"] != ITEMS:
        for row in range(len(codes)):
            codes[row] = part_of(cells[row], factor["part"], items)
    elif factor["view"] <= LIST:
        _text_codes(cells, factor["default"], codes)
    elif factor["view"] == BINS:
        own_edges = edges[factor["first_edge"] : factor["first_edge"] + factor["edges"]]
        _bin_codes(cells, own_edges, default, codes)
    else:
        _number_codes(cells, factor["view"], default, codes)


@kernel
def missing_counts(values: Array, blank: Array) -> Array:
    counts = np.empty(len(blank), np.int64)
    for field in range(len(blank)):
        counts[field] = count_missing(values[field], blank[field])
    return counts


@inlined
def count_missing(cells: Array, blank: np.uint64) -> int:
    """Of one field, whose missing cell is `blank`."""
    count = 0
    for row in range(len(cells)):
        cell = np.uint64(cells[row])
        count += cell == MISSING if blank == MISSING else np.isnan(cell.view(np.float64))
    return count


@inlined
def _text_codes(values: Array, default: np.uint64, codes: Array) -> None:
    for row in range(len(values)):
        codes[row] = default if values[row] == MISSING else values[row]


@inlined
def _number_codes(values: Array, view: int, default: float, codes: Array) -> None:
    for row in range(len(values)):
        number = _number(values[row], np.nan if view == LINEAR else default)
        if np.isnan(number):
            codes[row] = MISSING
        elif view == EXACT:
            codes[row] = ~np.float64(number + 0.0).view(np.uint64)  # -0.0 + 0.0 is 0.0.
        elif view == HOUR:
            codes[row] = np.int64(np.floor(number / HOUR_SECONDS)) % 24 + 1
        elif view == WEEKDAY:
            codes[row] = (np.int64(np.floor(number / DAY_SECONDS)) + EPOCH_WEEKDAY) % 7 + 1
        else:
            codes[row] = ONE


@inlined
def _bin_codes(values: Array, edges: Array, default: float, codes: Array) -> None:
    """A binary search that takes each step for all rows at once, and so never waits or branches."""
    for row in range(len(values)):
        codes[row] = 0
    size = len(edges)
    while size:
        step = np.uint64(max(size // 2, 1))
        for row in range(len(values)):
            is_above = edges[codes[row] + step - ONE] <= _number(values[row], default)
            codes[row] += step * np.uint64(is_above)
        size -= max(size // 2, 1)
    for row in range(len(values)):
        codes[row] = MISSING if np.isnan(_number(values[row], default)) else codes[row] + ONE


@inlined
def _number(cell: np.uint64, default: float) -> float:
    number = np.uint64(cell).view(np.float64)
    return default if np.isnan(number) else number
