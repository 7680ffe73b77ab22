"""Randomised quantile residuals (Dunn and Smyth 1996).

Other residuals of a discrete or skewed response are far from normal even under the true model.
These are standard normal under it, so the usual plots can be read as usual.
"""

import numpy as np
from scipy.special import ndtri

from nlreg.families import Family
from nlreg.records import Floats


def quantile_residuals(
    family: Family, y: Floats, mean: Floats, trials: Floats, uniform: Floats
) -> Floats | None:
    """The normal quantile of a point `uniform` of the way from P(Y < y) to P(Y ≤ y).

    A binomial `y` is a share of its `trials`. None if the family does not fix those probabilities.
    """
    if (tails := family.tails(y, mean, trials)) is None:
        return None
    less, equal, greater = tails
    below = np.maximum(less + uniform * equal, 1e-300)
    above = np.maximum(greater + (1 - uniform) * equal, 1e-300)
    return np.where(below < above, ndtri(np.minimum(below, 0.5)), -ndtri(np.minimum(above, 0.5)))
