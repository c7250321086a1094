"""Broyden, Fletcher, Goldfarb and Shanno (1970). After a step s that changed the gradient by y:

G ← (I - s yᵀ / (sᵀ y)) G (I - y sᵀ / (sᵀ y)) + s sᵀ / (sᵀ y)
"""

from scipy.optimize import BFGS

from clickrank.solvers.objective import Objective, Point
from clickrank.solvers.progress import Progress
from clickrank.solvers.settings import Settings
from clickrank.solvers.textbook.quasi_newton import descend


def minimize(objective: Objective, point: Point, progress: Progress, settings: Settings) -> None:
    # SciPy's update costs size² a step, where its `minimize(method="BFGS")` costs size³.
    inverse = BFGS(init_scale=1.0)
    inverse.initialize(objective.size, "inv_hess")
    descend(objective, point, progress, inverse, flatness=0.9)
