"""Stochastic gradient descent (Robbins and Monro, 1951): a step after every row."""

from clickrank.compiled import Array, kernel
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.settings import Settings
from clickrank.solvers.textbook.row_steps import descend, residual
from clickrank.solvers.textbook.stochastic import ScaledRows, run_epochs, standardize, steps


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    problem = standardize(objective, progress.scaling)

    def learn(parameters: Array, drawn: Array, epochs: float) -> None:
        _learn(problem.rows, drawn, parameters, steps(problem, settings.learning_rate, epochs))

    run_epochs(problem, point, progress, learn, settings.seed)


@kernel
def _learn(rows: ScaledRows, drawn: Array, parameters: Array, steps: Array) -> None:
    for row in drawn:
        descend(rows, row, parameters, residual(rows, row, parameters), steps)
