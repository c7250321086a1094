"""A bounded random sample of a stream's rows, which stands for all of them."""

from dataclasses import replace

import numpy as np

from clickrank.compiled import Array
from clickrank.model.scoring import sigmoid
from clickrank.solvers.chunks import Chunk, joined

SAMPLE_ROWS = 50_000
EARLY_ROWS = 10_000
"""The stream's first predictions are far off, so about this many rows have a better chance."""


class RowSample:
    """Priority sampling (Duffield, Lund and Thorup, 2007): a row's chance follows its trials."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random, self._offered, self._threshold = random, 0, 0.0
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
        self._offered += len(chunk)
        if sum(map(len, self._chunks)) > 2 * SAMPLE_ROWS:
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
        if len(draws) > SAMPLE_ROWS:
            self._threshold = np.partition(draws[:, 1], -SAMPLE_ROWS - 1)[-SAMPLE_ROWS - 1]
        kept = draws[:, 1] > self._threshold
        self._chunks, self._draws = [joined(self._chunks).take(kept)], [draws[kept]]
