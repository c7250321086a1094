"""Kernels over rows of eight floats, so that one instruction serves all the folds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from clickrank.compiled import Array, kernel, reordering_kernel

FOLDS = 4
LANES = 2 * FOLDS
FIRST_HALF, SECOND_HALF = np.s_[:, :FOLDS], np.s_[:, FOLDS:]
VECTOR = ir.VectorType(ir.FloatType(), LANES)


def lanes(rows: int) -> Array:
    return np.zeros((rows, LANES), np.float32)


def _lanewise(operation: Callable[..., Any]) -> Any:
    """An instruction `(out, i, a, j, b, k)`: row i of `out` becomes an operation on three rows.

    Rows count through a C-ordered array of any shape, and are never bounds-checked.
    """

    @intrinsic
    def apply(_typing: Any, out: Any, i: Any, a: Any, j: Any, b: Any, k: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def address(at: int) -> Any:
                data = context.make_array(signature.args[at])(context, builder, arguments[at]).data
                return builder.gep(builder.bitcast(data, VECTOR.as_pointer()), [arguments[at + 1]])

            rows = (builder.load(address(at), align=4) for at in (0, 2, 4))
            builder.store(operation(builder, *rows), address(0), align=4)
            return context.get_dummy_value()

        return types.void(out, types.intp, a, types.intp, b, types.intp), emit

    return apply


_add_product = _lanewise(lambda op, out, a, b: op.fadd(out, op.fmul(a, b)))
_sum = _lanewise(lambda op, _out, a, b: op.fadd(a, b))
_difference = _lanewise(lambda op, _out, a, b: op.fsub(a, b))
_share = _lanewise(lambda op, _out, a, b: op.fdiv(a, op.fadd(a, b)))
_over_sum = _lanewise(lambda op, out, a, b: op.fdiv(out, op.fadd(a, b)))


@kernel
def sum_by_key(keys: Array, rows: Array, first: Array, second: Array, size: int) -> Array:
    """For each key, the sums of two arrays over its rows: `[array, key, lane]`."""
    sums = np.zeros((2, size, LANES), np.float32)
    for at in range(len(keys)):
        key, row = keys[at], rows[at]
        _sum(sums, key, sums, key, first, row)
        _sum(sums, size + key, sums, size + key, second, row)
    return sums


@kernel
def spread(
    keys: Array, rows: Array, falls: Array, residuals: Array, curvatures: Array, margins: Array
) -> None:
    """As the keys' weights fall, so do their rows' margins, and the residuals rise."""
    for at in range(len(keys)):
        key, row = keys[at], rows[at]
        _add_product(residuals, row, falls, key, curvatures, row)
        _difference(margins, row, margins, row, falls, key)


@kernel
def share_out(sums: Array, weights: Array, penalty: float, levels: Array, size: int) -> Array:
    """By level, what is left of the keys' sums when their own weights have taken their share."""
    residuals, curvatures, left = sums[0], sums[1], np.zeros((2, size, LANES), np.float32)
    penalties, target, share = _filled(penalty), _filled(0.0), _filled(0.0)
    for key in range(len(weights)):
        _share(share, 0, penalties, 0, curvatures, key)
        _difference(target, 0, target, 0, target, 0)
        _add_product(target, 0, curvatures, key, weights, key)
        _sum(target, 0, target, 0, residuals, key)
        _add_product(left, levels[key], target, 0, share, 0)
        _add_product(left, size + levels[key], curvatures, key, share, 0)
    return left


@reordering_kernel
def solve_keys(
    sums: Array, weights: Array, penalty: float, levels: Array, means: Array
) -> tuple[Array, float]:
    """Set each key's weight to its level's mean plus its own; `sums[0]` becomes how far it fell.

    Returns each key's own weight times its adjoint, and the log-likelihood that all explain.
    """
    residuals, curvatures, penalties = sums[0], sums[1], _filled(penalty)
    before, products, worth = _filled(0.0), np.empty(len(weights)), 0.0
    for key in range(len(weights)):
        _difference(before, 0, weights, key, means, levels[key])
        _add_product(residuals, key, curvatures, key, before, 0)
        _over_sum(residuals, key, curvatures, key, penalties, 0)
        _sum(weights, key, residuals, key, means, levels[key])
        product = np.float32(0)
        for fold in range(FOLDS):
            product += residuals[key, fold] * residuals[key, FOLDS + fold]
            worth += curvatures[key, fold] * weights[key, fold] * weights[key, fold]
        products[key] = product
        _difference(residuals, key, before, 0, residuals, key)
    return products, worth / (2 * FOLDS)


@reordering_kernel
def held_out_gains(sums: Array, penalties: Array) -> Array:
    """For each of eight penalties, the held-out gain of one Newton step on the training sums.

    The first half of a key's lanes sums each fold's training rows, and the second its held rows.
    """
    residuals, curvatures = sums[0], sums[1]
    gains = np.zeros(LANES, np.float32)
    for key in range(len(residuals)):
        for fold in range(FOLDS):
            held, held_curvature = residuals[key, FOLDS + fold], curvatures[key, FOLDS + fold]
            residual, curvature = residuals[key, fold], curvatures[key, fold]
            if held_curvature > 0 and curvature > 0:
                for at in range(len(penalties)):
                    step = residual / (curvature + penalties[at])
                    gains[at] += step * (held - np.float32(0.5) * step * held_curvature)
    return gains


@reordering_kernel
def joint_gain(
    keys: Array, rows: Array, sums: Array, penalty: float, residuals: Array, curvatures: Array
) -> float:
    """The same for a list, whose items move a row together: at the best length for that step."""
    steps, penalties, moves = sums[0], _filled(penalty), np.zeros_like(residuals)
    for key in range(len(steps)):
        _over_sum(steps, key, sums[1], key, penalties, 0)
    for at in range(len(keys)):
        _sum(moves, rows[at], moves, rows[at], steps, keys[at])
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
    weights: Array,
    penalty: float,
    residuals: Array,
    curvatures: Array,
    margins: Array,
) -> tuple[Array, float]:
    """Solve for each key after the one before, since they share rows. Returns as `solve_keys`.

    Key k has `rows[starts[k]:starts[k + 1]]`.
    """
    penalties, fall, products, worth = _filled(penalty), _filled(0.0), np.empty(len(weights)), 0.0
    target, curvature = _filled(0.0), _filled(0.0)
    for key in range(len(weights)):
        _difference(target, 0, penalties, 0, penalties, 0)
        _difference(curvature, 0, penalties, 0, penalties, 0)
        for at in range(np.uint64(starts[key]), np.uint64(starts[key + 1])):
            _sum(target, 0, target, 0, residuals, rows[at])
            _sum(curvature, 0, curvature, 0, curvatures, rows[at])
        _add_product(target, 0, curvature, 0, weights, key)
        _over_sum(target, 0, curvature, 0, penalties, 0)
        _difference(fall, 0, weights, key, target, 0)
        _difference(weights, key, weights, key, fall, 0)
        for at in range(np.uint64(starts[key]), np.uint64(starts[key + 1])):
            _add_product(residuals, rows[at], fall, 0, curvatures, rows[at])
            _difference(margins, rows[at], margins, rows[at], fall, 0)
        product = np.float32(0)
        for fold in range(FOLDS):
            product += target[0, fold] * target[0, FOLDS + fold]
            worth += curvature[0, fold] * target[0, fold] * target[0, fold]
        products[key] = product
    return products, worth / (2 * FOLDS)


@kernel
def _filled(value: float) -> Array:
    return np.full((1, LANES), value, np.float32)
