"""Local regression at given points: the one smoother behind `loess()` and `lo()`.

Cleveland and Devlin (1988, JASA 83:596). Tied rows are merged first, so cost follows the number of
distinct rows, and results do not depend on the order in which the rows came.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations_with_replacement

import numpy as np

from nlreg.numerics.distinct import spread
from nlreg.numerics.kdtree import order_in_runs
from nlreg.numerics.local.intervals import curve_radii, interval_moments, merge_ties
from nlreg.numerics.local.kernels import (
    EDGE,
    RUN,
    condensed_fits,
    curve_fits,
    surface_fits,
    surface_radii,
)
from nlreg.numerics.rows import Part, transposed_times
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats, Ints

# Pairs of a point and a row in one call of a kernel, and entries of the operator held at once.
_PAIRS_PER_CALL = 1 << 21
_OPERATOR_ENTRIES = 1 << 19
# The weight of a vertex, where a row has 1. It falls past this multiple of a row's variance.
_VERTEX_WEIGHT, _VARIANCE_LIMIT = 0.3, 2
# Across a gap of less than this share of the radius, a local fit's variance hardly changes.
_WIDE_GAP = 0.02

# From points and their radii to the fit at each, its leverage for unit mass, and its variance.
Fits = Callable[[Floats, Floats], Floats]

# Chebyshev's nodes, and the matrix that turns moments into weights at them.
_NODES = -np.cos(np.linspace(0, np.pi, 8))
_LAGRANGE = np.linalg.inv(np.vander(_NODES, increasing=True))


def predictor_scales(x: Floats) -> Floats:
    """R's divisors: each column's standard deviation without its lowest and highest tenth.

    Where that leaves a single value the whole column is used, and a constant column gets 1.
    """
    trim, scales = math.ceil(0.1 * len(x)), np.ones(x.shape[1])
    for k, column in enumerate(x.T):
        values = np.sort(column)
        for kept in (values[trim:-trim], values):
            if len(kept) and kept[0] < kept[-1]:
                width = kept[-1] - kept[0]
                scales[k] = width * np.std((kept - kept[0]) / width, ddof=1)
                break
    return scales


def neighbour_count(n: int, span: float) -> int:
    """floor(n · span), safe from rounding (100 · 0.29 is below 29), and within 1 to n."""
    return min(max(math.floor(n * span + 1e-5), 1), n)


def _distinct_rows(x: Floats) -> tuple[Floats, Floats, Ints]:
    """The distinct rows in ascending order, their counts, and each row's position among them."""
    order = x[:, 0].argsort() if x.shape[1] == 1 else np.lexsort(x.T[::-1])
    distinct, counts, group = x.take(order, axis=0), np.empty(len(x)), np.empty(len(x), np.intp)
    size = merge_ties(distinct, order, counts, group)
    return distinct[:size], counts[:size], group


class _Intervals:
    """Eight nodes for each interval of the ascending `x` between `starts`.

    Lagrange's formula shares a value at each row among the nodes, so that its sum with any
    polynomial of degree 7 is unchanged.
    """

    def __init__(self, x: Floats, starts: Ints) -> None:
        low, high, sizes = x[starts[:-1]], x[starts[1:] - 1], np.diff(starts)
        middle, self.half, self._starts = (low + high) / 2, (high - low) / 2, starts
        nodes = middle[:, None] + self.half[:, None] * _NODES
        self.nodes = nodes.clip(low[:, None], high[:, None])
        self._position = x[: starts[-1]] - middle.repeat(sizes)
        self._position *= (1 / np.where(self.half > 0, self.half, 1)).repeat(sizes)

    def at_nodes(self, values: Floats) -> Floats:
        """A value for each row, shared among the nodes of its interval."""
        moments = np.empty_like(self.nodes)
        interval_moments(self._starts, self._position, values, moments)
        return moments @ _LAGRANGE


@dataclass(frozen=True)
class _Condensed:
    """Runs of `length` rows: the nodes of each, with their sums, and the least radius they suit."""

    nodes: Floats
    least: Floats
    length: int


class Curve:
    """Distinct values of one predictor, ascending, each standing for `counts` rows."""

    def __init__(self, x: Floats, counts: Floats) -> None:
        self.x, self.counts, self.n = x, counts, int(counts.sum())
        self._every_row = x[:, 0] if self.n == len(x) else x[:, 0].repeat(counts.astype(np.intp))

    def thinned(self, kept: Ints, counts: Floats) -> "Curve":
        """Some of the rows, with new counts."""
        return Curve(self.x[kept], counts)

    def radii(self, at: Floats, span: float) -> Floats:
        """The radius of each point's neighbourhood. Past a span of 1 it grows as √span, as in R."""
        radii = curve_radii(self._every_row, at[:, 0], neighbour_count(self.n, span))
        return radii * math.sqrt(max(span, 1))

    def wide_gaps(self, span: float) -> Ints:
        """The values after which comes a gap that is wide beside its neighbourhood."""
        x, count = self.x[:, 0], neighbour_count(self.n, span)
        widths = np.diff(x)
        # The least possible radius rules out most gaps at little cost.
        narrowest = np.min(self._every_row[count - 1 :] - self._every_row[: self.n - count + 1])
        gaps = np.flatnonzero(widths > _WIDE_GAP * narrowest / 2)
        radii = curve_radii(self._every_row, x[gaps] + widths[gaps] / 2, count)
        return gaps[widths[gaps] > _WIDE_GAP * radii]

    def fitter(self, sums: Floats, span: float, degree: int) -> Fits:
        """The rows of `sums` are the mass, the total and its variance at each distinct row.

        A run of rows that is short beside the radius is replaced by its nodes, which leaves the fit
        the same to about ten digits.
        """
        inside = len(self.x) * min(span, 1)
        length = int(min(2 * math.sqrt(inside), inside / 32))
        condensed = self._condense(sums, length) if length >= 32 else None
        return partial(self._fits, sums, condensed, degree)

    def _fits(
        self, sums: Floats, condensed: _Condensed | None, degree: int, at: Floats, radii: Floats
    ) -> Floats:
        x, out = self.x[:, 0], np.empty((len(at), 3))

        def run(block: slice) -> None:
            if condensed is None:
                curve_fits(
                    x,
                    sums,
                    at=at[block, 0],
                    radii=radii[block],
                    degree=degree,
                    out=out[block],
                    operator=np.empty((0, 0)),
                )
            else:
                condensed_fits(
                    x,
                    sums,
                    nodes=condensed.nodes,
                    least=condensed.least,
                    length=condensed.length,
                    at=at[block, 0],
                    radii=radii[block],
                    degree=degree,
                    out=out[block],
                )

        map_threads(run, blocks(len(at), 512))
        return out

    def _condense(self, sums: Floats, length: int) -> _Condensed:
        runs = _Intervals(self.x[:, 0], np.arange(0, len(self.x) + 1, length))
        nodes = np.array([runs.nodes, *map(runs.at_nodes, sums)])
        mass = sums[0, : len(runs.half) * length].reshape(-1, length)
        # If a few rows have nearly all the mass, the others would be lost in the nodes' error.
        even = nodes[1].sum(axis=1) ** 2 > 4 * np.vecdot(mass, mass)
        return _Condensed(nodes, least=np.where(even, 24 * runs.half, np.inf), length=length)

    def operator(self, mass: Floats, at: Floats, radii: Floats, degree: int) -> Floats:
        """The matrix that takes the weighted totals of the distinct rows to the fits."""
        sums, matrix = np.zeros((3, len(mass))), np.zeros((len(at), len(mass)))
        sums[0] = mass
        curve_fits(
            self.x[:, 0],
            sums,
            at=at[:, 0],
            radii=radii,
            degree=degree,
            out=np.empty((len(at), 3)),
            operator=matrix,
        )
        return matrix


@cache
def _factors(d: int, degree: int) -> tuple[Ints, Ints]:
    """Each monomial's two factors and, for each product of two, the first that equals it."""
    pairs = combinations_with_replacement(range(d + 1), 2)
    factors = np.array([pair for pair in pairs if np.count_nonzero(pair) <= degree])
    codes = (5**factors).sum(axis=1)  # a base-5 digit holds the power of each factor
    products = np.tril(codes[:, None] + codes).ravel()
    _, first, inverse = np.unique(products, return_index=True, return_inverse=True)
    return factors, first[inverse].reshape(len(factors), -1)


class Surface:
    """Distinct rows of several predictors, near ones together, with the methods of `Curve`.

    Only the first `metric` predictors count in a distance; the fit is a polynomial in the others.
    """

    def __init__(self, x: Floats, counts: Floats, metric: int) -> None:
        self.x, self.counts, self.n, self.metric = x, counts, int(counts.sum()), metric
        padded = x.take(np.arange(len(x) + -len(x) % RUN), axis=0, mode="clip")
        self._runs = padded.reshape(-1, RUN, x.shape[1]).transpose(0, 2, 1).copy()
        measured = self._runs[:, :metric]
        self._boxes = np.array([measured.min(axis=2).T, measured.max(axis=2).T], order="C")
        self._counts = self._in_runs(counts[None])[0]
        self._sizes = self._counts.sum(axis=1)

    def _in_runs(self, sums: Floats) -> Floats:
        padded = np.zeros((len(sums), len(self._runs) * RUN))
        padded[:, : len(self.x)] = sums
        return padded.reshape(len(sums), -1, RUN)

    def thinned(self, kept: Ints, counts: Floats) -> "Surface":
        return Surface(self.x[kept], counts, self.metric)

    def radii(self, at: Floats, span: float) -> Floats:
        count = neighbour_count(self.n, span)

        def run(block: slice) -> Floats:
            return surface_radii(
                self._runs,
                counts=self._counts,
                sizes=self._sizes,
                boxes=self._boxes,
                at=at[block],
                rank=count,
            )

        parts = blocks(len(at), max(_PAIRS_PER_CALL // len(self.x), 32))
        return np.concatenate(map_threads(run, parts)) * math.sqrt(max(span, 1))

    def fitter(self, sums: Floats, span: float, degree: int) -> Fits:
        return partial(self._fits, self._in_runs(sums), degree)

    def _fits(self, sums: Floats, degree: int, at: Floats, radii: Floats) -> Floats:
        out = np.empty((len(at), 3))
        factors, twins = _factors(self.x.shape[1], degree)

        def run(block: slice) -> None:
            surface_fits(
                self._runs,
                self._boxes,
                sums,
                at=at[block],
                radii=radii[block],
                factors=factors,
                twins=twins,
                out=out[block],
                operator=np.empty((0, 0)),
            )

        map_threads(run, blocks(len(at), max(_PAIRS_PER_CALL // 8 // len(self.x), 8)))
        return out

    def operator(self, mass: Floats, at: Floats, radii: Floats, degree: int) -> Floats:
        sums = np.zeros((3, *self._counts.shape))
        sums[0].reshape(-1)[: len(mass)] = mass
        out, matrix = np.empty((len(at), 3)), np.zeros((len(at), sums[0].size))
        factors, twins = _factors(self.x.shape[1], degree)
        surface_fits(
            self._runs,
            self._boxes,
            sums,
            at=at,
            radii=radii,
            factors=factors,
            twins=twins,
            out=out,
            operator=matrix,
        )
        return matrix[:, : len(mass)]


Rows = Curve | Surface


def merge_rows(x: Floats, metric: int | None = None) -> tuple[Rows, Ints]:
    """The distinct rows of `x`, arranged for search, and the position of each row among them."""
    distinct, counts, group = _distinct_rows(x)
    if x.shape[1] == 1:
        return Curve(distinct, counts), group
    metric = metric or x.shape[1]
    order = order_in_runs(distinct[:, :metric], RUN)
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    return Surface(distinct[order], counts[order], metric), position[group]


def _short_intervals(x: Floats, at: Floats, radii: Floats) -> _Intervals | None:
    """Short intervals of `x` that hold no point of `at`, nor the edge of its neighbourhood.

    In each the equivalent kernel is one polynomial, nearly a quartic. None if they would save no
    work, or if some neighbourhood has so few values that each one matters.
    """
    radius = radii[:, None]
    if len(x) <= max(10_000, 60 * len(at)):
        return None
    if np.diff(x.searchsorted(at + radius * (1 - EDGE) * [-0.9, 0.9])).min() < 100:
        return None
    step = 2 ** np.floor(np.log2(radius / 12))  # powers of two, so that points share their cuts
    grid = (np.round(at / step) + np.arange(-24, 25)) * step
    cuts = np.concatenate([grid, at + radius * [-1, 0, 1]], axis=None)
    return _Intervals(x, np.union1d(x.searchsorted(cuts), np.linspace(0, len(x), 65).astype(int)))


def anchors(x: Floats, vertices: Floats, span: float, degree: int) -> tuple[Floats, Floats]:
    """Points at which to learn a surface, the `vertices` and as many rows, and their weights.

    Where predictors are related, many vertices are far from any row. Their fits are unstable, as
    their variance shows, and interpolating them would spoil the fit at the rows.
    """
    rows = merge_rows(x)[0]
    points = np.vstack([vertices, rows.x[spread(np.arange(len(rows.x)), len(vertices))]])
    kept = spread(np.arange(len(rows.x)), max(len(vertices), math.ceil(2000 / min(span, 1))))
    some = rows.thinned(kept, rows.counts[kept])
    fits = some.fitter(np.tile(some.counts, (3, 1)), span, degree)
    variances = fits(points, some.radii(points, span))[:, 2]
    limit = _VARIANCE_LIMIT * np.median(variances[len(vertices) :])
    weights = 1 / (1 + (variances / limit) ** 2)
    weights[: len(vertices)] *= _VERTEX_WEIGHT
    weights[len(vertices) :] = 1
    return points, weights


class LocalFits:
    """Local fits at the points `at` of some functions of the rows `x`, whose weights may change.

    `x` is n × d and `at` is m × d, both already divided by `predictor_scales`. `functions` gives
    their values at any points; in one predictor they must be cubic between the points of `at`.
    The span counts rows, whatever their weights, so the neighbourhoods are found once.
    """

    def __init__(
        self, x: Floats, at: Floats, span: float, degree: int, functions: Callable[[Floats], Part]
    ) -> None:
        rows, self._group = merge_rows(x)
        self._at, self._radii, self._degree = at, rows.radii(at, span), degree
        self._intervals = None
        if isinstance(rows, Curve) and (
            intervals := _short_intervals(rows.x[:, 0], at, self._radii)
        ):
            self._intervals, nodes = intervals, intervals.nodes.reshape(-1, 1)
            rows = Curve(nodes, np.ones(len(nodes)))
        self._rows, self._values = rows, functions(rows.x)

    def __call__(self, weights: Floats) -> Floats:
        """The fits, with a row for each point and a column for each function."""
        mass = np.asarray(np.bincount(self._group, weights), float)
        if self._intervals:
            mass = self._intervals.at_nodes(mass).ravel()

        def run(block: slice) -> Floats:
            operator = self._rows.operator(mass, self._at[block], self._radii[block], self._degree)
            return transposed_times(
                [self._values], np.multiply(operator.T, mass[:, None], order="C")
            )

        size = max(_OPERATOR_ENTRIES // len(mass), 16)
        return np.hstack(map_threads(run, blocks(len(self._at), size))).T
