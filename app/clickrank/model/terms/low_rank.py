"""The low-rank term: the dot product of two sides' vectors, plus their keys' own weights.

A side's vector is the sum of its keys' vectors, each times the key's value. Being a sum, it can be
made in pieces: once for what the rows share, and ahead of time for the rows of a table.
"""

from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial

import numpy as np

from clickrank.compiled import Array, kernel, prefetch, read_only, reordering_kernel
from clickrank.features.codes import factor_codes
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.keys import is_ragged, keys_by_term
from clickrank.features.table import find_all
from clickrank.model.embedding import Embedding
from clickrank.model.terms.base import Adder, Parameters

BLOCK_ROWS = 256
"""Rows whose vectors are summed together, in the processor's cache."""


class Piece:
    """What some of the term's factors add to the two sides."""

    def __init__(self, encoder: Encoder, embedding: Embedding, sides: Array, chosen: Array) -> None:
        terms = encoder.term_table[chosen]
        factors = encoder.factor_table[terms["factors"][:, 0]]
        terms["factors"][:, 0] = range(len(terms))
        self._keying = terms, factors, encoder.edges, sides[chosen]
        self._vectors = embedding.index, read_only(embedding.vectors)

    def of(self, values: Array, items: Array) -> tuple[Array, Array]:
        """`sums[row, side]`, a weight and a vector; and whether each row has an unseen key."""
        return _sum_vectors(*self._keying, *self._vectors, values, items)


class Product:
    """The term for rows that differ in some fields. The context has the others."""

    def __init__(self, model: Parameters, varying: Set[int]) -> None:
        assert model.embedding and model.recipe.low_rank
        encoder, self._scale = model.side_encoder, model.embedding.blend.scale
        sides = np.array(model.recipe.low_rank.sides)
        is_own = np.array([bool(fields & varying) for fields in encoder.term_fields])
        self._own = Piece(encoder, model.embedding, sides, is_own)
        self._shared = Piece(encoder, model.embedding, sides, ~is_own)
        self._number = len(model.recipe.terms)

    def ahead(self, rows: Cells) -> Array:
        """What `add_picked` needs of a table's rows."""
        return self._own.of(*rows)[0]

    def add_picked(self, context: Cells, ahead: Array, picks: Array, sums: Array) -> None:
        _add_products(self._shared.of(*context)[0][0], ahead, picks, self._scale, sums)

    def add(
        self, context: Array, values: Array, items: Array, _draw: int, sums: Array, unseen: Array
    ) -> None:
        """An `Adder`. Vectors are never drawn at random."""
        shared, has_unseen = self._shared.of(context, items)
        line = sums[self._number if len(sums) > 1 else 0]
        for block in (slice(at, at + BLOCK_ROWS) for at in range(0, len(line), BLOCK_ROWS)):
            own, missed = self._own.of(np.ascontiguousarray(values[:, block]), items)
            _add_products(shared[0], own, np.arange(len(own)), self._scale, line[block])
            unseen[self._number, block] = missed | has_unseen


class LowRank:
    def __init__(self, model: Parameters) -> None:
        # A copy: a circle through the model would keep a replaced version in memory.
        self._product, self._number = partial(Product, replace(model)), len(model.recipe.terms)

    def adder(self, terms: Sequence[int], varies: Array) -> Adder | None:
        if self._number not in terms:
            return None
        return self._product(frozenset(np.flatnonzero(varies).tolist())).add


@kernel
def _sum_vectors(
    terms: Array,
    factors: Array,
    edges: Array,
    sides: Array,
    index: Array,
    vectors: Array,
    values: Array,
    items: Array,
) -> tuple[Array, Array]:
    rows, width = values.shape[1], vectors.shape[1]
    sums, has_unseen = np.zeros((rows, 2, width)), np.zeros(rows, np.bool_)
    codes = factor_codes(values, items, factors, edges)
    starts, keys, owners, multipliers = keys_by_term(codes, items, terms)
    slots = find_all(index, keys)
    for number, term in enumerate(terms):
        for at in range(starts[number], starts[number + 1]):
            row = np.int64(owners[at]) if is_ragged(term) else at - starts[number]
            value = multipliers[at] if is_ragged(term) else np.float32(1)
            place = index[slots[at]]["place"]
            has_unseen[row] |= place == 0
            vector, total = vectors[place or term["number"]], sums[row, sides[number]]
            for dimension in range(width):
                total[dimension] += np.float64(value) * vector[dimension]
    return sums, has_unseen


@reordering_kernel
def _add_products(shared: Array, own: Array, picks: Array, scale: float, sums: Array) -> None:
    for at, row in enumerate(picks):
        prefetch(own, picks[min(at + 4, len(picks) - 1)] * shared.size)
        left, right = own[row, 0], own[row, 1]
        total = shared[0, 0] + left[0] + shared[1, 0] + right[0]
        for dimension in range(1, len(left)):
            whole_left = shared[0, dimension] + left[dimension]
            total += whole_left * (shared[1, dimension] + right[dimension])
        sums[at] += scale * total
