"""Clicks and non-clicks by predicted probability: all that the figures need, in bounded memory."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

CERTAINTY = 1e-15
"""Probabilities are held this far from 0 and 1, so that every loss is finite."""
MOST_SCORES = 500_000
LOG_ODDS_STEP = 2e-4


@dataclass(frozen=True)
class Scores:
    """Rows summed by distinct probability, in rising order."""

    rows: int
    probabilities: Floats
    sums: Floats
    """Five lines: each row's clicks c and misses m, summed as c, m, c*c, c*m and m*m."""

    @classmethod
    def of(cls, probabilities: Floats, clicks: Floats, misses: Floats) -> "Scores":
        lines = [clicks, misses, clicks * clicks, clicks * misses, misses * misses]
        return cls._summed(len(clicks), bounded(probabilities), lines)

    @classmethod
    def none(cls) -> "Scores":
        return cls(0, np.empty(0), np.empty((5, 0)))

    @classmethod
    def _summed(cls, rows: int, probabilities: Floats, lines: list[Floats]) -> "Scores":
        distinct, places = np.unique(probabilities, return_inverse=True)
        sums = [np.bincount(places, line, len(distinct)) for line in lines]
        return cls(rows, distinct, np.array(sums, np.float64))

    def __add__(self, other: "Scores") -> "Scores":
        """Past `MOST_SCORES` probabilities, those within about 0.01% of each other become one."""
        probabilities = np.concatenate([self.probabilities, other.probabilities])
        if len(probabilities) > MOST_SCORES and len(np.unique(probabilities)) > MOST_SCORES:
            steps = np.round(np.log(probabilities / (1 - probabilities)) / LOG_ODDS_STEP)
            probabilities = bounded(1 / (1 + np.exp(-steps * LOG_ODDS_STEP)))
        lines = list(np.hstack([self.sums, other.sums]))
        return self._summed(self.rows + other.rows, probabilities, lines)

    @property
    def clicks(self) -> Floats:
        return self.sums[0]

    @property
    def misses(self) -> Floats:
        return self.sums[1]

    @property
    def trials(self) -> Floats:
        return self.sums[0] + self.sums[1]

    def part(self, where: slice) -> "Scores":
        return Scores(self.rows, self.probabilities[where], self.sums[:, where])

    def total(self, per_click: Floats | float, per_miss: Floats | float) -> float:
        return float((per_click * self.clicks + per_miss * self.misses).sum())

    def standard_error(self, per_click: Floats | float, per_miss: Floats | float) -> float | None:
        """Of a figure that each click and each miss moves by this much (the delta method)."""
        spread = self._squares(per_click, per_miss)
        return standard_error(spread, self.total(1, 1), self._squares(1, 1))

    def _squares(self, per_click: Floats | float, per_miss: Floats | float) -> float:
        _, _, clicks, mixed, misses = self.sums
        squares = per_click**2 * clicks + 2 * per_click * per_miss * mixed + per_miss**2 * misses
        return float(squares.sum())


def standard_error(spread: float, trials: float, squared_trials: float) -> float | None:
    """From the sum of the rows' squared influences on a figure; None for a single row.

    The row, not the impression, is the unit of chance. So scaling all weights changes nothing,
    and aggregated rows that vary more than coin flips do are not taken for a huge sample.
    """
    effective_rows = trials**2 / squared_trials if squared_trials else 0.0
    if effective_rows < 1 + 1e-9:
        return None
    return math.sqrt(max(spread, 0.0) * effective_rows / (effective_rows - 1))


def bounded(probabilities: Floats) -> Floats:
    return np.clip(np.asarray(probabilities, np.float64), CERTAINTY, 1 - CERTAINTY)


def losses(probabilities: Floats) -> tuple[Floats, Floats]:
    """The log loss of a click, and of a miss."""
    probabilities = bounded(probabilities)
    return -np.log(probabilities), -np.log1p(-probabilities)


def outcomes(clicks: Floats, trials: Floats, negative_rate: float) -> tuple[Floats, Floats]:
    """Clicks and misses of the full log, of which the rows kept `negative_rate` of the misses."""
    clicks = np.asarray(clicks, np.float64)
    return clicks, (trials - clicks) / negative_rate
