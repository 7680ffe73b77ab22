"""The gamma family, with a linear predictor for its mean and one for its dispersion."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import digamma, gammaln

from nlreg.errors import check_number
from nlreg.families.base import Family, family
from nlreg.families.distributional import Distributional, link_list
from nlreg.families.parameter_links import Link
from nlreg.records import Floats

_B = -7.0  # mgcv's default
_NO_FLOOR = -100.0


@dataclass(frozen=True)
class _ScaleLink(Link):
    """mgcv's link, log(scale) = b + log(1 + exp(η − b)), which is scale = exp(b) + exp(η).

    Below η = b the log of the scale goes on along its tangent, and so has no floor.
    """

    def __call__(self, value: Floats) -> Floats:
        knee = 2 * self.low
        below = np.log(np.minimum(value, knee) / knee)
        return np.log(np.maximum(value, knee) - self.low) + 2 * below

    def inverse(self, eta: Floats) -> Floats:
        b = math.log(self.low)
        return super().inverse(np.maximum(eta, b)) * np.exp(np.minimum(eta - b, 0) / 2)

    def slope(self, value: Floats) -> Floats:
        return np.maximum(value - self.low, value / 2)


@family("gammals")
class GammaLocationScale(Distributional):
    """The variance is scale × mu². `b`, if given, is a floor under the log of the scale.

    As in mgcv, the link "identity" means that the first linear predictor is log(mu) itself.
    """

    b: float | None = None

    name = "gammals"
    in_full = "the gamma family (Rigby and Stasinopoulos 2005)"
    inflation_rate = 2.0
    arguments = ("link", "b")
    later_links = ("log",)
    mean_range = (0.0, math.inf)
    parameter_names = ("mu", "scale")
    meanings = ("the mean", "the variance over the squared mean")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.b is not None:
            check_number("b", self.b, least=_NO_FLOOR, below=100)

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        """mgcv's second link "identity" is the plain log of the scale, with no floor."""
        first, *later = link_list(arguments.get("link", ""))
        if later == ["identity"]:
            return cls(first, b=_NO_FLOOR)
        return super().from_arguments(**arguments)

    @property
    def parameter_links(self) -> tuple[Link, ...]:
        if self.b is None:
            # A scale below exp(−20) is lost in the rounding error of the density.
            return Link("log"), _ScaleLink("log", math.exp(_B), usual=(-34, math.inf))
        return Link("log"), Link("log", math.exp(self.b), usual=(max(self.b - 3, -20), math.inf))

    def constants(self, y: Floats, weights: Floats) -> tuple[float, ...]:
        mu = float(np.average(y, weights=weights))
        # The mean deviance is one to two times the scale, and is steadier than the variance.
        scale = -2 * float(np.average(np.log(y / mu), weights=weights))
        return mu, max(scale, 1e-9) + (0 if self.b is None else math.exp(self.b))

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import gamma

        mu, scale = mean.T
        return gamma(1 / scale, scale=mu * scale)

    def expected(self, mean: Floats) -> Floats:
        return mean[:, 0]

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        ratio, shape = y / mean[:, 0], 1 / mean[:, 1]
        return shape * (np.log(ratio) + 1 - ratio) + _normaliser(shape) - np.log(y)

    def scores(self, y: Floats, mean: Floats) -> Floats:
        ratio, shape = y / mean[:, 0], 1 / mean[:, 1]
        by_shape = np.log(ratio) + 1 - ratio + np.log(shape) - digamma(shape)
        return np.array([shape * (ratio - 1), -by_shape * shape**2 * self.slopes(mean)[1]]).T

    def information(self, mean: Floats) -> Floats:
        shape, information = 1 / mean[:, 1], np.zeros((2, 2, len(mean)))
        information[0, 0] = shape
        information[1, 1] = _log_shape_information(shape) * (shape * self.slopes(mean)[1]) ** 2
        return information.T


def _normaliser(shape: Floats) -> Floats:
    """k log k − k − log Γ(k), by Stirling's series where those would cancel."""
    stirling = np.log(shape / (2 * math.pi)) / 2 - 1 / (12 * shape)
    return np.where(shape > 1e3, stirling, shape * (np.log(shape) - 1) - gammaln(shape))


def _log_shape_information(shape: Floats) -> Floats:
    """k²(ψ′(k) − 1/k), by four steps of its recurrence and then its asymptotic series."""
    r = 1 / (shape + 4)
    series = r * r * (1 / 2 + r * (1 / 6 - r * r * (1 / 30 - r * r / 42)))
    return shape**2 * (series + sum(1 / ((shape + j) ** 2 * (shape + j + 1)) for j in range(4)))
