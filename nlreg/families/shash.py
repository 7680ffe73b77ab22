"""The sinh-arcsinh family (Jones and Pewsey 2009, section 4.3): location, scale, skewness, tails.

With z = (y − mu)/(sigma·delta), the variable sinh(delta·asinh(z) − epsilon) is standard normal.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import kve, ndtr, ndtri

from nlreg.errors import check_number
from nlreg.families.base import Family, family
from nlreg.families.distributional import ByQuantiles, Distributional
from nlreg.families.information_table import InformationTable, rescaled
from nlreg.families.parameter_links import Link, spread_link
from nlreg.records import Floats


@dataclass(frozen=True)
class SinhArcsinh(ByQuantiles):
    mu: Floats
    sigma: Floats
    epsilon: Floats
    delta: Floats

    def standard(self, y: Floats) -> Floats:
        return (y - self.mu) / (self.sigma * self.delta)

    def _normal(self, z: Floats) -> Floats:
        return np.sinh(np.clip(self.delta * np.arcsinh(z) - self.epsilon, -300, 300))

    def logpdf(self, y: Floats) -> Floats:
        z = self.standard(y)
        squares = self._normal(z) ** 2
        stretch = np.log((1 + squares) / (2 * math.pi * (1 + z * z)))
        return (stretch - squares) / 2 - np.log(self.sigma)

    def cdf(self, y: Floats) -> Floats:
        return ndtr(self._normal(self.standard(y)))

    def sf(self, y: Floats) -> Floats:
        return ndtr(-self._normal(self.standard(y)))

    def ppf(self, q: Floats | float) -> Floats:
        z = np.sinh((np.arcsinh(ndtri(q)) + self.epsilon) / self.delta)
        return self.mu + self.sigma * self.delta * z

    def _moment(self, order: int) -> Floats:
        """The mean of cosh(order · asinh(Z)/delta) for a standard normal Z: the paper's P."""
        # Bessel's function is slow, and delta is most often the same in every row.
        delta, rows = np.unique(self.delta, return_inverse=True)
        power = order / delta
        sums = kve((power + 1) / 2, 0.25) + kve((power - 1) / 2, 0.25)
        return sums[rows] / math.sqrt(8 * math.pi)

    def _standard_mean(self) -> Floats:
        return np.sinh(self.epsilon / self.delta) * self._moment(1)

    def mean(self) -> Floats:
        return self.mu + self.sigma * self.delta * self._standard_mean()

    def var(self) -> Floats:
        squares = (np.cosh(2 * self.epsilon / self.delta) * self._moment(2) - 1) / 2
        return (self.sigma * self.delta) ** 2 * (squares - self._standard_mean() ** 2)


def _standard_scores(z: Floats, epsilon: Floats, delta: Floats) -> Floats:
    """By the location (in scales), log(sigma), epsilon and log(delta)."""
    angle, inverse = delta * np.arcsinh(z), 1 / (1 + z * z)
    normal = np.sinh(angle - epsilon)
    squares = normal * normal
    by_epsilon = normal * squares / np.sqrt(1 + squares)
    fall = by_epsilon * delta * np.sqrt(inverse) + z * inverse
    return np.array([fall / delta, z * fall - 1, by_epsilon, z * fall - by_epsilon * angle])


@cache
def _table() -> InformationTable:
    axes, angles = (np.linspace(-4, 4, 81), np.linspace(-2, 2.5, 46)), np.linspace(-2.6, 2.6, 66)
    epsilon, delta = axes[0][:, None, None], np.exp(axes[1])[:, None]
    scores = _standard_scores(np.sinh((angles + epsilon) / delta), epsilon, delta)
    return InformationTable.of(axes, scores, np.cosh(angles) * np.exp(-(np.sinh(angles) ** 2) / 2))


@family("shash")
class Shash(Distributional):
    """sigma = b + exp(η), where mgcv's `b` is 0.01 whatever the units, and here follows them.

    As in mgcv, each row's log-likelihood is fitted less `phi_penalty` × log(delta)².
    """

    b: float | None = None
    phi_penalty: float = 1e-3

    name = "shash"
    in_full = "the sinh-arcsinh family (Jones and Pewsey 2009)"
    inflation_rate = 10.0
    arguments = ("link", "b", "phiPen")
    later_links = ("logeb", "identity", "identity")
    parameter_names = ("mu", "sigma", "epsilon", "delta")
    meanings = (
        *("the location", "the scale", "the skewness"),
        "the lightness of the tails, 1 for the normal's",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("phiPen", self.phi_penalty, least=0)
        if self.b is not None:
            check_number("b", self.b, least=0)

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        if "phiPen" in arguments:
            arguments["phi_penalty"] = arguments.pop("phiPen")
        return super().from_arguments(**arguments)

    @property
    def parameter_links(self) -> tuple[Link, ...]:
        shapes = Link("identity", usual=(-2, 2)), Link("log", usual=(-2, 1.5))
        return Link("identity"), spread_link(self.b, self.unit), *shapes

    def constants(self, y: Floats, weights: Floats) -> tuple[float, ...]:
        """A normal distribution."""
        sigma = self.unit + self.parameter_links[1].low
        return float(np.average(y, weights=weights)), sigma, 0.0, 1.0

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        return SinhArcsinh(*mean.T)

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        return SinhArcsinh(*mean.T).logpdf(y)

    def _standard_slopes(self, mean: Floats) -> list[Floats | float]:
        sigma = mean[:, 1]
        return [1 / sigma, self.parameter_links[1].slope(sigma) / sigma, 1.0, 1.0]

    def scores(self, y: Floats, mean: Floats) -> Floats:
        scores = _standard_scores(SinhArcsinh(*mean.T).standard(y), mean[:, 2], mean[:, 3])
        scores[:2] *= np.array(self._standard_slopes(mean)[:2])
        scores[3] -= 2 * self.phi_penalty * np.log(mean[:, 3])
        return scores.T

    def information(self, mean: Floats) -> Floats:
        standard = _table().at(mean[:, 2], np.log(mean[:, 3]))
        standard[3, 3] += 2 * self.phi_penalty
        return rescaled(standard, self._standard_slopes(mean))

    def clipped_deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        ridge = 2 * self.phi_penalty * float(weights @ eta[:, 3] ** 2)
        return super().clipped_deviance(y, eta, weights) + ridge
