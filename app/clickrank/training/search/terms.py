"""One term of the search's model: its weights in every fold, and its self-tuning penalties.

Lane f holds fold f's weights w, fitted without that fold's rows. Lane FOLDS + f holds the adjoint
v, which solves  H v = g  for the same Hessian H and the held-out rows' negative gradient g. The
held-out loss then has the derivative  λ Σ w v  in the log of the penalty λ on those weights.
"""

import math
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.training.search.groups import Groups
from clickrank.training.search.lanes import lanes, share_out, solve_keys, sum_by_key
from clickrank.training.search.settings import SEARCH


@dataclass
class Penalty:
    """Moves against its gradient, in longer strides while that keeps its sign."""

    value: float
    stride: float = SEARCH.first_stride
    direction: float = 0.0

    def tune(self, products: Array, dispersion: float) -> None:
        """`products` has w v, summed over the folds, for each parameter under this penalty."""
        gradient = self.value * float(products.sum()) / dispersion
        error = self.value * math.sqrt(products @ products) / dispersion
        direction = max(
            -1, min(SEARCH.caution * (gradient - SEARCH.price) / (error + SEARCH.price), 1)
        )
        growth = SEARCH.stride_cut if direction * self.direction < 0 else SEARCH.stride_growth
        self.stride, self.direction = min(self.stride * growth, SEARCH.longest_stride), direction
        moved = self.value * math.exp(-self.stride * direction)
        self.value = max(SEARCH.least_penalty, min(moved, SEARCH.most_penalty))


@dataclass(frozen=True)
class Curve:
    """A prior mean that a term's keys share: see `training.curves`."""

    levels: Array
    basis: Array
    penalty: Penalty

    def solve(self, targets: Array, curvatures: Array) -> Array:
        """The parameters in each lane, given the sums by level."""
        matrices = (self.basis.T * curvatures.T[:, None]) @ self.basis
        matrices += self.penalty.value * np.eye(self.basis.shape[1])
        return np.linalg.solve(matrices, (targets.T @ self.basis)[..., None])[..., 0].T


class FoldTerm:
    def __init__(
        self, factors: tuple[str, ...], groups: Groups, penalty: float, curve: Curve | None
    ):
        self.factors, self.groups, self.curve = factors, groups, curve
        self.penalty = Penalty(penalty)
        self.weights = lanes(groups.size)
        self.worth = 0.0
        """Roughly the training log-likelihood that the term explains."""
        self._levels = curve.levels if curve else np.zeros(groups.size, np.int32)

    def step(self, residuals: Array, curvatures: Array, dispersion: float | None = None) -> Array:
        """One Newton step, which returns how far the weights fell. With a dispersion, it tunes."""
        groups, curve, means = self.groups, self.curve, lanes(1)
        if groups.is_list:  # A row's items all step at once, so each may take only its share.
            curvatures = curvatures * np.bincount(groups.rows).astype(np.float32)[:, None]
        sums = sum_by_key(groups.keys, groups.rows, residuals, curvatures, groups.size)
        penalty = float(self.penalty.value)
        if curve:
            left = share_out(sums, self.weights, penalty, self._levels, len(curve.basis))
            shared = curve.solve(*left)
            means = (curve.basis @ shared).astype(np.float32)
        products, worth = solve_keys(sums, self.weights, penalty, self._levels, means)
        if dispersion:
            self.worth = worth / dispersion
            self.penalty.tune(products, dispersion)
            if curve:
                curve.penalty.tune(np.prod(np.hsplit(shared, 2), axis=0).sum(axis=1), dispersion)
        return sums[0]
