"""Which numbers that relate two fields are offered to the search."""

from collections.abc import Iterator

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.features.recipe import Derived, Recipe
from clickrank.logs import Batch
from clickrank.training.search.settings import SEARCH


def related_numbers(recipe: Recipe, sample: Batch) -> Iterator[tuple[Derived, Array]]:
    """Each derived number that varies in the sample, with its values there."""
    if not (numbers := _possible(recipe)[: SEARCH.most_derived]):
        return
    encoder = Encoder(recipe)
    cells = encoder.cells(sample.columns, len(sample))
    for number in numbers:
        values = encoder.derive(number, cells)
        if np.fmin.reduce(values) < np.fmax.reduce(values):
            yield number, values


def _possible(recipe: Recipe) -> list[Derived]:
    """The pairs with the log's own time come first."""
    times = [field.name for field in recipe.fields if field.kind is Kind.TIME]
    times.sort(key=lambda name: name != recipe.time)
    pairs = ((start, end) for at, end in enumerate(times) for start in times[at + 1 :])
    return [Derived(relation="hours", fields=pair) for pair in pairs]
