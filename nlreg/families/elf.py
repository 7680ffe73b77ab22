"""The extended log-F (ELF) loss of Fasiolo et al. (2021): the pinball loss with its corner rounded.

With u = (y − μ) / h, a row's loss is (h / σ) · {(τ − 1) u + log(1 + exp u)}. As the bandwidth h
falls to zero this is the pinball loss of the quantile τ over σ, and 1 / σ is the learning rate.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import entr, expit

from nlreg.families.base import Family, Totals
from nlreg.records import Floats

# Far from the fit the curvature vanishes, and a level whose rows are all far would have no Newton
# step. So each row keeps this share of the curvature of a parabola that lies above its loss.
_LEAST_CURVATURE = 1e-3


@dataclass(frozen=True, eq=False)
class Elf(Family):
    """The loss by which one quantile is fitted. A fit reports `Quantile` as its family instead.

    `y` has the three columns of `rows`. Each row's `bandwidth` and `scale`, which are h and σ, are
    multiplied by its relative spread. The loss is minus the logarithm of a density, so smoothness
    is chosen by Laplace's approximation as for a likelihood.
    """

    qu: float = 0.5
    bandwidth: float = 1.0
    scale: float = 1.0

    name = "elf"
    links = ("identity",)
    has_additive_error = True

    @staticmethod
    def rows(y: Floats, spread: Floats, start: Floats) -> Floats:
        """The response, its relative spread, and the quantile from which fitting starts."""
        return np.array([y, spread, start]).T

    @property
    def steps(self) -> Floats:
        return np.array([1e-5 * self.bandwidth])

    def _distances(self, y: Floats, mean: Floats) -> Floats:
        return (y[:, 0] - mean) / (self.bandwidth * y[:, 1])

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        """Twice the excess of the loss over its least value."""
        u, least = self._distances(y, mean), entr(self.qu) + entr(1 - self.qu)
        loss = np.maximum(self.qu * u, (self.qu - 1) * u) + np.log1p(np.exp(-np.abs(u)))
        return 2 * self.bandwidth / self.scale * weights * (loss - least)

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The information is the observed curvature, as no distribution gives an expected one."""
        u, rate = self._distances(y, mean), weights / (self.scale * y[:, 1])
        above = expit(u)
        floor = _LEAST_CURVATURE * self.qu * (1 - self.qu) / (1 + np.abs(u))
        curvature = np.maximum(above * (1 - above), floor) / (self.bandwidth * y[:, 1])
        return rate * (above - (1 - self.qu)), rate * curvature

    def working(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The weights are the variance of the pinball loss's score, which no row is without."""
        variance = weights * self.qu * (1 - self.qu) / (self.scale * y[:, 1]) ** 2
        return variance, self.derivatives(y, mean, weights)[0] / variance

    def pearson(self, y: Floats, mean: Floats, weights: Floats, edf: float) -> float:
        """No dispersion is estimated from it."""
        return math.nan

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        return y[:, 2]
