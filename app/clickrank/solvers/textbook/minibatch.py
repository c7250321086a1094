"""Mini-batch gradient descent: a step after every few rows, which are all scored before it."""

import numpy as np

from clickrank.compiled import Array, kernel
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.settings import Settings
from clickrank.solvers.textbook.row_steps import descend, residual
from clickrank.solvers.textbook.stochastic import ScaledRows, run_epochs, standardize, steps

BATCH_ROWS = 32


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    problem = standardize(objective, progress.scaling)
    # A given rate multiplies the batch's mean gradient.
    row_rate = settings.learning_rate and settings.learning_rate / BATCH_ROWS

    def learn(parameters: Array, drawn: Array, epochs: float) -> None:
        row_steps = steps(problem, row_rate, epochs)
        _learn(problem.rows, drawn, parameters, row_steps, np.empty(BATCH_ROWS))

    run_epochs(problem, point, progress, learn, settings.seed)


@kernel
def _learn(rows: ScaledRows, drawn: Array, parameters: Array, steps: Array, errors: Array) -> None:
    for first in range(0, len(drawn), BATCH_ROWS):
        batch = drawn[first : first + BATCH_ROWS]
        for place, row in enumerate(batch):
            errors[place] = residual(rows, row, parameters)
        for place, row in enumerate(batch):
            descend(rows, row, parameters, errors[place], steps)
