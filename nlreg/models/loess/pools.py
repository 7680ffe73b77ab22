"""Local fits in several predictors from pooled rows, in time independent of their number.

Over a cell that is small beside a neighbourhood, the tricube weight is nearly a quadratic in the
squared distance, so some moments of the cell can stand for its rows. Only the weights are
approximated. The fit is still a weighted least-squares one, which reproduces its polynomials
however closely the predictors are related.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from nlreg.models.loess.kernels.pools import cell_weights, row_weights
from nlreg.models.loess.patches import monomials
from nlreg.numerics.kdtree import order_in_runs, split_cells
from nlreg.numerics.local.kernels import RUN, moment_fits
from nlreg.numerics.local.regression import Fits, Surface
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Bools, Floats, Ints

# The radius of a cell over that of a neighbourhood there, in each pool that may be tried.
_SIZES = 0.3 * 0.7 ** np.arange(6)
# With fewer distinct rows in a neighbourhood, the full fit is as quick.
_FEWEST_ROWS = 500
# The numbers that a pool may hold: this many, and this many more for each row.
_ROOM, _ROOM_PER_ROW = 1 << 23, 30
# Sets of features in one matrix product with a run of points; both then stay in the cache.
_SETS = 256
_ROWS_AT_ONCE = 2000
# A pool takes about as long to make as this many full fits with a span of 1.
_COST = 60
# The squared distance, in its cell's deviations, past which a row is not pooled.
_OUTLYING = 16
# A point is served if its typical errors are under these shares of those allowed. The errors in
# leverages and variances have the longer tails.
_TYPICAL = np.array([0.6, 0.3, 0.3])
# Past this many times the probes' median variance, a fit extrapolates and errs more than they do.
_REMOTE = 8


@cache
def _products(d: int, degree: int) -> Ints:
    """The position among the monomials of each product of two of the fit's."""
    powers = monomials(d, 2 * degree)[0]
    own = powers[: math.comb(d + degree, d)]
    return np.array([[powers.index(tuple(sorted(a + b))) for a in own] for b in own])


def _term_count(rows: Surface) -> int:
    return math.comb(rows.metric + 3, 2)


def _outlying(values: Floats, starts: Ints) -> Bools:
    """Which columns of `values` are far, by Mahalanobis's distance, from the rest of their cell."""
    counts = np.diff(starts, append=values.shape[1])
    centred = values - (np.add.reduceat(values, starts, axis=1) / counts).repeat(counts, axis=1)
    distances = np.zeros(values.shape[1])
    for k, row in enumerate(centred):  # Gram and Schmidt's method, in every cell at once
        squares = np.add.reduceat(row * row, starts)
        rounding = 1e-18 * np.add.reduceat(values[k] ** 2, starts) + 1e-300
        row /= np.sqrt(squares + rounding).repeat(counts)
        distances += row * row
        for later in centred[k + 1 :]:
            later -= row * np.add.reduceat(row * later, starts).repeat(counts)
    return distances * counts.repeat(counts) > _OUTLYING


def _cells(rows: Surface, sums: Floats, reach: Floats) -> tuple[Ints, Ints, Ints]:
    """The pooled rows, the position among them at which each cell starts, and the loose rows.

    A row that is outlying in its cell can be influential, so it stays loose, with its exact weight.
    """
    order, (first, loose) = np.arange(len(reach)), np.zeros((2, len(reach)), bool)
    measured = np.ascontiguousarray(rows.x[:, : rows.metric])
    fewest = 3 * _term_count(rows) // 2
    split_cells(measured, reach, fewest=fewest, order=order, first=first, loose=loose)
    values = np.vstack([rows.x.T, sums[1] / sums[0]]).take(order, axis=1)
    loose |= _outlying(values, np.flatnonzero(first))
    starts = np.flatnonzero(np.diff(np.cumsum(first)[~loose], prepend=0))
    return order[~loose], starts, order[loose]


class _Pool:
    """The features of the cells' terms and of the loose rows, as `kernels.pools` defines them."""

    def __init__(
        self, rows: Surface, sums: Floats, degree: int, pooled: Ints, starts: Ints, loose: Ints
    ) -> None:
        d, size = rows.x.shape[1], _term_count(rows)
        self._recipe, self._products = monomials(d, 2 * degree)[1], _products(d, degree)
        self._metric, self._split = rows.metric, len(self._recipe) + len(self._products)
        self._loose = rows.x[loose, : rows.metric]
        self._loose_features = self._features_of(rows.x[loose].T.copy(), sums[:, loose]).T.copy()
        self._features = np.empty((len(starts), size, self._split + len(self._recipe)))
        self._shapes = np.zeros((len(starts), 4, max(rows.metric, 2)))
        self._moments, self._squares = np.empty((len(starts), size, size)), np.empty(len(starts))
        edges = np.append(starts, len(pooled))

        def describe(cells: slice) -> None:
            ends = edges[cells.start : cells.stop + 1]
            own = pooled[ends[0] : ends[-1]]
            x = rows.x.take(own, axis=0).T.copy()
            self._describe(cells, x, sums.take(own, axis=1), np.diff(ends))

        firsts = np.flatnonzero(np.diff(starts // _ROWS_AT_ONCE, prepend=-1, append=-1)).tolist()
        map_threads(describe, map(slice, firsts, firsts[1:]))

    def _features_of(self, x: Floats, sums: Floats) -> Floats:
        """The features of some rows, which are columns here and in `x`."""
        count, split = len(self._recipe), self._split
        features = np.empty((split + count, x.shape[1]))
        powers = features[:count]
        powers[0] = 1
        for power, (lower, axis) in zip(powers[1:], self._recipe[1:].tolist(), strict=True):
            np.multiply(powers[lower], x[axis], power)
        np.multiply(powers[: split - count], sums[1], features[count:split])
        np.multiply(powers, sums[2], features[split:])
        powers *= sums[0]
        return features

    def _describe(self, cells: slice, x: Floats, sums: Floats, counts: Ints) -> None:
        """Fill in some cells, from their rows."""
        d, starts, shapes = self._metric, np.cumsum(counts) - counts, self._shapes[cells]
        shares = sums[0] / np.add.reduceat(sums[0], starts).repeat(counts)
        shapes[:, 0, :d] = np.add.reduceat(x[:d] * shares, starts, axis=1).T
        shapes[:, 1, :d] = np.minimum.reduceat(x[:d], starts, axis=1).T
        shapes[:, 2, :d] = np.maximum.reduceat(x[:d], starts, axis=1).T
        z = x[:d] - shapes[:, 0, :d].T.repeat(counts, axis=1)
        squares = np.einsum("kj,kj->j", z, z)
        shapes[:, 3, 0] = np.add.reduceat(squares * shares, starts)
        shapes[:, 3, 1] = np.maximum.reduceat(squares, starts)
        self._squares[cells] = np.add.reduceat(sums[1] ** 2 / sums[0], starts)
        u = np.vstack([np.ones(len(shares)), z, squares - shapes[:, 3, 0].repeat(counts)])
        terms = np.vstack([u[k] * u[k:] for k in range(d + 2)])
        features, weighted = self._features_of(x, sums), terms * shares
        for cell, own in enumerate(map(slice, starts, starts + counts), cells.start):
            np.matmul(terms[:, own], features[:, own].T, self._features[cell])
            np.matmul(terms[:, own], weighted[:, own].T, self._moments[cell])

    def _fit_run(self, at: Floats, radii: Floats) -> Floats:
        d, split, (_, size, width) = self._metric, self._split, self._features.shape
        columns, scales = at.T[:d].copy(), 1 / np.maximum(radii, 1e-30) ** 2
        low, high = columns.min(axis=1), columns.max(axis=1)
        sums, space = np.zeros((len(at), width)), np.empty(2 * _SETS * len(at))

        def within_reach(lows: Floats, highs: Floats) -> Ints:
            gaps = np.maximum(np.maximum(lows - high, low - highs), 0)
            return np.flatnonzero(np.einsum("jk,jk->j", gaps, gaps) * scales.min() < 1)

        def add(features: Floats, weigh: Callable[..., None]) -> None:
            features = features.reshape(-1, width)
            weights = space[: 2 * len(features) * len(at)].reshape(2, -1, len(at))
            weigh(at=columns, scales=scales, out=weights)
            sums[:, :split] += weights[0].T @ features[:, :split]
            sums[:, split:] += weights[1].T @ features[:, split:]

        cells = within_reach(self._shapes[:, 1, :d], self._shapes[:, 2, :d])
        errors = np.empty((len(cells), len(at)))
        for part in blocks(len(cells), _SETS // size):
            own = cells[part]
            weigh = partial(cell_weights, self._shapes[own], self._moments[own], errors[part])
            add(self._features[own], weigh)
        loose = within_reach(self._loose, self._loose)
        for part in blocks(len(loose), _SETS):
            add(self._loose_features[loose[part]], partial(row_weights, self._loose[loose[part]]))
        out, forms = np.empty((len(at), 3)), np.zeros_like(sums)
        moment_fits(sums, at, recipe=self._recipe, products=self._products, out=out, forms=forms)

        # A cell moves the fit by the error in its weights, times its leverage, times its residuals.
        whole = self._features[cells, 0]
        errors *= whole[:, split:] @ forms[:, split:].T
        rss = whole[:, :split] @ forms[:, :split].T + self._squares[cells, None]
        squares = rss / whole[:, :1]
        moved = np.abs([np.einsum("ci,ci->i", errors, squares), errors.sum(axis=0) / out[:, 2]])
        return np.column_stack([out, np.sqrt(moved[0]), np.sqrt(moved[1])[:, None] * out[:, 1:]])

    def fits(self, at: Floats, radii: Floats) -> tuple[Floats, Floats]:
        """The values of `Fits`, and for each a number that its error is proportional to.

        Runs of near points share their work. Both are NaN where only the full fit will do.
        """
        out = np.vstack(map_threads(lambda b: self._fit_run(at[b], radii[b]), blocks(len(at), RUN)))
        return out[:, :3], out[:, 3:]


@dataclass(frozen=True)
class Pools:
    """Ever finer pools, each with the factors that turn its measures of error into errors."""

    rows: Surface
    span: float
    in_full: Fits
    tolerance: Callable[[Floats], Floats]
    levels: list[tuple[_Pool, Floats]]
    remote: float

    def __call__(self, at: Floats, share: float = 1.0) -> Floats:
        """The values from the first pool that errs by under this `share` of the tolerance."""
        left, out = order_in_runs(at[:, : self.rows.metric], RUN), np.empty((len(at), 3))
        radii = self.rows.radii(at[left], self.span)
        for pool, factors in self.levels:
            values, errors = pool.fits(at[left], radii)
            errors *= np.sqrt(np.maximum(values[:, 2:] / self.remote, 1))
            out[left], failed = (
                values,
                ~_accurate_enough(errors * factors, share * self.tolerance(values)),
            )
            left, radii = left[failed], radii[failed]
            if not len(left):
                return out
        out[left] = self.in_full(at[left], radii)
        return out


def _accurate_enough(errors: Floats, allowed: Floats) -> Bools:
    return np.all(errors <= _TYPICAL * allowed, axis=1)


def _candidates(
    rows: Surface, sums: Floats, span: float, degree: int
) -> Iterator[tuple[Ints, ...]]:
    """Ever smaller cells, while they halve the rows at least and there is room for them."""
    n, d = rows.x.shape
    radii = rows.radii(rows.x[::RUN].copy(), span).repeat(RUN)[:n]
    width = 2 * math.comb(d + 2 * degree, d) + math.comb(d + degree, d)
    for size in _SIZES:
        pooled, starts, loose = _cells(rows, sums, size * radii)
        sets = len(starts) * _term_count(rows) + len(loose)
        if 2 * sets > n or sets * width > _ROOM + _ROOM_PER_ROW * n:
            return
        yield pooled, starts, loose


def fit_pools(
    rows: Surface,
    sums: Floats,
    span: float,
    degree: int,
    in_full: Fits,
    probes: tuple[Floats, Floats],
    tolerance: Callable[[Floats], Floats],
    points: int,
) -> Pools | None:
    """The pools that would save work on this many `points`, if any.

    Their errors are measured at the `probes`, which are points with their full fits. `tolerance`
    gives the errors allowed in some values.
    """
    if len(rows.x) * span < _FEWEST_ROWS or points * span < _COST:
        return None
    levels: list[tuple[_Pool, Floats]] = []
    at, exact = probes
    radii, allowed = rows.radii(at, span), tolerance(exact)
    for pooled, starts, loose in _candidates(rows, sums, span, degree):
        pool = _Pool(rows, sums, degree, pooled=pooled, starts=starts, loose=loose)
        values, errors = pool.fits(at, radii)
        measured = (errors > 0).all(axis=1)
        ratios = (values - exact)[measured] / errors[measured]
        # With too few probes to calibrate it, a pool serves only points that no cell reaches.
        factors = np.sqrt(np.mean(ratios**2, axis=0)) if len(ratios) > 7 else np.full(3, 1e100)
        if _accurate_enough(errors * factors, allowed).mean() > 0.5:
            levels.append((pool, factors))
        # Probes near the limit stand for the points beyond it, which a finer pool could take.
        left = (errors * factors > _TYPICAL / 1.5 * allowed).any(axis=1).mean()
        if left * points * span < _COST:
            break
    remote = _REMOTE * float(np.median(exact[:, 2]))
    if not levels:
        return None
    return Pools(rows, span, in_full=in_full, tolerance=tolerance, levels=levels, remote=remote)
