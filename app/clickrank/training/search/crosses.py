"""Which crosses to try, and picking the best of them one at a time."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Set
from itertools import combinations

from clickrank.columns import Kind
from clickrank.features.recipe import MAX_FACTORS
from clickrank.machine import ordered_map
from clickrank.training.search.candidates import CandidateFactors
from clickrank.training.search.folds import Folds, Gain
from clickrank.training.search.groups import Groups
from clickrank.training.search.settings import SEARCH

Cross = tuple[str, ...]
TASKS = 16
"""A round's tries are dealt into so many tasks: one try is too little for a thread."""


class Crosses:
    def __init__(self, candidates: CandidateFactors, folds: Folds) -> None:
        self._candidates, self._folds = candidates, folds
        self._factors = {name: each.factor for name, each in candidates.by_name.items()}
        self._used = {tuple(sorted(term.factors)) for term in folds.terms}
        self._gains: dict[Cross, float] = {}
        self._stems: dict[Cross, Groups] = {
            (name,): candidates.by_name[name].groups for name in self._factors
        }
        self._left_out = [
            term for term in candidates.first_terms if len(term) == 1 and term not in self._used
        ] + [(name,) for name in candidates.optional]
        """Fields that are not in the model get one more try, on what the others leave."""

    def best(self, count: int, least: float) -> Iterator[tuple[Cross, Groups, float]]:
        """Up to so many crosses, each with its penalty. The caller adds one before the next."""
        crosses = [*self._untried()[: SEARCH.new_tries], *self._best_tried(SEARCH.repeated_tries)]
        crosses += self.untried_pairs(set(crosses))[: SEARCH.pair_tries]
        crosses, self._left_out = [*self._affordable(crosses), *self._left_out], []
        shares = (crosses[first::TASKS] for first in range(TASKS))
        for gains in list(ordered_map(lambda share: {c: self._gain(c) for c in share}, shares)):
            self._gains |= gains
        queue = sorted((-self._gains[cross], cross) for cross in crosses)
        for _ in range(count * SEARCH.tries_a_pick):
            if not count or not queue or -queue[0][0] < least:
                return
            cross = heapq.heappop(queue)[1]
            groups = self._groups(cross)
            gain, penalty, _ = self._net_gain(groups)  # Earlier picks may have taken some of it.
            if gain < max(least, -SEARCH.nearly_best * queue[0][0] if queue else 0):
                self._gains[cross] = gain
                heapq.heappush(queue, (-gain, cross))
            else:
                self._used.add(cross)
                del self._gains[cross]
                count -= 1
                yield cross, groups, penalty

    def untried_pairs(self, besides: Set[Cross] = frozenset()) -> list[Cross]:
        """Pairs of fields, each in its coarsest view, the worthiest first."""
        worths = self._factor_worths()
        coarsest = {
            self._factors[name].label: name for name in reversed(self._candidates.crossable)
        }
        pairs = combinations(sorted(worths.keys() & coarsest.values()), 2)
        untried = (pair for pair in pairs if pair not in besides and self._is_new(pair))
        return sorted(untried, key=lambda pair: -worths[pair[0]] * worths[pair[1]])

    def _affordable(self, crosses: list[Cross]) -> Iterator[Cross]:
        """Crosses with lists cost as many tries as a row has items, and have a budget."""
        budget = SEARCH.list_tries
        for cross in crosses:
            groups = (self._candidates.by_name[name].groups for name in cross)
            cost = sum(len(each.rows) / (each.rows[-1] + 1) for each in groups if each.is_list)
            if cost <= budget:
                budget -= cost
                yield cross

    def _gain(self, cross: Cross) -> float:
        gain, _, keys = self._net_gain(self._groups(cross, may_skip=True))
        finest = max(self._candidates.by_name[name].groups.size for name in cross)
        return 0.0 if len(cross) > 1 and keys == finest else gain  # One factor decides the others.

    def _net_gain(self, groups: Groups) -> Gain:
        gain, penalty, keys = self._folds.gain(groups)
        loss_a_row = self._folds.loss / self._folds.dispersion / len(self._folds.split.held)
        return Gain(gain - SEARCH.price_of_size * loss_a_row * keys, penalty, keys)

    def _groups(self, cross: Cross, may_skip: bool = False) -> Groups:
        """From those of a stem, which is the cross less one factor."""
        for last in cross:
            if stem := self._stems.get(tuple(name for name in cross if name != last)):
                return stem.crossed(self._candidates.by_name[last].groups, may_skip)
        return self._candidates.groups(cross)

    def _best_tried(self, count: int) -> list[Cross]:
        return heapq.nlargest(count, self._gains, key=self._gains.__getitem__)

    def _untried(self) -> list[Cross]:
        """Factors and crosses with one factor more, those with the worthiest parts first."""
        worths = self._factor_worths()
        stems: dict[Cross, float] = {(name,): worth for name, worth in worths.items()}
        promising = self._best_tried(SEARCH.promising)
        stems |= {cross: self._gains[cross] for cross in promising if len(cross) > 1}
        picked = (term for term in self._folds.terms if len(term.factors) > 1)
        stems |= {term.factors: SEARCH.picked_stem_bonus * term.worth for term in picked}
        self._stems |= {tuple(sorted(term.factors)): term.groups for term in self._folds.terms}
        self._stems |= {cross: self._groups(cross) for cross in promising}
        ranks: dict[Cross, float] = {}
        for stem, stem_worth in stems.items():
            if len(stem) >= MAX_FACTORS or stem_worth <= 1:
                continue
            for name, worth in worths.items():
                cross = tuple(sorted({*stem, name}))
                if self._is_new(cross):
                    ranks[cross] = max(ranks.get(cross, 0), stem_worth * worth)
        return sorted(ranks, key=ranks.__getitem__, reverse=True)

    def _factor_worths(self) -> dict[str, float]:
        """Of the worthiest factors, by what the terms that use their fields explain."""
        by_label: dict[str, float] = {}
        for term in self._folds.terms:
            for label in map(self._field, term.factors):
                by_label[label] = by_label.get(label, 0) + term.worth
        names = self._candidates.crossable
        worths = {name: SEARCH.base_worth + by_label.get(self._field(name), 0) for name in names}
        return dict(Counter(worths).most_common(SEARCH.most_factors))

    def _is_new(self, cross: Cross) -> bool:
        """Whether it is untried, and allowed."""
        if cross in self._gains or cross in self._used:
            return False
        groups = [self._candidates.by_name[name].groups for name in cross]
        lists, possible_keys = sum(g.is_list for g in groups), math.prod(g.size for g in groups)
        if lists > 1 or (lists and possible_keys > SEARCH.most_list_keys):
            return False
        return len(cross) == len({self._field(name) for name in cross}) > 1

    def _field(self, name: str) -> str:
        """What the views of a field have in common. A time's hour and weekday are two."""
        factor = self._factors[name]
        return factor.label if factor.field.kind is Kind.TIME else factor.field.name
