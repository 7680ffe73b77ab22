"""The residuals of a Cox model, and the test of proportional hazards that they give."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from nlreg.families.cox import Events
from nlreg.inference.checks import LEVEL, Check
from nlreg.numerics.risk_sets import RiskSets
from nlreg.records import Floats

# A smaller change in a term's log hazard ratio, between rows a standard deviation apart, passes.
_LEAST_CHANGE = 0.2
_FEWEST_TIMES = 10


def quantile_residuals(events: Events, link: Floats, uniform: Floats) -> Floats:
    """Normal scores of the times, which are standard normal if the model is right.

    The survival probability of a row is drawn from those that its record allows: below that at its
    time if it is censored, and otherwise within the curve's step there.
    """
    sets, hazards = events.likelihood.sets, events.likelihood.hazards(link, events.weights)
    after = np.exp(-hazards.expected)
    before = np.exp(hazards.risk * sets.by_row(hazards.jumps) - hazards.expected)
    survival = np.where(events.y > 0, after + uniform * (before - after), uniform * after)
    return -ndtri(survival.clip(1e-300, 1 - 1e-16))


def _progress(events: Events) -> Floats:
    """Time on the scale of R's cox.zph: how far the Kaplan–Meier curve of all the rows has fallen
    before each risk set, from 0 at the first event to 1 at the last."""
    pooled = events.likelihood.sets
    if events.stratum.any() or not events.weights.all():
        pooled = RiskSets.of(events.time, np.zeros_like(events.stratum), events.y)
    surviving = np.cumprod(1 - pooled.counts(events.y) / pooled.sums(np.ones_like(events.y)))
    fallen = np.append(0, 1 - surviving[:-1])
    return fallen[pooled.times.searchsorted(events.likelihood.sets.times)] / fallen[-1]


def schoenfeld_residuals(events: Events, link: Floats, x: Floats) -> Floats:
    """Each event's columns `x` less their mean over its risk set (Schoenfeld 1982); else NaN."""
    likelihood = events.likelihood
    means = likelihood.mean_columns(likelihood.hazards(link, events.weights), events.weights, [x])
    return np.where(events.y[:, None] > 0, x - likelihood.sets.by_row(means), np.nan)


def proportional_hazards(
    events: Events, link: Floats, effects: Floats, labels: Sequence[str]
) -> list[Check]:
    """For each column of `effects`, the score test that it grows or fades with time
    (Grambsch and Therneau 1994). The size is its change from the first event to the last."""
    likelihood, sets, weights = events.likelihood, events.likelihood.sets, events.weights
    deviations = effects.std(axis=0)
    if len(np.unique(sets.times)) < _FEWEST_TIMES or not (varies := deviations > 1e-12).any():
        return []
    x = np.divide((effects - effects.mean(axis=0))[:, varies], deviations[varies], order="C")
    hazards, times = likelihood.hazards(link, weights), _progress(events) - 0.5
    means = likelihood.mean_columns(hazards, weights, [x])

    def information(factors: Floats) -> Floats:
        exposure = weights * hazards.risk * sets.by_row(sets.cumulative(hazards.jumps * factors))
        return x.T * exposure @ x - means.T * (sets.events * factors) @ means

    scores = (weights * events.y * sets.by_row(times)) @ (x - sets.by_row(means))
    mixed = information(times)
    explained = mixed @ np.linalg.pinv(information(np.ones_like(times)), hermitian=True) @ mixed
    variances = np.maximum((information(times**2) - explained).diagonal(), 1e-300)
    p_values = np.minimum(chdtrc(1, scores**2 / variances) * len(scores), 1)
    names = [label for label, tested in zip(labels, varies, strict=True) if tested]
    return [
        Check(
            "proportional hazards", "time", size, p, p < LEVEL and abs(size) > _LEAST_CHANGE, name
        )
        for size, p, name in zip(
            (scores / variances).tolist(), p_values.tolist(), names, strict=True
        )
    ]
