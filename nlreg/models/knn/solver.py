"""Averages over the nearest neighbours (Stone 1977), with every row tied at the k-th kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nlreg.families.base import EPSILON, Family
from nlreg.models.knn.kernels import neighbourhoods
from nlreg.models.knn.search import (
    FEW_COLUMNS,
    Found,
    Product,
    Search,
    build_index,
    changed_search,
)
from nlreg.numerics.changes import Changes
from nlreg.numerics.copies import first_class_copies, first_copies
from nlreg.numerics.distinct import leading_rows, radial_order, spread
from nlreg.numerics.kdtree import search_nodes
from nlreg.numerics.threads import blocks, map_threads
from nlreg.progress import progress
from nlreg.records import Bools, Floats, Ints

# Leave-one-out tries k in stages: (the largest k, the step up to it, the most rows predicted).
STAGES = ((64, 1, 20_000), (256, 4, 5000), (1024, 16, 2500))

# The most neighbours that one thread holds at once, and the most distances in a table of them.
MAX_FOUND, MAX_TABLE = 1 << 16, 1 << 23


@dataclass(frozen=True)
class Rule:
    """How neighbours become estimates: one for each of the ascending `ks`.

    For classes, `smoothing` is the weight of a further neighbour that has the overall shares.
    """

    ks: Sequence[int]
    kernel: str = "uniform"
    statistic: str = "mean"
    smoothing: float = 0.0


@dataclass(frozen=True)
class Classes:
    """A categorical response's `family`, and the overall share of each column of its mean."""

    family: Family
    overall: Floats


@dataclass(frozen=True)
class Smooth:
    """The fitted values, the trace of their Jacobian, and the mean weight of each rank."""

    fitted: Floats
    trace: float
    by_rank: Floats


@dataclass(frozen=True)
class Averages:
    """For each query: an estimate for each k and column; for a training point, its leverage."""

    estimates: Floats
    leverages: Floats
    by_rank: Floats


class Neighbours:
    """The training rows, indexed. Rows with equal predictors are one point, so ties are cheap.

    A row that is left out takes its copies with it. With several `classes`, `y` has their numbers,
    and estimates have a last axis for them.
    """

    def __init__(
        self, x: Floats, y: Floats, weights: Floats, p: float, classes: Classes | None = None
    ):
        self.x, self.y, self.weights, self.p, self.classes = x, y, weights, p, classes
        n, leaders = len(y), leading_rows(x)
        self.index, self.is_wide = build_index(x, (leaders == np.arange(n)).nonzero()[0], p)
        # The queries in one thread's task.
        self._block = 32 if self.is_wide else 2048
        if isinstance(self.index, Product):
            self._block = self.index.group
        # `rows` go point by point and, within a point, by response. One of each set of copies is
        # stored, and `places` says where each row is among those.
        self.rows = stored = self.index.rows
        self.point = self.places = _inverse(self.rows, n)[leaders]
        if len(self.rows) < n:
            copies = first_class_copies(leaders, y) if classes else first_copies(leaders, y)
            self.rows = np.lexsort((weights, y, self.point))
            stored = self.rows[copies[self.rows] == self.rows]
            self.places = _inverse(stored, n)[copies]
        observed = classes.family.observed(y[stored]) if classes else y[stored]
        self._shape, self._observed = observed.shape[1:], np.atleast_2d(observed.T).copy()
        self._weights = np.bincount(self.places, weights).astype(float)
        self._counts, points = np.bincount(self.places).astype(float), self.point[stored]
        self._sums = np.empty((len(self.index.rows), 2 + len(self._observed)))
        weighted = self._weights * self._observed
        for column, values in enumerate((self._counts, self._weights, *weighted)):
            self._sums[:, column] = np.bincount(points, values)
        self.starts: Ints = np.zeros(len(self._sums) + 1, np.int64)
        np.bincount(points).cumsum(out=self.starts[1:])

    @cached_property
    def row_order(self) -> Ints:
        """An order of the rows that depends on their values alone."""
        return radial_order(self.x, self.y)

    @cached_property
    def _running(self) -> Floats:
        """Cumulative weights within each point."""
        return neighbourhoods.running_weights(self._weights, self.starts)

    @cached_property
    def _shares(self) -> Floats:
        """Each point's share of the weight."""
        return self._sums[:, 1] / self.weights.sum()

    def predict(self, queries: Floats, rule: Rule, own: Ints | None = None) -> Floats:
        """A column of estimates for each k. `own` is a training row for each query to leave out."""
        estimates = self._predict(queries, rule, own, None)
        return estimates.reshape(len(queries), len(rule.ks), *self._shape)

    def _predict(
        self, queries: Floats, rule: Rule, own: Ints | None, columns: Ints | None
    ) -> Floats:
        # Every point ties long before 1e100, beyond which squares would overflow.
        queries, n = queries.clip(-1e100, 1e100), len(queries)
        # The tree is searched for several queries at once, which is fastest if they are close.
        order = np.arange(n, dtype=np.int64)
        if queries.shape[1] and not self.is_wide:
            search_nodes(queries, order)
        search = self._search(queries)
        return self._average(search, order, n=n, rule=rule, own=own, columns=columns).estimates

    def smooth(self, rule: Rule) -> Smooth:
        """The fit at the training rows, for one k."""
        n, new_search = len(self._sums), self._search(self.index.points)
        search, points = new_search, np.arange(n)
        least = self._first_width(search, points, rule, None)
        if isinstance(self.index, Product) and Product.BLOCK < n <= 2 * MAX_TABLE // least:
            distances, numbers = self.index.mutual(least)

            def search(rows: Ints, width: int) -> Found:
                if width == least:
                    return distances[rows], numbers[rows]
                return new_search(rows, width)

        found = self._average(search, points, n=n, rule=rule, own=None, width=least, ranks=True)
        fitted = found.estimates[self.point, 0].reshape(-1, *self._shape)
        return Smooth(fitted, float(found.leverages.sum()), found.by_rank / len(self.y))

    def leave_one_out(self, rule: Rule, most: int) -> tuple[Ints, Floats]:
        """Up to `most` rows spread over the data, and their residuals when each is left out."""
        rows = self._spread(most)
        return rows, self.y[rows, None] - self.predict(self.x[rows], rule, rows)

    def _spread(self, most: int) -> Ints:
        return self.rows if len(self.y) <= most else spread(self.row_order, most)

    def _held_out_errors(self, rule: Rule, most: int) -> Floats:
        """For each k, the leave-one-out RMSE or log loss of up to `most` rows."""
        if self.classes is None:
            rows, residuals = self.leave_one_out(rule, most)
            return np.sqrt(self.weights[rows] @ residuals**2 / self.weights[rows].sum())
        rows = self._spread(most)
        y = self.y[rows, None]
        # Of several classes, only the share of a row's own is needed.
        columns = y[:, 0].astype(np.int64) if self._shape else None
        shares = self._predict(self.x[rows], rule, rows, columns)[:, :, 0]
        shares = shares.clip(EPSILON, 1 - EPSILON)
        logs = np.log(shares) if self._shape else y * np.log(shares) + (1 - y) * np.log1p(-shares)
        return -self.weights[rows] @ logs / self.weights[rows].sum()

    def cross_validate(self, rule: Rule) -> tuple[Ints, Floats]:
        """Candidates for k and their leave-one-out errors, all from one search.

        The search is widened only if the best k is in the upper half of those tried.
        """
        ks: list[int] = []
        for largest, step, most in STAGES:
            ks += range(ks[-1] + step if ks else 1, min(largest, len(self.y) - 1) + 1, step)
            errors = self._held_out_errors(replace(rule, ks=ks), most)
            if 2 * best_k(ks, errors) <= largest or largest >= len(self.y) - 1:
                break
        return np.array(ks), errors

    def predict_changed(
        self, queries: Floats, changes: Changes, rule: Rule, own: Ints | None
    ) -> Floats:
        """A row of estimates at `queries`, for one k, after each of the `changes`."""
        points, columns = self.index.points, queries.shape[1]
        estimates = np.tile(self._predict(queries, rule, own, None)[:, 0], (len(changes), 1))
        moved = np.flatnonzero(changes.totals(changes.values != queries.T[changes.columns]))
        own = None if own is None else np.tile(own, len(changes))
        # With p above 4, subtracting one column's power from a sum loses too many digits.
        is_faster = columns > (30 if self.p in (1, 2) else FEW_COLUMNS) and self.p <= 4
        if is_faster and len(queries) * len(points) <= MAX_TABLE:
            search = changed_search(points, self.p, queries, changes)
            found = self._average(search, moved, n=len(estimates), rule=rule, own=own, block=4096)
            estimates[moved] = found.estimates[moved, 0]
        else:
            for block in blocks(len(moved), MAX_TABLE // (4 * columns + 64) + 1):
                part = moved[block]
                left_out = None if own is None else own[part]
                changed = changes.rows(queries, part)
                estimates[part] = self._predict(changed, rule, left_out, None)[:, 0]
        return estimates.reshape(len(changes), -1, *self._shape)

    def _search(self, queries: Floats) -> Search:
        return lambda rows, width: self.index.nearest(queries.take(rows, axis=0), width)

    def _estimate(
        self, found: Found, rule: Rule, own: Ints, columns: Ints, by_rank: Floats
    ) -> tuple[Floats, Floats, Bools]:
        """Estimates and leverages from the points found, and whether those were enough."""
        (distances, points), n = found, len(own)
        # What an incomplete query leaves unwritten must still be a number.
        values, masses = np.zeros((2, n, len(rule.ks)))
        leverages, complete = np.zeros(n), np.empty(n, bool)
        neighbourhoods.average(
            distances,
            points,
            own=own,
            columns=columns,
            ks=np.array(rule.ks, np.int64),
            shape=neighbourhoods.SHAPES[rule.kernel],
            starts=self.starts,
            observed=self._observed,
            weights=self._weights,
            counts=self._counts,
            sums=self._sums,
            running=self._running if rule.statistic == "median" else None,
            estimates=values,
            masses=masses,
            leverages=leverages,
            by_rank=by_rank,
            complete=complete,
            points=np.empty(points.shape[1], np.int64),
            scratch=np.empty((5, points.shape[1])),
        )
        if self.classes is not None and rule.smoothing:
            pull = rule.smoothing / (masses + rule.smoothing)
            values += pull * (self.classes.overall[columns, None] - values)
            # A training point also moves its own estimate through the overall shares.
            leverages += pull[:, -1] * (self._shares[points[:, 0]] - leverages)
        return values, leverages, complete

    def _left_out(self, own: Ints | None, rows: Ints) -> Ints:
        """The stored row that each query leaves out, or -1."""
        return np.full(len(rows), -1, np.int64) if own is None else self.places[own[rows]]

    def _first_width(self, search: Search, rows: Ints, rule: Rule, own: Ints | None) -> int:
        """Enough points for k rows, the row left out, the first beyond them, and the usual ties."""
        width = rule.ks[-1] + 1
        if own is not None:
            width += 1
        if self.is_wide:
            width += 3  # distances crowd together in many dimensions
        width = min(width, len(self._sums))
        if len(rows) > 2 * self._block:
            trial = spread(rows, 16)
            left_out = self._left_out(own, trial)
            no_ranks, first = np.zeros(0), np.zeros(len(trial), np.int64)
            while (
                self._estimate(search(trial, width), rule, left_out, first, no_ranks)[2].mean()
                < 0.5
            ):
                width = min(2 * width, len(self._sums))
        return width

    def _average(
        self,
        search: Search,
        rows: Ints,
        *,
        n: int,
        rule: Rule,
        own: Ints | None,
        columns: Ints | None = None,
        width: int = 0,
        block: int = 0,
        ranks: bool = False,
    ) -> Averages:
        """Average over the neighbourhoods of `rows` of n queries; ties widen the search.

        Each query estimates every column, or only its own among `columns`.
        """
        first_width = width or self._first_width(search, rows, rule, own)
        count = len(self._observed) if columns is None else 1
        estimates, leverages = np.empty((n, len(rule.ks), count)), np.empty(n)
        rank_count = rule.ks[-1] if ranks else 0

        def attempt(part: Ints, width: int, by_rank: Floats) -> Ints:
            """Estimate from the nearest `width` points. Returns the queries that need more."""
            found, left_out = search(part, width), self._left_out(own, part)
            for at in range(count):
                wanted = np.full(len(part), at, np.int64) if columns is None else columns[part]
                estimates[part, :, at], leverages[part], complete = self._estimate(
                    found, rule, left_out, wanted, by_rank[: 0 if at else None]
                )
            return part[~complete]

        def search_until_complete(part: Ints) -> Floats:
            by_rank, width = np.zeros(rank_count), first_width
            while len(part):
                pieces = blocks(len(part), MAX_FOUND // width + 1)
                part = np.concatenate([attempt(part[piece], width, by_rank) for piece in pieces])
                width = min(4 * width, len(self._sums))
            return by_rank

        tasks = [rows[each] for each in blocks(len(rows), block or self._block)]
        by_rank = sum(_map_with_progress(search_until_complete, tasks), np.zeros(rank_count))
        return Averages(estimates, leverages, by_rank)


def _inverse(rows: Ints, n: int) -> Ints:
    """The place in `rows` of each of n rows that is there."""
    places = np.empty(n, np.int64)
    places[rows] = np.arange(len(rows))
    return places


def _map_with_progress(function: Callable[[Ints], Floats], tasks: list[Ints]) -> list[Floats]:
    with progress(len(tasks), "knn", is_brief=len(tasks) < 16) as bar:

        def counted(part: Ints) -> Floats:
            result = function(part)
            bar.update()
            return result

        return map_threads(counted, tasks)


def best_k(ks: Sequence[int] | Ints, errors: Floats) -> int:
    """The least k whose error is the lowest, to rounding."""
    return int(ks[int(np.argmax(errors <= errors.min() * (1 + 1e-7)))])
