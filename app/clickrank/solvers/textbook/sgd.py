"""Stochastic gradient descent (Robbins and Monro, 1951): a step after every row, or every few."""

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.settings import Settings
from clickrank.solvers.textbook.row_steps import descend
from clickrank.solvers.textbook.stochastic import Problem, run_epochs, standardize

BATCH_ROWS = {"sgd": 1, "minibatch": 32}


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    problem, batch_rows = standardize(objective, progress.scaling), BATCH_ROWS[settings.solver]
    # A given rate multiplies the batch's mean gradient.
    row_rate = settings.learning_rate and settings.learning_rate / batch_rows

    def learn(parameters: Array, drawn: Array, epochs: float) -> None:
        steps = _steps(problem, row_rate, epochs)
        descend(problem.rows, drawn, parameters, steps, np.empty(batch_rows))

    run_epochs(problem, point, progress, learn, settings.seed)


def _steps(problem: Problem, learning_rate: float | None, epochs: float) -> Array:
    """The rate given; else one that is smaller for common columns, and falls as 1 / √epochs."""
    if learning_rate is not None:
        return np.full(problem.objective.size, learning_rate, float)
    return 1 / np.sqrt(25 + problem.information * (epochs + 0.1) / problem.boldness**2)
