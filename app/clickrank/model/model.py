"""A fitted model: an intercept plus a sum of weights, through the sigmoid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clickrank.compiled import Array, read_only
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.recipe import Recipe
from clickrank.model.manifest import Card
from clickrank.model.scoring import add_weights, sigmoid


@dataclass(frozen=True, eq=False)
class Scorer:
    """All that scoring needs."""

    recipe: Recipe
    intercept: float
    slopes: Array
    """One for each of `encoder.linear`."""
    unseen: Array
    """Each term's weight for a key that is not in the table."""
    table: Array

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.recipe)

    def log_odds(self, cells: Cells, misses: Array | None = None) -> Array:
        """Each row's log-odds. `misses`, if given, counts each term's unseen keys."""
        sums = np.full(cells.values.shape[1], self.intercept)
        if len(self.slopes):
            sums += self.encoder.numbers(cells) @ self.slopes
        misses = np.zeros(len(self.unseen), np.int64) if misses is None else misses
        add_weights(*self.encoder.keys(cells), read_only(self.table), self.unseen, sums, misses)
        return sums

    def probabilities(self, cells: Cells, misses: Array | None = None) -> Array:
        return sigmoid(self.log_odds(cells, misses))


@dataclass(frozen=True, eq=False)
class Model(Scorer):
    """A scorer with a name and a past."""

    version: str
    card: Card
    sketch: Array
    """Signatures of rows that the lineage has learnt: see `model.lineage`."""
