"""The time that a log covers, which a few rows with wild clocks do not change."""

import math
from dataclasses import dataclass

import numpy as np

from clickrank.compiled import Array

DAY = 86_400
FEW_ROWS, FEW_SHARE, MOST_SHARE = 10, 0.01, 0.25
"""Rows are few if under the first number or the first share, and in any case under the second."""


@dataclass(frozen=True)
class Period:
    """Stretches of rows, with over a day of silence between them. Periods of batches add up."""

    firsts: Array
    lasts: Array
    rows: Array

    @classmethod
    def of(cls, times: Array | None) -> "Period":
        known = np.empty(0) if times is None else times[~np.isnan(times)]
        if len(known) and np.ptp(known) <= DAY:
            return cls(known.min(keepdims=True), known.max(keepdims=True), np.array([len(known)]))
        known.sort()
        return cls._joined(known, known, np.ones(len(known), np.int64))

    def __add__(self, other: "Period") -> "Period":
        firsts = np.append(self.firsts, other.firsts)
        order = np.argsort(firsts)
        lasts = np.maximum.accumulate(np.append(self.lasts, other.lasts)[order])
        return self._joined(firsts[order], lasts, np.append(self.rows, other.rows)[order])

    @property
    def first(self) -> float:
        """NaN without a time."""
        return _past_strays(self.firsts, self.rows)

    @property
    def last(self) -> float:
        """NaN without a time."""
        return _past_strays(self.lasts[::-1], self.rows[::-1])

    def covers(self, times: Array) -> Array:
        """Whether each time is neither missing nor wild."""
        return (times >= self.first) & (times <= self.last)

    @classmethod
    def _joined(cls, firsts: Array, lasts: Array, rows: Array) -> "Period":
        """Of stretches in order, those that lie close together become one."""
        if not len(rows):
            return cls(firsts, lasts, rows)
        starts = np.append(0, np.flatnonzero(firsts[1:] - lasts[:-1] > DAY) + 1)
        ends = np.append(starts[1:], len(rows)) - 1
        return cls(firsts[starts], lasts[ends], np.add.reduceat(rows, starts))


def _past_strays(times: Array, rows: Array) -> float:
    """The time of the first stretch at which the rows so far are more than a few."""
    if not len(rows):
        return math.nan
    few = min(max(FEW_ROWS, FEW_SHARE * rows.sum()), MOST_SHARE * rows.sum())
    return float(times[np.argmax(np.cumsum(rows) > few)])
