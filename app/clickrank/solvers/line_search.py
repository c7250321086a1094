"""How far to go along a direction."""

from clickrank.compiled import Array
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.vectors import dot

SUFFICIENT = 1e-4
ROUNDING = 1e-13
"""Values that differ by less than this share cannot be told apart."""


def backtrack(objective: Objective, start: Point, direction: Array) -> Point:
    """Halve the step until the value falls by enough (Armijo, 1966); `start` if it never does."""
    for halvings in range(60):
        step = direction / 2**halvings
        point = objective.at(start.parameters + step)
        if (
            point.value - start.value
            <= SUFFICIENT * dot(start.gradient, step) + ROUNDING * start.value
        ):
            return point
    return start
