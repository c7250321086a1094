"""Batch gradient descent:  θ ← θ - rate * gradient."""

from collections import deque

from clickrank.solvers.line_search import backtrack
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.settings import Settings
from clickrank.solvers.vectors import dot


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    if settings.learning_rate is None:
        _at_found_rates(objective, point, progress)
    else:
        _at_fixed_rate(objective, point, progress, settings.learning_rate)


def _at_fixed_rate(objective: Objective, point: Point, progress: Progress, rate: float) -> None:
    """The textbook update, on the summed gradient and the raw columns."""
    while progress.continues(point):
        point = objective.at(point.parameters - rate * point.gradient)


def _at_found_rates(objective: Objective, point: Point, progress: Progress) -> None:
    """On scaled columns, at one over the curvature just met (Barzilai and Borwein, 1988).

    Such steps are fast because they may go uphill, so they need only beat the worst recent value.
    """
    rate, recent = 1.0, deque[float](maxlen=20)
    while progress.continues(point):
        recent.append(point.value)
        step = -rate * progress.scaling.precondition(point.gradient)
        before, point = point, backtrack(objective, point, step, max(recent) - point.value)
        change = point.gradient - before.gradient
        curvature = dot(point.parameters - before.parameters, change)
        rate = curvature / progress.scaling.norm(change) ** 2 if curvature > 0 else 2 * rate
