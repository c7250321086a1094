"""Columns that give the label away: they are written after the click, and absent when serving.

A column that is merely strong makes mistakes. A leak makes next to none, on too many rows for luck.
"""

import math

import numpy as np

from clickrank.compiled import Array
from clickrank.training.traits import Traits

MISTAKES = 0.01
"""A leak is wrong at most this often, as a share of how often a blind guess is."""
LUCK = 1e-9
FEW_LEVELS = 8
LEAST_COVER = 0.02


def leak(traits: Traits, clicked: Array) -> str | None:
    """How this column gives away which rows have clicks, if it does."""
    if _only_on(traits.present, clicked, LEAST_COVER):
        return "it is filled only on clicks"
    if _only_on(traits.present, ~clicked, 1 - MISTAKES):
        return "it is empty only on clicks"
    if not traits.is_text and _is_amount(traits, clicked):
        return "it is zero except on clicks"
    if traits.distinct and _only_on(_best_guess(traits, clicked), clicked, 1 - MISTAKES):
        return "its value tells which rows have clicks"
    return None


def _only_on(marked: Array, clicked: Array, cover: float) -> bool:
    """Whether the marked rows are all clicks, and at least this share of the clicks."""
    rows, hits = int(marked.sum()), int((marked & clicked).sum())
    clicks = int(clicked.sum())
    if rows - hits > MISTAKES * rows * (1 - clicks / len(clicked)) or hits < cover * clicks:
        return False
    return _log_choose(clicks, hits) - _log_choose(len(clicked), hits) < math.log(LUCK)


def _is_amount(traits: Traits, clicked: Array) -> bool:
    """Like a cost or a count of conversions. A flag for a keen audience covers fewer clicks."""
    cover = LEAST_COVER if traits.distinct > 2 else 0.5
    return _only_on(traits.present & (traits.values != 0), clicked, cover)


def _best_guess(traits: Traits, clicked: Array) -> Array:
    """The rows that the column's simplest reading takes for clicks."""
    values, (levels, counts) = traits.values, traits.levels
    if traits.distinct <= FEW_LEVELS:
        rates = np.array([clicked[values == level].mean() for level in levels])
        return np.isin(values, levels[rates > 0.5])
    others = values[traits.present & ~clicked]
    if traits.is_text or not len(others):
        return traits.present & (values != levels[counts.argmax()])
    return (values > others.max()) | (values < others.min())


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
