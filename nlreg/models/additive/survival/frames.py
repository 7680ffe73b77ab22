"""The tables from which a Cox model's own plots are drawn."""

from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import snapshot
from nlreg.errors import NlregError, check_number
from nlreg.inference import wald
from nlreg.inference.effects import setting
from nlreg.models.additive.survival.curves import OverTime, SurvivalProbability, survival
from nlreg.models.additive.survival.fitted import FittedCox
from nlreg.models.additive.survival.prediction import read_times, strata_of
from nlreg.models.additive.survival.residuals import quantile_residuals, schoenfeld_residuals
from nlreg.models.base.prediction import read_rows
from nlreg.numerics.distinct import spread
from nlreg.records import Floats

MOST_CURVES = 12
_MOST_STEPS = 300


def diagnostics(fit: FittedCox) -> pd.DataFrame:
    events, links = fit.events, fit.links
    uniform = np.empty(len(links))
    uniform[fit.row_order] = np.random.default_rng(0).random(len(links))
    columns = {
        "fitted": links,
        "time": events.time,
        "observed": events.y,
        "residual": fit.residuals,
        "standardized": quantile_residuals(events, links, uniform),
        "schoenfeld": schoenfeld_residuals(events, links, links[:, None])[:, 0],
    }
    return pd.DataFrame(columns, fit.sample.index)


def survival_curves(fit: FittedCox, newdata: Any, times: Any, level: float) -> pd.DataFrame:
    """`curve`, `time`, `fit`, `se`, `lower` and `upper`: for each new row, or else each stratum."""
    check_number("level", level, above=0, below=1)
    given = None if times is None else read_times(fit, times)
    curves = (
        _mean_curves(fit, given, level)
        if newdata is None
        else _row_curves(fit, newdata, given, level)
    )
    frames = [pd.DataFrame({"curve": name, **columns}) for name, columns in curves]
    return pd.concat(frames, ignore_index=True)


def _steps(fit: FittedCox, stratum: int) -> Floats:
    """The times at which a stratum's curves fall, or an even spread of them."""
    own = fit.baseline.times[fit.baseline.strata == stratum]
    shown = spread(np.arange(len(own)), _MOST_STEPS) if len(own) > _MOST_STEPS else slice(None)
    return np.unique([0.0, *own[shown], *own[-1:]])


def _row_curves(
    fit: FittedCox, newdata: Any, times: Floats | None, level: float
) -> list[tuple[str, wald.Band]]:
    source, strata = fit.predictive(), strata_of(fit, newdata)
    scope, index = read_rows(fit, source, newdata)
    if not scope.n:
        raise NlregError("There are no rows to give curves for.")
    curves = []
    for row, name in enumerate(_names(fit, snapshot(newdata), index)):
        at, own = _steps(fit, strata[row]) if times is None else times, slice(row, row + 1)
        band = survival(fit, source, scope.take(own), at[None], strata[own], level)
        curves.append((name, {"time": at} | {key: values[0] for key, values in band.items()}))
    return curves


def _names(fit: FittedCox, frame: pd.DataFrame, index: pd.Index) -> list[str]:
    """The values in which the rows differ, if few do and they tell them apart; else the labels."""
    used = dict.fromkeys(v.name for v in (*fit.design.variables, *fit.follow_up.stratum_variables))
    varying = frame[[name for name in used if name in frame and frame[name].nunique() > 1]]
    if not 0 < varying.shape[1] <= 3 or varying.duplicated().any():
        return [f"Row {label}" for label in index]
    return [
        ", ".join(setting(fit.labels, str(name), value) for name, value in row.items())
        for row in varying.to_dict("records")
    ]


def _mean_curves(fit: FittedCox, times: Floats | None, level: float) -> list[tuple[str, wald.Band]]:
    events, view, curves = fit.events, OverTime.of(fit), []
    source, multiplier = view.predictive(), wald.multiplier(level, fit.error_df)
    variables = ".".join(each.name for each in fit.follow_up.stratum_variables)
    names = [f"{variables} = {level}" for level in fit.follow_up.strata]
    for stratum, name in enumerate(names or ["All rows"]):
        if not (rows := events.stratum == stratum).any():
            continue
        at = _steps(fit, stratum) if times is None else times
        found = source.at_times(fit.sample.table.take(rows), events.weights[rows], stratum, at)
        errors = found.standard_errors(view.covariance)[:, 0]
        band = wald.band_of_means(SurvivalProbability(), found.estimate[:, 0], errors, multiplier)
        curves.append((name, {"time": at} | band))
    return curves
