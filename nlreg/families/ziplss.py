"""The hurdle Poisson family: one linear predictor for a count above zero, and one for its size."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln, pdtrc

from nlreg.errors import DataError
from nlreg.families.base import EDGE, family
from nlreg.families.distributional import ByQuantiles, Distributional
from nlreg.families.parameter_links import Link
from nlreg.records import Bools, Floats

_LEAST, _LEAST_ABSENCE = 1e-100, 1e-14


class _Cloglog(Link):
    """The probability is held off 0 and 1, so that the link can be undone."""

    def __call__(self, value: Floats) -> Floats:
        return np.log(-np.log1p(-value))

    def inverse(self, eta: Floats) -> Floats:
        return np.clip(-np.expm1(-np.exp(np.minimum(eta, 5))), _LEAST, 1 - _LEAST_ABSENCE)

    def slope(self, value: Floats) -> Floats:
        return -np.log1p(-value) * (1 - value)


class _Rate(Link):
    def inverse(self, eta: Floats) -> Floats:
        return np.maximum(super().inverse(eta), _LEAST)


def _mean_if_present(rate: Floats) -> Floats:
    return rate / -np.expm1(-rate)


def _variance_if_present(rate: Floats) -> Floats:
    mean = _mean_if_present(rate)
    return np.where(rate < 1e-6, rate / 2, mean * (1 + rate - mean))


@dataclass(frozen=True)
class Hurdle(ByQuantiles):
    """Zero or, with probability `presence`, a Poisson count given that it is not zero."""

    rate: Floats
    presence: Floats

    def logpmf(self, y: Floats) -> Floats:
        count = (y - 1) * np.log(self.rate) - self.rate - gammaln(y + 1)
        present = np.log(self.presence * _mean_if_present(self.rate)) + count
        return np.where(y == 0, np.log1p(-self.presence), present)

    def pmf(self, y: Floats) -> Floats:
        return np.exp(self.logpmf(y))

    def sf(self, y: Floats) -> Floats:
        share = pdtrc(np.floor(np.maximum(y, 0)), self.rate) / -np.expm1(-self.rate)
        return np.where(y < 0, 1.0, self.presence * share)

    def cdf(self, y: Floats) -> Floats:
        return 1 - self.sf(y)

    def ppf(self, q: Floats | float) -> Floats:
        from scipy.stats import poisson

        above = np.minimum((1 - q) / self.presence, 1) * -np.expm1(-self.rate)
        counts = np.maximum(poisson.isf(np.maximum(above, 1e-15), self.rate), 1)
        return np.where(q <= 1 - self.presence, 0.0, counts)

    def mean(self) -> Floats:
        return self.presence * _mean_if_present(self.rate)

    def var(self) -> Floats:
        between = (1 - self.presence) * _mean_if_present(self.rate) ** 2
        return self.presence * (_variance_if_present(self.rate) + between)


@family("ziplss")
class HurdlePoisson(Distributional):
    """The linear predictors are log(lambda) and cloglog(p). mgcv calls both links "identity"."""

    name = "ziplss"
    in_full = "the Poisson hurdle family (Wood, Pya and Säfken 2016)"
    later_links = ("identity",)
    mean_range = (0.0, math.inf)
    is_discrete = True
    overdispersed = "'nb'"
    parameter_names = ("lambda", "p")
    meanings = (
        "the Poisson rate of the counts above zero",
        "the probability of a count above zero",
    )

    @property
    def parameter_links(self) -> tuple[Link, ...]:
        return _Rate("log"), _Cloglog("cloglog")

    def check(self, y: Floats, label: str) -> None:
        cure = "use family='tw' for amounts with zeros, or 'shash' for values of either sign"
        self.require((y >= 0) & (y == np.rint(y)), y, label, "whole numbers from 0", cure)
        if y.min() > 0:
            raise DataError(
                f"The response {label} has no zeros for the ziplss family to model. Use "
                "family='poisson' or 'nb'."
            )
        if y.max() == 1:
            raise DataError(
                f"The response {label} has no counts above 1 for the ziplss family to model. Use "
                "family='binomial'."
            )

    def constants(self, y: Floats, weights: Floats) -> tuple[float, ...]:
        present = float(weights @ (y > 0))
        return float(weights @ y) / present - 0.5, present / self.weight

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        return Hurdle(*mean.T)

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        return Hurdle(*mean.T).logpmf(y)

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The information on the rate is conditional on which counts are zero: those have none."""
        (rate, presence), present = mean.T, y > 0
        hazard, information = -np.log1p(-presence), np.zeros((2, 2, len(y)))
        information[0, 0] = present * _variance_if_present(rate)
        information[1, 1] = hazard**2 * (1 - presence) / presence
        scores = [present * (y - _mean_if_present(rate)), (present - presence) * hazard / presence]
        return (np.array(scores) * weights).T, (information * weights).T

    def working(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        scores, information = self.derivatives(y, mean, weights)
        own = np.einsum("ikk->ik", information)
        return information, np.divide(scores, own, out=np.zeros_like(scores), where=own > 0)

    def clipped_deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        missed = np.exp(np.minimum(eta[:, 1], 700)) + math.log(_LEAST_ABSENCE)
        return 2 * float(weights @ np.where(y == 0, np.maximum(missed, 0), 0))

    def at_edge(self, mean: Floats) -> Bools:
        rate, presence = mean.T
        return (rate < EDGE) | (presence < EDGE) | (presence > 1 - EDGE)
