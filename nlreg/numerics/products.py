"""Products with a sparse basis.

A basis is `start` (runs × rows) and `values` (runs × rows × width): each run of a row holds
`width` neighbouring columns. Indices are unsigned, which spares numba its check for negative ones.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import keep_rolled
from nlreg.records import Floats, Ints


def _define_add_four(_: Any, out: Any, at: Any, times: Any, values: Any, row: Any) -> Any:
    """out.flat[at : at + 4] += times * values[row], as one instruction.

    numba vectorises loops only, and a loop of four is unrolled before it can.
    """

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)
        target, source = (
            context.make_array(signature.args[i])(context, builder, given[i]).data for i in (0, 3)
        )
        target = builder.bitcast(builder.gep(target, [given[1]]), four.as_pointer())
        source = builder.gep(builder.bitcast(source, four.as_pointer()), [given[4]])
        factor = ir.Constant(four, None)
        for lane in range(4):
            factor = builder.insert_element(factor, given[2], ir.IntType(32)(lane))
        product = builder.fmul(factor, builder.load(source, align=8), flags=["contract"])
        total = builder.fadd(builder.load(target, align=8), product, flags=["contract"])
        builder.store(total, target, align=8)

    return types.void(out, types.intp, types.float64, values, types.intp), generate


_add_four: Any = intrinsic(_define_add_four)


@kernel(reorder=True)
def add_cross(
    out: Floats,
    top: int,
    left: int,
    start_a: Ints,
    values_a: Floats,
    start_b: Ints,
    values_b: Floats,
    weights: Floats,
) -> None:
    """Add A'WB to the block of `out` that starts at the row `top` and the column `left`."""
    stride = out.shape[1]
    corner = top * stride + left
    for run_a in range(len(start_a)):
        for run_b in range(len(start_b)):
            first_a, a = start_a[run_a], values_a[run_a]
            first_b, b = start_b[run_b], values_b[run_b]
            if a.shape[1] == b.shape[1] == 4:
                for i in range(len(weights)):
                    w, at = weights[i], corner + first_a[i] * stride + first_b[i]
                    for k in range(4):
                        _add_four(out, at + k * stride, w * a[i, k], b, i)
                continue
            for i in range(len(weights)):
                w, at = weights[i], corner + first_a[i] * stride + first_b[i]
                if b.shape[1] == 4:
                    _add_four(out, at, w * a[i, 0], b, i)
                else:
                    row, column = top + first_a[i], np.uint64(left + first_b[i])
                    for k in range(a.shape[1]):
                        out[np.uint64(row + k), column] += w * a[i, k] * b[i, 0]


def add_transposed(out: Floats, start: Ints, values: Floats, dense: Floats) -> None:
    """Add A'D to `out`."""
    if values.shape[2] == 4 and dense.shape[1] < 16:
        _add_transposed_fours(out, np.zeros((*out.shape, 4)), start, values, dense)
    else:
        _add_transposed(out, start, values, dense)


@kernel(reorder=True)
def _add_transposed_fours(
    out: Floats, sums: Floats, start: Ints, values: Floats, dense: Floats
) -> None:
    """Each start has its own `sums`: a load that only partly overlaps the last store stalls."""
    width = dense.shape[1]
    for run in range(len(start)):
        first, a = start[run], values[run]
        if width == 1:
            for i in range(len(dense)):
                _add_four(sums, first[i] * 4, dense[i, 0], a, i)
            continue
        for i in range(len(dense)):
            at = first[i] * width * 4
            for j in range(width):
                _add_four(sums, at + 4 * j, dense[i, j], a, i)
    for row in range(len(out) - 3):
        for j in range(width):
            for k in range(4):
                keep_rolled()
                out[row + k, j] += sums[row, j, k]


@kernel(reorder=True)
def _add_transposed(out: Floats, start: Ints, values: Floats, dense: Floats) -> None:
    for run in range(len(start)):
        for i in range(len(dense)):
            for k in range(values.shape[2]):
                at, value = np.uint64(start[run, i] + k), values[run, i, k]
                for j in range(dense.shape[1]):
                    out[at, j] += value * dense[i, j]


@kernel(reorder=True)
def add_product(out: Floats, start: Ints, values: Floats, dense: Floats) -> None:
    """Add AD to `out`."""
    for run in range(len(start)):
        first, a = start[run], values[run]
        if dense.shape[1] == 1 and a.shape[1] == 4:
            for i in range(len(out)):
                d = dense[np.uint64(first[i]) :]
                out[i, 0] += (
                    a[i, 0] * d[0, 0] + a[i, 1] * d[1, 0] + a[i, 2] * d[2, 0] + a[i, 3] * d[3, 0]
                )
        else:
            for i in range(len(out)):
                for k in range(a.shape[1]):
                    row, value = np.uint64(first[i] + k), a[i, k]
                    for j in range(dense.shape[1]):
                        out[i, j] += value * dense[row, j]


@kernel(reorder=True)
def add_bilinear(
    out: Floats, start_a: Ints, values_a: Floats, start_b: Ints, values_b: Floats, matrix: Floats
) -> None:
    """Add a'Mb to `out`, for each row a of A and that row b of B."""
    for run_a in range(len(start_a)):
        for run_b in range(len(start_b)):
            first_a, a = start_a[run_a], values_a[run_a]
            first_b, b = start_b[run_b], values_b[run_b]
            for i in range(len(out)):
                total = 0.0
                for j in range(a.shape[1]):
                    row = np.uint64(first_a[i] + j)
                    for k in range(b.shape[1]):
                        total += a[i, j] * b[i, k] * matrix[row, np.uint64(first_b[i] + k)]
                out[i] += total
