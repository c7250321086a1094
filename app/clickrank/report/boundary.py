"""A model of two numbers as a map: its probabilities over their plane, and some rows on it."""

from dataclasses import dataclass

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.features.encoder import Cells
from clickrank.logs import Log, Outcome
from clickrank.model.batches import wanted
from clickrank.model.model import Model

SAMPLED_ROWS, MOST_DOTS = 20_000, 750
GRID = 160
OUTLYING_SHARE, MARGIN = 0.004, 0.05


@dataclass(frozen=True)
class Boundary:
    names: list[str]
    grid: Array
    """`[number, down, across]`: the two numbers at each point of the plane."""
    probabilities: Array
    clicks: Array
    misses: Array
    """Some rows of each outcome, `[number, row]`."""
    level: float
    """Where the line runs: at one half if the model gets there, else at its median."""


def boundary(log: Log, model: Model, outcome: Outcome) -> Boundary | None:
    """None unless the model has two numbers, which are its only fields or take it past one half.

    Any other fields are those of a middling row.
    """
    recipe = model.recipe
    numbers = [f.name for f in recipe.fields if f.kind is Kind.NUMBER and f.name != recipe.position]
    if len(numbers) != 2:
        return None
    sample = log.sample(wanted(recipe, outcome), SAMPLED_ROWS)
    dots = np.array([sample.columns[name] for name in numbers])
    rows = np.flatnonzero(~np.isnan(dots).any(axis=0))
    if not len(rows):
        return None
    grid = np.array(np.meshgrid(*map(_axis, dots[:, rows])))
    cells = model.encoder.cells(sample.columns, len(sample))
    probabilities = _probabilities(model, cells, numbers, grid)
    reaches_half = probabilities.min() < 0.5 < probabilities.max()
    if not reaches_half and len(recipe.fields) > 2:
        return None
    level = 0.5 if reaches_half else float(np.median(probabilities))
    rows = np.random.default_rng(0).permutation(rows)
    clicked = sample.clicks[rows] > 0
    clicks, misses = (dots[:, rows[chosen][:MOST_DOTS]] for chosen in (clicked, ~clicked))
    return Boundary(numbers, grid, probabilities, clicks, misses, level)


def _axis(numbers: Array) -> Array:
    low = np.quantile(numbers, OUTLYING_SHARE, method="lower")
    high = np.quantile(numbers, 1 - OUTLYING_SHARE, method="higher")
    margin = MARGIN * (high - low or abs(low) or 1)
    return np.linspace(low - margin, high + margin, GRID)


def _probabilities(model: Model, cells: Cells, names: list[str], grid: Array) -> Array:
    order = np.argsort(model.log_odds(cells))
    values = cells.values[:, [order[len(order) // 2]]].repeat(GRID * GRID, axis=1)
    fields = [field.name for field in model.recipe.fields]
    for name, numbers in zip(names, grid, strict=True):
        values[fields.index(name)].view(float)[:] = numbers.ravel()
    return model.probabilities(Cells(values, cells.items)).reshape(GRID, GRID)
