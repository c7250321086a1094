"""A fitted model: an intercept plus a sum of terms, through the sigmoid."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from clickrank.compiled import Array, read_only
from clickrank.features.encoder import Cells
from clickrank.model.embedding import LowRankFit
from clickrank.model.manifest import Card
from clickrank.model.plan import Plan
from clickrank.model.scoring import sigmoid
from clickrank.model.terms import KINDS, Parameters, TermKind

CACHED_PLANS = 256


class Scorer(Parameters):
    """The one scorer."""

    def log_odds(self, cells: Cells) -> Array:
        return self.score(cells)[0]

    def probabilities(self, cells: Cells) -> Array:
        return sigmoid(self.log_odds(cells))

    def tally(self, cells: Cells) -> Array:
        return self.score(cells)[1]

    def score(
        self,
        rows: Cells,
        context: Array | None = None,
        varying: frozenset[int] | None = None,
        draw: int = 0,
    ) -> tuple[Array, Array]:
        """Each row's log-odds, and the rows' tally of missing and unseen values.

        Given the fields that are `varying`, the others are read from `context[field, 0]`.
        """
        plan = self._whole_plan(self.encoder.every_field if varying is None else varying)
        context = self.encoder.blank_row if context is None else context
        sums = np.empty((1, rows.values.shape[1]))
        sums.fill(self.intercept)
        return sums[0], plan.tally(context, rows, plan.add(context, rows, sums, draw))

    def contributions(self, rows: Cells) -> tuple[Array, Array]:
        """Each term's share of the log-odds, and whether its value was seen: `[term, row]`."""
        shares = np.zeros((self.term_count, rows.values.shape[1]))
        plan = self._whole_plan(self.encoder.every_field)
        return shares, ~plan.add(self.encoder.blank_row, rows, shares)

    def blended(self, fit: LowRankFit | None) -> "Scorer":
        """These linear terms in their share, and the low-rank term if there is one."""
        if not fit:
            return self
        recipe, embedding = fit
        share, table = embedding.blend.linear, self.table.copy()
        table["weight"] *= share
        intercept = share * self.intercept + embedding.offset
        linear = share * self.slopes, share * self.unseen, read_only(table)
        return Scorer(recipe, intercept, *linear, embedding=embedding)

    @property
    def linear_share(self) -> float:
        """What the linear terms' fitted weights were multiplied by."""
        return self.embedding.blend.linear if self.embedding else 1.0

    @property
    def linear_intercept(self) -> float:
        """As it was fitted, before any blending."""
        offset = self.embedding.offset if self.embedding else 0.0
        return (self.intercept - offset) / self.linear_share

    def plan(self, terms: Sequence[int], varying: Set[int]) -> Plan:
        return Plan(self.encoder, self._kinds, terms, varying)

    @property
    def parameters(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Parameters)}

    def __getstate__(self) -> dict[str, object]:
        """Without what is cached: an estimator is pickled."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _kinds(self) -> list[TermKind]:
        return [kind(self) for kind in KINDS]

    @cached_property
    def _whole_plan(self) -> Callable[[frozenset[int]], Plan]:
        terms = range(self.term_count)
        return lru_cache(CACHED_PLANS)(partial(Plan, self.encoder, self._kinds, terms))


@dataclass(frozen=True, eq=False)
class Model(Scorer):
    """A published model: its weights, version and training history."""

    version: str
    card: Card
    sketch: Array
    """Signatures of rows that the lineage has learnt: see `model.lineage`."""
