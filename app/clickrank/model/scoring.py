"""What all scoring shares: the table of weights, the sigmoid, and the tally of faults."""

import numpy as np

from clickrank.compiled import Array, kernel, read_only
from clickrank.features.table import empty_table, insert

SLOT = np.dtype([("key", "<u8"), ("weight", "<f4"), ("deviation", "<f4")])
"""`deviation` is the weight's standard deviation, from which exploration draws."""

LOAD = 0.5
MISSED, UNSEEN = range(2)
"""The rows of a tally, which counts for each field the rows where it is missing or unseen."""


def weight_table(keys: Array, weights: Array, deviations: Array) -> Array:
    records = np.empty(len(keys), SLOT)
    records["key"], records["weight"], records["deviation"] = keys, weights, deviations
    table = empty_table(SLOT, len(keys), LOAD)
    insert(table, read_only(keys), records)
    return read_only(table)


@kernel
def sigmoid(log_odds: Array) -> Array:
    """1 / (1 + exp(-x)) for each of a vector, without overflow."""
    probabilities = np.empty(len(log_odds))
    for row in range(len(log_odds)):
        probabilities[row] = 1 / (1 + np.exp(min(-log_odds[row], 700.0)))
    return probabilities
