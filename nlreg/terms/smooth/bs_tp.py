"""bs="tp": Wood's (2003) thin plate regression spline."""

from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.arguments import numbers_in, unless_default, whole
from nlreg.terms.smooth.bsplines import BSplineBasis
from nlreg.terms.smooth.diagonal import diagonalised
from nlreg.terms.smooth.radial import MAX_ORDER, Duchon, Radial
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type
from nlreg.terms.smooth.space import Request, Space
from nlreg.terms.smooth.surface import Isotropic, default_order, leading_weights

# Variables whose deviations are within the first ratio are taken to be in one unit. Beyond the
# second, raw distances would lose the smaller variable to rounding. In between, the fit chooses.
_COMMON_UNITS, _DIFFERENT_UNITS = 10, 10_000


@basis_type("tp")
class ThinPlateSpline(Isotropic):
    """Its penalty is on the derivatives of this `order`."""

    has_unit_columns = True
    takes_shape = True
    twin_at_quantiles = "cr"

    def __init__(self, order: int = 2, dimension: int = 1, omits_null_space: bool = False) -> None:
        super().__init__(order, dimension, penalised=(8, 27, 100))
        self.order, self.omits_null_space = order, omits_null_space
        self.description = "thin plate spline"
        if order != default_order(dimension):
            self.description += f", penalty of order {order}"
        if omits_null_space:
            self.description += ", without its null space"
        self.is_cubic = (order, dimension) == (2, 1) and not omits_null_space
        if self.is_cubic:
            self.least_distinct, self.at_quantiles = 2, self.twin_at_quantiles

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> BasisType:
        self.read_extras(request, xt)
        first, second = numbers_in(request, "m", unless_default(m), most=2)
        order = whole(request, "m", first or None, default_order(dimension), range(MAX_ORDER + 1))
        if 2 * order <= dimension:
            request.fail(
                f"with {dimension} variables m must be at least {dimension // 2 + 1}. For a "
                f'penalty on first derivatives, write bs="ds", m=c(1, {(dimension - 1) / 2:g}).'
            )
        kind = type(self)(order, dimension, omits_null_space=second == 0)
        if xt is not None or second not in (None, order):  # which the twin would refuse
            kind.at_quantiles = None
        return kind

    def radial(self, points: Floats, unit: float) -> Radial:
        return Duchon(self.order, 2 * self.order - points.shape[1])

    def frame(self, request: Request, x: Floats) -> tuple[Floats, Floats]:
        if _unit_ratio(request) <= _COMMON_UNITS or request.raw_distances:
            return super().frame(request, x)
        return request.moments()

    def margin(self, distinct: Floats, k: int) -> Margin:
        if self.is_cubic:
            return thin_plate(distinct, k)
        if self.order == 1 and not (self.omits_null_space or self.shrinks):
            return _broken_line(distinct, k)
        return super().margin(distinct, k)

    def surface(self, request: Request, k: Any, df: float | None) -> Space:
        space = super().surface(request, k, df)
        return replace(space, rescalable=_COMMON_UNITS < _unit_ratio(request) <= _DIFFERENT_UNITS)


def _unit_ratio(request: Request) -> float:
    request.numbers(2, 4)
    deviations = request.moments()[1]
    return float(max(deviations) / min(deviations))


def _broken_line(distinct: Floats, k: int) -> Margin:
    """The splines that the k leading eigenvectors of |x − x'| span, with the penalty ∫f'².

    They are straight between the knots, and constant beyond the data.
    """
    breaks = cubic.spaced_knots(distinct, max(60, 4 * k))
    kernel, line, root_counts = thin_plate_kernel(distinct, breaks, power=1)
    weights, _ = leading_weights(kernel, line[:, :1], root_counts, k)
    root = np.diff(np.eye(len(breaks)), axis=0) / np.sqrt(np.diff(line[:, 1]))[:, None]
    values, penalty = diagonalised(null=line[:, :1], root=root, span=kernel @ weights)
    # A flat piece at each end is what the basis then continues.
    beyond = (breaks[-1] - breaks[0]) * np.array([1.0, 2.0])
    knots = np.hstack([breaks[0] - beyond[::-1], breaks, breaks[-1] + beyond])
    return Margin(BSplineBasis(knots, 1), np.pad(values, ((1, 1), (0, 0)), "edge"), penalty)


def thin_plate(distinct: Floats, k: int) -> cubic.NaturalSpline:
    """The splines that the k leading eigenvectors of |x − x'|³ span.

    In one dimension these are natural cubic splines, so a few dozen knots, each weighted by the
    values nearest to it, stand for all the rows.
    """
    breaks = cubic.spaced_knots(distinct, max(30, 3 * k // 2 + 4))
    if len(breaks) <= k:
        return _with_ml_transform(cubic.natural(breaks))
    kernel, line, root_counts = thin_plate_kernel(distinct, breaks)
    weights, _ = leading_weights(kernel, line, root_counts, k)
    return _with_ml_transform(cubic.natural(breaks, span=kernel @ weights))


def _with_ml_transform(spline: cubic.NaturalSpline) -> cubic.NaturalSpline:
    """A thin plate spline's penalised part is a sum of |x − x'|³, whose end slopes cancel."""
    transform, steps = spline.transform.copy(), np.diff(spline.basis.breaks)
    slopes = (transform[1] - transform[0]) / steps[0] + (transform[-1] - transform[-2]) / steps[-1]
    transform[:, 2:] -= np.outer(transform[:, 1], slopes[2:] / slopes[1])
    return replace(spline, ml_transform=transform)


def thin_plate_kernel(
    distinct: Floats, breaks: Floats, power: int = 3
) -> tuple[Floats, Floats, Floats]:
    """At breaks scaled to [0, 1]: |x − x'| to the `power`, the columns 1 and x, and the square
    root of the number of values that are nearest to each."""
    line = cubic.constant_and_line(breaks)
    distances = np.abs(line[:, 1:] - line[:, 1])
    # Just past the middle, so that rounding does not decide where a value at the middle goes.
    middles = breaks[:-1] + (0.5 + 1e-6) * np.diff(breaks)
    counts = np.diff([0, *distinct.searchsorted(middles), len(distinct)])
    return distances**power, line, np.sqrt(counts)
