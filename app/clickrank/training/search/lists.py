"""The folds' kernels for a list, a text or a vector, whose keys share rows and have values."""

import numpy as np

from clickrank.compiled import Array, kernel, reordering_kernel
from clickrank.training.search.lanes import (
    FOLDS,
    LANES,
    add_product,
    difference_of,
    filled,
    over_sum,
    product_of,
)


@kernel
def sum_by_item(
    keys: Array, rows: Array, values: Array, residuals: Array, curvatures: Array, size: int
) -> Array:
    """Each key's gradient and curvature, as `sum_by_key` gives them."""
    sums = np.zeros((2, size, LANES), np.float32)
    for at in range(len(keys)):
        add_product(sums, keys[at], residuals, rows[at], values[at], 0)
        add_product(sums, size + keys[at], curvatures, rows[at], values[at] * values[at], 0)
    return sums


@kernel
def row_sums(keys: Array, rows: Array, values: Array, weights: Array, count: int) -> Array:
    sums = np.zeros((count, LANES), np.float32)
    for at in range(len(keys)):
        add_product(sums, rows[at], weights, keys[at], values[at], 0)
    return sums


@reordering_kernel
def gain_of_moves(moves: Array, residuals: Array, curvatures: Array) -> float:
    """The held-out gain of moving the rows' log-odds so, or by the best fraction of that."""
    slope, curvature = 0.0, 1e-9
    for row in range(len(moves)):
        for fold in range(FOLDS):
            slope += moves[row, fold] * residuals[row, FOLDS + fold]
            curvature += moves[row, fold] ** 2 * curvatures[row, FOLDS + fold]
    length = max(0.0, min(slope / curvature, 1.0))
    return length * (slope - length * curvature / 2)


@reordering_kernel
def step_in_turn(
    starts: Array,
    rows: Array,
    values: Array,
    weights: Array,
    penalty: float,
    residuals: Array,
    curvatures: Array,
    margins: Array,
) -> tuple[Array, float]:
    """Solve for each key after the one before. Returns as `steps._solve_keys` does.

    Key k has the rows and values from `starts[k]` up to `starts[k + 1]`.
    """
    penalties, products, worth = filled(penalty), np.empty(len(weights)), 0.0
    target, curvature, fall, move = filled(0.0), filled(0.0), filled(0.0), filled(0.0)
    for key in range(len(weights)):
        difference_of(target, 0, penalties, 0, penalties, 0)
        difference_of(curvature, 0, penalties, 0, penalties, 0)
        for at in range(np.uint64(starts[key]), np.uint64(starts[key + 1])):
            add_product(target, 0, residuals, rows[at], values[at], 0)
            add_product(curvature, 0, curvatures, rows[at], values[at] * values[at], 0)
        add_product(target, 0, curvature, 0, weights, key)
        over_sum(target, 0, curvature, 0, penalties, 0)
        difference_of(fall, 0, weights, key, target, 0)
        difference_of(weights, key, weights, key, fall, 0)
        for at in range(np.uint64(starts[key]), np.uint64(starts[key + 1])):
            product_of(move, 0, fall, 0, values[at], 0)
            add_product(residuals, rows[at], move, 0, curvatures, rows[at])
            difference_of(margins, rows[at], margins, rows[at], move, 0)
        product = np.float32(0)
        for fold in range(FOLDS):
            product += target[0, fold] * target[0, FOLDS + fold]
            worth += curvature[0, fold] * target[0, fold] * target[0, fold]
        products[key] = product
    return products, worth / (2 * FOLDS)
