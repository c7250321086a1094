"""95% intervals for a ratio of sums in each of two arms, such as clicks over impressions.

The units of a trial are independent, and one unit's requests are not. So by the delta method an
arm's ratio `sum(y) / sum(n)` has the variance `sum(var(y - ratio * n)) / sum(n) ** 2` over units.

A small arm seldom holds enough clicks or heavy users to show its own variance. So each unit's is
estimated from the units of about its size in both arms, and is taken to grow with the ratio. That
gives a score interval like Wilson's, and two of them combine as in Newcombe (1998).
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.evaluation.figures import Z_95

SIZE_CLASSES = 64
"""Each holds units up to twice as large as the one before. The middle one begins at 1/2."""
ROUNDING = 1e-9
"""No standard error is a smaller share of its ratio, so that rounding is never a finding."""


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def minus(self, other: "Estimate") -> "Estimate":
        value = self.value - other.value
        below = math.hypot(self.value - self.low, other.high - other.value)
        above = math.hypot(self.high - self.value, other.value - other.low)
        return Estimate(value, value - below, value + above)

    def over(self, other: "Estimate") -> "Estimate | None":
        """Its interval excludes 1 just where that of `minus` excludes 0."""
        if not (self.low > 0 and other.low > 0):
            return None
        low, high = self._least_multiple(other), 1 / other._least_multiple(self)
        return Estimate(self.value / other.value, low, high)

    def _least_multiple(self, other: "Estimate") -> float:
        """The `x` at which the interval of `self - x * other` begins at 0."""
        product = self.value * other.value
        own = self.low * (2 * self.value - self.low)
        theirs = other.high * (2 * other.value - other.high)
        return own / (product + math.sqrt(max(product**2 - own * theirs, 0)))

    def inverse(self) -> "Estimate | None":
        return Estimate(1 / self.value, 1 / self.high, 1 / self.low) if self.low > 0 else None


class RatioEstimator:
    """Given each arm's totals, it takes the units a part at a time."""

    def __init__(self, numerators: Iterable[float], denominators: Iterable[float]) -> None:
        self._numerators, self._denominators = np.array([*numerators]), np.array([*denominators])
        self._is_defined = self._numerators.any() and self._denominators.all()
        self._squared_residuals = np.zeros(SIZE_CLASSES)
        self._squared_sizes = np.zeros((2, SIZE_CLASSES))

    def add(self, arms: Array, numerators: Array, sizes: Array) -> None:
        if not self._is_defined:
            return
        # Each residual is against the ratio of the other units: a heavy one would hide its own.
        others = (self._numerators.sum() - numerators) / (self._denominators.sum() - sizes)
        classes = np.clip(np.frexp(sizes)[1] + SIZE_CLASSES // 2, 0, SIZE_CLASSES - 1)
        np.add.at(self._squared_residuals, classes, (numerators - others * sizes) ** 2)
        np.add.at(self._squared_sizes, (arms, classes), sizes**2)

    def estimates(self) -> list[Estimate | None]:
        """One for each arm. There are none while an arm is empty or nothing was counted."""
        if not self._is_defined:
            return [None, None]
        pooled = self._numerators.sum() / self._denominators.sum()
        in_both = self._squared_sizes.sum(axis=0)
        shares = self._squared_sizes / np.where(in_both, in_both, 1)
        variances = shares @ self._squared_residuals / self._denominators**2
        dispersions = np.maximum(variances / pooled, ROUNDING**2 * pooled)
        ratios = self._numerators / self._denominators
        return list(map(_score_interval, ratios.tolist(), dispersions.tolist()))


def _score_interval(ratio: float, dispersion: float) -> Estimate:
    """Every `mean` with `(ratio - mean) ** 2 <= Z_95 ** 2 * dispersion * mean`."""
    shift = Z_95**2 * dispersion / 2
    high = ratio + shift + math.sqrt(shift * (shift + 2 * ratio))
    return Estimate(ratio, ratio**2 / high, high)
