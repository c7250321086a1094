"""Truncated Newton (Dembo and Steihaug, 1983), for Hessians too large to write down."""

from collections.abc import Callable

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.line_search import backtrack
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.scaling import Scaling, scaling_at
from clickrank.solvers.settings import Settings
from clickrank.solvers.vectors import add_multiple, dot


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    while progress.continues(point):
        scaling = scaling_at(objective, point.parameters)
        norm = progress.iterations[-1].gradient_norm
        share = max(0.1, 0.5 * progress.tolerance / norm)
        hessian = objective.hessian_product(point.parameters)
        point = backtrack(objective, point, _conjugate(hessian, -point.gradient, scaling, share))


def _conjugate(
    times: Callable[[Array], Array], residual: Array, scaling: Scaling, share: float
) -> Array:
    solution, direction = np.zeros_like(residual), scaling.precondition(residual)
    size = first_size = dot(residual, direction)
    for _ in range(250):
        product = times(direction)
        length = size / dot(direction, product)
        add_multiple(solution, length, direction)
        add_multiple(residual, -length, product)
        turned = scaling.precondition(residual)
        size, previous = dot(residual, turned), size
        if size <= share**2 * first_size:
            break
        add_multiple(turned, size / previous, direction)
        direction = turned
    return solution
