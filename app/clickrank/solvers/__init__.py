"""From rows to weights: one objective, and the solvers that minimize it.

`chunks` holds the rows, `likelihood` sums their loss, and `objective` adds the penalties. Each
method is a file with a `minimize`, which `choice` picks and runs and `diagnosis` judges.
`ftrl.Ftrl` stands apart: it learns from a stream in one pass.
"""

from clickrank.solvers.choice import solve
from clickrank.solvers.progress import Fit, Iteration
from clickrank.solvers.settings import SOLVERS, Settings

__all__ = ["SOLVERS", "Fit", "Iteration", "Settings", "solve"]
