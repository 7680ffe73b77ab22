"""bs="ps": evenly spaced B-splines, penalised by differences (Eilers and Marx 1996)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nlreg.records import Floats
from nlreg.terms.smooth.arguments import extras, numbers_in, unless_missing, whole
from nlreg.terms.smooth.bsplines import MAX_DEGREE, bsplines, even_knots
from nlreg.terms.smooth.diagonal import with_constant_first
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type, check_increasing
from nlreg.terms.smooth.space import Request

MAX_ORDER = 6


class EvenBSplines(BasisType):
    """B-splines of some `degree` with a penalty of some `order`, on knots that are even unless the
    user gives them all."""

    takes_m = True
    takes_shape = True

    def __init__(self, degree: int = 3, order: int = 2) -> None:
        self.degree, self.order = degree, order
        self.least_k = self.least_distinct = max(degree, order, 2) + 1
        self.frees_lines = order == 2

    def margin(self, distinct: Floats, k: int) -> Margin:
        return self.margin_on_knots(even_knots(distinct[0], distinct[-1], k, self.degree))

    def margin_given(
        self, request: Request, distinct: Floats, knots: Floats, size: Callable[[int], int]
    ) -> Margin:
        """Two knots are the ends of the range."""
        if len(knots) == 2:
            check_increasing(request, knots, 2)
            check_covered(request, distinct, knots)
            return self.margin(knots, size(len(distinct)))
        check_increasing(request, knots, self.least_k + self.degree + 1, "the two ends of a range")
        check_covered(request, distinct, knots[[self.degree, -1 - self.degree]])
        return self.margin_on_knots(knots)


def check_covered(request: Request, distinct: Floats, ends: Floats) -> None:
    slack = 1e-9 * (ends[1] - ends[0])
    if distinct[0] < ends[0] - slack or distinct[-1] > ends[1] + slack:
        request.fail(
            f"the knots cover {ends[0]:g} to {ends[1]:g}, but the data run from {distinct[0]:g} to "
            f"{distinct[-1]:g}. Widen the knots."
        )


def degree_and_order(request: Request, m: Any) -> tuple[int, int]:
    """A P-spline's m: its degree less one, and then the order of the differences."""
    first, second = numbers_in(request, "m", m, most=2)
    below = whole(request, "m[1]", first, 2, range(-1, MAX_DEGREE))
    default = 2 if isinstance(m, tuple) else max(below, 0)
    return below + 1, whole(request, "m[2]", second, default, range(MAX_ORDER + 1))


def described(name: str, degree: int, order: int) -> str:
    if (degree, order) == (3, 2):
        return name
    return f"{name} of degree {degree}, penalty of order {order}"


@basis_type("ps")
class PSpline(EvenBSplines):
    def __init__(self, degree: int = 3, order: int = 2) -> None:
        super().__init__(degree, order)
        self.description = described("P-spline", degree, order)
        self.at_quantiles = "cr" if (degree, order) == (3, 2) else None

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> BasisType:
        extras(request, self.name, xt, ())
        kind = PSpline(*degree_and_order(request, m))
        if unless_missing(m) not in (None, 2, (2, 2)):  # which the replacement would refuse
            kind.at_quantiles = None
        return kind

    def margin_on_knots(self, knots: Floats) -> Margin:
        basis = bsplines(knots, self.degree)
        powers = np.vander(np.linspace(0, 1, basis.size), self.order, increasing=True)
        differences = np.diff(np.eye(basis.size), self.order, axis=0)
        return Margin(basis, *with_constant_first(powers, differences))
