"""A bounded random sample of a stream's rows, which stands for all of them."""

from dataclasses import replace

import numpy as np

from clickrank.compiled import Array
from clickrank.model.scoring import sigmoid
from clickrank.solvers.chunks import Chunk, joined

SAMPLE_ROWS, SAMPLE_KEYS = 50_000, 6_000_000
EARLY_ROWS = 10_000
"""The stream's first predictions are far off, so about this many rows have a better chance."""


class RowSample:
    """Priority sampling (Duffield, Lund and Thorup, 2007): a row's chance follows its trials."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random, self._offered, self._threshold = random, 0, 0.0
        self._capacity = SAMPLE_ROWS
        self._chunks: list[Chunk] = []
        self._draws: list[Array] = []
        """Each kept row's size, and its priority: the size over a uniform number."""

    def offer(self, chunk: Chunk, log_odds: Array) -> None:
        """A row is kept with the clicks that these log-odds expect, in place of its own."""
        sizes = chunk.trials * (1 + EARLY_ROWS / (self._offered + np.arange(1, len(chunk) + 1)))
        priorities = sizes / (1 - self._random.random(len(chunk)))
        chosen = np.flatnonzero(priorities > self._threshold)
        rows = chunk.take(chosen)
        self._chunks.append(replace(rows, clicks=rows.trials * sigmoid(log_odds[chosen])))
        self._draws.append(np.column_stack([sizes[chosen], priorities[chosen]]))
        if (keys := int(chunk.starts[-1] - chunk.starts[0])) and not self._offered:
            self._capacity = min(SAMPLE_ROWS, SAMPLE_KEYS * len(chunk) // keys)
        self._offered += len(chunk)
        if sum(map(len, self._chunks)) > 2 * self._capacity:
            self._trim()

    def move(self, moved: Array) -> None:
        """Renumber the weights."""
        self._chunks = [replace(rows, columns=moved[rows.columns]) for rows in self._chunks]

    def rows(self) -> Chunk:
        """Each row has the trials and the expected clicks of all the rows that it stands for."""
        self._trim()
        (rows,), (draws,) = self._chunks, self._draws
        stands_for = np.maximum(self._threshold / draws[:, 0], 1)
        return replace(rows, clicks=rows.clicks * stands_for, trials=rows.trials * stands_for)

    def _trim(self) -> None:
        draws = np.concatenate(self._draws)
        if len(draws) > self._capacity:
            self._threshold = np.partition(draws[:, 1], -self._capacity - 1)[-self._capacity - 1]
        kept = draws[:, 1] > self._threshold
        self._chunks, self._draws = [joined(self._chunks).take(kept)], [draws[kept]]
