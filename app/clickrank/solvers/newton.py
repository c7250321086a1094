"""Newton's method:  θ ← θ - H⁻¹ gradient."""

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.line_search import backtrack
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.scaling import Scaling
from clickrank.solvers.settings import Settings


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    while progress.continues(point):
        point = backtrack(objective, point, step(objective, point, progress.scaling))


def step(objective: Objective, point: Point, scaling: Scaling) -> Array:
    """The way to the bottom of the parabola that fits the objective at this point."""
    gradient = scaling.gradient(point.gradient)
    hessian = scaling.hessian(objective, point.parameters)
    # Where every probability is 0 or 1 there is no curvature. This ridge fades with the gradient.
    ridge = 1e-6 * np.linalg.norm(gradient) / np.sqrt(objective.trials) + 1e-15
    hessian[np.diag_indices(objective.size)] += ridge
    return scaling.to_parameters(np.linalg.solve(hessian, -gradient))
