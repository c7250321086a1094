"""From rows to weights: one objective, and the solvers that minimize it."""

from clickrank.solvers.choice import solve
from clickrank.solvers.progress import Fit, Iteration
from clickrank.solvers.settings import SOLVERS, Settings

__all__ = ["SOLVERS", "Fit", "Iteration", "Settings", "solve"]
