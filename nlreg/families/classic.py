"""What the exponential families of Nelder and Wedderburn (1972) share."""

import math

import numpy as np

from nlreg.families.base import CLIPPED, EDGE, EPSILON, Family, Totals
from nlreg.families.links import inverse
from nlreg.records import Bools, Floats

_TINY = float(np.finfo(float).tiny)


def log_ratio(y: Floats, mean: Floats) -> Floats:
    """log(y / mean), held finite where y is 0."""
    return np.log(np.maximum(y / mean, _TINY))


class Classic(Family):
    """An exponential family, whose constant fit is the mean of the response."""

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

    def chance_of_zero(self, mean: Floats, weights: Floats) -> Floats:
        return np.exp(self.log_density(np.zeros_like(mean), mean))

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        return y + 0.1

    def at_edge(self, mean: Floats) -> Bools:
        return mean < EDGE * max(mean.mean(), 1)

    def clipped_deviance(self, y: Floats, eta: Floats, weights: Floats) -> float:
        if self.link != "log" or eta.min() >= -CLIPPED:
            return 0.0
        return 2 * float(weights @ (y * np.maximum(-eta - CLIPPED, 0)))
