"""One term of the search's model: its weights in every fold, and its self-tuning penalties.

Lane f holds fold f's weights w, fitted without that fold's rows. Lane FOLDS + f holds the adjoint
v, which solves  H v = g  for the same Hessian H and the held-out rows' negative gradient g. The
held-out loss then has the derivative  λ Σ w v  in the log of the penalty λ on those weights.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array
from clickrank.training.search.groups import Groups
from clickrank.training.search.lanes import (
    lanes,
    share_out,
    solve_keys,
    spread,
    sum_by_key,
)
from clickrank.training.search.lists import row_sums, step_in_turn
from clickrank.training.search.settings import SEARCH


class FoldRows(NamedTuple):
    """The parabola that stands for each row's loss, and its log-odds: `[row, lane]`."""

    residuals: Array
    curvatures: Array
    margins: Array


@dataclass
class Penalty:
    """Moves against its gradient, in longer strides while that keeps its sign."""

    value: float
    stride: float = SEARCH.first_stride
    direction: float = 0.0
    least: float = SEARCH.least_penalty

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
        self.value = max(self.least, min(moved, SEARCH.most_penalty))


@dataclass(frozen=True)
class Curve:
    """A prior mean that a term's keys share: see `training.curves`."""

    levels: Array
    basis: Array
    """`[lane, level, parameter]`, with one lane where the folds agree on each key's level."""
    penalty: Penalty

    def solve(self, targets: Array, curvatures: Array) -> tuple[Array, Array]:
        """The parameters and each level's mean, lane by lane, given the sums by level."""
        turned = self.basis.transpose(0, 2, 1)
        matrices = (turned * curvatures.T[:, None]) @ self.basis
        matrices += self.penalty.value * np.eye(self.basis.shape[2])
        parameters = np.linalg.solve(matrices, turned @ targets.T[..., None])
        return parameters[..., 0].T, (self.basis @ parameters)[..., 0].T.astype("f4", order="C")


class FoldTerm:
    def __init__(
        self, factors: tuple[str, ...], groups: Groups, penalty: float, curve: Curve | None
    ):
        self.factors, self.groups, self.curve = factors, groups, curve
        self.penalty = Penalty(penalty, least=SEARCH.least_penalty * groups.square)
        self.weights = lanes(groups.size)
        self.worth = 0.0
        """Roughly the training log-likelihood that the term explains."""
        self._levels = curve.levels if curve else np.zeros(groups.size, np.int32)

    def step(self, rows: FoldRows, dispersion: float | None = None) -> None:
        """One Newton step. With a dispersion, it tunes the penalties too."""
        penalty = float(self.penalty.value)
        if self.groups.is_list:
            products, worth = step_in_turn(*self.groups.by_key, self.weights, penalty, *rows)
        else:
            products, worth = self._step_at_once(rows, penalty, dispersion)
        if dispersion:
            self.worth = worth / dispersion
            self.penalty.tune(products, dispersion)

    def withdraw(self, rows: FoldRows) -> None:
        keys, entries, falls = self.groups.keys, self.groups.rows, self.weights
        if self.groups.is_list:
            falls = row_sums(keys, entries, self.groups.values, falls, len(rows.margins))
            keys = entries = np.arange(len(falls), dtype=np.int32)
        spread(keys, entries, falls, *rows)

    def _step_at_once(
        self, rows: FoldRows, penalty: float, dispersion: float | None
    ) -> tuple[Array, float]:
        groups, curve, means = self.groups, self.curve, lanes(1)
        sums = sum_by_key(groups.keys, groups.rows, rows.residuals, rows.curvatures, groups.size)
        if curve:
            left = share_out(sums, self.weights, penalty, self._levels, curve.basis.shape[1])
            shared, means = curve.solve(*left)
            if dispersion:
                curve.penalty.tune(np.prod(np.hsplit(shared, 2), axis=0).sum(axis=1), dispersion)
        solved = solve_keys(sums, self.weights, penalty, self._levels, means)
        spread(groups.keys, groups.rows, sums[0], *rows)
        return solved
