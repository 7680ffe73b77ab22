"""The checks that any fit can have: unequal variance, overdispersion and excess zeros."""

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.families import Response
from nlreg.inference import checks
from nlreg.inference.checks import LEVEL, Check, Departure
from nlreg.records import Floats

# Checks use at most this many rows. More would only establish departures too small to matter.
ROWS = 2000
MOST_VARIABLES, _MOST_LEVELS = 20, 30
# The least departures that fail, however significant: ratios of deviations, variances and counts.
_UNEQUAL, _OVERDISPERSED, _EXCESS = 1.25, 1.2, 1.1


def unequal_variance(
    response: Response, mean: Floats, columns: dict[str, Column] | None, allowed_for: bool
) -> list[Check]:
    """The most significant trend in the size of the residuals: with the mean, or with a column.

    `columns` is None if they are too many to try. The check does not fail if the trend is
    `allowed_for` by a sandwich covariance.
    """
    family = response.family
    if family.known_dispersion or family.is_categorical:
        return []
    sizes = np.abs(response.y - mean) * np.sqrt(response.weights / family.variance(mean))
    # Absolute values resist long tails, but only squares have a constant mean under skewed noise.
    power = 1 if family.has_additive_error else 2
    sizes **= power
    found = {}
    if columns is None or len(columns) > 1:
        found["the fitted values"] = checks.variance_trend(sizes, mean)
    for name, column in (columns or {}).items():
        if not isinstance(column, Factor):
            found[name] = checks.variance_trend(sizes, column)
        elif len(column.levels) <= _MOST_LEVELS:
            found[name] = checks.variance_by_level(sizes, column.codes + 1)
    if not (found := {name: each for name, each in found.items() if each.p_value >= 0}):
        return []
    along = min(sorted(found), key=lambda name: (found[name].p_value, -found[name].size))
    size, p_value = found[along].size ** (1 / power), min(found[along].p_value * len(found), 1.0)
    failed = p_value < LEVEL and size > _UNEQUAL and not allowed_for
    return [Check("unequal variance", along, size, p_value, bool(failed))]


def counts(
    response: Response, independent: Floats, mean: Floats, df: float, allowed_for: bool
) -> list[Check]:
    """Overdispersion and excess zeros, where the family fixes the variance of counts.

    `independent` is the response with any correlation taken out of its residuals.
    """
    family = response.family
    if not (family.is_discrete and family.known_dispersion) or family.is_multivariate:
        return []
    trials = response.weights if response.trials is None else response.trials
    if family.is_categorical and not (response.y % 1).any() and response.trials is None:
        return []
    pearson = family.pearson(independent, mean, response.weights, len(mean) - df)
    if not family.is_categorical and (response.weights != 1).any():
        return _rates(response, mean, pearson, df, allowed_for)
    if (trials <= 1).all() and family.is_categorical:
        return []
    found = []
    if family.mean_is_expected and not family.estimated:  # which would have absorbed it
        kurtosis = float(np.mean(family.kurtosis(mean, trials)))
        departure = checks.overdispersion(pearson, df, kurtosis)
        found.append(_judged("overdispersion", departure, _OVERDISPERSED, allowed_for))
    chances = family.chance_of_zero(mean, trials)
    zeros = checks.excess_zeros(int(np.count_nonzero(response.y == 0)), chances)
    return [*found, _judged("excess zeros", zeros, _EXCESS, allowed_for=False)]


def _rates(
    response: Response, mean: Floats, pearson: float, df: float, allowed_for: bool
) -> list[Check]:
    """Weighted counts are taken for rates, with their exposures as weights."""
    if response.family.estimated or not response.family.mean_is_expected:
        return []
    departure = checks.overdispersion(pearson, df, float(np.mean(1 / (mean * response.weights))))
    return [_judged("overdispersion", departure, _OVERDISPERSED, allowed_for)]


def _judged(name: str, departure: Departure, least: float, allowed_for: bool) -> Check:
    failed = departure.p_value < LEVEL and departure.size > least and not allowed_for
    return Check(name, "", departure.size, departure.p_value, bool(failed))
