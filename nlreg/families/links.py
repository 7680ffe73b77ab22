"""Link functions, by R's names, on statsmodels' classes."""

from functools import cache
from typing import Any

import numpy as np

from nlreg.records import Floats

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
    # Imported late: it takes a second, and a Gaussian model has no need of it.
    from statsmodels.genmod.families import links

    return getattr(links, LINKS[link])()


def linear_predictor(link: str, mean: Floats) -> Floats:
    """g(mean)."""
    if link == "identity":
        return mean
    if link == "log":  # statsmodels' floor of 2e-16 would depend on the units
        return np.log(mean)
    return statsmodels_link(link)(mean)


def inverse(link: str, eta: Floats) -> Floats:
    """g⁻¹(eta)."""
    if link == "identity":
        return eta
    with np.errstate(all="ignore"):
        return statsmodels_link(link).inverse(eta)


def slope(link: str, mean: Floats) -> Floats:
    """The derivative of the mean by the linear predictor."""
    if link == "identity":
        return np.ones_like(mean)
    if link == "log":
        return mean
    return 1 / statsmodels_link(link).deriv(mean)


def one_branch(link: str, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """An interval of the linear predictor, cut at zero if the link folds or has a pole there."""
    if link not in ("inverse", "1/mu^2", "sqrt"):
        return low, high
    positive = low + high >= 0
    return (
        np.where(positive, np.maximum(low, 0.0), low),
        np.where(positive, high, np.minimum(high, -0.0)),
    )
