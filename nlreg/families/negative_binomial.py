"""The negative binomial family: counts with the variance μ + μ²/θ."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.special import digamma, gammaln

from nlreg.errors import check_number
from nlreg.families.base import Family, FittedRows, family
from nlreg.families.classic import Counts, log_ratio
from nlreg.families.parameters import WithParameters
from nlreg.families.poisson import Poisson
from nlreg.records import Floats

# Past the upper bound, a negative binomial is a Poisson.
_LEAST_THETA, _MOST_THETA = 1e-4, 1e5


@family("negative_binomial", "nb", "negbin")
class NegativeBinomial(WithParameters, Counts):
    theta: float = 1.0

    name = "negative binomial"
    overdispersed = "'nb', which estimates theta"
    arguments = ("theta", "link")
    bounds = (math.log(_LEAST_THETA), math.log(_MOST_THETA))

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("theta", self.theta, above=0)

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        return cls(**arguments, estimated="theta" not in arguments)

    @property
    def parameters(self) -> dict[str, float]:
        return {"theta": self.theta}

    def variance(self, mean: Floats) -> Floats:
        return np.abs(mean) + mean**2 / self.theta

    def kurtosis(self, mean: Floats, weights: Floats) -> Floats:
        return 6 / self.theta + 1 / self.variance(mean)

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        spread = (y + self.theta) * log_ratio(y + self.theta, mean + self.theta)
        return 2 * weights * np.maximum(y * log_ratio(y, mean) - spread, 0)

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        theta = self.theta
        ways = gammaln(y + theta) - gammaln(theta) - gammaln(y + 1)
        return (ways + y * np.log(mean / theta) - (y + theta) * np.log1p(mean / theta)) / dispersion

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import nbinom

        return nbinom(self.theta, self.theta / (mean + self.theta))

    @property
    def note(self) -> str:
        if math.isclose(self.theta, _MOST_THETA):
            return "Theta is at its upper limit: the counts vary no more than Poisson counts do."
        return ""

    @property
    def scoring_family(self) -> Family:
        """Each fit has its own theta, at which deviances could not be compared."""
        return Poisson()

    @property
    def coordinates(self) -> Floats:
        return np.log([self.theta])

    def at(self, coordinates: Floats) -> Self:
        return replace(self, theta=math.exp(coordinates[0]))

    def parameter_score(self, rows: FittedRows) -> Floats:
        y, mean, theta = rows.y, rows.mean, self.theta
        scores = _digamma_rise(theta, y) + (mean - y) / (mean + theta) - np.log1p(mean / theta)
        return np.array([theta * (rows.weights @ scores)])


def _digamma_rise(theta: float, y: Floats) -> Floats:
    """ψ(θ + y) − ψ(θ). For a large θ it is by the asymptotic series, as the two all but cancel."""
    if theta < 1000:
        return digamma(theta + y) - digamma(theta)
    share = y / (theta + y)
    return np.log1p(y / theta) + share / (2 * theta) + share * (2 - share) / (12 * theta**2)
