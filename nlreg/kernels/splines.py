"""Cubic B-splines, four non-zeros a row."""

import numpy as np

from nlreg.kernels.jit import kernel
from nlreg.records import Floats, Ints


@kernel
def locate(edges: Floats, x: Floats, out: Ints) -> None:
    """The last edge at or below each x, or 0 if there is none.

    Few edges are simply counted, which vectorises. Many are halved, level by level over all the
    rows, so that no branch depends on the data.
    """
    for first in range(0, len(x), 1024):
        some, found, left = x[first : first + 1024], out[first : first + 1024], len(edges)
        for i in range(len(some)):
            found[i] = 0
        if left <= 64:
            for edge in edges[1:]:
                for i in range(len(some)):
                    found[i] += np.int32(edge <= some[i])
            continue
        while left > 1:
            half = left // 2
            for i in range(len(some)):
                found[i] += half * (edges[np.uint64(found[i] + half)] <= some[i])
            left -= half


@kernel(reorder=True)
def cubic_values(knots: Floats, x: Floats, start: Ints, out: Floats) -> None:
    """The B-splines start, ..., start + 3 at each x by de Boor's recurrence; linear outside."""
    low, high, u = knots[3], knots[-4], np.uint64
    table = np.empty((len(knots) - 7, 12))  # an interval's six knots, and six reciprocal widths
    for j in range(len(table)):
        for k in range(6):
            table[j, k] = knots[j + 1 + k]
        for degree in range(1, 4):
            for r in range(degree):
                width = knots[j + 4 + r] - knots[j + 4 + r - degree]
                table[j, 6 + degree * (degree - 1) // 2 + r] = 1 / width
    for i in range(len(x)):
        at = u(start[i])
        inside = min(max(x[i], low), high)
        beyond = 3 * (x[i] - inside)
        l3, l2, l1 = inside - table[at, 0], inside - table[at, 1], inside - table[at, 2]
        r1, r2, r3 = table[at, 3] - inside, table[at, 4] - inside, table[at, 5] - inside
        a, b = r1 * table[at, 6] * table[at, 7], l1 * table[at, 6] * table[at, 8]
        p, q, s = r1 * a * table[at, 9], (l2 * a + r2 * b) * table[at, 10], l1 * b * table[at, 11]
        out[i, 0] = (r1 - beyond) * p
        out[i, 1] = (l3 + beyond) * p + (r2 - beyond) * q
        out[i, 2] = (l2 + beyond) * q + (r3 - beyond) * s
        out[i, 3] = (l1 + beyond) * s
