"""The gamma family: amounts with a constant coefficient of variation."""

from typing import Any

import numpy as np
from scipy.special import gammaln

from nlreg.families.base import Totals, family
from nlreg.families.classic import Positive, log_ratio
from nlreg.records import Floats


@family("gamma")
class Gamma(Positive):
    name = "gamma"
    links = ("inverse", "log", "identity", "sqrt")
    canonical_link = "inverse"

    def variance(self, mean: Floats) -> Floats:
        return mean**2

    def unit_deviance(self, y: Floats, mean: Floats, weights: Floats | float = 1.0) -> Floats:
        return 2 * weights * np.maximum((y - mean) / mean - log_ratio(y, mean), 0)

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        shape = 1 / dispersion
        return shape * (np.log(shape) + log_ratio(y, mean) - y / mean) - gammaln(shape) - np.log(y)

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        from scipy.stats import gamma

        shape = weights / dispersion
        return gamma(shape, scale=mean / shape)

    def deviance_df(self, deviance: float, totals: Totals) -> float:
        """A row's deviance averages φ(1 + φ/6w), so the rows count for a little more."""
        n = totals.observations
        return n + min(deviance / n * totals.inverse_weight / n, 3) * n / 6
