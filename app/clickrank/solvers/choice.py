"""Pick a solver, run it, and judge its answer."""

from collections.abc import Callable

from clickrank.compiled import Array
from clickrank.solvers import newton_cg
from clickrank.solvers.objective import Objective
from clickrank.solvers.progress import Fit, Iteration, Progress
from clickrank.solvers.scaling import scaling_at
from clickrank.solvers.settings import Settings


def solve(
    objective: Objective,
    settings: Settings,
    start: Array | None = None,
    name_of: Callable[[int], str] = "parameter {}".format,
    on_iteration: Callable[[Iteration], None] | None = None,
) -> Fit:
    settings.check(objective.has_l1)
    point = objective.at(objective.base_rate_parameters() if start is None else start)
    scaling = scaling_at(objective, point.parameters)
    tolerance = settings.tolerance or (1e-7 if objective.likelihood.totals.entries < 5e6 else 1e-3)
    limit = settings.iterations or 100
    progress = Progress(point, scaling, objective.trials, tolerance, limit, on_iteration)
    newton_cg.minimize(objective, point, progress, settings)
    converged = progress.iterations[-1].gradient_norm <= tolerance
    return Fit("newton-cg", progress.point.parameters, converged, progress.iterations)
