"""Nearest-neighbour regression (Stone 1977), with every row tied at the k-th distance kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nlreg.kernels import neighbourhoods
from nlreg.kernels.threads import blocks, map_threads
from nlreg.progress import progress
from nlreg.records import Floats, Ints
from nlreg.solvers.distinct import hashed_order, radial_order, run_starts, spread
from nlreg.solvers.neighbour_search import Search, binary_tree, build_index, is_wide, varying_search

# Leave-one-out tries k in stages: (the largest k, the step up to it, the most rows predicted).
STAGES = ((64, 1, 20_000), (256, 4, 5000), (1024, 16, 2500))

# The most neighbours that one thread holds at once, and the most distances in a table of them.
MAX_FOUND, MAX_TABLE = 1 << 19, 1 << 23


@dataclass(frozen=True)
class Rule:
    """How neighbours become estimates: one for each of the ascending `ks`."""

    ks: Sequence[int]
    kernel: str = "uniform"
    statistic: str = "mean"


@dataclass(frozen=True)
class Smooth:
    """The fitted values, the smoother's trace, and the mean weight of each rank of neighbour."""

    fitted: Floats
    trace: float
    by_rank: Floats


@dataclass(frozen=True)
class Averages:
    """For each query: an estimate for each k and, at the last, the neighbourhood's weight."""

    estimates: Floats
    masses: Floats
    by_rank: Floats


class Neighbours:
    """The training rows, indexed. Rows with equal predictors are one point, so ties are cheap.

    `dimensions` is how many the points fill, if that is fewer than their columns.
    """

    def __init__(
        self, x: Floats, y: Floats, weights: Floats, p: float, dimensions: float | None = None
    ):
        self.x, self.y, self.weights, self.p = x, y, weights, p
        order = hashed_order(x)
        starts = run_starts(x, order)
        self.is_wide = is_wide(len(starts) - 1, dimensions or x.shape[1])
        self.index = build_index(x.take(order[starts[:-1]], axis=0), p, self.is_wide)
        counts = np.diff(starts)[self.index.order]
        self.starts = np.concatenate([[0], np.cumsum(counts)])
        self.point = np.repeat(np.arange(len(counts)), counts)
        # The rows, point by point and, within a point, by response.
        self.rows = order[
            np.arange(len(y)) + (starts[self.index.order] - self.starts[:-1])[self.point]
        ]
        if len(counts) < len(y):
            self.rows = self.rows[np.lexsort((weights[self.rows], y[self.rows], self.point))]
        self.places = np.empty(len(y), np.int64)
        self.places[self.rows] = np.arange(len(y))
        self._y, self._weights = y[self.rows], weights[self.rows]
        sums = [np.bincount(self.point, v) for v in (self._weights, self._weights * self._y)]
        self._sums = np.column_stack([counts, *sums])

    @cached_property
    def _running(self) -> Floats:
        """Cumulative weights within each point."""
        running = np.cumsum(self._weights, dtype=np.longdouble)
        before = (running - self._weights)[self.starts[:-1]]
        return (running - before[self.point]).astype(float)

    def predict(self, queries: Floats, rule: Rule, own: Ints | None = None) -> Floats:
        """A column of estimates for each k. `own` is a training row for each query to leave out."""
        # Queries that follow each other in space find their points still in the cache.
        many = len(queries) > self.index.block and queries.shape[1] and not self.is_wide
        order = binary_tree(queries.clip(-1e100, 1e100))[0] if many else np.arange(len(queries))
        return self._average(self._search(queries), order, len(queries), rule, own).estimates

    def smooth(self, rule: Rule) -> Smooth:
        """The fit at the training rows, for one k."""
        points = self.index.points
        n = len(points)
        found = self._average(self._search(points), np.arange(n), n, rule, None, ranks=True)
        trace = np.sum(self._sums[:, 1] / found.masses)
        fitted = found.estimates[self.point[self.places], 0]
        return Smooth(fitted, float(trace), found.by_rank / len(self.y))

    def leave_one_out(self, rule: Rule, most: int) -> tuple[Ints, Floats]:
        """Up to `most` rows spread over the data, and their residuals when each is left out."""
        n = len(self.y)
        rows = self.rows if n <= most else spread(radial_order(self.x, self.y), most)
        return rows, self.y[rows, None] - self.predict(self.x[rows], rule, rows)

    def cross_validate(self, rule: Rule) -> tuple[Ints, Floats]:
        """Candidates for k and their leave-one-out RMSE, all from one search.

        The search is widened only if the best k is in the upper half of those tried.
        """
        ks: list[int] = []
        for largest, step, most in STAGES:
            ks += range(ks[-1] + step if ks else 1, min(largest, len(self.y) - 1) + 1, step)
            rows, residuals = self.leave_one_out(replace(rule, ks=ks), most)
            errors = np.sqrt(np.average(residuals**2, axis=0, weights=self.weights[rows]))
            if 2 * best_k(ks, errors) <= largest or largest >= len(self.y) - 1:
                break
        return np.array(ks), errors

    def varying(
        self, queries: Floats, rule: Rule, own: Ints | None
    ) -> Callable[[Ints, Floats], Floats]:
        """Estimates for one k at `queries` with some columns replaced."""
        points, unchanged = self.index.points, self.predict(queries, rule, own)[:, 0]

        def afresh(columns: Ints, values: Floats) -> Search:
            changed = queries.copy()
            changed[:, columns] = values
            return self._search(changed)

        replacing: Callable[[Ints, Floats], Search] = afresh
        # Higher powers span so many digits that one cannot be taken out of their sum.
        if self.is_wide and self.p <= 4 and len(queries) * len(points) <= MAX_TABLE:
            replacing = varying_search(points, self.p, queries)

        def vary(columns: Ints, values: Floats) -> Floats:
            rows = np.flatnonzero((values != queries[:, columns]).any(axis=1))
            search = replacing(columns, values)
            estimates = unchanged.copy()
            estimates[rows] = self._average(search, rows, len(queries), rule, own).estimates[
                rows, 0
            ]
            return estimates

        return vary

    def _search(self, queries: Floats) -> Search:
        # Every point ties long before 1e100, beyond which squares would overflow.
        return lambda rows, width: self.index.nearest(queries[rows].clip(-1e100, 1e100), width)

    def _first_width(self, rule: Rule, own: Ints | None) -> int:
        """Enough points for k rows, the row left out, and the first beyond them."""
        ties = 3 * self.is_wide  # distances crowd together in many dimensions
        return min(rule.ks[-1] + 1 + (own is not None) + ties, len(self._sums))

    def _average(
        self, search: Search, rows: Ints, n: int, rule: Rule, own: Ints | None, ranks: bool = False
    ) -> Averages:
        """Average over the neighbourhoods of `rows` of n queries; ties widen the search."""
        ks, shape = np.array(rule.ks, np.int64), neighbourhoods.SHAPES.index(rule.kernel)
        running = self._running if rule.statistic == "median" else np.zeros(0)
        training = self.starts, self._y, self._weights, self._sums, running
        left_out = np.full(n, -1, np.int64) if own is None else self.places[own]
        estimates, masses = np.empty((n, len(ks))), np.empty(n)

        def attempt(part: Ints, width: int, by_rank: Floats) -> Ints:
            """Estimate from the nearest `width` points. Returns the queries that need more."""
            values, mass = np.empty((len(part), len(ks))), np.empty(len(part))
            complete = np.empty(len(part), bool)
            arguments = *search(part, width), left_out[part], ks, shape, *training
            neighbourhoods.average(*arguments, values, mass, by_rank, complete)
            estimates[part], masses[part] = values, mass
            return part[~complete]

        def settle(part: Ints) -> Floats:
            by_rank, width = np.zeros(ks[-1] * ranks), first_width
            while len(part):
                pieces = blocks(len(part), MAX_FOUND // width + 1)
                part = np.concatenate([attempt(part[piece], width, by_rank) for piece in pieces])
                width = min(4 * width, len(self._sums))
            return by_rank

        first_width = self._first_width(rule, own)
        if len(rows) > 2 * self.index.block:  # where ties are the rule, start wide enough for them
            while len(attempt(spread(rows, 16), first_width, np.zeros(0))) > 8:
                first_width = min(2 * first_width, len(self._sums))
        tasks = [rows[block] for block in blocks(len(rows), self.index.block)]
        by_rank = sum(_map_with_progress(settle, tasks), np.zeros(ks[-1] * ranks))
        return Averages(estimates, masses, by_rank)


def _map_with_progress(settle: Callable[[Ints], Floats], tasks: list[Ints]) -> list[Floats]:
    if len(tasks) < 16:  # making a bar would cost more than a small search
        return map_threads(settle, tasks)
    with progress(len(tasks), "knn") as bar:

        def counted(part: Ints) -> Floats:
            result = settle(part)
            bar.update()
            return result

        return map_threads(counted, tasks)


def best_k(ks: Sequence[int] | Ints, errors: Floats) -> int:
    """The least k whose error is the lowest, to rounding."""
    return int(ks[int(np.argmax(errors <= errors.min() * (1 + 1e-7)))])
