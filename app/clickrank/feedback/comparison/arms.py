"""From the sums of a trial's units to the figures of its arms, and a verdict."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import bdtr

from clickrank.compiled import Array
from clickrank.feedback.comparison.intervals import Estimate, RatioEstimator
from clickrank.feedback.comparison.units import ARMS, SUMS, arms_of

RATIOS = {
    "click_rate": ("clicks", "impressions"),
    "revenue_per_request": ("revenue", "requests"),
    "calibration": ("clicks", "predicted_clicks"),  # Inverted afterwards, as clicks may be few.
}
SPLIT_FALSE_ALARMS = 0.001
"""How often a sound split is called wrong."""

Verdict = Literal["more", "less", "unknown", "wrong_split"]


@dataclass(frozen=True)
class Arm:
    name: str
    units: int
    sums: dict[str, float]
    estimates: dict[str, Estimate | None]

    def ratio(self, name: str) -> float | None:
        """It may be known where its interval is not."""
        above, below = RATIOS[name][:: -1 if name == "calibration" else 1]
        return self.sums[above] / self.sums[below] if self.sums[below] else None


@dataclass(frozen=True)
class Arms:
    live: Arm
    trial: Arm
    share: float
    """The share of units that the trial arm was meant to get."""

    @classmethod
    def of(cls, parts: Iterable[Array], share: float) -> "Arms":
        """`parts` hold `UNIT_SUMS`, and are read twice."""
        counts, totals = _totals(parts)
        estimates = _estimates(parts, totals)
        live, trial = (
            Arm(
                name,
                int(counts[arm]),
                {key: float(both[arm]) for key, both in totals.items()},
                {key: both[arm] for key, both in estimates.items()},
            )
            for arm, name in enumerate(ARMS)
        )
        return cls(live, trial, share)

    def difference(self, name: str) -> Estimate | None:
        """The trial arm's figure less the live arm's."""
        live, trial = self.live.estimates[name], self.trial.estimates[name]
        return trial.minus(live) if live and trial else None

    @property
    def revenue_ratio(self) -> Estimate | None:
        """The trial arm's revenue a request over the live arm's."""
        live, trial = (arm.estimates["revenue_per_request"] for arm in (self.live, self.trial))
        return trial.over(live) if live and trial else None

    @property
    def observed_share(self) -> float | None:
        units = self.live.units + self.trial.units
        return self.trial.units / units if units else None

    @property
    def split_p_value(self) -> float:
        """Of an exact two-sided binomial test on units. Heavy users skew the split of requests."""
        live, trial = self.live.units, self.trial.units
        tails = bdtr(trial, live + trial, self.share), bdtr(live, live + trial, 1 - self.share)
        return min(1.0, 2 * float(min(tails)))

    @property
    def verdict(self) -> Verdict:
        if self.split_p_value < SPLIT_FALSE_ALARMS:
            return "wrong_split"
        gain = self.difference("revenue_per_request")
        if gain is None or gain.low <= 0 <= gain.high:
            return "unknown"
        return "more" if gain.low > 0 else "less"


def _totals(parts: Iterable[Array]) -> tuple[Array, dict[str, Array]]:
    counts, totals = np.zeros(2, np.int64), {name: np.zeros(2) for name in SUMS}
    for units in parts:
        arms = arms_of(units)
        counts += np.bincount(arms, minlength=2)
        for name, both in totals.items():
            both += np.bincount(arms, units[name], minlength=2)
    return counts, totals


def _estimates(
    parts: Iterable[Array], totals: dict[str, Array]
) -> dict[str, list[Estimate | None]]:
    estimators = {
        name: RatioEstimator(totals[above], totals[below])
        for name, (above, below) in RATIOS.items()
    }
    for units in parts:
        for name, (above, below) in RATIOS.items():
            estimators[name].add(arms_of(units), units[above], units[below])
    found = {name: estimator.estimates() for name, estimator in estimators.items()}
    return found | {"calibration": [each and each.inverse() for each in found["calibration"]]}
