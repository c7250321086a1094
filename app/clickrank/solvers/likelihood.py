"""The negative log-likelihood of logistic regression, and its derivatives.

With log-odds z = X w, probabilities p = sigmoid(z), and c clicks out of t trials in each row:

    loss     = Σ t log(1 + exp(z)) - c z
    gradient = Xᵀ (t p - c)
    Hessian  = Xᵀ diag(t p (1 - p)) X
"""

from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from typing import Protocol

import numpy as np

from clickrank.compiled import Array
from clickrank.machine import brief_map, threads
from clickrank.solvers.chunks import Chunk, add_outer_products, add_rows, log_odds

BLOCK_ROWS = 1 << 16
"""Rows handled at a time: their temporary arrays stay in the processor's cache."""
ENTRIES_PER_THREAD = 500_000
"""With less work than this, a thread costs more than it saves."""


@dataclass(frozen=True)
class Totals:
    rows: int = 0
    entries: int = 0
    """Cells of the design matrix that a pass reads."""
    clicks: float = 0.0
    trials: float = 0.0
    values: int = 0
    """Sparse entries that have a value, and are not simply 1."""

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class Likelihood(Protocol):
    """The summed log loss of some rows. Each method is a plain sum over them, and one pass.

    `origin` is taken from the dense columns before they are squared, which would otherwise
    round away the spread of a column that lies far from zero.
    """

    size: int
    slopes: int
    totals: Totals

    def loss_and_gradient(self, weights: Array) -> tuple[float, Array]: ...

    def hessian_product(self, weights: Array, direction: Array) -> Array: ...

    def hessian_diagonal(self, weights: Array, origin: Array | float = 0.0) -> Array: ...

    def hessian(self, weights: Array, origin: Array | float = 0.0) -> Array: ...


def row_terms(z: Array, clicks: Array, trials: Array) -> tuple[Array, Array, Array]:
    """Each row's loss, and its first and second derivatives in the log-odds `z`.

    All three come from the odds of the less likely outcome, which cannot overflow.
    """
    odds = np.exp(-np.abs(z))
    unlikely = odds / (1 + odds)
    upsets = np.where(z > 0, trials - clicks, clicks)
    losses = trials * np.log1p(odds) + upsets * np.abs(z)
    residuals = (trials * unlikely - upsets) * np.where(z > 0, -1.0, 1.0)
    return losses, residuals, trials * unlikely * (1 - unlikely)


class LocalRows:
    """The likelihood of chunks in this process. Each thread sums a fixed share of the rows."""

    def __init__(self, chunks: Iterable[Chunk], size: int) -> None:
        self.chunks = list(chunks)
        self.size = size
        self.slopes = self.chunks[0].dense.shape[1] if self.chunks else 0
        self.totals = sum(map(_totals, self.chunks), Totals())
        lanes = min(threads(), 1 + self.totals.entries // max(ENTRIES_PER_THREAD, size))
        self._lanes = _deal(self.chunks, lanes)
        self._curved_at = np.empty(0)

    def loss_and_gradient(self, weights: Array) -> tuple[float, Array]:
        def add(total: Array, block: _Block) -> None:
            rows = block.rows
            terms = row_terms(log_odds(rows, weights), rows.clicks, rows.trials)
            losses, residuals, block.curvature = terms
            block.loss = losses.sum()
            add_rows(total, rows, residuals)

        gradient = self._sum(add, self.size)
        self._curved_at = weights.copy()
        return float(sum(block.loss for lane in self._lanes for block in lane)), gradient

    def hessian_product(self, weights: Array, direction: Array) -> Array:
        def add(total: Array, block: _Block) -> None:
            add_rows(total, block.rows, block.curvature * log_odds(block.rows, direction))

        self._move_to(weights)
        return self._sum(add, self.size)

    def hessian_diagonal(self, weights: Array, origin: Array | float = 0.0) -> Array:
        def add(total: Array, block: _Block) -> None:
            add_rows(total, block.rows.squared(origin), block.curvature)

        self._move_to(weights)
        return self._sum(add, self.size)

    def hessian(self, weights: Array, origin: Array | float = 0.0) -> Array:
        def add(total: Array, block: _Block) -> None:
            add_outer_products(total, block.rows.measured_from(origin), block.curvature)

        self._move_to(weights)
        total = self._sum(add, self.size, self.size)
        return np.tril(total) + np.tril(total, -1).T

    def _move_to(self, weights: Array) -> None:
        """Solvers ask for many Hessian products at one point, so its curvature is kept."""
        if not np.array_equal(weights, self._curved_at):
            self.loss_and_gradient(weights)

    def _sum(self, add: Callable[[Array, "_Block"], None], *shape: int) -> Array:
        def sum_lane(lane: list[_Block]) -> Array:
            total = np.zeros(shape)
            with np.errstate(all="ignore"):  # A diverging solver is told by the result.
                for block in lane:
                    add(total, block)
            return total

        total, *others = brief_map(sum_lane, self._lanes)
        for other in others:
            total += other
        return total


@dataclass
class _Block:
    """Some rows, with their loss and curvature at the weights last seen."""

    rows: Chunk
    curvature: Array
    loss: float = 0.0


def _totals(chunk: Chunk) -> Totals:
    entries = int(chunk.starts[-1] - chunk.starts[0]) + len(chunk) * chunk.one_hot_start
    clicks, trials = float(chunk.clicks.sum()), float(chunk.trials.sum())
    return Totals(len(chunk), entries, clicks, trials, len(chunk.values))


def _deal(chunks: list[Chunk], count: int) -> list[list[_Block]]:
    """Cut the rows into blocks, and those into `count` runs of equally many rows."""
    lanes: list[list[_Block]] = [[] for _ in range(count)]
    share, dealt = sum(map(len, chunks)) // count + 1, 0
    for chunk in chunks:
        first = 0
        while first < len(chunk):
            rows = chunk.span(first, first + min(BLOCK_ROWS, share - dealt % share))
            lanes[dealt // share].append(_Block(rows, np.empty(0)))
            first, dealt = first + len(rows), dealt + len(rows)
    return lanes
