"""Products with a sparse basis.

A basis is `start` (runs × rows) and `values` (runs × rows × width): each run of a row holds
`width` neighbouring columns. Indices are unsigned, which spares numba its check for negative ones.
"""

import numpy as np

from nlreg.kernels.jit import kernel
from nlreg.records import Floats, Ints


@kernel(reorder=True)
def add_cross(
    out: Floats,
    corner: int,
    start_a: Ints,
    values_a: Floats,
    start_b: Ints,
    values_b: Floats,
    weights: Floats,
) -> None:
    """Add A'WB to the block of `out` whose first element is at the flat position `corner`."""
    flat, stride, u = out.reshape(-1), out.shape[1], np.uint64
    for run_a in range(len(start_a)):
        for run_b in range(len(start_b)):
            first_a, a, first_b, b = (
                start_a[run_a],
                values_a[run_a],
                start_b[run_b],
                values_b[run_b],
            )
            if b.shape[1] == 4:
                for i in range(len(weights)):
                    w, at = weights[i], u(corner + first_a[i] * stride + first_b[i])
                    b0, b1, b2, b3 = w * b[i, 0], w * b[i, 1], w * b[i, 2], w * b[i, 3]
                    for k in range(a.shape[1]):
                        value = a[i, k]
                        flat[at] += value * b0
                        flat[at + u(1)] += value * b1
                        flat[at + u(2)] += value * b2
                        flat[at + u(3)] += value * b3
                        at += u(stride)
            else:
                for i in range(len(weights)):
                    w, at = weights[i] * b[i, 0], u(corner + first_a[i] * stride + first_b[i])
                    for k in range(a.shape[1]):
                        flat[at + u(k * stride)] += a[i, k] * w


@kernel(reorder=True)
def add_transposed(out: Floats, start: Ints, values: Floats, dense: Floats) -> None:
    """Add A'D to `out`."""
    for run in range(len(start)):
        first, a = start[run], values[run]
        if dense.shape[1] < 8:
            for j in range(dense.shape[1]):
                for i in range(len(dense)):
                    for k in range(a.shape[1]):
                        out[np.uint64(first[i] + k), j] += a[i, k] * dense[i, j]
        else:
            for i in range(len(dense)):
                for k in range(a.shape[1]):
                    row, value = np.uint64(first[i] + k), a[i, k]
                    for j in range(dense.shape[1]):
                        out[row, j] += value * dense[i, j]


@kernel(reorder=True)
def add_product(out: Floats, start: Ints, values: Floats, dense: Floats) -> None:
    """Add AD to `out`."""
    for run in range(len(start)):
        first, a, u = start[run], values[run], np.uint64
        if dense.shape[1] == 1 and a.shape[1] == 4:
            for i in range(len(out)):
                d = dense[u(first[i]) :]
                out[i, 0] += (
                    a[i, 0] * d[0, 0] + a[i, 1] * d[1, 0] + a[i, 2] * d[2, 0] + a[i, 3] * d[3, 0]
                )
        else:
            for i in range(len(out)):
                for k in range(a.shape[1]):
                    row, value = u(first[i] + k), a[i, k]
                    for j in range(dense.shape[1]):
                        out[i, j] += value * dense[row, j]
