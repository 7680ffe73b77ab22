"""Passes over sorted rows that prepare for local fits: ties, radii, and moments by interval."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats, Ints


@kernel
def merge_ties(ascending: Floats, order: Ints, counts: Floats, group: Ints) -> int:
    """Move the distinct rows to the front, and count them. `order` says where each came from."""
    last = -1
    for i in range(len(order)):
        new = i == 0
        for k in range(ascending.shape[1]):
            new |= ascending[i, k] != ascending[last, k]
        if new:
            last += 1
        for k in range(ascending.shape[1]):
            ascending[last, k] = ascending[i, k]
        counts[last], group[order[i]] = 1.0 if new else counts[last] + 1, last
    return last + 1


@kernel(allocates=True)
def curve_radii(x: Floats, at: Floats, count: int) -> Floats:
    """The distance from each point to its neighbour of this rank among the ascending `x`.

    The neighbours are consecutive rows: the run whose middle is nearest, on either side.
    """
    radii = np.empty(len(at))
    for i in range(len(at)):
        t, low, high = at[i], 0, len(x) - count
        while high - low > 1:
            middle = (low + high) // 2
            if x[middle] + x[middle + count - 1] < 2 * t:
                low = middle
            else:
                high = middle
        radii[i] = min(
            max(t - x[low], x[low + count - 1] - t), max(t - x[high], x[high + count - 1] - t)
        )
    return radii


@kernel(reorder=True)
def interval_moments(starts: Ints, position: Floats, mass: Floats, out: Floats) -> None:
    """Sum `mass` over the intervals between `starts`, times powers 0 to 7 of `position`."""
    for interval in range(len(out)):
        m0 = m1 = m2 = m3 = m4 = m5 = m6 = m7 = 0.0
        for j in range(np.uint64(starts[interval]), np.uint64(starts[interval + 1])):
            u, square = position[j], position[j] * position[j]
            even = mass[j]
            m0, m1, even = m0 + even, m1 + even * u, even * square
            m2, m3, even = m2 + even, m3 + even * u, even * square
            m4, m5, even = m4 + even, m5 + even * u, even * square
            m6, m7 = m6 + even, m7 + even * u
        for k, moment in enumerate((m0, m1, m2, m3, m4, m5, m6, m7)):
            out[interval, k] = moment
