"""Clicks and non-clicks by predicted probability: all that the figures need, in bounded memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.errors import OptionError

CERTAINTY = 1e-15
"""Probabilities are held this far from 0 and 1, so that every loss is finite."""
LEAST_NEGATIVE_RATE = 1e-9
MOST_SCORES = 300_000
LOG_ODDS_STEP = 2e-4


@dataclass(frozen=True)
class Scores:
    """Rows summed by distinct probability, in rising order."""

    rows: int
    probabilities: Array
    sums: Array
    """Five lines: each row's clicks c and misses m, summed as c, m, c*c, c*m and m*m."""

    @classmethod
    def of(cls, probabilities: Array, clicks: Array, misses: Array) -> "Scores":
        lines = [clicks, misses, clicks * clicks, clicks * misses, misses * misses]
        return cls._summed(len(clicks), bounded(probabilities), lines)

    @classmethod
    def joined(cls, parts: Sequence["Scores"]) -> "Scores":
        """Past `MOST_SCORES` probabilities, those within about 0.01% of each other become one."""
        probabilities = np.concatenate([part.probabilities for part in parts])
        if len(np.unique(probabilities)) > MOST_SCORES:
            steps = np.round(np.log(probabilities / (1 - probabilities)) / LOG_ODDS_STEP)
            probabilities = bounded(1 / (1 + np.exp(-steps * LOG_ODDS_STEP)))
        lines = list(np.hstack([part.sums for part in parts]))
        return cls._summed(sum(part.rows for part in parts), probabilities, lines)

    @classmethod
    def _summed(cls, rows: int, probabilities: Array, lines: list[Array]) -> "Scores":
        distinct, places = np.unique(probabilities, return_inverse=True)
        sums = [np.bincount(places, line, len(distinct)) for line in lines]
        return cls(rows, distinct, np.array(sums, np.float64))

    @property
    def clicks(self) -> Array:
        return self.sums[0]

    @property
    def misses(self) -> Array:
        return self.sums[1]

    @property
    def trials(self) -> Array:
        return self.sums[0] + self.sums[1]

    def part(self, where: slice) -> "Scores":
        return Scores(self.rows, self.probabilities[where], self.sums[:, where])

    def total(self, per_click: Array | float, per_miss: Array | float) -> float:
        return float((per_click * self.clicks + per_miss * self.misses).sum())

    def standard_error(self, per_click: Array | float, per_miss: Array | float) -> float | None:
        """Of a figure that each click and each miss moves by this much (the delta method)."""
        spread = self._squares(per_click, per_miss)
        return standard_error(spread, self.total(1, 1), self._squares(1, 1))

    def _squares(self, per_click: Array | float, per_miss: Array | float) -> float:
        _, _, clicks, mixed, misses = self.sums
        squares = per_click**2 * clicks + 2 * per_click * per_miss * mixed + per_miss**2 * misses
        return float(squares.sum())


class RunningScores:
    """The scores of any number of rows, added a batch at a time."""

    def __init__(self) -> None:
        self._parts = [Scores(0, np.empty(0), np.empty((5, 0)))]

    def add(self, scores: Scores) -> None:
        self._parts.append(scores)
        if sum(len(part.probabilities) for part in self._parts[1:]) > MOST_SCORES:
            self._parts = [self.total()]

    def total(self) -> Scores:
        return Scores.joined(self._parts)


def standard_error(spread: float, trials: float, squared_trials: float) -> float | None:
    """From the sum of the rows' squared influences on a figure; None for a single row.

    The row, not the impression, is the unit of chance. So scaling all weights changes nothing,
    and aggregated rows that vary more than coin flips do are not taken for a huge sample.
    """
    effective_rows = trials**2 / squared_trials if squared_trials else 0.0
    if effective_rows < 1 + 1e-9:
        return None
    return math.sqrt(max(spread, 0.0) * effective_rows / (effective_rows - 1))


def bounded(probabilities: Array) -> Array:
    return np.clip(np.asarray(probabilities, np.float64), CERTAINTY, 1 - CERTAINTY)


def losses(probabilities: Array) -> tuple[Array, Array]:
    """The log loss of a click, and of a miss."""
    probabilities = bounded(probabilities)
    return -np.log(probabilities), -np.log1p(-probabilities)


def check_negative_rate(negative_rate: float) -> None:
    if not LEAST_NEGATIVE_RATE <= negative_rate <= 1:
        raise OptionError(
            f"--negative-rate is {negative_rate}: give the share of non-clicks that the log kept, "
            "from 1e-9 to 1."
        )


def outcomes(clicks: Array, trials: Array, negative_rate: float) -> tuple[Array, Array]:
    """Clicks and misses of the full log, of which the rows kept `negative_rate` of the misses."""
    clicks = np.asarray(clicks, np.float64)
    return clicks, (trials - clicks) / negative_rate
