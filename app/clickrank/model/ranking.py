"""Scoring rows that share a context, and putting them in order.

A term that reads only the context is looked up once. The others are looked up a term at a time,
which keeps the term's weights in the processor's cache and lets its hashing vectorize.
"""

from collections.abc import Set
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array, inlined, kernel, read_only
from clickrank.features.encoder import Cells
from clickrank.features.hashing import MISSING, avalanche
from clickrank.features.keys import BAG, HALF_BITS, LINEAR, LOW_HALF, TERM, factor_codes, mix
from clickrank.features.recipe import View
from clickrank.features.table import find, find_in_turn
from clickrank.model.model import Scorer

STEP = np.dtype(
    [
        *((name, TERM[name]) for name in ("seed", "view", "size", "factors")),
        ("field", "i4"),  # That of the last factor.
        ("unseen", "f8"),
        ("deviation", "f8"),  # Of the prior, from which an unseen key draws.
        ("slope", "f8"),
        ("default", "f8"),
    ],
    align=True,
)
"""A term, with all that scoring it takes."""

UNUSED, SHARED, OWN = range(3)
MISSED, UNSEEN = range(2)
"""The rows of a tally, which counts for each field the rows where it is missing or unseen."""
LARGEST_SHARE = 1e100
"""Bounds a plain number's share of the log-odds, so that two shares never add up to NaN."""
CACHED_PLANS = 256
SORTED_WHOLE = 256


class Plan(NamedTuple):
    """How to score rows that differ in some fields only."""

    varies: Array
    sources: Array
    """For each factor that `own` reads, whether it is SHARED or each row's OWN."""
    shared: Array
    own: Array


class Ahead(NamedTuple):
    """A table's rows, scored on the terms that read nothing else. `plan` has the other terms."""

    plan: Plan
    sums: Array
    tally: Array


class RowScorer:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._table = read_only(scorer.table)
        self._steps = _steps(scorer)
        self.plan = lru_cache(CACHED_PLANS)(partial(_plan, scorer, self._steps))
        """The plan for rows that differ in this frozen set of fields."""

    def tally(self) -> Array:
        return np.zeros((2, len(self._scorer.encoder.blank)), np.int64)

    def log_odds(
        self, plan: Plan, context: Array, rows: Cells, tally: Array, draw: int = 0
    ) -> Array:
        """Each row's log-odds. Fields that do not vary come from `context[field, 0]`.

        With a `draw` other than 0, every weight is drawn from its posterior: once for each key,
        and the same way for the same number.
        """
        scorer, encoder = self._scorer, self._scorer.encoder
        sums = np.empty(rows.values.shape[1])
        sums.fill(scorer.intercept)
        layout = encoder.factor_table, encoder.edges, encoder.blank, self._table
        _add_rows(context, *rows, *plan, *layout, draw, sums, tally)
        return sums

    def ahead(self, fields: frozenset[int], rows: Cells) -> Ahead:
        """Score once what `rows` add to any context, if they give exactly these fields."""
        plan, tally = self.plan(fields), self.tally()
        others = frozenset(range(len(plan.varies))) - fields
        mixed = _reading(self._scorer, fields) & _reading(self._scorer, others)
        alone = self._steps[_reading(self._scorer, fields) & ~mixed]
        blank = self._scorer.encoder.blank[:, None].copy()
        sums = self.log_odds(plan._replace(shared=alone[:0], own=alone), blank, rows, tally)
        tally[MISSED] = 0  # Counted again with each context.
        rest = _plan_of(self._scorer, fields, plan.shared, self._steps[mixed])
        return Ahead(rest, sums - self._scorer.intercept, tally)


def best_first(scores: Array, count: int) -> Array:
    """The places of the `count` highest scores. Equal scores keep their order."""
    if len(scores) <= max(count, SORTED_WHOLE):
        return (-scores).argsort(kind="stable")[:count]
    contenders = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return contenders[(-scores[contenders]).argsort(kind="stable")[:count]]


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


def _reading(scorer: Scorer, fields: Set[int]) -> Array:
    """Whether each term reads one of these fields."""
    encoder = scorer.encoder
    terms = encoder.term_table
    reads = np.isin(encoder.factor_table["field"], list(fields))[terms["factors"]]
    return (reads & _in_use(terms)).any(axis=1)


def _in_use(terms: Array) -> Array:
    return np.arange(terms["factors"].shape[1]) < terms["size"][:, None]


def _plan(scorer: Scorer, steps: Array, fields: frozenset[int]) -> Plan:
    own = _reading(scorer, fields)
    return _plan_of(scorer, fields, steps[~own], steps[own])


def _plan_of(scorer: Scorer, fields: Set[int], shared: Array, own: Array) -> Plan:
    varies = np.isin(np.arange(len(scorer.encoder.blank)), list(fields))
    sources = np.full(len(scorer.encoder.factors), UNUSED, np.int8)
    read = own["factors"][_in_use(own)]
    sources[read] = np.where(varies[scorer.encoder.factor_table["field"][read]], OWN, SHARED)
    return Plan(varies, sources, shared, own)


@kernel
def _add_rows(
    context: Array,
    values: Array,
    items: Array,
    varies: Array,
    sources: Array,
    shared: Array,
    own: Array,
    factors: Array,
    edges: Array,
    blank: Array,
    table: Array,
    draw: int,
    sums: Array,
    tally: Array,
) -> None:
    rows, base = len(sums), np.zeros(1)
    shared_codes = factor_codes(context, factors, edges)
    _add_terms(shared, shared_codes, context, items, table, draw, base, tally[UNSEEN], rows)
    codes = np.empty((len(factors), rows), np.uint64)
    for factor in range(len(factors)):
        if sources[factor] == SHARED:
            codes[factor].fill(shared_codes[factor, 0])
        elif sources[factor] == OWN:
            computed = factor_codes(values, factors[factor : factor + 1], edges)
            for row in range(rows):
                codes[factor, row] = computed[0, row]
    _add_terms(own, codes, values, items, table, draw, sums, tally[UNSEEN], np.int64(1))
    for row in range(rows):
        sums[row] += base[0]
    for field in range(len(blank)):
        if varies[field]:
            tally[MISSED, field] += _count_missing(values[field], blank[field])
        else:
            tally[MISSED, field] += _count_missing(context[field], blank[field]) * rows


@kernel
def _add_terms(
    steps: Array,
    codes: Array,
    values: Array,
    items: Array,
    table: Array,
    draw: int,
    sums: Array,
    unseen: Array,
    repeats: int,
) -> None:
    """Add these terms to `sums`, and count `repeats` in `unseen` for each unseen category."""
    keys = np.empty(len(sums), np.uint64)
    for number in range(len(steps)):
        step = steps[number]
        keys.fill(step["seed"])
        for place in range(step["size"] - 1):
            _mix_in(keys, codes[step["factors"][place]])
        last, misses = codes[step["factors"][step["size"] - 1]], 0
        if step["view"] == BAG:
            misses = _add_bags(step, keys, last, items, table, draw, sums)
        elif step["view"] == LINEAR:
            _add_numbers(step, values[step["field"]], table, draw, sums)
        else:
            _mix_in(keys, last)
            for row in range(len(keys)):
                slot = table[find_in_turn(table, keys, row)]
                sums[row] += _weight(step, slot, keys[row], draw)
                misses += (slot["key"] == 0) & (last[row] != MISSING)
        if step["size"] == 1 and step["view"] <= BAG:
            unseen[step["field"]] += misses * repeats


@inlined
def _mix_in(keys: Array, codes: Array) -> None:
    for row in range(len(keys)):
        keys[row] = mix(keys[row], codes[row])


@inlined
def _add_bags(
    step: np.void, keys: Array, bags: Array, items: Array, table: Array, draw: int, sums: Array
) -> int:
    """Returns how many of the bags hold an unseen item."""
    misses = 0
    for row in range(len(keys)):
        first, count, missed = np.int64(bags[row] >> HALF_BITS), np.int64(bags[row] & LOW_HALF), 0
        for item in range(max(count, 1)):
            key = mix(keys[row], items[first + item] if count else MISSING)
            slot = table[find(table, key)]
            sums[row] += _weight(step, slot, key, draw)
            missed |= (slot["key"] == 0) & (count > 0)
        misses += missed
    return misses


@inlined
def _add_numbers(step: np.void, cells: Array, table: Array, draw: int, sums: Array) -> None:
    key = mix(step["seed"], MISSING)
    if_missing = step["slope"] * step["default"] + _weight(step, table[find(table, key)], key, draw)
    for row in range(len(sums)):
        number = np.uint64(cells[row]).view(np.float64)
        share = max(min(step["slope"] * number, LARGEST_SHARE), -LARGEST_SHARE)
        sums[row] += if_missing if np.isnan(number) else share


@inlined
def _weight(step: np.void, slot: np.void, key: np.uint64, draw: int) -> float:
    seen = slot["key"] != 0
    weight = np.float64(slot["weight"]) if seen else step["unseen"]
    if draw:
        deviation = np.float64(slot["deviation"]) if seen else step["deviation"]
        weight += deviation * _normal(avalanche(key ^ avalanche(np.uint64(draw))))
    return weight


@inlined
def _normal(bits: np.uint64) -> float:
    """A standard normal number from 64 random bits, by Box and Muller."""
    radius = np.sqrt(-2 * np.log(((bits >> HALF_BITS) + 0.5) / 2.0**32))
    return radius * np.cos((bits & LOW_HALF) * (2 * np.pi / 2.0**32))


@inlined
def _count_missing(cells: Array, blank: np.uint64) -> int:
    count = 0
    for row in range(len(cells)):
        cell = np.uint64(cells[row])
        count += cell == MISSING if blank == MISSING else np.isnan(cell.view(np.float64))
    return count
