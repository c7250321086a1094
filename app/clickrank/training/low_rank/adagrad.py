"""Fitting an embedding by AdaGrad (Duchi, Hazan and Singer, 2011), with one step size a vector."""

import math
from copy import copy
from dataclasses import replace

import numpy as np

from clickrank.compiled import Array, inlined, prefetch, reordering_kernel
from clickrank.features.recipe import LowRankTerm
from clickrank.model.embedding import ENTRY, Embedding, index_of
from clickrank.solvers.likelihood import row_terms
from clickrank.training.low_rank.rows import KeyedRows, Rows

RATE, WEIGHT_RATE, PENALTY, FIRST_DEVIATION = 0.05, 0.1, 0.02, 0.02
FEWEST_USES = 3
"""Rarer keys share their factor's vector for unseen keys, and teach it what a new key is like."""
FIRST_SQUARES = 1e-3


class Descent:
    """An embedding that is being fitted to some rows, from nothing or from its parent."""

    def __init__(
        self, term: LowRankTerm, keyed: KeyedRows, parent: Embedding | None, most_keys: int
    ) -> None:
        self._random, self._term = np.random.default_rng(0), term
        self._start = parent or _empty(term, keyed)
        self._entries, self._vectors = self._grown(keyed, 1 if parent else FEWEST_USES, most_keys)
        self._index = index_of(self._entries["key"])
        self._rows, self.epochs = self.placed(keyed), 0

    def placed(self, keyed: KeyedRows) -> Rows:
        return keyed.placed(self._index, len(self._term.left))

    def run(self, epochs: int = 1) -> None:
        rows, intercept = self._rows, self._start.intercept
        # Gradients are scaled as if rows had one trial, and the click rate were a half.
        deviation = 1 / math.cosh(intercept / 2)
        unit = max(rows.trials.mean() * deviation, 1e-300)
        steps = np.array([RATE, WEIGHT_RATE, PENALTY * deviation, 1 / unit], np.float32)
        for _ in range(epochs):
            order = self._random.permutation(len(rows.clicks))
            _learn(*rows, order, intercept, steps, self._entries, self._vectors)
        self.epochs += epochs

    def log_odds(self, rows: Rows) -> Array:
        """Without the intercept."""
        return _log_odds(rows.starts, rows.places, rows.values, self._vectors)

    def snapshot(self) -> "Descent":
        """As it is now, whatever this one goes on to learn."""
        twin = copy(self)
        twin._entries, twin._vectors = self._entries.copy(), self._vectors.copy()
        return twin

    def embedding(self) -> Embedding:
        """Noisy steps leave the level a few percent off. Newton's, on the intercept, mend it."""
        start = self._start
        log_odds, level = self.log_odds(self._rows), start.intercept
        for _ in range(4):
            _, residuals, curvatures = row_terms(log_odds + level, *self._rows[-2:])
            information = float(curvatures.sum()) + start.information + 1e-9
            gradient = residuals.sum() + start.information * (level - start.intercept)
            level -= float(np.clip(gradient / information, -1, 1))
        return replace(
            start,
            entries=self._entries,
            vectors=self._vectors,
            intercept=level,
            information=information,
            epochs=start.epochs or self.epochs,
            spread=start.spread or float(log_odds.std()),
        )

    def _grown(self, keyed: KeyedRows, fewest_uses: int, most_keys: int) -> tuple[Array, Array]:
        """With the commonest new keys. They may push out the old ones that have learnt least."""
        entries, vectors, (keys, counts) = self._start.entries, self._start.vectors, keyed.counted()
        is_new = (counts >= fewest_uses) & ~np.isin(keys, entries["key"])
        room = max(most_keys - len(entries), most_keys // 10)
        keys = keys[is_new][np.argsort(-counts[is_new], kind="stable")[:room]]
        if (excess := len(entries) + len(keys) - most_keys) > 0:
            learnt = np.where(entries["key"], entries["weight_squares"], np.inf)
            kept = np.sort(np.argsort(learnt)[min(excess, np.count_nonzero(entries["key"])) :])
            entries, vectors = entries[kept], vectors[kept]
        new_vectors = self._random.standard_normal((len(keys), vectors.shape[1]), np.float32)
        new_vectors *= FIRST_DEVIATION
        new_vectors[:, 0] = 0
        return np.concatenate([entries, _entries(keys)]), np.concatenate([vectors, new_vectors])


def faded(embedding: Embedding, share: float) -> Embedding:
    """With this share of its evidence, so that new rows move it as much as they should."""
    entries = embedding.entries.copy()
    for name in ("weight_squares", "vector_squares"):
        entries[name] = np.maximum(entries[name] * share, FIRST_SQUARES)
    return replace(embedding, entries=entries, information=embedding.information * share)


def _empty(term: LowRankTerm, keyed: KeyedRows) -> Embedding:
    clicks, factors = keyed.clicks.sum(), len(term.factors)
    half_row = keyed.trials.mean() / 2 or 1
    odds = (clicks + half_row) / (keyed.trials.sum() - clicks + half_row)
    vectors = np.zeros((factors, 1 + term.rank), np.float32)
    return Embedding(_entries(np.zeros(factors, np.uint64)), vectors, math.log(odds))


def _entries(keys: Array) -> Array:
    entries = np.empty(len(keys), ENTRY)
    entries["key"], entries["weight_squares"], entries["vector_squares"] = keys, 1, FIRST_SQUARES
    return entries


@inlined
def _forward(
    starts: Array, places: Array, values: Array, row: int, vectors: Array, sums: Array
) -> float:
    """One row's log-odds. Its two sides are left in `sums`."""
    for side in range(2):
        total = sums[side]
        for dimension in range(len(total)):
            total[dimension] = 0
        for at in range(starts[2 * row + side], starts[2 * row + side + 1]):
            vector, value = vectors[places[at]], values[at]
            for dimension in range(len(total)):
                total[dimension] += value * vector[dimension]
    log_odds = sums[0, 0] + sums[1, 0]
    for dimension in range(1, sums.shape[1]):
        log_odds += sums[0, dimension] * sums[1, dimension]
    return float(log_odds)


@reordering_kernel
def _log_odds(starts: Array, places: Array, values: Array, vectors: Array) -> Array:
    log_odds, sums = np.empty(len(starts) // 2), np.empty((2, vectors.shape[1]), np.float32)
    for row in range(len(log_odds)):
        log_odds[row] = _forward(starts, places, values, row, vectors, sums)
    return log_odds


@reordering_kernel
def _learn(
    starts: Array,
    places: Array,
    values: Array,
    clicks: Array,
    trials: Array,
    order: Array,
    intercept: float,
    steps: Array,
    entries: Array,
    vectors: Array,
) -> None:
    """One pass. A vector's penalty is paid at each use, in proportion to its value's square."""
    rate, weight_rate, penalty, per_unit = steps[0], steps[1], steps[2], steps[3]
    width = vectors.shape[1]
    sums = np.empty((2, width), np.float32)
    for turn, row in enumerate(order):
        coming = starts[2 * order[min(turn + 2, len(order) - 1)]]
        prefetch(starts, 2 * order[min(turn + 6, len(order) - 1)])
        for line in range(0, 48, 16):
            prefetch(places, coming + line)
            prefetch(values, coming + line)
        log_odds = intercept + _forward(starts, places, values, row, vectors, sums)
        residual = np.float32((trials[row] / (1 + np.exp(-log_odds)) - clicks[row]) * per_unit)
        sums[0, 0] = sums[1, 0] = 0
        for side in range(2):
            other, square = sums[1 - side], np.float32(0)
            for dimension in range(width):
                square += other[dimension] * other[dimension]
            square = square / np.float32(width - 1) + np.float32(FIRST_DEVIATION**2)
            for at in range(starts[2 * row + side], starts[2 * row + side + 1]):
                entry, vector = entries[places[at]], vectors[places[at]]
                slope, weight = residual * values[at], vector[0]
                entry["weight_squares"] += slope * slope
                entry["vector_squares"] += slope * slope * square
                size = rate / np.sqrt(entry["vector_squares"])
                kept = np.float32(1) / (np.float32(1) + size * penalty * values[at] * values[at])
                for dimension in range(width):
                    vector[dimension] = kept * (vector[dimension] - size * slope * other[dimension])
                vector[0] = weight - weight_rate * slope / np.sqrt(entry["weight_squares"])
