"""How far to go along a direction."""

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.vectors import dot

SUFFICIENT = 1e-4
"""The share of the fall that the gradient promises which a step must deliver (Armijo, 1966)."""


def backtrack(objective: Objective, start: Point, step: Array, slack: float = 0.0) -> Point:
    """Shorten the step until the value falls enough, or return `start` if it never does.

    `slack` is a rise that is allowed.
    """
    for _ in range(50):
        promised = dot(start.gradient, step)
        point = objective.at(start.parameters + step)
        rise = point.rise_from(start)
        if rise < SUFFICIENT * promised + slack:
            return point
        lowest_of_parabola = np.divide(promised, 2 * (promised - rise))
        step = step * np.clip(np.nan_to_num(lowest_of_parabola), 0.1, 0.5)
    return start
