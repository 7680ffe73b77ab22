"""svr() and svm(), and what users can ask of their fits."""

from collections.abc import Mapping
from typing import Any, Self

import pandas as pd

from nlreg.models.base.call import Call, Source
from nlreg.models.base.model import Model, fitter, model_of
from nlreg.models.base.prediction import read_rows
from nlreg.models.svm.classifier import FittedSvm
from nlreg.models.svm.fitted import FittedSvr
from nlreg.models.svm.options import SvmOptions, SvrOptions
from nlreg.models.svm.summary import SvmSummary, SvrSummary
from nlreg.models.svm.support import FittedSupport
from nlreg.numerics.threads import single_blas


class SupportVectorModel(Model):
    """An intercept plus a weighted sum of kernels."""

    fit: FittedSupport

    @property
    def sigma(self) -> float | None:
        """The radial kernel's σ, as given or as chosen; None for the other kernels.

        >>> nl.svr("accel ~ times", nl.datasets.load("mcycle"), sigma=2).sigma
        2.0
        """
        return self.fit.sigma

    @property
    def support(self) -> pd.Index:
        """The index labels of the support vectors: the rows whose coefficient is not zero.

        >>> fit = nl.svr("accel ~ times", nl.datasets.load("mcycle"))
        >>> len(fit.support) == len(fit.coef) - 1
        True
        """
        return self.fit.support

    def update(self, formula: str | None = None, **changes: Any) -> Self:
        """Refit with another formula or other arguments, which must suit the kernel.

        >>> nl.svr("accel ~ times", nl.datasets.load("mcycle")).update(sigma=2).sigma
        2.0
        """
        self.fit.call.changed(**changes).options.check_used(given=changes)
        return super().update(formula, **changes)


class Svr(SupportVectorModel, fitted=FittedSvr, summary=SvrSummary):
    """A support vector regression.

    >>> nl.svr("accel ~ times", nl.datasets.load("mcycle")).converged
    True
    """

    fit: FittedSvr


class Svm(SupportVectorModel, fitted=FittedSvm, summary=SvmSummary):
    """A support vector classifier, with calibrated probabilities.

    >>> fit = nl.svm("origin ~ mpg + displacement", nl.datasets.load("auto"))
    >>> list(fit.fitted.columns)
    ['1', '2', '3']
    """

    fit: FittedSvm

    @single_blas()
    def decision_values(self, newdata: Any = None) -> Any:
        """The machine's own output, before calibration, for `newdata` or the training rows.

        For two classes it is a Series that is positive on the event's side of the boundary, and ±1
        on the margins. For more it is a frame with a column "a/b" for each pair, positive for a.

        >>> fit = nl.svm("origin ~ mpg + displacement", nl.datasets.load("auto"))
        >>> list(fit.decision_values().columns)
        ['1/2', '1/3', '2/3']
        """
        scope, index = read_rows(self.fit, self.fit, newdata)
        frame = pd.DataFrame(self.fit.decision_values(scope), index, self.fit.pair_names)
        return frame if self.fit.class_count > 2 else frame.iloc[:, 0].rename("decision")


@fitter(FittedSvr)
def svr(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    kernel: str = "rbf",
    C: float = 1.0,
    epsilon: float = 0.1,
    sigma: float | None = None,
    degree: int | None = None,
    scale: float | None = None,
    offset: float | None = None,
    standardize: bool = True,
) -> Svr:
    """Epsilon-insensitive support vector regression (Vapnik 1995), as in R's kernlab.

    Minimises `½‖f‖² + C Σ wᵢ · max(|yᵢ − f(xᵢ)| − epsilon, 0)`, with the weights w scaled to a mean
    of 1. With `standardize`, x and y are standardised first, so `epsilon` is in standard
    deviations of y. `kernel` is one of these, and the arguments of the others are refused.

    - "rbf": exp(−sigma·‖x − u‖²). By default, sigma comes from the distances between rows.
    - "linear": x'u.
    - "poly": (scale·x'u + offset)^degree, by default with degree 2 and offset 1. If no scale is
      given, it is 1 over the mean of x'x, and the fit is linear beyond the range of the data.
    - "tanh": tanh(scale·x'u + offset). By default, scale is 1 over √n times the mean of x'x.

    >>> fit = nl.svr("mpg ~ weight + year", nl.datasets.load("auto"), C=4)
    >>> bool(fit.r_squared > 0.8)
    True
    """
    options = SvrOptions(
        kernel=kernel,
        C=C,
        epsilon=epsilon,
        sigma=sigma,
        degree=degree,  # type: ignore[arg-type]
        scale=scale,
        offset=offset,  # type: ignore[arg-type]
        standardize=standardize,
    )
    options.check_used(given={"degree": degree, "offset": offset})
    source = Source(data, weights, subset, env, cluster)
    call = Call(formula, options, na_action, preprocess, source)
    return model_of(FittedSvr.from_call(call))


@fitter(FittedSvm)
def svm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    kernel: str = "rbf",
    C: float = 1.0,
    sigma: float | None = None,
    degree: int | None = None,
    scale: float | None = None,
    offset: float | None = None,
    class_weights: Any = None,
    standardize: bool = True,
) -> Svm:
    """A support vector classifier (Cortes and Vapnik 1995) of two or more classes.

    For each pair of classes, with y = ±1, it minimises `½‖f‖² + C Σ wᵢ · max(1 − yᵢ f(xᵢ), 0)`, as
    libsvm does. `predict` gives probabilities, which are calibrated on cross-validated values of f
    (Platt 2000), and `decision_values` gives f. The kernels and their arguments are those of `svr`.
    `class_weights` multiplies C within classes: a dict by class, or "balanced" to give each class
    the same total. It moves the boundary, and the probabilities stay calibrated.

    >>> fit = nl.svm("health_ins ~ wage + age", nl.datasets.load("wage"), subset="year == 2005")
    >>> fit.predict({"wage": [40, 150], "age": [30, 30]}, type="class").tolist()
    ['2. No', '1. Yes']
    """
    options = SvmOptions(
        kernel=kernel,
        C=C,
        sigma=sigma,
        degree=degree,  # type: ignore[arg-type]
        scale=scale,
        offset=offset,  # type: ignore[arg-type]
        class_weights=class_weights,
        standardize=standardize,
    )
    options.check_used(given={"degree": degree, "offset": offset})
    source = Source(data, weights, subset, env, cluster)
    call = Call(formula, options, na_action, preprocess, source)
    return model_of(FittedSvm.from_call(call))
