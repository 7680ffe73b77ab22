"""Families with a linear predictor for each parameter (Rigby and Stasinopoulos 2005).

Their `mean` is a matrix, with a column for each parameter in its natural units.
"""

import math
from dataclasses import field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit, ndtr, roots_hermitenorm

from nlreg.data.columns import Column
from nlreg.errors import DataError
from nlreg.families.base import Family, Response, Totals
from nlreg.records import Bools, Floats, finite, record, require

_STEP = 1e-5
_NODES = 16


class Link(NamedTuple):
    """A parameter's link: "identity", "log" of its excess over `low`, or "logit" of its share of
    the way from `low` to `high`."""

    name: str
    low: float = 0.0
    high: float = 1.0

    def __call__(self, value: Floats) -> Floats:
        if self.name == "identity":
            return value
        excess = value - self.low
        return np.log(excess) if self.name == "log" else logit(excess / (self.high - self.low))

    def inverse(self, eta: Floats) -> Floats:
        if self.name == "identity":
            return eta
        if self.name == "log":
            return self.low + np.exp(np.minimum(eta, 700))
        return self.low + (self.high - self.low) * expit(eta)

    def slope(self, value: Floats) -> Floats | float:
        """The derivative of the parameter by its linear predictor."""
        if self.name == "identity":
            return 1.0
        excess = value - self.low
        return excess if self.name == "log" else excess * (1 - excess / (self.high - self.low))


@record("distributional_family")
class Distributional(Family):
    """A subclass supplies `parameter_names`, `parameter_links`, `constants` and `distribution`.

    It is faster if it also supplies `log_density`, `expected`, `scores` and `information`.
    `initial` holds the constants that fitting begins from, and `unit` is the response's deviation.
    """

    initial: tuple[float, ...] = field(default=(), kw_only=True)
    unit: float = field(default=1.0, kw_only=True)

    parameter_names: ClassVar[tuple[str, ...]]
    # What a summary calls each parameter, such as "the standard deviation".
    meanings: ClassVar[tuple[str, ...]]

    links = ("identity",)
    is_multivariate = True
    mean_is_expected = False
    has_saturated_fit = False

    def validate(self) -> None:
        require(len(self.initial) in (0, self.predictors), "it has the wrong number of constants")
        require(0 < self.unit < math.inf and not self.classes, "its response is amiss")
        finite(self, "unit")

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
        return f"{self.title}, with a linear predictor for each of its parameters,"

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
        if not np.ptp(y):
            raise DataError(f"The response {label} is constant, so it has no spread to model.")
        scaled = replace(self, unit=unit)
        return replace(scaled, initial=tuple(map(float, scaled.constants(y, weights))))

    def linear_predictor(self, mean: Floats) -> Floats:
        pairs = zip(self.parameter_links, mean.T, strict=True)
        return np.array([link(column) for link, column in pairs]).T

    def mean(self, eta: Floats) -> Floats:
        pairs = zip(self.parameter_links, eta.T, strict=True)
        return np.array([link.inverse(column) for link, column in pairs]).T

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
        return scores * weights[:, None], information * weights[:, None, None]

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return -2 * weights * self.log_density(y, mean)

    def response_variance(self, mean: Floats) -> Floats:
        return self.distribution(mean, 1.0, np.ones(len(mean))).var()

    def pearson(self, y: Floats, mean: Floats, weights: Floats, edf: float) -> float:
        """No dispersion is estimated from it."""
        return math.nan

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        return np.tile(self.initial, (len(y), 1))
