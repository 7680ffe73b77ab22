"""Kernel values, from the matrix product that gives their arguments."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.shared import dot, exp, exp32
from nlreg.records import Floats, Ints

# Links from argument to value. A positive link is that power of the argument. As the exponential's
# is of another type, numba compiles only its loops for it.
Link = int | None
EXP, TANH = None, -1

# The product is taken in tiles that stay in a core's own cache.
TILE_ROWS, TILE_COLUMNS = 128, 256


@kernel(reorder=True)
def apply_link(values: Floats, link: Link) -> None:
    """Turn a vector of arguments into kernel values, in place."""
    if link is None:
        if values.itemsize == 4:
            for i in range(len(values)):
                values[i] = exp32(np.float32(values[i]))
        else:
            for i in range(len(values)):
                values[i] = exp(np.float64(values[i]))
    elif link == TANH:
        for i in range(len(values)):
            values[i] = 1.0 - 2.0 / (exp(2.0 * values[i]) + 1.0)
    elif link == 2:
        for i in range(len(values)):
            values[i] *= values[i]
    elif link == 3:
        for i in range(len(values)):
            values[i] *= values[i] * values[i]
    elif link > 3:
        for i in range(len(values)):
            values[i] **= link


@kernel
def link_and_mirror(matrix: Floats, first: int, last: int, link: Link) -> None:
    """Link rows first to last from column `first` on, and copy them across the diagonal."""
    for i in range(first, last):
        apply_link(matrix[i, first:], link)
    for j in range(last, len(matrix)):
        for i in range(np.uint64(first), np.uint64(last)):
            matrix[j, i] = matrix[i, j]


@kernel(reorder=True, allocates=True)
def shifted_expansion(
    arguments: Floats,
    starts: Ints,
    columns: Ints,
    shifts: Floats,
    constants: Floats,
    partners: Floats,
    coefficients: Floats,
    link: Link,
    out: Floats,
) -> None:
    """For each change c, write link(shifted arguments) · coefficients to out[c], where they shift.

    Row i shifts by constants[c, i], and by shifts[e, i] · partners[columns[e]] for each entry e
    from starts[c] to starts[c + 1].
    """
    shifted = np.empty(len(coefficients))
    for i in range(len(arguments)):
        for c in range(len(out)):
            touched = False
            for entry in range(starts[c], starts[c + 1]):
                shift, constant, partner = shifts[entry, i], constants[c, i], columns[entry]
                if shift != 0.0 and touched:
                    for j in range(len(shifted)):
                        shifted[j] += shift * partners[partner, j]
                elif shift != 0.0:
                    touched = True
                    for j in range(len(shifted)):
                        shifted[j] = arguments[i, j] + constant + shift * partners[partner, j]
            if touched:
                apply_link(shifted, link)
                out[c, i] = dot(shifted, coefficients)
