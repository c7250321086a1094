"""Which factors might meet which: an id and the fields that it determines, against all the rest."""

from collections.abc import Sequence

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.features.encoder import Encoder, Keys
from clickrank.features.factors import Factor, View
from clickrank.features.recipe import LowRankTerm, Recipe, Term
from clickrank.training.low_rank.rows import KeyedRows, Part

SAMPLE_KEYS, MOST_FACTORS = 100_000, 200
FEWEST_VALUES = 30
"""A side needs a field with so many values that recur. With fewer, crosses do as well."""
DETERMINED = 0.9
"""Rows that share an id agree on a field that it determines this often, beyond chance."""
MOST_IDS = 2
HISTORY_ITEMS = 3
"""The order of a list may matter if it has more items than this on average."""


class Sides:
    def __init__(self, recipe: Recipe, parts: Sequence[Part]) -> None:
        self._ad_id, self._factors = recipe.ad_id, _candidates(recipe)[:MOST_FACTORS]
        terms = [Term(factors=(factor.name,)) for factor in self._factors]
        encoder = Encoder(recipe.replace(terms=terms))
        keys = KeyedRows.latest(encoder, parts, SAMPLE_KEYS).keys
        cells = np.concatenate([_signatures(each, len(terms)) for each in keys])
        self._cells = np.random.default_rng(0).permutation(cells).T
        owners, codes = (np.concatenate([each[at] for each in keys]) for at in (2, 1))
        self._lengths = np.bincount(owners, minlength=len(terms)) / len(cells)
        _, firsts, counts = np.unique(codes, return_index=True, return_counts=True)
        self._values = np.bincount(owners[firsts[counts > 1]], minlength=len(terms))
        is_vector = np.array([factor.field.kind is Kind.VECTOR for factor in self._factors], bool)
        is_bins = np.array([factor.view is View.BINS for factor in self._factors], bool)
        self._is_rich = is_vector | ((self._values >= FEWEST_VALUES) & ~is_bins)

    def proposals(self) -> list[list[LowRankTerm]]:
        """For each way to split the fields, a term, and variants to try if that one gains."""
        groups = {at: self._determined_by(at) for at in np.flatnonzero(self._is_rich).tolist()}
        ids = sorted(groups, key=lambda at: (-groups[at].sum(), -self._values[at]))
        ads = [at for at in ids if self._factors[at].name == self._ad_id and groups[at].sum() > 1]
        found: list[Array] = []
        for at in ads or ids:
            is_new = not any(group[at] for group in found)
            if is_new and (self._is_rich & ~groups[at]).any():
                found.append(groups[at])
        found.sort(key=lambda group: not self._has_ad(group))
        return [self._variants(group) for group in found[:MOST_IDS]]

    def _has_ad(self, group: Array) -> bool:
        return self._ad_id in self._names(group)

    def _determined_by(self, anchor: int) -> Array:
        order = np.argsort(self._cells[anchor], kind="stable")
        pairs = np.flatnonzero(np.diff(self._cells[anchor, order]) == 0)
        if len(pairs) < FEWEST_VALUES:
            return np.arange(len(self._cells)) == anchor
        agreed = (self._cells[:, order[pairs]] == self._cells[:, order[pairs + 1]]).mean(axis=1)
        chance = (self._cells[:, 1:] == self._cells[:, :-1]).mean(axis=1)
        return agreed - chance > DETERMINED * (1 - chance)

    def _variants(self, group: Array) -> list[LowRankTerm]:
        """A history may run either way, and may generalize better without the ids beside it."""
        is_list = np.array([factor.field.kind is Kind.LIST for factor in self._factors])
        has_items = np.array([factor.field.has_items for factor in self._factors])
        histories = self._names(~group & is_list & (self._lengths > HISTORY_ITEMS))
        lefts = [
            (*self._names(others), *(f"{name}/{order}" for name in histories))
            for others in (~group, ~group & has_items)
            for order in ("recent", "leading")
        ]
        right = self._names(group)
        return [LowRankTerm(left=left, right=right) for left in dict.fromkeys(lefts) if left]

    def _names(self, chosen: Array) -> tuple[str, ...]:
        return tuple(self._factors[at].name for at in np.flatnonzero(chosen))


def _candidates(recipe: Recipe) -> list[Factor]:
    """One factor for each field but the position and times: a number's is the first in use."""
    used = [factor for term in recipe.terms for factor in recipe.factors(term)]
    numbers = {f.field.name: f for f in reversed(used) if f.view in (View.BINS, View.EXACT)}
    return [
        numbers[field.name] if field.kind is Kind.NUMBER else recipe.factor(field.name)
        for field in recipe.fields
        if field.name != recipe.position and field.kind is not Kind.TIME
        if field.kind is not Kind.NUMBER or field.name in numbers
    ]


def _signatures(keys: Keys, factors: int) -> Array:
    """`[row, factor]`: a number that is the same where the factor's keys and values are."""
    rows = len(keys.starts) - 1
    places = np.repeat(np.arange(rows), np.diff(keys.starts)) * factors + keys.terms
    numbers = keys.keys.astype(float) * (keys.values if len(keys.values) else 1)
    return np.bincount(places, numbers, rows * factors).reshape(rows, factors)
