"""Indexes of distinct points that find a query's nearest: a tree, or a blocked product."""

import math
from collections.abc import Callable
from itertools import accumulate, pairwise

import numpy as np

from nlreg.models.knn.kernels import neighbours
from nlreg.numerics import kdtree
from nlreg.numerics.changes import Changes
from nlreg.numerics.lanes import LANES
from nlreg.numerics.shared import aligned
from nlreg.numerics.threads import blocks, map_threads
from nlreg.progress import progress
from nlreg.records import Floats, Ints

# The distances to, and the numbers of, each query's nearest points, nearest first.
Found = tuple[Floats, Ints]
# Takes the positions of some queries, and how many points to find for each.
Search = Callable[[Ints, int], Found]

# Up to this many columns, a tree is always the faster index.
FEW_COLUMNS = 8
# With fewer points than this for each column, a tree is not tried.
POINTS_PER_COLUMN = 10

# Run as Python, it needs no compiling.
_aligned = aligned.py_func  # type: ignore[attr-defined]


def _blank(queries: int, width: int, points: int) -> tuple[Ints, int]:
    """The `keys` and `mask` with which a search begins."""
    keys = np.full((queries, width if width <= neighbours.SORTED else 2 + 2 * width), np.inf)
    if width > neighbours.SORTED:
        keys[:, 1] = 0
    return keys.view(np.int64), (1 << points.bit_length()) - 1


def _found(keys: Ints, mask: int, power: float) -> Found:
    """The distances and points in `keys`, whose scores are distanceᵖᵒʷᵉʳ."""
    if keys.shape[1] > neighbours.SORTED:
        width, keys = keys.shape[1] // 2 - 1, keys[:, 2:]
        keys.partition(width, axis=1)
        keys = keys[:, :width]
    keys.sort(axis=1)
    return (keys & ~mask).view(np.float64) ** (1 / power), keys & mask


def _vectors(counts: list[int]) -> list[Floats]:
    """Room for so many vectors in each array, one a row, none straddling a line of the cache."""
    room = _aligned(sum(counts) * LANES, float).reshape(-1, LANES)
    return [room[start:stop] for start, stop in pairwise(accumulate(counts, initial=0))]


class Tree:
    """A k-d tree, for any p, of `points` that are these `rows` of x, which it reorders."""

    def __init__(self, x: Floats, rows: Ints, p: float):
        nodes = kdtree.search_nodes(x, rows)
        points = x.take(rows, axis=0)
        self.points, self.rows, self.p = points, rows, p
        self._nodes = nodes
        self._low, self._high = np.empty((2, len(nodes), points.shape[1]))
        kdtree.measure_boxes(points, nodes, self._low, self._high)
        # Every query of a group, and then the search itself, leaves siblings at each level.
        levels = 1 + math.ceil(math.log(len(points), kdtree.FAN))
        waiting = min((LANES + 1) * levels * kdtree.FAN * kdtree.MARGIN, len(nodes))
        self._room = waiting + kdtree.LEAF + 4

    def _search(self, queries: Floats, keys: Ints, mask: int) -> int:
        width = keys.shape[1] if keys.shape[1] <= neighbours.SORTED else 0
        sizes = [self.points.shape[1], width, self._room, self._room, 1]
        group, best, scores, reach, thresholds = _vectors(sizes)
        return neighbours.search_tree(
            self.points,
            nodes=self._nodes,
            low=self._low,
            high=self._high,
            group=group,
            best=best.view(np.int64),
            scores=scores,
            reach=reach,
            thresholds=thresholds,
            lists=np.empty((4, self._room), np.int64),
            p=self.p,
            unusual_p=None if self.p in (1, 2, math.inf) else self.p,
            queries=queries,
            keys=keys,
            mask=mask,
        )

    def nearest(self, queries: Floats, width: int) -> Found:
        keys, mask = _blank(len(queries), width, len(self.points))
        self._search(queries, keys, mask)
        return _found(keys, mask, 2 if 1 < self.p <= 2 else 1)

    def scores_more_than(self, share: float) -> bool:
        """Whether a search for ten neighbours scores over this share of the points, by a trial."""
        n, groups = len(self.points), 6
        starts = (2 * np.arange(groups) + 1) * n // (2 * groups)
        trials = self.points[(starts[:, None] + np.arange(LANES)) % n]
        scored = accumulate(self._search(queries, *_blank(LANES, 11, n)) for queries in trials)
        return any(so_far > share * groups * n for so_far in scored)


class Product:
    """Euclidean search of every point, by ‖q − u‖² = ‖q‖² + ‖u‖² − 2q'u in single precision."""

    BLOCK = 42 * neighbours.TILE  # the points that meet as many others, in the search among them
    group = 16 * LANES  # the queries in one product

    def __init__(self, points: Floats, rows: Ints):
        n, dimensions = points.shape
        self.points, self.rows = points, rows
        self.centre = points[:: n // 1000 + 1].mean(axis=0)
        centred = points - self.centre
        squares = np.vecdot(centred, centred)
        self.unit = math.sqrt(squares.max()) or 1.0
        # Shrinking the squared lengths by the product's worst rounding makes it a lower bound.
        self.shrink = 1 - (2 * dimensions + 16) * float(np.finfo(np.float32).eps)
        self.screen = np.ones((n + -n % neighbours.TILE, dimensions + 2), np.float32)
        np.multiply(centred, -2 / self.unit, out=self.screen[:n, :-2], casting="same_kind")
        self.screen[:n, -2] = self.shrink * squares / self.unit**2

    def _probes(self, queries: Floats) -> neighbours.Singles:
        """The queries' side of the product."""
        n, width = len(queries), self.screen.shape[1]
        centred = (queries - self.centre) / self.unit
        rows = np.ones((n + -n % LANES, width), np.float32)
        with np.errstate(over="ignore"):
            rows[:n, :-2] = centred
            # The small constant covers products that underflow.
            rows[:n, -1] = self.shrink * np.vecdot(centred, centred) - 1e-30
        probes = _aligned(rows.size, np.float32).reshape(-1, width, LANES)
        probes[:] = rows.reshape(-1, LANES, width).transpose(0, 2, 1)
        return probes

    def nearest(self, queries: Floats, width: int) -> Found:
        keys, mask = _blank(len(queries), width, len(self.points))
        neighbours.search_product(
            self.points,
            self.screen,
            first=0,
            last=len(self.points),
            queries=queries,
            probes=self._probes(queries),
            unit=self.unit,
            number=0,
            their_keys=keys[:0],
            keys=keys,
            mask=mask,
        )
        return _found(keys, mask, 2)

    def mutual(self, width: int) -> Found:
        """Every point's nearest, from half of the products, as distance is symmetric."""
        n = len(self.points)
        keys, mask = _blank(n, width, n)
        probes, parts = self._probes(self.points), blocks(n, self.BLOCK)

        def meet(pair: tuple[int, int]) -> None:
            own, other = (parts[i] for i in pair)
            theirs = keys[:0] if own == other else keys
            for first in range(own.start, own.stop, self.group):
                rows = slice(first, min(first + self.group, own.stop))
                neighbours.search_product(
                    self.points,
                    self.screen,
                    first=other.start,
                    last=other.stop,
                    queries=self.points[rows],
                    probes=probes[first // LANES : math.ceil(rows.stop / LANES)],
                    unit=self.unit,
                    number=first,
                    their_keys=theirs,
                    keys=keys[rows],
                    mask=mask,
                )

        # No block is in two pairs of a round, so threads never write to one row. Blocks that are
        # near in the tree's order meet first, which leaves the others little to add.
        with progress(len(parts) * (len(parts) + 1) // 2, "knn") as bar:
            for gap in range(1 << (len(parts) - 1).bit_length()):
                pairs = [(i, i ^ gap) for i in range(len(parts)) if i <= i ^ gap < len(parts)]
                bar.update(len(map_threads(meet, pairs)))
        return _found(keys, mask, 2)


def build_index(x: Floats, rows: Ints, p: float) -> tuple[Tree | Product, bool]:
    """The faster index of these rows, and whether they are wide: a tree fails to prune them.

    That depends on how many dimensions they fill, which related columns and factors lower.
    """
    n, columns = len(rows), x.shape[1]
    # A tree scores a point at four times the product's cost, but has a lower cost for each query.
    affordable = 0.25 + 100_000 / (n * (columns + 8))
    tree_may_lose = columns > FEW_COLUMNS and affordable < 1
    if tree_may_lose and p == 2 and n < POINTS_PER_COLUMN * columns:
        return Product(x.take(rows, axis=0), rows), True
    index = Tree(x, rows, p)
    wide = tree_may_lose and index.scores_more_than(affordable)
    if wide and p == 2:
        return Product(index.points, index.rows), True
    return index, wide


def changed_search(points: Floats, p: float, queries: Floats, changes: Changes) -> Search:
    """A search for `queries` after each change, which revisits only the changed columns."""
    columns = np.ascontiguousarray(points.T)
    totals = np.zeros((len(queries), len(points)))
    ranked = np.empty(totals.shape, np.int64)

    def rank(rows: slice) -> None:
        neighbours.sum_powers(columns, p, queries[rows], totals[rows])
        ranked[rows] = totals[rows].argsort(axis=1)
        totals[rows] = np.take_along_axis(totals[rows], ranked[rows], axis=1)

    map_threads(rank, blocks(len(queries), 16))
    old, new = queries.T[changes.columns], changes.values
    low, high = (ends(columns, axis=1)[changes.columns, None] for ends in (np.min, np.max))
    # A distance falls by no more than the move, and its power falls most where it is longest.
    longest = np.maximum(old - low, high - old)
    left = np.maximum(longest - np.abs(new - old), 0) if p >= 1 else 0
    greatest_fall = changes.totals(longest**p - left**p)

    def search(numbers: Ints, width: int) -> Found:
        keys, mask = _blank(len(numbers), width, len(points))
        neighbours.search_changed(
            totals,
            ranked,
            columns,
            p=p,
            starts=changes.starts,
            changed=changes.columns,
            old=old,
            new=new,
            greatest_fall=greatest_fall,
            numbers=numbers,
            keys=keys,
            mask=mask,
        )
        return _found(keys, mask, p)

    return search
