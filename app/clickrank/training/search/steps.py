"""The kernels of one term's Newton step, from its keys' sums to their new weights."""

import numpy as np

from clickrank.compiled import Array, kernel, reordering_kernel
from clickrank.training.search.lanes import (
    FOLDS,
    LANES,
    add_product,
    difference_of,
    filled,
    lanes,
    over_sum,
    share_of,
    sum_of,
)


@kernel
def solve_term(
    sums: Array, weights: Array, penalty: float, levels: Array, basis: Array, stiffness: float
) -> tuple[Array, float, Array]:
    """Fit any curve, then `_solve_keys`. Also returns the products of the curve's parameters."""
    means, shared = lanes(basis.shape[1]), np.zeros(basis.shape[2])
    if len(shared):
        left = _share_out(sums, weights, penalty, levels, len(means))
        for fold in range(FOLDS):
            own = basis[min(fold, len(basis) - 1)]
            fitted = _fit_curve(own, left[0], left[1], fold, stiffness)
            for parameter in range(len(shared)):
                weight, adjoint = fitted[parameter, 0], fitted[parameter, 1]
                shared[parameter] += weight * adjoint
                for level in range(len(means)):
                    means[level, fold] += own[level, parameter] * weight
                    means[level, FOLDS + fold] += own[level, parameter] * adjoint
    products, worth = _solve_keys(sums, weights, penalty, levels, means)
    return products, worth, shared


@reordering_kernel
def _fit_curve(basis: Array, targets: Array, curvatures: Array, fold: int, penalty: float) -> Array:
    """One fold's `[parameter, weight or adjoint]`, by Gauss-Jordan on the normal equations."""
    size = basis.shape[1]
    system = np.zeros((size, size + 2))
    for row in range(size):
        system[row, row] = penalty
        for level in range(len(basis)):
            entry = basis[level, row]
            if entry != 0:
                factor = entry * curvatures[level, fold]
                for column in range(size):
                    system[row, column] += factor * basis[level, column]
                system[row, size] += entry * targets[level, fold]
                system[row, size + 1] += entry * targets[level, FOLDS + fold]
    for pivot in range(size):
        for row in range(size):
            factor = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
            for column in range(pivot, size + 2):
                system[row, column] -= factor * system[pivot, column]
    for row in range(size):
        system[row, size] /= system[row, row]
        system[row, size + 1] /= system[row, row]
    return system[:, size:]


@kernel
def _share_out(sums: Array, weights: Array, penalty: float, levels: Array, size: int) -> Array:
    """By level, what is left of the keys' sums when their own weights have taken their share."""
    residuals, curvatures, left = sums[0], sums[1], np.zeros((2, size, LANES), np.float32)
    penalties, target, share = filled(penalty), filled(0.0), filled(0.0)
    for key in range(len(weights)):
        share_of(share, 0, penalties, 0, curvatures, key)
        difference_of(target, 0, target, 0, target, 0)
        add_product(target, 0, curvatures, key, weights, key)
        sum_of(target, 0, target, 0, residuals, key)
        add_product(left, levels[key], target, 0, share, 0)
        add_product(left, size + levels[key], curvatures, key, share, 0)
    return left


@reordering_kernel
def _solve_keys(
    sums: Array, weights: Array, penalty: float, levels: Array, means: Array
) -> tuple[Array, float]:
    """Set each key's weight to its level's mean plus its own; `sums[0]` becomes how far it fell.

    Returns each key's own weight times its adjoint, and the log-likelihood that all explain.
    """
    residuals, curvatures, penalties = sums[0], sums[1], filled(penalty)
    before, products, worth = filled(0.0), np.empty(len(weights)), 0.0
    for key in range(len(weights)):
        difference_of(before, 0, weights, key, means, levels[key])
        add_product(residuals, key, curvatures, key, before, 0)
        over_sum(residuals, key, curvatures, key, penalties, 0)
        sum_of(weights, key, residuals, key, means, levels[key])
        product = np.float32(0)
        for fold in range(FOLDS):
            product += residuals[key, fold] * residuals[key, FOLDS + fold]
            worth += curvatures[key, fold] * weights[key, fold] * weights[key, fold]
        products[key] = product
        difference_of(residuals, key, before, 0, residuals, key)
    return products, worth / (2 * FOLDS)
