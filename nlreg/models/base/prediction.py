"""Predictions, with their standard errors and intervals."""

from typing import Any

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, check_choice, check_number, warn
from nlreg.families import Family
from nlreg.formula.design.design import Scope
from nlreg.inference import wald
from nlreg.models.base import distribution
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.predictive import Predictive
from nlreg.models.base.response import new_response
from nlreg.records import Floats

_TYPES = ("response", "link", "terms", "class", "lpmatrix", "quantile", "cdf")
_BAND = ("fit", "se", "lower", "upper")


def labelled(family: Family, values: Floats, index: pd.Index, name: str) -> Any:
    """A Series, or a frame where there is a column for each class."""
    if values.ndim == 1:
        return pd.Series(values, index, name=name, copy=True)
    return pd.DataFrame(values, index, family.classes[-values.shape[1] :], copy=True)


def read_rows(fit: Fitted, source: Predictive, newdata: Any) -> tuple[Scope, pd.Index]:
    """The rows of `newdata`, or else those of training, and their labels."""
    if newdata is None:
        return fit.sample.scope, fit.sample.index
    table, index = source.design.read(newdata)
    return source.design.scope(table), index


def predict(
    fit: Fitted,
    newdata: Any,
    *,
    type: str,
    se: bool,
    interval: str | None,
    level: float,
    exclude: Any,
    q: Any,
) -> Any:
    _check_request(fit, type, se, interval, level, q)
    family, source = fit.family, fit.predictive(exclude)
    scope, index = read_rows(fit, source, newdata)
    if type == "terms":
        return _terms(fit, source, scope, index, bool(se or interval), level)
    if type == "lpmatrix":
        return source.jacobian(scope, index)
    link = source.link(scope)
    if type == "class":
        return _classes(family, family.mean(link), index)
    if type != "link" and (count := family.count_impossible(link)):
        warn(
            f"In {count:,} of {len(link):,} rows, unlike any in training, the {family.link} link "
            f"gives a mean that the {family.name} family cannot have. Refit with "
            f"link={family.safe_link!r}, which never does."
        )
    if type == "quantile":
        return _quantiles(fit, newdata, family.mean(link), index, q)
    if type == "cdf":
        return pd.Series(_probabilities(fit, newdata, family.mean(link)), index, name="cdf")
    if not (se or interval):
        return labelled(family, link if type == "link" else family.mean(link), index, "fit")
    error = source.link_se(scope) if fit.has_standard_errors else np.full(len(link), np.nan)
    times = wald.multiplier(level, fit.error_df)
    if type == "link":
        band = wald.band(link, error, times)
    else:
        band = wald.band_from_link(family, link, error, times)
    if interval == "prediction":
        weights = distribution.row_weights(fit, newdata, len(link))
        unknown = np.sqrt(np.nan_to_num(error) ** 2 + fit.new_level_variance(source, scope))
        band["lower"], band["upper"] = distribution.prediction_limits(
            fit, link, unknown, weights, level
        )
    values = np.column_stack([band[name] for name in _BAND])
    values[np.isnan(link)] = np.nan
    return pd.DataFrame(values, index, _BAND, copy=False)


def _check_request(
    fit: Fitted, type: str, se: bool, interval: str | None, level: float, q: Any
) -> None:
    check_choice("type", type, _TYPES)
    check_number("level", level, above=0, below=1)
    if interval is not None:
        check_choice("interval", interval, ("confidence", "prediction"))
    if (q is None) == (type == "quantile"):
        raise NlregError("type='quantile' and q go together, as in q=[0.1, 0.9].")
    on_response = type == "response" or (type == "link" and fit.family.link == "identity")
    if interval == "prediction" and not on_response:
        raise NlregError(
            "A prediction interval is for a new response, so it needs type='response', not "
            f"{type!r}. Use interval='confidence' on other scales."
        )
    if type == "class" and (se or interval):
        raise NlregError("A class has no interval. Use type='response' for its probability's.")
    if type in ("lpmatrix", "quantile", "cdf") and (se or interval):
        raise NlregError(f"type={type!r} has no standard errors or intervals. Leave them out.")
    if type in ("terms", "lpmatrix") and not fit.is_sum_of_terms:
        raise NlregError(
            f"type={type!r} is for sums of terms, which {fit.name}() does not fit. Use effects()."
        )
    if (se or interval == "confidence") and not fit.has_standard_errors:
        raise NlregError(
            f"This {fit.name}() fit has no sampling model for its parameters, so it has no "
            "standard errors or confidence intervals. Use interval='prediction', from held-out "
            "residuals, or avg_predictions(bootstrap=200)."
        )
    if type in ("quantile", "cdf") or interval == "prediction":
        distribution.check_ordered(fit.family)


def _quantiles(fit: Fitted, newdata: Any, mean: Floats, index: pd.Index, q: Any) -> Any:
    """A column for each of `q`, or a Series if it is one number."""
    levels = [check_number("q", each, above=0, below=1) for each in np.ravel(q).tolist()]
    weights = distribution.row_weights(fit, newdata, len(mean))
    with np.errstate(invalid="ignore"):
        columns = {each: distribution.quantiles(fit, mean, weights, each) for each in levels}
    frame = pd.DataFrame(columns, index)
    return frame if np.ndim(q) else frame[levels[0]]


def _probabilities(fit: Fitted, newdata: Any, mean: Floats) -> Floats:
    y = fit.response.y if newdata is None else new_response(fit.design, fit.family, newdata)
    weights = distribution.row_weights(fit, newdata, len(mean))
    return distribution.probabilities(fit, y, mean, weights)


def _terms(
    fit: Fitted, source: Predictive, scope: Scope, index: pd.Index, se: bool, level: float
) -> pd.DataFrame:
    """Each term less its training mean; `attrs["constant"]` is what completes their sum."""
    terms = source.centred_terms(scope, fit.column_means, se)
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
