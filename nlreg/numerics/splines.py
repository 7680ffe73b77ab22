"""Kernels for cubic splines: their knots, the interval of each row, and B-spline values."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats, Ints


@kernel(inline=True)
def _bucket(x: float, low: float, scale: float, last: float) -> np.uint32:
    place = (x - low) * scale
    return np.uint32(np.int32(min(place, last) if place > 0 else 0.0))


@kernel
def locate(edges: Floats, x: Floats, out: Ints) -> None:
    """The last edge at or below each x, or 0 if there is none.

    A table of equal buckets leaves only a few edges to search. Those are halved, level by level
    over many rows, so that no branch depends on the data.
    """
    last, low = 4 * min(len(edges), len(x)), edges[0]
    scale = last / (edges[-1] - low) if edges[-1] - low > 1e-290 else 0.0
    first = np.zeros(last + 2, np.int32)  # the last edge that lies in an earlier bucket
    for edge in edges[1:]:
        first[_bucket(edge, low, scale, last) + 1] += 1
    most = 0
    for at in range(1, len(first)):
        most = max(most, first[at])
        first[at] += first[at - 1]
    padded = np.full(len(edges) + most, np.nan)
    for at in range(len(edges)):
        padded[at] = edges[at]
    for begin in range(0, len(x), 1024):
        block, found, left = x[begin : begin + 1024], out[begin : begin + 1024], most + 1
        for i in range(len(block)):
            found[i] = first[_bucket(block[i], low, scale, last)]
        while left > 1:
            half = left // 2
            for i in range(len(block)):
                found[i] += half if padded[np.uint64(found[i] + half)] <= block[i] else 0
            left -= half


@kernel(reorder=True)
def add_to_bins(cells: Ints, scores: Floats, weights: Floats, sums: Floats) -> None:
    """Add each row's score and weight to the two `sums` of its cell."""
    for i in range(len(cells)):
        cell = np.uint32(cells[i])
        sums[cell, 0] += scores[i]
        sums[cell, 1] += weights[i]


@kernel(reorder=True)
def cubic_values(knots: Floats, x: Floats, start: Ints, out: Floats) -> None:
    """The B-splines start, ..., start + 3 at each x by de Boor's recurrence; linear outside."""
    low, high = knots[3], knots[-4]
    table = np.empty((len(knots) - 7, 12))  # an interval's six knots, and six reciprocal widths
    for j in range(len(table)):
        for k in range(6):
            table[j, k] = knots[j + 1 + k]
        for degree in range(1, 4):
            for r in range(degree):
                width = knots[j + 4 + r] - knots[j + 4 + r - degree]
                table[j, 6 + degree * (degree - 1) // 2 + r] = 1 / width
    for i in range(len(x)):
        at = np.uint64(start[i])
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


@kernel
def drop_repeats(ordered: Floats, tolerance: float) -> int:
    """Move to the front the values that exceed the last one kept by more than `tolerance`, and by
    more than a few units in their last place. Return their count."""
    count, kept = min(len(ordered), 1), ordered[0] if len(ordered) else 0.0
    for i in range(1, len(ordered)):
        value = ordered[i]
        ordered[np.uint64(count)] = value
        if value - kept > max(tolerance, 8e-16 * abs(value)):
            count, kept = count + 1, value
    return count


@kernel
def place_knots(distinct: Floats, out: Floats) -> int:
    """Values at even steps of rank plus distance, up to as many as `out` holds; and their count."""
    size = min(len(distinct), 100 * len(out))
    values, position = np.empty(size), np.zeros(size)
    width, stride = distinct[-1] - distinct[0], (len(distinct) - 1) / (size - 1)
    for i in range(size):
        values[i] = distinct[int(i * stride) if i < size - 1 else -1]
    for i in range(1, size):
        # A gap can hold only one knot however long it is, so it counts for no more than one.
        gap = min((values[i] - values[i - 1]) / width, 2 / len(out))
        position[i] = position[i - 1] + (gap + 1 / (size - 1))
    count, below = 0, 0
    for j in range(len(out)):
        goal = j * (position[-1] / (len(out) - 1))
        while below < size - 2 and position[below + 1] <= goal:
            below += 1
        step = position[below + 1] - position[below]
        knot = values[below + 1] if goal - position[below] >= 0.5001 * step else values[below]
        if stride > 1 and step < 0.5 / len(out):
            # A value between the two, so that a few rows more or fewer move the knot but little.
            place = (below + min((goal - position[below]) / step, 1.0)) * stride
            knot = distinct[min(int(place + 0.4999), len(distinct) - 1)]
        if count == 0 or knot > out[count - 1]:
            out[count] = knot
            count += 1
    return count


@kernel
def natural_splines(breaks: Floats, coefficients: Floats, root: Floats) -> None:
    """For the natural spline that is 1 at one break and 0 at the others, a column each: its
    B-spline coefficients, and a root of ∫f''² with the breaks scaled to [0, 1].

    The second derivatives at the inner breaks solve Rγ = Q'f, with R tridiagonal, and the integral
    is γ'Rγ (Green and Silverman 1994, section 2.1). Both outputs start as zeros.
    """
    k = len(breaks)
    h, second = np.zeros(k + 1), np.zeros((k, k))  # h[j] and h[j + 1] lie either side of break j
    for j in range(1, k):
        h[j] = (breaks[j] - breaks[j - 1]) / (breaks[-1] - breaks[0])
    pivot, beside = np.zeros(k), np.zeros(k)  # R's Cholesky factor
    for j in range(1, k - 1):
        pivot[j] = np.sqrt((h[j] + h[j + 1]) / 3 - beside[j] ** 2)
        beside[j + 1] = h[j + 1] / 6 / pivot[j]
        row = root[j - 1]
        row[j - 1], row[j], row[j + 1] = 1 / h[j], -1 / h[j] - 1 / h[j + 1], 1 / h[j + 1]
        for i in range(j + 2):
            row[i] = (row[i] - beside[j] * root[max(j - 2, 0), i]) / pivot[j]
    for j in range(k - 2, 0, -1):
        for i in range(k):
            second[j, i] = (root[j - 1, i] - beside[j + 1] * second[j + 1, i]) / pivot[j]
    coefficients[0, 0] = coefficients[-1, -1] = 1
    for j in range(k):
        # The slope at a break is taken from the longer interval beside it.
        other, gap = (j + 1, h[j + 1]) if h[j + 1] > h[j] else (j - 1, -h[j])
        shift, row = (h[j + 1] - h[j]) / 3, coefficients[j + 1]
        for i in range(k):
            curvature = shift * gap * (2 * second[j, i] + second[other, i])
            row[i] = -(curvature + h[j] * h[j + 1] * second[j, i]) / 6
        row[j] += 1 - shift / gap
        row[other] += shift / gap
