"""What the live version makes of a new log: its scores by day, and on the held-out rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.evaluation.scores import Scores, outcomes
from clickrank.logs import Batch, Log
from clickrank.model.batches import wanted
from clickrank.model.lineage import has_learnt, recognised, signatures
from clickrank.model.model import Model
from clickrank.model.scoring import sigmoid
from clickrank.training.plan import Plan
from clickrank.training.validation.watching import HOURS_A_DAY, hours_of, watch

DECIMALS = 2
"""Log-odds are rounded for a day's figures, so that its memory does not grow with its rows."""
MARGIN_IN_MATCHES = 20


@dataclass(frozen=True)
class Stretch:
    """Some rows of the log, such as a day's."""

    scores: Scores
    missing: Array
    """Rows, by field of the live version."""
    hours: frozenset[int]

    def __add__(self, other: "Stretch") -> "Stretch":
        scores = Scores.joined([self.scores, other.scores])
        return Stretch(scores, self.missing + other.missing, self.hours | other.hours)

    @property
    def days(self) -> set[int]:
        """The first hour of each."""
        return {hour // HOURS_A_DAY * HOURS_A_DAY for hour in self.hours}


class _Rows(NamedTuple):
    held_places: Array
    held_scores: Array
    learnt_places: Array
    learnt_signatures: Array


class LiveScores:
    """Watches a log that is read as the live version reads it."""

    def __init__(self, live: Model, plan: Plan, is_held: Callable[[Batch], Array]) -> None:
        self.live, self.plan, self._is_held = live, plan, is_held
        self.days: dict[int, Stretch] = {}
        self._time = live.recipe.time or _time_beside(live, plan)
        self._rows: list[_Rows] = []

    @classmethod
    def in_passing(cls, live: Model, plan: Plan) -> "LiveScores | None":
        """To watch the trainer's own pass, if that reads the columns as the live version does."""
        same = (live.recipe.fields, live.recipe.time_zone)
        if plan.options.cluster or (plan.recipe.fields, plan.recipe.time_zone) != same:
            return None
        return cls(live, plan, plan.holdout.mask)

    @classmethod
    def read(cls, live: Model, plan: Plan, log: Log, held_places: Array) -> "LiveScores":
        """From a pass of its own, in which a field that cannot be had is a missing value."""
        scores = cls(live, plan, lambda batch: _are_among(batch.place, held_places))
        schema = wanted(live.recipe, plan.outcome)
        if time := _time_beside(live, plan):
            spellings = {**schema.spellings, time: plan.schema.spelling(time)}
            schema = replace(schema, kinds={**schema.kinds, time: Kind.TIME}, spellings=spellings)
        names = frozenset(schema.kinds)
        watch(log, replace(schema, optional=names, lenient=names), scores)
        return scores

    def measure(self, batch: Batch) -> tuple[dict[int, Stretch], _Rows]:
        encoder = self.live.encoder
        cells = encoder.cells(batch.columns, len(batch))
        log_odds, held = self.live.log_odds(cells), self._is_held(batch)
        places, matches = np.empty(0), np.empty(0, np.uint64)
        if not self.plan.options.resume:  # Resuming refuses learnt rows.
            signed_rows, signed = signatures(encoder, cells, batch.clicks, batch.trials)
            matches = recognised(self.live, signed)
            places = batch.place[signed_rows[np.isin(signed, matches)]]
        days = dict(self._by_day(batch, log_odds, encoder.missing(cells)))
        return days, _Rows(batch.place[held], sigmoid(log_odds[held]), places, matches)

    def add(self, measured: tuple[dict[int, Stretch], _Rows]) -> None:
        days, rows = measured
        self._rows.append(rows)
        for day, stretch in days.items():
            self.days[day] = self.days[day] + stretch if day in self.days else stretch

    def on_fresh_rows(self, log: Log, places: Array) -> tuple[Array, Array]:
        """Which of the held-out rows at these places it has not learnt, and its scores of them."""
        rows = _Rows(*map(np.concatenate, zip(*self._rows, strict=True)))
        fresh = _are_among(places, rows.held_places)
        resumed = self.plan.options.resume
        if not resumed and has_learnt(self.live, log.inputs(), rows.learnt_signatures):
            fresh &= _are_apart(places, rows.learnt_places)
        return fresh, rows.held_scores[np.searchsorted(rows.held_places, places[fresh])]

    def _by_day(
        self, batch: Batch, log_odds: Array, missing: Array
    ) -> Iterator[tuple[int, Stretch]]:
        clicks, misses = outcomes(batch.clicks, batch.trials, self.plan.options.negative_rate)
        rounded, hours = sigmoid(log_odds.round(DECIMALS)), hours_of(batch, self._time)
        order = np.argsort(hours // HOURS_A_DAY, kind="stable")
        days, starts = np.unique(hours[order] // HOURS_A_DAY, return_index=True)
        for day, rows in zip(days.tolist(), np.split(order, starts)[1:], strict=True):
            scores = Scores.of(rounded[rows], clicks[rows], misses[rows])
            own_hours = frozenset(np.unique(hours[rows]).tolist())
            yield day, Stretch(scores, missing.take(rows, axis=1).sum(axis=1), own_hours)


def _time_beside(live: Model, plan: Plan) -> str | None:
    """The new recipe's time, where the live version has none and no other use for that column."""
    time = plan.recipe.time
    return time if time and not live.recipe.time and not live.recipe.field(time) else None


def _are_among(places: Array, ordered: Array) -> Array:
    return np.searchsorted(ordered, places, "right") > np.searchsorted(ordered, places)


def _are_apart(places: Array, learnt: Array) -> Array:
    """Whether rows lie clear of the stretch of the log in which learnt rows were recognised."""
    if len(learnt) < 2:
        return np.zeros(len(places), bool)
    margin = MARGIN_IN_MATCHES * np.ptp(learnt) / len(learnt)
    return (places < learnt.min() - margin) | (places > learnt.max() + margin)
