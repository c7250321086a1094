"""Scoring rows that share a context, and putting them in order."""

from collections.abc import Set
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array, kernel, read_only
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.recipe import View
from clickrank.model.model import Scorer
from clickrank.model.steps import OWN, SHARED, STEP, UNUSED, add_rows

CACHED_PLANS = 256
FEW = 32
SPREAD = 0.5
"""Exploring draws at this share of a weight's deviation: in simulation, full draws cost more clicks
than what they teach earns back."""


class Plan(NamedTuple):
    """How to score rows that differ in some fields only."""

    counted: Array
    """For each field, whether it is tallied as SHARED, as each row's OWN, or not at all."""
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

        With a `draw` other than 0, the terms that read only fields that vary have their weights
        drawn at random: once for each key, and the same way for the same number.
        """
        sums = np.empty(rows.values.shape[1])
        sums.fill(self.intercept)
        self.add(plan, context, rows, sums, tally, draw)
        return sums

    def add(
        self, plan: Plan, context: Array, rows: Cells, sums: Array, tally: Array, draw: int = 0
    ) -> None:
        add_rows(context, *rows, *plan, *self._arrays, draw, sums, tally)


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


def fields_read(encoder: Encoder, steps: Array) -> list[frozenset[int]]:
    """The fields that each of these steps reads."""
    fields = encoder.factor_table["field"][steps["factors"]].tolist()
    return [frozenset(read[:size]) for read, size in zip(fields, steps["size"], strict=True)]


def _plan(encoder: Encoder, steps: Array, fields: frozenset[int]) -> Plan:
    """A cross with the context is never drawn: its keys recur too seldom to repay a trial."""
    reads, steps = fields_read(encoder, steps), steps.copy()
    steps["spread"] = [SPREAD if read <= fields else 0 for read in reads]
    own = np.array([bool(read & fields) for read in reads], bool)
    return plan_of(encoder, fields, steps[~own], steps[own])


def plan_of(encoder: Encoder, fields: Set[int], shared: Array, own: Array) -> Plan:
    """The plan with just these steps, for rows that differ in these fields."""
    varies = np.zeros(len(encoder.blank), bool)
    varies[list(fields)] = True
    read = own["factors"][np.arange(own["factors"].shape[1]) < own["size"][:, None]]
    sources = np.full(len(encoder.factors), UNUSED, np.int8)
    sources[read] = np.where(varies[encoder.factor_table["field"][read]], OWN, SHARED)
    return Plan(np.where(varies, OWN, SHARED).astype(np.int8), sources, shared, own)
