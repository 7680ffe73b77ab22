"""The Gaussian family: least squares."""

import math
from typing import Any

import numpy as np

from nlreg.errors import DataError
from nlreg.families.base import Response, family
from nlreg.families.classic import Classic
from nlreg.families.links import is_root
from nlreg.records import Floats


@family("gaussian", "normal")
class Gaussian(Classic):
    name = "gaussian"
    links = ("identity", "log", "inverse", "sqrt")
    canonical_link = "identity"
    known_dispersion = False
    has_additive_error = True
    is_least_squares = True

    def check(self, y: Floats, label: str) -> None:
        if (self.link == "log" or is_root(self.link)) and y.max() <= 0:
            raise DataError(
                f"The {self.link} link needs a positive mean, but no {label} is above 0. "
                "Use link='identity'."
            )

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import norm

        return norm(mean, np.sqrt(dispersion / weights))

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        if self.is_linear:
            return weights * (y - mean), weights
        return super().derivatives(y, mean, weights)

    def working(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        return (weights, y - mean) if self.is_linear else super().working(y, mean, weights)

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return weights * (y - mean) ** 2

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        return -((y - mean) ** 2 / dispersion + np.log(2 * np.pi * dispersion)) / 2

    def pearson(self, y: Floats, mean: Floats, weights: Floats, edf: float) -> float:
        return self.deviance(y, mean, weights)

    def loglik(self, response: Response, mean: Floats, deviance: float) -> float:
        """As in R, weights divide the variance here; they do not count rows."""
        if deviance == 0:
            return math.inf
        n, log_weights = len(mean), float(np.log(response.weights).sum())
        return (log_weights - n * (math.log(2 * math.pi * deviance / n) + 1)) / 2


GAUSSIAN = Gaussian()
