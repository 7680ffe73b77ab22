"""Forecasts: the mean, plus what is left of the last residual in the series."""

from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame
from nlreg.data.timeline import series_of
from nlreg.errors import NlregError
from nlreg.inference import wald
from nlreg.models.additive.series.fitted import FittedSeries
from nlreg.models.additive.series.influence import variance_of_innovations
from nlreg.models.base.distribution import row_weights
from nlreg.models.base.prediction import read_rows
from nlreg.numerics.lags import WHOLE, correlations
from nlreg.records import Floats, Ints


def forecast(fit: FittedSeries, new: Any, level: float) -> pd.DataFrame:
    """With r = ρ^gap, a new error is r times the last, plus noise of 1 − r² times its variance."""
    if not fit.family.is_linear or fit.call.options.time is None:
        raise NlregError(
            "forecast() needs a Gaussian fit with the identity link and time=. For other fits, "
            "use predict(interval='prediction')."
        )
    source, sample = fit.predictive(), fit.sample
    scope, index = read_rows(fit, source, new)
    last, gaps = _last_rows(fit, Frame(new))
    weights, carried = row_weights(fit, new, scope.n), correlations(fit.autocorrelation.rho, gaps)
    share = carried * np.sqrt(fit.response.weights[last] / weights)
    variance = variance_of_innovations(
        fit.predictors[0],
        fit.covariance,
        scope=scope,
        before=fit.design.scope(sample.table.take(last)),
        own=np.ones(scope.n),
        earlier=share,
    )
    variance += fit.new_level_variance(source, scope) + fit.dispersion * (1 - carried**2) / weights
    centre = source.link(scope) + share * fit.residuals[last]
    band = wald.band(centre, np.sqrt(variance), wald.multiplier(level, fit.error_df))
    return pd.DataFrame(band, index).where(pd.Series(~np.isnan(centre), index), axis=0)


def _last_rows(fit: FittedSeries, new: Frame) -> tuple[Ints, Floats]:
    """For each new row, the latest earlier training row of its series, and the steps since then.

    Where there is none, they are any row and infinity.
    """
    assert fit.call.source is not None
    options, n, old = fit.call.options, fit.sample.n, Frame(fit.call.source.data)
    both = {
        name: np.concatenate(
            [
                np.asarray(old.column(name), object)[fit.sample.rows],
                np.asarray(new.column(name), object),
            ]
        )
        for name in options.series
    }
    series = series_of(Frame(both), options.series) if both else np.zeros(n + new.n, int)
    times = np.concatenate([fit.timeline.times, fit.clock.read(new, options.time)])
    is_old = np.arange(len(times)) < n
    order = np.lexsort((is_old, times, series))
    latest = np.empty(len(order), int)
    latest[order] = order[np.maximum.accumulate(np.where(is_old[order], np.arange(len(order)), 0))]
    last = latest[n:]
    gaps = times[n:] - times[last]
    has_last = is_old[last] & (series[last] == series[n:]) & (gaps > 0)
    gaps = np.where(has_last, gaps, np.inf)
    if fit.lags.are_whole:
        whole = np.rint(gaps).clip(1)
        with np.errstate(invalid="ignore"):
            gaps = np.where(
                (np.abs(gaps - whole) < WHOLE) | (fit.autocorrelation.rho < 0), whole, gaps
            )
    return np.where(has_last, last, 0), gaps
