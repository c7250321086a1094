"""A model's terms by importance.

A term's importance is the standard deviation, over the training rows, of what it adds to the
log-odds. Terms that read alike, such as one number's bins at several resolutions, are one here.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from clickrank.compiled import Array
from clickrank.features.factors import Factor, View, Weighting
from clickrank.features.labels import MISSING_LABEL, UNSEEN_LABEL, code_label
from clickrank.features.recipe import Recipe
from clickrank.model.embedding import NAME, sides_label
from clickrank.model.model import Model, Scorer

NUMBER_VIEWS = (View.BINS, View.EXACT, View.LINEAR)
MOST_EXACT_POINTS = 1000


@dataclass(frozen=True)
class Curve:
    """What a number adds to the log-odds, beyond what it adds to an average row."""

    numbers: Array
    effects: Array
    missing: float | None
    """The effect of a missing number, if training saw any."""
    spread: float
    is_line: bool


@dataclass(frozen=True)
class LearntTerm:
    name: str
    factors: list[Factor]
    importance: float
    rows: Array
    """Its rows of the ledger. Only a plain model's include weights of zero."""
    curve: Curve | None
    unseen: int | None
    """The ledger's row for values that training never saw, if it reads a category or a list."""
    sides: str = ""
    """Only of a low-rank term, which has vectors in place of rows."""

    @property
    def is_cross(self) -> bool:
        return len(self.factors) > 1


def as_served(model: Model, ledger: pa.Table) -> pa.Table:
    """The ledger, with the weights that are served in place of the fitted ones."""
    weights, first = ledger["weight"].to_numpy().copy(), _unseen_row(model, 0)
    weights *= model.linear_share
    weights[0] = model.intercept
    weights[first : first + len(model.unseen)] = model.unseen
    return ledger.set_column(ledger.column_names.index("weight"), "weight", pa.array(weights))


def learnt_terms(model: Model, ledger: pa.Table) -> list[LearntTerm]:
    """The most important first."""
    reader = _Reader(model, ledger)
    alike: dict[str, list[int]] = defaultdict(list)
    for number, term in enumerate(model.recipe.terms):
        alike[model.recipe.term_label(term)].append(number)
    terms = [reader.term(name, numbers) for name, numbers in alike.items()]
    if model.embedding and (sides := model.recipe.low_rank):
        importance = model.embedding.blend.scale * model.embedding.spread
        no_rows = np.empty(0, np.int64)
        terms.append(LearntTerm(NAME, [], importance, no_rows, None, None, sides_label(sides)))
    return sorted(terms, key=lambda term: -term.importance)


def _unseen_row(model: Model, term: int) -> int:
    return 1 + len(model.slopes) + term


class _Reader:
    def __init__(self, model: Model, ledger: pa.Table) -> None:
        self.model, self.ledger = model, ledger
        self.factors = model.encoder.term_factors
        self.weights, self.counts = ledger["weight"].to_numpy(), ledger["count"].to_numpy()
        terms, keys = ledger["term"].to_numpy(), ledger["key"].to_numpy()
        is_slope = np.arange(len(keys)) <= len(model.slopes)
        listed = np.flatnonzero(is_slope | (keys != 0) | (self.weights != 0))
        order = listed[np.argsort(terms[listed], kind="stable")]
        self.rows = np.split(order, np.searchsorted(terms[order], range(len(self.factors))))[1:]

    def term(self, name: str, numbers: list[int]) -> LearntTerm:
        factors = self.factors[numbers[0]]
        is_number = len(factors) == 1 and factors[0].view in NUMBER_VIEWS
        curve = self._curve(numbers) if is_number else None
        importance = curve.spread if curve else math.hypot(*map(self._spread, numbers))
        rows = np.concatenate([self.rows[number] for number in numbers])
        if not self.model.recipe.plain:
            rows = rows[self.weights[rows] != 0]
        reads_text = any(factor.field.is_text for factor in factors)
        unseen = _unseen_row(self.model, numbers[0]) if reads_text else None
        return LearntTerm(name, factors, importance, rows, curve, unseen)

    def _spread(self, term: int) -> float:
        """Rows whose value has no weight add nothing. A list's items count as independent.

        Where items share one unit of length, each is taken to have an equal part of it.
        """
        weights, counts = self.weights[self.rows[term]], self.counts[self.rows[term]].astype(float)
        is_list = any(factor.view is View.LIST for factor in self.factors[term])
        shares = counts / max(self.counts[0], 0 if is_list else counts.sum(), 1e-9)
        weighting = max(factor.weighting for factor in self.factors[term])
        if weighting is Weighting.VECTOR:
            return math.sqrt(shares @ weights**2 / max(shares.sum(), 1))
        if weighting is not Weighting.ONE:
            weights = weights / math.sqrt(max(shares.sum(), 1))
        squared_mean = ((shares * weights) ** 2).sum() if is_list else (shares @ weights) ** 2
        return math.sqrt(max(shares @ weights**2 - squared_mean, 0))

    def _curve(self, terms: list[int]) -> Curve | None:
        finest = max(terms, key=lambda t: (self._is(t, View.EXACT), len(self.factors[t][0].edges)))
        numbers, counts = self._points(finest)
        if not counts.any():
            return None
        effects = self._effects(terms, numbers)
        effects -= np.average(effects, weights=counts)
        missing = np.isnan(numbers)
        return Curve(
            numbers=numbers[~missing],
            effects=effects[~missing],
            missing=float(effects[missing][0]) if counts[missing].any() else None,
            spread=math.sqrt(np.average(effects**2, weights=counts)),
            is_line=self._is(finest, View.LINEAR),
        )

    def _is(self, term: int, view: View) -> bool:
        return self.factors[term][0].view is view

    def _points(self, term: int) -> tuple[Array, Array]:
        """Rising numbers that stand for the training rows, and how many rows each stands for."""
        factor, rows = self.factors[term][0], self.rows[term]
        if factor.view is View.LINEAR:
            # Only a plain fit records spreads. Without one, a slope is shown for one unit.
            is_known = "spread" in self.ledger.column_names
            spread = self.ledger["spread"][rows[0]].as_py() if is_known else 1.0
            mean = float(factor.field.default or 0)
            # These three points have that mean and that standard deviation.
            return mean + spread * np.array([-2.0, 0, 2]), np.array([1.0, 6, 1])
        rows = rows[np.argsort(-self.counts[rows])[: MOST_EXACT_POINTS + len(factor.edges)]]
        counts = dict(
            zip(self.ledger["value"].take(rows).to_pylist(), self.counts[rows], strict=True)
        )
        if factor.view is View.EXACT:
            values = sorted(counts.keys() - {MISSING_LABEL, UNSEEN_LABEL}, key=float)
            numbers = list(map(float, values))
        else:
            numbers = _within_bins(factor.edges)
            values = [code_label(factor, code) for code in range(1, len(numbers) + 1)]
        support = [counts.get(value, 0) for value in [*values, MISSING_LABEL]]
        return np.array([*numbers, np.nan]), np.array(support, float)

    def _effects(self, terms: list[int], numbers: Array) -> Array:
        """The model's own sum of just these terms, all of one field."""
        model, field = self.model, self.factors[terms[0]][0].field
        recipe = Recipe(
            label=model.recipe.label,
            fields=(field,),  # A derived number too, whose keys depend only on its name and bins.
            terms=tuple(model.recipe.terms[term] for term in terms),
        )
        slopes = model.slopes[[factor.field.name == field.name for factor in model.encoder.linear]]
        part = Scorer(recipe, 0.0, slopes, model.unseen[terms], model.table)
        return part.log_odds(part.encoder.cells({field.name: numbers}, len(numbers)))


def _within_bins(edges: tuple[float, ...]) -> list[float]:
    """A number from each bin: its middle or, for the open ones at the ends, one near its edge."""
    if not edges:
        return [0.0]
    gaps = np.diff(edges) if len(edges) > 1 else np.array([abs(edges[0]) or 1.0])
    return [edges[0] - gaps[0] / 2, *(edges[:-1] + np.diff(edges) / 2), edges[-1] + gaps[-1] / 2]
