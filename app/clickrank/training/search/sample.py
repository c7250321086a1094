"""The rows that the search works on: few enough that it does not grow with the log."""

from dataclasses import replace

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.features.recipe import Recipe
from clickrank.logs import Batch
from clickrank.training.search.lanes import FOLDS
from clickrank.training.search.settings import SEARCH

ROWS_TO_MEASURE = 2000


def rows_to_read(columns: int) -> int:
    return min(SEARCH.most_rows_read, SEARCH.most_cells_read // max(columns, 1))


def affordable_rows(recipe: Recipe, sample: Batch) -> int:
    items = max(keys_a_row(recipe, sample) - len(recipe.terms), 0)
    terms = len(recipe.terms) + round(items / SEARCH.items_a_term)
    return SEARCH.work // (terms + SEARCH.usual_crosses)


def keys_a_row(recipe: Recipe, sample: Batch) -> float:
    if not any(field.has_items for field in recipe.fields):
        return len(recipe.terms)
    encoder, rows = Encoder(recipe), sample.thinned(ROWS_TO_MEASURE / max(len(sample), 1))
    return len(encoder.keys(encoder.cells(rows.columns, len(rows))).keys) / max(len(rows), 1)


def weight_scale(sample: Batch) -> float:
    """How many times a row counts, where rows are single trials with weights. Else 1."""
    return float(sample.trials @ sample.trials / sample.trials.sum()) if is_binary(sample) else 1


def thinned(sample: Batch, rows: int, random: np.random.Generator) -> Batch:
    """About so many rows. The commoner outcome goes first, which moves only the intercept."""
    if len(sample) <= rows:
        return sample
    clicked, chances = sample.clicks > 0, np.ones(len(sample))
    if is_binary(sample):
        is_common = clicked == (clicked.mean() > 0.5)
        rare = np.count_nonzero(~is_common)
        chances[is_common] = min(max(SEARCH.majority * rare, rows - rare) / is_common.sum(), 1)
    return sample.take(random.random(len(sample)) < chances * rows / chances.sum())


def with_rows_split(sample: Batch, random: np.random.Generator) -> Batch:
    """Half of the aggregated rows, each dealt into several of fewer impressions.

    A report with one row for each ad would otherwise never show that an ad's rate repeats.
    """
    is_split = (sample.trials >= 2 * FOLDS) & (random.random(len(sample)) < 0.5)
    if is_binary(sample) or not is_split.any():
        return sample
    rows = np.concatenate([np.flatnonzero(~is_split), np.flatnonzero(is_split).repeat(FOLDS)])
    clicks, misses = (
        np.concatenate([total[~is_split], _dealt(total[is_split], random)])
        for total in (sample.clicks, sample.trials - sample.clicks)
    )
    return replace(sample.take(rows), clicks=clicks, trials=clicks + misses)


def _dealt(totals: Array, random: np.random.Generator) -> Array:
    counts = np.ceil(totals).astype(np.int64)
    shares = random.multinomial(counts, np.full(FOLDS, 1 / FOLDS)) / np.maximum(counts, 1)[:, None]
    return (totals[:, None] * shares).ravel()


def is_binary(sample: Batch) -> bool:
    return bool(((sample.clicks == 0) | (sample.clicks == sample.trials)).all())
