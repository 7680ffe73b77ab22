"""bs="cc": a cubic spline whose value and two derivatives match at the first and last knot."""

from collections.abc import Callable

import numpy as np

from nlreg.numerics.rows import times
from nlreg.numerics.ties import distinct_values
from nlreg.records import Floats
from nlreg.terms.smooth.bsplines import cyclic_splines
from nlreg.terms.smooth.cubic import quantile_knots
from nlreg.terms.smooth.diagonal import diagonalised
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type, check_increasing
from nlreg.terms.smooth.space import Request


@basis_type("cc")
class CyclicCubicSpline(BasisType):
    description = "cyclic cubic spline"
    least_k = 4
    least_distinct = 4
    has_values_as_coefficients = True
    has_cyclic_knots = True

    def margin(self, distinct: Floats, k: int) -> Margin:
        return self.margin_on_knots(quantile_knots(distinct, k))

    def margin_given(
        self, request: Request, distinct: Floats, knots: Floats, size: Callable[[int], int]
    ) -> Margin:
        if len(knots) == 2 and knots[0] < knots[1]:
            distinct = _within_cycle(distinct, knots)
            return self.margin(distinct, size(len(distinct)))
        check_increasing(request, knots, self.least_k, "a cycle's two ends")
        return self.margin_on_knots(knots)

    def margin_on_knots(self, knots: Floats) -> Margin:
        count, period = len(knots) - 1, knots[-1] - knots[0]
        basis, shared = cyclic_splines(knots, 3)
        from_values = shared @ np.linalg.inv(times([basis.evaluate([knots[:-1]])], shared))
        root = _penalty_root((basis.knots - knots[0]) / period, from_values)
        values, penalty = diagonalised(null=np.ones((count, 1)), root=root)
        return Margin(basis, from_values @ values, penalty)


def _within_cycle(values: Floats, ends: Floats) -> Floats:
    """The distinct values once they are wrapped into the cycle, with its two ends."""
    low, high = ends
    distinct = distinct_values(np.append(low + (values - low) % (high - low), ends))
    distinct[[0, -1]] = ends
    return distinct


def _penalty_root(knots: Floats, coefficients: Floats) -> Floats:
    """R such that R'R is ∫f''², for the splines with these columns of B-spline coefficients."""
    first = np.diff(coefficients, axis=0) * (3 / (knots[4:-1] - knots[1:-4]))[:, None]
    second = np.diff(first, axis=0) * (2 / (knots[4:-2] - knots[2:-4]))[:, None]
    # f'' is linear between knots, so its mean and its change there give the integral.
    root_lengths = np.sqrt(np.diff(knots[3:-3]))[:, None]
    mean, change = (second[1:] + second[:-1]) / 2, np.diff(second, axis=0) / np.sqrt(12)
    return np.vstack([root_lengths * mean, root_lengths * change])
