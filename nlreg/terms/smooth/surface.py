"""Isotropic smooths: radial functions, cut down to their leading eigenvectors (Wood 2003)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from nlreg.data.large.grid_points import GridPoints
from nlreg.data.large.sieve import SAMPLE_ROWS
from nlreg.numerics.dense import orthonormal
from nlreg.numerics.threads import blocks
from nlreg.numerics.ties import distinct_values
from nlreg.records import Floats, record, require, shapes
from nlreg.terms.smooth.arguments import extras, knots_for
from nlreg.terms.smooth.cubic import fine_bins
from nlreg.terms.smooth.diagonal import with_fixed_signs
from nlreg.terms.smooth.radial import Duchon, Radial, RadialBasis, polynomials
from nlreg.terms.smooth.registry import BasisType, Margin
from nlreg.terms.smooth.space import Request, SmoothBasis, Space
from nlreg.terms.smooth.surface_kernel import fill_radial

# mgcv shrinks what has no penalty by this multiple of the least penalty on the rest.
SHRINKAGE = 0.1
# The centres are chosen from at most this many distinct points.
_MOST_POINTS = 8000
_LARGEST_GROWN = 480


@record("thin_plate_basis")
class ThinPlateBasis(SmoothBasis):
    """Polynomials, then `weights` on the radial functions about `centres`, of (x − shift)/scale."""

    shift: Floats
    scale: Floats
    centres: Floats
    weights: Floats

    is_costly = True

    def validate(self) -> None:
        sizes = shapes(self, shift="d", scale="d", centres="md", weights="mk")
        require(2 <= sizes["d"] <= 4 and sizes["m"], "it has the wrong number of inputs or centres")

    @property
    def input_count(self) -> int:
        return len(self.shift)

    @property
    def size(self) -> int:
        d = self.centres.shape[1]
        return math.comb(d + default_order(d) - 1, d) + self.weights.shape[1]

    def evaluate(self, inputs: Sequence[Any]) -> Floats:
        x = (np.column_stack(inputs) - self.shift) / self.scale
        out, centres_by_column = np.empty((len(x), self.size)), self.centres.T.copy()
        free = self.size - self.weights.shape[1]
        out[:, :free] = polynomials(x, default_order(x.shape[1]))
        for rows in blocks(len(x), 128):
            np.matmul(_radial(x[rows], centres_by_column), self.weights, out=out[rows, free:])
        return out


def default_order(dimension: int) -> int:
    """The order of the penalty: the least that gives a smooth surface."""
    return (dimension + 3) // 2


def _radial(x: Floats, centres_by_column: Floats) -> Floats:
    """The radial functions of x, up to a positive factor, about each centre."""
    values = np.empty((len(x), centres_by_column.shape[1]))
    fill_radial(x, centres_by_column, values)
    return values


def _centres(points: Floats, count: int) -> tuple[Floats, Floats]:
    """Centres that stand for the points, by Lloyd's algorithm, and how many each stands for."""
    if len(points) <= 2 * count:
        return points, np.ones(len(points))
    centres = points[np.linspace(0, len(points) - 1, count).astype(int)]
    padded, chunks = np.column_stack([points, np.ones(len(points))]), blocks(len(points), 256)
    for _ in range(4):
        # The squared distance to each centre, less the point's own squared length.
        to_distances = np.vstack([-2 * centres.T, np.vecdot(centres, centres)])
        nearest = np.concatenate([(padded[at] @ to_distances).argmin(axis=1) for at in chunks])
        sizes = np.bincount(nearest)
        sums = np.column_stack([np.bincount(nearest, column) for column in points.T])
        centres, sizes = sums[sizes > 0] / sizes[sizes > 0, None], sizes[sizes > 0]
    return centres, sizes.astype(float)


def leading_weights(
    kernel: Floats, null: Floats, root_counts: Floats, k: int
) -> tuple[Floats, Floats]:
    """Weights on radial functions that span the kernel's k leading eigenvectors, less the
    polynomials `null`; and the penalty matrix of their coefficients.

    `root_counts` are the square roots of the number of points that each centre stands for.
    """
    values, vectors = np.linalg.eigh(kernel * root_counts * root_counts[:, None])
    # The eigenvectors of a very smooth kernel are soon lost to rounding.
    k = min(k, int(np.sum(np.abs(values) > 1e-15 * np.abs(values).max())))
    leading = np.sort(np.argsort(-np.abs(values))[:k])  # this order gives mgcv's coefficients
    weights = vectors[:, leading] * root_counts[:, None]
    if not null.shape[1]:
        return weights, np.diag(values[leading])
    allowed = orthonormal(weights.T @ null, len(leading))[:, null.shape[1] :]
    return weights @ allowed, (allowed.T * values[leading]) @ allowed


def _distinct_points(x: Floats) -> Floats:
    """Up to `_MOST_POINTS` distinct rows of x, in an order that depends on their values alone."""
    # Distinct rows have distinct projections on a direction of irrational slopes.
    _, first = np.unique(x @ np.exp(-np.arange(x.shape[1])), return_index=True)
    return x[first[np.linspace(0, len(first) - 1, min(len(first), _MOST_POINTS)).astype(int)]]


def _standardised_rows(request: Request, x: Floats, shift: Floats, scale: Floats) -> Floats:
    """Of very many rows, some that are chosen alike whether or not they are all in memory."""
    if request.all_rows is not None and request.all_rows.n > SAMPLE_ROWS:
        return request.all_rows.points(request.names, shift, scale, _MOST_POINTS)
    rows = (x - shift) / scale
    return GridPoints(_MOST_POINTS).of(rows) if len(rows) > SAMPLE_ROWS else rows


def _unit_functions(weights: Floats, penalty: Floats, kernel: Floats) -> tuple[Floats, Floats]:
    """Combinations of the weights that have a diagonal penalty, smoothest first, and that diagonal.

    Each function's values at the centres have unit length.
    """
    values, vectors = np.linalg.eigh(penalty)
    weights = with_fixed_signs(weights @ vectors)
    lengths = np.linalg.norm(kernel @ weights, axis=0)
    diagonal = np.maximum(np.abs(values), 1e-14 * np.abs(values).max()) / lengths**2
    order = np.argsort(diagonal)
    return np.ascontiguousarray((weights / lengths)[:, order]), diagonal[order]


def _balanced_functions(weights: Floats, penalty: Floats, lengths: Floats) -> tuple[Floats, Floats]:
    """The same, but orthonormal once each function is divided by its length, as in mgcv.

    Another margin's penalty, or shrinkage, then weighs the functions as it does there.
    """
    diagonal, vectors = np.linalg.eigh(penalty / np.outer(lengths, lengths))
    diagonal = np.maximum(np.abs(diagonal), 1e-15 * np.abs(diagonal).max())
    return np.ascontiguousarray(with_fixed_signs(weights / lengths @ vectors)), diagonal


class Isotropic(BasisType):
    """A basis of radial functions of any number of variables, with `free` unpenalised functions."""

    takes_m = True
    is_truncated = True
    has_surface = True
    has_unit_columns: ClassVar[bool] = False  # whether mgcv gives each a mean square of 1
    has_any_unit: ClassVar[bool] = True  # and not, say, degrees

    def __init__(self, order: int, dimension: int, penalised: tuple[int, int, int]) -> None:
        """`penalised` is the default number of such functions for one, two and more variables."""
        self.free = math.comb(dimension + order - 1, dimension)
        self.frees_lines = order in (2, default_order(dimension))
        self.default_k = self.free + penalised[min(dimension, 3) - 1]
        self.least_k = self.least_distinct = self.free + 1

    def radial(self, points: Floats, unit: float) -> Radial:
        """The radial function for these points, whose distances are in multiples of `unit`."""
        raise NotImplementedError

    def frame(self, request: Request, x: Floats) -> tuple[Floats, Floats]:
        """The shift and the scale of each variable."""
        means, deviations = request.moments()
        return means, np.full(len(means), deviations.max())

    def read_extras(self, request: Request, xt: Any) -> None:
        """mgcv's limit on the points plays no part here, and polygons are only drawn."""
        extras(request, self.name, xt, ("max.knots", "seed", "polys"))

    def margin(self, distinct: Floats, k: int) -> Margin:
        shift, scale = distinct.mean(keepdims=True), distinct.std(keepdims=True)
        points = _distinct_points((distinct[:, None] - shift) / scale)
        return self.on_points(points, shift, scale, k)

    def margin_given(
        self, request: Request, distinct: Floats, knots: Floats, size: Callable[[int], int]
    ) -> Margin:
        """The knots stand for the data."""
        knots = distinct_values(knots)
        if len(knots) < max(self.least_k, 3):
            request.fail(
                f'with bs="{self.name}" the knots stand for the data, so there must be at least k. '
                'For the two ends of a cycle, write bs="cc".'
            )
        return self.margin(knots, size(len(knots)))

    def surface_margin(self, request: Request, k: Any, default_k: int | None) -> Margin:
        points, shift, scale, size = self.placed(request, k, default_k or self.default_k)
        # With a logarithm in the radial function, mgcv's functions depend a little on the unit of
        # distance. These are its functions where the unit is the longest side of the region.
        side = np.ptp(points, axis=0).max() if self.has_any_unit else 1.0
        return self.on_points(points / side, shift, scale * side, size)

    def surface(self, request: Request, k: Any, df: float | None) -> Space:
        default_k = max(self.default_k, math.ceil(2 * (df or 0)))
        points, shift, scale, size = self.placed(request, k, default_k)
        margin = self.on_points(points, shift, scale, size, alone=True)
        standardised = ", standardised" if np.ptp(scale) else ""
        space = margin.space(self.description + standardised, len(margin.penalty))
        if k is not None or request.names[0] in request.knots:
            return space
        bins = fine_bins(request.distinct(2, 4), space.k)
        return replace(space, most=min(len(points), _LARGEST_GROWN), bins=bins)

    def placed(
        self, request: Request, k: Any, default_k: int
    ) -> tuple[Floats, Floats, Floats, int]:
        """The distinct points or knots once they are shifted and scaled, those two, and k."""
        request.numbers(2, 4)
        x, names = np.array(request.with_exact_ties().numbers(1, 4)).T, ", ".join(request.names)
        shift, scale = self.frame(request, x)
        knots = [knots_for(request, name) for name in request.names]
        if any(each is not None for each in knots):
            if len({None if each is None else len(each) for each in knots}) > 1:
                request.fail(f"its knots are points, so {names} each need as many as the others.")
            points = _distinct_points((np.array(knots).T - shift) / scale)
        else:
            points = _distinct_points(_standardised_rows(request, x, shift, scale))
        null = polynomials(points, self.radial(points[:2], 1.0).order)
        if len(points) <= self.free or np.linalg.matrix_rank(null, 1e-7) < self.free:
            request.fail(
                f"the points ({names}) are too few, or lie on a line. Use s() of one of them."
            )
        default = max(default_k, self.least_k)
        size = request.size(
            k, default=default, least=self.least_k, distinct=len(points), of=f"({names})"
        )
        return points, shift, scale, size

    def on_points(
        self, points: Floats, shift: Floats, scale: Floats, k: int, alone: bool = False
    ) -> Margin:
        """The basis of size k. If it is `alone`, no other penalty will weigh its functions."""
        radial = self.radial(points, float(scale[0]))
        centres, counts = _centres(points, max(250, min(4 * k, 2 * k + 250)))
        centres, d = radial.coordinates(centres), len(shift)
        usual = Duchon(default_order(d), 2 * default_order(d) - d)
        compiled = d > 1 and type(radial) is Duchon and vars(radial) == vars(usual)
        kernel = (
            _radial(centres, centres.T.copy()) if compiled else radial.between(centres, centres)
        )
        null, roots = polynomials(centres, radial.order), np.sqrt(counts)
        if radial.is_conditional:
            weights, penalty = leading_weights(kernel, null, roots, k)
        else:
            weights, penalty = leading_weights(kernel, null[:, :0], roots, k - self.free)
        shares, sizes = (
            (roots / np.linalg.norm(roots))[:, None],
            np.ones(weights.shape[1] + self.free),
        )
        if alone and compiled and not self.shrinks:
            weights, diagonal = _unit_functions(weights, penalty, kernel)
        else:
            if self.has_unit_columns:
                sizes = np.linalg.norm(shares * np.hstack([null, kernel @ weights]), axis=0)
            weights, diagonal = _balanced_functions(weights, penalty, sizes[self.free :])
            sizes[self.free :] = 1
        basis: SmoothBasis = RadialBasis(shift, scale, centres, weights, radial)
        if compiled:
            basis = ThinPlateBasis(shift, scale, centres, weights)
        diagonal = np.append(np.zeros(self.free), diagonal)
        shrinkage = None
        if self.shrinks:
            shrinkage = np.where(diagonal == 0, SHRINKAGE * diagonal[self.free :].min(), 0)
        return Margin(basis, np.diag(1 / sizes), diagonal, shrinkage)
