"""Coordinates in which every column is centred and has unit curvature.

Incomes beside rates beside years make a valley that is long, thin and askew. Solvers cross it in
these coordinates, u, and report parameters in the user's units:

    θⱼ = scaleⱼ uⱼ        θ₀ = scale₀ u₀ - Σ meanⱼ θⱼ        or, in short, θ = S u
"""

from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.objective import Objective
from clickrank.solvers.vectors import add_multiple, dot


@dataclass(frozen=True)
class Scaling:
    means: Array
    scales: Array

    def to_parameters(self, scaled: Array) -> Array:
        """S u"""
        parameters = scaled * self.scales
        parameters[0] -= dot(self.means, parameters)
        return parameters

    def scaled_gradient(self, gradient: Array) -> Array:
        """Sᵀ g"""
        scaled = gradient.copy()
        add_multiple(scaled, -gradient[0], self.means)
        scaled *= self.scales
        return scaled

    def precondition(self, gradient: Array) -> Array:
        """S Sᵀ g, a cheap likeness of the inverse Hessian times g."""
        return self.to_parameters(self.scaled_gradient(gradient))

    def norm(self, gradient: Array) -> float:
        scaled = self.scaled_gradient(gradient)
        return float(np.sqrt(dot(scaled, scaled)))


def scaling_at(objective: Objective, parameters: Array) -> Scaling:
    """From each column's mean and variance, with rows weighted by their curvature here."""
    likelihood, weights = objective.likelihood, objective.weights(parameters)
    origin = dense_means(objective, parameters)
    dense = slice(1, 1 + likelihood.slopes)
    diagonal = likelihood.hessian_diagonal(weights, origin)
    total = max(diagonal[0], np.finfo(float).tiny)
    means = objective.per_parameter(diagonal) / total  # A one-hot column is its own square.
    means[0], means[dense] = 0, 0
    squares = diagonal if objective.basis is None else objective.basis.power(2).T @ diagonal
    curvature = np.maximum(squares - total * means**2, 1e-3 * squares) + objective.l2
    means[dense] = origin
    return Scaling(means, 1 / np.sqrt(np.where(curvature > 0, curvature, total)))


def dense_means(objective: Objective, parameters: Array) -> Array:
    """Read off the intercept's column of the Hessian."""
    likelihood = objective.likelihood
    if not likelihood.slopes:
        return np.empty(0)
    intercept = np.eye(1, likelihood.size)[0]
    sums = likelihood.hessian_product(objective.weights(parameters), intercept)
    return sums[1 : 1 + likelihood.slopes] / max(sums[0], np.finfo(float).tiny)
