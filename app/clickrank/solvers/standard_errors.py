"""How sure the parameters are: their covariance is the inverse of the Hessian at the optimum."""

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.diagnosis import FLAT, MAX_INVERTED
from clickrank.solvers.objective import Objective
from clickrank.solvers.scaling import scaling_at


def standard_errors(objective: Objective, parameters: Array) -> Array:
    """NaN where there is none: at an L1 zero, along a flat direction, or in too large a model."""
    errors = np.full(objective.size, np.nan)
    if objective.likelihood.size > MAX_INVERTED:
        return errors
    scaling = scaling_at(objective, parameters)
    active = np.flatnonzero((parameters != 0) | (objective.l1 == 0))
    values, vectors = np.linalg.eigh(scaling.hessian(objective, parameters)[np.ix_(active, active)])
    # Row j tells how parameter j moves along each eigenvector.
    moves = vectors * scaling.scales[active, None]
    moves[0] -= scaling.means[active] @ moves
    flat = values < FLAT
    errors[active] = np.sqrt(moves[:, ~flat] ** 2 @ (1 / values[~flat]))
    errors[active[np.linalg.norm(vectors[:, flat], axis=1) > 1e-4]] = np.nan
    return errors
