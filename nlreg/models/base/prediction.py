"""Predictions, with their standard errors and intervals."""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from nlreg.errors import NlregError, check_choice, check_number, warn
from nlreg.formula.design.design import Scope
from nlreg.models.base.core import LEAST_DF, Core
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats

_BAND = ("fit", "se", "lower", "upper")
_BAND_LABELS = pd.Index(_BAND)


class Prediction(Core):
    """A model that has standard errors supplies `_link_se`, and gets Wald intervals."""

    @single_blas()
    def predict(
        self,
        newdata: Any = None,
        type: str = "response",
        se: bool = False,
        interval: str | None = None,
        level: float = 0.95,
    ) -> Any:
        """Predict `newdata`, or the training rows. An incomplete or inestimable row gives NaN.

        Returns a Series with `newdata`'s index or, with `se` or an `interval` ("confidence" or
        "prediction"), a frame of `fit`, `se`, `lower` and `upper`. `type` is "response", "link",
        "terms" (a frame of centred terms) or, for a categorical response, "class".

        >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
        >>> fit.predict({"weight": [3000]}, interval="prediction").round(1)
            fit   se  lower  upper
        0  23.3  0.2   14.7   31.8
        """
        check_choice("type", type, ("response", "link", "terms", "class"))
        check_number("level", level, above=0, below=1)
        if interval is not None:
            check_choice("interval", interval, ("confidence", "prediction"))
        on_response = type == "response" or (type == "link" and self._family.link == "identity")
        if interval == "prediction" and not on_response:
            raise NlregError(
                "A prediction interval is for a new response, so it needs type='response', not "
                f"{type!r}. Use interval='confidence' on other scales."
            )
        if type == "class" and (se or interval):
            raise NlregError("A class has no interval. Use type='response' for its probability's.")
        if newdata is None:
            scope, index = self._sample.scope, self._sample.index
        else:
            table, index = self.design.read(newdata)
            scope = self.design.scope(table)
        if type == "terms":
            return self._term_frame(scope, index, bool(se or interval), level)
        link = self._link(scope)
        if type == "class":
            return self._classify(self._family.mean(link), index)
        if type == "response" and (count := self._family.count_impossible(link)):
            warn(
                f"In {count:,} of {len(link):,} rows, unlike any in training, the "
                f"{self._family.link} link gives a mean that the {self._family.name} family cannot "
                f"have. Refit with link={self._family.safe_link!r}, which never does."
            )
        if not (se or interval):
            return self._labelled(link if type == "link" else self._family.mean(link), index, "fit")
        error = self._link_se(scope) if se or interval == "confidence" else None
        if interval == "prediction":
            weights = self._response.weights if newdata is None else 1.0
            columns = self._prediction_band(scope, link, error, level, weights)
        else:
            assert error is not None
            columns = self._band(link, error, level, on_response=type == "response")
        # From one array and ready labels, pandas takes a quarter of the time that a dict costs it.
        values = np.array([columns[name] for name in _BAND]).T
        values[np.isnan(link)] = np.nan
        return pd.DataFrame(values, index, _BAND_LABELS.copy(), copy=False)

    def _link_se(self, scope: Scope) -> Floats:
        raise NlregError(
            f"{self._name}() has no sampling model for its parameters, so it has no standard "
            "errors or confidence intervals. Use interval='prediction', from held-out residuals."
        )

    def _quantile(self, level: float) -> float:
        upper = (1 + level) / 2
        return ndtri(upper) if self._family.known_dispersion else stdtrit(self._error_df, upper)

    @property
    def _error_df(self) -> float:
        """The degrees of freedom of the estimated dispersion."""
        return self.df_residual

    @property
    def _dispersion(self) -> float:
        """The variance of a row of weight one, for models that have standard errors."""
        if self._family.known_dispersion:
            return 1.0
        return self._pearson / self.df_residual if self.df_residual > LEAST_DF else math.nan

    @property
    def _pearson(self) -> float:
        """The sum of squared Pearson residuals."""
        return self.deviance

    @property
    def _reference_df(self) -> float:
        """tr(2S − S'S) for the influence matrix S: the mean of the deviance that noise explains."""
        return self.edf

    def _band(
        self, link: Floats, error: Floats, level: float, on_response: bool = False
    ) -> dict[str, Floats]:
        """Wald limits, formed on the scale of the link so that they keep to the mean's range."""
        half = self._quantile(level) * error
        if not on_response or self._family.link == "identity":
            return {"fit": link, "se": error, "lower": link - half, "upper": link + half}
        mean = self._family.mean(link)
        lower, upper = self._family.mean_limits(link - half, link + half)
        error = error * np.abs(self._family.slope(mean))
        return {"fit": mean, "se": error, "lower": lower, "upper": upper}

    def _prediction_band(
        self, scope: Scope, link: Floats, error: Floats | None, level: float, weights: Any
    ) -> dict[str, Floats]:
        """Limits for a new response, of which `weights` divide the variance."""
        band = self._band(link, self._link_se(scope) if error is None else error, level, True)
        if not self._family.has_additive_error:
            raise NlregError(
                f"Prediction intervals need a Gaussian response, not a {self._family.name} one. "
                "Use interval='confidence' for the mean."
            )
        if np.isscalar(weights) and self.training is not None:
            low, high = self.training.weights.min(), self.training.weights.max()
            if not low / 2 <= 1 <= 2 * high:
                warn(
                    "These prediction intervals are for rows of weight 1, but the weights run "
                    f"from {low:.3g} to {high:.3g}. Scale them so that a new row's is 1."
                )
        noise = self._noise_limit(level) / np.sqrt(weights)
        half = np.hypot(self._quantile(level) * band["se"], noise)
        return band | {"lower": band["fit"] - half, "upper": band["fit"] + half}

    def _noise_limit(self, level: float) -> float:
        """How far from its mean a response of weight one lies, with probability `level`."""
        return self._quantile(level) * math.sqrt(self._dispersion)

    def _term_frame(self, scope: Scope, index: pd.Index, se: bool, level: float) -> pd.DataFrame:
        raise NlregError(
            f"type='terms' is for sums of terms, which {self._name}() does not fit. Use effects()."
        )

    def _classify(self, mean: Floats, index: pd.Index) -> pd.Series:
        if not self._family.is_categorical:
            raise NlregError("type='class' needs the binomial or the multinomial family.")
        chances = np.column_stack([1 - mean, mean]) if mean.ndim == 1 else mean
        codes = np.where(np.isnan(chances[:, 0]), -1, chances.argmax(axis=1))
        labels = pd.Categorical.from_codes(codes, pd.Index(self._family.classes or (0, 1)))
        return pd.Series(labels, index, name="class")
