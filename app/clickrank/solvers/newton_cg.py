"""Truncated Newton (Dembo and Steihaug, 1983), for Hessians too large to write down.

Conjugate gradients solve H step = -gradient roughly, from a few products of H with a vector.
"""

import math

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.line_search import backtrack
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.scaling import Scaling, scaling_at
from clickrank.solvers.settings import Settings
from clickrank.solvers.vectors import add_multiple, dot

MAX_PRODUCTS = 250
SOFTENING = 0.15


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    while progress.continues(point):
        is_first = len(progress.iterations) == 1
        scaling = progress.scaling if is_first else scaling_at(objective, point.parameters)
        norm = progress.gradient_norm
        # Far away the parabola is not worth solving well; at the end, only as well as is asked.
        roughness = max(min(0.5, math.sqrt(norm)), 0.05, 0.8 * progress.tolerance / norm)
        point = backtrack(objective, point, step(objective, point, scaling, roughness))


def step(objective: Objective, point: Point, scaling: Scaling, roughness: float = 0.01) -> Array:
    """Newton's step, but for this share of the gradient's norm."""
    hessian_times = objective.hessian_product(point.parameters)
    precondition = _softened(scaling, objective).precondition
    solution, residual = np.zeros(objective.size), -point.gradient
    enough = roughness * scaling.norm(residual)
    direction, error = np.zeros(objective.size), math.inf
    for _ in range(MAX_PRODUCTS):
        downhill = precondition(residual)
        previous_error, error = error, dot(residual, downhill)
        add_multiple(downhill, error / previous_error, direction)
        direction, product = downhill, hessian_times(downhill)
        curvature = dot(direction, product)
        if curvature <= 0:
            break
        add_multiple(solution, error / curvature, direction)
        add_multiple(residual, -error / curvature, product)
        if scaling.norm(residual) <= enough:
            break
    return solution


def _softened(scaling: Scaling, objective: Objective) -> Scaling:
    """Move each one-hot scale part of the way to that of its penalty alone.

    A field's levels add up to the intercept, and a cross's to its fields. Only the penalty curves
    along these directions, which the plain scaling makes far flatter than all the others.
    """
    penalty_share = objective.l2 * scaling.scales**2
    penalty_share[: objective.dense.stop] = 0
    is_soft = penalty_share > 0
    penalty_share[~is_soft] = penalty_share.min(where=is_soft, initial=1)
    return Scaling(scaling.means, scaling.scales * np.maximum(penalty_share, 1e-6) ** -SOFTENING)
