"""Categories, bins, list items and crosses: each key has its weight in the table.

Terms are keyed one at a time, which lets the hashing vectorize, and all before any is looked up, so
that the look-ups overlap.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from clickrank.compiled import Array, inlined, kernel, lean_kernel, read_only
from clickrank.features.codes import FIRST_ROW, factor_codes, fill_codes
from clickrank.features.hashing import avalanche
from clickrank.features.items import HALF_BITS, LOW_HALF
from clickrank.features.keys import is_ragged, keys_by_term
from clickrank.features.table import find_all
from clickrank.model.terms.base import Adder, Parameters

LOOKUP = np.dtype(
    [
        ("unseen", "f8"),
        ("deviation", "f8"),  # Of the prior, from which an unseen key draws.
        ("spread", "f8"),  # The share of its deviation at which a weight is drawn.
    ]
)
SPREAD = 0.5
"""Exploring draws at this share of a weight's deviation: in simulation, full draws cost more clicks
than what they teach earns back."""
BLOCK_ROWS = 512
"""Rows scored together: their keys and weights stay in the processor's cache."""
UNUSED, SHARED, OWN = range(3)
"""Whether a factor's codes are not needed, are the context's, or are computed for each row."""


class Lookups:
    def __init__(self, model: Parameters) -> None:
        self._encoder = model.encoder
        self._table = read_only(model.table)
        lookups = self._lookups = np.zeros(len(model.unseen), LOOKUP)
        lookups["unseen"] = model.unseen
        lookups["deviation"] = [(penalty or 1) ** -0.5 for penalty in model.recipe.penalties]

    def adder(self, terms: Sequence[int], varies: Array) -> Adder | None:
        """A cross with the context is never drawn: its keys recur too seldom to repay a trial."""
        terms = [term for term in terms if term < len(self._lookups)]
        if not terms:
            return None
        encoder, lookups = self._encoder, self._lookups.copy()
        varying = frozenset(np.flatnonzero(varies).tolist())
        own = [term for term in terms if encoder.term_fields[term] & varying]
        shared = [term for term in terms if not encoder.term_fields[term] & varying]
        lookups["spread"][[term for term in own if encoder.term_fields[term] <= varying]] = SPREAD
        sources = np.full(len(encoder.factors), UNUSED, np.int8)
        for factor in (factor for term in own for factor in encoder.term_factors[term]):
            source = OWN if varies[encoder.fields_of(factor)].any() else SHARED
            sources[encoder.factor_numbers[factor.name]] = source
        keying = encoder.term_table[shared], encoder.term_table[own], encoder.factor_table
        return partial(_add, *keying, encoder.edges, sources, varies, lookups, self._table)


@kernel
def _add(
    shared: Array,
    own: Array,
    factors: Array,
    edges: Array,
    sources: Array,
    varies: Array,
    lookups: Array,
    table: Array,
    context: Array,
    values: Array,
    items: Array,
    draw: int,
    sums: Array,
    unseen: Array,
) -> None:
    """The `shared` terms read only the context, and are looked up once."""
    rows, context_factors = sums.shape[1], factors[:0] if varies.all() else factors
    context_codes = factor_codes(context, items, context_factors, edges)
    if len(shared):
        base, missed = np.zeros((len(sums), 1)), np.zeros((len(unseen), 1), np.bool_)
        _add_weights(shared, context_codes, items, lookups, table, draw, FIRST_ROW, base, missed)
        for line in range(len(sums)):
            for row in range(rows):
                sums[line, row] += base[line, 0]
        for term in shared:
            if missed[term["number"], 0]:
                unseen[term["number"]].fill(True)
    for first in range(0, rows if len(own) else 0, BLOCK_ROWS):
        codes = np.empty((len(factors) + 1, min(BLOCK_ROWS, rows - first)), np.uint64)
        cells = context, values, items
        _fill_sources(factors, edges, sources, varies, cells, context_codes, first, codes)
        _add_weights(own, codes, items, lookups, table, draw, first, sums, unseen)


@lean_kernel
def _fill_sources(
    factors: Array,
    edges: Array,
    sources: Array,
    varies: Array,
    cells: tuple[Array, Array, Array],
    context_codes: Array,
    first: int,
    codes: Array,
) -> None:
    """The codes of the rows from `first` on. Their last line is spare."""
    (context, values, items), end = cells, first + codes.shape[1]
    for number, factor in enumerate(factors):
        if sources[number] == SHARED:
            for row in range(codes.shape[1]):
                codes[number, row] = context_codes[number, 0]
        elif sources[number] == OWN:
            field, other = factor["field"], factor["other"]
            own = values[field, first:end] if varies[field] else context[field]
            others = values[other, first:end] if varies[other] else context[other]
            fill_codes(own, others, items, factor, edges, codes[number], codes[-1])


@kernel
def _add_weights(
    terms: Array,
    codes: Array,
    items: Array,
    lookups: Array,
    table: Array,
    draw: int,
    first: int,
    sums: Array,
    unseen: Array,
) -> None:
    """For the rows from `first` on, whose codes these are."""
    keyed = keys_by_term(codes, items, terms)
    _add_found(terms, keyed, find_all(table, keyed[1]), lookups, table, draw, first, sums, unseen)


@inlined
def _add_found(
    terms: Array,
    keyed: tuple[Array, Array, Array, Array],
    slots: Array,
    lookups: Array,
    table: Array,
    draw: int,
    first: int,
    sums: Array,
    unseen: Array,
) -> None:
    starts, keys, owners, values = keyed
    for place, term in enumerate(terms):
        number, start, has_owners = term["number"], np.uint64(starts[place]), is_ragged(term)
        line, flags = sums[number if len(sums) > 1 else 0, first:], unseen[number, first:]
        fallback, spread = lookups[number]["unseen"], lookups[number]["spread"] if draw else 0.0
        for at in range(start, np.uint64(starts[place + 1])):
            row, slot = np.uint64(owners[at]) if has_owners else at - start, table[slots[at]]
            is_unseen = slot["key"] == 0
            weight = slot["weight"] + is_unseen * fallback  # An empty slot weighs 0.
            flags[row] |= is_unseen
            if spread:
                deviation = lookups[number]["deviation"] if is_unseen else slot["deviation"]
                weight += spread * deviation * _normal(keys[at], draw)
            line[row] += weight * values[at] if has_owners else weight


@inlined
def _normal(key: np.uint64, draw: int) -> float:
    """A standard normal number that depends only on the key and the draw, by Box and Muller."""
    bits = avalanche(key ^ avalanche(np.uint64(draw)))
    radius = np.sqrt(-2 * np.log(((bits >> HALF_BITS) + 0.5) / 2.0**32))
    return radius * np.cos((bits & LOW_HALF) * (2 * np.pi / 2.0**32))
