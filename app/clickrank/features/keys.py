"""The encoder's kernels: from the fields' values to the factors' codes to the terms' keys."""

import numpy as np

from clickrank.compiled import Array, inlined, kernel
from clickrank.features.hashing import MISSING, avalanche
from clickrank.features.recipe import MAX_FACTORS, View

FACTOR = np.dtype(
    [("field", "i4"), ("view", "i4"), ("first_edge", "i4"), ("edges", "i4"), ("default", "u8")]
)
"""How to compute a factor. `default` is the value that stands in for a missing one."""

TERM = np.dtype(
    [
        ("seed", "u8"),
        ("number", "i4"),
        ("view", "i4"),
        ("size", "i4"),
        ("factors", "i4", MAX_FACTORS),
    ],
    align=True,
)
"""How to compute a term. A bag is its last factor, and `view` is the last factor's view."""

BAG, BINS, EXACT, HOUR, WEEKDAY, LINEAR = (int(view) for view in View if view is not View.CATEGORY)
HOUR_SECONDS, DAY_SECONDS = 3600, 86400
EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday, and Monday is 0.
LOW_HALF, HALF_BITS = np.uint64(0xFFFFFFFF), np.uint64(32)


@kernel
def factor_codes(values: Array, factors: Array, edges: Array) -> Array:
    """The code of each factor in each row: MISSING, a category's, or a bin's number plus one."""
    codes = np.empty((len(factors), values.shape[1]), np.uint64)
    for number in range(len(factors)):
        factor = factors[number]
        if factor["view"] <= BAG:
            _text_codes(values[factor["field"]], factor["default"], codes[number])
        else:
            _number_codes(values[factor["field"]], factor, edges, codes[number])
    return codes


@kernel
def term_keys(codes: Array, items: Array, terms: Array) -> tuple[Array, Array, Array]:
    """The keys of these terms, row after row: where each row starts, the keys, and their terms.

    A term gives a row one key; with a bag, one for each item; as a plain number, one if missing.
    """
    rows = codes.shape[1]
    starts = _row_starts(codes, terms)
    keys, owners = np.empty(starts[rows], np.uint64), np.empty(starts[rows], np.uint16)
    for row in range(rows):
        at = np.uint64(starts[row])
        for number in range(len(terms)):
            term = terms[number]
            key = term["seed"]
            for place in range(term["size"] - 1):
                key = mix(key, codes[np.uint32(term["factors"][place]), row])
            code = codes[np.uint32(term["factors"][np.uint32(term["size"] - 1)]), row]
            if code == MISSING or (term["view"] != BAG and term["view"] != LINEAR):
                keys[at], owners[at] = mix(key, code), term["number"]
                at += np.uint64(1)
            elif term["view"] == BAG:
                for item in range(code >> HALF_BITS, (code >> HALF_BITS) + (code & LOW_HALF)):
                    keys[at], owners[at] = mix(key, items[item]), term["number"]
                    at += np.uint64(1)
    return starts, keys, owners


@inlined
def mix(key: np.uint64, code: np.uint64) -> np.uint64:
    """A term's key, one factor further. Never 0, which marks a table's empty slots."""
    return max(avalanche(key ^ code), np.uint64(1))


@kernel
def _row_starts(codes: Array, terms: Array) -> Array:
    rows = codes.shape[1]
    starts = np.zeros(rows + 1, np.int64)
    for term in terms:
        if term["view"] == BAG or term["view"] == LINEAR:
            last = codes[term["factors"][term["size"] - 1]]
            for row in range(rows):
                if last[row] != MISSING:
                    keys = np.int64(last[row] & LOW_HALF) if term["view"] == BAG else 0
                    starts[row + 1] += keys - 1
    for row in range(rows):
        starts[row + 1] += starts[row] + len(terms)
    return starts


@inlined
def _text_codes(values: Array, default: np.uint64, codes: Array) -> None:
    for row in range(len(values)):
        codes[row] = default if values[row] == MISSING else values[row]


@inlined
def _number_codes(values: Array, factor: np.void, edges: Array, codes: Array) -> None:
    view, first, count = factor["view"], factor["first_edge"], factor["edges"]
    default = np.nan if view == LINEAR else np.uint64(factor["default"]).view(np.float64)
    for row in range(len(values)):
        number = np.uint64(values[row]).view(np.float64)
        number = default if np.isnan(number) else number
        if view == BINS:
            code = np.uint64(_bin(edges, first, count, number) + 1)
        elif view == EXACT:
            code = ~np.float64(number + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
        elif view == HOUR:
            code = np.uint64(np.int64(np.floor(number / HOUR_SECONDS)) % 24 + 1)
        elif view == WEEKDAY:
            code = np.uint64((np.int64(np.floor(number / DAY_SECONDS)) + EPOCH_WEEKDAY) % 7 + 1)
        else:
            code = np.uint64(1)
        codes[row] = MISSING if np.isnan(number) else code


@inlined
def _bin(edges: Array, first: int, count: int, number: float) -> int:
    """How many of these edges are at or below the number: a search that does not branch."""
    low, size = np.int64(first), np.int64(count)
    while size > 1:
        half = size >> 1
        low += half * (edges[np.uint64(low + half - 1)] <= number)
        size -= half
    return low - first + (size == 1 and edges[np.uint64(low)] <= number)
