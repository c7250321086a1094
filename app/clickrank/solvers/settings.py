"""What a user may ask of a solver, and which solver takes what."""

import math
from dataclasses import dataclass

from clickrank.errors import OptionError

SOLVERS = ("auto", "gd", "sgd", "minibatch", "newton", "dfp", "bfgs", "lbfgs", "ftrl")
STOCHASTIC = ("sgd", "minibatch", "ftrl")
WITH_LEARNING_RATE = ("gd", *STOCHASTIC)
WITH_INIT = ("gd", "sgd", "minibatch", "newton", "dfp", "bfgs", "lbfgs")
WITH_L1 = ("auto", "lbfgs", "ftrl")
WITH_MATRIX = ("newton", "dfp", "bfgs")


@dataclass(frozen=True)
class Settings:
    solver: str = "auto"
    learning_rate: float | None = None
    iterations: int | None = None
    """At most this many steps, or passes over the rows for a stochastic solver."""
    init: float | None = None
    """Every parameter starts here."""
    seed: int = 0
    tolerance: float | None = None
    """Converged means a gradient norm (see `Iteration`) below this. None suits it to the size.

    Where under a tenth of the trials are clicks there is less to gain, and it shrinks to match.
    """

    def check(self, l1: bool = False) -> None:
        """Refuse values that make no sense, and options that the solver does not have."""
        if self.solver not in SOLVERS:
            raise OptionError(f"There is no solver {self.solver!r}: use {_either(SOLVERS)}.")
        self._check_offered("--learning-rate", self.learning_rate is not None, WITH_LEARNING_RATE)
        self._check_offered("--init", self.init is not None, WITH_INIT)
        self._check_offered("--l1", l1, WITH_L1)
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise OptionError(f"--learning-rate is {self.learning_rate}: give a number above 0.")
        if self.iterations is not None and self.iterations < 1:
            raise OptionError(f"--iterations is {self.iterations}: give a whole number from 1.")
        if self.init is not None and not math.isfinite(self.init):
            raise OptionError(f"--init is {self.init}: give a finite number.")
        if self.seed < 0:
            raise OptionError(f"--seed is {self.seed}: give a whole number from 0.")

    def _check_offered(self, option: str, given: bool, solvers: tuple[str, ...]) -> None:
        if given and self.solver not in solvers:
            raise OptionError(
                f"The solver {self.solver} has no {option}: "
                f"leave it out, or use --solver {_either(solvers)}."
            )


def _either(names: tuple[str, ...]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"
