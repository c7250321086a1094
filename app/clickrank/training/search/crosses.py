"""Which crosses to try, and picking the best of them one at a time."""

import heapq
from collections import Counter
from collections.abc import Iterator

from clickrank.features.recipe import MAX_FACTORS, View
from clickrank.machine import ordered_map
from clickrank.training.search.candidates import CandidateFactors
from clickrank.training.search.folds import Folds
from clickrank.training.search.groups import Groups

Cross = tuple[str, ...]

NEW_TRIES, REPEATED_TRIES = 300, 100
"""In each round."""
PROMISING = 6
"""Crosses that are extended by another factor although they were not picked."""
MOST_FACTORS = 80
TRIES_A_PICK = 8
NEARLY_BEST = 0.8
"""A cross is picked if, measured again, it gains this share of what the next one last did."""
BASE_WORTH = 5.0
"""Credited to every factor: some matter only together."""
PICKED_STEM_BONUS = 3
"""Times its worth, when a cross in the model competes to be extended."""


class Crosses:
    def __init__(self, offers: CandidateFactors, folds: Folds) -> None:
        self._offers, self._folds = offers, folds
        self._factors = {name: offers.by_name[name].factor for name in offers.by_name}
        self._used = {tuple(sorted(block.factors)) for block in folds.blocks}
        self._gains: dict[Cross, float] = {}
        self._left_out = [
            term for term in offers.first_terms if len(term) == 1 and term not in self._used
        ]
        """Fields that are not in the model get one more try, on what the others leave."""

    def best(self, count: int, least: float) -> Iterator[tuple[Cross, Groups, float]]:
        """Up to so many crosses, each with its penalty. The caller adds one before the next."""
        crosses = [*self._untried()[:NEW_TRIES], *self._best_tried(REPEATED_TRIES)]
        crosses, self._left_out = crosses + self._left_out, []
        self._gains |= zip(crosses, ordered_map(self._gain, crosses), strict=True)
        queue = sorted((-self._gains[cross], cross) for cross in crosses)
        for _ in range(count * TRIES_A_PICK):
            if not count or not queue or -queue[0][0] < least:
                return
            cross = heapq.heappop(queue)[1]
            groups = self._offers.groups(cross)
            gain, penalty = self._folds.gain(groups)  # Earlier picks may have taken some of it.
            if gain < max(least, -NEARLY_BEST * queue[0][0] if queue else 0):
                self._gains[cross] = gain
                heapq.heappush(queue, (-gain, cross))
            else:
                self._used.add(cross)
                del self._gains[cross]
                count -= 1
                yield cross, groups, penalty

    def _gain(self, cross: Cross) -> float:
        groups = self._offers.groups(cross)
        if len(cross) > 1 and groups.size == max(
            self._offers.by_name[name].groups.size for name in cross
        ):
            return 0.0  # One factor decides the others.
        return self._folds.gain(groups)[0]

    def _best_tried(self, count: int) -> list[Cross]:
        return heapq.nlargest(count, self._gains, key=self._gains.__getitem__)

    def _untried(self) -> list[Cross]:
        """Factors and crosses with one factor more, those with the worthiest parts first."""
        worths = self._factor_worths()
        stems: dict[Cross, float] = {(name,): worth for name, worth in worths.items()}
        stems |= {
            cross: self._gains[cross] for cross in self._best_tried(PROMISING) if len(cross) > 1
        }
        picked = (block for block in self._folds.blocks if len(block.factors) > 1)
        stems |= {block.factors: PICKED_STEM_BONUS * block.worth for block in picked}
        ranks: dict[Cross, float] = {}
        for stem, stem_worth in stems.items():
            if len(stem) >= MAX_FACTORS or stem_worth <= 1:
                continue
            for name, worth in worths.items():
                cross = tuple(sorted({*stem, name}))
                if cross not in self._gains and cross not in self._used and self._allowed(cross):
                    ranks[cross] = max(ranks.get(cross, 0), stem_worth * worth)
        return sorted(ranks, key=ranks.__getitem__, reverse=True)

    def _factor_worths(self) -> dict[str, float]:
        """Of the worthiest factors, by what the terms that use their fields explain."""
        by_label: dict[str, float] = {}
        for block in self._folds.blocks:
            for label in (self._factors[name].label for name in block.factors):
                by_label[label] = by_label.get(label, 0) + block.worth
        names = self._offers.crossable
        worths = {name: BASE_WORTH + by_label.get(self._factors[name].label, 0) for name in names}
        return dict(Counter(worths).most_common(MOST_FACTORS))

    def _allowed(self, cross: Cross) -> bool:
        factors = [self._factors[name] for name in cross]
        bags = sum(factor.view is View.LIST for factor in factors)
        return len(cross) == len({factor.label for factor in factors}) > 1 and bags <= 1
