"""Randomised quantile residuals (Dunn and Smyth 1996), for counts and proportions.

Other residuals of a discrete response fall in stripes and are far from normal even under the
true model. These are standard normal under it, so the usual plots can be read as usual.
"""

import numpy as np
from scipy.special import ndtri

from nlreg.families import Family
from nlreg.records import Floats


def quantile_residuals(
    family: Family, y: Floats, mean: Floats, trials: Floats, uniform: Floats
) -> Floats | None:
    """The normal quantile of a point `uniform` of the way from P(Y < y) to P(Y ≤ y).

    A binomial `y` is a share of its `trials`. None if the response is not whole counts.
    """
    counts = family.outcome(y, trials)
    whole = np.rint(counts)
    if not family.is_discrete or np.abs(counts - whole).max() > 1e-6:
        return None
    if (distribution := family.distribution(mean, 1.0, trials)) is None:
        return None
    # Each tail is computed alone, so that both keep their precision.
    at = distribution.pmf(whole)
    below = np.maximum(distribution.cdf(whole - 1) + uniform * at, 1e-300)
    above = np.maximum(distribution.sf(whole) + (1 - uniform) * at, 1e-300)
    return np.where(below < above, ndtri(np.minimum(below, 0.5)), -ndtri(np.minimum(above, 0.5)))
