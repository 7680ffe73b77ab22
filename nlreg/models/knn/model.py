"""knn(), and what users can ask of its fit."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nlreg.models.base.call import Call, Source
from nlreg.models.base.model import Model, fitter, model_of
from nlreg.models.knn.fitted import FittedKnn
from nlreg.models.knn.options import KnnOptions
from nlreg.models.knn.summary import KnnSummary


class Knn(Model, fitted=FittedKnn, summary=KnnSummary):
    """A nearest-neighbour regression or classifier.

    >>> nl.knn("accel ~ times", nl.datasets.load("mcycle"), k=7).k
    7
    """

    fit: FittedKnn

    @property
    def k(self) -> int:
        """The number of neighbours in use, whether it was given or chosen."""
        return self.fit.k

    @property
    def path(self) -> pd.DataFrame:
        """The leave-one-out `rmse` or `log_loss` of each `k` that was tried; empty if k was given.

        >>> fit = nl.knn("accel ~ times", nl.datasets.load("mcycle"))
        >>> int(fit.path["k"][fit.path["rmse"].idxmin()]) == fit.k
        True
        """
        return self.fit.path


@fitter(FittedKnn)
def knn(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    k: int | None = None,
    p: float = 2,
    kernel: str = "uniform",
    statistic: str = "mean",
    standardize: bool = True,
    family: Any = None,
    smoothing: float | None = None,
) -> Knn:
    """The mean or median response of the k nearest rows, and of all that tie with the k-th.

    The distance is (Σ|xⱼ − uⱼ|ᵖ)^(1/p), for any p above 0, between predictors that are
    standardised by default. With no `k`, leave-one-out chooses it. `kernel` weighs a neighbour at
    distance d, where h is the distance to the first row beyond the neighbours: "uniform" by 1,
    "inverse" by 1/d, "triangular" by 1 − d/h and "gaussian" by exp(−2(d/h)²).

    For a response of classes it gives their shares among the neighbours, to which `smoothing`
    neighbours (by default 1) with the overall shares are added. Numbers other than 0 and 1 count as
    classes only with `family="multinomial"`.

    >>> data = {"x": [1, 2, 3, 10], "y": [1, 2, 6, 50]}
    >>> nl.knn("y ~ x", data, k=3).predict({"x": [2.2]}).tolist()
    [3.0]
    """
    options = KnnOptions(
        k=k,
        p=p,
        kernel=kernel,
        statistic=statistic,
        standardize=standardize,
        family=family,
        smoothing=smoothing,
    )
    source = Source(data, weights, subset, env, cluster)
    call = Call(formula, options, na_action, preprocess, source)
    return model_of(FittedKnn.from_call(call))
