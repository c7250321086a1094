"""Ads that are born and fade: each is shown less, and clicked less, as it grows older."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from clickrank.simulation.basics import DAY, Floats, Indices, popularity
from clickrank.simulation.population import MOST_ADS

SMALLEST_BUDGET = 0.05


@dataclass(frozen=True)
class Turnover:
    """Ads appear at an even pace, so that `live` run at once, each for `lifetime` days.

    They are numbered from the epoch, so logs of any dates and seeds agree on every ad.
    """

    live: int
    lifetime: float

    def published(self, ads: Indices) -> Indices:
        return (ads * self._gap).astype(np.int64)

    def draw(self, times: Indices, random: np.random.Generator) -> Indices:
        """A live ad for each time. Young ads, and those with large budgets, come most often."""
        ads = np.empty(len(times), np.int64)
        pending = np.arange(len(times))
        while len(pending):
            younger = random.choice(self.live, len(pending), p=popularity(self.live, 0.5))
            ads[pending] = times[pending] // self._gap - younger
            pending = pending[random.random(len(pending)) > _budgets()[ads[pending] % MOST_ADS]]
        return ads

    def freshness(self, times: Indices, ads: Indices) -> Floats:
        """What its age adds to an ad's log-odds. Over its life, the odds fall to about a fifth."""
        share_of_life = (times - self.published(ads)) / (self.lifetime * DAY)
        return 0.8 - 0.5 * np.log1p(20 * share_of_life)

    @property
    def _gap(self) -> float:
        """Seconds from one ad to the next."""
        return self.lifetime * DAY / self.live


@cache
def _budgets() -> Floats:
    return SMALLEST_BUDGET ** np.random.default_rng([5, MOST_ADS]).random(MOST_ADS)
