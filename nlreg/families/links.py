"""Link functions, by R's names, on statsmodels' classes.

Importing those takes a second, so the identity, the log and the logit are computed without them.
"""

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


@cache
def statsmodels_link(link: str) -> Any:
    from statsmodels.genmod.families import links

    return getattr(links, LINKS[link])()


def linear_predictor(link: str, mean: Floats) -> Floats:
    """g(mean)."""
    if link == "identity":
        return mean
    if link == "log":
        return np.log(mean)
    if link == "logit":
        return logit(_inside(mean))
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
        mean = _inside(mean)
        return mean * (1 - mean)
    return 1 / statsmodels_link(link).deriv(mean)


def _inside(probability: Floats) -> Floats:
    return np.clip(probability, _EPSILON, 1 - _EPSILON)


def one_branch(link: str, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """An interval of the linear predictor, cut at zero if the link folds or has a pole there."""
    if link not in ("inverse", "1/mu^2", "sqrt"):
        return low, high
    positive = low + high >= 0
    return (
        np.where(positive, np.maximum(low, 0.0), low),
        np.where(positive, high, np.minimum(high, -0.0)),
    )
