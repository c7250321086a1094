"""Davidon (1959), Fletcher and Powell (1963). After a step s that changed the gradient by y:

G ← G + s sᵀ / (sᵀ y) - G y yᵀ G / (yᵀ G y)
"""

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.settings import Settings
from clickrank.solvers.textbook.quasi_newton import descend


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    # DFP mends a poor estimate slowly unless each line search is nearly exact.
    descend(objective, point, progress, InverseHessian(objective.size), flatness=0.1)


class InverseHessian:
    def __init__(self, size: int) -> None:
        self.matrix = np.eye(size)

    def dot(self, gradient: Array) -> Array:
        return self.matrix @ gradient

    def update(self, step: Array, gradient_change: Array) -> None:
        expected_step = self.dot(gradient_change)
        self.matrix += np.outer(step, step / (step @ gradient_change))
        self.matrix -= np.outer(expected_step, expected_step / (expected_step @ gradient_change))
