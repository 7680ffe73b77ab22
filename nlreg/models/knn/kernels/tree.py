"""A k-d tree (Friedman, Bentley and Finkel 1977), with several levels of splits to a node.

A row of `nodes` is a range of the points, and then a range of the nodes, its children, which is
empty in a leaf. The root comes first, and every node before its children.
"""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats, Ints

LEAF = 32  # points in a leaf, at most
FAN = 8  # children of a node, typically
MARGIN = 8  # a split leaves each side at least one point in this many


@kernel
def _halve(points: Floats, order: Ints, first: int, last: int) -> int:
    """Split a range at the mean of the column that varies most in a sample. Returns the place."""
    step = (last - first) // (24 if last - first < 512 else 128) + 1
    most, cut, axis = -1.0, 0.0, 0
    for j in range(points.shape[1]):
        origin, count, total, squares = points[order[first], j], 0, 0.0, 0.0
        for i in range(first, last, step):
            value = points[np.uint64(order[np.uint64(i)]), j] - origin
            count, total, squares = count + 1, total + value, squares + value * value
        if squares - total * total / count > most:
            most, cut, axis = squares - total * total / count, origin + total / count, j
    middle = np.uint64(first)
    for i in range(np.uint64(first), np.uint64(last)):
        point = order[i]
        order[i], order[middle] = order[middle], point
        middle += np.uint64(points[np.uint64(point), np.uint64(axis)] < cut)
    # Boxes are measured, so any split is valid; this keeps the depth logarithmic.
    margin = (last - first) // MARGIN
    return min(max(int(np.int64(middle)), first + margin), last - margin)


@kernel
def split(points: Floats, order: Ints, nodes: Ints) -> int:
    """Permute `order` and fill `nodes`, which arrives as zeros. Returns the number of nodes."""
    nodes[0, 1] = len(order)
    node, count, ends = 0, 1, np.empty(FAN * MARGIN, np.int64)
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


@kernel
def measure(points: Floats, nodes: Ints, low: Floats, high: Floats) -> None:
    """Fill the corners of each node's box. `points` are in the tree's order."""
    for node in range(len(nodes) - 1, -1, -1):
        for j in range(points.shape[1]):
            least, most = np.inf, -np.inf
            for i in range(np.uint64(nodes[node, 2]), np.uint64(nodes[node, 3])):
                least, most = min(least, low[i, j]), max(most, high[i, j])
            if not nodes[node, 3]:
                for i in range(np.uint64(nodes[node, 0]), np.uint64(nodes[node, 1])):
                    least, most = min(least, points[i, j]), max(most, points[i, j])
            low[node, j], high[node, j] = least, most
