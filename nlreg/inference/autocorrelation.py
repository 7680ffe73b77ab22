"""The correlation ρ of AR(1) errors: its estimate and interval, and a check of what is left."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import chdtrc, ndtri

from nlreg.inference.checks import Departure
from nlreg.records import Floats, Ints, record, require

# The search is over atanh ρ, up to ρ = 0.99999.
_FARTHEST = 6.0
_TOLERANCE, _FIRST_STEP, _MOST_STEPS = 1e-3, 0.1, 8
_LIMIT = float(ndtri(0.975))
_FEWEST_PAIRS = 20

# −2 times a log-likelihood, as a function of ρ.
Profile = Callable[[float], float]


@record("autocorrelation")
class Autocorrelation:
    """ρ and, if it was estimated, its 95% interval. `error` is the standard error of atanh ρ."""

    rho: float
    lower: float = math.nan
    upper: float = math.nan
    error: float = 0.0

    def validate(self) -> None:
        require(abs(self.rho) < 1 and self.error >= 0, "its correlation is impossible")


def likeliest_rho(profile: Profile, signed: bool, near: float | None = None) -> float:
    """The ρ that minimises `profile`; below zero only if `signed`, and perhaps `near` a value."""
    from scipy.optimize import minimize_scalar

    low, high = -_FARTHEST if signed else 0.0, _FARTHEST
    if near is not None:
        low, high = max(low, math.atanh(near) - 0.3), min(high, math.atanh(near) + 0.3)
    found = minimize_scalar(
        lambda z: profile(math.tanh(z)),
        bounds=(low, high),
        method="bounded",
        options={"xatol": _TOLERANCE},
    )
    return math.tanh(found.x)


def with_interval(profile: Profile, rho: float, signed: bool) -> Autocorrelation:
    """The estimate with its profile likelihood interval.

    The root of the rise in `profile` is nearly linear in atanh ρ, so a few secants find each end.
    """
    centre, least = math.atanh(rho), profile(rho)

    def reach(sign: int, room: float) -> float:
        distance = min(_FIRST_STEP, room)
        for _ in range(_MOST_STEPS):
            root = math.sqrt(max(profile(math.tanh(centre + sign * distance)) - least, 1e-8))
            last, distance = distance, min(distance * min(_LIMIT / root, 10), room)
            if abs(distance - last) <= 0.02 * distance:
                break
        return distance

    below = reach(-1, centre + _FARTHEST if signed else centre)
    above = reach(1, _FARTHEST - centre)
    lower, upper = math.tanh(centre - below), math.tanh(centre + above)
    return Autocorrelation(rho, lower, upper, (below + above) / (2 * _LIMIT))


def portmanteau(correlations: Floats, pairs: Ints, estimated: int) -> tuple[int, Departure]:
    """Ljung and Box's (1978) test that autocorrelations are all zero, after so many were
    `estimated`. The size is the one that stands out most, whose lag comes first."""
    squares = np.where(pairs >= _FEWEST_PAIRS, pairs * correlations**2, 0)
    df = np.count_nonzero(pairs >= _FEWEST_PAIRS) - estimated
    worst = int(squares.argmax())
    p_value = float(chdtrc(df, squares.sum())) if df > 0 else math.nan
    return worst + 1, Departure(float(correlations[worst]), p_value)
