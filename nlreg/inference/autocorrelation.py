"""The correlation ρ of AR(1) errors: its estimate and interval, and a check of what is left."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from nlreg.inference.checks import Departure
from nlreg.records import Floats, Ints, record, require

_TOLERANCE, _FIRST_STEP, _MOST_STEPS = 1e-3, 0.1, 8
_LIMIT = float(ndtri(0.975))
_FEWEST_PAIRS = 20


@record("autocorrelation")
class Autocorrelation:
    """ρ and, if it was estimated, its 95% interval. `error` is the standard error of atanh ρ."""

    rho: float
    lower: float = math.nan
    upper: float = math.nan
    error: float = 0.0

    def validate(self) -> None:
        require(abs(self.rho) < 1 and self.error >= 0, "its correlation is impossible")


@dataclass(frozen=True)
class Profile:
    """`at` gives −2 times the log-likelihood of any ρ from `least` to `most`."""

    at: Callable[[float], float]
    least: float
    most: float

    def allows(self, rho: float) -> bool:
        return self.least <= rho <= self.most

    def likeliest(self, near: float | None = None) -> float:
        """The estimate, which is perhaps known to be `near` a value."""
        from scipy.optimize import minimize_scalar

        low, high = math.atanh(self.least), math.atanh(self.most)
        if near is not None:
            low, high = max(low, math.atanh(near) - 0.3), min(high, math.atanh(near) + 0.3)
        found = minimize_scalar(
            lambda z: self.at(math.tanh(z)),
            bounds=(low, high),
            method="bounded",
            options={"xatol": _TOLERANCE},
        )
        return math.tanh(found.x)

    def with_interval(self, rho: float) -> Autocorrelation:
        """The estimate with its profile likelihood interval.

        A side that the data leave open ends at 1 or −1, and says nothing of the standard error.
        """
        below, above = self._reach(rho, self.least), self._reach(rho, self.most)
        centre, reaches = math.atanh(rho), [each for each in (below, above) if each < math.inf]
        lower = max(math.tanh(centre - below), -1.0 if self.least < 0 else 0.0)
        error = min(reaches, default=0.0) / _LIMIT
        return Autocorrelation(rho, lower, math.tanh(centre + above), error)

    def _reach(self, rho: float, bound: float) -> float:
        """How far atanh ρ can go toward `bound` within the interval; infinite if all the way.

        The root of the criterion's rise is nearly linear in that, so a few secants find the end.
        """
        centre, whole = math.atanh(rho), math.atanh(bound) - math.atanh(rho)
        distance, inside, outside = min(_FIRST_STEP, abs(whole)), 0.0, math.inf
        for _ in range(_MOST_STEPS):
            rise = self.at(math.tanh(centre + math.copysign(distance, whole))) - self.at(rho)
            root = math.sqrt(max(rise, 1e-8))
            if root < _LIMIT and distance == abs(whole):
                return math.inf
            inside, outside = (distance, outside) if root < _LIMIT else (inside, distance)
            distance = min(distance * min(_LIMIT / root, 10), abs(whole))
            if abs(root - _LIMIT) < 0.02 * _LIMIT:
                break
            if not inside < distance < outside:
                distance = (inside + outside) / 2
        return distance


def portmanteau(correlations: Floats, pairs: Ints, estimated: int) -> tuple[int, Departure]:
    """Ljung and Box's (1978) test that autocorrelations are all zero, after so many were
    `estimated`. The size is the one that stands out most, whose lag comes first."""
    squares = np.where(pairs >= _FEWEST_PAIRS, pairs * correlations**2, 0)
    df = np.count_nonzero(pairs >= _FEWEST_PAIRS) - estimated
    worst = int(squares.argmax())
    p_value = float(chdtrc(df, squares.sum())) if df > 0 else math.nan
    return worst + 1, Departure(float(correlations[worst]), p_value)
