"""nlreg's models as scikit-learn estimators. Needs the extra `sklearn`."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from nlreg.data.frames import snapshot
from nlreg.errors import DataError, NlregError
from nlreg.families import resolve_family
from nlreg.formula.preprocess import imputes, read_recipe
from nlreg.models.base.model import FITTERS
from nlreg.models.base.scoring.new_rows import read_new_rows
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats


class _Estimator(BaseEstimator):
    """Any argument of the fitting function is a parameter, whether or not it was given at first."""

    def __init__(self, fitter: Callable[..., Any], rhs: Any = ".", **arguments: Any) -> None:
        self.fitter, self.rhs, self._arguments = fitter, rhs, arguments

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["_arguments"][name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        arguments = vars(self).get("_arguments", ())
        if name in arguments:
            name, value = "_arguments", arguments | {name: value}
        super().__setattr__(name, value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """`fitter`, `rhs` and the fitting function's arguments."""
        return {"fitter": self.fitter, "rhs": self.rhs, **self._arguments}

    def set_params(self, **params: Any) -> Self:
        """Change parameters. As in the constructor, they are checked by `fit`."""
        self.fitter, self.rhs = params.pop("fitter", self.fitter), params.pop("rhs", self.rhs)
        self._arguments = self._arguments | params
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = imputes(read_recipe(self._arguments.get("preprocess")))
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        """A frame keeps its types and names. An array's columns are numbers named x0, x1, ..."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = snapshot(X)
        else:
            finite = "allow-nan" if self.__sklearn_tags__().input_tags.allow_nan else True
            frame = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite=finite))
        numbered = [f"x{position}" for position in range(self.n_features_in_)]
        return frame.set_axis(getattr(self, "feature_names_in_", numbered), axis=1)

    def _target(self, y: Any, dtype: Any) -> np.ndarray:
        if y is None:
            raise NlregError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        y = column_or_1d(y, warn=True)
        return check_array(y, ensure_2d=False, dtype=dtype, input_name="y")

    def _fit(self, frame: pd.DataFrame, y: Any, sample_weight: Any, **defaults: Any) -> Self:
        check_consistent_length(frame, y)
        arguments, response = defaults | self._arguments, "y"
        if sample_weight is not None:
            if arguments.get("weights") is not None:
                raise NlregError("Give the estimator's weights= or fit's sample_weight, not both.")
            # By position, as scikit-learn matches rows, and not by a Series's labels.
            arguments["weights"] = check_array(
                sample_weight, ensure_2d=False, input_name="sample_weight"
            )
            if arguments["weights"].ndim > 1:
                raise DataError("sample_weight must have one value for each row.")
        while response in frame.columns:
            response += "_"
        self.model_ = self.fitter(
            self._formula(response), frame.assign(**{response: y}), **arguments
        )
        return self

    def _formula(self, response: str) -> str | list[str]:
        sides = self.rhs if isinstance(self.rhs, list | tuple) and self.rhs else [self.rhs]
        if not all(isinstance(each, str) and "~" not in each.strip()[1:] for each in sides):
            raise NlregError(
                f"rhs must be the right side of a formula, such as 's(age) + year', not "
                f"{self.rhs!r:.60}. The response is fit's y."
            )
        first, *others = (f"~ {each.strip().removeprefix('~')}" for each in sides)
        return [f"{response} {first}", *others] if others else f"{response} {first}"

    def _response(self, y: Any) -> Any:
        """`y` as the model's response holds it."""
        return self._target(y, np.float64)

    def log_score(self, X: Any, y: Any) -> float:
        """Minus the log-likelihood per row, as `tune` computes it. Less is better."""
        check_is_fitted(self)
        fit, frame = self.model_.fit, self._frame(X, reset=False)
        rows = frame.assign(**{fit.design.response_label: self._response(y)})
        with single_blas():
            test = read_new_rows([fit], rows)
            scorer = test.scorer("log_score")
            return test.models[0].scores(scorer)[scorer.metric("log_score")]

    def _predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        # scikit-learn's scorers refuse NaN, so inestimable rows are predicted as in `tune`.
        frame, fit = self._frame(X, reset=False), self.model_.fit
        with single_blas():
            mean = fit.mean(fit.design.scope(fit.design.read(frame)[0]))
            return np.array(fit.family.expected(mean))


def neg_log_score(estimator: _Estimator, X: Any, y: Any) -> float:
    """A `scoring=` for scikit-learn's searches that judges the whole predicted distribution.

    >>> mcycle = nl.datasets.load("mcycle")
    >>> X, y = mcycle[["times"]], mcycle["accel"]
    >>> estimator = nl.sklearn.Regressor(nl.gam, ["s(times)", "s(times)"], family="gaulss")
    >>> round(nl.sklearn.neg_log_score(estimator.fit(X, y), X, y))
    -4
    """
    return -estimator.log_score(X, y)


class Regressor(RegressorMixin, _Estimator):
    """A scikit-learn regressor that fits `fitter("y ~ " + rhs, data, **arguments)`.

    `rhs` names a frame's columns, or an array's as x0, x1, ... It is a list for a family with
    several linear predictors. The fitted model is `model_`.

    >>> auto = nl.datasets.load("auto")
    >>> estimator = nl.sklearn.Regressor(nl.mars, "weight + year", degree=2)
    >>> round(estimator.fit(auto.drop(columns="mpg"), auto["mpg"]).model_.r_squared, 1)
    0.9
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, with `sample_weight` as its `weights`."""
        frame, own = self._frame(X, reset=True), inspect.signature(self.fitter).parameters
        # Such a fitter would take a response of 0 and 1 for classes.
        numeric = (
            {"family": "gaussian"} if "family" in own and own["family"].default is None else {}
        )
        return self._fit(frame, self._response(y), sample_weight, **numeric)

    def predict(self, X: Any) -> Floats:
        """The predicted means."""
        return self._predict(X)


class Classifier(ClassifierMixin, _Estimator):
    """A scikit-learn classifier on `glm`, `gam`, `mars`, `nnet`, `svm` or `knn`.

    It is built as `Regressor` is. The family is binomial for two classes, and multinomial for
    more. With `family="ocat"`, `y` is numbers or an ordered categorical.

    >>> wage = nl.datasets.load("wage")
    >>> estimator = nl.sklearn.Classifier(nl.gam, "s(wage, df=3) + education")
    >>> estimator.fit(wage, wage["health_ins"]).predict(wage[:2]).tolist()
    ['2. No', '2. No']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, with `sample_weight` as its `weights`."""
        kind = getattr(y, "dtype", None)
        frame, y = self._frame(X, reset=True), self._target(y, None)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        classes = pd.Categorical.from_codes(codes, self._labels)
        family = "multinomial" if len(self.classes_) > 2 else "binomial"
        given = resolve_family(self._arguments.get("family", family))
        if given.has_class_columns and not given.is_multivariate:  # the classes have an order
            if isinstance(kind, pd.CategoricalDtype) and kind.ordered:
                classes = classes.set_categories(kind.categories.map(str), ordered=True)
            elif pd.api.types.is_numeric_dtype(y):
                classes = classes.as_ordered()
        # A fitter with no default family takes it from the response.
        own = inspect.signature(self.fitter).parameters.get("family")
        if self.fitter in FITTERS and (own is None or own.default is None):
            return self._fit(frame, classes, sample_weight)
        return self._fit(frame, classes, sample_weight, family=family)

    def _response(self, y: Any) -> Any:
        return [str(each) for each in self._target(y, None).tolist()]

    @property
    def _labels(self) -> pd.Index:
        return pd.Index([str(each) for each in self.classes_.tolist()])

    def predict_proba(self, X: Any) -> Floats:
        """A column of probabilities for each of `classes_`."""
        mean = self._predict(X)
        known = np.column_stack([1 - mean, mean]) if mean.ndim == 1 else mean
        # The model lacks a class whose rows were all incomplete or of weight zero.
        probabilities = np.zeros((len(known), len(self.classes_)))
        probabilities[:, self._labels.get_indexer(self.model_.fit.family.classes)] = known
        return probabilities

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        probabilities = self.predict_proba(X)
        if incomplete := np.count_nonzero(np.isnan(probabilities).any(axis=1)):
            raise DataError(
                f"{incomplete:,} of the rows have missing values, and so no class. Drop them, or "
                "fit with preprocess='impute_mean'."
            )
        return self.classes_[probabilities.argmax(axis=1)]
