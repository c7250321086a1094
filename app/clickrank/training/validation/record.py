"""What a version records of its own rows, for the gate to hold later logs against."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.evaluation.scores import outcomes
from clickrank.logs import Batch
from clickrank.model.manifest import Card, Period, Record
from clickrank.training.plan import Plan
from clickrank.training.validation.watching import HOURS_A_DAY, LOGGED_TIME, UNDATED, hours_of

STABLE_CLICKS = 1000
"""A rate from so many clicks is good to about 3%."""
PERIODS_KEPT = 400
LEAST_AUC_ERROR = 0.01
"""No AUC counts as surer than this when it is pooled, so that a lineage's follows its traffic."""


class Recorder:
    """Counts a log's clicks and impressions by the hour, and notes its last logged time."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._hours: dict[int, Array] = {}
        self._last_logged = -math.inf

    def measure(self, batch: Batch) -> tuple[Array, Array, float]:
        own = hours_of(batch, self._plan.recipe.time)
        runs = np.flatnonzero(np.diff(own, prepend=own[:1] - 1))
        hours, numbers = np.unique(own[runs], return_inverse=True)
        clicks, misses = outcomes(batch.clicks, batch.trials, self._plan.options.negative_rate)
        lines = clicks, clicks + misses, clicks * clicks
        sums = [np.bincount(numbers, np.add.reduceat(line, runs)) for line in lines]
        last = np.fmax.reduce(batch.columns.get(LOGGED_TIME, ()), initial=-math.inf)
        return hours, np.transpose(sums), float(last)

    def add(self, measured: tuple[Array, Array, float]) -> None:
        hours, sums, last = measured
        for hour, own in zip(hours.tolist(), sums, strict=True):
            self._hours[hour] = self._hours.get(hour, 0) + own
        self._last_logged = max(self._last_logged, last)

    def record(self, figures: dict[str, Any] | None, parent: Card | None) -> Record:
        """The parent's record, carried on by these rows and their held-out figures."""
        before = record_of(parent) if parent else Record(hours=[], days=[], auc=None)
        hours = self._periods()
        days = [(hour // HOURS_A_DAY * HOURS_A_DAY, *counts) for hour, *counts in hours]
        return Record(
            hours=latest(_merged([*before["hours"], *hours]), HOURS_A_DAY)[-PERIODS_KEPT:],
            days=_merged([*before["days"], *days])[-PERIODS_KEPT:],
            auc=_pooled(before["auc"], _auc_of(figures)),
        )

    def learnt_until(self, parent: Card | None) -> str | None:
        """Just after the last logged time, and never before the parent's."""
        inherited = parent.get("learnt_until") if parent else None
        if self._last_logged == -math.inf:
            return inherited
        own = datetime.fromtimestamp(self._last_logged, UTC) + timedelta(microseconds=1)
        return (
            inherited if inherited and datetime.fromisoformat(inherited) > own else own.isoformat()
        )

    def _periods(self) -> list[Period]:
        """Weights are scaled so that a count of clicks tells how sure its rate is."""
        clicks, _, squares = sum(self._hours.values(), np.zeros(3))
        unit = squares / clicks if self._plan.outcome.weight and clicks else 1
        return [
            (hour, float(sums[0] / unit), float(sums[1] / unit))
            for hour, sums in sorted(self._hours.items())
        ]


def record_of(card: Card) -> Record:
    """A version of format 1 has no record: all the rows of its last run stand for its latest."""
    if "record" in card:
        return card["record"]
    clicks = card["clicks"]
    impressions = clicks + (card["impressions"] - clicks) / card["options"]["negative_rate"]
    return Record(hours=[(UNDATED, clicks, impressions)], days=[], auc=_auc_of(card["figures"]))


def latest(periods: Sequence[Period], hours: int) -> list[Period]:
    """The last so many hours with rows, and as many more as give a stable rate.

    Hours are counted, not measured on the clock, so a row with a wild time displaces only one.
    """
    taken: list[Period] = []
    clicks = 0.0
    for period in reversed(periods):
        if hours <= 0 and clicks >= STABLE_CLICKS:
            break
        taken.append(period)
        clicks += period[1]
        hours -= HOURS_A_DAY if period[0] == UNDATED else 1
    return taken[::-1]


def _merged(periods: Iterable[Sequence[Any]]) -> list[Period]:
    """With neighbours of one start added up. Runs without a time stay apart, and so can age."""
    merged: list[Period] = []
    for start, clicks, impressions in periods:
        if merged and merged[-1][0] == start != UNDATED:
            _, earlier_clicks, earlier_impressions = merged.pop()
            clicks, impressions = clicks + earlier_clicks, impressions + earlier_impressions
        merged.append((start, clicks, impressions))
    return merged


def _auc_of(figures: dict[str, Any] | None) -> tuple[float, float] | None:
    return (figures["auc"], figures["auc_se"]) if figures and figures["auc_se"] else None


def _pooled(*measured: tuple[float, float] | None) -> tuple[float, float] | None:
    """A small round's hold-out says little alone, so it is weighed with its ancestors'."""
    known = np.array([each for each in measured if each])
    if not len(known):
        return None
    weights = np.maximum(known[:, 1], LEAST_AUC_ERROR) ** -2
    return float(np.average(known[:, 0], weights=weights)), float(weights.sum() ** -0.5)
