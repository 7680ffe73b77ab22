"""The scaled t family (Lange, Little and Taylor 1989): (y − μ)/σ has a t distribution on ν df."""

import math
from dataclasses import field, replace
from typing import Any, Self

import numpy as np
from scipy.special import betaln, digamma

from nlreg.data.columns import Column
from nlreg.errors import NlregError, check_number
from nlreg.families.base import Family, FittedRows, Response, Totals, family
from nlreg.families.parameters import WithParameters, check_frequencies, check_spread
from nlreg.records import Floats, finite, require

# With more df, a t is a normal.
_MOST_DF = 1e4
# The starting means are within this many typical deviations of the response's median.
_START_WITHIN = 8


@family("scat")
class ScaledT(WithParameters):
    """A weight multiplies its row's log-likelihood.

    `centre` and `unit` are the response's median and its typical distance from that, once seen.
    """

    nu: float = 6.0
    scale: float = 1.0
    min_df: float = 3.0
    centre: float = field(default=0.0, kw_only=True)
    unit: float | None = field(default=None, kw_only=True)

    name = "scaled t"
    in_full = "the scaled t family (Lange, Little and Taylor 1989)"
    links = ("identity", "log", "inverse")
    arguments = ("theta", "link", "min_df")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("nu", self.nu, above=0)
        check_number("sigma", self.scale, above=0, most=1e150)
        check_number("min.df", self.min_df, least=1, below=_MOST_DF)

    def validate(self) -> None:
        require(0 < self._unit < math.inf and not self.classes, "its response is amiss")
        finite(self, "centre")

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        """`theta` is c(ν, σ), which are fixed if both are positive, and else are estimated."""
        if (theta := arguments.pop("theta", None)) is None:
            return cls(**arguments, estimated=True)
        if np.shape(theta) != (2,):
            raise NlregError(
                f"The scaled t family's theta is its df and its scale, as in "
                f"family='scat(theta=c(4, 1.5))'; not {theta!r}."
            )
        nu, scale = (check_number("theta", each) for each in theta)
        return cls(**arguments, nu=abs(nu), scale=abs(scale), estimated=min(nu, scale) < 0)

    @property
    def parameters(self) -> dict[str, float]:
        return {"nu": self.nu, "sigma": self.scale}

    @property
    def note(self) -> str:
        if self.estimated and math.isclose(self.coordinates[1], self.bounds[0]):
            return "sigma is at its lower limit: most responses are fitted exactly."
        if self.estimated and math.isclose(self.nu, _MOST_DF):
            return "nu is at its upper limit: the tails are no heavier than a normal's."
        if self.estimated and math.isclose(self.nu, self.min_df):
            return "nu is at its lower limit, min.df: the tails may be heavier still."
        return ""

    # ---- The response ----

    def check(self, y: Floats, label: str) -> None:
        if self.link == "log":
            has_positive = np.full(len(y), y.max() > 0)
            self.require(has_positive, y, label, "some values above 0", "use the identity link")

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        response = super().read(y, weights, label)
        if self.unit is not None:
            return response
        observed = response.y[weights > 0]
        check_spread(observed, label)
        check_frequencies(self, weights)
        centre = float(np.median(observed))
        distances = np.abs(observed - centre)
        unit = float(np.median(distances[distances > 0]))
        seen = replace(self, centre=centre, unit=unit)
        if self.estimated:
            seen = replace(seen, nu=min(max(self.nu, self.min_df), _MOST_DF), scale=unit)
        return replace(response, family=seen)

    @property
    def _unit(self) -> float:
        return self.scale if self.unit is None else self.unit

    @property
    def steps(self) -> Floats:
        return super().steps * (self.scale if self.link == "identity" else 1)

    # ---- The distribution ----

    def variance(self, mean: Floats) -> Floats:
        inflation = self.nu / (self.nu - 2) if self.nu > 2 else math.inf
        return np.full_like(mean, inflation * self.scale**2)

    def sigma(self, dispersion: float) -> float:
        return self.scale

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import t

        return t(self.nu, mean, self.scale)

    def _squares(self, y: Floats, mean: Floats) -> Floats:
        """z²/ν, for z = (y − μ)/σ."""
        return ((y - mean) / (self.scale * math.sqrt(self.nu))) ** 2

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        peak = -betaln(self.nu / 2, 0.5) - math.log(self.scale * math.sqrt(self.nu))
        return peak - self.unit_deviance(y, mean) / 2

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return (self.nu + 1) * weights * np.log1p(self._squares(y, mean))

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        slope = self.slope(mean)
        gain = (self.nu + 1) / self.scale**2 * weights * slope
        score = gain * (y - mean) / (self.nu * (1 + self._squares(y, mean)))
        return score, gain * slope / (self.nu + 3)

    @property
    def observed_family(self) -> Family:
        return _Observed(self.link, self.nu, self.scale)

    # ---- Fitting ----

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        if self.unit is not None:
            y = y.clip(*self.centre + _START_WITHIN * self.unit * np.array([-1, 1]))
        return super().start(y, weights, totals)

    @property
    def coordinates(self) -> Floats:
        return np.log([self.nu, self.scale / self._unit])

    @property
    def limits(self) -> tuple[Floats | float, Floats | float]:
        low, high = np.array([np.log([self.min_df, _MOST_DF]), self.bounds]).T
        return low, high

    def at(self, coordinates: Floats) -> Self:
        nu, share = map(math.exp, coordinates)
        return replace(self, nu=nu, scale=share * self._unit, unit=self._unit)

    def parameter_score(self, rows: FittedRows) -> Floats:
        nu, total, squares = self.nu, rows.weights.sum(), self._squares(rows.y, rows.mean)
        by_scale = (nu + 1) * (rows.weights @ (squares / (1 + squares))) - total
        by_peak = total * (digamma((nu + 1) / 2) - digamma(nu / 2))
        by_df = (nu * (by_peak - rows.weights @ np.log1p(squares)) + by_scale) / 2
        return np.array([by_df, by_scale])


class _Observed(ScaledT):
    """With the observed information about the mean, which is negative for a far row."""

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        score, expected = super().derivatives(y, mean, weights)
        squares = self._squares(y, mean)
        return score, expected * (1 + 3 / self.nu) * (1 - squares) / (1 + squares) ** 2
