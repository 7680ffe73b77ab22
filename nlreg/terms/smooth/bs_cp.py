"""bs="cp": a P-spline whose splines and differences wrap round a cycle."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nlreg.records import Floats
from nlreg.terms.smooth.arguments import extras
from nlreg.terms.smooth.bs_ps import degree_and_order, described
from nlreg.terms.smooth.bsplines import cyclic_splines
from nlreg.terms.smooth.diagonal import with_constant_first
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type, check_increasing
from nlreg.terms.smooth.space import Request


@basis_type("cp")
class CyclicPSpline(BasisType):
    takes_m = True

    def __init__(self, degree: int = 3, order: int = 2) -> None:
        self.degree, self.order = degree, order
        self.least_k = self.least_distinct = max(degree, 3)
        self.frees_lines = order > 0  # the one line that is cyclic is the constant
        self.description = described("cyclic P-spline", degree, order)

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> BasisType:
        extras(request, self.name, xt, ())
        return CyclicPSpline(*degree_and_order(request, m))

    def margin(self, distinct: Floats, k: int) -> Margin:
        return self.margin_on_knots(np.linspace(distinct[0], distinct[-1], k + 1))

    def margin_given(
        self, request: Request, distinct: Floats, knots: Floats, size: Callable[[int], int]
    ) -> Margin:
        if len(knots) == 2:
            check_increasing(request, knots, 2)
            return self.margin(knots, size(len(distinct)))
        check_increasing(request, knots, self.least_k + 1, "a cycle's two ends")
        return self.margin_on_knots(knots)

    def margin_on_knots(self, knots: Floats) -> Margin:
        basis, shared = cyclic_splines(knots, self.degree)
        differences = np.eye(len(knots) - 1)
        for _ in range(self.order):
            differences = np.roll(differences, 1, axis=0) - differences
        null = np.ones((len(differences), min(self.order, 1)))
        columns, penalty = with_constant_first(null, differences)
        return Margin(basis, shared @ columns, penalty)
