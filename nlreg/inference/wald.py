"""Wald intervals and tests. `df` is that of the dispersion, or infinite if it is known."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, stdtr, stdtrit

from nlreg.families import Family
from nlreg.records import Floats

Band = dict[str, Floats]  # fit, se, lower and upper


class Reach(NamedTuple):
    """The standard errors from each estimate to its limits, where known shapes make them differ."""

    below: Floats
    above: Floats


Times = float | Reach
# A value within this many standard errors of zero is one that a shape holds at zero.
_AT_ZERO = 1e-5


def multiplier(level: float, df: float) -> float:
    """The number of standard errors in half of an interval."""
    upper = (1 + level) / 2
    return ndtri(upper) if math.isinf(df) else stdtrit(df, upper)


def p_values(statistics: Floats, df: float) -> Floats:
    """Two-sided."""
    return 2 * (ndtr(-np.abs(statistics)) if math.isinf(df) else stdtr(df, -np.abs(statistics)))


def band(estimate: Floats, error: Floats, times: Times) -> Band:
    """Limits that lie `times` standard errors from the estimate."""
    if isinstance(times, Reach):
        limits = np.array([estimate - times.below * error, estimate + times.above * error])
        lower, upper = np.where(np.abs(limits) < _AT_ZERO * error, 0, limits)
        fit = np.where(np.abs(estimate) < _AT_ZERO * error, np.clip(0, lower, upper), estimate)
        return {"fit": fit, "se": error, "lower": lower, "upper": upper}
    half = times * error
    return {"fit": estimate, "se": error, "lower": estimate - half, "upper": estimate + half}


def exponentiated(logs: Band) -> Band:
    """Ratios from their logarithms. The standard error is by the delta method."""
    with np.errstate(over="ignore", invalid="ignore"):
        ratios = {name: np.exp(values) for name, values in logs.items()}
        return ratios | {"se": ratios["fit"] * logs["se"]}


def band_from_link(family: Family, link: Floats, error: Floats, times: Times) -> Band:
    """Limits for the mean, formed on the link's scale so that they keep to the mean's range."""
    if family.link == "identity":
        return band(link, error, times)
    mean, limits = family.mean(link), band(link, error, times)
    lower, upper = family.mean_limits(limits["lower"], limits["upper"])
    return {"fit": mean, "se": error * np.abs(family.slope(mean)), "lower": lower, "upper": upper}


@np.errstate(all="ignore")
def band_of_means(family: Family, mean: Floats, error: Floats, times: Times) -> Band:
    """The same, given an average of means and its own standard error."""
    if not (family.mean_is_expected or family.has_class_columns):
        if family.mean_range[0] < 0:
            return band(mean, error, times)
        limits = exponentiated(band(np.log(mean), error / mean, times))
    elif family.has_class_columns:
        mean = np.minimum(mean, 1 - np.finfo(float).eps)
        odds = band(logit(mean), error / (mean * (1 - mean)), times)
        limits = {end: expit(values) for end, values in odds.items()}
    else:
        link, slope = family.linear_predictor(mean), family.slope(mean)
        if isinstance(times, Reach):  # as the mean rises, an inverse link falls
            times = Reach(*np.where(slope < 0, times[::-1], times))
        limits = band_from_link(family, link, error / np.abs(slope), times)
    return limits | {"fit": mean, "se": error}
