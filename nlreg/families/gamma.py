"""The gamma family: amounts with a constant coefficient of variation."""

from typing import Any

from nlreg.families.base import Totals, family
from nlreg.families.classic import Positive
from nlreg.records import Floats


@family("gamma")
class Gamma(Positive):
    name = "gamma"
    statsmodels_name = "Gamma"
    links = ("inverse", "log", "identity", "sqrt")
    canonical_link = "inverse"

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import gamma

        shape = weights / dispersion
        return gamma(shape, scale=mean / shape)

    def deviance_df(self, deviance: float, totals: Totals) -> float:
        """A row's deviance averages φ(1 + φ/6w), so the rows count for a little more."""
        n = totals.observations
        return n + min(deviance / n * totals.inverse_weight / n, 3) * n / 6
