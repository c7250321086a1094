"""Which numbers that relate two fields are offered to the search."""

import heapq
from itertools import permutations

import numpy as np

from clickrank.compiled import Array
from clickrank.features.bins import quantile_edges
from clickrank.features.encoder import Encoder
from clickrank.features.factors import RELATIONS, Derived
from clickrank.features.recipe import Recipe, Term
from clickrank.logs import Batch
from clickrank.training.search.settings import SEARCH

SYMMETRIC = ("hours", "dot")


def related_numbers(recipe: Recipe, sample: Batch) -> list[tuple[Derived, Array]]:
    """The derived numbers that say most about clicks on their own, with their values."""
    if not (possible := _possible(recipe, sample)):
        return []
    rows = sample.thinned(min(SEARCH.screened_rows, SEARCH.work / len(possible)) / len(sample))
    screened = zip(possible, _values(recipe, possible, rows), strict=True)
    merits = {number.name: _association(values, rows) for number, values in screened}
    telling = (number for number in possible if merits[number.name] >= SEARCH.least_association)
    best = heapq.nlargest(SEARCH.most_derived, telling, key=lambda number: merits[number.name])
    return list(zip(best, _values(recipe, best, sample), strict=True))


def _possible(recipe: Recipe, sample: Batch) -> list[Derived]:
    """A time between two fields ends at the log's own time, where it is one of them."""
    fields = [field for field in recipe.fields if field.name != recipe.position]
    fields.sort(key=lambda field: field.name == recipe.time)
    return [
        Derived(relation=name, fields=(left.name, right.name), bins={"any": ()})
        for name, relation in RELATIONS.items()
        if any(field.kind in relation.left for field in fields)
        for (first, left), (second, right) in permutations(enumerate(fields), 2)
        if left.kind in relation.left and right.kind in relation.right
        if first < second or name not in SYMMETRIC
        if name != "dot" or sample.columns[left.name].shape == sample.columns[right.name].shape
    ][: SEARCH.most_relations]


def _values(recipe: Recipe, numbers: list[Derived], rows: Batch) -> list[Array]:
    terms = [Term(factors=(f"{number.name}/any",)) for number in numbers]
    encoder = Encoder(recipe.replace(derived=numbers, terms=terms))
    cells = encoder.cells(rows.columns, len(rows))
    return [encoder.derive(number, cells) for number in numbers]


def _association(values: Array, rows: Batch) -> float:
    """Pearson's statistic for the click rates in a few bins, without the missing values."""
    present = ~np.isnan(values)
    bins = np.searchsorted(quantile_edges(values, SEARCH.coarse_bins[0]), values[present], "right")
    clicks, trials = (np.bincount(bins, each[present]) for each in (rows.clicks, rows.trials))
    rate = clicks.sum() / max(trials.sum(), 1e-9)
    expected = trials * rate
    return float(np.sum((clicks - expected) ** 2 / ((expected + 1) * (1 - rate + 1e-9))))
