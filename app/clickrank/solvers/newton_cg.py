"""Truncated Newton (Dembo and Steihaug, 1983), for Hessians too large to write down.

Conjugate gradients solve H step = -gradient roughly, from a few products of H with a vector.
Under L1 the step moves only the parameters that are off zero, or are pulled off it.
"""

from collections.abc import Callable

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.line_search import backtrack
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.scaling import Scaling, scaling_at
from clickrank.solvers.settings import Settings
from clickrank.solvers.vectors import add_multiple, add_product, dot

MAX_PRODUCTS = 250
POWER = 0.75
DAMP = 1.0
FORCE = lambda norm: min(0.5, max(0.1, norm**0.5))


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    while progress.continues(point):
        is_first = len(progress.iterations) == 1
        scaling = progress.scaling if is_first else scaling_at(objective, point.parameters)
        norm = progress.gradient_norm
        # Far away the parabola is not worth solving well; at the end, only as well as is asked.
        roughness = max(FORCE(norm), 0.8 * progress.tolerance / norm)
        point = backtrack(objective, point, step(objective, point, scaling, roughness))


def step(objective: Objective, point: Point, scaling: Scaling, roughness: float = 0.01) -> Array:
    """Newton's step, with this share of the gradient left unexplained."""
    ridge = None
    if objective.has_l1:
        ridge = DAMP * scaling.norm(point.gradient) / np.sqrt(objective.trials) / scaling.scales**2
        moves = (point.parameters != 0) | (point.gradient != 0) | (objective.l1 == 0)
        scaling = Scaling(scaling.means, scaling.scales * moves)
    H = objective.hessian_product(point.parameters)
    times = H if ridge is None else lambda v: H(v) + ridge * v
    return _conjugate_gradients(times, -point.gradient, _softened(scaling, objective), roughness)


def _softened(scaling: Scaling, objective: Objective) -> Scaling:
    """Move each one-hot scale part of the way to that of its penalty alone.

    A field's levels add up to the intercept, and a cross's to its fields. Only the penalty curves
    along these directions, which the plain scaling makes far flatter than all the others.
    """
    first = objective.dense.stop
    share = objective.l2[first:] * scaling.scales[first:] ** 2
    scales = scaling.scales.copy()
    scales[first:] /= np.where(share > 0, share, 1) ** ((1 - POWER) / 2)
    scales[:first] *= (scales[first:] / np.maximum(scaling.scales[first:], 1e-300)).max(initial=1)
    return Scaling(scaling.means, scales)


def _conjugate_gradients(
    times: Callable[[Array], Array], residual: Array, scaling: Scaling, roughness: float
) -> Array:
    solution, direction = np.zeros_like(residual), scaling.precondition(residual)
    error = dot(residual, direction)
    enough = roughness**2 * error
    for _ in range(MAX_PRODUCTS):
        product = times(direction)
        curvature = dot(direction, product)
        if curvature <= 0:
            return solution if solution.any() else direction
        add_multiple(solution, error / curvature, direction)
        add_multiple(residual, -error / curvature, product)
        turned = scaling.precondition(residual)
        previous, error = error, dot(residual, turned)
        if error <= enough:
            break
        add_multiple(turned, error / previous, direction)
        direction = turned
    return solution
