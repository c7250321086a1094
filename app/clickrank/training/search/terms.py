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
from clickrank.training.search.lanes import lanes
from clickrank.training.search.lists import row_sums, step_in_turn
from clickrank.training.search.rows import FoldRows
from clickrank.training.search.settings import SEARCH
from clickrank.training.search.steps import solve_term

NO_BASIS = np.zeros((1, 1, 0))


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
    """`[fold, level, parameter]`, with one fold where the folds agree on each key's level."""
    penalty: Penalty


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
            keyed = *self.groups.by_key, self.weights
            products, worth = step_in_turn(*keyed, penalty, *rows.arrays())
        else:
            products, worth = self._step_at_once(rows, penalty, dispersion)
        if dispersion:
            self.worth = worth / dispersion
            self.penalty.tune(products, dispersion)

    def withdraw(self, rows: FoldRows) -> None:
        keys, falls = self.groups.keys, self.weights
        if self.groups.is_list:
            falls = row_sums(keys, self.groups.rows, self.groups.values, falls, len(rows))
            keys = np.arange(len(rows), dtype=np.int32)
        rows.fall(keys, falls)

    def _step_at_once(
        self, rows: FoldRows, penalty: float, dispersion: float | None
    ) -> tuple[Array, float]:
        curve, sums = self.curve, rows.sums(self.groups)
        basis, stiffness = (curve.basis, curve.penalty.value) if curve else (NO_BASIS, 1.0)
        products, worth, shared = solve_term(
            sums, self.weights, penalty, self._levels, basis, stiffness
        )
        if curve and dispersion:
            curve.penalty.tune(shared, dispersion)
        rows.fall(self.groups.keys, sums[0])
        return products, worth
