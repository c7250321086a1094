"""A model fitted to every fold at once, by sweeps in which each term takes a Newton step."""

from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array, kernel, reordering_kernel
from clickrank.solvers.likelihood import row_terms
from clickrank.training.curves import KNOTS, LEVELS_PER_DOUBLING, frequency_levels
from clickrank.training.search.groups import Groups
from clickrank.training.search.lanes import (
    FIRST_HALF,
    FOLDS,
    LANES,
    held_out_gains,
    lanes,
    sum_by_count,
    sum_by_key,
)
from clickrank.training.search.lists import gain_of_moves, row_sums, sum_by_item
from clickrank.training.search.rows import FoldRows
from clickrank.training.search.settings import SEARCH
from clickrank.training.search.splits import Split
from clickrank.training.search.terms import FoldTerm

TRIED_PENALTIES = (2 * 2.5 ** np.arange(LANES)).astype(np.float32)
COARSE_LEVELS = frequency_levels(np.arange(-1, KNOTS[-1])) // LEVELS_PER_DOUBLING
LONGEST_MOVE = np.float32(SEARCH.longest_move)


class Gain(NamedTuple):
    gain: float
    penalty: float
    """The one that gains most."""
    keys: int
    """How many the rows have."""


class Folds:
    def __init__(self, clicks: Array, trials: Array, split: Split) -> None:
        rows = np.arange(len(clicks), dtype=np.int32)
        self.split = split
        self._outcomes = clicks.astype(np.float32), trials.astype(np.float32)
        self._intercept = FoldTerm((), Groups(np.zeros_like(rows), rows, 1), 1e-3, None)
        odds = (clicks @ split.trained + 0.5) / ((trials - clicks) @ split.trained + 0.5)
        self._intercept.weights[FIRST_HALF] = np.log(odds)
        margins = self._intercept.weights.repeat(len(rows), axis=0)
        self._rows = FoldRows(margins)
        self._centers = margins[FIRST_HALF].copy()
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
        trained, held, rows = self.split.trained, self.split.held, self._rows.arrays()
        at = _recentered(rows[2], self._centers, held, np.float32(self.offset))
        odds = np.exp(-np.abs(at))  # NumPy's exp and log are vectorized, and numba's are not.
        point = at, odds, np.log1p(odds), self._centers
        self.loss, slope, square, curvature = _parabolas(
            *point, *self._outcomes, trained, held, *rows, *self._candidate_rows
        )
        self.dispersion = max(square / (curvature + 1e-9), 0.01)
        self.offset -= max(-1, min(slope / (curvature + 1e-9), 1))

    def sweep(self, tune: bool) -> None:
        self._intercept.step(self._rows)
        for term in self.terms:
            term.step(self._rows, self.dispersion if tune else None)
        self.approximate()

    def add(self, term: FoldTerm) -> None:
        self.terms.append(term)
        term.step(self._rows)

    def remove(self, term: FoldTerm) -> None:
        self.terms.remove(term)
        term.withdraw(self._rows)

    def offset_of_new(self, groups: Groups) -> float | None:
        """What the held-out rows lack whose key their fold never learnt, if many are such."""
        is_new = ~self._are_learnt(groups)[groups.keys] & (self.split.held > 0)
        if is_new.sum() < SEARCH.least_new_share * len(is_new):
            return None
        clicks, trials = (each[is_new.nonzero()[0]] for each in self._outcomes)
        log_odds, offset = self._centered_margins()[is_new], 0.0
        for _ in range(SEARCH.sweeps_a_round):
            _, slopes, curvatures = row_terms(log_odds + offset, clicks, trials)
            offset -= float(np.clip(slopes.sum() / curvatures.sum(), -1, 1))
        return offset

    def _are_learnt(self, groups: Groups) -> Array:
        """`[key, fold]`"""
        return counts_by_fold(groups, self.split) > 0

    def _centered_margins(self) -> Array:
        """As in an exact fit, where a term's weights average zero and the intercept has the rest.

        Sweeps get there slowly, and only the rows of unseen keys can tell.
        """
        margins = self._rows.arrays()[2][FIRST_HALF].astype(float)
        for term in (term for term in self.terms if not (term.groups.is_list or term.curve)):
            learnt = self._are_learnt(term.groups)
            means = (term.weights[FIRST_HALF] * learnt).sum(axis=0) / learnt.sum(axis=0)
            margins += means * ~learnt[term.groups.keys]
        return margins

    def gain(self, groups: Groups) -> Gain:
        """What a new term would add to the held-out log-likelihood."""
        rows, entries = self._candidate_rows, (groups.keys, groups.rows, groups.values)
        if not groups.is_list:
            # The counts would tell any folds but random ones of rows that they cannot know.
            fewest = SEARCH.many_keys if self.split.is_random else groups.size
            sized = groups.keys, groups.size
            gain, penalty, keys = _gain_of_keys(
                *sized, *rows, fewest, TRIED_PENALTIES, COARSE_LEVELS
            )
            return Gain(gain / self.dispersion, penalty, keys)
        sums = sum_by_item(*entries, *rows, groups.size)
        penalty = float(TRIED_PENALTIES[held_out_gains(sums, TRIED_PENALTIES).argmax()])
        # A list's items move a row together, so their gains do not add up.
        moves = row_sums(*entries, sums[0] / (sums[1] + penalty), len(self._centers))
        return Gain(gain_of_moves(moves, *rows) / self.dispersion, penalty, groups.size)


def counts_by_fold(groups: Groups, split: Split) -> Array:
    """How many of each key's rows each fold learns: `[key, fold]`."""
    trained = np.tile(split.trained, 2)
    return sum_by_key(groups.keys, trained, trained, groups.size)[0][0, :, :FOLDS]


@kernel
def _gain_of_keys(
    keys: Array,
    size: int,
    residuals: Array,
    curvatures: Array,
    fewest: int,
    penalties: Array,
    levels: Array,
) -> tuple[float, float, int]:
    """With more keys than the `fewest`, their frequency may gain too."""
    sums, counts = sum_by_key(keys, residuals, curvatures, size)
    gains, used = held_out_gains(sums, penalties), 0
    for count in counts:
        used += count > 0
    best, by_frequency = gains.argmax(), 0.0
    if used > fewest:
        for gain in held_out_gains(sum_by_count(counts, sums, levels), penalties):
            by_frequency = max(by_frequency, gain)
    return gains[best] + by_frequency, penalties[best], used


@kernel
def _recentered(margins: Array, centers: Array, held: Array, offset: np.float32) -> Array:
    """Move the centers towards the margins. Returns them, with the offset on held-out rows."""
    at = np.empty_like(centers)
    for row in range(len(centers)):
        for fold in range(FOLDS):
            move = margins[row, fold] - centers[row, fold]
            centers[row, fold] += max(-LONGEST_MOVE, min(move, LONGEST_MOVE))
            at[row, fold] = centers[row, fold] + offset * np.float32(held[row, fold] > 0)
    return at


@reordering_kernel
def _parabolas(
    at: Array,
    odds: Array,
    softplus: Array,
    centers: Array,
    clicks: Array,
    trials: Array,
    trained: Array,
    held: Array,
    residuals: Array,
    curvatures: Array,
    margins: Array,
    split_residuals: Array,
    split_curvatures: Array,
) -> tuple[float, float, float, float]:
    """Returns the held-out rows' summed loss, slope, squared slope and curvature.

    The formulas are those of `likelihood.row_terms`, with `odds` those of the less likely outcome.
    """
    loss = slopes = squares = total = 0.0
    for row in range(len(at)):
        for fold in range(FOLDS):
            z, weight, adjoint = at[row, fold], held[row, fold], FOLDS + fold
            unlikely = odds[row, fold] / (np.float32(1) + odds[row, fold])
            upsets = trials[row] - clicks[row] if z > 0 else clicks[row]
            slope = trials[row] * unlikely - upsets
            slope = -slope if z > 0 else slope
            curvature = trials[row] * unlikely * (np.float32(1) - unlikely)
            residual = -slope - curvature * (margins[row, fold] - centers[row, fold])
            loss += weight * (trials[row] * softplus[row, fold] + upsets * abs(z))
            slopes += weight * slope
            squares += weight * slope * slope
            total += weight * curvature
            learnt = trained[row, fold] * curvature
            split_curvatures[row, fold], split_curvatures[row, adjoint] = learnt, weight * curvature
            split_residuals[row, fold] = residuals[row, fold] = trained[row, fold] * residual
            split_residuals[row, adjoint] = weight * residual
            residuals[row, adjoint] = weight * residual - learnt * margins[row, adjoint]
            curvatures[row, fold] = curvatures[row, adjoint] = learnt
    return loss, slopes, squares, total
