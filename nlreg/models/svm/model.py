"""svr(), and what users can ask of its fit."""

from collections.abc import Mapping
from typing import Any, Self

import pandas as pd

from nlreg.models.base.call import Call, Source
from nlreg.models.base.model import Model, fitter, model_of
from nlreg.models.svm.fitted import FittedSvr
from nlreg.models.svm.options import SvrOptions
from nlreg.models.svm.summary import SvrSummary


class Svr(Model, fitted=FittedSvr, summary=SvrSummary):
    """A support vector regression: an intercept plus a weighted sum of kernels.

    >>> nl.svr("accel ~ times", nl.datasets.load("mcycle")).converged
    True
    """

    fit: FittedSvr

    @property
    def sigma(self) -> float | None:
        """The radial kernel's σ, as given or as chosen; None for the other kernels.

        >>> nl.svr("accel ~ times", nl.datasets.load("mcycle"), sigma=2).sigma
        2.0
        """
        return self.fit.sigma

    @property
    def support(self) -> pd.Index:
        """The index labels of the support vectors: the rows on or outside the tube.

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
