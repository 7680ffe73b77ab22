"""Cubic B-splines, four non-zeros a row."""

import numpy as np

from nlreg.kernels.jit import kernel
from nlreg.records import Floats, Ints


@kernel
def locate(edges: Floats, x: Floats, out: Ints) -> None:
    """The last edge at or below each x, or 0 if there is none.

    The search goes level by level over all the rows, so that no branch depends on the data.
    """
    for i in range(len(x)):
        out[i] = 0
    left = len(edges)
    while left > 1:
        half = left // 2
        for i in range(len(x)):
            out[i] += half * (edges[np.uint64(out[i] + half)] <= x[i])
        left -= half


@kernel(reorder=True)
def cubic_values(knots: Floats, x: Floats, start: Ints, out: Floats) -> None:
    """The B-splines start, ..., start + 3 at each x by de Boor's recurrence; linear outside."""
    low, high = knots[3], knots[-4]
    inverse = np.empty((len(knots) - 7, 6))
    for j in range(len(inverse)):
        for degree in range(1, 4):
            for r in range(degree):
                width = knots[j + 4 + r] - knots[j + 4 + r - degree]
                inverse[j, degree * (degree - 1) // 2 + r] = 1 / width
    for i in range(len(x)):
        at = np.uint64(start[i])
        t, w = knots[at:], inverse[at]
        inside = min(max(x[i], low), high)
        beyond = 3 * (x[i] - inside)
        l1, l2, l3 = inside - t[3], inside - t[2], inside - t[1]
        r1, r2, r3 = t[4] - inside, t[5] - inside, t[6] - inside
        a, b = r1 * w[0] * w[1], l1 * w[0] * w[2]
        p, q, s = r1 * a * w[3], (l2 * a + r2 * b) * w[4], l1 * b * w[5]
        out[i, 0] = (r1 - beyond) * p
        out[i, 1] = (l3 + beyond) * p + (r2 - beyond) * q
        out[i, 2] = (l2 + beyond) * q + (r3 - beyond) * s
        out[i, 3] = (l1 + beyond) * s
