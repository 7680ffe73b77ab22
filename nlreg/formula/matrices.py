"""The response and the design matrix of a formula, as pandas objects."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nlreg.data.columns import Factor
from nlreg.formula.language.syntax import Call
from nlreg.formula.sample import Sample, prepare
from nlreg.numerics.threads import single_blas


def model_matrix(
    formula: str,
    data: Any,
    *,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
) -> tuple[pd.Series | pd.DataFrame | None, pd.DataFrame]:
    """The response `y` and the design matrix `X`, with R's column names and order.

    Both keep the index of the rows used. `y` is a frame for `cbind(...)`, categorical for a factor,
    0 or 1 for a logical, and None for a one-sided formula. A smooth such as `s(x, 4)` gives the
    column x, as in R's gam. An offset is no column of `X`.

    >>> y, X = nl.model_matrix("y ~ x * g", {"y": [1, 4, 2], "x": [1, 2, 3], "g": ["a", "b", "b"]})
    >>> X
       (Intercept)    x   gb  x:gb
    0          1.0  1.0  0.0   0.0
    1          1.0  2.0  1.0   2.0
    2          1.0  3.0  1.0   3.0
    """
    with single_blas():
        sample = prepare(
            formula,
            data,
            subset=subset,
            na_action=na_action,
            preprocess=preprocess,
            env=env,
            smooths="linear",
            response="optional",
        )
        x = sample.design.matrix(sample.scope)
    return _response(sample), pd.DataFrame(x, sample.index, list(sample.design.names), copy=False)


def _response(sample: Sample) -> pd.Series | pd.DataFrame | None:
    y, outcome = sample.y, sample.design.outcome
    if y is None or outcome is None:
        return None
    if isinstance(y, Factor):
        labelled = pd.Categorical.from_codes(y.codes, list(y.levels), y.ordered)
        return pd.Series(labelled, sample.index, name=outcome.label)
    if y.ndim == 1:
        return pd.Series(y, sample.index, name=outcome.label, copy=True)
    names = outcome.expression.keys if isinstance(outcome.expression, Call) else ()
    return pd.DataFrame(y, sample.index, list(names) if len(names) == y.shape[1] else None)
