"""Scoring the rows of a table in any context, with as much as possible done ahead.

Terms that read only the table are summed once, here. A term that mixes the table with the context
is computed for each row that is asked for; or, when those are many, for each distinct value, of
which a topic or an advertiser has far fewer than there are ads. Each row's vector in a low-rank
term is ready too.
"""

from collections import defaultdict
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array, lean_kernel, prefetch
from clickrank.features.encoder import Cells
from clickrank.model.model import Scorer
from clickrank.model.plan import Plan
from clickrank.model.scoring import MISSED, UNSEEN
from clickrank.model.terms.low_rank import Product


class Mixed(NamedTuple):
    """The terms that mix the context with one set of a table's fields."""

    plan: Plan
    fields: frozenset[int]
    values: Array
    """The distinct values of those fields."""
    which: Array
    """Which of them each row has."""


class TableScorer:
    def __init__(self, scorer: Scorer, fields: frozenset[int], rows: Cells) -> None:
        encoder = scorer.encoder
        self._scorer, self._varying, self._rows = scorer, fields, rows
        ahead = [term for term, read in enumerate(encoder.term_fields) if read <= fields]
        mixed: dict[frozenset[int], list[int]] = defaultdict(list)
        for term, read in enumerate(encoder.term_fields):
            if not read <= fields:
                mixed[read & fields].append(term)
        shared = mixed.pop(frozenset(), [])
        sums = np.full((1, rows.values.shape[1]), scorer.intercept)
        unseen = scorer.plan(ahead, fields).add(encoder.blank_row, rows, sums)
        self._sums = sums[0]
        self._fields = np.array(sorted(fields), np.int64)
        missing, terms = encoder.missing(rows)[self._fields], encoder.text_terms[self._fields]
        faults = np.stack([missing, ~missing & unseen[terms] & (terms >= 0)[:, None]])
        self._faults = faults.transpose(2, 0, 1).copy()
        self._every_fault = faults.sum(axis=2)
        crossed = self._crossed_fields = frozenset().union(*mixed)
        self._crossed = np.array(sorted(crossed), np.int64)
        self._by_row = rows.values[self._crossed].T.copy()
        self._shared = scorer.plan(shared, frozenset())
        self._rest = scorer.plan(sum(mixed.values(), shared), crossed)
        self._mixed = [
            Mixed(scorer.plan(terms, read), read, *_distinct(rows.values, read))
            for read, terms in mixed.items()
        ]
        self._product = Product(scorer, fields) if scorer.embedding else None
        self._vectors = self._product.ahead(rows) if self._product else np.empty(0)

    def score(self, context: Cells, picks: Array, draw: int = 0) -> tuple[Array, Array]:
        """As `Scorer.score`, of these distinct rows."""
        if draw:
            rows = self._beside(context, self._rows.values.take(picks, axis=1), self._varying)
            return self._scorer.score(rows, context.values, self._varying, draw)
        is_most = 2 * len(picks) > len(self._sums)
        sums, tally = (self._most if is_most else self._few)(context, picks)
        if self._product:
            self._product.add_picked(context, self._vectors, picks, sums)
        if len(picks) == len(self._sums):
            tally[:, self._fields] = self._every_fault
        else:
            _count_faults(picks, self._faults, self._fields, tally)
        return sums, tally

    def _beside(self, context: Cells, values: Array, fields: Set[int]) -> Cells:
        return self._scorer.encoder.with_items(values, fields, self._rows.items, context.items)

    def _few(self, context: Cells, picks: Array) -> tuple[Array, Array]:
        sums, values = np.empty(len(picks)), np.empty((len(context.values), len(picks)), np.uint64)
        _gather(picks, self._sums, self._by_row, self._crossed, self._faults, sums, values)
        rows = self._beside(context, values, self._crossed_fields)
        unseen = self._rest.add(context.values, rows, sums[None])
        return sums, self._rest.tally(context.values, rows, unseen)

    def _most(self, context: Cells, picks: Array) -> tuple[Array, Array]:
        base = np.zeros((1, 1))
        unseen = self._shared.add(context.values, context, base)
        sums = self._sums + base[0]
        for plan, fields, values, which in self._mixed:
            shares = np.zeros((1, values.shape[1]))
            own = values.copy() if fields & self._scorer.encoder.item_fields else values
            plan.add(context.values, self._beside(context, own, fields), shares)
            _add_picked(shares[0], which, sums)
        return sums.take(picks), self._shared.tally(context.values, context, unseen) * len(picks)


@lean_kernel
def _gather(
    picks: Array,
    all_sums: Array,
    by_row: Array,
    crossed: Array,
    faults: Array,
    sums: Array,
    values: Array,
) -> None:
    """The picked rows' sums, and their cells in the fields that are crossed."""
    for row in picks:
        prefetch(by_row, row * len(crossed))
        prefetch(faults, row * faults.strides[0])
    for at, row in enumerate(picks):
        sums[at] = all_sums[row]
        for column in range(len(crossed)):
            values[crossed[column], at] = by_row[row, column]


@lean_kernel
def _add_picked(shares: Array, which: Array, sums: Array) -> None:
    for row in range(len(sums)):
        sums[row] += shares[np.uint64(which[row])]


@lean_kernel
def _count_faults(picks: Array, faults: Array, fields: Array, tally: Array) -> None:
    """Put the picked rows' counts for the table's fields in the tally."""
    for kind in (MISSED, UNSEEN):
        for column in range(len(fields)):
            count = 0
            for row in picks:
                count += faults[np.uint64(row), kind, column]
            tally[kind, fields[column]] = count


def _distinct(values: Array, fields: Set[int]) -> tuple[Array, Array]:
    """The distinct combinations of these fields, and which of them each row has."""
    first, *others = chosen = sorted(fields)
    # One field at a time: along an axis, `np.unique` holds the interpreter for seconds.
    which = _ranks(values[first])
    for field in others:
        which = _ranks(which * len(which) + _ranks(values[field]))
    examples = np.empty(which.max() + 1, np.int64)
    examples[which] = np.arange(len(which))
    distinct = np.zeros((len(values), len(examples)), np.uint64)
    for field in chosen:
        distinct[field] = values[field].take(examples)
    return distinct, which


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]
