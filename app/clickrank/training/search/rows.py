"""The rows of the search's model, as every fold sees them."""

from functools import partial

import numpy as np

from clickrank.compiled import Array, kernel
from clickrank.machine import brief_map
from clickrank.training.search.groups import Groups
from clickrank.training.search.lanes import LANES, add_product, difference_of, lanes, sum_of

FEWEST_HALVED_ROWS, ROWS_A_KEY = 50_000, 4
"""Two threads sum a half each where there are so many rows, and far fewer keys."""


class FoldRows:
    """The parabola that stands for each row's loss, and its log-odds: `[row, lane]`.

    A pass over the rows waits for memory, so one term's move is made in the next term's pass.
    """

    def __init__(self, margins: Array) -> None:
        self._arrays = lanes(len(margins)), lanes(len(margins)), lanes(len(margins))
        self._arrays[2][:] = margins
        self._one_group = Groups(np.zeros(len(margins), np.int32), np.empty(0, np.int32), 1)
        self._owed = self._nothing = self._one_group.keys, lanes(1)

    def __len__(self) -> int:
        return len(self._one_group.keys)

    def arrays(self) -> tuple[Array, Array, Array]:
        """The residuals, the curvatures and the margins."""
        if self._owed is not self._nothing:
            self.sums(self._one_group)
        return self._arrays

    def fall(self, keys: Array, falls: Array) -> None:
        """As the keys' weights fall, so do their rows' margins, and the residuals rise."""
        self.arrays()
        self._owed = keys, falls

    def sums(self, groups: Groups) -> Array:
        """Each key's residuals and curvatures: `[array, key, lane]`. Every row has one key."""
        sum_rows = partial(_move_and_sum, *self._owed, *self._arrays, groups.keys, groups.size)
        self._owed, rows = self._nothing, len(self)
        if rows < max(FEWEST_HALVED_ROWS, ROWS_A_KEY * groups.size):
            return sum_rows((0, rows))
        first, second = brief_map(sum_rows, [(0, rows // 2), (rows // 2, rows)])
        return np.add(first, second, out=first)


@kernel
def _move_and_sum(
    moved: Array,
    falls: Array,
    residuals: Array,
    curvatures: Array,
    margins: Array,
    keys: Array,
    size: int,
    span: tuple[int, int],
) -> Array:
    sums = np.zeros((2, size, LANES), np.float32)
    for row in range(span[0], span[1]):
        fallen, key = moved[np.uint64(row)], keys[np.uint64(row)]
        add_product(residuals, row, falls, fallen, curvatures, row)
        difference_of(margins, row, margins, row, falls, fallen)
        sum_of(sums, key, sums, key, residuals, row)
        sum_of(sums, size + key, sums, size + key, curvatures, row)
    return sums
