"""bs="ps": evenly spaced B-splines, penalised by second differences (Eilers and Marx 1996)."""

import numpy as np

from nlreg.records import Floats
from nlreg.terms.smooth.cubic import CubicBasis, constant_and_line
from nlreg.terms.smooth.diagonal import diagonalised
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type


@basis_type("ps")
class PSpline(BasisType):
    description = "P-spline"
    least_k = 4
    least_distinct = 4
    at_quantiles = "cr"

    def margin(self, distinct: Floats, k: int) -> Margin:
        overhang = (distinct[-1] - distinct[0]) / 1000
        step = (distinct[-1] - distinct[0] + 2 * overhang) / (k - 3)
        basis = CubicBasis(distinct[0] + (step * np.arange(-3, k + 1) - overhang))
        line, differences = constant_and_line(np.arange(float(k))), np.diff(np.eye(k), 2, axis=0)
        columns, penalty = diagonalised(null=line, root=differences)
        return Margin(basis, columns, penalty)
