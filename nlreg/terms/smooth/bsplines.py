"""B-splines of any degree, and penalties on their derivatives (de Boor 1978; Wood 2017)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nlreg.numerics.rows import Sparse
from nlreg.records import Floats, Ints, finite, record, require, shapes, within
from nlreg.terms.smooth.cubic import CubicBasis
from nlreg.terms.smooth.space import SmoothBasis

MAX_DEGREE = 7


@record("bspline_basis")
class BSplineBasis(SmoothBasis):
    """B-splines on `knots`. Beyond the ends they go on as lines, or repeat if `cyclic`."""

    knots: Floats
    degree: int
    cyclic: bool = False

    def validate(self) -> None:
        within(self, "degree", 0, MAX_DEGREE)
        require(shapes(self, knots="k")["k"] >= 2 * self.degree + 2, "there are too few knots")
        finite(self, "knots")

    @property
    def size(self) -> int:
        return len(self.knots) - self.degree - 1

    @property
    def breaks(self) -> Floats:
        return self.knots[self.degree : self.size + 1]

    def evaluate(self, inputs: Sequence[Any]) -> Sparse:
        x, (low, high) = inputs[0], self.breaks[[0, -1]]
        if self.cyclic:
            x = low + (x - low) % (high - low)
        inside = np.clip(x, low, high)
        start = self.breaks[1:-1].searchsorted(inside, side="right")
        values = np.where(np.isnan(x), np.nan, 1.0)[None]
        for degree in range(1, self.degree + 1):
            # A spline is linear in x at the recurrence's last step, which continues it as a line.
            beyond = degree * (x - inside) if degree == self.degree else 0
            values = _raised(values, self.knots, start + self.degree, inside + beyond)
        return _in_runs(start, values.T, self.size)


def _raised(values: Floats, knots: Floats, interval: Ints, x: Floats) -> Floats:
    """From the B-splines that are not zero in each x's interval, those of the next degree."""
    steps = np.arange(1, len(values) + 1)[:, None]
    left, right = knots[interval + steps - len(values)], knots[interval + steps]
    shares, raised = values / (right - left), np.zeros((len(values) + 1, len(x)))
    raised[:-1] = (right - x) * shares
    raised[1:] += (x - left) * shares
    return raised


def _in_runs(start: Ints, values: Floats, size: int) -> Sparse:
    """Neighbouring columns as runs of four, or of one where those would not fit."""
    n, count = values.shape
    if count > 4 or size < 4:
        starts = (start + np.arange(count)[:, None]).astype(np.int32)
        return Sparse(starts, np.ascontiguousarray(values.T)[:, :, None], size)
    first, padded = np.minimum(start, size - 4), np.zeros((n, 4))
    np.put_along_axis(padded, (start - first)[:, None] + np.arange(count), values, axis=1)
    return Sparse(first.astype(np.int32)[None], padded[None], size)


def bsplines(knots: Floats, degree: int, cyclic: bool = False) -> CubicBasis | BSplineBasis:
    """The B-splines on these knots. Cubic ones have a compiled kernel."""
    return CubicBasis(knots, cyclic) if degree == 3 else BSplineBasis(knots, degree, cyclic)


def even_knots(low: float, high: float, k: int, degree: int) -> Floats:
    """The knots of k evenly spaced B-splines over a range that is widened a little, as mgcv's."""
    overhang = (high - low) / 1000
    step = (high - low + 2 * overhang) / (k - degree)
    return low + (step * np.arange(-degree, k + 1) - overhang)


def cyclic_splines(breaks: Floats, degree: int) -> tuple[CubicBasis | BSplineBasis, Floats]:
    """B-splines whose last break is their first again, and the matrix that gives one coefficient
    to those that are a period apart."""
    count, period = len(breaks) - 1, breaks[-1] - breaks[0]
    turns, position = np.divmod(np.arange(-degree, count + degree + 1), count)
    basis = bsplines(breaks[position] + turns * period, degree, cyclic=True)
    return basis, np.eye(count)[np.arange(basis.size) % count]


def derivative_root(knots: Floats, degree: int, order: int) -> Floats:
    """R such that β'R'Rβ integrates the square of that derivative, with x scaled to [0, 1]."""
    size = len(knots) - degree - 1
    knots, to_derivative = (knots - knots[degree]) / (knots[size] - knots[degree]), np.eye(size)
    for _ in range(order):
        knots = knots[1:-1]
        widths = knots[degree:] - knots[:-degree]
        to_derivative = np.diff(to_derivative, axis=0) * (degree / widths)[:, None]
        degree -= 1
    # Gauss's rule is exact for the square of each polynomial piece.
    basis, (nodes, weights) = (
        BSplineBasis(knots, degree),
        np.polynomial.legendre.leggauss(degree + 1),
    )
    halves = np.diff(basis.breaks)[:, None] / 2
    x = basis.breaks[:-1, None] + halves * (nodes + 1)
    values = basis.evaluate([x.ravel()]).dense() @ to_derivative
    return np.sqrt(halves * weights).reshape(-1, 1) * values


def polynomial_coefficients(knots: Floats, degree: int, count: int) -> Floats:
    """Columns of B-spline coefficients that span the polynomials of degree below `count`.

    By Marsden's identity they are the elementary symmetric functions of each spline's inner knots.
    """
    size = len(knots) - degree - 1
    scaled = 2 * (knots - knots[degree]) / (knots[size] - knots[degree]) - 1
    columns = np.zeros((size, count))
    columns[:, :1] = 1
    for step in range(1, degree + 1):
        columns[:, 1:] += scaled[step : step + size, None] * columns[:, :-1]
    return columns
