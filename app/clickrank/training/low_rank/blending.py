"""How much a low-rank model adds to a linear one on held-out rows, and in what proportions."""

from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array
from clickrank.model.embedding import Blend
from clickrank.solvers.likelihood import row_terms

NEWTON_STEPS, CLOSE_ENOUGH = 12, 1e-3
LEAST_LINEAR = 0.05
"""The linear terms keep a share, so that their own weights can be recovered to resume from."""


LEVEL_DOUBT = 0.03
"""How far the linear model's level is expected to be off, in log-odds."""


class Gain(NamedTuple):
    share: float
    """Of the linear model's loss."""
    certainty: float
    """The gain in standard errors."""
    linear: float
    scale: float


class Judge:
    """The linear model may be rescaled and shifted too, so that neither counts as a gain."""

    def __init__(self, linear: Array, clicks: Array, trials: Array) -> None:
        self._linear, self._outcomes = linear, (clicks, trials)
        self._losses = self._fit(np.array([np.ones(len(linear)), linear]))[1]

    def gain(self, log_odds: Array) -> Gain:
        columns = np.array([np.ones(len(log_odds)), self._linear, log_odds])
        (_, linear, scale), losses = self._fit(columns)
        gains = (self._losses - losses) * (scale > 0)
        error = gains.std() * np.sqrt(len(gains)) + 1e-300
        return Gain(gains.sum() / self._losses.sum(), gains.sum() / error, linear, scale)

    def blend(self, log_odds: Array, drift: float) -> Blend:
        """Its level is the linear model's, moved towards these rows' as far as they can be trusted.

        Besides by chance, their level may differ from that of later rows by `drift`, in log-odds.
        """
        gain, (clicks, trials) = self.gain(log_odds), self._outcomes
        linear, shift = max(gain.linear, LEAST_LINEAR), 0.0
        _, excess, curvatures = row_terms(self._linear, clicks, trials)
        variance = excess @ excess / (curvatures.sum() ** 2 + 1e-300) + drift**2
        expected = clicks + excess * variance / (variance + LEVEL_DOUBT**2)
        for _ in range(NEWTON_STEPS):
            blended = linear * self._linear + gain.scale * log_odds + shift
            _, residuals, curvatures = row_terms(blended, expected, trials)
            shift -= np.clip(residuals.sum() / (curvatures.sum() + 1e-300), -1, 1)
        return Blend(float(linear), float(gain.scale), float(shift))

    def _fit(self, columns: Array) -> tuple[Array, Array]:
        """A logistic regression on these columns, from the linear model: its weights and losses."""
        weights = np.eye(len(columns))[1]
        for _ in range(NEWTON_STEPS):
            losses, residuals, curvatures = row_terms(weights @ columns, *self._outcomes)
            hessian = (columns * curvatures) @ columns.T
            step = np.linalg.lstsq(hessian, columns @ residuals, rcond=1e-9)[0]
            if (length := np.abs(step).max()) < CLOSE_ENOUGH:
                break
            weights -= step / max(length, 1)
        return weights, losses
