"""How sure the parameters are."""

import numpy as np

from clickrank.compiled import Array
from clickrank.solvers.objective import Objective


def standard_errors(objective: Objective, parameters: Array) -> Array:
    return np.sqrt(np.diag(np.linalg.inv(objective.hessian(parameters))))
