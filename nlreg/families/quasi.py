"""Quasi-likelihood (Wedderburn 1974): a family's variance, times a dispersion that is estimated."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.data.columns import Column
from nlreg.errors import DataError, check_choice
from nlreg.families.base import FAMILIES, Family, Response, Totals, family
from nlreg.families.binomial import Binomial
from nlreg.families.gamma import Gamma
from nlreg.families.gaussian import Gaussian
from nlreg.families.inverse_gaussian import InverseGaussian
from nlreg.families.poisson import Poisson
from nlreg.records import Floats


class Quasi(Family):
    """Takes the distribution from a family, and leaves it the variance and the deviance."""

    known_dispersion = False
    has_likelihood = False

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        return None

    def loglik(self, response: Response, mean: Floats, deviance: float) -> float:
        return math.nan

    def deviance_df(self, deviance: float, totals: Totals) -> float:
        return totals.observations


@family("quasigaussian")
class QuasiGaussian(Quasi, Gaussian):
    name = "quasi (gaussian variance)"

    @property
    def scoring_family(self) -> Family:
        return Gaussian(self.link)


@family("quasibinomial")
class QuasiBinomial(Quasi, Binomial):
    name = "quasibinomial"
    in_full = "the quasi-binomial family (Wedderburn 1974)"

    @property
    def scoring_family(self) -> Family:
        return Binomial(self.link, classes=self.classes)


@family("quasipoisson")
class QuasiPoisson(Quasi, Poisson):
    name = "quasipoisson"
    in_full = "the quasi-Poisson family (Wedderburn 1974)"

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        return y + 0.1 * (totals.positive_y / totals.rows or 1)  # the response may have units

    @property
    def scoring_family(self) -> Family:
        return Poisson(self.link)


class QuasiPositive(Quasi):
    """A variance of μ² or μ³, which unlike its distribution allows zeros.

    The deviance of a zero, 2∫t/V(t)dt from 0 to μ, is infinite. It is taken from `least` instead,
    which is the smallest positive response. That changes no estimate and no test.
    """

    least: float

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        response = super().read(y, weights, label)
        least = float(response.y[response.y > 0].min())
        return replace(response, family=replace(self, least=self.least or least))  # type: ignore[call-arg]

    def check(self, y: Floats, label: str) -> None:
        self.require(y >= 0, y, label, "values of 0 or more")
        if not y.any():
            raise DataError(f"The {self.name} family needs a positive mean, but {label} is all 0.")

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        zero = y == 0
        if not zero.any():
            return super().unit_deviance(y, mean, weights)
        positive = super().unit_deviance(np.where(zero, mean, y), mean, weights)
        return np.where(zero, 2 * weights * self._integral(self.least, mean), positive)

    def _integral(self, low: float, high: Floats) -> Floats:
        raise NotImplementedError


@family("quasigamma")
class QuasiGamma(QuasiPositive, Gamma):
    least: float = 0.0

    name = "quasi (gamma variance)"

    def _integral(self, low: float, high: Floats) -> Floats:
        return np.log(high / low)


@family("quasiinverse_gaussian")
class QuasiInverseGaussian(QuasiPositive, InverseGaussian):
    least: float = 0.0

    name = "quasi (inverse gaussian variance)"

    def _integral(self, low: float, high: Floats) -> Floats:
        return 1 / low - 1 / high


_BY_VARIANCE: dict[str, type[Family]] = {
    "constant": QuasiGaussian,
    "mu(1-mu)": QuasiBinomial,
    "mu": QuasiPoisson,
    "mu^2": QuasiGamma,
    "mu^3": QuasiInverseGaussian,
}


def quasi(link: str = "identity", variance: str = "constant") -> Family:
    """R's quasi(link, variance)."""
    return _BY_VARIANCE[check_choice("variance", variance, _BY_VARIANCE)](link)


FAMILIES["quasi"] = quasi, ("link", "variance")
