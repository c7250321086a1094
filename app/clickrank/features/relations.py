"""Numbers that come from how two fields relate. A new relation is one function here."""

import numpy as np

from clickrank.compiled import Array, inlined, kernel

HOUR_SECONDS = 3600


@kernel
def relate(relation: int, left: Array, right: Array, items: Array) -> Array:
    """Each row's number, or NaN. A side with a single cell has it in every row."""
    numbers = np.empty(len(right) if len(left) == 1 else len(left))
    left_step, right_step = np.uint64(len(left) > 1), np.uint64(len(right) > 1)
    for row in range(len(numbers)):
        first, second = left[np.uint64(row) * left_step], right[np.uint64(row) * right_step]
        numbers[row] = _hours(first, second)
    return numbers


@inlined
def _hours(start: np.uint64, end: np.uint64) -> float:
    return (np.uint64(end).view(np.float64) - np.uint64(start).view(np.float64)) / HOUR_SECONDS
