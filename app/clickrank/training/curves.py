"""Prior means that a term's weights share: a curve over its bins, or over how often values occur.

A curve is a matrix of levels by parameters. Each parameter has the same penalty.
"""

from functools import cache

import numpy as np

from clickrank.compiled import Array

WAVES = 16
KNOTS = (0, 1, 3, 15, 127, 4095)
"""Counts between which the frequency curve is straight in the count's log. It ends at zero."""
LEVELS_PER_DOUBLING = 3


@cache
def bin_curve(bins: int) -> Array:
    """Cosines over the bins, with the sizes of a random walk. Level 0 is the missing value."""
    waves = np.arange(1, min(bins, WAVES + 1))
    places = (np.arange(bins) + 0.5) / bins
    return np.vstack([np.zeros(len(waves)), np.cos(np.pi * np.outer(places, waves)) / waves])


def frequency_levels(others: Array) -> Array:
    """The level of a value that this many other rows have."""
    doublings = np.log2(1 + np.clip(others, 0, KNOTS[-1]), dtype=np.float32)
    return np.rint(LEVELS_PER_DOUBLING * doublings).astype(np.int32)


@cache
def frequency_curve() -> Array:
    knots = frequency_levels(np.array(KNOTS))
    tents = np.eye(len(knots))[:-1]
    return np.column_stack([np.interp(np.arange(knots[-1] + 1), knots, tent) for tent in tents])
