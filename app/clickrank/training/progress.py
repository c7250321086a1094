"""What the trainer tells whoever is watching."""

from clickrank.features.recipe import Recipe
from clickrank.solvers import Iteration


class Progress:
    """Ignores everything. The command line overrides it to print."""

    def say(self, message: str) -> None:
        """A stage has begun, or something deserves a remark."""

    def decided(self, recipe: Recipe) -> None:
        """The recipe is settled."""

    def read(self, rows: int, share: float) -> None:
        """This many rows, about this share of the log, have been read."""

    def iterated(self, iteration: Iteration) -> None:
        """A solver has taken a step."""
