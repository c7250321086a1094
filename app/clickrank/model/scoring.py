"""The table of weights, and the kernel that sums a row's."""

import numpy as np

from clickrank.compiled import Array, kernel, read_only
from clickrank.features.table import empty_table, find_in_turn, insert

SLOT = np.dtype([("key", "<u8"), ("weight", "<f4"), ("deviation", "<f4")])
"""`deviation` is the weight's standard deviation, from which exploration draws."""

LOAD = 0.5


def weight_table(keys: Array, weights: Array, deviations: Array) -> Array:
    records = np.empty(len(keys), SLOT)
    records["key"], records["weight"], records["deviation"] = keys, weights, deviations
    table = empty_table(SLOT, len(keys), LOAD)
    insert(table, read_only(keys), records)
    return read_only(table)


@kernel
def add_weights(
    starts: Array,
    keys: Array,
    terms: Array,
    table: Array,
    unseen: Array,
    sums: Array,
    misses: Array,
) -> None:
    """Add each row's weights to `sums`, and count in `misses` each term's unseen keys."""
    for row in range(len(starts) - 1):
        total = 0.0
        for at in range(starts[row], starts[row + 1]):
            slot = table[find_in_turn(table, keys, at)]
            if slot["key"] != 0:
                total += slot["weight"]
            else:
                total += unseen[terms[at]]
                misses[terms[at]] += 1
        sums[row] += total


@kernel
def sigmoid(log_odds: Array) -> Array:
    """1 / (1 + exp(-x)) for each of a vector, without overflow."""
    probabilities = np.empty(len(log_odds))
    for row in range(len(log_odds)):
        probabilities[row] = 1 / (1 + np.exp(min(-log_odds[row], 700.0)))
    return probabilities
