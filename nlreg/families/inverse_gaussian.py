"""The inverse Gaussian family: amounts whose variance grows as the cube of the mean."""

from typing import Any

from nlreg.families.base import family
from nlreg.families.classic import Positive
from nlreg.records import Floats


@family("inverse_gaussian")
class InverseGaussian(Positive):
    name = "inverse gaussian"
    statsmodels_name = "InverseGaussian"
    links = ("1/mu^2", "inverse", "log", "identity")
    canonical_link = "1/mu^2"

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import invgauss

        shape = weights / dispersion
        return invgauss(mean / shape, scale=shape)
