"""The generalised extreme value family, for maxima (Coles 2001, chapters 3 and 6)."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.special import exprel, gammaln

from nlreg.errors import NlregError, check_choice
from nlreg.families.base import Family, Response, family
from nlreg.families.distributional import Distributional, link_list
from nlreg.families.information_table import InformationTable, rescaled
from nlreg.families.parameter_links import Link
from nlreg.records import Floats

# That of a standardised density of about 1e-13.
_LARGEST_LOSS = 30.0


def _gumbel(z: Floats, xi: Floats) -> tuple[Floats, Floats]:
    """The standard Gumbel variable log(1 + ξz)/ξ, and its derivative by ξ, which may be zero."""
    x = xi * z
    small = np.abs(x) < 1e-4
    safe = np.where(small, 1.0, x)
    ratio = np.where(small, 1 - x / 2 + x * x / 3, np.log1p(safe) / safe)
    slope = np.where(small, -1 / 2 + x * (2 / 3 - 3 * x / 4), (1 / (1 + safe) - ratio) / safe)
    return z * ratio, z * z * slope


def _standard_scores(z: Floats, xi: Floats) -> Floats:
    """By the location (in scales), the log of the scale, and the shape."""
    g, by_xi = _gumbel(z, xi)
    fall = 1 + xi - np.exp(-g)
    by_mu = fall / (1 + xi * z)
    return np.array([by_mu, z * by_mu - 1, -g - fall * by_xi])


@cache
def _table() -> InformationTable:
    """Below ξ = −1/2 the information is infinite (Smith 1985), so the tail is cut off where a
    sample of some thousands ends."""
    shapes, g = np.linspace(-1, 1.5, 126), np.linspace(-3, 9, 121)
    z = g * exprel(shapes[:, None] * g)
    return InformationTable.of(
        (shapes,), _standard_scores(z, shapes[:, None]), np.exp(-g - np.exp(-g))
    )


@family("gevlss")
class ExtremeValue(Distributional):
    """mgcv's `shape_link` "logit" keeps xi between −1 and 1/2, and "identity" leaves it free."""

    shape_link: str = "logit"

    name = "gevlss"
    in_full = "the generalised extreme value family (Coles 2001)"
    inflation_rate = 11.0
    links = ("identity", "log")
    parameter_names = ("mu", "sigma", "xi")
    meanings = ("the location", "the scale", "the shape, positive for a heavy upper tail")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("The link of gevlss's shape", self.shape_link, ("logit", "identity"))

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        first, *later = link_list(arguments.get("link", ""))
        if later and later[:-1] != ["identity"]:
            raise NlregError(
                "The links of the gevlss family must be list(identity or log, identity, logit or "
                "identity)."
            )
        return cls(first, *later[1:])

    @property
    def parameter_links(self) -> tuple[Link, ...]:
        # Toward ξ = −1 the likelihood grows without limit as the upper end meets a response.
        shape = Link("logit", -1, 0.5, usual=(-2, 4))
        if self.shape_link == "identity":
            shape = Link("identity", usual=(-0.8, math.inf))
        return Link(self.link), Link("log"), shape

    def constants(self, y: Floats, weights: Floats) -> tuple[float, ...]:
        """A Gumbel distribution, under which every response is possible."""
        centre = np.average(np.maximum(y, 0) if self.link == "log" else y, weights=weights)
        return float(centre), max(self.unit, float(centre - y.min()) / 4), 0.0

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import genextreme

        mu, sigma, xi = mean.T
        return genextreme(-xi, mu, sigma)

    def expected(self, mean: Floats) -> Floats:
        """mu + sigma (Γ(1 − ξ) − 1)/ξ, which is infinite from ξ = 1."""
        mu, sigma, xi = mean.T
        small = np.abs(xi) < 1e-5
        safe = np.where(small, 1.0, xi)
        rate = np.where(small, np.euler_gamma + math.pi**2 / 12 * xi, gammaln(1 - safe) / safe)
        return np.where(xi >= 1, np.inf, mu + sigma * rate * exprel(xi * rate))

    @np.errstate(all="ignore")
    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        mu, sigma, xi = mean.T
        z = (y - mu) / sigma
        g = _gumbel(z, xi)[0]
        return np.where(xi * z <= -1, -np.inf, -(1 + xi) * g - np.exp(-g) - np.log(sigma))

    def held_out_losses(
        self, response: Response, mean: Floats, dispersion: float
    ) -> dict[str, Floats]:
        """A new response beyond the distribution's end has a large loss, and not an infinite one.

        Among thousands of rows there is often one, which would leave no two models comparable.
        """
        losses = -self.log_density(response.y, mean)
        return {"log_score": np.minimum(losses, _LARGEST_LOSS + np.log(mean[:, 1]))}

    def _standard_slopes(self, mean: Floats) -> list[Floats | float]:
        by_mu, _, by_xi = self.slopes(mean)
        return [by_mu / mean[:, 1], 1.0, by_xi]

    def scores(self, y: Floats, mean: Floats) -> Floats:
        mu, sigma, xi = mean.T
        slopes = np.broadcast_arrays(*self._standard_slopes(mean))
        return (_standard_scores((y - mu) / sigma, xi) * slopes).T

    def information(self, mean: Floats) -> Floats:
        return rescaled(_table().at(mean[:, 2]), self._standard_slopes(mean))
