"""Metrics on a test set with their standard errors, from each row's influence on them."""

import math
from typing import NamedTuple

import numpy as np

from nlreg.inference.importance import shuffled
from nlreg.models.base.scoring.metrics import AMONG_ROWS, Scorer, auc, weight_below
from nlreg.models.base.scoring.new_rows import Predicted
from nlreg.numerics.threads import map_threads
from nlreg.records import Floats, Ints

# The jackknife leaves out one row at a time, or with more rows than this, a group of them.
_JACKKNIFE_GROUPS = 100


class Estimate(NamedTuple):
    """A `value`, whose variance is the sum of the squares of the rows' `influence`.

    So the difference of two models on the same rows has the difference of their influences.
    """

    value: float
    influence: Floats

    def std_error(self, clusters: Ints | None) -> float:
        if len(self.influence) < 2 or not math.isfinite(self.value):
            return math.nan
        if clusters is None:
            return float(np.linalg.norm(self.influence))
        sums = np.bincount(clusters, self.influence)
        return float(np.linalg.norm(sums)) * _bessel(len(sums)) / _bessel(len(clusters))

    def minus(self, other: "Estimate") -> "Estimate":
        with np.errstate(invalid="ignore"):
            return Estimate(self.value - other.value, self.influence - other.influence)


def _bessel(count: float) -> float:
    return math.sqrt(count / (count - 1)) if count > 1 else math.nan


@np.errstate(all="ignore")
def ratio(top: Floats, bottom: Floats | float, weights: Floats) -> Estimate:
    """The weighted sum of `top` over that of `bottom`. With a `bottom` of 1 it is a mean."""
    total = np.sum(weights * bottom)
    value = weights @ top / total
    return Estimate(float(value), weights * (top - value * bottom) / total * _bessel(len(top)))


@np.errstate(all="ignore")
def area(chance: Floats, y: Floats, weights: Floats) -> Estimate:
    """The area under the ROC curve, with the variance of DeLong et al. (1988, Biometrics 44)."""
    cases, controls = (each / each.sum() for each in (weights * y, weights * (1 - y)))
    value = auc(chance, weights * y, weights * (1 - y))
    of_cases = cases * (weight_below(chance, controls) - value)
    of_controls = controls * (1 - weight_below(chance, cases) - value)
    scales = [_bessel(int(np.count_nonzero(each))) for each in (cases, controls)]
    return Estimate(value, scales[0] * of_cases + scales[1] * of_controls)


@np.errstate(all="ignore")
def estimates(model: Predicted, scorer: Scorer, clusters: Ints | None) -> dict[str, Estimate]:
    """Each of the scorer's metrics for one model."""
    values, weights, expected = model.scores(scorer), scorer.weights, model.expected
    by_row = scorer.row_values(expected)
    if any(name not in AMONG_ROWS for name in scorer.own_metrics):
        by_row |= model.fit.family.held_out_losses(model.response, model.mean, model.fit.dispersion)
    influence = {name: ratio(each, 1.0, weights).influence for name, each in by_row.items()}
    if "mse" in by_row:
        influence["rmse"] = influence["mse"] / (2 * values["rmse"] or 1.0)
        squares = (scorer.y - np.average(scorer.y, weights=weights)) ** 2
        influence["r_squared"] = -ratio(by_row["mse"], squares, weights).influence
    elif scorer.is_for_classes:
        areas = [area(*each, weights) for each in scorer.outcomes(expected)]
        known = [each for each in areas if not math.isnan(each.value)] or areas
        influence["auc"] = np.mean([each.influence for each in known], axis=0)
    if any(name in AMONG_ROWS for name in scorer.own_metrics):
        influence |= _jackknife(model, clusters)
    return {name: Estimate(value, influence[name]) for name, value in values.items()}


def _jackknife(model: Predicted, clusters: Ints | None) -> dict[str, Floats]:
    """For scores that compare rows with each other. A group's influence is put on one row."""
    fit, response, mean = model.fit, model.response, model.mean
    units = np.arange(len(mean)) if clusters is None else clusters
    count = min(int(units.max()) + 1, _JACKKNIFE_GROUPS)
    groups = shuffled(int(units.max()) + 1)[units] % count

    @np.errstate(all="ignore")
    def without(group: int) -> dict[str, float]:
        left = np.flatnonzero(groups != group)
        return fit.family.held_out_scores(response.take(left), mean[left], fit.dispersion)

    found = map_threads(without, range(count))
    influence = {}
    for name in found[0]:
        values = np.array([each[name] for each in found])
        influence[name] = np.zeros(len(mean))
        first_rows = np.unique(groups, return_index=True)[1]
        influence[name][first_rows] = (values.mean() - values) / _bessel(count)
    return influence
