"""Scoring rows that share a context. Files, requests, tables of ads and explanations all do."""

from collections.abc import Iterable, Sequence, Set

import numpy as np

from clickrank.compiled import Array, inlined, kernel
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.hashing import MISSING
from clickrank.model.scoring import MISSED, UNSEEN
from clickrank.model.terms import TermKind


class Plan:
    """How to add some terms to rows that differ in some fields. The context has the others."""

    def __init__(
        self, encoder: Encoder, kinds: Iterable[TermKind], terms: Sequence[int], varying: Set[int]
    ) -> None:
        self._blank = encoder.blank
        self._varies = np.array([field in varying for field in range(len(self._blank))], bool)
        self._adders = list(filter(None, (kind.adder(terms, self._varies) for kind in kinds)))

    def add(self, context: Array, rows: Cells, sums: Array, draw: int = 0) -> Array:
        """Add the terms to `sums`. Returns where a value is unseen, `[field, row]`.

        With a `draw` other than 0, the terms that read only fields that vary have their weights
        drawn at random: once for each key, and the same way for the same number.
        """
        unseen = np.zeros((len(self._blank), len(sums)), bool)
        for add in self._adders:
            add(context, *rows, draw, sums, unseen)
        return unseen

    def tally(self, context: Array, rows: Cells, unseen: Array) -> Array:
        """How many of the rows have each field missing or unseen: `[MISSED or UNSEEN, field]`."""
        tally = np.empty((2, len(self._blank)), np.int64)
        _tally(self._blank, self._varies, context, rows.values, unseen, tally)
        return tally


@kernel
def _tally(
    blank: Array, varies: Array, context: Array, values: Array, unseen: Array, tally: Array
) -> None:
    rows = unseen.shape[1]
    for field in range(len(blank)):
        if varies[field]:
            tally[MISSED, field] = _count_missing(values[field], blank[field])
        else:
            tally[MISSED, field] = _count_missing(context[field], blank[field]) * rows
        count = 0
        for row in range(rows):
            count += unseen[field, row]
        tally[UNSEEN, field] = count


@inlined
def _count_missing(cells: Array, blank: np.uint64) -> int:
    count = 0
    for row in range(len(cells)):
        cell = np.uint64(cells[row])
        count += cell == MISSING if blank == MISSING else np.isnan(cell.view(np.float64))
    return count
