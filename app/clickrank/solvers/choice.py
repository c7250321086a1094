"""Pick a solver, run it, and judge its answer."""

import math
from collections.abc import Callable
from importlib import import_module

import numpy as np

from clickrank.compiled import Array
from clickrank.errors import FitError, OptionError
from clickrank.machine import memory
from clickrank.solvers.diagnosis import MAX_INVERTED, NameOf, check_data, check_outcome
from clickrank.solvers.likelihood import LocalRows
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Fit, Iteration, Progress
from clickrank.solvers.scaling import scaling_at
from clickrank.solvers.settings import STOCHASTIC, WITH_MATRIX, Settings

METHODS = {
    "gd": ("textbook.gd", 20_000),
    "sgd": ("textbook.sgd", 1000),
    "minibatch": ("textbook.sgd", 1000),
    "ftrl": ("textbook.ftrl_epochs", 1000),
    "dfp": ("textbook.quasi_newton", 5000),
    "bfgs": ("textbook.quasi_newton", 5000),
    "newton": ("newton", 200),
    "newton_cg": ("newton_cg", 500),
    "lbfgs": ("lbfgs", 5000),
}
"""Each solver's module, and the most iterations that it takes unless told otherwise."""
MAX_MATRIX_SIDE = 10_000
MATRIX_COPIES = 6


def solve(
    objective: Objective,
    settings: Settings,
    start: Array | None = None,
    name_of: NameOf = "parameter {}".format,
    on_iteration: Callable[[Iteration], None] | None = None,
) -> Fit:
    """Minimize the objective, from `start` if a good guess is known.

    Raises FitError where there is no usable answer, naming parameters by `name_of`.
    """
    settings.check(objective.has_l1)
    solver = _fastest(objective) if settings.solver == "auto" else settings.solver
    _check_suits(solver, objective)
    with np.errstate(all="ignore"):  # Overflow ends in a loss that is not finite, which is named.
        check_data(objective, name_of)
        progress = _begin(objective, settings, solver, start, on_iteration)
        # Only the chosen solver is imported: some bring scipy.optimize, which is slow to load.
        module = import_module(f"{__package__}.{METHODS[solver][0]}")
        module.minimize(objective, progress.point, progress, settings)
        check_outcome(objective, progress, settings)
    return Fit(
        solver.replace("_", "-"), progress.point.parameters, progress.converged, progress.iterations
    )


def _fastest(objective: Objective) -> str:
    """Newton, where forming and solving its matrix costs less than conjugate gradients would."""
    if objective.has_l1:
        return "lbfgs"
    size, slopes = objective.likelihood.size, objective.likelihood.slopes
    is_cheap = size <= 200 + 4 * slopes or not objective.l2.any()
    return "newton" if is_cheap and size <= MAX_INVERTED else "newton_cg"


def _check_suits(solver: str, objective: Objective) -> None:
    side = max(objective.size, objective.likelihood.size)
    largest = min(MAX_MATRIX_SIDE, math.isqrt(memory() // (8 * MATRIX_COPIES)))
    if solver in WITH_MATRIX and side > largest:
        raise FitError(
            f"The solver {solver} needs a dense matrix of {side:,} by {side:,} "
            f"({8 * side**2 / 1e9:,.1f} GB a copy), and takes at most {largest:,} weights here: "
            "use L-BFGS (--solver lbfgs) or --solver auto."
        )
    if solver in STOCHASTIC and not isinstance(objective.likelihood, LocalRows):
        raise OptionError(
            f"The solver {solver} takes one row after another and cannot be distributed: "
            "use --solver auto or lbfgs, or leave out --cluster."
        )


def _begin(
    objective: Objective,
    settings: Settings,
    solver: str,
    start: Array | None,
    on_iteration: Callable[[Iteration], None] | None,
) -> Progress:
    if start is None:
        start = objective.base_rate_parameters() if objective.center is None else objective.center
    point = objective.at(start.copy())
    scaling = scaling_at(objective, point.parameters)
    if solver == "gd" and settings.learning_rate is not None:
        point = objective.at(np.full(objective.size, settings.init or 0, float))
    elif settings.init is not None:
        point = _within_reach(objective, np.full(objective.size, settings.init, float))
    tolerance = (settings.tolerance or _tolerance(objective, solver)) * _rarity(objective)
    limit = settings.iterations or METHODS[solver][1]
    is_noisy = solver in STOCHASTIC
    return Progress(point, scaling, objective.trials, tolerance, limit, on_iteration, is_noisy)


def _within_reach(objective: Objective, parameters: Array) -> Point:
    """Weights of 1 on incomes give log-odds in the thousands, where the loss has no curvature."""
    while True:
        point = objective.at(parameters)
        if point.value < 100 * objective.trials or not parameters.any():
            return point
        parameters = parameters / 10


def _tolerance(objective: Objective, solver: str) -> float:
    """Exact where that is cheap; on a huge problem, far inside what its rows can tell apart."""
    entries = objective.likelihood.totals.entries
    if solver in STOCHASTIC:
        return 5e-5 if objective.size <= 1000 else 5e-3
    if objective.size <= 1000 or entries <= 50_000:
        return 1e-10
    return 1e-5 if entries <= 10_000_000 else 1.5e-3


def _rarity(objective: Objective) -> float:
    """Rare clicks make a small loss, in which a given shortfall counts for more."""
    rate = objective.likelihood.totals.clicks / objective.trials
    return min(1, math.sqrt(10 * min(rate, 1 - rate)))
