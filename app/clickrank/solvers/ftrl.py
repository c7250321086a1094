"""FTRL-Proximal (McMahan and others, 2013) in one pass over a stream of one-hot rows."""

import math

import numpy as np

from clickrank.compiled import Array, reordering_kernel
from clickrank.solvers.chunks import Chunk

Z, N, L2 = range(3)
LEARNING_RATE = 0.05
AHEAD = 128
"""Entries between the prefetch of a weight's state and its use."""


class Ftrl:
    def __init__(self, learning_rate: float | None = None, l1: float = 0.0) -> None:
        self._stiffness = np.float32(1 / (learning_rate or LEARNING_RATE))
        self._l1 = np.float32(l1)
        self._room = np.zeros((0, 4), np.float32)
        self.state = self._room

    def grow(self, l2: Array) -> None:
        """Append weights of zero, with these penalties. The first of all is the intercept."""
        size, grown = len(self.state), len(self.state) + len(l2)
        if grown > len(self._room):
            self._room = np.zeros((2 * grown, 4), np.float32)
            self._room[:size] = self.state
        self.state = self._room[:grown]
        self.state[size:, L2] = l2
        self.state[:1, L2] = 0

    def keep(self, indices: Array) -> None:
        """Keep only these weights, in this order."""
        kept = self.state[indices]
        self._room[len(kept) : len(self.state)] = 0
        self.state = self._room[: len(kept)]
        self.state[:] = kept

    def learn(self, chunk: Chunk) -> float:
        """Learn from each row in turn. Returns their summed loss, each from before its turn."""
        scratch = np.zeros((4, 1 + np.diff(chunk.starts).max(initial=0)), np.float32)
        rows = (chunk.starts, chunk.columns, chunk.clicks, chunk.trials)
        return _learn(*rows, self.state, self._stiffness, self._l1, *scratch)

    def weights(self) -> Array:
        z, l1 = self.state[:, Z], self._l1_of(np.arange(len(self.state)))
        return (np.clip(z, -l1, l1) - z) / self._precision(self.state)

    def assume(self, indices: Array, weights: Array, information: Array) -> None:
        """Make these the current weights, as sure as this much information makes them."""
        self.state[indices, N] = information
        pull = weights * self._precision(self.state[indices])
        self.state[indices, Z] = -pull - np.sign(weights) * self._l1_of(indices)

    def _l1_of(self, indices: Array) -> Array:
        return np.where(indices == 0, 0.0, float(self._l1))

    def _precision(self, state: Array) -> Array:
        return state[:, L2] + 1 + self._stiffness * np.sqrt(state[:, N])


@reordering_kernel
def _learn(starts, columns, clicks, trials, state, stiffness, l1, z, n, l2, w):  # type: ignore
    loss = 0.0
    for row in range(len(clicks)):
        first, count = starts[row], starts[row + 1] - starts[row]
        for k in range(count):
            column = columns[first + k]
            z[k], n[k], l2[k] = state[column, Z], state[column, N], state[column, L2]
        z[count], n[count], l2[count] = state[0, Z], state[0, N], 0
        total = 0.0
        for k in range(count + 1):
            kink = l1 if k < count else np.float32(0)
            w[k] = (min(max(z[k], -kink), kink) - z[k]) / (l2[k] + 1 + stiffness * np.sqrt(n[k]))
            total += w[k]
        g = trials[row] / (1 + math.exp(-total)) - clicks[row]
        loss += (
            trials[row] * (max(total, 0) + math.log1p(math.exp(-abs(total)))) - clicks[row] * total
        )
        for k in range(count + 1):
            column = columns[first + k] if k < count else np.uint32(0)
            state[column, N] = n[k] + g * g
            state[column, Z] = (
                z[k] + g - stiffness * (np.sqrt(state[column, N]) - np.sqrt(n[k])) * w[k]
            )
    return loss
