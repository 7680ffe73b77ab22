"""Indexes of distinct points that find a query's nearest: a tree, or a blocked product."""

import math
from collections.abc import Callable

import numpy as np

from nlreg.kernels import neighbours
from nlreg.kernels.threads import blocks, map_threads
from nlreg.records import Floats, Ints

# The distances to, and the numbers of, each query's nearest points, nearest first.
Found = tuple[Floats, Ints]
# Takes the positions of some queries, and how many points to find for each.
Search = Callable[[Ints, int], Found]


def _run(
    search: Callable[..., None], arguments: tuple, shape: tuple[int, int], points: int, power: float
) -> Found:
    """Call a search for a `shape` of queries by neighbours, whose scores are distanceᵖᵒʷᵉʳ."""
    keys, mask = np.full(shape, np.inf).view(np.int64), (1 << points.bit_length()) - 1
    search(*arguments, keys, mask)
    keys.sort(axis=1)
    return (keys & ~mask).view(np.float64) ** (1 / power), keys & mask


def is_wide(points: int, dimensions: float) -> bool:
    """Whether a tree would have to open so many of its leaves that it saves nothing."""
    return dimensions > max(8, 0.6 * math.log2(points))


def binary_tree(points: Floats) -> tuple[Ints, Ints, Floats]:
    """The `order`, `nodes` and `boxes` of `build_tree`. Near points are together in the order."""
    n, dimensions = points.shape
    # A split leaves each side an eighth, so no leaf is smaller than an eighth of LEAF.
    room = 2 * (8 * n // neighbours.LEAF) + 1
    order = np.arange(n, dtype=np.int64)
    nodes, boxes = np.zeros((room, 3), np.int64), np.empty((room, dimensions, 2))
    count = neighbours.build_tree(points, order, nodes, boxes)
    return order, nodes[:count], boxes[:count]


def _widen(nodes: Ints) -> tuple[list[Ints], Ints]:
    """The nodes that stay, level by level upward, if each takes up to LEAF of the level below.

    Also returns the range of each one's children. A vector measures them all at once.
    """
    parents = np.flatnonzero(nodes[:, 2])
    levels: list[Ints] = []
    spans, children, below = nodes[:, :2], [], 0
    while not levels or len(levels[-1]) > 1:
        fits = spans[:, 1] - spans[:, 0] <= neighbours.LEAF
        left = nodes[parents[fits[parents]], 2]
        fits[left] = fits[left + 1] = False  # the largest that fit
        level = np.flatnonzero(fits)
        level = level[np.argsort(nodes[level, 0])]
        children.append(below + spans[level])
        below = sum(each.size for each in levels)
        levels.append(level)
        spans = np.searchsorted(nodes[level, 0], nodes[:, :2])
    return levels, np.concatenate(children)


def _transposed(x: Floats) -> Floats:
    """With LEAF to spare at the end of the last axis."""
    padded = np.zeros((*x.T.shape[:-1], len(x) + neighbours.LEAF))
    padded[..., : len(x)] = x.T
    return padded


class Tree:
    """A k-d tree, for any p. `order` is how it rearranged the points."""

    def __init__(self, points: Floats, p: float, wide: bool):
        self.order, nodes, boxes = binary_tree(points)
        levels, children = _widen(nodes)
        self.points, self.p = points.take(self.order, axis=0), p
        boxes = _transposed(boxes[np.concatenate(levels)])
        self._tree = _transposed(self.points), children, boxes, len(levels) - 1
        self.block = 32 if wide else 2048

    def nearest(self, queries: Floats, width: int) -> Found:
        arguments = self.points, *self._tree, self.p, queries
        shape, power = (len(queries), width), 2 if 1 < self.p <= 2 else 1
        return _run(neighbours.search_tree, arguments, shape, len(self.points), power)


class Product:
    """Euclidean search of every point, by ‖q − u‖² = ‖q‖² + ‖u‖² − 2q'u in single precision."""

    block = 192

    def __init__(self, points: Floats):
        n, dimensions = points.shape
        self.points, self.order = points, np.arange(n)
        self.centre = points[:1000].mean(axis=0)
        centred = points - self.centre
        squares = np.vecdot(centred, centred)
        self.unit = math.sqrt(squares.max()) or 1.0
        # Shrinking the squared lengths by the product's worst rounding makes it a lower bound.
        self.shrink = 1 - (2 * dimensions + 16) * float(np.finfo(np.float32).eps)
        self.screen = np.zeros((n + -n % neighbours.TILE, dimensions + 1), np.float32)
        np.multiply(centred, -2 / self.unit, out=self.screen[:n, :-1], casting="same_kind")
        self.screen[:n, -1] = self.shrink * squares / self.unit**2

    def nearest(self, queries: Floats, width: int) -> Found:
        centred = (queries - self.centre) / self.unit
        probes = np.ones((len(queries), centred.shape[1] + 1), np.float32)
        with np.errstate(over="ignore"):
            probes[:, :-1] = centred
        # The small constant covers products that underflow.
        lengths = self.shrink * np.vecdot(centred, centred) - 1e-30
        arguments = self.points, self.screen, queries, probes, lengths, self.unit
        return _run(
            neighbours.search_product, arguments, (len(queries), width), len(self.points), 2
        )


def build_index(points: Floats, p: float, wide: bool) -> Tree | Product:
    return Product(points) if p == 2 and wide else Tree(points, p, wide)


def varying_search(points: Floats, p: float, queries: Floats) -> Callable[[Ints, Floats], Search]:
    """Searches for `queries` with some columns replaced, at a cost free of the other columns."""
    columns = np.ascontiguousarray(points.T)
    totals = np.zeros((len(queries), len(points)))
    ranked = np.empty(totals.shape, np.int64)
    low, high = columns.min(axis=1), columns.max(axis=1)

    def rank(rows: slice) -> None:
        neighbours.sum_powers(columns, p, queries[rows], totals[rows])
        ranked[rows] = totals[rows].argsort(axis=1)
        totals[rows] = np.take_along_axis(totals[rows], ranked[rows], axis=1)

    map_threads(rank, blocks(len(queries), 16))

    def replacing(changed: Ints, values: Floats) -> Search:
        old, new = queries.take(changed, axis=1), np.ascontiguousarray(values)
        # A distance falls by no more than the move, and its power falls most where it is longest.
        longest = np.maximum(old - low[changed], high[changed] - old)
        left = np.maximum(longest - np.abs(new - old), 0) if p >= 1 else 0
        change = columns[changed], p, old, new, (longest**p - left**p).sum(axis=1)

        def search(rows: Ints, width: int) -> Found:
            arguments = totals, ranked, *change, rows
            return _run(neighbours.search_changed, arguments, (len(rows), width), len(points), p)

        return search

    return replacing
