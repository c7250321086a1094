"""What the scorer asks of a kind of term."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.features.recipe import Recipe
from clickrank.model.embedding import Embedding

Adder = Callable[[Array, Array, Array, int, Array, Array], None]
"""`add(context, values, items, draw, sums, unseen)` adds some terms to each row's log-odds.

A field that varies is read from `values[field, row]`, and any other from `context[field, 0]`.
`sums` has one line for all terms, or a line for each term of the recipe. `unseen[term, row]` is set
where the term has no weight of its own for the row. With a
`draw` other than 0, weights are drawn at random, in the same way for the same number.
"""


@dataclass(frozen=True, eq=False)
class Parameters:
    """A recipe, and the numbers that were fitted for it."""

    recipe: Recipe
    intercept: float
    slopes: Array
    """One for each of `encoder.linear`."""
    unseen: Array
    """Each term's weight for a key that is not in the table."""
    table: Array
    embedding: Embedding | None = field(default=None, kw_only=True)
    """For the recipe's low-rank term, which is numbered after its other terms."""

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.recipe)

    @cached_property
    def side_encoder(self) -> Encoder:
        assert self.recipe.low_rank
        return Encoder(self.recipe.of_sides(self.recipe.low_rank))

    @cached_property
    def term_count(self) -> int:
        return len(self.recipe.terms) + bool(self.embedding)


class TermKind(Protocol):
    def __init__(self, model: Parameters) -> None: ...

    def adder(self, terms: Sequence[int], varies: Array) -> Adder | None:
        """For those of these terms that are of this kind, if any. `varies` is a mask of fields."""
