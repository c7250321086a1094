"""Newton's method with an inverse Hessian that is learnt from the steps taken."""

import warnings
from functools import lru_cache
from typing import Protocol

import numpy as np
from scipy.optimize import line_search

from clickrank.compiled import Array
from clickrank.solvers.line_search import backtrack
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress


class InverseHessian(Protocol):
    """As in SciPy's `HessianUpdateStrategy`."""

    def dot(self, gradient: Array) -> Array: ...

    def update(self, step: Array, gradient_change: Array) -> None: ...


def descend(
    objective: Objective, point: Point, progress: Progress, inverse: InverseHessian, flatness: float
) -> None:
    """Each line search goes on until the slope is at most `flatness` of what it was (Wolfe)."""
    scaling = progress.scaling
    while progress.continues(point):
        direction = scaling.to_parameters(-inverse.dot(scaling.gradient(point.gradient)))
        before, point = point, _wolfe(objective, point, direction, flatness)
        step = scaling.from_parameters(point.parameters - before.parameters)
        gradient_change = scaling.gradient(point.gradient - before.gradient)
        if step @ gradient_change > 0:
            inverse.update(step, gradient_change)


def _wolfe(objective: Objective, start: Point, direction: Array, flatness: float) -> Point:
    @lru_cache(maxsize=1)
    def at(length: float) -> Point:
        return objective.at(start.parameters + length * direction) if length else start

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        length, *_ = line_search(
            lambda lengths: at(lengths[0]).rise_from(start),
            lambda lengths: np.array([at(lengths[0]).gradient @ direction]),
            xk=np.zeros(1),
            pk=np.ones(1),
            c2=flatness,
            maxiter=40,
        )
    return at(length) if length else backtrack(objective, start, direction)
