"""The two halves of a stochastic step: how wrong a row is, and the move that follows."""

import math

from clickrank.compiled import Array, inlined, kernel
from clickrank.solvers.textbook.stochastic import ScaledRows


@inlined
def residual(rows: ScaledRows, row: int, parameters: Array) -> float:
    """The row's probability minus its click rate."""
    log_odds = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        log_odds += rows.values[entry] * parameters[rows.columns[entry]]
    return 1 / (1 + math.exp(-log_odds)) - rows.click_rates[row]


@kernel
def descend(rows: ScaledRows, drawn: Array, parameters: Array, steps: Array, errors: Array) -> None:
    """Score `len(errors)` rows at a time, then step on each of them.

    The penalty's pull is taken at the step's end, so that it cannot overshoot.
    """
    for first in range(0, len(drawn), len(errors)):
        count = min(len(errors), len(drawn) - first)
        for place in range(count):
            errors[place] = residual(rows, drawn[first + place], parameters)
        for place in range(count):
            row, error = drawn[first + place], errors[place]
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                j = rows.columns[entry]
                step, l2 = steps[j], rows.l2[j]
                gradient = error * rows.values[entry] + l2 * (parameters[j] - rows.center[j])
                parameters[j] -= step * gradient / (1 + step * l2)
