"""The one objective that every solver minimizes.

    value(θ) = loss(B θ) + Σ l2/2 (θ - center)² + Σ l1 |θ|

θ are the parameters, and the basis B turns them into weights: it leaves out reference levels and
adds shared priors. Parameters, like weights, start with the intercept and the slopes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.likelihood import Likelihood
from clickrank.solvers.vectors import add_product, dot


@dataclass(frozen=True)
class Point:
    parameters: Array
    value: float
    gradient: Array
    """At the kink of an L1 penalty, the subgradient closest to zero."""

    def rise_from(self, start: "Point") -> float:
        """The change in value; by the trapezoid rule, where subtraction leaves mere rounding."""
        rise = self.value - start.value
        if abs(rise) < 1e-10 * start.value:
            return dot(self.gradient + start.gradient, self.parameters - start.parameters) / 2
        return rise


@dataclass(frozen=True)
class Objective:
    likelihood: Likelihood
    l2: Array
    l1: Array
    basis: Any = None
    """A SciPy sparse matrix of weights by parameters; None where they are the same."""
    center: Array | None = None

    @property
    def size(self) -> int:
        return len(self.l2)

    @property
    def trials(self) -> float:
        return self.likelihood.totals.trials

    @property
    def dense(self) -> slice:
        """Where the slopes are."""
        return slice(1, 1 + self.likelihood.slopes)

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    @cached_property
    def squared_basis(self) -> Any:
        return self.basis.power(2)

    def weights(self, parameters: Array) -> Array:
        return parameters if self.basis is None else self.basis @ parameters

    def per_parameter(self, per_weight: Array) -> Array:
        """The chain rule through the basis."""
        return per_weight if self.basis is None else self.basis.T @ per_weight

    def at(self, parameters: Array) -> Point:
        return self.with_l1(self.smooth_at(parameters))

    def smooth_at(self, parameters: Array) -> Point:
        """The objective without its L1 penalty."""
        loss, gradient = self.likelihood.loss_and_gradient(self.weights(parameters))
        offset = parameters if self.center is None else parameters - self.center
        pull = self.l2 * offset
        return Point(parameters, loss + dot(pull, offset) / 2, self.per_parameter(gradient) + pull)

    def with_l1(self, smooth: Point) -> Point:
        if not self.has_l1:
            return smooth
        parameters, gradient = smooth.parameters, smooth.gradient
        at_zero = -np.clip(gradient, -self.l1, self.l1)
        pull = np.where(parameters == 0, at_zero, self.l1 * np.sign(parameters))
        return Point(parameters, smooth.value + dot(self.l1, np.abs(parameters)), gradient + pull)

    def hessian_product(self, parameters: Array) -> Callable[[Array], Array]:
        """The function v -> H v, for the Hessian H at these parameters."""
        weights = self.weights(parameters)

        def times(direction: Array) -> Array:
            product = self.likelihood.hessian_product(weights, self.weights(direction))
            product = self.per_parameter(product)
            add_product(product, self.l2, direction)
            return product

        return times

    def hessian(self, parameters: Array, origin: Array | float = 0.0) -> Array:
        """The Hessian that there would be if the dense columns were measured from `origin`."""
        matrix = self.likelihood.hessian(self.weights(parameters), origin)
        matrix = self.per_parameter(self.per_parameter(matrix).T)
        matrix[np.diag_indices(self.size)] += np.append(0, self.l2[1:])
        # The intercept, which has a prior when a fit is resumed, moves with the origin.
        intercept = np.append(1, np.zeros(self.likelihood.slopes) - origin)
        matrix[: len(intercept), : len(intercept)] += self.l2[0] * np.outer(intercept, intercept)
        return matrix

    def base_rate_parameters(self) -> Array:
        """The model that knows only the share of clicks."""
        parameters, clicks = np.zeros(self.size), self.likelihood.totals.clicks
        parameters[0] = np.log(clicks / (self.trials - clicks))
        return parameters
