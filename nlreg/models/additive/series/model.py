"""What users can ask of a model with AR(1) errors."""

import pandas as pd

from nlreg.errors import check_count
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.additive.series.fitted import FittedSeries
from nlreg.numerics.threads import single_blas

_MOST_LAGS = 1000


class SeriesModel(AdditiveModel):
    fit: FittedSeries

    @property
    def rho(self) -> float:
        """The correlation of errors one time step apart, as given or estimated.

        >>> fit = nl.gam("accel ~ s(times)", nl.datasets.load("mcycle"), rho=0.2)
        >>> fit.rho
        0.2
        """
        return self.fit.autocorrelation.rho

    @property
    def rho_interval(self) -> tuple[float, float]:
        """The 95% profile likelihood interval of `rho`; NaN if it was given.

        >>> fit = nl.gam("accel ~ s(times)", nl.datasets.load("mcycle"), rho="REML")
        >>> lower, upper = fit.rho_interval
        >>> lower < fit.rho < upper
        True
        """
        return self.fit.autocorrelation.lower, self.fit.autocorrelation.upper

    @single_blas()
    def acf(self, lags: int = 24) -> pd.DataFrame:
        """The residuals' autocorrelations within series, at 1 to `lags` time steps.

        The frame has `lag`; `pearson`, which AR(1) errors make about rho to the power of the lag;
        `normalized`, which is near zero if they are right; and the number of `pairs` of rows.

        >>> fit = nl.gam("accel ~ s(times)", nl.datasets.load("mcycle"), rho="REML")
        >>> list(fit.acf(3).columns)
        ['lag', 'pearson', 'normalized', 'pairs']
        """
        return self.fit.autocorrelations(check_count("lags", lags, most=_MOST_LAGS))
