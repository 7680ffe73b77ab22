"""The inverse Gaussian family: amounts whose variance grows as the cube of the mean."""

from typing import Any

import numpy as np

from nlreg.families.base import family
from nlreg.families.classic import Positive
from nlreg.records import Floats


@family("inverse_gaussian")
class InverseGaussian(Positive):
    name = "inverse gaussian"
    links = ("1/mu^2", "inverse", "log", "identity")
    canonical_link = "1/mu^2"

    def variance(self, mean: Floats) -> Floats:
        return np.abs(mean) * mean**2

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return weights * ((y - mean) / mean) ** 2 / y

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        misfit = self.unit_deviance(y, mean) / dispersion
        return -(misfit + np.log(2 * np.pi * dispersion) + 3 * np.log(y)) / 2

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import invgauss

        shape = weights / dispersion
        return invgauss(mean / shape, scale=shape)
