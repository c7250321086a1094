"""Coordinates in which every column is centred and has unit curvature.

Incomes beside rates beside years make a valley that is long, thin and askew. Solvers cross it in
these coordinates, u, and report parameters in the user's units:

    θⱼ = scaleⱼ uⱼ        θ₀ = scale₀ u₀ - Σ meanⱼ θⱼ        or, in short, θ = S u
"""

import math
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array, reordering_kernel
from clickrank.solvers.objective import Objective
from clickrank.solvers.vectors import dot

TINY = 1e-100


@dataclass(frozen=True)
class Scaling:
    means: Array
    scales: Array

    def to_parameters(self, scaled: Array) -> Array:
        """S u"""
        parameters = scaled * self.scales
        parameters[0] -= dot(self.means, parameters)
        return parameters

    def from_parameters(self, parameters: Array) -> Array:
        """S⁻¹ θ"""
        scaled = parameters / self.scales
        scaled[0] += dot(self.means, parameters) / self.scales[0]
        return scaled

    def gradient(self, gradient: Array) -> Array:
        """Sᵀ g"""
        return (gradient - gradient[0] * self.means) * self.scales

    def hessian(self, objective: Objective, parameters: Array) -> Array:
        """Sᵀ H S. Dense columns are centred row by row, the others afterwards."""
        dense = objective.dense
        matrix = objective.hessian(parameters, origin=self.means[dense])
        means = self.means.copy()
        means[dense] = 0
        for side in (matrix, matrix.T):
            side -= np.outer(means, side[0])
            side *= self.scales[:, None]
        return matrix

    def precondition(self, gradient: Array) -> Array:
        """S Sᵀ g, a cheap likeness of H⁻¹ g."""
        parameters = np.empty_like(gradient)
        _precondition(gradient, self.means, self.scales, parameters)
        return parameters

    def norm(self, gradient: Array) -> float:
        """‖Sᵀ g‖"""
        return math.sqrt(_squared_norm(gradient, self.means, self.scales))


def scaling_at(objective: Objective, parameters: Array) -> Scaling:
    """From each column's mean and variance, with rows weighted by their curvature here."""
    weights = objective.weights(parameters)
    origin = _dense_means(objective, weights)
    diagonal = objective.likelihood.hessian_diagonal(weights, origin)
    total = diagonal[0] + objective.l2[0] + TINY
    sums = diagonal  # A one-hot column is its own square.
    if objective.likelihood.totals.values:
        sums = objective.likelihood.hessian_product(weights, np.eye(1, len(weights))[0])
    means = objective.per_parameter(sums) / total
    means[0] = means[objective.dense] = 0
    squares = diagonal if objective.basis is None else objective.squared_basis.T @ diagonal
    curvature = squares - total * means**2
    # What rounding leaves of a constant column's variance must not be blown up to 1.
    np.maximum(curvature, 1e-3 * squares, out=curvature)
    curvature[objective.dense] += (1e-16 * total + objective.l2[0]) * origin**2
    curvature += objective.l2
    curvature[curvature == 0] = total
    means[objective.dense] = origin
    return Scaling(means, 1 / np.sqrt(curvature))


def _dense_means(objective: Objective, weights: Array) -> Array:
    """They stand in the intercept's column of the Hessian."""
    if not objective.likelihood.slopes:
        return np.empty(0)
    sums = objective.likelihood.hessian_product(weights, np.eye(1, len(weights))[0])
    return sums[objective.dense] / (sums[0] + TINY)


@reordering_kernel
def _precondition(gradient: Array, means: Array, scales: Array, parameters: Array) -> None:
    intercept, shift = gradient[0], 0.0
    for j in range(len(gradient)):
        parameter = (gradient[j] - intercept * means[j]) * scales[j] ** 2
        parameters[j] = parameter
        shift += means[j] * parameter
    parameters[0] -= shift


@reordering_kernel
def _squared_norm(gradient: Array, means: Array, scales: Array) -> float:
    total = 0.0
    for j in range(len(gradient)):
        if gradient[j] != 0:  # At rest on the kink of L1, which absorbs the intercept's share too.
            total += ((gradient[j] - gradient[0] * means[j]) * scales[j]) ** 2
    return total
