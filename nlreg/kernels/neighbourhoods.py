"""The weighted mean or median response over neighbourhoods, for several k from one search.

Training rows with equal predictors are one point: point s is rows starts[s] to starts[s + 1].
"""

import math

import numpy as np

from nlreg.kernels.jit import kernel
from nlreg.kernels.shared import exp
from nlreg.records import Bools, Floats, Ints

SHAPES = ("uniform", "inverse", "triangular", "gaussian")
UNIFORM, INVERSE, TRIANGULAR, GAUSSIAN = range(4)

# Squared distances within a ten-thousandth of the k-th are tied with it, as in caret.
TIED = math.sqrt(1 + 1e-4)


@kernel
def _median(
    points: Ints,
    closeness: Floats,
    own: int,
    starts: Ints,
    y: Floats,
    running: Floats,
    half: float,
    pivot: float,
) -> float:
    """The weighted median, by bisection; at an exact half, the mean of the values either side.

    A point's responses are sorted and `running` holds their cumulative weights, so a point of
    many rows costs a binary search and not a pass.
    """
    low, high = -np.inf, np.inf
    while True:
        weight, below, above, least, most = 0.0, -np.inf, np.inf, np.inf, -np.inf
        for t in range(len(points)):
            if closeness[t] > 0.0:
                first, last = starts[points[t]], starts[points[t] + 1]
                cut, stop = first, last
                while cut < stop:
                    middle = (cut + stop) >> 1
                    cut, stop = (middle + 1, stop) if y[middle] <= pivot else (cut, middle)
                least, most = min(least, y[first]), max(most, y[last - 1])
                if cut > first:
                    weight += closeness[t] * running[cut - 1]
                if first <= own < cut:
                    weight -= closeness[t] * (
                        running[own] - (running[own - 1] if own > first else 0.0)
                    )
                before, after = cut - 1 - (cut - 1 == own), cut + (cut == own)
                if before >= first:
                    below = max(below, y[before])
                if after < last:
                    above = min(above, y[after])
        if abs(weight - half) <= 1e-10 * half:
            return 0.5 * (below + above)
        low, high = (max(low, least), below) if weight > half else (above, min(high, most))
        if not low < high:
            return below if weight > half else above
        pivot = 0.5 * (low + high)
        pivot = pivot if pivot < high else low


@kernel(reorder=True)
def average(
    distances: Floats,
    found: Ints,
    own: Ints,
    ks: Ints,
    shape: int,
    starts: Ints,
    y: Floats,
    weights: Floats,
    sums: Floats,
    running: Floats,
    estimates: Floats,
    masses: Floats,
    by_rank: Floats,
    complete: Bools,
) -> None:
    """Fill `estimates` for each query and each of the ascending `ks`, leaving out its `own` row.

    `sums` holds each point's count, weight and weighted response. The estimate is the mean unless
    `running` has entries. For the last k, `masses` gets the neighbourhood's total weight and
    `by_rank`, if it has entries, adds up the share of the kernel's weight on each rank. A query
    whose ties may go on beyond what was found is not `complete`, and adds nothing.
    """
    width = distances.shape[1]
    everything = width == len(sums)
    near, closeness, points = np.empty(width), np.ones(width), np.empty(width, np.int64)
    count, weight, total = np.empty(width), np.empty(width), np.empty(width)
    for i in range(len(distances)):
        size = 0
        for t in range(width):
            point = found[i, t]
            near[size], points[size] = distances[i, t], point
            count[size], weight[size], total[size] = sums[point, 0], sums[point, 1], sums[point, 2]
            if own[i] >= 0 and starts[point] <= own[i] < starts[point + 1]:
                count[size] -= 1.0
                weight[size] -= weights[own[i]]
                total[size] -= weights[own[i]] * y[own[i]]
            size += count[size] > 0.0

        reached, rows, end = 0, 0.0, 0
        for column in range(len(ks)):
            while rows < ks[column] and reached < size:
                rows += count[reached]
                reached += 1
            while end < size and near[end] <= TIED * near[reached - 1]:
                end += 1
            complete[i] = end < size or everything
            if not complete[i]:
                break
            bandwidth = near[end] if end < size else 2.0 * near[end - 1] + 1e-300
            if shape == INVERSE:
                for t in range(end):
                    closeness[t] = near[0] / near[t] if near[t] > 0.0 else 1.0
            elif shape == TRIANGULAR:
                for t in range(end):
                    closeness[t] = 1.0 - near[t] / bandwidth
            elif shape == GAUSSIAN:
                for t in range(end):
                    closeness[t] = exp(-2.0 * (near[t] / bandwidth) ** 2)
            mass, response = 0.0, 0.0
            for t in range(end):
                mass += closeness[t] * weight[t]
                response += closeness[t] * total[t]
            estimate = response / mass
            if len(running):
                estimate = _median(
                    points[:end], closeness, own[i], starts, y, running, mass / 2, estimate
                )
            estimates[i, column], masses[i] = estimate, mass

        if complete[i] and len(by_rank):
            mass, rank = 0.0, 0
            for t in range(end):
                mass += closeness[t] * count[t]
            for t in range(end):
                ranked = min(int(count[t]), len(by_rank) - 1 - rank)
                for r in range(rank, rank + ranked):
                    by_rank[r] += sums[points[0], 0] * closeness[t] / mass
                rank += ranked
                by_rank[-1] += sums[points[0], 0] * (count[t] - ranked) * closeness[t] / mass
