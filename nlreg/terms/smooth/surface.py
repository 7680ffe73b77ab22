"""s(x, z): an isotropic thin plate regression spline (Wood 2003)."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from nlreg.numerics.dense import orthonormal
from nlreg.numerics.threads import blocks
from nlreg.numerics.ties import distinct_values
from nlreg.records import Floats, record, require, shapes
from nlreg.terms.smooth.cubic import fine_bins
from nlreg.terms.smooth.diagonal import with_fixed_signs
from nlreg.terms.smooth.space import Request, SmoothBasis, Space
from nlreg.terms.smooth.surface_kernel import fill_radial

# Variables whose deviations are within the first ratio are taken to be in one unit. Beyond the
# second, raw distances would lose the smaller variable to rounding. In between, the fit chooses.
_COMMON_UNITS, _DIFFERENT_UNITS = 10, 10_000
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
        return math.comb(d + _order(d) - 1, d) + self.weights.shape[1]

    def evaluate(self, inputs: Sequence[Any]) -> Floats:
        x = (np.column_stack(inputs) - self.shift) / self.scale
        out, centres_by_column = np.empty((len(x), self.size)), self.centres.T.copy()
        free = self.size - self.weights.shape[1]
        out[:, :free] = _polynomials(x)
        for rows in blocks(len(x), 128):
            np.matmul(_radial(x[rows], centres_by_column), self.weights, out=out[rows, free:])
        return out


def _order(dimension: int) -> int:
    """The order of the penalty: the least that gives a smooth surface."""
    return (dimension + 3) // 2


def _polynomials(x: Floats) -> Floats:
    d = x.shape[1]
    powers = [c for n in range(_order(d)) for c in combinations_with_replacement(range(d), n)]
    return np.column_stack([x[:, list(power)].prod(axis=1) for power in powers])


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
    kernel: Floats, polynomials: Floats, root_counts: Floats, k: int
) -> tuple[Floats, Floats]:
    """Weights on radial functions that span the kernel's k leading eigenvectors, less the
    polynomials; and the penalty matrix of their coefficients.

    `root_counts` are the square roots of the number of points that each centre stands for.
    """
    values, vectors = np.linalg.eigh(kernel * root_counts * root_counts[:, None])
    leading = np.sort(np.argsort(-np.abs(values))[:k])  # this order gives mgcv's coefficients
    weights = vectors[:, leading] * root_counts[:, None]
    allowed = orthonormal(weights.T @ polynomials, len(leading))[:, polynomials.shape[1] :]
    return weights @ allowed, (allowed.T * values[leading]) @ allowed


def _distinct_points(x: Floats) -> Floats:
    """Up to `_MOST_POINTS` distinct rows of x, in an order that depends on their values alone."""
    # Distinct rows have distinct projections on a direction of irrational slopes.
    _, first = np.unique(x @ np.exp(-np.arange(x.shape[1])), return_index=True)
    return x[first[np.linspace(0, len(first) - 1, min(len(first), _MOST_POINTS)).astype(int)]]


def _penalised_functions(centres: Floats, counts: Floats, k: int) -> tuple[Floats, Floats]:
    """The radial functions' weights in a basis of size k, smoothest first, and their penalties.

    The penalty is diagonal, and each function's values at the centres have unit length.
    """
    kernel = _radial(centres, centres.T.copy())
    weights, penalty = leading_weights(kernel, _polynomials(centres), np.sqrt(counts), k)
    values, vectors = np.linalg.eigh(penalty)
    weights = with_fixed_signs(weights @ vectors)
    lengths = np.linalg.norm(kernel @ weights, axis=0)
    diagonal = np.maximum(np.abs(values), 1e-14 * np.abs(values).max()) / lengths**2
    order = np.argsort(diagonal)
    return np.ascontiguousarray((weights / lengths)[:, order]), diagonal[order]


def thin_plate_surface(request: Request, k: Any, df: float | None) -> Space:
    inputs, names = request.numbers(2, 4), ", ".join(request.names)
    means = np.array([column.mean() for column in inputs])
    deviations = np.array([column.std() for column in inputs])
    ratio = float(deviations.max() / deviations.min())
    if ratio <= _COMMON_UNITS or request.raw_distances:
        scale, description = np.full_like(deviations, deviations.max()), "thin plate spline"
    else:
        scale, description = deviations, "thin plate spline, standardised"
    points = _distinct_points((np.column_stack(inputs) - means) / scale)
    polynomials = _polynomials(points)
    free = polynomials.shape[1]
    if len(points) <= free or np.linalg.matrix_rank(polynomials, 1e-7) < free:
        request.fail(f"the points ({names}) are too few, or lie on a line. Use s() of one of them.")
    default = free + (27 if len(inputs) == 2 else 100)
    if df is not None:
        default = max(default, math.ceil(2 * df))
    size = request.size(k, default=default, least=free + 1, distinct=len(points), of=f"({names})")
    centres, counts = _centres(points, max(250, min(4 * size, 2 * size + 250)))
    size = min(size, len(centres))
    weights, penalty = _penalised_functions(centres, counts, size)
    return Space(
        basis=ThinPlateBasis(means, scale, centres, weights),
        transform=np.eye(size),
        penalties=np.concatenate([np.zeros(free), penalty])[None],
        description=f"{description}, k = {size}",
        k=size,
        most=min(len(points), _LARGEST_GROWN) if k is None else 0,
        bins=fine_bins(list(map(distinct_values, inputs)), size) if k is None else (),
        rescalable=_COMMON_UNITS < ratio <= _DIFFERENT_UNITS,
    )
