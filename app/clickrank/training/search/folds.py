"""A model fitted to every fold at once, by sweeps in which each term takes a Newton step."""

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.likelihood import row_terms
from clickrank.training.curves import LEVELS_PER_DOUBLING, frequency_levels
from clickrank.training.search.groups import Groups
from clickrank.training.search.lanes import (
    FIRST_HALF,
    FOLDS,
    LANES,
    SECOND_HALF,
    held_out_gains,
    lanes,
    spread,
    sum_by_key,
)
from clickrank.training.search.settings import SEARCH
from clickrank.training.search.terms import FoldTerm

TRIED_PENALTIES = (2 * 2.5 ** np.arange(LANES)).astype(np.float32)


class Folds:
    def __init__(self, clicks: Array, trials: Array, folds: Array) -> None:
        is_held, rows = folds[:, None] == np.arange(FOLDS), np.arange(len(folds), dtype=np.int32)
        self._held = is_held.astype(np.float32)
        self._clicks, self._trials = (
            np.outer(each, np.ones(FOLDS)).astype("f4") for each in (clicks, trials)
        )
        self._intercept = FoldTerm((), Groups(np.zeros_like(rows), rows, 1), 1e-3, None)
        odds = (clicks @ ~is_held + 0.5) / ((trials - clicks) @ ~is_held + 0.5)
        self._intercept.weights[FIRST_HALF] = np.log(odds)
        self._margins = self._intercept.weights.repeat(len(rows), axis=0)
        self._centers = self._margins[FIRST_HALF].copy()
        self._residuals, self._curvatures = lanes(len(rows)), lanes(len(rows))
        self._candidate_rows = lanes(len(rows)), lanes(len(rows))
        """Residuals and curvatures, each fold's training rows beside its held ones, for `gain`."""
        self.terms: list[FoldTerm] = []
        self.offset = 0.0
        """What the held-out rows' log-odds lack on average."""
        self.loss = 0.0
        """Summed over the held-out rows."""
        self.dispersion = 1.0
        """Weighted and aggregated rows vary more than trials do: gains count for that much less."""
        self.approximate()

    def approximate(self) -> None:
        """Replace each row's loss by a parabola at, or on the way to, its log-odds."""
        moves = self._margins[FIRST_HALF] - self._centers
        taken = np.clip(moves, -SEARCH.longest_move, SEARCH.longest_move)
        self._centers += taken
        at = self._centers + np.float32(self.offset) * self._held
        losses, slopes, curvatures = row_terms(at, self._clicks, self._trials)
        residuals = -slopes - curvatures * (moves - taken)
        for split, whole in zip(self._candidate_rows, (residuals, curvatures), strict=True):
            split[SECOND_HALF] = held = whole * self._held
            split[FIRST_HALF] = whole - held
        self._measure(losses, slopes)
        trained = self._candidate_rows[1][FIRST_HALF]
        self._curvatures[FIRST_HALF] = self._curvatures[SECOND_HALF] = trained
        self._residuals[:] = self._candidate_rows[0]
        self._residuals[SECOND_HALF] -= trained * self._margins[SECOND_HALF]

    def sweep(self, tune: bool) -> None:
        self._step(self._intercept)
        for term in self.terms:
            self._step(term, self.dispersion if tune else None)
        self.approximate()

    def add(self, term: FoldTerm) -> None:
        self.terms.append(term)
        self._step(term)

    def remove(self, term: FoldTerm) -> None:
        self.terms.remove(term)
        self._spread(term.groups, term.weights)

    def gain(self, groups: Groups) -> tuple[float, float]:
        """What a new term would add to the held-out log-likelihood, and at which penalty."""
        sums = sum_by_key(groups.keys, groups.rows, *self._candidate_rows, groups.size)
        gains = held_out_gains(sums, TRIED_PENALTIES)
        if groups.size > SEARCH.many_keys:
            levels = frequency_levels(groups.counts - 1) // LEVELS_PER_DOUBLING
            keys = np.arange(groups.size, dtype=np.int32)
            by_level = sum_by_key(levels, keys, sums[0], sums[1], int(levels.max()) + 1)
            gains += max(held_out_gains(by_level, TRIED_PENALTIES).max(), 0)
        return float(gains.max()) / self.dispersion, float(TRIED_PENALTIES[gains.argmax()])

    def _measure(self, losses: Array, slopes: Array) -> None:
        held_slopes = slopes * self._held
        curvature = float(self._candidate_rows[1][SECOND_HALF].sum(dtype=float)) + 1e-9
        self.loss = float((losses * self._held).sum(dtype=float))
        self.dispersion = max(float(np.square(held_slopes).sum(dtype=float)) / curvature, 0.01)
        self.offset -= float(np.clip(held_slopes.sum(dtype=float) / curvature, -1, 1))

    def _step(self, term: FoldTerm, dispersion: float | None = None) -> None:
        self._spread(term.groups, term.step(self._residuals, self._curvatures, dispersion))

    def _spread(self, groups: Groups, falls: Array) -> None:
        spread(groups.keys, groups.rows, falls, self._curvatures, self._residuals, self._margins)
