"""Prior means that a term's weights share: a curve over its bins, or over how often values occur.

A curve is a matrix of levels by parameters. Each parameter has the same penalty.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from clickrank.compiled import Array
from clickrank.features.factors import Factor, View
from clickrank.features.recipe import Recipe, Term

WAVES = 16
KNOTS = (0, 1, 3, 15, 127, 4095)
"""Counts between which the frequency curve is straight in the count's log. It ends at zero."""
LEVELS_PER_DOUBLING = 3


def total_penalties(recipe: Recipe) -> list[float]:
    """Each term's penalty in a fit without curves: a bin gets its curve's prior variance too.

    A frequency curve adds none: it moves many values together.
    """
    return [_total_penalty(term, bin_count(recipe.factors(term))) for term in recipe.terms]


def _total_penalty(term: Term, bins: int) -> float:
    if bins < 2 or term.shared_penalty is None:
        return term.penalty
    if not (term.penalty and term.shared_penalty):
        return 0.0
    spread = float(np.square(bin_curve(bins)).sum()) / bins
    return 1 / (1 / term.penalty + spread / term.shared_penalty)


def bin_count(factors: Sequence[Factor]) -> int:
    """0 unless these factors are one number's bins."""
    factor, *crossed = factors
    return len(factor.edges) + 1 if factor.view is View.BINS and not crossed else 0


@cache
def bin_curve(bins: int) -> Array:
    """Cosines over the bins, with the sizes of a random walk. Level 0 is the missing value."""
    waves = np.arange(1, min(bins, WAVES + 1))
    places = (np.arange(bins) + 0.5) / bins
    return np.vstack([np.zeros(len(waves)), np.cos(np.pi * np.outer(places, waves)) / waves])


def frequency_levels(others: Array) -> Array:
    """The level of a value that this many other rows have."""
    return _levels_by_count().take(others.astype(np.intp, copy=False), mode="clip")


@cache
def _levels_by_count() -> Array:
    doublings = np.log2(1 + np.arange(KNOTS[-1] + 1), dtype=np.float32)
    return np.rint(LEVELS_PER_DOUBLING * doublings).astype(np.int32)


@cache
def frequency_curve() -> Array:
    knots = frequency_levels(np.array(KNOTS))
    tents = np.eye(len(knots))[:-1]
    return np.column_stack([np.interp(np.arange(knots[-1] + 1), knots, tent) for tent in tents])
