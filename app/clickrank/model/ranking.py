"""Scoring rows that share a context, and putting them in order."""

from collections import defaultdict
from collections.abc import Set
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array, kernel, read_only
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.recipe import View
from clickrank.model.model import Scorer
from clickrank.model.steps import MISSED, OWN, SHARED, STEP, UNUSED, add_rows

CACHED_PLANS = 256
FEW = 32


class Plan(NamedTuple):
    """How to score rows that differ in some fields only."""

    varies: Array
    sources: Array
    """For each factor that `own` reads, whether it is SHARED or each row's OWN."""
    shared: Array
    own: Array


class RowScorer:
    def __init__(self, scorer: Scorer) -> None:
        encoder = self.encoder = scorer.encoder
        self.intercept, self.steps = scorer.intercept, _steps(scorer)
        self._arrays = encoder.factor_table, encoder.edges, encoder.blank, read_only(scorer.table)
        self.plan = lru_cache(CACHED_PLANS)(partial(_plan, encoder, self.steps))
        """The plan for rows that differ in this frozen set of fields."""

    def tally(self) -> Array:
        return np.zeros((2, len(self.encoder.blank)), np.int64)

    def log_odds(
        self, plan: Plan, context: Array, rows: Cells, tally: Array, draw: int = 0
    ) -> Array:
        """Each row's log-odds. Fields that do not vary come from `context[field, 0]`.

        With a `draw` other than 0, every weight is drawn from its posterior: once for each key,
        and the same way for the same number.
        """
        sums = np.empty(rows.values.shape[1])
        sums.fill(self.intercept)
        self.add(plan, context, rows, sums, tally, draw)
        return sums

    def add(
        self, plan: Plan, context: Array, rows: Cells, sums: Array, tally: Array, draw: int = 0
    ) -> None:
        add_rows(context, *rows, *plan, *self._arrays, draw, sums, tally)


class Crosses(NamedTuple):
    """The terms that cross the context with one set of a table's fields."""

    plan: Plan
    values: Array
    """The distinct values of those fields."""
    picks: Array
    """Which of them each row has."""


class TableScorer:
    """Scores all the rows of a table in any context, with as much as possible done ahead.

    Terms that read only the table are summed here, once. A cross with the context is looked up
    for each distinct value, of which a topic or an advertiser has far fewer than there are ads.
    """

    def __init__(self, scorer: RowScorer, fields: frozenset[int], rows: Cells) -> None:
        encoder, plan, none = scorer.encoder, scorer.plan(fields), scorer.steps[:0]
        reads = _fields_read(encoder, plan.own)
        alone = plan._replace(shared=none, own=plan.own[[read <= fields for read in reads]])
        self._scorer, self._values, self._tally = scorer, rows.values, scorer.tally()
        self._sums = scorer.log_odds(alone, encoder.blank[:, None].copy(), rows, self._tally)
        self._tally[MISSED] = 0  # Counted with each context.
        self._shared = _plan_of(encoder, fields, plan.shared, none)
        groups = defaultdict(list)
        for number, read in enumerate(reads):
            if not read <= fields:
                groups[read & fields].append(number)
        self._crosses = [
            Crosses(_plan_of(encoder, own, none, plan.own[steps]), *_distinct(rows.values, own))
            for own, steps in groups.items()
        ]

    def log_odds(self, context: Cells) -> tuple[Array, Array]:
        """Each row's log-odds, and their tally. `context.items` must start with the table's."""
        sums, tally, unused = self._sums.copy(), self._tally.copy(), self._scorer.tally()
        add = self._scorer.add
        add(self._shared, context.values, Cells(self._values, context.items), sums, tally)
        for plan, values, picks in self._crosses:
            shares = np.zeros(values.shape[1])
            add(plan, context.values, Cells(values, context.items), shares, unused)
            sums += shares.take(picks)
        return sums, tally


def best_first(scores: Array, count: int) -> Array:
    """The places of the `count` highest scores. Equal scores keep their order."""
    count = min(count, len(scores))
    return _few_best(scores, count) if count <= FEW else (-scores).argsort(kind="stable")[:count]


@kernel
def _few_best(scores: Array, count: int) -> Array:
    """An insertion sort that keeps only the first `count`: most scores cost one comparison."""
    best = np.empty(count, np.int64)
    for place in range(len(scores)):
        at = min(place, count)
        while at > 0 and scores[best[at - 1]] < scores[place]:
            if at < count:
                best[at] = best[at - 1]
            at -= 1
        if at < count:
            best[at] = place
    return best


def _steps(scorer: Scorer) -> Array:
    encoder = scorer.encoder
    steps = np.zeros(len(encoder.term_table), STEP)
    for name in ("seed", "view", "size", "factors"):
        steps[name] = encoder.term_table[name]
    steps["unseen"] = scorer.unseen
    steps["deviation"] = [(term.penalty or 1) ** -0.5 for term in scorer.recipe.terms]
    slopes = dict(zip((factor.name for factor in encoder.linear), scorer.slopes, strict=True))
    for step in steps:
        factor = encoder.factors[step["factors"][step["size"] - 1]]
        step["field"] = encoder.field_number(factor)
        if factor.view is View.LINEAR:
            step["slope"], step["default"] = slopes[factor.name], factor.field.default or 0
    return steps


def _fields_read(encoder: Encoder, steps: Array) -> list[frozenset[int]]:
    fields = encoder.factor_table["field"][steps["factors"]].tolist()
    return [frozenset(read[:size]) for read, size in zip(fields, steps["size"], strict=True)]


def _plan(encoder: Encoder, steps: Array, fields: frozenset[int]) -> Plan:
    own = np.array([bool(read & fields) for read in _fields_read(encoder, steps)], bool)
    return _plan_of(encoder, fields, steps[~own], steps[own])


def _plan_of(encoder: Encoder, fields: Set[int], shared: Array, own: Array) -> Plan:
    varies = np.zeros(len(encoder.blank), bool)
    varies[list(fields)] = True
    read = own["factors"][np.arange(own["factors"].shape[1]) < own["size"][:, None]]
    sources = np.full(len(encoder.factors), UNUSED, np.int8)
    sources[read] = np.where(varies[encoder.factor_table["field"][read]], OWN, SHARED)
    return Plan(varies, sources, shared, own)


def _distinct(values: Array, fields: Set[int]) -> tuple[Array, Array]:
    """The distinct combinations of these fields, and which of them each row has."""
    chosen = sorted(fields)
    combinations, picks = np.unique(values[chosen], axis=1, return_inverse=True)
    distinct = np.zeros((len(values), combinations.shape[1]), np.uint64)
    distinct[chosen] = combinations
    return distinct, picks.ravel()
