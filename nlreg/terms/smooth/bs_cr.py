"""bs="cr": a natural cubic spline with knots at quantiles."""

from collections.abc import Callable

from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type, check_increasing
from nlreg.terms.smooth.space import Request


@basis_type("cr")
class CubicRegressionSpline(BasisType):
    description = "cubic regression spline"
    has_values_as_coefficients = True
    takes_shape = True

    def margin(self, distinct: Floats, k: int) -> Margin:
        return self.margin_on_knots(cubic.quantile_knots(distinct, k))

    def margin_given(
        self, request: Request, distinct: Floats, knots: Floats, size: Callable[[int], int]
    ) -> Margin:
        check_increasing(request, knots, self.least_k)
        return self.margin_on_knots(knots)

    def margin_on_knots(self, knots: Floats) -> Margin:
        return cubic.natural(knots)
