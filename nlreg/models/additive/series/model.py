"""What users can ask of a model with AR(1) errors."""

from typing import Any

import pandas as pd

from nlreg.errors import check_count, check_number
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.additive.series.fitted import FittedSeries
from nlreg.models.additive.series.forecast import forecast
from nlreg.numerics.threads import single_blas

_MOST_LAGS = 1000


class SeriesModel(AdditiveModel):
    fit: FittedSeries

    @property
    def rho(self) -> float:
        """The correlation of errors one time step apart, as given or estimated.

        >>> fit = nl.gam("temperature ~ s(month)", nl.datasets.load("elnino"), rho=0.2)
        >>> fit.rho
        0.2
        """
        return self.fit.autocorrelation.rho

    @property
    def rho_interval(self) -> tuple[float, float]:
        """The 95% profile likelihood interval of `rho`; NaN if it was given.

        >>> fit = nl.gam("temperature ~ s(month)", nl.datasets.load("elnino"), rho="REML")
        >>> lower, upper = fit.rho_interval
        >>> lower < fit.rho < upper
        True
        """
        return self.fit.autocorrelation.lower, self.fit.autocorrelation.upper

    @single_blas()
    def forecast(self, newdata: Any, level: float = 0.95) -> pd.DataFrame:
        """Predict new responses from the mean and the last earlier residual in their series.

        The frame has `fit`, `se`, `lower` and `upper`, which are for the response and not its mean.
        Far from the training rows it is the same as `predict(interval="prediction")`.

        >>> data = nl.datasets.load("elnino").assign(t=range(732))
        >>> fit = nl.gam("temperature ~ s(month)", data, rho=0.9, time="t")
        >>> errors = fit.forecast({"t": [732, 744], "month": [1, 1]})["se"]
        >>> bool(errors[0] < errors[1])
        True
        """
        return forecast(self.fit, newdata, check_number("level", level, above=0, below=1))

    @single_blas()
    def acf(self, lags: int = 24) -> pd.DataFrame:
        """The residuals' autocorrelations within series, at 1 to `lags` time steps.

        The frame has `lag`; `pearson`, which AR(1) errors make about rho to the power of the lag;
        `normalized`, which is near zero if they are right; and the number of `pairs` of rows.

        >>> fit = nl.gam("temperature ~ s(month)", nl.datasets.load("elnino"), rho="REML")
        >>> list(fit.acf(3).columns)
        ['lag', 'pearson', 'normalized', 'pairs']
        """
        return self.fit.autocorrelations(check_count("lags", lags, most=_MOST_LAGS))
