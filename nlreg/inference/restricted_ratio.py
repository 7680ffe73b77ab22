"""The restricted likelihood ratio test that a wholly penalised term is zero.

A term with a function for nearly every row, such as a map with one row to a region, leaves an F
ratio too few residual df to find anything. This test estimates the dispersion from all the rows.
"""

import math

import numpy as np
from scipy.special import chdtrc

from nlreg.numerics.penalised import Factorisation
from nlreg.records import Floats, Ints


def restricted_ratio_p_value(
    solution: Factorisation, penalty: Floats, at: Ints, squares: float, rows: float
) -> float:
    """For the coefficients `at`, given the residual sum of `squares` of the fit to all the `rows`.

    Half a chi-squared's tail errs on the safe side (Crainiceanu and Ruppert 2004).
    """
    roots = np.sqrt(penalty[at])
    shrinkage = solution.among_dense[np.ix_(at, at)] * np.outer(roots, roots)
    scaled = solution.beta[at] * roots
    rise = scaled @ np.linalg.solve(shrinkage, scaled) / (squares + penalty @ solution.beta**2)
    df = rows - np.count_nonzero(penalty == 0)
    ratio = df * math.log1p(rise) + np.linalg.slogdet(shrinkage)[1]
    return float(chdtrc(1, ratio)) / 2 if ratio > 0 else 1.0
