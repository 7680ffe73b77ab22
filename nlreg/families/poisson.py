"""The Poisson family."""

from typing import Any

from nlreg.families.base import family
from nlreg.families.classic import Counts
from nlreg.records import Floats


@family("poisson")
class Poisson(Counts):
    name = "poisson"
    statsmodels_name = "Poisson"
    canonical_link = "log"
    overdispersed = "'quasipoisson' or 'nb'"

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import poisson

        return poisson(mean)
