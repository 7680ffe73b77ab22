"""Kernels for cubic splines: the interval of each row, and B-spline values."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import keep_rolled
from nlreg.records import Floats, Ints


@kernel(inner=True)
def _bucket(x: float, low: float, scale: float, last: float) -> np.uint32:
    place = (x - low) * scale
    return np.uint32(np.int32(min(place, last) if place > 0 else 0.0))


def locate(edges: Floats, x: Floats, out: Ints) -> None:
    """The last edge at or below each x, or 0 if there is none."""
    first = np.zeros(4 * min(len(edges), len(x)) + 2, np.int32)
    _locate(edges, np.concatenate([edges, edges * np.nan]), first, x, out)


@kernel
def _locate(edges: Floats, padded: Floats, first: Ints, x: Floats, out: Ints) -> None:
    """A table of equal buckets leaves only a few edges to search. Those are halved, level by level
    over many rows, so that no branch depends on the data.

    `padded` is the edges and as many NaN. `first` arrives as zeros, and becomes the last edge that
    lies in an earlier bucket.
    """
    last, low, most = len(first) - 2.0, edges[0], 0
    scale = last / (edges[-1] - low) if edges[-1] - low > 1e-290 else 0.0
    for at in range(1, len(edges)):
        keep_rolled()
        first[_bucket(edges[at], low, scale, last) + 1] += 1
    for at in range(1, len(first)):
        keep_rolled()
        most = first[at] if first[at] > most else most
        first[at] += first[at - 1]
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


def interval_table(knots: Floats) -> Floats:
    """For each interval, the six knots about it, and the reciprocals of the widths of the one,
    two and three spans that hold it."""
    near = knots[np.arange(len(knots) - 7)[:, None] + np.arange(1, 7)]
    with np.errstate(divide="ignore"):
        return np.hstack([near, 1 / (near[:, [3, 3, 4, 3, 4, 5]] - near[:, [2, 1, 2, 0, 1, 2]])])


@kernel(reorder=True)
def cubic_values(table: Floats, x: Floats, start: Ints, out: Floats) -> None:
    """The B-splines start, ..., start + 3 at each x by de Boor's recurrence; linear outside.

    `table` is from `interval_table`.
    """
    low, high = table[0, 2], table[-1, 3]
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
    count, kept = (1, ordered[0]) if len(ordered) else (0, 0.0)
    for i in range(1, len(ordered)):
        value = ordered[i]
        ordered[np.uint64(count)] = value
        if value - kept > tolerance and value - kept > 8e-16 * abs(value):
            count, kept = count + 1, value
    return count
