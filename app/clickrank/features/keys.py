"""The encoder's last kernels: from the factors' codes to the terms' keys."""

import numpy as np

from clickrank.compiled import Array, inlined, kernel
from clickrank.features.codes import (
    BLOCK_ROWS,
    CODES_A_CACHE_LINE,
    LINEAR,
    LIST,
    fill_block,
    fill_codes,
)
from clickrank.features.factors import Weighting
from clickrank.features.hashing import MISSING, avalanche
from clickrank.features.items import ONE, count_of, first_of
from clickrank.features.recipe import MAX_FACTORS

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

EVEN, ROOT, RECENT, LEADING, VECTOR = map(int, Weighting)
DECAY = 0.8
"""From one item of a history to the next. The last five then have nine tenths of the squares."""
DECAYED = (np.sqrt(1 - DECAY**2) * DECAY ** np.arange(32)).astype(np.float32)
PADDED_ROWS = BLOCK_ROWS + CODES_A_CACHE_LINE
"""Lines whose length is a power of two would evict each other from the cache."""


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
        fill_block(cells, first, count, items, factors, edges, codes)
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
