"""The Poisson family."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from nlreg.families.base import family
from nlreg.families.classic import Counts, log_ratio
from nlreg.records import Floats


@family("poisson")
class Poisson(Counts):
    name = "poisson"
    canonical_link = "log"
    overdispersed = "'quasipoisson' or 'nb'"

    def variance(self, mean: Floats) -> Floats:
        return np.abs(mean)

    def kurtosis(self, mean: Floats, weights: Floats) -> Floats:
        return 1 / mean

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return 2 * weights * np.maximum(y * log_ratio(y, mean) - (y - mean), 0)

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        return (y * np.log(mean) - mean - gammaln(y + 1)) / dispersion

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import poisson

        return poisson(mean)
