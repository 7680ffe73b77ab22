"""The distribution of a new response: its quantiles, its probabilities, intervals and draws."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

from nlreg.errors import NlregError, warn
from nlreg.families import Family
from nlreg.inference import wald
from nlreg.models.base.conformal import half_width
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats

# Directions in the plane of the noise and of the fit's error, closest where the noise dominates.
_ANGLES = np.radians([0, 11, 25, 45, 68, 90])


@dataclass(frozen=True)
class Symmetric:
    """A mean plus one of the sorted `sizes` of residuals, with either sign, over a root of weight.

    It has the methods of scipy's frozen distributions that are used here.
    """

    mean: Floats
    sizes: Floats
    weights: Floats

    def ppf(self, q: float) -> Floats:
        size = half_width(self.sizes, abs(2 * q - 1)) if q != 0.5 else 0.0
        return self.mean + math.copysign(size, q - 0.5) / np.sqrt(self.weights)

    def cdf(self, y: Floats) -> Floats:
        residuals = (y - self.mean) * np.sqrt(self.weights)
        within = self.sizes.searchsorted(np.abs(residuals), "right") / (len(self.sizes) + 1)
        return 0.5 + np.sign(residuals) * within / 2

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Floats:
        if not len(self.sizes):
            raise NlregError("The model has no held-out residuals to draw from.")
        noise = random_state.choice(np.concatenate([-self.sizes, self.sizes]), size)
        return self.mean + noise / np.sqrt(self.weights)


def of_response(fit: Fitted, mean: Floats, weights: Floats) -> Any:
    """The family's distribution or, for a fit whose intervals come from residuals, theirs."""
    if (held_out := fit.conformal_scores) is not None:
        return Symmetric(mean, held_out, np.ones_like(weights))
    if fit.outlier_scores is not None:
        return Symmetric(mean, fit.outlier_scores, weights)
    if (found := fit.family.distribution(mean, fit.dispersion, weights)) is None:
        raise NlregError(
            f"The {fit.family.name} family gives a mean and a variance but no distribution, so it "
            "has no quantiles, prediction intervals or draws. Use interval='confidence' for the "
            "mean, or a family with a likelihood, such as 'nb' or 'gamma'."
        )
    return found


def row_weights(fit: Fitted, newdata: Any, n: int) -> Floats:
    """What `of_response` needs of each row: its trials, or the weight that divides its variance."""
    family = fit.family
    if not family.is_categorical:
        if newdata is None:
            return fit.response.weights
        if fit.conformal_scores is None and not family.known_dispersion:
            _warn_if_unlike_training(fit)
        return np.ones(n)
    if not fit.has_trials:
        return np.ones(n)
    if newdata is None:
        return fit.response.weights if fit.response.trials is None else fit.response.trials
    return _new_trials(fit, newdata)


def _warn_if_unlike_training(fit: Fitted) -> None:
    if fit.training is not None:
        low, high = fit.training.weights.min(), fit.training.weights.max()
        if not low / 2 <= 1 <= 2 * high:
            warn(
                "These prediction intervals are for rows of weight 1, but the weights run "
                f"from {low:.3g} to {high:.3g}. Scale them so that a new row's is 1."
            )


def _new_trials(fit: Fitted, newdata: Any) -> Floats:
    label = fit.design.response_label or ""
    if label.startswith("cbind("):
        try:
            return np.asarray(fit.design.response(newdata)).sum(axis=1)
        except NlregError:
            wanted = f"the columns of {label}"
    else:
        if (trials := fit.call.new_weights(newdata)) is not None:
            return trials
        wanted = "weights= to be the name of a column, and that column"
    raise NlregError(
        f"The distribution of a proportion depends on its number of trials, so this needs {wanted} "
        "in the new data."
    )


def check_ordered(family: Family) -> None:
    if family.is_multivariate and family.is_categorical:
        raise NlregError(
            f"The classes of the {family.name} family have no order, so they have no quantiles or "
            "intervals. predict() gives each class's probability, and simulate() draws classes."
        )


def quantiles(fit: Fitted, mean: Floats, weights: Floats, q: float) -> Floats:
    return fit.family.from_outcome(of_response(fit, mean, weights).ppf(q), weights)


def probabilities(fit: Fitted, y: Floats, mean: Floats, weights: Floats) -> Floats:
    """P(Y ≤ y)."""
    outcome = fit.family.outcome(y, weights)
    # A proportion times its trials is a whole number only to within rounding error.
    return of_response(fit, mean, weights).cdf(
        outcome + 1e-9 if fit.family.is_discrete else outcome
    )


def prediction_limits(
    fit: Fitted, links: Floats, covariance: Floats, weights: Floats, level: float
) -> tuple[Floats, Floats]:
    """Limits for a new response, given each row's linear predictors and their covariance."""
    family, times = fit.family, wald.multiplier(level, fit.error_df)
    if family.is_multivariate:
        below, above = (_extreme(fit, links, covariance, weights, end * times) for end in (-1, 1))
        return below, above
    link, error = links[:, 0], np.sqrt(covariance[:, 0, 0])
    if not family.has_additive_error:
        return _skewed_limits(fit, link, error, weights, times)
    mean, half = family.mean(link), np.zeros(len(link))
    if fit.conformal_scores is None:
        noise = _noise_limit(fit, level) / np.sqrt(weights)
        half = np.hypot(times * error * family.slope(mean), noise)
    # Held-out residuals set the limits where there is no theory, and widen them for new groups.
    for scores in (fit.conformal_scores, fit.fold_scores):
        if scores is not None:
            half = np.maximum(half, half_width(scores, level))
    return mean - half, mean + half


def _noise_limit(fit: Fitted, level: float) -> float:
    """How far from its mean a response of weight one lies, with probability `level`."""
    normal = wald.multiplier(level, fit.error_df) * math.sqrt(fit.dispersion)
    if (scores := fit.outlier_scores) is None:
        return normal
    # A robust scale ignores the outliers, which new responses will have too.
    rank = min(math.ceil(level * (len(scores) + 1)), len(scores))
    return max(normal, float(scores[rank - 1]))


def _skewed_limits(
    fit: Fitted, link: Floats, error: Floats, weights: Floats, times: float
) -> tuple[Floats, Floats]:
    """A new response rises with two normal scores: its own, and the fit's error. Its quantile at
    the score `times` is taken as its extreme on the circle of that radius (Hasofer and Lind 1974),
    which is exact where it is linear in the two."""
    lower, upper = np.full(len(link), np.inf), np.full(len(link), -np.inf)
    for angle in _ANGLES if error.any() else _ANGLES[:1]:
        own, move = times * math.cos(angle), times * math.sin(angle) * error
        low, high = fit.family.mean_limits(link - move, link + move)
        with np.errstate(all="ignore"):
            below = quantiles(fit, low, weights, ndtr(-own))
            above = quantiles(fit, high, weights, ndtr(own))
        # A mean at the edge of its range, or past it, has no quantiles; the limit is that edge.
        lower = np.minimum(lower, np.nan_to_num(below, nan=fit.family.mean_range[0]))
        upper = np.maximum(upper, np.where(np.isnan(above), fit.family.mean_range[1], above))
    return lower, upper


@np.errstate(all="ignore")
def _extreme(
    fit: Fitted, links: Floats, covariance: Floats, weights: Floats, score: float
) -> Floats:
    """The same for several linear predictors, which are moved in the direction that moves the
    quantile most."""
    family = fit.family

    def quantile(at: Floats, own: float) -> Floats:
        return quantiles(fit, family.mean(at), weights, ndtr(own))

    errors = np.sqrt(np.einsum("ikk->ik", covariance))
    moves = errors * np.eye(family.predictors)[:, None, :]
    rises = np.array([quantile(links + by, score) - quantile(links - by, score) for by in moves])
    gradient = np.nan_to_num(rises.T / errors)
    direction = np.einsum("ikl,il->ik", covariance, gradient)
    direction = np.nan_to_num(direction / np.sqrt(np.vecdot(direction, gradient))[:, None])
    limits = [
        quantile(links + score * math.sin(angle) * direction, score * math.cos(angle))
        for angle in _ANGLES
    ]
    return (np.fmax if score > 0 else np.fmin).reduce(limits)
