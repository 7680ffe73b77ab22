"""What the exponential families of Nelder and Wedderburn (1972) share."""

import math
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nlreg.families.base import CLIPPED, EDGE, EPSILON, Family, Totals
from nlreg.families.links import inverse, statsmodels_link
from nlreg.records import Bools, Floats


class Classic(Family):
    """A family whose variance, deviance and likelihood are statsmodels'."""

    statsmodels_name: ClassVar[str]

    @property
    def _statsmodels_arguments(self) -> dict[str, float]:
        return {}

    @cached_property
    def _statsmodels(self) -> Any:
        from statsmodels.genmod import families

        kind = getattr(families, self.statsmodels_name)
        return kind(statsmodels_link(self.link), check_link=False, **self._statsmodels_arguments)

    def variance(self, mean: Floats) -> Floats:
        return self._statsmodels.variance(mean)

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return self._statsmodels.resid_dev(y, mean, weights) ** 2

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        return self._statsmodels.loglike_obs(y, mean, 1, dispersion)

    def constant_mean(self, y: Floats, weights: Floats) -> float:
        mean = y[0] + weights @ (y - y[0]) / weights.sum()
        return max(mean, self.mean_range[0] + 1e-300)


class Positive(Classic):
    """A family for amounts, which are above zero."""

    mean_range = (0, math.inf)
    known_dispersion = False

    def check(self, y: Floats, label: str) -> None:
        self.require(y > 0, y, label, "values above 0", "use family='tw' for amounts with zeros")


class Counts(Classic):
    """A family for counts."""

    links = ("log", "identity", "sqrt")
    mean_range = (0, math.inf)
    is_discrete = True

    def check(self, y: Floats, label: str) -> None:
        self.require(y >= 0, y, label, "values of 0 or more")

    def mean(self, eta: Floats) -> Floats:
        mean = inverse(self.link, eta)
        return np.maximum(mean, EPSILON) if self.link == "log" else mean

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        return y + 0.1

    def at_edge(self, mean: Floats) -> Bools:
        return mean < EDGE * max(mean.mean(), 1)

    def clipped_deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        if self.link != "log" or eta.min() >= -CLIPPED:
            return 0.0
        return 2 * float(weights @ (y * np.maximum(-eta - CLIPPED, 0)))
