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
FIRST_HALF = np.s_[:, :FOLDS]
VECTOR, INDEX = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


@kernel
def lanes(rows: int) -> Array:
    """Zeros. Unlike NumPy, numba aligns them so that no row straddles two cache lines."""
    return np.zeros((rows, LANES), np.float32)


def _lanewise(operation: Callable[..., Any]) -> Any:
    """An instruction `(out, i, a, j, b, k)`: row i of `out` becomes an operation on three rows.

    Rows count through a C-ordered array of any shape, and are never bounds-checked.
    `b` may also be a single float, which then fills every lane.
    """

    @intrinsic
    def apply(_typing: Any, out: Any, i: Any, a: Any, j: Any, b: Any, k: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            def address(at: int) -> Any:
                data = context.make_array(signature.args[at])(context, builder, arguments[at]).data
                return builder.gep(builder.bitcast(data, VECTOR.as_pointer()), [arguments[at + 1]])

            rows = [builder.load(address(at), align=4) for at in (0, 2)]
            if b == types.float32:
                first = ir.Constant(ir.VectorType(INDEX, LANES), None)
                single = builder.insert_element(ir.Constant(VECTOR, None), arguments[4], INDEX(0))
                rows.append(builder.shuffle_vector(single, single, first))
            else:
                rows.append(builder.load(address(4), align=4))
            builder.store(operation(builder, *rows), address(0), align=4)
            return context.get_dummy_value()

        return types.void(out, types.intp, a, types.intp, b, types.intp), emit

    return apply


add_product = _lanewise(lambda op, out, a, b: op.fadd(out, op.fmul(a, b)))
product_of = _lanewise(lambda op, _out, a, b: op.fmul(a, b))
sum_of = _lanewise(lambda op, _out, a, b: op.fadd(a, b))
difference_of = _lanewise(lambda op, _out, a, b: op.fsub(a, b))
share_of = _lanewise(lambda op, _out, a, b: op.fdiv(a, op.fadd(a, b)))
over_sum = _lanewise(lambda op, out, a, b: op.fdiv(out, op.fadd(a, b)))


@kernel
def sum_by_key(keys: Array, first: Array, second: Array, size: int) -> tuple[Array, Array]:
    """The sums of two arrays over each key's rows, `[array, key, lane]`, and the rows' counts."""
    sums, counts = np.zeros((2, size, LANES), np.float32), np.zeros(size, np.int32)
    for row, key in enumerate(keys):
        sum_of(sums, key, sums, key, first, row)
        sum_of(sums, size + key, sums, size + key, second, row)
        counts[np.uint64(key)] += 1
    return sums, counts


@kernel
def sum_by_count(counts: Array, sums: Array, levels: Array) -> Array:
    """The keys' sums, added up by the level that their count has."""
    size = levels[-1] + 1
    by_level = np.zeros((2, size, LANES), np.float32)
    for key in range(len(counts)):
        level = levels[np.uint64(min(counts[key], len(levels) - 1))]
        sum_of(by_level, level, by_level, level, sums, key)
        sum_of(by_level, size + level, by_level, size + level, sums, len(counts) + key)
    return by_level


@reordering_kernel
def held_out_gains(sums: Array, penalties: Array) -> Array:
    """For each of eight penalties, the held-out gain of one Newton step on the training sums.

    The first half of a key's lanes sums each fold's training rows, and the second its held rows.
    """
    residuals, curvatures = sums[0], sums[1]
    ones = filled(1.0)
    step, slope, gains = filled(0.0), filled(0.0), filled(0.0)
    for key in range(len(residuals)):
        folds = 0
        for fold in range(FOLDS):
            folds += (curvatures[key, FOLDS + fold] > 0) & (curvatures[key, fold] > 0)
        for fold in range(FOLDS if folds else 0):  # Most keys of a large cross have one row.
            product_of(step, 0, ones, 0, residuals[key, fold], 0)
            over_sum(step, 0, penalties, 0, curvatures[key, fold], 0)
            product_of(slope, 0, ones, 0, residuals[key, FOLDS + fold], 0)
            add_product(slope, 0, step, 0, np.float32(-0.5) * curvatures[key, FOLDS + fold], 0)
            add_product(gains, 0, step, 0, slope, 0)
    return gains[0]


@kernel
def filled(value: float) -> Array:
    return np.full((1, LANES), value, np.float32)
