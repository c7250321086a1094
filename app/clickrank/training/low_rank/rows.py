"""The rows that the low-rank term learns from: the latest, as many as the memory plan allows."""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Encoder, Keys
from clickrank.features.table import find_all
from clickrank.logs import Batch
from clickrank.training.validation.holdout import Holdout

STEP_ROWS = 8192


class Part(NamedTuple):
    """Some rows of a batch. Most are never learnt from, so they are not copied until they are."""

    batch: Batch
    rows: Array

    @classmethod
    def of(cls, batch: Batch) -> "Part":
        return cls(batch, np.arange(len(batch)))


class LatestRows:
    """A watcher of a log, which keeps the last rows that are not held out."""

    def __init__(self, holdout: Holdout, most_bytes: float) -> None:
        self._holdout, self._room = holdout, most_bytes
        self.parts: deque[Part] = deque()

    def measure(self, batch: Batch) -> Part:
        return Part(batch, np.flatnonzero(~self._holdout.mask(batch)))

    def add(self, measured: Part) -> None:
        if len(measured.rows):
            self.parts.append(measured)
            self._room -= _bytes(measured.batch)
        while self._room < 0 and len(self.parts) > 1:
            self._room += _bytes(self.parts.popleft().batch)


class Rows(NamedTuple):
    """Row `r` has its left side's keys from `starts[2 * r]`, and its right's from the next."""

    starts: Array
    places: Array
    """Of each key, in an embedding."""
    values: Array
    clicks: Array
    trials: Array


class KeyedRows(NamedTuple):
    """Rows whose keys have no places yet."""

    keys: list[Keys]
    clicks: Array
    trials: Array

    @classmethod
    def latest(cls, encoder: Encoder, parts: Iterable[Part], most_keys: float) -> "KeyedRows":
        """The last rows of these parts, in their order, up to about so many keys."""
        keys, taken = [], []
        for rows in _backwards(list(parts)):
            keys.append(encoder.keys(encoder.cells(rows.columns, len(rows))))
            taken.append((rows.clicks, rows.trials))
            if (most_keys := most_keys - len(keys[-1].keys)) <= 0:
                break
        return cls(keys[::-1], *map(np.concatenate, zip(*taken[::-1], strict=True)))

    def counted(self) -> tuple[Array, Array]:
        """The distinct keys, and how often each occurs."""
        return np.unique(np.concatenate([each.keys for each in self.keys]), return_counts=True)

    def placed(self, index: Array, left_factors: int) -> Rows:
        """A key that the index lacks has the place of its factor's unseen keys."""
        starts, places, values, first = [], [], [], 0
        for row_starts, keys, factors, multipliers in self.keys:
            found = index["place"][find_all(index, keys)]
            places.append(np.where(found, found, factors))
            values.append(multipliers if len(multipliers) else np.ones(len(keys), np.float32))
            before = np.append(0, np.cumsum(factors < left_factors))[row_starts]
            middles = row_starts[:-1] + np.diff(before)
            starts.append(first + np.column_stack([row_starts[:-1], middles]).ravel())
            first += len(keys)
        arrays = map(np.concatenate, ([*starts, np.array([first])], places, values))
        return Rows(*arrays, self.clicks, self.trials)  # type: ignore[call-arg]


def _backwards(parts: list[Part]) -> Iterable[Batch]:
    for batch, rows in reversed(parts):
        for end in range(len(rows), 0, -STEP_ROWS):
            yield batch.take(rows[max(end - STEP_ROWS, 0) : end])


def _bytes(batch: Batch) -> int:
    arrays = (*batch.columns.values(), batch.clicks, batch.trials, batch.place)
    return sum(array.nbytes for array in arrays)
