"""The record of a fit, and the one rule for when it is over."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.objective import Point
from clickrank.solvers.scaling import Scaling


@dataclass(frozen=True)
class Iteration:
    number: int
    """0 is the starting point."""
    loss: float
    """The objective, penalties included, over the number of trials."""
    gradient_norm: float
    """In scaled coordinates and per trial: half its square estimates the loss left to gain."""


@dataclass(frozen=True)
class Fit:
    solver: str
    parameters: Array
    converged: bool
    iterations: list[Iteration]


@dataclass
class Progress:
    """Solvers loop `while progress.continues(point)`. The last point shown is their answer."""

    point: Point
    scaling: Scaling
    trials: float
    tolerance: float
    limit: int
    on_iteration: Callable[[Iteration], None] | None = None
    iterations: list[Iteration] = field(default_factory=list)

    def continues(self, point: Point) -> bool:
        stalled = bool(self.iterations) and point is self.point
        if stalled:
            return False
        self.point = point
        norm = self.scaling.norm(point.gradient) / np.sqrt(self.trials)
        iteration = Iteration(len(self.iterations), point.value / self.trials, float(norm))
        self.iterations.append(iteration)
        if self.on_iteration:
            self.on_iteration(iteration)
        return np.isfinite(point.value) and norm > self.tolerance and iteration.number < self.limit
