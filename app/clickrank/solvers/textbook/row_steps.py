"""The two halves of a stochastic step on one row: how wrong it is, and the move that follows."""

import math

from clickrank.compiled import Array, inlined
from clickrank.solvers.textbook.stochastic import ScaledRows


@inlined
def residual(rows: ScaledRows, row: int, parameters: Array) -> float:
    """The row's probability minus its click rate."""
    log_odds = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        log_odds += rows.values[entry] * parameters[rows.columns[entry]]
    return 1 / (1 + math.exp(-log_odds)) - rows.click_rates[row]


@inlined
def descend(rows: ScaledRows, row: int, parameters: Array, error: float, steps: Array) -> None:
    """The penalty's pull is taken at the step's end, so that it cannot overshoot."""
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        column = rows.columns[entry]
        step, l2 = steps[column], rows.l2[column]
        gradient = error * rows.values[entry] + l2 * (parameters[column] - rows.center[column])
        parameters[column] -= step * gradient / (1 + step * l2)
