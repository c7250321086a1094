"""Log loss, normalized entropy, AUC and calibration, each with its standard error and interval.

Rows may be weighted or aggregated: `clicks` out of `trials`. A figure that the rows do not
define, such as the AUC of one class, is None.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.evaluation.scores import Scores, losses, outcomes, standard_error

Figures = dict[str, Any]

Z_95 = 1.959963984540054
CALIBRATION_BINS = 10
ROC_POINTS = 60


@dataclass(frozen=True)
class Estimate:
    value: float | None = None
    error: float | None = None

    def interval(self, lowest: float = 0.0, highest: float = math.inf) -> list[float] | None:
        """The 95% interval, cut to the figure's range. At an end of that, errors say nothing."""
        if self.value is None or self.error is None or not lowest < self.value < highest:
            return None
        margin = Z_95 * self.error
        return [max(self.value - margin, lowest), min(self.value + margin, highest)]

    def entries(self, name: str, lowest: float = 0.0, highest: float = math.inf) -> Figures:
        interval = self.interval(lowest, highest)
        return {name: self.value, f"{name}_se": self.error, f"{name}_interval": interval}


@dataclass(frozen=True)
class Ratio:
    """One sum over rows divided by another. Ratios of separate rows add up to that of them all."""

    sums: Array
    """Of each row's top t and bottom b: t, b, t*t, t*b and b*b."""

    @classmethod
    def of(cls, tops: Array, bottoms: Array) -> "Ratio":
        return cls(cls.lines(tops, bottoms).sum(axis=1))

    @staticmethod
    def lines(tops: Array, bottoms: Array) -> Array:
        return np.array([tops, bottoms, tops * tops, tops * bottoms, bottoms * bottoms])

    def __add__(self, other: "Ratio") -> "Ratio":
        return Ratio(self.sums + other.sums)

    def estimate(self) -> Estimate:
        top, bottom, tops, mixed, bottoms = self.sums.tolist()
        if not bottom:
            return Estimate()
        ratio = top / bottom
        spread = (tops - 2 * ratio * mixed + ratio**2 * bottoms) / bottom**2
        return Estimate(ratio, standard_error(spread, bottom, bottoms))


def figures(
    probabilities: Array, clicks: Array, trials: Array, negative_rate: float = 1.0
) -> Figures:
    """The figures of these rows, fit for JSON, as if the log had kept all its non-clicks."""
    return figures_of(Scores.of(probabilities, *outcomes(clicks, trials, negative_rate)))


def figures_of(scores: Scores) -> Figures:
    return {
        "rows": scores.rows,
        "impressions": scores.total(1, 1),
        "clicks": scores.total(1, 0),
        **_mean(scores, *losses(scores.probabilities)).entries("log_loss"),
        **_normalized_entropy(scores).entries("normalized_entropy"),
        **_auc(scores).entries("auc", highest=1.0),
        **_calibration(scores).entries("calibration"),
        "calibration_curve": _calibration_curve(scores),
        "roc_curve": _roc_curve(scores),
    }


def paired_difference(
    first: Array, second: Array, clicks: Array, trials: Array, negative_rate: float = 1.0
) -> tuple[float, float]:
    """Mean log loss of the first probabilities minus the second's, and its standard error.

    The error is infinite where there are too few rows to tell.
    """
    difference = loss_difference(first, second, *outcomes(clicks, trials, negative_rate)).estimate()
    return difference.value or 0.0, math.inf if difference.error is None else difference.error


def loss_difference(first: Array, second: Array, clicks: Array, misses: Array) -> Ratio:
    per_click, per_miss = np.subtract(losses(first), losses(second))
    return Ratio.of(per_click * clicks + per_miss * misses, clicks + misses)


def _mean(scores: Scores, per_click: Array | float, per_miss: Array | float) -> Estimate:
    return _quotient(scores, (per_click, per_miss), (1.0, 1.0))


def _quotient(
    scores: Scores, top: tuple[Array | float, Array | float], bottom: tuple[float, float]
) -> Estimate:
    """One total over another, each given as what a click and a miss add to it."""
    divisor = scores.total(*bottom)
    if not divisor:
        return Estimate()
    value = scores.total(*top) / divisor
    influences = [
        (above - value * below) / divisor for above, below in zip(top, bottom, strict=True)
    ]
    return Estimate(value, scores.standard_error(*influences))


def _normalized_entropy(scores: Scores) -> Estimate:
    """Log loss over that of always predicting these rows' own click rate."""
    if not _has_both_classes(scores):
        return Estimate()
    per_click, per_miss = losses(np.array(scores.total(1, 0) / scores.total(1, 1)))
    return _quotient(scores, losses(scores.probabilities), (float(per_click), float(per_miss)))


def _calibration(scores: Scores) -> Estimate:
    """Predicted over observed clicks."""
    return _quotient(scores, (scores.probabilities, scores.probabilities), (1.0, 0.0))


def _auc(scores: Scores) -> Estimate:
    """The chance that a click outscores a miss, ties counting half; its error is DeLong's."""
    if not _has_both_classes(scores):
        return Estimate()
    clicks, misses = scores.total(1, 0), scores.total(0, 1)
    misses_below = (scores.misses.cumsum() - scores.misses / 2) / misses
    clicks_above = 1 - (scores.clicks.cumsum() - scores.clicks / 2) / clicks
    auc = min(scores.total(misses_below, 0) / clicks, 1.0)
    error = scores.standard_error((misses_below - auc) / clicks, (clicks_above - auc) / misses)
    return Estimate(auc, error)


def _calibration_curve(scores: Scores) -> list[Figures]:
    """Predicted and observed click rates, in bins of about equal impressions."""
    trials = scores.trials
    middles = trials.cumsum() - trials / 2
    cuts = np.searchsorted(middles, trials.sum() * np.arange(CALIBRATION_BINS) / CALIBRATION_BINS)
    bins = (scores.part(slice(*ends)) for ends in pairwise([*cuts, len(trials)]))
    return [
        {
            "impressions": part.total(1, 1),
            "predicted": _mean(part, part.probabilities, part.probabilities).value,
            **_mean(part, 1.0, 0.0).entries("observed", highest=1.0),
        }
        for part in bins
        if part.trials.any()
    ]


def _roc_curve(scores: Scores) -> list[list[float]]:
    """Points of (false, true) positive rate, about evenly spaced along the curve."""
    if not _has_both_classes(scores):
        return []
    counts = np.pad(np.array([scores.misses, scores.clicks])[:, ::-1], ((0, 0), (1, 0))).cumsum(1)
    rates = counts / counts[:, -1:]
    kept = np.unique(np.searchsorted(rates.sum(axis=0), np.linspace(0, 2, ROC_POINTS)))
    return rates[:, kept].T.round(5).tolist()


def _has_both_classes(scores: Scores) -> bool:
    return bool(scores.clicks.any() and scores.misses.any())
