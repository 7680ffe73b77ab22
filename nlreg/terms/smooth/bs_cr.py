"""bs="cr": a natural cubic spline with knots at quantiles."""

from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type


@basis_type("cr")
class CubicRegressionSpline(BasisType):
    description = "cubic regression spline"
    has_values_as_coefficients = True
    takes_knots = True

    def margin(self, distinct: Floats, k: int) -> Margin:
        return self.margin_on_knots(cubic.quantile_knots(distinct, k))

    def margin_on_knots(self, knots: Floats) -> Margin:
        return cubic.natural(knots)
