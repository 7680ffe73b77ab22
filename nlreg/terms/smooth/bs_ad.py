"""bs="ad": a spline whose smoothness varies along it (Wood 2011, section 5.1).

Each squared second difference of the coefficients has its own weight, and the weights are a spline
whose coefficients are the λs. So every penalty is diagonal in the differences.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from nlreg.errors import check_choice
from nlreg.numerics.rows import times
from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.arguments import extras, numbers_in, whole
from nlreg.terms.smooth.bs_ps import PSpline
from nlreg.terms.smooth.bsplines import bsplines, cyclic_splines, even_knots
from nlreg.terms.smooth.diagonal import diagonalised
from nlreg.terms.smooth.margins import build_margin
from nlreg.terms.smooth.registry import BASIS_TYPES, BasisType, Margin, basis_type
from nlreg.terms.smooth.s import distinct_inputs
from nlreg.terms.smooth.space import MAX_FUNCTIONS, Request, Space, as_dense
from nlreg.terms.smooth.tensor import TensorBasis

_SPLINES = ("ps", "cr", "cp", "cc")
_MOST_PENALTIES = 100
_SURFACE_K = 15


@basis_type("ad")
class AdaptiveSpline(BasisType):
    """It adapts the `spline`. `sizes` is the number of weights' splines along each variable."""

    default_k = 40
    can_grow = False
    takes_m = True

    def __init__(self, spline: BasisType | None = None, sizes: tuple[int, ...] = (5,)) -> None:
        self.spline, self.sizes = spline or PSpline(), sizes
        self.has_cyclic_knots = self.spline.has_cyclic_knots
        self.least_k = self.least_distinct = max(sizes) + (4 if self.has_cyclic_knots else 3)
        count = int(np.prod(sizes))
        self.description = f"adaptive spline, {count} {'penalties' if count > 1 else 'penalty'}"

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> BasisType:
        if dimension > 2:
            request.fail('bs="ad" takes one or two variables. For more, use te().')
        bs = extras(request, self.name, xt, ("bs", "polys")).get("bs", "ps")
        bs = check_choice(f"In {request.label}: xt's bs", bs, _SPLINES)
        given, allowed = numbers_in(request, "m", m, most=dimension), range(1, _MOST_PENALTIES + 1)
        first = whole(request, "m", given[0], 5 if dimension == 1 else 3, allowed)
        sizes = tuple(whole(request, "m", each, first, allowed) for each in given)
        if np.prod(sizes) > _MOST_PENALTIES:
            request.fail(f"it may have at most {_MOST_PENALTIES} penalties. Give a smaller m.")
        return AdaptiveSpline(BASIS_TYPES[bs], sizes)

    def margin(self, distinct: Floats, k: int) -> Margin:
        return self._adapted(self.spline.margin(distinct, k))

    def margin_given(
        self, request: Request, distinct: Floats, knots: Floats, size: Callable[[int], int]
    ) -> Margin:
        spline = self.spline.margin_given(request, distinct, knots, size)
        if self.k_of(spline) < self.least_k:
            request.fail(f"there are too few knots for m = {self.sizes[0]}. Give a smaller m.")
        return self._adapted(spline)

    def _adapted(self, spline: Margin) -> Margin:
        size = len(spline.penalty)
        line = cubic.constant_and_line(np.arange(float(size)))
        from_differences = np.linalg.pinv(np.diff(np.eye(size), 2, axis=0))
        transform = self._from_coefficients(spline) @ np.hstack([line, from_differences])
        weights = _weights(np.linspace(0, 1, size - 2), self.sizes[0], _is_cyclic(spline))
        if self.sizes[0] == 2:
            weights = np.array([np.ones(size - 2), np.arange(1, size - 1) / size])  # as mgcv's
        penalties = np.pad(weights, ((0, 0), (2, 0)))
        separate = penalties if len(penalties) > 1 else None
        return Margin(spline.basis, transform, penalties.sum(axis=0), separate=separate)

    def _from_coefficients(self, spline: Margin) -> Floats:
        """The spline's own coefficients, in order, as coefficients of its B-splines."""
        basis, size = spline.basis, len(spline.penalty)
        assert isinstance(basis, cubic.CubicBasis)
        if self.spline.has_values_as_coefficients:
            values = times([basis.evaluate([basis.breaks[:size]])], spline.transform)
            return spline.transform @ np.linalg.inv(values)
        return np.eye(size)[np.arange(basis.size) % size]

    def surface(self, request: Request, k: Any, df: float | None) -> Space:
        ks = k if isinstance(k, tuple) else (k, k)
        if len(ks) != 2:
            request.fail("k needs one value, or one for each of the 2 variables.")
        if all(isinstance(each, float) for each in ks) and ks[0] * ks[1] > MAX_FUNCTIONS:
            request.fail(f"k is that of each margin, and their product may be {MAX_FUNCTIONS:,}.")
        splines = [
            build_margin(request, self, name=name, distinct=values, k=each, default_k=_SURFACE_K)
            for name, values, each in zip(
                request.names, distinct_inputs(request, 2), ks, strict=True
            )
        ]
        # Each margin's transform is of its line and its differences, which this undoes.
        plain = [spline.transform @ _to_differences(len(spline.penalty)) for spline in splines]
        columns, places = _curvatures(*(len(spline.penalty) for spline in splines))
        across, down = (
            _weights(place, size, _is_cyclic(spline))
            for place, size, spline in zip(places, self.sizes, splines, strict=True)
        )
        weights = (across[:, None] * down).reshape(-1, places.shape[1])
        sizes = [self.k_of(spline) for spline in splines]
        bases = tuple(s.basis for s in splines if isinstance(s.basis, cubic.CubicBasis))
        return Space(
            basis=TensorBasis(bases),
            transform=np.kron(*plain) @ columns,
            penalties=np.pad(weights, ((0, 0), (3, 0))),
            description=f"{self.description}, k = {sizes[0]} × {sizes[1]}",
            k=sizes[0] * sizes[1],
        )


def _is_cyclic(spline: Margin) -> bool:
    return isinstance(spline.basis, cubic.CubicBasis) and spline.basis.cyclic


def _to_differences(size: int) -> Floats:
    """From coefficients to their line and their second differences."""
    line = cubic.constant_and_line(np.arange(float(size)))
    return np.vstack([np.linalg.pinv(line), np.diff(np.eye(size), 2, axis=0)])


def _weights(places: Floats, count: int, cyclic: bool) -> Floats:
    """A row for each of `count` B-splines over [0, 1], at these places."""
    if cyclic and count > 2:
        basis, shared = cyclic_splines(np.linspace(0, 1, count + 1), 3)
        return times([basis.evaluate([places])], shared).T
    degree = min(count - 1, 3)
    return as_dense(bsplines(even_knots(0, 1, count, degree), degree).evaluate([places])).T


def _curvatures(rows: int, columns: int) -> tuple[Floats, Floats]:
    """A grid of coefficients in terms of a plane and of the curvature at each node but three
    corners; and where those nodes are in the unit square.

    The thin plate penalty has three differences at each node, which no basis makes all diagonal.
    Its symmetric square root has one, which is close to the Laplacian there. The squares of those
    still add up to the penalty, and it is they that are weighted.
    """

    def bend(size: int) -> Floats:
        return np.diff(np.eye(size), 2, axis=0)

    def slope(size: int) -> Floats:
        return (np.eye(size - 2, size, 2) - np.eye(size - 2, size)) / 2

    across, down = np.kron(bend(rows), np.eye(columns)), np.kron(np.eye(rows), bend(columns))
    root = np.vstack([across, down, np.sqrt(2) * np.kron(slope(rows), slope(columns))])
    nodes = np.indices((rows, columns)).reshape(2, -1)
    plane = np.column_stack([np.ones(rows * columns), *nodes])
    vectors, penalty = diagonalised(null=plane, root=root)
    kept = np.delete(np.arange(rows * columns), [0, columns - 1, -1])
    # The rotation that comes nearest to leaving each node's curvature as it is (Löwdin 1950).
    left, _, right = np.linalg.svd(vectors[kept, 3:])
    vectors[:, 3:] = vectors[:, 3:] / np.sqrt(penalty[3:]) @ (left @ right).T
    inner = (nodes[:, kept] - 1) / (np.array([[rows], [columns]]) - 3)
    return vectors, inner.clip(0, 1)
