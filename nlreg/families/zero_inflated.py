"""Counts with too many zeros: mgcv's ziP (Wood, Pya and Säfken 2016).

The linear predictor is log λ. A count is above zero with probability p, and is then Poisson with
rate λ given that it is. The two are tied by cloglog(p) = θ₁ + (b + exp θ₂)·log λ, so that θ = 0
and b = 0 give the Poisson family.
"""

import math
from dataclasses import field, replace
from typing import Any, Self

import numpy as np
from scipy.special import exprel

from nlreg.data.columns import Column
from nlreg.errors import DataError, NlregError, check_number
from nlreg.families.base import EDGE, Family, FittedRows, Response, Totals, family
from nlreg.families.entangled import Entangled, ParameterDerivatives
from nlreg.families.ziplss import Hurdle
from nlreg.records import Bools, Floats

# θ₂ stays within these. At the first the zeros do not depend on the linear predictor, and at the
# second the other counts hardly do.
_LEAST_LOG_SLOPE, _MOST_LOG_SLOPE = -8.0, 3.0
_MOST_LEVEL = 100.0
_LARGEST_EXPONENT = 200.0
_LEAST_INFORMATION = 1e-13


@family("zip")
class ZeroInflatedPoisson(Entangled):
    """`mean` is λ. Estimating begins from the data while `theta` is empty.

    The first coordinate is cloglog(p) where log λ is `centre`, as θ₁ would move with the slope.
    """

    theta: tuple[float, ...] = ()
    b: float = 0.0
    centre: float = field(default=0.0, kw_only=True)

    name = "zero-inflated Poisson"
    in_full = "the zero-inflated Poisson family (Wood, Pya and Säfken 2016)"
    links = ("log",)
    canonical_link = "log"  # as `derivatives` gives the observed information
    arguments = ("theta", "link", "b")
    mean_range = (0, math.inf)
    is_discrete = True
    overdispersed = "'nb'"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("b", self.b, least=0, most=1e15)
        if len(self.theta) not in (0, 2):
            raise NlregError("The theta of ziP is two numbers, as in ziP(theta=c(-2, 0.3)).")
        for value, most in zip(self.theta, (math.inf, _LARGEST_EXPONENT), strict=False):
            check_number("theta", value, least=-most, most=most)

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        """mgcv calls the link "identity"."""
        link, theta = arguments.get("link", ""), np.ravel(arguments.get("theta", ())).tolist()
        return cls(
            link="" if link == "identity" else link,
            theta=tuple(theta),
            b=arguments.get("b", 0.0),
            estimated=not theta,
        )

    # ---- Names ----

    @property
    def parameters(self) -> dict[str, float]:
        """mgcv's summary prints theta1 and the slope."""
        if not self.theta:
            return {}
        return {"theta1": self.theta[0], "theta2": self.theta[1], "slope": self._slope}

    def predictor_label(self, position: int, response: str) -> str:
        return "log(lambda)"

    @property
    def legend(self) -> str:
        return (
            "lambda is the Poisson rate of the counts above zero, and the cloglog of the "
            "probability of such a count is theta1 + slope × log(lambda)"
        )

    @property
    def note(self) -> str:
        if self.estimated and self.theta[1] < _LEAST_LOG_SLOPE + 1:
            return (
                "The slope is at its lower limit: zeros are no rarer where the counts are larger. "
                "family='ziplss' gives the zeros a formula of their own."
            )
        if self.estimated and self.theta[1] > _MOST_LOG_SLOPE - 0.01:
            return (
                "The slope is at its upper limit: the terms explain the zeros but hardly the "
                "other counts. family='ziplss' gives the zeros a formula of their own."
            )
        return ""

    def parameter_values(self, mean: Floats, dispersion: float) -> dict[str, Floats | float]:
        return {"lambda": mean, "p": -np.expm1(-self._hazard(mean))}

    # ---- The response ----

    def check(self, y: Floats, label: str) -> None:
        cure = "use family='tw' for amounts with zeros"
        self.require((y >= 0) & (y == np.rint(y)), y, label, "whole numbers from 0", cure)

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        response = super().read(y, weights, label)
        if self.theta:
            return response
        counts = response.y
        if counts.min() > 0 or counts.max() <= 1:
            lacks = "zeros" if counts.min() > 0 else "counts above 1"
            suited = "'poisson' or 'nb'" if counts.min() > 0 else "'binomial'"
            raise DataError(
                f"The response {label} has no {lacks} for the ziP family to model. Use "
                f"family={suited}."
            )
        present = float(weights @ (counts > 0))
        hazard, rate = -math.log1p(-present / weights.sum()), weights @ counts / present - 0.5
        level = math.log(hazard) - (self.b + 1) * math.log(rate)
        return replace(response, family=replace(self, theta=(level, 0.0), centre=math.log(rate)))

    # ---- The likelihood ----

    @property
    def _slope(self) -> float:
        return self.b + math.exp(self.theta[1])

    def _hazard(self, mean: Floats) -> Floats:
        """−log P(zero)."""
        cloglog = self.theta[0] + self._slope * np.log(mean)
        return np.exp(np.clip(cloglog, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        return Hurdle(mean, -np.expm1(-self._hazard(mean)))

    def expected(self, mean: Floats) -> Floats:
        return self.distribution(mean, 1.0, mean).mean()

    def response_variance(self, mean: Floats) -> Floats:
        return self.distribution(mean, 1.0, mean).var()

    @np.errstate(divide="ignore")
    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        """A zero's is from the hazard, as its probability may be lost in rounding."""
        hazard = self._hazard(mean)
        return np.where(y == 0, -hazard, Hurdle(mean, -np.expm1(-hazard)).logpmf(y))

    def _by_cloglog(self, y: Floats, mean: Floats) -> tuple[Floats, Floats]:
        """The score and the observed information of whether each count is zero, by cloglog(p)."""
        hazard = self._hazard(mean)
        ratio = 1 / exprel(hazard)
        information = np.where(y == 0, hazard, ratio * (ratio - 1 + hazard))
        return np.where(y == 0, -hazard, ratio), information

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """With the observed information, which is always positive."""
        score, information = self._by_cloglog(y, mean)
        given, present = Hurdle(mean, np.ones(1)), y > 0
        score = self._slope * score + present * (y - given.mean())
        information = self._slope**2 * information + present * given.var()
        return weights * score, weights * np.maximum(information, _LEAST_INFORMATION)

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        """A zero says little of the rate, so it begins at the mean of the other counts."""
        typical = totals.positive_y / max(totals.positive_rows, 1)
        return np.maximum(np.where(y > 0, (y + typical) / 2, typical) - 0.5, 0.1)

    def at_edge(self, mean: Floats) -> Bools:
        return mean < EDGE

    # ---- Theta ----

    @property
    def coordinates(self) -> Floats:
        return np.array([self.theta[0] + self._slope * self.centre, self.theta[1]])

    def at(self, coordinates: Floats) -> Self:
        level, second = coordinates.tolist()
        return replace(self, theta=(level - (self.b + math.exp(second)) * self.centre, second))

    @property
    def limits(self) -> tuple[Floats | float, Floats | float]:
        return np.array([-_MOST_LEVEL, _LEAST_LOG_SLOPE]), np.array([_MOST_LEVEL, _MOST_LOG_SLOPE])

    def parameter_derivatives(self, rows: FittedRows) -> ParameterDerivatives:
        """The information leaves out terms of mean zero, and so is never negative."""
        score, information = rows.weights * self._by_cloglog(rows.y, rows.mean)
        by_second = math.exp(self.theta[1]) * (np.log(rows.mean) - self.centre)
        slopes = np.array([np.ones_like(score), by_second]).T
        weighted = information[:, None] * slopes
        return ParameterDerivatives(
            scores=score[:, None] * slopes,
            shared=self._slope * weighted,
            information=weighted.T @ slopes,
        )
