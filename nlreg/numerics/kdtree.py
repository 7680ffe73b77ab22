"""k-d trees (Friedman, Bentley and Finkel 1977), which put rows that are near each other together.

Each permutes an `order` of the rows by splitting ranges of it along one column. They differ in
where they cut and when they stop:

- `search_nodes` cuts at a mean, down to small leaves, for the search for nearest neighbours.
- `split_cells` cuts a box in the middle, until it is small enough.
- `order_in_runs` cuts near the median, into runs of one length.
"""

import math

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import greater, keep_rolled, lesser
from nlreg.records import Bools, Floats, Ints

LEAF = 16  # points in a leaf of a search tree, at most
FAN = 8  # children of its nodes, typically
MARGIN = 8  # its splits leave each side at least one point in this many

# A cut is moved off the middle by this share of the box's size, as rows on a grid may lie there.
OFF_MIDDLE = 1e-5


@kernel
def widest_axis(widths: Floats) -> int:
    """The first of the widest axes. Near ties count as ties, so that units do not decide them."""
    axis = 0
    for k in range(1, len(widths)):
        if widths[k] > widths[axis] * (1 + 1e-6):
            axis = k
    return axis


@kernel(inner=True)
def _partition(points: Floats, order: Ints, axis: int, cut: float) -> int:
    """Move to the front of `order` the points that are below the cut. Returns their number."""
    below = np.uint64(0)
    for i in range(np.uint64(len(order))):
        point = order[i]
        order[i], order[below] = order[below], point
        # A branch here would be mispredicted half of the time.
        below += np.uint64(points[np.uint64(point), np.uint64(axis)] < cut)
    return int(np.int64(below))


# ---- A search tree ----


@kernel(inner=True)
def _halve(points: Floats, order: Ints, first: int, last: int) -> int:
    """Split a range at the mean of the column that varies most in a sample. Returns the place."""
    step = (last - first) // (24 if last - first < 512 else 128) + 1
    most, cut, axis = -1.0, 0.0, int(np.int64(0))
    for j in range(points.shape[1]):
        origin, count, total, squares = points[order[first], j], 0, 0.0, 0.0
        for i in range(first, last, step):
            value = points[np.uint64(order[np.uint64(i)]), j] - origin
            count, total, squares = count + 1, total + value, squares + value * value
        if squares - total * total / count > most:
            most, cut, axis = squares - total * total / count, origin + total / count, j
    middle = first + _partition(points, order[first:last], axis, cut)
    # Boxes are measured, so any split is valid; this keeps the depth logarithmic.
    margin = (last - first) // MARGIN
    return lesser(greater(middle, first + margin), last - margin)


@kernel
def _fill_nodes(points: Floats, order: Ints, nodes: Ints, ends: Ints) -> int:
    """Permute `order` and fill `nodes`, which arrives as zeros. Returns the number of nodes."""
    nodes[0, 1] = len(order)
    node, count = 0, 1
    while node < count:
        first, last, largest = nodes[node, 0], nodes[node, 1], LEAF
        while largest * FAN < last - first:
            largest *= FAN
        if last - first > LEAF:
            nodes[node, 2], ends[0], top = count, last, 0
            while top >= 0:
                if ends[top] - first > largest:
                    ends[top + 1] = _halve(points, order, first, ends[top])
                    top += 1
                else:
                    nodes[count, 0], nodes[count, 1] = first, ends[top]
                    first, top, count = ends[top], top - 1, count + 1
            nodes[node, 3] = count
        node += 1
    return count


def search_nodes(points: Floats, order: Ints) -> Ints:
    """Permute `order`, and return the nodes of a tree with several levels of splits to a node.

    A node is a range of `order` and then a range of the nodes, its children, which is empty in a
    leaf. The root comes first, and every node before its children.
    """
    nodes = np.zeros((2 * len(order) // (LEAF // MARGIN) + 1, 4), np.int64)
    return nodes[: _fill_nodes(points, order, nodes, np.empty(FAN * MARGIN, np.int64))]


@kernel
def measure_boxes(points: Floats, nodes: Ints, low: Floats, high: Floats) -> None:
    """Fill the corners of each node's box. `points` are in the tree's order."""
    for node in range(len(nodes) - 1, -1, -1):
        for j in range(points.shape[1]):
            least, most = np.inf, -np.inf
            for i in range(np.uint64(nodes[node, 2]), np.uint64(nodes[node, 3])):
                keep_rolled()
                least, most = lesser(least, low[i, j]), greater(most, high[i, j])
            if not nodes[node, 3]:
                for i in range(np.uint64(nodes[node, 0]), np.uint64(nodes[node, 1])):
                    keep_rolled()
                    least, most = lesser(least, points[i, j]), greater(most, points[i, j])
            low[node, j], high[node, j] = least, most


# ---- Cells and runs, for local regression ----


@kernel(allocates=True)
def split_cells(
    x: Floats, reach: Floats, fewest: int, order: Ints, first: Bools, loose: Bools
) -> None:
    """Halve boxes until their rows lie within the least of their `reach` from the middle.

    `order` is permuted to put each cell's rows together, and `first` marks where cells begin.
    The rows of a cell with under `fewest` are `loose`.
    """
    n, d = x.shape
    middle, widths = np.empty(d), np.empty(d)
    start, stop = 0, n
    while start < n:
        rows = order[start:stop]
        for k in range(d):
            low = high = x[rows[0], k]
            for row in rows:
                low, high = min(low, x[row, k]), max(high, x[row, k])
            middle[k], widths[k] = (low + high) / 2, high - low
        farthest, allowed = 0.0, np.inf
        for row in rows:
            square = 0.0
            for k in range(d):
                square += (x[row, k] - middle[k]) ** 2
            farthest, allowed = max(farthest, square), min(allowed, reach[row])
        axis = widest_axis(widths)
        below = _partition(x, rows, axis, middle[axis] + OFF_MIDDLE * widths[axis])
        first[start] = True
        if len(rows) >= fewest and farthest > allowed**2 and 0 < below < len(rows):
            stop = start + below
            first[stop] = True
            continue
        loose[start:stop] = len(rows) < fewest or farthest > allowed**2
        start, stop = stop, stop + 1
        while stop < n and not first[stop]:
            stop += 1


def order_in_runs(x: Floats, length: int) -> Ints:
    """An order of the rows in which each run of this `length` is a leaf."""
    order, columns, pending = np.arange(len(x)), x.T.copy(), [(0, len(x))]
    while pending:
        start, stop = pending.pop()
        if stop - start > length:
            part, half = columns[:, start:stop], math.ceil((stop - start) / (2 * length)) * length
            moved = np.argpartition(part[widest_axis(np.ptp(part, axis=1))], half)
            part[:], order[start:stop] = part.take(moved, axis=1), order[start:stop][moved]
            pending += [(start, start + half), (start + half, stop)]
    return order
