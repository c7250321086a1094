"""What is believed of the weights before the rows: a parent's weights, or the terms' curves."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder
from clickrank.training.curves import bin_count, bin_curve, frequency_curve, frequency_levels
from clickrank.training.learners.vocabulary import Eviction, Features, unseen_weights


@dataclass(frozen=True)
class Prior:
    """A resumed fit's prior: the weights that the parent had, and the evidence behind them."""

    weights: Array
    information: Array

    def center(self, l2: Array, l1: Array) -> Array:
        """L1 has shrunk these weights already. Centred so, a fit does not shrink them again."""
        shrinkage = np.divide(l1, l2, out=np.zeros(len(l2)), where=l2 > 0)
        return self.weights + np.sign(self.weights) * shrinkage

    def after(self, eviction: Eviction) -> "Prior":
        return Prior(*map(eviction.applied_to, (self.weights, self.information)))

    def extended(self, features: Features, encoder: Encoder) -> "Prior":
        """A key that the parent never saw starts from its term's weight for unseen values."""
        new_terms = features.terms[len(self.weights) :]
        weights = np.concatenate([self.weights, self.weights[unseen_weights(encoder)][new_terms]])
        return Prior(weights, np.concatenate([self.information, np.zeros(len(new_terms))]))


class SharedPriors:
    """The basis of an objective: weights = own + curves @ shared."""

    def __init__(self, encoder: Encoder, features: Features, only: list[int] | None = None) -> None:
        """With the curves of all the terms that have one, or `only` of these."""
        self._encoder, self._features = encoder, features
        terms = encoder.recipe.terms
        self._curves = {
            number: bin_curve(bins) if (bins := self._bin_count(number)) else frequency_curve()
            for number, term in enumerate(terms)
            if term.shared_penalty is not None and (only is None or number in only)
        }
        widths = [curve.shape[1] for curve in self._curves.values()]
        shared = np.array([terms[number].shared_penalty for number in self._curves])
        self.penalties = shared.repeat(widths)
        """Of the shared parameters, which follow the weights' own."""

    def basis(self) -> Any:
        """For fitting: a training row does not count itself among the rows with its value."""
        from scipy import sparse  # Slow to import, and most fits do without it.

        shared = sparse.csr_array(self._stacked())[self._levels(self._features.counts - 1)]
        return sparse.hstack([sparse.eye_array(len(self._features), format="csr"), shared], "csr")

    def weights(self, parameters: Array) -> Array:
        """For serving, where all the training rows with a value are other rows."""
        own, shared = np.split(parameters, [len(self._features)])
        return own + (self._stacked() @ shared)[self._levels(self._features.counts)]

    def _stacked(self) -> Array:
        """Every curve's levels by all shared parameters, below a row for weights with no curve."""
        stacked = np.zeros((1 + sum(map(len, self._curves.values())), len(self.penalties)))
        row, column = 1, 0
        for curve in self._curves.values():
            stacked[row : row + len(curve), column : column + curve.shape[1]] = curve
            row, column = row + len(curve), column + curve.shape[1]
        return stacked

    def _levels(self, others: Array) -> Array:
        """Each weight's row in the stack of curves."""
        terms, firsts = self._features.terms, np.zeros(len(self._encoder.term_factors), np.int32)
        firsts[list(self._curves)] = np.cumsum([1, *map(len, self._curves.values())])[:-1]
        levels = frequency_levels(others)
        for term in filter(self._bin_count, self._curves):
            weights = np.flatnonzero(terms == term)
            levels[weights] = self._bin_codes(term, self._features.keys[weights])
        rows = np.where((terms >= 0) & (firsts[terms] > 0), firsts[terms] + levels, 0)
        rows[: unseen_weights(self._encoder).start] = 0
        return rows

    def _bin_count(self, term: int) -> int:
        return bin_count(self._encoder.term_factors[term])

    def _bin_codes(self, term: int, keys: Array) -> list[int]:
        every = self._encoder.keys_of_codes(term, np.arange(self._bin_count(term) + 1))
        codes = {key: code for code, key in enumerate(every.tolist())}
        return [codes.get(key, 0) for key in keys.tolist()]
