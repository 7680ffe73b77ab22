"""The normal family, with a linear predictor for its mean and one for its standard deviation."""

import math
from typing import Any

import numpy as np

from nlreg.errors import check_number
from nlreg.families.base import family
from nlreg.families.distributional import Distributional
from nlreg.families.parameter_links import Link, spread_link
from nlreg.records import Floats


@family("gaulss")
class GaussianLocationScale(Distributional):
    """sigma = b + exp(η). mgcv's `b` is 0.01 whatever the units, and here follows them."""

    b: float | None = None

    name = "gaulss"
    in_full = "the Gaussian family (Rigby and Stasinopoulos 2005)"
    inflation_rate = 3.0
    arguments = ("link", "b")
    links = ("identity", "log")
    later_links = ("logb",)
    parameter_names = ("mu", "sigma")
    meanings = ("the mean", "the standard deviation")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.b is not None:
            check_number("b", self.b, least=0)

    @property
    def parameter_links(self) -> tuple[Link, ...]:
        return Link(self.link), spread_link(self.b, self.unit)

    def constants(self, y: Floats, weights: Floats) -> tuple[float, ...]:
        centre = np.average(np.maximum(y, 0) if self.link == "log" else y, weights=weights)
        return float(centre), self.unit + self.parameter_links[1].low

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import norm

        return norm(*mean.T)

    def expected(self, mean: Floats) -> Floats:
        return mean[:, 0]

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        mu, sigma = mean.T
        return -(((y - mu) / sigma) ** 2) / 2 - np.log(sigma * math.sqrt(2 * math.pi))

    def _relative_slopes(self, mean: Floats) -> tuple[Floats, Floats]:
        """The derivative of each parameter by its predictor, in standard deviations."""
        by_mu, by_sigma = self.slopes(mean)
        return by_mu / mean[:, 1], by_sigma / mean[:, 1]

    def scores(self, y: Floats, mean: Floats) -> Floats:
        z, (by_mu, by_sigma) = (y - mean[:, 0]) / mean[:, 1], self._relative_slopes(mean)
        return np.array([z * by_mu, (z * z - 1) * by_sigma]).T

    def information(self, mean: Floats) -> Floats:
        by_mu, by_sigma = self._relative_slopes(mean)
        information = np.zeros((2, 2, len(mean)))
        information[0, 0], information[1, 1] = by_mu**2, 2 * by_sigma**2
        return information.T
