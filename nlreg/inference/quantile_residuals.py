"""Randomised quantile residuals (Dunn and Smyth 1996), for counts and proportions.

Other residuals of a discrete response fall in stripes and are far from normal even under the
true model. These are standard normal under it, so the usual plots can be read as usual.
"""

import numpy as np
from scipy.special import betainc, betaincc, gammainc, gammaincc, ndtri

from nlreg.records import Floats
from nlreg.solvers.families import Family


def quantile_residuals(
    family: Family, y: Floats, mean: Floats, trials: Floats, uniform: Floats
) -> Floats | None:
    """The normal quantile of a point `uniform` of the way from P(Y < y) to P(Y ≤ y).

    A binomial `y` is a share of its `trials`. None if the response is not whole counts.
    """
    binomial = family.distribution in ("binomial", "multinomial")
    counts = y * trials if binomial else y
    whole = np.rint(counts)
    if not family.known_dispersion or np.abs(counts - whole).max() > 1e-6:
        return None

    def tails(k: Floats) -> Floats:
        """P(Y < k) and P(Y ≥ k), each computed alone so that both keep their precision."""
        a, certain = np.maximum(k, 1), k > (trials + 1e-6 if binomial else np.inf)
        if family.distribution == "poisson":
            below, above = gammaincc(a, mean), gammainc(a, mean)
        else:
            theta = family.theta or 1.0
            b, p = (
                (np.maximum(trials - k + 1, 1e-6), mean)
                if binomial
                else (theta, mean / (mean + theta))
            )
            below, above = betaincc(a, b, p), betainc(a, b, p)
        return np.where(k == 0, [[0], [1]], np.where(certain, [[1], [0]], [below, above]))

    below, above = np.maximum((1 - uniform) * tails(whole) + uniform * tails(whole + 1), 1e-300)
    return np.where(below < above, ndtri(np.minimum(below, 0.5)), -ndtri(np.minimum(above, 0.5)))
