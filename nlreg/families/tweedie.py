"""The Tweedie families: amounts that can be exactly zero, with the variance φμ^p for 1 < p < 2."""

import math
from dataclasses import field, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from nlreg.data.columns import Column
from nlreg.errors import NlregError, check_number
from nlreg.families.base import EDGE, Family, FittedRows, Response, Totals, family
from nlreg.families.compound_poisson import CompoundPoisson, half_deviance
from nlreg.families.gamma import Gamma
from nlreg.families.links import of_power
from nlreg.families.parameters import WithParameters, check_frequencies, check_spread
from nlreg.records import Bools, Floats, require

# Nearer to 1 or 2, the density's series has too many modes or terms.
_LEAST_P, _MOST_P = 1.001, 1.999


@family("tw")
class Tweedie(WithParameters):
    """mgcv's `tw`. p is estimated between `a` and `b`, or is given where they are equal.

    A weight multiplies its row's log-likelihood. `unit` is the mean of the response, once seen.
    """

    p: float = 1.5
    phi: float = 1.0
    a: float = 1.01
    b: float = 1.99
    unit: float | None = field(default=None, kw_only=True)

    name = "Tweedie"
    in_full = "the Tweedie family (Tweedie 1984)"
    links = ("log", "identity", "sqrt", "inverse")
    arguments = ("theta", "link", "a", "b")
    mean_range = (0, math.inf)
    bounds = (-30.0, 30.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("p", self.p, above=1.0005, below=1.9995)
        check_number("phi", self.phi, above=0)

    def validate(self) -> None:
        require(_LEAST_P <= self.a <= self.b <= _MOST_P, "the limits of p are amiss")
        require(0 < self._unit < math.inf and not self.classes, "its response is amiss")

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        """A positive `theta` is p itself, and a negative one is minus its starting value."""
        a = check_number("a", arguments.get("a", 1.01), least=_LEAST_P, below=_MOST_P)
        b = check_number("b", arguments.get("b", 1.99), above=a, most=_MOST_P)
        theta = check_number("theta", arguments.get("theta", 0))
        p = check_number("theta, which is the power p,", abs(theta) or (a + b) / 2, least=a, most=b)
        if theta > 0:
            a = b = p
        return cls(arguments.get("link", ""), p=p, a=a, b=b, estimated=True)

    @property
    def parameters(self) -> dict[str, float]:
        return {"p": self.p, "phi": self.phi}

    @property
    def estimated_count(self) -> int:
        return len(self.coordinates) if self.estimated else 0

    @property
    def note(self) -> str:
        if self.a < self.b and math.isclose(self.p, self.a):
            return "p is at its lower limit. If the response holds counts, use family='nb'."
        if self.a < self.b and math.isclose(self.p, self.b):
            return "p is at its upper limit, where the distribution is nearly a gamma."
        return ""

    # ---- The response ----

    def check(self, y: Floats, label: str) -> None:
        self.require(y >= 0, y, label, "values of 0 or more", "use family='gaussian' or 'scat'")

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        response = super().read(y, weights, label)
        if self.unit is not None or not self.estimated:
            return response
        check_spread(response.y[weights > 0], label)
        check_frequencies(self, self._frequencies(weights))
        unit = float(np.average(response.y, weights=weights))
        deviances = 2 * half_deviance(response.y, np.array(unit), self.p)
        phi = float(weights @ deviances / self._frequencies(weights).sum())
        return replace(response, family=replace(self, unit=unit, phi=phi))

    def _frequencies(self, weights: Floats) -> Floats:
        """How many times each row counts in the log-likelihood."""
        return weights

    @property
    def _unit(self) -> float:
        return 1.0 if self.unit is None else self.unit

    # ---- The distribution ----

    def variance(self, mean: Floats) -> Floats:
        return self._scale * mean**self.p

    @property
    def _scale(self) -> float:
        """The part of φ that is in the variance and the deviance, and not in the dispersion."""
        return self.phi

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> CompoundPoisson:
        return CompoundPoisson(mean, self.p, self.phi)

    def tails(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        return self.distribution(mean, 1.0, weights).tails(y)

    def atoms(self, y: Floats) -> Bools:
        return y == 0

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return 2 / self._scale * weights * half_deviance(y, mean, self.p)

    # ---- Fitting ----

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        return (y + totals.positive_y / totals.rows) / 2

    def constant_mean(self, y: Floats, weights: Floats) -> float:
        return float(np.average(y, weights=weights))

    def at_edge(self, mean: Floats) -> Bools:
        return mean < EDGE * self._unit

    @property
    def coordinates(self) -> Floats:
        """log φ for a response whose mean is one, and logit(p − 1) unless p is given."""
        log_phi = math.log(self.phi) - (2 - self.p) * math.log(self._unit)
        return np.array([log_phi] if self.a == self.b else [log_phi, logit(self.p - 1)])

    @property
    def limits(self) -> tuple[Floats | float, Floats | float]:
        if self.a == self.b:
            return self.bounds
        low, high = np.array([self.bounds, logit([self.a - 1, self.b - 1])]).T
        return low, high

    def at(self, coordinates: Floats) -> Self:
        p = self.p if self.a == self.b else 1 + float(expit(coordinates[1]))
        return replace(self, p=p, phi=math.exp(coordinates[0]) * self._unit ** (2 - p))

    def parameter_score(self, rows: FittedRows) -> Floats:
        scores = self.distribution(rows.mean, 1.0, rows.weights).scores(rows.y)
        by_phi, by_p = (self._frequencies(rows.weights) @ each for each in scores)
        by_logit = (by_p - by_phi * math.log(self._unit)) * (self.p - 1) * (2 - self.p)
        return np.array([by_phi] if self.a == self.b else [by_phi, by_logit])


@family("tweedie")
class TweedieOfGivenPower(Tweedie):
    """mgcv's `Tweedie` and statmod's `tweedie`: an exponential family like the gamma.

    So a weight divides its row's variance, and Pearson's statistic gives the dispersion of the
    standard errors. `phi` is the likelihood's own estimate, for all that needs the distribution.
    """

    arguments = ("p", "link", "var_power", "link_power")
    known_dispersion = False

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        link = _link_name(arguments)
        if (p := arguments.get("p", arguments.get("var_power"))) is None:
            raise NlregError(
                "The Tweedie family needs its power, as in family='Tweedie(p=1.5)'. To estimate "
                "the power, use family='tw'."
            )
        if p == 2:
            return Gamma(link)
        if not _LEAST_P <= (p := check_number("p", p)) <= _MOST_P:
            raise NlregError(
                f"The Tweedie family's p must be from {_LEAST_P} to {_MOST_P}, or 2, not {p:g}. "
                "For 0 use family='gaussian', for 1 'quasipoisson', and for 3 'inverse.gaussian'."
            )
        return cls(link, p=p, a=p, b=p, estimated=True)

    @property
    def note(self) -> str:
        return "phi maximises the likelihood; the standard errors use Pearson's dispersion."

    @property
    def _scale(self) -> float:
        return 1.0

    def _frequencies(self, weights: Floats) -> Floats:
        return np.sign(weights)

    @property
    def selection_dispersion(self) -> float:
        return self.phi

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> CompoundPoisson:
        return CompoundPoisson(mean, self.p, self.phi / np.where(weights > 0, weights, 1))

    def _log_densities(self, response: Response, mean: Floats) -> Floats:
        return self.distribution(mean, 1.0, response.weights).logpdf(response.y)

    def loglik(self, response: Response, mean: Floats, deviance: float) -> float:
        return float(self._frequencies(response.weights) @ self._log_densities(response, mean))

    def held_out_scores(
        self, response: Response, mean: Floats, dispersion: float
    ) -> dict[str, float]:
        densities = self._log_densities(response, mean)
        return {"log_score": -float(np.average(densities, weights=response.weights))}

    def parameter_values(self, mean: Floats, dispersion: float) -> dict[str, Floats | float]:
        return {"mu": mean, **self.parameters}


def _link_name(arguments: dict[str, Any]) -> str:
    """The link that is given by its name, as mgcv's `power(0)`, or as statmod's `link.power=0`."""
    if "link" in arguments:
        return arguments["link"]
    if "var_power" not in arguments and "link_power" not in arguments:
        return "log"
    power = arguments.get("link_power")
    if not isinstance(power, float) or (power < 0 and power != -1):
        raise NlregError("link.power must be 0 for the log link, a positive power, or -1.")
    return of_power(power)
