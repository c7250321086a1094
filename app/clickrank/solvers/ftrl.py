"""FTRL-Proximal (McMahan and others, 2013) in one pass over a stream of one-hot rows.

Each weight is the minimum of  z w + precision w² / 2 + l1 |w|.  z sums its gradients, less the
proximal terms that keep it near its past values, and n sums their squares:

    precision = l2 + β + √n / rate + min(n, 100 √n)

The last term is not in the paper. As n estimates a weight's information, it makes the steps those
of Bayes' rule, which is what leaves the model calibrated when the pass ends.
"""

import math

import numpy as np

from clickrank.compiled import Array, inlined, prefetch, reordering_kernel
from clickrank.solvers.chunks import Chunk

Z, N, L2 = range(3)
"""The columns of the state. A fourth pads a weight's state to a quarter of a cache line."""

LEARNING_RATE = 0.5
BETA = np.float32(0.1)
SURE = np.float32(100)
"""Beyond this √n, steps shrink only as 1 / √n: they follow drift, and float32 can hold them."""
AHEAD = 96
"""Entries between the prefetch of a weight's state and its use."""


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
            self._room = np.zeros((2 * grown, 4), np.float32)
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

    def learn(self, chunk: Chunk) -> float:
        """Learn from each row in turn. Returns their summed loss, each from before its turn."""
        scratch = np.zeros((6, 1 + np.diff(chunk.starts).max(initial=0)), np.float32)
        scratch[0, 1:] = self._l1
        rows = (chunk.starts, chunk.columns, chunk.clicks, chunk.trials)
        return _learn(rows, self.state, self._stiffness, scratch)

    def weights(self) -> Array:
        z, l1 = self.state[:, Z], self._l1_of(np.arange(len(self.state)))
        return (np.clip(z, -l1, l1) - z) / self._precisions(self.state)

    def assume(self, indices: Array, weights: Array, information: Array) -> None:
        """Make these the current weights, as sure as this much information makes them."""
        self.state[indices, N] = information
        pull = weights * self._precisions(self.state[indices])
        self.state[indices, Z] = -pull - np.sign(weights) * self._l1_of(indices)

    def _l1_of(self, indices: Array) -> Array:
        return np.where(np.equal(indices, 0), 0.0, float(self._l1))

    def _precisions(self, state: Array) -> Array:
        return _precision.py_func(state[:, N], state[:, L2], self._stiffness)  # type: ignore[attr-defined]


@inlined
def _precision(n: Array, l2: Array, stiffness: float) -> Array:
    root = np.sqrt(n)
    return l2 + BETA + root * (stiffness + np.minimum(root, SURE))


@reordering_kernel
def _learn(rows: tuple[Array, ...], state: Array, stiffness: float, scratch: Array) -> float:
    """A row's state is copied side by side into `scratch`, so that its arithmetic vectorizes."""
    starts, columns, clicks, trials = rows
    l1, z, n, l2, precision, weights = (
        scratch[0],
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
        scratch[5],
    )
    loss, last = 0.0, np.uint64(len(columns) - 1)
    one = np.uint64(1)
    for row in range(len(clicks)):
        first, count = np.uint64(starts[row]), np.uint64(starts[row + 1] - starts[row])
        z[0], n[0] = state[0, Z], state[0, N]
        for k in range(count):
            prefetch(state, 4 * columns[min(first + k + np.uint64(AHEAD), last)])
            column = columns[first + k]
            z[k + one], n[k + one], l2[k + one] = (
                state[column, Z],
                state[column, N],
                state[column, L2],
            )
        log_odds = variance = np.float32(0)
        for k in range(count + one):
            precision[k] = _precision(n[k], l2[k], stiffness)
            inverse = np.float32(1) / precision[k]
            weights[k] = (min(max(z[k], -l1[k]), l1[k]) - z[k]) * inverse
            log_odds += weights[k]
            variance += inverse
        row_loss, gradient, square = _surprise(log_odds, variance, clicks[row], trials[row])
        loss += row_loss
        for k in range(count + one):
            n[k] += square
            z[k] += gradient - (_precision(n[k], l2[k], stiffness) - precision[k]) * weights[k]
        state[0, Z], state[0, N] = z[0], n[0]
        for k in range(count):
            column = columns[first + k]
            state[column, Z], state[column, N] = z[k + one], n[k + one]
    return loss


@inlined
def _surprise(
    log_odds: float, variance: float, clicks: float, trials: float
) -> tuple[float, np.float32, np.float32]:
    """A row's loss, its gradient, and the sum of its trials' squared gradients.

    The gradient is the one that holds after the step that it causes, so no step overshoots.
    """
    odds = math.exp(-abs(log_odds))
    loss = trials * (max(log_odds, 0) + math.log(1 + odds)) - clicks * log_odds
    p = (1 if log_odds > 0 else odds) / (1 + odds)
    if trials > 1:
        p = _settled_probability(log_odds, variance, clicks, trials)
    gradient, square = trials * p - clicks, clicks * (1 - p) ** 2 + (trials - clicks) * p**2
    damping = 1 + variance * trials * p * (1 - p)
    if trials > 1:  # Many trials of one row say much about the weights' sum, and little about each.
        return loss, np.float32(gradient), np.float32(square / damping)
    return loss, np.float32(gradient / damping), np.float32(square)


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
