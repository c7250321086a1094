"""Newton's method with an inverse Hessian G that is learnt from the steps taken.

After a step s that changed the gradient by y, the update of Davidon (1959), Fletcher and Powell
(1963), and that of Broyden, Fletcher, Goldfarb and Shanno (1970), are:

    DFP   G ← G + s sᵀ / (sᵀ y) - G y yᵀ G / (yᵀ G y)
    BFGS  G ← (I - s yᵀ / (sᵀ y)) G (I - y sᵀ / (sᵀ y)) + s sᵀ / (sᵀ y)
"""

import warnings
from functools import lru_cache

import numpy as np
from scipy.optimize import BFGS, line_search

from clickrank.compiled import Array
from clickrank.solvers.line_search import backtrack
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.settings import Settings

FLATNESS = {"dfp": 0.1, "bfgs": 0.9}
"""A line search goes on until the slope is at most this share of what it was (Wolfe).

DFP mends a poor estimate slowly unless each line search is nearly exact.
"""


class DFP:
    """With the methods of SciPy's `BFGS`, whose update also costs size² and not size³."""

    def initialize(self, size: int, _kind: str) -> None:
        self.matrix = np.eye(size)

    def dot(self, gradient: Array) -> Array:
        return self.matrix @ gradient

    def update(self, step: Array, gradient_change: Array) -> None:
        expected_step = self.dot(gradient_change)
        self.matrix += np.outer(step, step / (step @ gradient_change))
        self.matrix -= np.outer(expected_step, expected_step / (expected_step @ gradient_change))


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    inverse = DFP() if settings.solver == "dfp" else BFGS(init_scale=1.0)
    inverse.initialize(objective.size, "inv_hess")
    scaling, flatness = progress.scaling, FLATNESS[settings.solver]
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
