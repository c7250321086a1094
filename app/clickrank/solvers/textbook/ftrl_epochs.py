"""FTRL-Proximal (McMahan and others, 2013) over many epochs, until it minimizes the objective.

Each parameter minimizes  z θ + precision θ² / 2 + threshold |θ|,  where z sums its gradients, and
the other two sum its penalties and the proximal terms that keep it near its past values.
"""

import math

import numpy as np

from clickrank.compiled import Array, kernel
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.settings import Settings
from clickrank.solvers.textbook.row_steps import residual
from clickrank.solvers.textbook.stochastic import ScaledRows, run_epochs, standardize

FIRST_PRECISION = 5.0


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    problem = standardize(objective, progress.scaling)
    rate = settings.learning_rate or problem.boldness
    precision = np.full(objective.size, FIRST_PRECISION)
    z = -precision * problem.scaling.from_parameters(point.parameters)
    state = (z, np.zeros(objective.size), precision, np.zeros(objective.size))

    def learn(parameters: Array, drawn: Array, _epochs: float) -> None:
        _learn(problem.rows, drawn, parameters, state, rate)

    run_epochs(problem, point, progress, learn, settings.seed)


@kernel
def _learn(
    rows: ScaledRows, drawn: Array, parameters: Array, state: tuple[Array, ...], rate: float
) -> None:
    z, squares, precision, threshold = state
    for row in drawn:
        error = residual(rows, row, parameters)
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            j, gradient = rows.columns[entry], error * rows.values[entry]
            proximal = (math.sqrt(squares[j] + gradient**2) - math.sqrt(squares[j])) / rate
            squares[j] += gradient**2
            z[j] += gradient - proximal * parameters[j] - rows.l2[j] * rows.center[j]
            precision[j] += proximal + rows.l2[j]
            threshold[j] += rows.l1[j]
            parameters[j] = (min(max(z[j], -threshold[j]), threshold[j]) - z[j]) / precision[j]
