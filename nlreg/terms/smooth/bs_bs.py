"""bs="bs": B-splines, penalised by the integral of a squared derivative (Wood 2017)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nlreg.records import Floats
from nlreg.terms.smooth.arguments import extras, numbers_in, whole
from nlreg.terms.smooth.bs_ps import EvenBSplines, check_covered, described
from nlreg.terms.smooth.bsplines import (
    MAX_DEGREE,
    bsplines,
    derivative_root,
    polynomial_coefficients,
)
from nlreg.terms.smooth.diagonal import jointly_diagonalised, with_constant_first
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type, check_increasing
from nlreg.terms.smooth.space import Request


@basis_type("bs")
class PenalisedBSpline(EvenBSplines):
    """With a `higher` order too, it has a penalty for each."""

    def __init__(self, degree: int = 3, order: int = 2, higher: int | None = None) -> None:
        super().__init__(degree, order)
        self.higher = higher
        self.description = described("B-spline", degree, order)
        if higher is not None:
            self.description = (
                f"B-spline of degree {degree}, penalties of order {higher} and {order}"
            )

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> BasisType:
        extras(request, self.name, xt, ())
        if isinstance(m, tuple) and len(m) > 3:
            request.fail(
                "more than two penalties on a B-spline are not offered. Keep the highest and the "
                "lowest order, as in m=c(3, 2, 0)."
            )
        first, second, third = numbers_in(request, "m", m, most=3)
        degree = whole(request, "m[1]", first, 3, range(1, MAX_DEGREE + 1))
        order = whole(request, "m[2]", second, degree - 1, range(degree + 1))
        other = whole(request, "m[3]", third, order, range(degree + 1))
        higher = None if other == order else max(order, other)
        kind = PenalisedBSpline(degree, min(order, other), higher)
        kind.at_quantiles = "cr" if m is None else None
        return kind

    def margin_given(
        self, request: Request, distinct: Floats, knots: Floats, size: Callable[[int], int]
    ) -> Margin:
        """Of four knots, the outer two bound the penalty and the inner two all other knots."""
        if len(knots) != 4:
            return super().margin_given(request, distinct, knots, size)
        check_increasing(request, knots, 4)
        check_covered(request, distinct, knots[[0, -1]])
        if (intervals := size(len(distinct)) - self.degree) < 3:
            request.fail(f"with four knots, k must be at least {self.degree + 3}.")
        beyond = np.arange(self.degree + 1) * (knots[3] - knots[0]) / intervals
        inner = np.linspace(knots[1], knots[2], intervals - 1)
        return self.margin_on_knots(np.hstack([knots[0] - beyond[::-1], inner, knots[3] + beyond]))

    def margin_on_knots(self, knots: Floats) -> Margin:
        basis, root = bsplines(knots, self.degree), derivative_root(knots, self.degree, self.order)
        null = polynomial_coefficients(knots, self.degree, self.order)
        columns, penalty = with_constant_first(null, root)
        if self.higher is None:
            return Margin(basis, columns, penalty)
        # The polynomials that only the lower order penalises come next, and then the rest.
        first, penalties = max(self.order, 1), np.array([np.zeros_like(penalty), penalty])
        roots = derivative_root(knots, self.degree, self.higher), root
        rest = columns[:, first:]
        mixed, penalties[:, first:] = jointly_diagonalised(*(each @ rest for each in roots))
        penalties[0, : self.higher] = 0
        columns[:, first:] = rest @ mixed
        return Margin(basis, columns, penalties.sum(axis=0), separate=penalties)
