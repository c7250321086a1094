"""What the textbook model needs besides its fit: reference levels and standard errors."""

import contextlib
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.features.factors import View
from clickrank.features.labels import CROSS_SIGN, MISSING_LABEL, WEEKDAYS
from clickrank.solvers.objective import Objective
from clickrank.solvers.standard_errors import standard_errors
from clickrank.training.learners.vocabulary import Features, unseen_weights


def free_weights(encoder: Encoder, features: Features, l1: float) -> Array:
    """All but the unseen values and, in a term without a penalty, the reference levels."""
    unseen = unseen_weights(encoder)
    free = np.ones(len(features), bool)
    free[unseen] = False
    for number, term in enumerate(encoder.recipe.terms):
        if not term.penalty and not l1:
            weights = np.flatnonzero((features.terms == number) & (features.keys != 0))
            names = [features.names[weight].as_py() for weight in weights]
            free[weights] = ~_has_a_reference_level(encoder, number, names)
    return np.flatnonzero(free)


def selection(free: Array, size: int) -> Any:
    """The basis in which these weights are the parameters, and the others are zero."""
    from scipy.sparse import csr_array  # Slow to import, and most fits do without it.

    return csr_array((np.ones(len(free)), (free, np.arange(len(free)))), shape=(size, len(free)))


def ledger_columns(objective: Objective, parameters: Array) -> dict[str, Array]:
    errors = objective.weights(standard_errors(objective, parameters))
    errors[objective.weights(np.ones(objective.size)) == 0] = np.nan
    return {"std_error": errors, "spread": _spreads(objective)}


def _spreads(objective: Objective) -> Array:
    """At weights of zero every trial has curvature 1/4, so the Hessian holds plain moments."""
    rows, slopes = objective.likelihood, slice(1, 1 + objective.likelihood.slopes)
    zero, intercept = np.zeros(rows.size), np.eye(1, rows.size)[0]
    means = 4 * rows.hessian_product(zero, intercept)[slopes] / objective.trials
    spreads = np.full(rows.size, np.nan)
    spreads[slopes] = np.sqrt(4 * rows.hessian_diagonal(zero, means)[slopes] / objective.trials)
    return spreads


def _has_a_reference_level(encoder: Encoder, term: int, names: list[str]) -> Array:
    factors = encoder.term_factors[term]
    parts = [name.split(CROSS_SIGN, len(factors) - 1) for name in names]
    found = np.zeros(len(names), bool)
    for factor, levels in zip(factors, zip(*parts, strict=True), strict=False):
        if factor.view not in (View.LINEAR, View.LIST):
            reference = min(levels, key=_sort_key)
            found |= np.array([level == reference for level in levels])
    return found


def _sort_key(level: str) -> tuple[bool, float, str, str]:
    """Numbers by size, then words by the alphabet, and the missing value last."""
    size = WEEKDAYS.index(level) if level in WEEKDAYS else np.inf
    with contextlib.suppress(ValueError):
        size = np.nan_to_num(float(level), nan=np.inf, posinf=np.inf)
    return level == MISSING_LABEL, size, level.casefold(), level
