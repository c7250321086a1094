"""The fitted numbers of a low-rank term: a weight and a small vector for each key of its sides."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array, read_only
from clickrank.features.labels import CROSS_SIGN
from clickrank.features.recipe import LowRankTerm, Recipe
from clickrank.features.table import empty_table, insert

NAME = "(low-rank)"
ENTRY = np.dtype([("key", "<u8"), ("weight_squares", "<f4"), ("vector_squares", "<f4")])
"""A key, and the sums of squared gradients with which AdaGrad goes on when training resumes."""
PLACE = np.dtype([("key", "u8"), ("place", "i4")], align=True)
LOAD = 0.4


class Blend(NamedTuple):
    """The log-odds is `linear` times the other terms', `scale` times this one's, and `shift`."""

    linear: float = 1.0
    scale: float = 1.0
    shift: float = 0.0


@dataclass(frozen=True, eq=False)
class Embedding:
    entries: Array
    """First one for the unseen keys of each factor, with the key 0."""
    vectors: Array
    """For each entry, its weight and then its vector."""
    intercept: float = 0.0
    information: float = 0.0
    """The intercept's precision."""
    epochs: int = 0
    blend: Blend = Blend()  # noqa: RUF009
    spread: float = 0.0
    """The standard deviation, over the training rows, of the log-odds before they are blended."""

    @property
    def offset(self) -> float:
        """What the term has added to its model's intercept."""
        return self.blend.scale * self.intercept + self.blend.shift

    @cached_property
    def index(self) -> Array:
        return index_of(self.entries["key"])

    def numbers(self) -> dict[str, object]:
        """All but the arrays, for the manifest."""
        names = ("intercept", "information", "epochs", "spread")
        return {name: getattr(self, name) for name in names} | {"blend": self.blend._asdict()}


class LowRankFit(NamedTuple):
    recipe: Recipe
    """With the term."""
    embedding: Embedding


def sides_label(term: LowRankTerm) -> str:
    return CROSS_SIGN.join(f"({', '.join(side)})" for side in (term.left, term.right))


def index_of(keys: Array) -> Array:
    """A table of each key's place. That of an empty slot is 0."""
    places = np.flatnonzero(keys)
    records = np.empty(len(places), PLACE)
    records["key"], records["place"] = keys[places], places
    table = empty_table(PLACE, len(places), LOAD)
    insert(table, read_only(keys[places]), records)
    return read_only(table)
