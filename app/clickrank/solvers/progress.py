"""The record of a fit, and the one rule for when it is over."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from clickrank.compiled import Array
from clickrank.solvers.objective import Point
from clickrank.solvers.scaling import Scaling

NEARLY_EXACT = 1e-7
"""A gradient norm that counts as converged even if rounding keeps it from the tolerance."""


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
    is_noisy: bool = False
    """Noise may keep the gradient up, so a loss that has settled counts as converged too."""
    iterations: list[Iteration] = field(default_factory=list)
    _flattest: Iteration = Iteration(0, math.inf, math.inf)

    @property
    def gradient_norm(self) -> float:
        return self.iterations[-1].gradient_norm

    @property
    def converged(self) -> bool:
        return self.gradient_norm <= max(self.tolerance, NEARLY_EXACT) or self._has_settled

    @property
    def is_over(self) -> bool:
        last = self.iterations[-1]
        is_done = last.gradient_norm <= self.tolerance or self._has_settled
        has_stalled = self.converged and last.number > self._flattest.number + 5 + self.limit // 50
        has_failed = not math.isfinite(last.loss + last.gradient_norm)
        return is_done or has_stalled or has_failed or last.number >= self.limit

    @property
    def _has_settled(self) -> bool:
        if not self.is_noisy or len(self.iterations) < 30 or self.gradient_norm > 0.03:
            return False
        losses = [iteration.loss for iteration in self.iterations]
        best_by_halfway = min(losses[: len(losses) // 2 + 1])
        return max(best_by_halfway, losses[-1]) < (1 + 2e-4) * min(losses)

    def continues(self, point: Point) -> bool:
        """Record this point. Showing the same one twice means that there is no way on."""
        if self.iterations and point is self.point:
            return False
        norm = self.scaling.norm(point.gradient) / math.sqrt(self.trials)
        iteration = Iteration(len(self.iterations), point.value / self.trials, norm)
        self.point = point
        self.iterations.append(iteration)
        if norm < self._flattest.gradient_norm:
            self._flattest = iteration
        if self.on_iteration:
            self.on_iteration(iteration)
        return not self.is_over
