"""Families with a linear predictor for each parameter (Rigby and Stasinopoulos 2005).

Their `mean` is a matrix, with a column for each parameter in its natural units.
"""

import math
from dataclasses import field, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import ndtr, ndtri, roots_hermitenorm

from nlreg.data.columns import Column
from nlreg.errors import DataError, NlregError
from nlreg.families.base import Family, Response, Totals
from nlreg.families.parameter_links import Link
from nlreg.records import Bools, Floats, record, require, squarable

_STEP = 1e-5
_NODES = 16
_MOST_INFLATION = 3.0


class ByQuantiles:
    """A distribution for each row, with the methods of scipy's frozen ones that are used here."""

    def ppf(self, q: Floats | float) -> Floats:
        raise NotImplementedError

    def rvs(self, size: Any, random_state: np.random.Generator) -> Floats:
        return self.ppf(random_state.random(size))


def link_list(link: Any) -> list[Any]:
    """The links of a list, or else the one link."""
    return list(link) if link and isinstance(link, list | tuple) else [link]


@record("distributional_family")
class Distributional(Family):
    """A subclass supplies `parameter_names`, `parameter_links`, `constants` and `distribution`.

    It is faster if it also supplies `log_density`, `expected`, `scores` and `information`.
    `initial` holds the constants that fitting begins from, `unit` is the response's standard
    deviation, and `weight` is the sum of its weights.

    Where the likelihood may have no maximum, a weak prior holds a linear predictor near its link's
    `usual` range. Its log-density is the mean over the rows of −e³/3, e being the excess over that
    range, so a fit that stays within the range is unchanged.
    """

    initial: tuple[float, ...] = field(default=(), kw_only=True)
    unit: float = field(default=1.0, kw_only=True)
    weight: float = field(default=1.0, kw_only=True)

    parameter_names: ClassVar[tuple[str, ...]]
    # What a summary calls each parameter, such as "the standard deviation".
    meanings: ClassVar[tuple[str, ...]]

    # How fast chi-squared statistics outgrow their distribution as the model takes up the rows.
    # Each family's is from simulation, by benchmarks/studies/family_calibration.py.
    inflation_rate: ClassVar[float] = 0.0
    # What R's `link=list(...)` must name after the first link.
    later_links: ClassVar[tuple[str, ...]] = ()

    links: ClassVar[tuple[str, ...]] = ("identity",)
    is_multivariate = True
    mean_is_expected = False
    has_saturated_fit = False

    def validate(self) -> None:
        require(len(self.initial) in (0, self.predictors), "it has the wrong number of constants")
        require(0 < self.unit < math.inf and not self.classes, "its response is amiss")
        require(0 < self.weight < math.inf, "its weights are amiss")
        squarable(self, "initial")

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        """`link` is that of the first parameter, or R's list of one for each."""
        first, *later = link_list(arguments.pop("link", ""))
        if later and tuple(later) != cls.later_links:
            offered = ", ".join([" or ".join(cls.links), *cls.later_links])
            raise NlregError(f"The links of the {cls.name} family must be list({offered}).")
        return cls(link=first, **arguments)

    @property
    def parameter_links(self) -> tuple[Link, ...]:
        raise NotImplementedError

    def constants(self, y: Floats, weights: Floats) -> tuple[float, ...]:
        """Rough values of the parameters, were they the same in every row."""
        raise NotImplementedError

    # ---- Names ----

    @property
    def predictor_names(self) -> tuple[str | None, ...]:
        return self.parameter_names

    @property
    def link_names(self) -> tuple[str, ...]:
        return tuple(link.name for link in self.parameter_links)

    def predictor_label(self, position: int, response: str) -> str:
        name, link = self.parameter_names[position], self.link_names[position]
        return name if link == "identity" else f"{link}({name})"

    @property
    def legend(self) -> str:
        pairs = zip(self.parameter_names, self.meanings, strict=True)
        return "; ".join(f"{name} is {meaning}" for name, meaning in pairs)

    @property
    def phrase(self) -> str:
        return f"{self.in_full or self.title}, with a linear predictor for each of its parameters,"

    # ---- The response and the links ----

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        response = super().read(y, weights, label)
        return replace(response, family=self._for(response, label))

    def _for(self, response: Response, label: str) -> Self:
        """A family that has seen its response keeps what it took from it."""
        if self.initial:
            return self
        y, weights = response.y, response.weights
        unit = math.sqrt(np.average((y - np.average(y, weights=weights)) ** 2, weights=weights))
        if not np.ptp(y[weights > 0]):
            raise DataError(f"The response {label} is constant, so it has no spread to model.")
        scaled = replace(self, unit=unit, weight=float(weights.sum()))
        return replace(scaled, initial=tuple(map(float, scaled.constants(y, weights))))

    def linear_predictor(self, mean: Floats) -> Floats:
        pairs = zip(self.parameter_links, mean.T, strict=True)
        return np.array([link(column) for link, column in pairs]).T

    def mean(self, eta: Floats) -> Floats:
        pairs = zip(self.parameter_links, eta.T, strict=True)
        return np.array([link.inverse(column) for link, column in pairs]).T

    def slopes(self, mean: Floats) -> list[Floats | float]:
        """The derivative of each parameter by its linear predictor."""
        pairs = zip(self.parameter_links, mean.T, strict=True)
        return [link.slope(column) for link, column in pairs]

    def parameter_values(self, mean: Floats, dispersion: float) -> dict[str, Floats | float]:
        return dict(zip(self.parameter_names, mean.T, strict=True))

    def expected(self, mean: Floats) -> Floats:
        return self.distribution(mean, 1.0, np.ones(len(mean))).mean()

    @property
    def steps(self) -> Floats:
        """The first predictor is in the response's units if its link is the identity."""
        steps = np.full(self.predictors, _STEP)
        steps[0] *= self.unit if self.link_names[0] == "identity" else 1
        return steps

    def allows(self, eta: Floats, mean: Floats) -> bool:
        return bool(self.possible(mean).all())

    def possible(self, mean: Floats) -> Bools:
        return np.isfinite(mean.sum(axis=1))

    def check(self, y: Floats, label: str) -> None:
        if self.link == "log" and self.mean_range[0] < 0:
            cure = "use link='identity'"
            self.require(np.full(len(y), y.max() > 0), y, label, "some values above 0", cure)
        if self.mean_range[0] == 0:
            cure = "use family='tw' for amounts with zeros, or 'shash' for values of either sign"
            self.require(y > 0, y, label, "values above 0", cure)

    @property
    def can_overstep(self) -> bool:
        return False

    # ---- The likelihood ----

    def scores(self, y: Floats, mean: Floats) -> Floats:
        """The derivatives of each row's log-density by the linear predictors."""
        eta, steps = self.linear_predictor(mean), self.steps
        changes = [
            self.log_density(y, self.mean(eta + move)) - self.log_density(y, self.mean(eta - move))
            for move in np.diag(steps)
        ]
        return np.array(changes).T / (2 * steps)

    def information(self, mean: Floats) -> Floats:
        """The covariance of each row's scores, by Gauss–Hermite quadrature over its quantiles."""
        distribution, (nodes, weights) = (
            self.distribution(mean, 1.0, np.ones(len(mean))),
            roots_hermitenorm(_NODES),
        )
        total = np.zeros((len(mean), self.predictors, self.predictors))
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            scores = self.scores(distribution.ppf(ndtr(node)), mean)
            total += weight * scores[:, :, None] * scores[:, None, :]
        return total

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        scores, information = self.scores(y, mean), self.information(mean)
        scores, information = scores * weights[:, None], information * weights[:, None, None]
        for k, link in enumerate(self.parameter_links):
            if link.usual is not None and (excess := link.excess(link(mean[:, k]))).any():
                rates = np.abs(excess) * weights / self.weight
                scores[:, k] -= rates * excess
                information[:, k, k] += 2 * rates
        return scores, information

    def clipped_deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        """The weak prior's share of what is minimised."""
        pairs = zip(self.parameter_links, eta.T, strict=True)
        excesses = [np.abs(link.excess(column)) for link, column in pairs if link.usual is not None]
        return float(sum(weights @ (e * e * e) for e in excesses)) * 2 / 3 / self.weight

    def held_by_prior(self, eta: Floats) -> list[tuple[str, int, bool]]:
        """Each parameter that is outside its usual range, in how many rows, and whether it is a
        spread that has fallen to nothing."""
        held = []
        for k, link in enumerate(self.parameter_links):
            if link.usual is not None and (excess := link.excess(eta[:, k])).any():
                vanished = k == 1 and bool(excess.min() < 0)
                held.append((self.parameter_names[k], int(np.count_nonzero(excess)), vanished))
        return held

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return -2 * weights * self.log_density(y, mean)

    def deviance_residuals(self, y: Floats, mean: Floats, weights: Floats) -> Floats:
        """There is no saturated fit, so these are the normal scores of the mid-probabilities."""
        tails = self.tails(y, mean, weights)
        assert tails is not None
        below, above = (np.clip(tails[side] + tails[1] / 2, 1e-300, 0.5) for side in (0, 2))
        return np.sqrt(weights) * (ndtri(below) - ndtri(above))

    def response_variance(self, mean: Floats) -> Floats:
        return self.distribution(mean, 1.0, np.ones(len(mean))).var()

    def pearson(self, y: Floats, mean: Floats, weights: Floats, edf: float) -> float:
        """No dispersion is estimated from it."""
        return math.nan

    def test_inflation(self, edf: float, observations: int) -> float:
        """A correction of Bartlett's (1937) form. The scale and the shapes are fitted to residuals
        that the location has already drawn in, and so overstate the information."""
        return min(1 + self.inflation_rate * edf / max(observations - edf, 1), _MOST_INFLATION)

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        require(self.initial, f"The {self.name} family has not seen its response.")
        return np.tile(self.initial, (len(y), 1))
