"""FTRL-Proximal (McMahan and others, 2013) in one pass over a stream of one-hot rows.

Each weight is the minimum of  z w + precision w² / 2 + l1 |w|.  z sums its gradients, less the
proximal terms that keep it near its past values, and n sums their squares:

    precision = l2 + β + √n / rate + min(n, 100 √n)

The last term is not in the paper. As n estimates a weight's information, it makes the steps those
of Bayes' rule, which is what leaves the model calibrated when the pass ends.
"""

import math
from typing import Any

import numpy as np

from clickrank.compiled import Array, inlined, prefetch, reordering_kernel
from clickrank.solvers.chunks import Chunk, entries_of

Z, N, L2, RESIDUAL = range(4)
"""The columns of the state. The last sums predicted less actual clicks; no step reads it."""
STATE = np.dtype([(name, np.float32) for name in ("z", "n", "l2", "residual")], align=True)

LEARNING_RATE = 0.5
BETA = np.float32(0.1)
SURE = np.float32(100)
"""Beyond this √n, steps shrink only as 1 / √n: they follow drift, and float32 can hold them."""
NO_L1 = np.float32(0)
"""For the intercept."""
ONE = np.uint64(1)
"""Unsigned indices spare numba a check for negative ones."""


class Ftrl:
    """The state depends on the rows and their order, never on how they are cut into chunks."""

    def __init__(self, learning_rate: float | None = None, l1: float = 0.0) -> None:
        self._stiffness = np.float32(np.clip(1 / (learning_rate or LEARNING_RATE), 0, 1e20))
        self._l1 = np.float32(min(l1, 1e30))
        self.state = self._room = np.zeros((0, 4), np.float32)

    def grow(self, l2: Array) -> None:
        """Append weights of zero, with these penalties. The first of all is the intercept."""
        size, grown = len(self.state), len(self.state) + len(l2)
        if grown > len(self._room):
            self._room = np.zeros((4 * grown, 4), np.float32)  # Takes no memory until it is used.
            self._room[:size] = self.state
        self.state = self._room[:grown]
        self.state[size:, L2] = np.minimum(l2, 1e30)
        self.state[:1, L2] = 0

    def keep(self, indices: Array) -> None:
        """Keep only these weights, in this order."""
        kept = self.state[indices]
        self._room[len(kept) : len(self.state)] = 0
        self.state = self._room[: len(kept)]
        self.state[:] = kept

    def learn(self, chunk: Chunk) -> Array:
        """Learn from each row in turn. Returns their log-odds, each from before its turn."""
        width = 1 + np.diff(chunk.starts).max(initial=0)
        scratch = tuple(np.empty((4, width), np.float32))
        log_odds = np.empty(len(chunk))
        rows = (chunk.starts, chunk.columns, chunk.clicks, chunk.trials, log_odds)
        _learn(
            rows,
            chunk.optional_values,
            self.state.reshape(-1).view(STATE),
            self._stiffness,
            self._l1,
            scratch,
        )
        return log_odds

    def weights(self) -> Array:
        (z, n, l2, _), l1 = self.state.T, self._l1s()
        return (np.clip(z, -l1, l1) - z).astype(float) / precision(n, l2, self._stiffness)

    def assume(self, indices: Array, weights: Array, information: Array) -> None:
        """Make these the current weights, as sure as this much information makes them."""
        self.state[indices, N] = information
        (_, n, l2, _), l1 = self.state[indices].T, self._l1s()[indices]
        pull = weights * precision(n, l2, self._stiffness)
        self.state[indices, Z] = -pull - np.sign(weights) * l1

    def _l1s(self) -> Array:
        l1s = np.full(len(self.state), self._l1)
        l1s[:1] = 0
        return l1s


def precision(n: Any, l2: Any, stiffness: np.float32) -> Any:
    """Of one weight, or of an array of them. `stiffness` is 1 / rate."""
    root = np.sqrt(n)
    return l2 + BETA + root * (stiffness + np.minimum(root, SURE))


_precision = inlined(precision)


@inlined
def _pull(z: np.float32, l1: np.float32) -> np.float32:
    """A weight times its precision."""
    return min(max(z, -l1), l1) - z


@inlined
def _value(values: Array | None, first: np.uint64, k: int, count: np.uint64) -> np.float32:
    """Of a row's entry. The intercept follows its `count` others."""
    if values is None:
        return np.float32(1)
    return values[first + k] if k < count else np.float32(1)


@reordering_kernel
def _learn(
    rows: tuple[Array, ...],
    values: Array | None,
    states: Array,
    stiffness: np.float32,
    l1: np.float32,
    scratch: tuple[Array, ...],
) -> None:
    """A row's states are copied side by side, so that the arithmetic on them vectorizes."""
    starts, columns, clicks, trials, log_odds = rows
    z, n, l2, pulls = scratch
    intercept = states[0]
    for row in range(len(clicks)):
        first, end, ahead = entries_of(starts, columns, row)
        count = end - first
        for k in range(count):
            prefetch(states, columns[first + k + ahead])
            state = states[columns[first + k]]
            z[k], n[k], l2[k] = state.z, state.n, state.l2
        z[count], n[count], l2[count] = intercept.z, intercept.n, intercept.l2

        total: Any = np.float32(0)
        variance = total
        for k in range(count + ONE):
            inverse = np.float32(1) / _precision(n[k], l2[k], stiffness)
            pulls[k] = _pull(z[k], l1 if k < count else NO_L1)
            x = _value(values, first, k, count)
            total += x * pulls[k] * inverse
            variance += x * x * inverse
        log_odds[row] = total
        p = 1 / (1 + math.exp(-total))
        residual = np.float32(trials[row] * p - clicks[row])
        gradient, square = _surprise(total, p, variance, clicks[row], trials[row])

        for k in range(count + ONE):
            before = _precision(n[k], l2[k], stiffness)
            x = _value(values, first, k, count)
            n[k] += x * x * square
            proximal = _precision(n[k], l2[k], stiffness) - before
            z[k] += x * gradient - proximal * pulls[k] / before
        for k in range(count):
            state = states[columns[first + k]]
            state.z, state.n = z[k], n[k]
            state.residual += residual * _value(values, first, k, count)
        intercept.z, intercept.n = z[count], n[count]
        intercept.residual += residual


@inlined
def _surprise(
    log_odds: float, p: float, variance: float, clicks: float, trials: float
) -> tuple[np.float32, np.float32]:
    """A row's gradient, and the sum of its trials' squared gradients.

    The gradient is the one that holds after the step that it causes, so no step overshoots.
    """
    if trials > 1:
        p = _settled_probability(log_odds, variance, clicks, trials)
    gradient, square = trials * p - clicks, clicks * (1 - p) ** 2 + (trials - clicks) * p**2
    damping = 1 + variance * trials * p * (1 - p)
    if trials > 1:  # Many trials of one row say much about the weights' sum, and little about each.
        return np.float32(gradient), np.float32(square / damping)
    return np.float32(gradient / damping), np.float32(square)


@inlined
def _settled_probability(log_odds: float, variance: float, clicks: float, trials: float) -> float:
    """Solve  move = -variance (trials p - clicks),  where p = sigmoid(log_odds + move)."""
    move, reach, last_step = 0.0, 2.0, 0.0
    for _ in range(100):
        p = 1 / (1 + math.exp(-log_odds - move))
        step = -(move + variance * (trials * p - clicks)) / (1 + variance * trials * p * (1 - p))
        if abs(step) * max(1.0, variance * trials * p * (1 - p)) < 1e-4:
            break
        reach *= 0.5 if step * last_step < 0 else 1.0
        move, last_step = move + min(max(step, -reach), reach), step
    return p
