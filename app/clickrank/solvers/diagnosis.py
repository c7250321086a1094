"""Why a fit has no usable answer, and the cure.

With a penalty on every weight there is always exactly one optimum. Without, collinear columns
make many and separation makes none, whatever the solver: so both are sought before it starts.
"""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise

import numpy as np

from clickrank.compiled import Array
from clickrank.errors import FitError
from clickrank.solvers import newton, newton_cg
from clickrank.solvers.line_search import backtrack
from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.scaling import Scaling, scaling_at
from clickrank.solvers.settings import Settings

NameOf = Callable[[int], str]

MAX_INVERTED = 3000
"""The most parameters whose Hessian is factorized unless the user asks for it."""
FLAT = 1e-11
"""An eigenvalue of the scaled Hessian below this is zero."""
PENALTY_CURE = "add a penalty such as --l2 1"


def check_data(objective: Objective, name_of: NameOf) -> None:
    """Raise FitError unless the objective has exactly one optimum."""
    if not 0 < objective.likelihood.totals.clicks < objective.trials:
        raise FitError("The rows hold only one outcome: a fit needs both clicks and non-clicks.")
    _check_magnitudes(objective, name_of)
    free = (objective.l2 == 0) & (objective.l1 == 0)
    if not free[1:].any():
        return
    _check_levels(objective, free, name_of)
    point = objective.at(objective.base_rate_parameters())
    scaling = scaling_at(objective, point.parameters)
    if objective.likelihood.size <= MAX_INVERTED:
        _check_collinearity(objective, point, scaling, free, name_of)
    if not objective.has_l1:
        _check_separation(objective, point, scaling, name_of)


def check_outcome(objective: Objective, progress: Progress, settings: Settings) -> None:
    """Raise FitError if the solver ran away. Merely stopping early is no error."""
    last = progress.iterations[-1]
    if not np.isfinite(progress.point.parameters).all() or not np.isfinite(last.loss):
        symptom = "a weight or the loss is not finite"
    elif not progress.converged and _runs_away(objective, progress, settings):
        symptom = f"the loss is rising instead of settling, and is {last.loss:.4g}"
    else:
        return
    if settings.learning_rate:
        cure = "Lower --learning-rate, or leave it out"
    else:
        cure = "Look for huge numbers in the data, or use --solver lbfgs"
    raise FitError(f"The fit diverged: {symptom} at iteration {last.number}. {cure}.")


def _runs_away(objective: Objective, progress: Progress, settings: Settings) -> bool:
    """At a stable rate, gradient descent never goes uphill. Other solvers may, a little."""
    losses = [iteration.loss for iteration in progress.iterations]
    if settings.solver == "gd" and settings.learning_rate:
        return any(later > earlier * (1 + 1e-9) for earlier, later in pairwise(losses[-10:]))
    if losses[-1] == min(losses):
        return False
    return progress.point.value > 1.1 * objective.at(objective.base_rate_parameters()).value


def _check_magnitudes(objective: Objective, name_of: NameOf) -> None:
    if not objective.likelihood.slopes:
        return
    squares = objective.likelihood.hessian_diagonal(np.zeros(objective.likelihood.size))
    if len(huge := np.flatnonzero(~(squares < 1e300))):
        raise FitError(
            f"{name_of(int(huge[0]))} holds numbers too large to square, so its weight would not "
            "be finite. Give it smaller units, or leave it out with --ignore."
        )


def _check_levels(objective: Objective, free: Array, name_of: NameOf) -> None:
    """The commonest separation shows in one pass: a category with one outcome only."""
    trials, clicks = _level_counts(objective)
    pure = free & (trials > 0) & (np.minimum(clicks, trials - clicks) < 1e-12 * trials)
    pure[: objective.dense.stop] = False
    if pure.any():
        commonest = np.flatnonzero(pure)[np.argsort(-trials[pure], kind="stable")]
        raise _separation(f"the rows with {_names(commonest, name_of)} have one outcome only")


def _level_counts(objective: Objective) -> tuple[Array, Array]:
    """At weights of zero, a one-hot column's curvature is t / 4 and its gradient is t / 2 - c."""
    likelihood, zeros = objective.likelihood, np.zeros(objective.likelihood.size)
    _, gradient = likelihood.loss_and_gradient(zeros)
    trials = 4 * likelihood.hessian_diagonal(zeros)
    return objective.per_parameter(trials), objective.per_parameter(trials / 2 - gradient)


def _check_collinearity(
    objective: Objective, point: Point, scaling: Scaling, free: Array, name_of: NameOf
) -> None:
    is_used = scaling.means != 0  # A level that no row has is harmless: it stays at zero.
    is_used[objective.dense] = True
    tested = np.flatnonzero(free & is_used)
    hessian = scaling.hessian(objective, point.parameters)[np.ix_(tested, tested)]
    if len(constant := tested[hessian.diagonal() < FLAT]):
        raise FitError(
            f"{_names(constant, name_of)}: a constant column is collinear with the intercept. "
            f"Leave it out with --ignore, or {PENALTY_CURE}."
        )
    values, vectors = np.linalg.eigh(hessian)
    if len(involved := tested[np.linalg.norm(vectors[:, values < FLAT], axis=1) > 1e-4]):
        raise FitError(
            f"The columns {_names(involved, name_of, most=12)} are collinear: one follows from "
            f"the rest, so their weights are not determined. Leave one out with --ignore, "
            f"or {PENALTY_CURE}."
        )


def _check_separation(
    objective: Objective, start: Point, scaling: Scaling, name_of: NameOf
) -> None:
    """Follow Newton's method until there is next to nothing left to gain.

    Near an optimum its step overshoots when stretched, and soon vanishes. Under separation,
    complete or not, every step moves some log-odds by about 1, and a longer one is better still.
    """
    row_weight = objective.trials / objective.likelihood.totals.rows
    path = _newton_path(objective, start)
    for point, step in islice(path, 100):
        if -point.gradient @ step < 1e-6 * row_weight:
            break
    moves = np.abs(scaling.from_parameters(step)) / np.sqrt(row_weight)
    if moves.max() < 1e-5 or objective.at(point.parameters + 4 * step).gradient @ step > 0:
        return
    # One far outlier looks the same for a while.
    for _, later_step in islice(path, 20):
        if np.abs(scaling.from_parameters(later_step)).max() < 1e-5 * np.sqrt(row_weight):
            return
    strongest = 1 + np.argsort(-moves[1:], kind="stable")
    culprits = strongest[moves[strongest] >= 0.1 * moves[strongest[0]]]
    raise _separation(f"some outcomes follow for certain from {_names(culprits, name_of)}")


def _newton_path(objective: Objective, point: Point) -> Iterator[tuple[Point, Array]]:
    find_step = newton.step if objective.likelihood.size <= MAX_INVERTED else newton_cg.step
    while True:
        step = find_step(objective, point, scaling_at(objective, point.parameters))
        yield point, step
        point = backtrack(objective, point, step)


def _separation(cause: str) -> FitError:
    return FitError(
        f"Perfect separation: {cause}, so the weights would grow without end. "
        f"Leave that column out with --ignore, or {PENALTY_CURE}."
    )


def _names(indices: Array, name_of: NameOf, most: int = 4) -> str:
    names = [name_of(int(index)) for index in indices[:most]]
    if len(indices) > most:
        names.append(f"{len(indices) - most:,} more")
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
