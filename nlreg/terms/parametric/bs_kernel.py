"""B-splines of any degree, as the dense columns that `bs` and `ns` put in a design."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats


@kernel(allocates=True)
def fill_bsplines(
    x: Floats, knots: Floats, degree: int, order: int, skip: int, out: Floats
) -> None:
    """Write the `order`-th derivatives of all but the first `skip` B-splines into zeroed `out`.

    This is the recurrence of de Boor (1972, J. Approx. Theory 6:50). `knots` repeats each end
    degree + 1 times. Beyond the ends, the outer polynomial pieces continue.
    """
    values = np.empty(degree + 1)
    last = len(knots) - degree - 2
    for row in range(len(x)):
        at = x[row]
        if np.isnan(at):
            for column in range(out.shape[1]):
                out[row, column] = at
            continue
        piece, size = degree, last - degree + 1
        while size > 1:
            half = size // 2
            if knots[piece + half] <= at:
                piece += half
            size -= half
        values[0] = 1.0
        for step in range(1, degree + 1):
            carried = 0.0
            for j in range(step):
                left, right = knots[piece + j + 1 - step], knots[piece + j + 1]
                share = values[j] / (right - left)
                if step > degree - order:
                    values[j], carried = carried - step * share, step * share
                else:
                    values[j], carried = carried + (right - at) * share, (at - left) * share
            values[step] = carried
        for j in range(degree + 1):
            column = piece - degree + j - skip
            if column >= 0:
                out[row, column] = values[j]
