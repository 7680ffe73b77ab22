"""Cox's (1972) proportional hazards, with Breslow's (1974) handling of tied times.

A row's hazard is h₀(t)·exp(η). With h₀ at its estimate, the partial likelihood's score is that of a
Poisson model for the row's status, whose mean is the row's cumulative hazard (Whitehead 1980). Its
Hessian is that model's, less a term from the risk sets.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError
from nlreg.families.base import EDGE, Family, Response, Totals, family
from nlreg.families.coupled import Coupled
from nlreg.numerics.risk_sets import RiskSets, concordance
from nlreg.numerics.rows import Part, Sparse, cross_products
from nlreg.records import Bools, Floats, Ints


@dataclass(frozen=True)
class Events(Response):
    """`y` is 1 for an event at `time`, and 0 for a row that is censored then."""

    time: Floats = field(kw_only=True)
    stratum: Ints = field(kw_only=True)

    def take(self, rows: Ints) -> Self:
        y, weights = self.y[rows], self.weights[rows]
        return replace(self, y=y, weights=weights, time=self.time[rows], stratum=self.stratum[rows])

    @cached_property
    def likelihood(self) -> "PartialLikelihood":
        return PartialLikelihood(sets=RiskSets.of(self.time, self.stratum, self.y * self.weights))


@family("cox_ph")
class Cox(Family):
    """Its `mean` is a relative hazard. A training row's is its cumulative hazard at its own time:
    the number of events that it was expected to have."""

    name = "cox.ph"
    links = ("log",)
    mean_range = (0, math.inf)
    mean_is_expected = False
    has_saturated_fit = False
    is_survival = True

    @classmethod
    def from_arguments(cls, link: str = "log") -> "Cox":  # type: ignore[override]
        """mgcv calls the link "identity", as its linear predictor is the log hazard itself."""
        return cls("log" if link == "identity" else link)

    def read(self, y: Column, weights: Floats, label: str) -> Events:
        """`y` has the columns time, status and stratum."""
        if isinstance(y, Factor) or y.shape[1:] != (3,):
            raise DataError(
                f"The cox.ph family is for gam() and glm(), with a response such as "
                f"Surv(time, status), not {label}."
            )
        time, status, stratum = np.array(y.T, order="C")
        self.require(time >= 0, time, label, "times of 0 or more")
        if not (known := np.isin(status, (0, 1))).all():
            raise DataError(
                f"The status in {label} must be 0 for censored and 1 for an event, or 1 and 2, or "
                f"FALSE and TRUE, but {np.count_nonzero(~known):,} rows have another value. Say "
                "which value is the event, as in Surv(time, status == 2)."
            )
        return Events(self, status, weights, time=time, stratum=stratum.astype(np.intp))

    def predictor_label(self, position: int, response: str) -> str:
        return "log relative hazard"

    def variance(self, mean: Floats) -> Floats:
        return mean

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return weights * (y - mean), weights * mean

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return 2 * weights * (mean - y - xlogy(y, mean))

    @property
    def own_metrics(self) -> tuple[str, ...]:
        return ("partial_log_score", "concordance")

    @property
    def target(self) -> str:
        return "the hazard"

    def held_out_scores(
        self, response: Response, mean: Floats, dispersion: float
    ) -> dict[str, float]:
        assert isinstance(response, Events)
        likelihood, y, weights = response.likelihood, response.y, response.weights
        if not y.any():
            return dict.fromkeys(self.own_metrics, math.nan)
        deviance = likelihood.deviance(y, np.log(mean), weights)
        return {
            "partial_log_score": deviance / 2 / float(weights @ y),
            "concordance": concordance(likelihood.sets, y, mean, weights),
        }


class Hazards(NamedTuple):
    """Breslow's estimate at some linear predictor.

    `risk` is each row's exp(η − `shift`). For each risk set, `at_risk` is the weighted sum of that,
    and `jumps` is the baseline hazard: its events over that sum. `expected` is each row's
    cumulative hazard at its own time.
    """

    shift: float
    risk: Floats
    at_risk: Floats
    jumps: Floats
    expected: Floats


@dataclass(frozen=True, eq=False)
class PartialLikelihood(Coupled):
    """What is maximised, for the rows whose risk `sets` these are. Its `mean` is η itself."""

    sets: RiskSets = field(kw_only=True)

    name = "cox.ph"
    links = ("identity",)
    canonical_link = "identity"
    has_saturated_fit = False

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        return Response(self, Cox().read(y, weights, label).y, weights)

    def hazards(self, eta: Floats, weights: Floats) -> Hazards:
        sets = self.sets
        shift = float(eta.max(where=sets.last >= 0, initial=-math.inf))
        risk = np.exp(np.minimum(eta - shift, 0))  # a row that is in no set may be higher
        at_risk = sets.sums(weights * risk)
        jumps = sets.events / at_risk
        return Hazards(shift, risk, at_risk, jumps, risk * sets.by_row(sets.cumulative(jumps)))

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        return np.ones(len(y))

    def deviance(self, y: Floats, mean: Floats, weights: Floats) -> float:
        hazards = self.hazards(mean, weights)
        if hazards.at_risk.min() < 1e-140 * hazards.at_risk.max():  # its square would underflow
            return math.inf
        own = (weights * y) @ (mean - hazards.shift)
        return 2 * float(self.sets.events @ np.log(hazards.at_risk) - own)

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return Cox().derivatives(y, self.hazards(mean, weights).expected, weights)

    def pearson(self, y: Floats, mean: Floats, weights: Floats, edf: float) -> float:
        return math.nan

    def at_edge(self, mean: Floats) -> Bools:
        return mean < mean.max() + math.log(EDGE) / 2

    def mean_columns(self, hazards: Hazards, weights: Floats, parts: Sequence[Part]) -> Floats:
        """For each risk set, the mean of its rows of the model matrix, weighted by their risk."""
        leaving = Sparse.indicators(self.sets.last, len(self.sets.times))
        sums = self.sets.from_leaving(cross_products([leaving], parts, weights * hazards.risk))
        sums /= hazards.at_risk[:, None]
        return sums

    def coupling(self, mean: Floats, weights: Floats, parts: Sequence[Part]) -> Floats:
        means = self.mean_columns(self.hazards(mean, weights), weights, parts)
        means *= np.sqrt(self.sets.events)[:, None]
        return means.T @ means

    def row_scores(self, y: Floats, mean: Floats, weights: Floats, x: Floats) -> Floats:
        """Lin and Wei's (1989) score residuals."""
        sets, hazards = self.sets, self.hazards(mean, weights)
        means = self.mean_columns(hazards, weights, [x])
        exposure = sets.by_row(sets.cumulative(hazards.jumps[:, None] * means))
        scores = (y - hazards.expected)[:, None] * x - y[:, None] * sets.by_row(means)
        return weights[:, None] * (scores + hazards.risk[:, None] * exposure)

    def determinant_slopes(self, mean: Floats, weights: Floats, z: Floats) -> Floats:
        """The Hessian is a sum of covariances over risk sets, whose slopes are third moments."""
        sets, hazards, squares = self.sets, self.hazards(mean, weights), np.vecdot(z, z)
        means = self.mean_columns(hazards, weights, [z, squares[:, None]])
        means[:, -1] -= 2 * np.vecdot(means[:, :-1], means[:, :-1])
        sums = sets.by_row(sets.cumulative(hazards.jumps[:, None] * means))
        others = 2 * np.vecdot(z, sums[:, :-1]) + sums[:, -1]
        return weights * (hazards.expected * squares - hazards.risk * others)
