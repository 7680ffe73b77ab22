"""A fit's residuals, as its diagnostic plots and `augment()` show them."""

import math
from typing import Any

import numpy as np
import pandas as pd

from nlreg.inference.quantile_residuals import class_residuals, quantile_residuals
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats

# Past this many rows, leverages take longer than the fit and are too small to show in a plot.
_ROWS_WITH_LEVERAGE = 100_000
QUANTILE_RESIDUAL, DEVIANCE_RESIDUAL = "Quantile residual", "Deviance residual"


def diagnostics(fit: Fitted) -> tuple[pd.DataFrame, str]:
    """`fitted`, `observed`, `residual` and `standardized`, and the kind of residual that they are.

    With unordered classes, `fitted` is the probability of the likeliest, and `observed` is 1 where
    that class occurred.
    """
    response, means, family = fit.response, fit.means, fit.family
    y, weights = response.y, response.weights
    uniform: np.ndarray = np.empty(len(means))
    uniform[fit.row_order] = np.random.default_rng(0).random(len(means))
    kind = QUANTILE_RESIDUAL
    if family.is_multivariate and family.has_class_columns:
        residual = standardized = class_residuals(y, means, uniform)
        fitted, y = means.max(axis=1), (y == means.argmax(axis=1)).astype(float)
    else:
        if (found := _quantile_residuals(fit, uniform)) is not None:
            # Counts' are partly random, and so are less correlated than their errors.
            residual = standardized = found if family.is_discrete else fit.decorrelated(found)
        elif family.has_additive_error:
            residual, kind = y - means, "Residual"
            if not fit.has_independent_rows:
                residual = fit.decorrelated(residual * np.sqrt(weights)) / np.sqrt(weights)
                kind = "Decorrelated residual"
            standardized = _standardized(fit, residual * np.sqrt(weights))
        else:
            residual, kind = family.deviance_residuals(y, means, weights), DEVIANCE_RESIDUAL
            residual = fit.decorrelated(residual)
            standardized = _standardized(fit, residual)
        fitted = family.expected(means)
        if family.has_class_columns:  # ordered classes, by their numbers from 1
            fitted, y = fitted @ np.arange(1.0, fitted.shape[1] + 1), y + 1
        if fitted.ndim > 1:  # several quantiles, for which the middle one stands
            fitted = fitted[:, fitted.shape[1] // 2]
    columns = {"fitted": fitted, "observed": y, "residual": residual, "standardized": standardized}
    return pd.DataFrame(columns, fit.sample.index)[weights > 0], kind


def _quantile_residuals(fit: Fitted, uniform: Floats) -> Floats | None:
    """None where plain residuals are already normal, or the fit gives no distribution."""
    family, y, weights = fit.family, fit.response.y, fit.response.weights
    if not family.known_dispersion:
        if family.has_additive_error or fit.is_exact or not fit.dispersion > 0:
            return None
        return quantile_residuals(family, y, fit.means, weights / fit.dispersion, uniform)
    # Beside a response of zeros and ones, weights count rows; beside shares they count trials.
    single = np.ones_like(y) if np.isin(y, (0, 1)).all() else weights
    trials = single if fit.response.trials is None else fit.response.trials
    return quantile_residuals(family, y, fit.means, trials, uniform)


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
