"""Predictions, with their standard errors and intervals."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.large.opening import open_large
from nlreg.errors import NlregError, check_choice, check_number, warn
from nlreg.families import Family
from nlreg.formula.language.evaluate import Scope
from nlreg.inference import wald
from nlreg.models.base import distribution
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.lazy_prediction import predict_lazily
from nlreg.models.base.predictive import Predictive
from nlreg.models.base.reach import reach_of_rows, reach_of_term
from nlreg.models.base.response import new_response
from nlreg.records import Floats

_TYPES = ("response", "link", "terms", "class", "parameters", "lpmatrix", "quantile", "cdf")
_BAND = ("fit", "se", "lower", "upper")


def labelled(family: Family, values: Floats, index: pd.Index, name: str, scale: str) -> Any:
    """A Series, or a frame where there is a column for each class or linear predictor."""
    if values.ndim == 1:
        return pd.Series(values, index, name=name, copy=True)
    return pd.DataFrame(values, index, family.columns(scale), copy=True)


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
    if (large := open_large(newdata)) is not None:
        request = partial(
            predict, type=type, se=se, interval=interval, level=level, exclude=exclude, q=q
        )
        of_response = type in ("quantile", "cdf") or interval == "prediction"
        return predict_lazily(request, fit, source, large, has_distribution=of_response)
    scope, index = read_rows(fit, source, newdata)
    if type == "terms":
        return _terms(fit, source, scope, index, bool(se or interval), level)
    if type == "lpmatrix":
        return source.jacobian(scope, index)
    link = source.link(scope)
    if type == "class":
        return _classes(family, family.expected(family.mean(link)), index)
    if type != "link" and (count := family.count_impossible(link)):
        warn(
            f"In {count:,} of {len(link):,} rows, which lie outside the training data, the "
            f"{family.link} link gives a mean that the {family.name} family cannot have. Refit "
            f"with link={family.safe_link!r}, which keeps every mean valid."
        )
    if type == "quantile":
        return _quantiles(fit, newdata, family.mean(link), index, q)
    if type == "cdf":
        return pd.Series(_probabilities(fit, newdata, family.mean(link)), index, name="cdf")
    if type == "parameters":
        values = family.parameter_values(family.mean(link), fit.dispersion)
        return pd.DataFrame(values, index).where(pd.DataFrame(link, index).notna().all(axis=1))
    if not (se or interval):
        fitted = link if type == "link" else family.expected(family.mean(link))
        return labelled(family, fitted, index, "fit", type)
    link = link.reshape(scope.n, family.predictors)
    covariance = np.full((*link.shape, 1), np.nan)
    if fit.has_standard_errors:
        covariance = source.link_covariance(scope)
    band = _confidence_band(fit, source, scope, link, covariance, type, level)
    if interval == "prediction":
        weights, unknown = (
            distribution.row_weights(fit, newdata, scope.n),
            np.nan_to_num(covariance),
        )
        unknown[:, 0, 0] += fit.new_level_variance(source, scope)
        band["lower"], band["upper"] = distribution.prediction_limits(
            fit, link, unknown, weights, level
        )
    table = np.column_stack([band[name] for name in _BAND])
    table[np.isnan(link).any(axis=1)] = np.nan
    names = family.columns(type)
    columns = pd.MultiIndex.from_product([_BAND, names]) if names else _BAND
    return pd.DataFrame(table, index, columns, copy=False)


def _confidence_band(
    fit: Fitted,
    source: Predictive,
    scope: Scope,
    link: Floats,
    covariance: Floats,
    scale: str,
    level: float,
) -> wald.Band:
    family, times = fit.family, wald.multiplier(level, fit.error_df)
    errors = np.sqrt(np.einsum("ikk->ik", covariance))
    if scale == "link":
        return wald.band(link, errors, reach_of_rows(fit, source, scope, errors, times))
    if family.mean_is_expected and not family.is_multivariate:
        return wald.band_from_link(
            family, link[:, 0], errors[:, 0], reach_of_rows(fit, source, scope, errors[:, 0], times)
        )
    jacobian = family.expected_jacobian(link)
    variances, slopes = np.vecdot(jacobian @ covariance, jacobian), None
    if fit.covariance is not None and (own := fit.covariance.parameters) is not None:
        slopes = family.parameter_jacobian(link)
        shared = source.link_changes(scope, fit.covariance.root @ own.T).transpose(0, 2, 1)
        variances += np.vecdot(slopes @ (own @ own.T) + 2 * jacobian @ shared, slopes)
    reach = reach_of_rows(fit, source, scope, np.sqrt(variances), times, jacobian, slopes)
    return wald.band_of_means(family, family.expected_at(link), np.sqrt(variances), reach)


def _check_request(
    fit: Fitted, type: str, se: bool, interval: str | None, level: float, q: Any
) -> None:
    check_choice("type", type, _TYPES)
    check_number("level", level, above=0, below=1)
    if interval is not None:
        check_choice("interval", interval, ("confidence", "prediction"))
    if (q is None) == (type == "quantile"):
        raise NlregError("type='quantile' and q go together, as in q=[0.1, 0.9].")
    on_response = type == "response" or (type == "link" and fit.family.is_identity)
    if interval == "prediction" and not on_response:
        raise NlregError(
            "A prediction interval is for a new response, so it needs type='response', not "
            f"{type!r}. Use interval='confidence' on other scales."
        )
    if type == "class" and (se or interval):
        raise NlregError(
            "A class has no interval. For the interval of its probability, use type='response'."
        )
    if type in ("parameters", "lpmatrix", "quantile", "cdf") and (se or interval):
        raise NlregError(f"type={type!r} has no standard errors or intervals. Leave them out.")
    if type in ("terms", "lpmatrix") and not fit.is_sum_of_terms:
        raise NlregError(
            f"type={type!r} is for additive models such as lm(), glm() and gam(), not for "
            f"{fit.name}(). Use effects()."
        )
    if (se or interval == "confidence") and not fit.has_standard_errors:
        other = "" if fit.family.is_categorical else "interval='prediction' for a new response, or "
        raise NlregError(
            f"This {fit.name}() fit has no sampling model for its parameters, so it has no "
            f"standard errors or confidence intervals. Use {other}avg_predictions(bootstrap=200)."
        )
    if interval == "prediction" and fit.family.has_class_columns:
        cure = "interval='confidence'" if fit.has_standard_errors else "simulate() to draw classes"
        raise NlregError(f"A class has no prediction interval. Use {cure}.")
    if type in ("quantile", "cdf"):
        distribution.check_ordered(fit.family)


def _quantiles(fit: Fitted, newdata: Any, mean: Floats, index: pd.Index, q: Any) -> Any:
    """A column for each of `q`, or a Series if it is one number."""
    levels = [check_number("q", each, above=0, below=1) for each in np.ravel(q).tolist()]
    weights = distribution.row_weights(fit, newdata, len(mean))
    with np.errstate(invalid="ignore"):
        columns = {each: distribution.quantiles(fit, mean, weights, each) for each in levels}
    frame = pd.DataFrame(columns, index)
    if fit.family.has_class_columns:
        kind = pd.CategoricalDtype(list(fit.family.classes), ordered=True)
        frame = frame.fillna(-1).astype(int).apply(pd.Categorical.from_codes, dtype=kind)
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
        times, bands = wald.multiplier(level, fit.error_df), {}
        for name, errors in terms.errors.items():
            reach = reach_of_term(fit, source, scope, terms.spans[name], errors, times)
            bands[name] = wald.band(columns[name], errors, reach)
        columns = {(part, name): band[part] for part in _BAND for name, band in bands.items()}
    frame = pd.DataFrame(columns, index)
    frame.attrs["constant"] = terms.constant
    return frame


def _classes(family: Family, mean: Floats, index: pd.Index) -> pd.Series:
    if not family.is_categorical:
        raise NlregError("type='class' needs the binomial, the multinomial or the ocat family.")
    chances = np.column_stack([1 - mean, mean]) if mean.ndim == 1 else mean
    codes = np.where(np.isnan(chances[:, 0]), -1, chances.argmax(axis=1))
    labels = pd.Categorical.from_codes(codes, pd.Index(family.classes or (0, 1)))
    return pd.Series(labels, index, name="class")
