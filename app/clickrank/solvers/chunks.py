"""Rows as the solvers see them: a design matrix X, with clicks out of trials.

The columns of X, and so the weights, are [intercept, dense columns, one-hot columns].
"""

from dataclasses import dataclass, field, replace

import numpy as np

from clickrank.compiled import Array, inlined, kernel, prefetch

NO_VALUES = np.empty(0, np.float32)
PREFETCH_ENTRIES = 160
"""How far ahead a weight is asked for: most of a pass would be spent waiting for memory."""


@dataclass(frozen=True)
class Chunk:
    starts: Array
    """int64[rows + 1]: row i has a 1 in each of `columns[starts[i] : starts[i + 1]]`."""
    columns: Array
    """uint32: indices into the weights."""
    dense: Array
    """float64[rows, slopes]"""
    clicks: Array
    trials: Array
    values: Array = field(default_factory=lambda: NO_VALUES)
    """float32: what stands in those columns, if not always 1."""

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def one_hot_start(self) -> int:
        return 1 + self.dense.shape[1]

    @property
    def optional_values(self) -> Array | None:
        """For kernels, which are compiled without the multiplications where this is None."""
        return self.values if len(self.values) else None

    def span(self, first: int, end: int) -> "Chunk":
        """A run of rows that shares this chunk's memory."""
        rest = (self.dense[first:end], self.clicks[first:end], self.trials[first:end])
        return Chunk(self.starts[first : end + 1], self.columns, *rest, self.values)

    def take(self, rows: Array) -> "Chunk":
        """A copy of the rows with these indices, or under this mask."""
        firsts, ends = self.starts[:-1][rows], self.starts[1:][rows]
        starts = np.concatenate(([0], np.cumsum(ends - firsts)))
        columns = np.empty(starts[-1], np.uint32)
        _copy_runs(self.columns, firsts, starts, columns)
        values = np.empty(len(columns) if len(self.values) else 0, np.float32)
        if len(values):
            _copy_runs(self.values.view(np.uint32), firsts, starts, values.view(np.uint32))
        return Chunk(
            starts, columns, self.dense[rows], self.clicks[rows], self.trials[rows], values
        )

    def squared(self, origin: Array | float) -> "Chunk":
        """With the square of every entry, the dense ones measured from `origin`."""
        first, end = self.starts[0], self.starts[-1]
        entries = self.starts - first, self.columns[first:end], (self.dense - origin) ** 2
        return Chunk(*entries, self.clicks, self.trials, self.values[first:end] ** 2)

    def measured_from(self, origin: Array | float) -> "Chunk":
        return replace(self, dense=self.dense - origin)


def joined(chunks: list[Chunk]) -> Chunk:
    lengths = np.concatenate([[0], *(np.diff(chunk.starts) for chunk in chunks)])
    return Chunk(
        starts=np.cumsum(lengths),
        columns=np.concatenate([c.columns[c.starts[0] : c.starts[-1]] for c in chunks]),
        dense=np.concatenate([chunk.dense for chunk in chunks]),
        clicks=np.concatenate([chunk.clicks for chunk in chunks]),
        trials=np.concatenate([chunk.trials for chunk in chunks]),
        values=np.concatenate([c.values[c.starts[0] : c.starts[-1]] for c in chunks]),
    )


def log_odds(chunk: Chunk, weights: Array) -> Array:
    """X w"""
    sums = np.full(len(chunk), weights[0])
    if chunk.dense.size:
        sums += chunk.dense @ weights[1 : chunk.one_hot_start]
    _gather(chunk.starts, chunk.columns, chunk.optional_values, weights, sums)
    return sums


def add_rows(total: Array, chunk: Chunk, factors: Array) -> None:
    """total += Xᵀ f"""
    total[0] += factors.sum()
    if chunk.dense.size:
        total[1 : chunk.one_hot_start] += factors @ chunk.dense
    _scatter(chunk.starts, chunk.columns, chunk.optional_values, factors, total)


def add_outer_products(total: Array, chunk: Chunk, factors: Array) -> None:
    """total += Xᵀ diag(f) X, in the lower triangle. The upper one is left undefined."""
    dense = np.column_stack((np.ones(len(chunk)), chunk.dense))
    scaled = dense * factors[:, None]
    total[: chunk.one_hot_start, : chunk.one_hot_start] += dense.T @ scaled
    if len(total) > chunk.one_hot_start:
        _scatter_pairs(chunk.starts, chunk.columns, chunk.optional_values, scaled, total)


@inlined
def entries_of(starts: Array, columns: Array, row: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """A row's first entry, its end, and how far ahead of its entries one may prefetch.

    They are unsigned, which spares numba a check for negative indices.
    """
    first, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
    return first, end, min(np.uint64(PREFETCH_ENTRIES), np.uint64(len(columns)) - end)


@kernel
def _gather(
    starts: Array, columns: Array, values: Array | None, weights: Array, sums: Array
) -> None:
    for row in range(len(sums)):
        first, end, ahead = entries_of(starts, columns, row)
        total = 0.0
        for entry in range(first, end):
            prefetch(weights, columns[entry + ahead])
            weight = weights[columns[entry]]
            total += weight if values is None else weight * values[entry]
        sums[row] += total


@kernel
def _scatter(
    starts: Array, columns: Array, values: Array | None, factors: Array, total: Array
) -> None:
    for row in range(len(factors)):
        first, end, ahead = entries_of(starts, columns, row)
        factor = factors[row]
        for entry in range(first, end):
            prefetch(total, columns[entry + ahead])
            total[columns[entry]] += factor if values is None else factor * values[entry]


@kernel
def _scatter_pairs(
    starts: Array, columns: Array, values: Array | None, scaled: Array, total: Array
) -> None:
    for row in range(len(scaled)):
        for entry in range(starts[row], starts[row + 1]):
            column, value = columns[entry], 1 if values is None else values[entry]
            for dense_column in range(scaled.shape[1]):
                total[column, dense_column] += value * scaled[row, dense_column]
            for other in range(starts[row], starts[row + 1]):
                product = value if values is None else value * values[other]
                total[column, columns[other]] += product * scaled[row, 0]


@kernel
def _copy_runs(source: Array, firsts: Array, starts: Array, target: Array) -> None:
    for row in range(len(firsts)):
        for offset in range(starts[row + 1] - starts[row]):
            target[np.uint64(starts[row] + offset)] = source[np.uint64(firsts[row] + offset)]
