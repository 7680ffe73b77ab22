"""The Poisson family."""

from typing import Any

from scipy.special import chdtrc

from nlreg.families.base import family
from nlreg.families.classic import Counts
from nlreg.records import Floats


@family("poisson")
class Poisson(Counts):
    name = "poisson"
    statsmodels_name = "Poisson"
    canonical_link = "log"

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import poisson

        return poisson(mean)

    def note(self, pearson: float, deviance: float, df: float) -> str:
        """A fit to counts that vary far more is wrong in every test, and looks fine."""
        misfit = min(pearson, deviance)
        if df < 1 or misfit < 2 * df or chdtrc(df, misfit) > 0.001:
            return ""
        return (
            f"The counts vary {pearson / df:.1f} times as much as the Poisson family allows, so "
            "the standard errors are too small, and any chosen smooths too rough. "
            "Use family='quasipoisson' or 'nb'."
        )
