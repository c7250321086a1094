"""Scoring rows that share a context. Files, requests, tables of ads and explanations all do."""

from collections.abc import Iterable, Sequence, Set

import numpy as np

from clickrank.compiled import Array, lean_kernel
from clickrank.features.codes import count_missing
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.hashing import MISSING
from clickrank.model.scoring import MISSED, UNSEEN
from clickrank.model.terms import TermKind


class Plan:
    """How to add some terms to rows that differ in some fields. The context has the others."""

    def __init__(
        self, encoder: Encoder, kinds: Iterable[TermKind], terms: Sequence[int], varying: Set[int]
    ) -> None:
        self._blank, self._terms = encoder.blank, len(encoder.term_fields)
        self._terms += bool(encoder.recipe.low_rank)
        self._text_terms = encoder.text_terms
        self._varies = np.array([field in varying for field in range(len(self._blank))], bool)
        self._adders = list(filter(None, (kind.adder(terms, self._varies) for kind in kinds)))

    def add(self, context: Array, rows: Cells, sums: Array, draw: int = 0) -> Array:
        """Add the terms to `sums`, as an `Adder` does, and return its `unseen`.

        With a `draw` other than 0, the terms that read only fields that vary have their weights
        drawn at random: once for each key, and the same way for the same number.
        """
        unseen = np.zeros((self._terms, sums.shape[1]), bool)
        for add in self._adders:
            add(context, *rows, draw, sums, unseen)
        return unseen

    def tally(self, context: Array, rows: Cells, unseen: Array) -> Array:
        """How many of the rows have each field missing or unseen: `[MISSED or UNSEEN, field]`."""
        tally = np.empty((2, len(self._blank)), np.int64)
        _tally(self._blank, self._text_terms, self._varies, context, rows.values, unseen, tally)
        return tally


@lean_kernel
def _tally(
    blank: Array,
    terms: Array,
    varies: Array,
    context: Array,
    values: Array,
    unseen: Array,
    tally: Array,
) -> None:
    rows = unseen.shape[1]
    for field in range(len(blank)):
        cells = values[field] if varies[field] else context[field]
        repeats, count = 1 if varies[field] else rows, 0
        tally[MISSED, field] = count_missing(cells, blank[field]) * repeats
        if terms[field] >= 0:
            flags = unseen[terms[field]]
            for row in range(min(len(cells), rows)):
                count += flags[row] & (cells[row] != MISSING)
        tally[UNSEEN, field] = count * repeats
