"""Scoring the rows of a table in any context, with as much as possible done ahead.

Terms that read only the table are summed once, here. A cross with the context is looked up for each
row that is asked for; or, when those are many, for each distinct value, of which a topic or an
advertiser has far fewer than there are ads.
"""

from collections import defaultdict
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array, kernel, prefetch
from clickrank.features.encoder import Cells
from clickrank.features.keys import LIST
from clickrank.model.ranking import Plan, RowScorer, fields_read, plan_of
from clickrank.model.steps import MISSED, UNSEEN, UNUSED


class Crosses(NamedTuple):
    """The terms that cross the context with one set of a table's fields."""

    plan: Plan
    values: Array
    """The distinct values of those fields."""
    which: Array
    """Which of them each row has."""


class TableScorer:
    def __init__(self, scorer: RowScorer, fields: frozenset[int], rows: Cells) -> None:
        encoder, plan, none = scorer.encoder, scorer.plan(fields), scorer.steps[:0]
        reads = fields_read(encoder, plan.own)
        alone = np.array([read <= fields for read in reads], bool)
        self._scorer, self._whole, self._values = scorer, plan, rows.values
        self._fields = np.array(sorted(fields), np.int64)
        self._sums = _sums(scorer, plan._replace(shared=none, own=plan.own[alone]), rows)
        self._faults = _faults(scorer, plan, rows, self._fields)
        self._shared = _uncounted(plan_of(encoder, fields, plan.shared, none), fields)
        self._rest = _uncounted(plan_of(encoder, fields, plan.shared, plan.own[~alone]), fields)
        groups = defaultdict(list)
        for number in np.flatnonzero(~alone):
            groups[reads[number] & fields].append(number)
        self._crosses = [
            Crosses(plan_of(encoder, own, none, plan.own[steps]), *_distinct(rows.values, own))
            for own, steps in groups.items()
        ]
        self._crossed = np.array(sorted(frozenset().union(*groups)), np.int64)
        self._by_row = rows.values[self._crossed].T.copy()
        self._every = self._pick(np.arange(len(self._sums)))[2]

    def log_odds(self, context: Cells, picks: Array, draw: int = 0) -> tuple[Array, Array]:
        """The log-odds of these distinct rows, and their tally.

        `context.items` must start with the table's.
        """
        scorer = self._scorer
        if draw:
            rows, tally = Cells(self._values.take(picks, axis=1), context.items), scorer.tally()
            return scorer.log_odds(self._whole, context.values, rows, tally, draw), tally
        if 2 * len(picks) > len(self._sums):
            return self._most(context, picks)
        sums, values, tally = self._pick(picks)
        scorer.add(self._rest, context.values, Cells(values, context.items), sums, tally)
        return sums, tally

    def _most(self, context: Cells, picks: Array) -> tuple[Array, Array]:
        add, sums, unused = self._scorer.add, self._sums.copy(), self._scorer.tally()
        for plan, values, which in self._crosses:
            shares = np.zeros(values.shape[1])
            add(plan, context.values, Cells(values, context.items), shares, unused)
            sums += shares.take(which)
        tally = self._every.copy() if len(picks) == len(sums) else self._pick(picks)[2]
        sums = sums.take(picks)
        add(self._shared, context.values, Cells(self._values, context.items), sums, tally)
        return sums, tally

    def _pick(self, picks: Array) -> tuple[Array, Array, Array]:
        """These rows' sums, their cells in the fields that are crossed, and their tally."""
        sums, tally = self._sums.take(picks), self._scorer.tally()
        values = np.empty((len(self._values), len(picks)), np.uint64)
        _gather(picks, self._by_row, self._crossed, values, self._faults, self._fields, tally)
        return sums, values, tally


@kernel
def _gather(
    picks: Array,
    by_row: Array,
    crossed: Array,
    values: Array,
    faults: Array,
    fields: Array,
    tally: Array,
) -> None:
    for row in picks:
        prefetch(by_row, row * len(crossed))
        prefetch(faults, row * 2 * len(fields))
    for at, row in enumerate(picks):
        for column in range(len(crossed)):
            values[crossed[column], at] = by_row[row, column]
    for kind in (MISSED, UNSEEN):
        for column in range(len(fields)):
            count = 0
            for row in picks:
                count += faults[np.uint64(row), kind, column]
            tally[kind, fields[column]] += count


def _sums(scorer: RowScorer, plan: Plan, rows: Cells) -> Array:
    return scorer.log_odds(plan, scorer.encoder.blank[:, None].copy(), rows, scorer.tally())


def _faults(scorer: RowScorer, plan: Plan, rows: Cells, fields: Array) -> Array:
    """Each row's tally of these fields: `[row, MISSED or UNSEEN, field]`."""
    missing = scorer.encoder.missing(rows)
    unseen = np.zeros_like(missing)
    steps = plan.own[(plan.own["size"] == 1) & (plan.own["view"] <= LIST)]
    steps["unseen"] = np.nan  # Marks the rows that take the weight for an unseen value.
    for at, field in enumerate(steps["field"]):
        only = plan_of(scorer.encoder, {field}, steps[:0], steps[at : at + 1])
        unseen[field] = np.isnan(_sums(scorer, only, rows)) & ~missing[field]
    return np.stack([missing[fields], unseen[fields]]).transpose(2, 0, 1).copy()


def _uncounted(plan: Plan, fields: Set[int]) -> Plan:
    plan.counted[list(fields)] = UNUSED
    return plan


def _distinct(values: Array, fields: Set[int]) -> tuple[Array, Array]:
    """The distinct combinations of these fields, and which of them each row has."""
    chosen = sorted(fields)
    combinations, which = np.unique(values[chosen], axis=1, return_inverse=True)
    distinct = np.zeros((len(values), combinations.shape[1]), np.uint64)
    distinct[chosen] = combinations
    return distinct, which.ravel()
