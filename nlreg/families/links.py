"""Link functions, by R's names, on statsmodels' classes.

Importing those takes a second, so the identity, the log and the logit are computed without them.
"""

import re
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, logit

from nlreg.records import Floats

_EPSILON = np.finfo(float).eps
# R's name for each link, and statsmodels' class.
LINKS = {
    "identity": "Identity",
    "log": "Log",
    "logit": "Logit",
    "probit": "Probit",
    "cloglog": "CLogLog",
    "loglog": "LogLog",
    "cauchit": "Cauchy",
    "inverse": "InversePower",
    "1/mu^2": "InverseSquared",
    "sqrt": "Sqrt",
}


_NUMBER = r"-?(?:\d{1,9}\.?\d{0,20}|\.\d{1,20})"
_POWER = re.compile(rf"power\((?:lambda=)?({_NUMBER})(?:/([1-9]\d{{0,8}}))?\)")
_NAMED_POWERS = {0: "log", 0.5: "sqrt", 1: "identity", -1: "inverse"}


def exponent(link: object) -> float | None:
    """The λ of R's `power(λ)`, which is the link μ^λ. None for any other link."""
    found = _POWER.fullmatch(link) if isinstance(link, str) else None
    return float(Fraction(found[1]) / int(found[2] or 1)) if found else None


def usual_name(link: Any) -> Any:
    """A power link by its own name, if it has one. As in R, a power of zero or less is the log."""
    if (power := exponent(link)) is None:
        return link
    return _NAMED_POWERS.get(max(power, 0), link.replace("lambda=", ""))


def of_power(power: float) -> str:
    """The link that statmod's `link.power` means, in which zero is the log."""
    return _NAMED_POWERS.get(power, f"power({power:.15g})")


def is_root(link: str) -> bool:
    """Whether it is a positive power of the mean, so that the linear predictor must be positive."""
    return link == "sqrt" or exponent(link) is not None


def applied(link: str, mean: str) -> str:
    """The link of a mean in words, such as log(y) or y^0.25."""
    power = exponent(link)
    if power is None:
        return f"{link}({mean})"
    return f"{mean if mean.isidentifier() else f'({mean})'}^{power:.4g}"


@cache
def statsmodels_link(link: str) -> Any:
    from statsmodels.genmod.families import links

    if (power := exponent(link)) is not None:
        return links.Power(power)
    return getattr(links, LINKS[link])()


def linear_predictor(link: str, mean: Floats) -> Floats:
    """g(mean)."""
    if link == "identity":
        return mean
    if link == "log":
        return np.log(mean)
    if link == "logit":
        return logit(inside(mean))
    return statsmodels_link(link)(mean)


def inverse(link: str, eta: Floats) -> Floats:
    """g⁻¹(eta)."""
    if link == "identity":
        return eta
    if link == "logit":
        return expit(eta)
    with np.errstate(all="ignore"):
        return np.exp(eta) if link == "log" else statsmodels_link(link).inverse(eta)


def slope(link: str, mean: Floats) -> Floats:
    """The derivative of the mean by the linear predictor."""
    if link == "identity":
        return np.ones_like(mean)
    if link == "log":
        return mean
    if link == "logit":
        mean = inside(mean)
        return mean * (1 - mean)
    return 1 / statsmodels_link(link).deriv(mean)


def inside(probability: Floats) -> Floats:
    """Held just off 0 and 1."""
    return np.clip(probability, _EPSILON, 1 - _EPSILON)


def one_branch(link: str, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """An interval of the linear predictor, cut at zero if the link folds or has a pole there."""
    if exponent(link) is not None:
        return np.maximum(low, 0.0), np.maximum(high, 0.0)
    if link not in ("inverse", "1/mu^2", "sqrt"):
        return low, high
    positive = low + high >= 0
    return (
        np.where(positive, np.maximum(low, 0.0), low),
        np.where(positive, high, np.minimum(high, -0.0)),
    )
