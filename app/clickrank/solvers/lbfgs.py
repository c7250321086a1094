"""Limited-memory BFGS with bounds (Byrd, Lu, Nocedal and Zhu, 1995), from SciPy.

It keeps the last few steps in place of a matrix. Under L1 each penalized parameter is split into
a positive and a negative part: the penalty is linear in those, and a bound holds them at zero.
"""

import numpy as np
import scipy.optimize

from clickrank.compiled import Array
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.settings import Settings
from clickrank.solvers.vectors import dot


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    """In rounds. A new one takes in more parameters under L1, and sees gains that rounding hid."""
    progress.continues(point)
    while not progress.is_over:
        point = progress.point
        _Round(objective, progress).run()
        if progress.point is point:
            return


class _Round:
    """The variables are the scaled parameters that may move, then their negative parts."""

    def __init__(self, objective: Objective, progress: Progress) -> None:
        self.objective, self.progress, self.scaling = objective, progress, progress.scaling
        point = progress.point
        self.resting = (point.parameters == 0) & (point.gradient == 0) & (objective.l1 > 0)
        self.moving = np.flatnonzero(~self.resting)
        self.split = np.flatnonzero(~self.resting & (objective.l1 > 0))
        self.start = self.latest = objective.smooth_at(point.parameters)
        scaled = self.scaling.from_parameters(point.parameters)
        negative = np.maximum(-scaled[self.split], 0)
        scaled[self.split] += negative
        self.first_variables = np.concatenate((scaled[self.moving], negative))
        self.l1 = (objective.l1 * self.scaling.scales)[np.concatenate((self.moving, self.split))]

    def run(self) -> None:
        lowest = np.where(self.l1 > 0, 0, -np.inf)
        memory = 30 if len(lowest) < 10_000 else 5
        scipy.optimize.minimize(
            self._rise_and_gradient,
            self.first_variables,
            method="L-BFGS-B",
            jac=True,
            bounds=scipy.optimize.Bounds(lowest) if len(self.split) else None,
            callback=self._record,
            options={"maxcor": memory, "maxls": 60, "ftol": 0, "gtol": 0},
        )

    def _rise_and_gradient(self, variables: Array) -> tuple[float, Array]:
        scaled = np.zeros(self.objective.size)
        scaled[self.moving] = variables[: len(self.moving)]
        scaled[self.split] -= variables[len(self.moving) :]
        self.latest = self.objective.smooth_at(self.scaling.to_parameters(scaled))
        rise = self.latest.rise_from(self.start) + dot(self.l1, variables - self.first_variables)
        gradient = self.scaling.gradient(self.latest.gradient)
        return rise, np.concatenate((gradient[self.moving], -gradient[self.split])) + self.l1

    def _record(self, _variables: Array) -> None:
        """End the round, too, once most of the gradient pulls at parameters that it left out."""
        point = self.objective.with_l1(self.latest)
        left_out = self.scaling.norm(point.gradient * self.resting)
        if not self.progress.continues(point) or left_out > 0.8 * self.scaling.norm(point.gradient):
            raise StopIteration
