"""Limited-memory BFGS with bounds (Byrd, Lu, Nocedal and Zhu, 1995), from SciPy.

It keeps the last few steps in place of a matrix. Under L1 each penalized parameter is split into
a positive and a negative part: the penalty is linear in those, and a bound holds them at zero.
"""

import numpy as np
import scipy.optimize

from clickrank.compiled import Array
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.scaling import Scaling
from clickrank.solvers.settings import Settings


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    def record(_variables: Array) -> None:
        if not progress.continues(objective.with_l1(problem.latest)):
            raise StopIteration

    memory = 30 if objective.size < 10_000 else 5
    options = {"maxcor": memory, "maxls": 60, "ftol": 0, "gtol": 0, "maxiter": progress.limit}
    progress.continues(point)
    # SciPy gives up when rounding hides its gains. Measured from where it stopped, they show again.
    while not progress.is_over:
        point = progress.point
        problem = _SplitProblem(objective, progress.scaling, point.parameters)
        scipy.optimize.minimize(
            problem.rise_and_gradient,
            problem.first_variables,
            method="L-BFGS-B",
            jac=True,
            bounds=problem.bounds(),
            callback=record,
            options=options,
        )
        if progress.point is point:
            return


class _SplitProblem:
    """The variables are the scaled parameters, then the negative parts of those under L1."""

    def __init__(self, objective: Objective, scaling: Scaling, parameters: Array) -> None:
        self.objective, self.scaling = objective, scaling
        self.split = np.flatnonzero(objective.l1)
        l1 = objective.l1 * scaling.scales
        self.l1 = np.concatenate((l1, l1[self.split]))
        scaled = scaling.from_parameters(parameters)
        negative = np.maximum(-scaled[self.split], 0)
        scaled[self.split] += negative
        self.first_variables = np.concatenate((scaled, negative))
        self.start = self.latest = objective.smooth_at(parameters)

    def bounds(self) -> scipy.optimize.Bounds | None:
        lowest = np.where(self.l1 > 0, 0, -np.inf)
        return scipy.optimize.Bounds(lowest, np.inf) if self.objective.has_l1 else None

    def rise_and_gradient(self, variables: Array) -> tuple[float, Array]:
        scaled, negative = np.split(variables.copy(), [self.objective.size])
        scaled[self.split] -= negative
        self.latest = self.objective.smooth_at(self.scaling.to_parameters(scaled))
        rise = self.latest.rise_from(self.start) + self.l1 @ (variables - self.first_variables)
        gradient = self.scaling.gradient(self.latest.gradient)
        return rise, np.concatenate((gradient, -gradient[self.split])) + self.l1
