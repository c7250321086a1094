"""The encoder's kernels: from the fields' values to the factors' codes to the terms' keys."""

import numpy as np

from clickrank.compiled import Array, inlined, kernel, lean_kernel, prefetch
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
FIRST_ROW: int = np.int64(0)  # type: ignore[assignment]  # A literal would compile a second kernel.
KEYS_A_CACHE_LINE = 8
BLOCK_ROWS = 256
"""Rows keyed together: enough for vector instructions, and their keys stay in the cache."""
PADDED_ROWS = BLOCK_ROWS + KEYS_A_CACHE_LINE
"""Lines whose length is a power of two would evict each other from the cache."""


@kernel
def factor_codes(values: Array, items: Array, factors: Array, edges: Array) -> Array:
    """The code of each factor in each row: MISSING, a category's, or a bin's number plus one."""
    codes = np.empty((len(factors) + 1, values.shape[1]), np.uint64)
    _fill_block(values, FIRST_ROW, values.shape[1], items, factors, edges, codes)
    return codes[:-1]


@lean_kernel
def _fill_block(
    values: Array, first: int, count: int, items: Array, factors: Array, edges: Array, codes: Array
) -> None:
    """For `count` rows from `first`. The last line of `codes` is spare."""
    for number, factor in enumerate(factors):
        cells, others = values[factor["field"], first:], values[factor["other"], first:]
        for at in range(count, min(count + BLOCK_ROWS, len(cells)), KEYS_A_CACHE_LINE):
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
def term_keys(
    cells: Array, items: Array, factors: Array, edges: Array, terms: Array
) -> tuple[Array, Array, Array, Array]:
    """The keys of these terms, row after row: where rows start, the keys, their terms and values.

    A term gives a row one key; with a list, one for each item; as a plain number, one if missing.
    A key's value multiplies its weight. There are no values where all would be 1.
    """
    rows = cells.shape[1]
    starts = _row_starts(cells, items, factors, edges, terms)
    keys, owners = np.empty(starts[rows], np.uint64), np.empty(starts[rows], np.uint16)
    values = np.ones(starts[rows] if _are_weighted(terms) else 0, np.float32)
    codes = np.empty((len(factors) + 1, PADDED_ROWS), np.uint64)
    mixed = np.empty((len(terms), PADDED_ROWS), np.uint64)
    for first in range(0, rows, BLOCK_ROWS):
        count = min(BLOCK_ROWS, rows - first)
        _fill_block(cells, first, count, items, factors, edges, codes)
        for number, term in enumerate(terms):
            _mix_factors(codes, count, term, mixed[number])
        _write_rows(
            starts[first : first + count], codes, items, terms, mixed, (keys, owners, values)
        )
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
    _write_terms(starts, codes, items, terms, mixed, (keys, owners, values))
    return starts, keys, owners, values


@inlined
def _write_terms(
    starts: Array,
    codes: Array,
    items: Array,
    terms: Array,
    mixed: Array,
    out: tuple[Array, Array, Array],
) -> None:
    (keys, owners, values), rows = out, len(mixed)
    for number, term in enumerate(terms):
        at = starts[number]
        _mix_factors(codes, rows, term, mixed if is_ragged(term) else keys[at:])
        for row in range(rows if is_ragged(term) else 0):
            last = codes[term["factors"][term["size"] - 1], row]
            for item in range(_key_count(term, last)):
                code, values[at] = _item(term, last, item, items)
                keys[at], owners[at] = _mix(mixed[row], code), row
                at += 1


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
def _mix(key: np.uint64, code: np.uint64) -> np.uint64:
    """A term's key, one factor further. Never 0, which marks a table's empty slots."""
    return max(avalanche(key ^ code), ONE)


@inlined
def _mix_factors(codes: Array, count: int, term: np.void, mixed: Array) -> None:
    """The keys of the first `count` rows, short of a last factor that is ragged."""
    seed = term["seed"]
    for row in range(count):
        mixed[row] = seed
    for place in range(term["size"] - is_ragged(term)):
        factor = codes[term["factors"][place]]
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
def _write_rows(
    starts: Array,
    codes: Array,
    items: Array,
    terms: Array,
    mixed: Array,
    out: tuple[Array, Array, Array],
) -> None:
    """From `mixed[term, row]` to the keys of one row after another, which begin at `starts`."""
    keys, owners, values = out
    for row in range(len(starts)):
        at = np.uint64(starts[row])
        for number in range(len(terms)):
            term = terms[number]
            if not is_ragged(term):
                keys[at], owners[at], at = mixed[number, row], term["number"], at + ONE
                continue
            last = codes[term["factors"][term["size"] - 1], row]
            for item in range(_key_count(term, last)):
                code, value = _item(term, last, item, items)
                keys[at], owners[at] = _mix(mixed[number, row], code), term["number"]
                if len(values):
                    values[at] = value
                at += ONE


@inlined
def _key_count(term: np.void, code: np.uint64) -> int:
    """For a term whose last factor, with this code, is a list or a plain number."""
    if code == MISSING:
        return 1
    return count_of(code) if term["view"] == LIST else 0


@kernel
def _row_starts(cells: Array, items: Array, factors: Array, edges: Array, terms: Array) -> Array:
    rows = cells.shape[1]
    starts = np.zeros(rows + 1, np.int64)
    last, spare = np.empty(rows, np.uint64), np.empty(rows, np.uint64)
    for term in terms:
        if is_ragged(term):
            factor = factors[term["factors"][term["size"] - 1]]
            fill_codes(
                cells[factor["field"]], cells[factor["other"]], items, factor, edges, last, spare
            )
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
