"""Rows of a log, as the columns that the encoder and the solvers take."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clickrank.logs.limits import check_text
from clickrank.values.cells import Floats, decoded


def random_stream(*seeds: int) -> np.random.Generator:
    """For picking rows. It differs from NumPy's for these seeds, which may have made the rows."""
    return np.random.default_rng(np.random.SeedSequence(seeds, spawn_key=(0xC11C,)))


@dataclass(frozen=True)
class Batch:
    columns: dict[str, Any]
    """Categories, texts and lists as Arrow text, plain or dictionary; numbers and times as
    `Floats`; vectors as single-precision `[row, dimension]`, NaN where one is missing."""
    clicks: Floats
    trials: Floats
    """Both weighted, and zero where no outcome is wanted."""
    place: Floats
    """How far through the log each row is, in [0, 1)."""
    skipped: Counter[str] = field(default_factory=Counter)
    raw: pa.Table | None = None

    def __len__(self) -> int:
        return len(self.place)

    def take(self, rows: NDArray[Any]) -> "Batch":
        """The rows at these indices, or where this mask is true."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        indices = pa.array(rows, pa.int64())
        return Batch(
            {name: _taken(column, rows, indices) for name, column in self.columns.items()},
            self.clicks[rows],
            self.trials[rows],
            self.place[rows],
            self.skipped,
            None if self.raw is None else self.raw.take(rows),
        )

    def thinned(self, share: float) -> "Batch":
        """About this share of the rows, picked at random but the same each time."""
        random = random_stream(*self.place[:1].view(np.uint64).tolist())
        return self if share >= 1 else self.take(random.random(len(self)) < share)

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        """One batch of all these rows. A column that some of them lack is missing there."""
        examples = {name: column for batch in batches for name, column in batch.columns.items()}
        columns = {
            name: _joined(name, [batch._column_like(name, example) for batch in batches])
            for name, example in examples.items()
        }
        raw = [batch.raw for batch in batches if batch.raw is not None]
        return Batch(
            columns,
            np.concatenate([batch.clicks for batch in batches]),
            np.concatenate([batch.trials for batch in batches]),
            np.concatenate([batch.place for batch in batches]),
            sum((batch.skipped for batch in batches), Counter()),
            pa.concat_tables(raw) if raw else None,
        )

    def _column_like(self, name: str, example: Any) -> Any:
        if name in self.columns:
            return self.columns[name]
        if isinstance(example, np.ndarray):
            return np.full((len(self), *example.shape[1:]), np.nan, example.dtype)
        return pa.nulls(len(self), pa.string())


def _taken(column: Any, rows: NDArray[Any], indices: pa.Array) -> Any:
    if isinstance(column, np.ndarray):
        return column.take(rows, axis=0)
    taken = pc.call_function("array_take", [column, indices])  # A third of the time of `take`.
    # A few rows must not keep all the texts of their batch in memory.
    is_wasteful = pa.types.is_dictionary(taken.type) and len(taken.dictionary) > len(taken)
    return decoded(taken) if is_wasteful else taken


def _joined(name: str, pieces: list[Any]) -> Any:
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    texts = [piece.cast(pa.string()) for piece in pieces]
    check_text(name, sum(piece.nbytes for piece in texts))
    return pa.concat_arrays(texts)
