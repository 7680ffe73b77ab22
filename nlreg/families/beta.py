"""The beta family (Ferrari and Cribari-Neto 2004): proportions with the variance μ(1−μ)/(1+φ)."""

import math
from dataclasses import field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import digamma, expit, gammaln, logit

from nlreg.data.columns import Column
from nlreg.errors import DataError, check_number
from nlreg.families.base import EPSILON, Family, FittedRows, Response, Totals, family
from nlreg.families.parameters import WithParameters, check_frequencies, check_spread
from nlreg.records import Floats


@family("betar")
class Beta(WithParameters):
    """A response is moved to at least `eps` from 0 and from 1. A weight multiplies its row's
    log-likelihood. `moved` counts the responses that were, once they have been seen."""

    phi: float = 1.0
    eps: float = 100 * EPSILON
    moved: int | None = field(default=None, kw_only=True)

    name = "beta"
    in_full = "the beta family (Ferrari and Cribari-Neto 2004)"
    links = ("logit", "probit", "cloglog", "cauchit")
    arguments = ("theta", "link", "eps")
    mean_range = (0, 1)
    bounds = (math.log(1e-4), math.log(1e8))

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("phi", self.phi, above=0)
        check_number("eps", self.eps, least=EPSILON, below=0.5)

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        """A positive `theta` is φ itself. Any other leaves it to be estimated."""
        theta = check_number("theta", arguments.pop("theta", 0))
        return cls(**arguments, phi=abs(theta) or 1.0, estimated=theta <= 0)

    @property
    def parameters(self) -> dict[str, float]:
        return {"phi": self.phi}

    @property
    def note(self) -> str:
        if not self.moved:
            return ""
        return (
            f"Responses at 0 or 1 ({self.moved:,} of them) were moved inside by eps = "
            f"{self.eps:.2g}, on which the fit depends."
        )

    # ---- The response ----

    def check(self, y: Floats, label: str) -> None:
        cure = "divide percentages by 100, or use family='tw' for amounts"
        self.require((y >= 0) & (y <= 1), y, label, "proportions from 0 to 1", cure)

    def noted_rows(self, y: Floats) -> int:
        return int(np.count_nonzero(self._inside(y) != y))

    def with_noted_rows(self, count: int) -> Self:
        return replace(self, moved=count)

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        response = super().read(y, weights, label)
        if self.moved is not None:
            return response
        if np.isin(response.y, (0, 1)).all():
            raise DataError(
                f"The response {label} has only zeros and ones, but the beta family is for "
                "proportions between them. Use family='binomial'."
            )
        check_frequencies(self, weights)
        inside = self._inside(response.y)
        seen = replace(self, moved=self.noted_rows(response.y))
        if not self.estimated:
            return replace(response, family=seen)
        check_spread(inside[weights > 0], label)
        mean = np.average(inside, weights=weights)
        phi = mean * (1 - mean) / np.average((inside - mean) ** 2, weights=weights) - 1
        return replace(response, family=replace(seen, phi=float(np.clip(phi, 0.1, 1e8))))

    def _inside(self, y: Floats) -> Floats:
        return np.clip(y, self.eps, 1 - self.eps)

    # ---- The distribution ----

    def mean(self, eta: Floats) -> Floats:
        return np.clip(super().mean(eta), EPSILON, 1 - EPSILON)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean) / (1 + self.phi)

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import beta

        return beta(self.phi * mean, self.phi * (1 - mean))

    def tails(
        self, y: Floats, mean: Floats, weights: Floats
    ) -> tuple[Floats, Floats, Floats] | None:
        return super().tails(self._inside(y), mean, weights)

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        y = self._inside(y)
        rest = gammaln(self.phi) + (self.phi - 1) * np.log1p(-y) - np.log(y)
        return self._kernel(logit(y), mean) + rest

    def _kernel(self, log_odds: Floats, mean: Floats) -> Floats:
        """The part of the log density that depends on the mean."""
        a, b = self.phi * mean, self.phi * (1 - mean)
        return a * log_odds - gammaln(a) - gammaln(b)

    def _expected_log_odds(self, mean: Floats) -> Floats:
        return digamma(self.phi * mean) - digamma(self.phi * (1 - mean))

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        rate = self.phi * self.slope(mean)
        score = logit(self._inside(y)) - self._expected_log_odds(mean)
        information = _trigamma(self.phi * mean) + _trigamma(self.phi * (1 - mean))
        return weights * rate * score, weights * rate**2 * information

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        """From the mean that suits each response best, which is not the response itself."""
        log_odds = logit(self._inside(y))
        best = expit(np.interp(log_odds, *self._best_means))
        return 2 * weights * (self._kernel(log_odds, best) - self._kernel(log_odds, mean))

    def loss(self, y: Floats, mean: Floats) -> Floats:
        return -2 * self._kernel(logit(self._inside(y)), mean)

    @cached_property
    def _best_means(self) -> tuple[Floats, Floats]:
        """The log odds of some responses, and of the means that suit them best. The density is
        flat at its maximum, so the error of interpolating them is squared."""
        best = np.linspace(-30, 30, 3001)
        return self._expected_log_odds(expit(best)), best

    # ---- Fitting ----

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        return self._inside((y + totals.positive_y / totals.rows) / 2)

    @property
    def coordinates(self) -> Floats:
        return np.log([self.phi])

    def at(self, coordinates: Floats) -> Self:
        return replace(self, phi=math.exp(coordinates[0]))

    def parameter_score(self, rows: FittedRows) -> Floats:
        y, a, b = self._inside(rows.y), self.phi * rows.mean, self.phi * (1 - rows.mean)
        scores = a * (np.log(y) - digamma(a)) + b * (np.log1p(-y) - digamma(b))
        return np.array([rows.weights @ (scores + self.phi * digamma(self.phi))])


def _trigamma(x: Floats) -> Floats:
    """ψ′(x) to nine digits, by its recurrence and asymptotic series. scipy's is far slower."""
    inverse = 1 / (x + 6)
    square = inverse * inverse
    series = 1 / 6 - square * (1 / 30 - square * (1 / 42 - square / 30))
    return inverse + square * (0.5 + inverse * series) + sum(1 / (x + k) ** 2 for k in range(6))
