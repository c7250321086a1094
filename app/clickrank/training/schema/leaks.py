"""Columns that give the label away: they are written after the click, and absent when serving.

A column that is merely strong makes mistakes. A leak makes next to none, on too many rows for luck.
"""

import math
import re

import numpy as np

from clickrank.compiled import Array
from clickrank.training.schema.column_stats import ColumnStats

MISTAKES = 0.01
"""A leak is wrong at most this often, as a share of how often a blind guess is."""
LUCK = 1e-9
FEW_LEVELS = 8
LEAST_COVER = 0.02
AFTER_A_CLICK = re.compile("conv|purchas|install|attribut|order|sale|sign.?up", re.IGNORECASE)


def leak(name: str, stats: ColumnStats, clicks: Array, trials: Array) -> str | None:
    """How this column gives away which rows have clicks, or how many, if it does."""
    clicked = clicks > 0
    if _only_on(stats.present, clicked, LEAST_COVER):
        return "it is filled only on clicks"
    if _only_on(stats.present, ~clicked, 1 - MISTAKES):
        return "it is empty only on clicks"
    if not stats.is_text and _is_amount(name, stats, clicked):
        return "it is zero except on clicks"
    if stats.distinct > FEW_LEVELS and _only_on(_unusual(stats), clicked, LEAST_COVER):
        return "it has one value except on clicks"
    if not stats.is_text and _is_click_rate(stats, clicks, trials):
        return "it is the click rate"
    if stats.distinct and _only_on(_best_guess(stats, clicked), clicked, 1 - MISTAKES):
        return "its value tells which rows have clicks"
    return None


def _only_on(marked: Array, clicked: Array, cover: float) -> bool:
    """Whether the marked rows are all clicks, and at least this share of the clicks."""
    rows, hits = int(marked.sum()), int((marked & clicked).sum())
    clicks = int(clicked.sum())
    if rows - hits > MISTAKES * rows * (1 - clicks / len(clicked)) or hits < cover * clicks:
        return False
    return _log_choose(clicks, hits) - _log_choose(len(clicked), hits) < math.log(LUCK)


def _is_amount(name: str, stats: ColumnStats, clicked: Array) -> bool:
    """Like a cost or a count of conversions. A flag for a keen audience covers fewer clicks."""
    cover = LEAST_COVER if stats.distinct > 2 or AFTER_A_CLICK.search(name) else 0.5
    return _only_on(stats.present & (stats.values != 0), clicked, cover)


def _is_click_rate(stats: ColumnStats, clicks: Array, trials: Array) -> bool:
    """As a share or in percent, but for rounding. Even a perfect forecast strays further."""
    rows = stats.present & (clicks > 0) & (clicks < trials)
    rates, values = clicks[rows] / trials[rows], stats.values[rows]
    if len(np.unique(rates)) <= FEW_LEVELS:
        return False
    noise = np.sqrt(rates * (1 - rates) / trials[rows])
    return any((abs(values / unit - rates) < noise / 4).mean() > 0.9 for unit in (1, 100))


def _unusual(stats: ColumnStats) -> Array:
    levels, counts = stats.levels
    return stats.present & (stats.values != levels[counts.argmax()])


def _best_guess(stats: ColumnStats, clicked: Array) -> Array:
    """The rows that the column's simplest reading takes for clicks."""
    values, levels = stats.values, stats.levels[0]
    if stats.distinct <= FEW_LEVELS:
        rates = np.array([clicked[values == level].mean() for level in levels])
        return np.isin(values, levels[rates > 0.5])
    others = values[stats.present & ~clicked]
    if stats.is_text or not len(others):
        return _unusual(stats)
    return (values > others.max()) | (values < others.min())


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
