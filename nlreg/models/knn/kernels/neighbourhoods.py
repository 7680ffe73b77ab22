"""The weighted mean or median response over neighbourhoods, for several k from one search.

Training rows with equal predictors are one point: point s is rows starts[s] to starts[s + 1].
Copies of a row are stored once, with their number in `counts` and their total weight.
"""

import math

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import keep_rolled
from nlreg.numerics.shared import exp
from nlreg.records import Bools, Floats, Ints

INVERSE, TRIANGULAR, GAUSSIAN = range(3)
# Where an argument is None, numba does not compile the branches that would use it.
SHAPES = {"uniform": None, "inverse": INVERSE, "triangular": TRIANGULAR, "gaussian": GAUSSIAN}

# Squared distances within a ten-thousandth of the k-th are tied with it, as in caret.
TIED = math.sqrt(1 + 1e-4)


@kernel(allocates=True)
def running_weights(weights: Floats, starts: Ints) -> Floats:
    """Cumulative weights, begun afresh at each point to keep small weights from rounding away."""
    running = weights.copy()
    for point in range(len(starts) - 1):
        for row in range(starts[point] + 1, starts[point + 1]):
            running[row] += running[row - 1]
    return running


@kernel(inner=True)
def _place_after(y: Floats, first: int, last: int, value: float) -> int:
    """The first place from `first` to `last` where the ascending `y` exceeds `value`."""
    while first < last:
        middle = (first + last) >> 1
        if y[middle] <= value:
            first = middle + 1
        else:
            last = middle
    return first


@kernel(inner=True)
def _median(
    points: Ints,
    kernel_weights: Floats,
    starts: Ints,
    y: Floats,
    running: Floats,
    own: int,
    half: float,
    pivot: float,
) -> tuple[float, float]:
    """The weighted median twice, by bisection; or, at an exact half, the values either side.

    A point's responses are sorted and `running` holds their cumulative weights, so a point of
    many rows costs a binary search and not a pass.
    """
    low, high = -np.inf, np.inf
    while True:
        weight, below, above, least, most = 0.0, -np.inf, np.inf, np.inf, -np.inf
        for t in range(len(points)):
            if kernel_weights[t] > 0.0:
                first, last = starts[points[t]], starts[points[t] + 1]
                cut = _place_after(y, first, last, pivot)
                least, most = min(least, y[first]), max(most, y[last - 1])
                if cut > first:
                    weight += kernel_weights[t] * running[cut - 1]
                if first <= own < cut:
                    earlier = running[own - 1] if own > first else 0.0
                    weight -= kernel_weights[t] * (running[own] - earlier)
                before, after = cut - 1, cut
                if before == own:
                    before -= 1
                if after == own:
                    after += 1
                if before >= first:
                    below = max(below, y[before])
                if after < last:
                    above = min(above, y[after])
        if abs(weight - half) <= 1e-10 * half:
            return below, above
        if weight > half:
            low, high = max(low, least), below
        else:
            low, high = above, min(high, most)
        if not low < high:
            return (below, below) if weight > half else (above, above)
        pivot = 0.5 * (low + high)
        if not pivot < high:
            pivot = low


@kernel(inner=True)
def _nearest_share(
    points: Ints, kernel_weights: Floats, starts: Ints, y: Floats, running: Floats, value: float
) -> float:
    """The nearest point's share of the weight on the rows whose response is `value`."""
    weight, total = 0.0, 0.0
    for t in range(len(points) - 1, -1, -1):
        first, last = starts[points[t]], starts[points[t] + 1]
        start = stop = _place_after(y, first, last, value)
        if stop > first and y[stop - 1] == value:
            start = _place_after(y, first, stop, np.nextafter(value, -np.inf))
        before = running[start - 1] if start > first else 0.0
        weight = kernel_weights[t] * (running[stop - 1] - before) if stop > start else 0.0
        total += weight
    return weight / total if weight else 0.0


@kernel(inner=True)
def _weigh(near: Floats, out: Floats, shape: int, first: int, last: int, bandwidth: float) -> None:
    """Write the kernel's weights for the distances from `first` to `last`."""
    if shape == TRIANGULAR:
        for t in range(last):
            out[t] = 1.0 - near[t] / bandwidth
    elif shape == GAUSSIAN:
        for t in range(last):
            out[t] = exp(-2.0 * (near[t] / bandwidth) ** 2)
    else:
        for t in range(first, last):
            out[t] = near[0] / near[t] if near[t] > 0.0 else 1.0


@kernel
def average(
    distances: Floats,
    found: Ints,
    own: Ints,
    columns: Ints,
    ks: Ints,
    shape: int | None,
    starts: Ints,
    observed: Floats,
    weights: Floats,
    counts: Floats,
    sums: Floats,
    running: Floats | None,
    estimates: Floats,
    masses: Floats,
    leverages: Floats,
    by_rank: Floats,
    complete: Bools,
    points: Ints,
    scratch: Floats,
) -> None:
    """Fill `estimates` for each query and each of the ascending `ks`, leaving out its `own` row.

    `observed` has a row of responses for each column, and query i estimates `columns[i]`. `sums`
    holds each point's count, weight and weighted responses. The estimate is the mean or, given
    `running`, the median, and `masses` gets the total weight behind it.

    If `by_rank` has entries, the queries are training points and there is one k: it adds up the
    share of the kernel's weight on each rank, and `leverages` gets the estimate's derivative in the
    responses of the point's own rows. A query whose ties may go on beyond what was found is not
    `complete`, and adds nothing. `points` and the five rows of `scratch` are as wide as `found`.
    """
    width = distances.shape[1]
    everything = width == len(sums)
    near, kernel_weights = scratch[0], scratch[1]
    count, weight, total = scratch[2], scratch[3], scratch[4]
    for i in range(len(distances)):
        size, wanted = 0, np.uint64(columns[i] + 2)
        for t in range(width):
            keep_rolled()
            point, at = np.uint64(found[i, t]), np.uint64(size)
            rows, mass, response = sums[point, 0], sums[point, 1], sums[point, wanted]
            if own[i] >= 0 and starts[point] <= own[i] < starts[found[i, t] + 1]:
                rows, mass = rows - counts[own[i]], mass - weights[own[i]]
                response -= weights[own[i]] * observed[columns[i], own[i]]
            near[at], points[at], kernel_weights[at] = distances[i, t], point, 1.0
            count[at], weight[at], total[at] = rows, mass, response
            if rows > 0.0:
                size += 1

        reached, rows, end = 0, 0.0, 0
        summed, mass, response = 0, 0.0, 0.0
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
            if shape is not None:
                if shape != INVERSE:  # its weights do not change with k
                    summed, mass, response = 0, 0.0, 0.0
                _weigh(near, kernel_weights, shape, summed, end, bandwidth)
            for t in range(summed, end):
                keep_rolled()
                mass += kernel_weights[t] * weight[t]
                response += kernel_weights[t] * total[t]
            summed = end
            estimate, leverage = response / mass, weight[0] / mass
            if running is not None:
                neighbourhood = points[:end], kernel_weights, starts, observed[0], running
                lower, upper = _median(*neighbourhood, own[i], mass / 2, estimate)
                estimate = 0.5 * (lower + upper)
                if len(by_rank):
                    leverage = _nearest_share(*neighbourhood, lower) + _nearest_share(
                        *neighbourhood, upper
                    )
                    leverage /= 2
            estimates[i, column], masses[i, column], leverages[i] = estimate, mass, leverage

        if complete[i] and len(by_rank):
            mass, rank, beyond = 0.0, np.uint64(0), 0.0
            for t in range(end):
                keep_rolled()
                mass += kernel_weights[t] * count[t]
            unit, last = count[0] / mass, np.uint64(len(by_rank) - 1)
            for t in range(end):
                left = count[t]
                while left and rank < last:
                    keep_rolled()
                    by_rank[rank] += unit * kernel_weights[t]
                    left, rank = left - 1.0, rank + np.uint64(1)
                beyond += kernel_weights[t] * left
            by_rank[last] += unit * beyond
