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
    return _normal_scores(*tails, uniform)


def class_residuals(y: Floats, probabilities: Floats, uniform: Floats) -> Floats:
    """The same for class numbers `y`, with each row's classes ordered from least to most likely.

    A large negative residual is a row whose class the model found unlikely.
    """
    own = probabilities[np.arange(len(y)), y.astype(int)][:, None]
    sides = (probabilities < own, probabilities == own, probabilities > own)
    less, equal, greater = (np.vecdot(probabilities, side) for side in sides)
    return _normal_scores(less, equal, greater, uniform)


def _normal_scores(less: Floats, equal: Floats, greater: Floats, uniform: Floats) -> Floats:
    below = np.maximum(less + uniform * equal, 1e-300)
    above = np.maximum(greater + (1 - uniform) * equal, 1e-300)
    return np.where(below < above, ndtri(np.minimum(below, 0.5)), -ndtri(np.minimum(above, 0.5)))
