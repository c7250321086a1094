"""The encoder's kernels: from the fields' values to the factors' codes to the terms' keys."""

import numpy as np

from clickrank.compiled import Array, inlined, kernel, prefetch
from clickrank.features.hashing import MISSING, avalanche
from clickrank.features.items import ITEMS, ONE, count_of, first_of, part_of
from clickrank.features.recipe import MAX_FACTORS, View, Weighting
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

TERM = np.dtype(
    [
        ("seed", "u8"),
        ("number", "i4"),
        ("view", "i4"),
        ("weighting", "i4"),
        ("scale", "f4"),
        ("size", "i4"),
        ("factors", "i4", MAX_FACTORS),
    ],
    align=True,
)
"""How to compute a term. A list is its last factor, whose view and weighting these are."""

LIST, BINS, EXACT, HOUR, WEEKDAY, LINEAR = (int(view) for view in View if view is not View.CATEGORY)
DAY_SECONDS = 86400
EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday, and Monday is 0.
EVEN, ROOT, RECENT, LEADING, VECTOR = map(int, Weighting)
DECAY = 0.8
"""From one item of a history to the next. The last five then have nine tenths of the squares."""
DECAYED = (np.sqrt(1 - DECAY**2) * DECAY ** np.arange(32)).astype(np.float32)
KEYS_A_CACHE_LINE = 8
BLOCK_ROWS = 256
"""Rows keyed together: enough for vector instructions, and their keys stay in the cache."""


@kernel
def factor_codes(values: Array, items: Array, factors: Array, edges: Array) -> Array:
    """The code of each factor in each row: MISSING, a category's, or a bin's number plus one."""
    codes = np.empty((len(factors), values.shape[1]), np.uint64)
    for number, factor in enumerate(factors):
        cells, others = values[factor["field"]], values[factor["other"]]
        fill_codes(cells, others, items, factor, edges, codes[number])
    return codes


@kernel
def fill_codes(
    cells: Array, others: Array, items: Array, factor: np.void, edges: Array, codes: Array
) -> None:
    """One factor's codes, from the cells of its field and, for a derived number, of the other."""
    if factor["relation"] != NO_RELATION:
        cells = relate(int(np.int64(factor["relation"])), cells, others, items).view(np.uint64)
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
def term_keys(codes: Array, items: Array, terms: Array) -> tuple[Array, Array, Array, Array]:
    """The keys of these terms, row after row: where rows start, the keys, their terms and values.

    A term gives a row one key; with a list, one for each item; as a plain number, one if missing.
    A key's value multiplies its weight. There are no values where all would be 1.
    """
    rows = codes.shape[1]
    starts = _row_starts(codes, terms)
    keys, owners = np.empty(starts[rows], np.uint64), np.empty(starts[rows], np.uint16)
    values = np.ones(starts[rows] if _are_weighted(terms) else 0, np.float32)
    mixed, ends = np.empty(BLOCK_ROWS, np.uint64), np.empty(BLOCK_ROWS, np.uint64)
    for first in range(0, rows, BLOCK_ROWS):
        count = min(BLOCK_ROWS, rows - first)
        for row in range(count):
            ends[row] = starts[first + row]
        for at in range(starts[first], starts[first + count], KEYS_A_CACHE_LINE):
            prefetch(keys, at + BLOCK_ROWS * len(terms))  # The next block's scattered writes.
        for term in terms:
            _mix_factors(codes, first, count, term, mixed)
            if is_ragged(term):
                last = codes[term["factors"][term["size"] - 1], first : first + count]
                _append_ragged(last, items, term, mixed, (keys, owners, values), ends)
            else:
                _append(count, term["number"], mixed, keys, owners, ends)
    return starts, keys, owners, values


@kernel
def keys_by_term(codes: Array, items: Array, terms: Array) -> tuple[Array, Array, Array, Array]:
    """The same keys, term after term: where each term starts, the keys, their rows and values.

    Only a ragged term fills in the last two. Any other has one key a row, in order.
    """
    rows, starts = codes.shape[1], np.zeros(len(terms) + 1, np.int64)
    for number, term in enumerate(terms):
        starts[number + 1] = starts[number] + rows
        if is_ragged(term):
            for code in codes[term["factors"][term["size"] - 1]]:
                starts[number + 1] += _key_count(term, code) - 1
    keys, owners = np.empty(starts[-1], np.uint64), np.empty(starts[-1], np.uint32)
    mixed, values = np.empty(rows, np.uint64), np.empty(starts[-1], np.float32)
    for number, term in enumerate(terms):
        at = starts[number]
        _mix_factors(codes, 0, rows, term, mixed if is_ragged(term) else keys[at:])
        for row in range(rows if is_ragged(term) else 0):
            last = codes[term["factors"][term["size"] - 1], row]
            for item in range(_key_count(term, last)):
                code, values[at] = _item(term, last, item, items)
                keys[at], owners[at] = _mix(mixed[row], code), row
                at += 1
    return starts, keys, owners, values


@inlined
def _mix(key: np.uint64, code: np.uint64) -> np.uint64:
    """A term's key, one factor further. Never 0, which marks a table's empty slots."""
    return max(avalanche(key ^ code), ONE)


@inlined
def _mix_factors(codes: Array, first: int, count: int, term: np.void, mixed: Array) -> None:
    """The keys of `count` rows from `first`, short of a last factor that is ragged."""
    seed = term["seed"]
    for row in range(count):
        mixed[row] = seed
    for place in range(term["size"] - is_ragged(term)):
        factor = codes[term["factors"][place], first:]
        for row in range(count):
            mixed[row] = _mix(mixed[row], factor[row])


@inlined
def _item(term: np.void, span: np.uint64, item: int, items: Array) -> tuple[np.uint64, np.float32]:
    """The code that ends one of the `_key_count` keys of a ragged term, and that key's value."""
    if span == MISSING:
        return MISSING, np.float32(1)
    code, count, weighting = items[first_of(span) + item], count_of(span), term["weighting"]
    if weighting == VECTOR:
        return np.uint64(item + 1), np.float32(np.uint64(code).view(np.float64)) * term["scale"]
    if weighting == ROOT:
        return code, np.float32(1) / np.sqrt(np.float32(count))
    if weighting == EVEN:
        return code, np.float32(1)
    return code, DECAYED[min(item if weighting == LEADING else count - 1 - item, len(DECAYED) - 1)]


@inlined
def _are_weighted(terms: Array) -> bool:
    weighted = False
    for number in range(len(terms)):
        weighted |= terms[number]["weighting"] != EVEN
    return weighted


@inlined
def is_ragged(term: np.void) -> bool:
    """Whether a row may have any number of its keys: it ends in a list or a plain number."""
    return term["view"] == LIST or term["view"] == LINEAR


@inlined
def _append(count: int, term: int, mixed: Array, keys: Array, owners: Array, ends: Array) -> None:
    for row in range(count):
        at = ends[row]
        keys[at], owners[at], ends[row] = mixed[row], term, at + ONE


@inlined
def _append_ragged(
    last: Array,
    items: Array,
    term: np.void,
    mixed: Array,
    out: tuple[Array, Array, Array],
    ends: Array,
) -> None:
    keys, owners, values = out
    for row in range(len(last)):
        for item in range(_key_count(term, last[row])):
            at, (code, value) = ends[row], _item(term, last[row], item, items)
            keys[at], owners[at], ends[row] = _mix(mixed[row], code), term["number"], at + ONE
            if len(values):
                values[at] = value


@inlined
def _key_count(term: np.void, code: np.uint64) -> int:
    """For a term whose last factor, with this code, is a list or a plain number."""
    if code == MISSING:
        return 1
    return count_of(code) if term["view"] == LIST else 0


@kernel
def _row_starts(codes: Array, terms: Array) -> Array:
    rows = codes.shape[1]
    starts = np.zeros(rows + 1, np.int64)
    for term in terms:
        if is_ragged(term):
            last = codes[term["factors"][term["size"] - 1]]
            for row in range(rows):
                starts[row + 1] += _key_count(term, last[row]) - 1
    for row in range(rows):
        starts[row + 1] += starts[row] + len(terms)
    return starts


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
