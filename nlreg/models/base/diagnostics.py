"""A fit's residuals, as its diagnostic plots and `augment()` show them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from nlreg.inference.quantile_residuals import quantile_residuals
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats

# Past this many rows, leverages take longer than the fit and are too small to show in a plot.
_ROWS_WITH_LEVERAGE = 100_000


def diagnostics(fit: Fitted) -> tuple[pd.DataFrame, str]:
    """`fitted`, `observed`, `residual` and `standardized`, and the kind of residual that they are.

    A row of several classes gives a row for each.
    """
    response, means, index = fit.response, fit.means, fit.sample.index
    family, y, weights = fit.family, response.y, response.weights
    by_class = family.is_multivariate and family.has_class_columns
    uniform: np.ndarray = np.empty(means.shape if by_class else len(means))
    uniform[fit.row_order] = np.random.default_rng(0).random(uniform.shape)
    if by_class:
        index, weights = index.repeat(means.shape[1]), weights.repeat(means.shape[1])
        y, means, uniform = family.observed(y).ravel(), means.ravel(), uniform.ravel()
    # Beside a response of zeros and ones, weights count rows; beside shares they count trials.
    single = np.ones_like(y) if np.isin(y, (0, 1)).all() else weights
    trials = single if response.trials is None else response.trials
    residual = standardized = quantile_residuals(family, y, means, trials, uniform)
    kind = "Quantile residual"
    if residual is None:
        if family.has_additive_error:
            residual, kind = y - means, "Residual"
            weighted = residual * np.sqrt(weights)
        else:
            residual = weighted = family.deviance_residuals(y, means, weights)
            kind = "Deviance residual"
        standardized = _standardized(fit, weighted)
    fitted = means if by_class else family.expected(means)
    if family.has_class_columns and not by_class:  # ordered classes, by their numbers from 1
        fitted, y = fitted @ np.arange(1.0, fitted.shape[1] + 1), y + 1
    if fitted.ndim > 1:  # several quantiles, for which the middle one stands
        fitted = fitted[:, fitted.shape[1] // 2]
    columns = {"fitted": fitted, "observed": y, "residual": residual, "standardized": standardized}
    return pd.DataFrame(columns, index)[weights > 0], kind


def _standardized(fit: Fitted, residuals: Floats) -> Floats:
    """The fit's own standardized residuals if it has leverages; else scaled to unit size."""
    measures = fit.row_measures() if len(residuals) <= _ROWS_WITH_LEVERAGE else {}
    if ".std_resid" in measures:
        return measures[".std_resid"]
    return residuals / (math.sqrt(np.mean(residuals**2)) or 1)


def augmented(frame: pd.DataFrame, added: dict[str, Any]) -> pd.DataFrame:
    """The frame with these columns, matched by position. A frame among them gives several."""
    columns: dict[str, Any] = {}
    for name, values in added.items():
        if isinstance(values, pd.DataFrame):
            columns |= {f"{name}_{key}": values[key].to_numpy() for key in values}
        else:
            columns[name] = np.asarray(values)
    return frame.assign(**columns)
