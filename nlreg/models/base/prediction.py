"""Predictions, with their standard errors and intervals."""

import math
from typing import Any

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, check_choice, check_number, warn
from nlreg.families import Family
from nlreg.formula.design.design import Scope
from nlreg.inference import wald
from nlreg.models.base.conformal import half_width
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats

_BAND = ("fit", "se", "lower", "upper")


def labelled(family: Family, values: Floats, index: pd.Index, name: str) -> Any:
    """A Series, or a frame where there is a column for each class."""
    if values.ndim == 1:
        return pd.Series(values, index, name=name, copy=True)
    return pd.DataFrame(values, index, family.classes[-values.shape[1] :], copy=True)


def read_rows(fit: Fitted, newdata: Any) -> tuple[Scope, pd.Index]:
    """The rows of `newdata`, or else those of training, and their labels."""
    if newdata is None:
        return fit.sample.scope, fit.sample.index
    table, index = fit.design.read(newdata)
    return fit.design.scope(table), index


def predict(
    fit: Fitted, newdata: Any, *, type: str, se: bool, interval: str | None, level: float
) -> Any:
    family = fit.family
    _check_request(family, type, se, interval, level)
    scope, index = read_rows(fit, newdata)
    if type == "terms":
        return _terms(fit, scope, index, bool(se or interval), level)
    link = fit.link(scope)
    if type == "class":
        return _classes(family, family.mean(link), index)
    if type == "response" and (count := family.count_impossible(link)):
        warn(
            f"In {count:,} of {len(link):,} rows, unlike any in training, the {family.link} link "
            f"gives a mean that the {family.name} family cannot have. Refit with "
            f"link={family.safe_link!r}, which never does."
        )
    if not (se or interval):
        return labelled(family, link if type == "link" else family.mean(link), index, "fit")
    error = (
        fit.link_se(scope) if se or interval == "confidence" or fit.has_standard_errors else None
    )
    if interval == "prediction":
        weights = fit.response.weights if newdata is None else None
        band = _prediction_band(fit, link, error, level, weights)
    else:
        assert error is not None
        times = wald.multiplier(level, fit.error_df)
        if type == "link":
            band = wald.band(link, error, times)
        else:
            band = wald.band_from_link(family, link, error, times)
    values = np.column_stack([band[name] for name in _BAND])
    values[np.isnan(link)] = np.nan
    return pd.DataFrame(values, index, _BAND, copy=False)


def _check_request(family: Family, type: str, se: bool, interval: str | None, level: float) -> None:
    check_choice("type", type, ("response", "link", "terms", "class"))
    check_number("level", level, above=0, below=1)
    if interval is not None:
        check_choice("interval", interval, ("confidence", "prediction"))
    on_response = type == "response" or (type == "link" and family.link == "identity")
    if interval == "prediction" and not on_response:
        raise NlregError(
            "A prediction interval is for a new response, so it needs type='response', not "
            f"{type!r}. Use interval='confidence' on other scales."
        )
    if type == "class" and (se or interval):
        raise NlregError("A class has no interval. Use type='response' for its probability's.")


def _prediction_band(
    fit: Fitted, link: Floats, error: Floats | None, level: float, weights: Floats | None
) -> wald.Band:
    """Limits for a new response. `weights` divide its variance, and are 1 if they are None."""
    if not fit.family.has_additive_error:
        raise NlregError(
            f"Prediction intervals need a Gaussian response, not a {fit.family.name} one."
            + (" Use interval='confidence' for the mean." if fit.has_standard_errors else "")
        )
    mean, half = fit.family.mean(link), np.zeros(len(link))
    error = np.full(len(link), np.nan) if error is None else error * np.abs(fit.family.slope(mean))
    if fit.conformal_scores is None:
        times = wald.multiplier(level, fit.error_df)
        noise = _noise_limit(fit, level) / np.sqrt(_new_weight(fit) if weights is None else weights)
        half = np.hypot(times * error, noise)
    # Held-out residuals set the limits where there is no theory, and widen them for new groups.
    for scores in (fit.conformal_scores, fit.fold_scores):
        if scores is not None:
            half = np.maximum(half, half_width(scores, level))
    return {"fit": mean, "se": error, "lower": mean - half, "upper": mean + half}


def _new_weight(fit: Fitted) -> float:
    if fit.training is not None:
        low, high = fit.training.weights.min(), fit.training.weights.max()
        if not low / 2 <= 1 <= 2 * high:
            warn(
                "These prediction intervals are for rows of weight 1, but the weights run "
                f"from {low:.3g} to {high:.3g}. Scale them so that a new row's is 1."
            )
    return 1.0


def _noise_limit(fit: Fitted, level: float) -> float:
    """How far from its mean a response of weight one lies, with probability `level`."""
    normal = wald.multiplier(level, fit.error_df) * math.sqrt(fit.dispersion)
    if (scores := fit.outlier_scores) is None:
        return normal
    # A robust scale ignores the outliers, which new responses will have too.
    rank = min(math.ceil(level * (len(scores) + 1)), len(scores))
    return max(normal, float(scores[rank - 1]))


def _terms(fit: Fitted, scope: Scope, index: pd.Index, se: bool, level: float) -> pd.DataFrame:
    """Each term less its training mean; `attrs["constant"]` is what completes their sum."""
    terms = fit.term_values(scope, se)
    columns: dict[Any, Floats] = terms.values
    if se:
        times = wald.multiplier(level, fit.error_df)
        bands = {name: wald.band(columns[name], terms.errors[name], times) for name in columns}
        columns = {(part, name): band[part] for part in _BAND for name, band in bands.items()}
    frame = pd.DataFrame(columns, index)
    frame.attrs["constant"] = terms.constant
    return frame


def _classes(family: Family, mean: Floats, index: pd.Index) -> pd.Series:
    if not family.is_categorical:
        raise NlregError("type='class' needs the binomial or the multinomial family.")
    chances = np.column_stack([1 - mean, mean]) if mean.ndim == 1 else mean
    codes = np.where(np.isnan(chances[:, 0]), -1, chances.argmax(axis=1))
    labels = pd.Categorical.from_codes(codes, pd.Index(family.classes or (0, 1)))
    return pd.Series(labels, index, name="class")
