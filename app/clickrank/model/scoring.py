"""What all scoring shares: the table of weights, the sigmoid, and the tally of faults."""

import numpy as np

from clickrank.compiled import Array, kernel, read_only
from clickrank.features.table import empty_table, find_all, insert

SLOT = np.dtype([("key", "<u8"), ("weight", "<f4"), ("deviation", "<f4")])
"""`deviation` is the weight's standard deviation, from which exploration draws."""

LOAD, SPARE = 0.5, 0.02
"""The share of its slots that a table fills, and that it may fill beyond those."""
MISSED, UNSEEN = range(2)
"""The rows of a tally, which counts for each field the rows where it is missing or unseen."""


def weight_table(keys: Array, weights: Array, deviations: Array) -> Array:
    records = np.empty(len(keys), SLOT)
    records["key"], records["weight"], records["deviation"] = keys, weights, deviations
    table = empty_table(SLOT, len(keys), LOAD)
    insert(table, read_only(keys), records)
    return read_only(table)


def slots_of(table: Array, keys: Array) -> Array:
    """Each key's slot, which is empty if the table lacks the key."""
    return table[find_all(read_only(table), keys)]


def with_weights(table: Array, keys: Array, weights: Array) -> Array:
    """The table, with these weights for these keys and no deviation. The old one is used up."""
    records = np.zeros(len(keys), SLOT)
    records["key"], records["weight"] = keys, weights
    if len(keys) < SPARE * len(table):
        table = table.view()
        table.flags.writeable = True
    else:
        records = np.concatenate([table[table["key"] != 0], records])
        table = empty_table(SLOT, len(records), LOAD)
    insert(table, read_only(records["key"].copy()), records)
    return read_only(table)


@kernel
def sigmoid(log_odds: Array) -> Array:
    """1 / (1 + exp(-x)) for each of a vector, without overflow."""
    probabilities = np.empty(len(log_odds))
    for row in range(len(log_odds)):
        probabilities[row] = 1 / (1 + np.exp(min(-log_odds[row], 700.0)))
    return probabilities
