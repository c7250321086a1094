"""Categories, bins, list items and crosses: each key has its weight in the table.

The keys come from the kernel that gave training its keys.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from clickrank.compiled import Array, inlined, kernel, read_only
from clickrank.features.hashing import MISSING, avalanche
from clickrank.features.keys import HALF_BITS, LOW_HALF, factor_codes, fill_codes, term_keys
from clickrank.features.table import find_all
from clickrank.model.terms.base import Adder, Parameters

LOOKUP = np.dtype(
    [
        ("unseen", "f8"),
        ("deviation", "f8"),  # Of the prior, from which an unseen key draws.
        ("spread", "f8"),  # The share of its deviation at which a weight is drawn.
        ("field", "i8"),  # The one whose unseen values this term finds, or -1.
        ("missing", "u8"),  # The key of that field's missing value.
    ]
)
SPREAD = 0.5
"""Exploring draws at this share of a weight's deviation: in simulation, full draws cost more clicks
than what they teach earns back."""
UNUSED, SHARED, OWN = range(3)
"""Whether a factor's codes are not needed, are the context's, or are computed for each row."""


class Lookups:
    def __init__(self, model: Parameters) -> None:
        encoder = self._encoder = model.encoder
        self._table = read_only(model.table)
        lookups = self._lookups = np.zeros(len(model.unseen), LOOKUP)
        lookups["unseen"], lookups["field"] = model.unseen, -1
        lookups["deviation"] = [(penalty or 1) ** -0.5 for penalty in model.recipe.penalties]
        for term, (factor, *crossed) in enumerate(encoder.term_factors):
            if factor.field.is_text and not crossed:
                lookups["field"][term] = encoder.field_number(factor)
                lookups["missing"][term] = encoder.keys_of_codes(term, np.array([MISSING]))[0]

    def adder(self, terms: Sequence[int], varies: Array) -> Adder | None:
        """A cross with the context is never drawn: its keys recur too seldom to repay a trial."""
        if not terms:
            return None
        encoder, lookups = self._encoder, self._lookups.copy()
        varying = frozenset(np.flatnonzero(varies).tolist())
        own = [term for term in terms if encoder.term_fields[term] & varying]
        shared = [term for term in terms if not encoder.term_fields[term] & varying]
        lookups["spread"][[term for term in own if encoder.term_fields[term] <= varying]] = SPREAD
        sources = np.full(len(encoder.factors), UNUSED, np.int8)
        for factor in (factor for term in own for factor in encoder.term_factors[term]):
            source = OWN if varies[encoder.field_number(factor)] else SHARED
            sources[encoder.factor_numbers[factor.name]] = source
        keying = encoder.term_table[shared], encoder.term_table[own], encoder.factor_table
        return partial(_add, *keying, encoder.edges, sources, lookups, self._table)


@kernel
def _add(
    shared: Array,
    own: Array,
    factors: Array,
    edges: Array,
    sources: Array,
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
    rows = len(sums)
    context_codes = factor_codes(context, factors, edges)
    if len(shared):
        base, missed = np.zeros(1), np.zeros((len(context), 1), np.bool_)
        _add_weights(term_keys(context_codes, items, shared), lookups, table, draw, base, missed)
        for row in range(rows):
            sums[row] += base[0]
        for field in range(len(context)):
            if missed[field, 0]:
                unseen[field].fill(True)
    if len(own):
        codes = np.empty((len(factors), rows), np.uint64)
        for factor in range(len(factors)):
            if sources[factor] == SHARED:
                codes[factor].fill(context_codes[factor, 0])
            elif sources[factor] == OWN:
                fill_codes(values, factors[factor], edges, codes[factor])
        _add_weights(term_keys(codes, items, own), lookups, table, draw, sums, unseen)


@kernel
def _add_weights(
    keyed: tuple[Array, Array, Array],
    lookups: Array,
    table: Array,
    draw: int,
    sums: Array,
    unseen: Array,
) -> None:
    starts, keys, terms = keyed
    slots = find_all(table, keys)
    for row in range(len(sums)):
        total = 0.0
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            slot, lookup = table[slots[at]], lookups[terms[at]]
            is_seen = slot["key"] != 0
            total += np.float64(slot["weight"]) if is_seen else lookup["unseen"]
            if lookup["field"] >= 0:
                unseen[np.uint64(lookup["field"]), row] |= ~is_seen & (
                    keys[at] != lookup["missing"]
                )
            if draw and lookup["spread"]:
                deviation = np.float64(slot["deviation"]) if is_seen else lookup["deviation"]
                total += lookup["spread"] * deviation * _normal(keys[at], draw)
        sums[row] += total


@inlined
def _normal(key: np.uint64, draw: int) -> float:
    """A standard normal number that depends only on the key and the draw, by Box and Muller."""
    bits = avalanche(key ^ avalanche(np.uint64(draw)))
    radius = np.sqrt(-2 * np.log(((bits >> HALF_BITS) + 0.5) / 2.0**32))
    return radius * np.cos((bits & LOW_HALF) * (2 * np.pi / 2.0**32))
