"""The arguments `strata`, `groups` and `time` of folds(), as a code for each row."""

from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame, align, as_array
from nlreg.errors import DataError
from nlreg.records import Ints

# A numeric column with more values than this is stratified by its quintiles.
_MOST_CLASSES, _QUANTILES = 10, 5


def read_column(frame: Frame, argument: str, given: Any) -> pd.Series:
    if isinstance(given, str):
        return pd.Series(frame.column(given))
    if isinstance(given, pd.Series) and isinstance(frame.data, pd.DataFrame):
        given = align(given, frame.index, argument)
    if (values := as_array(given)).shape != (frame.n,):
        raise DataError(
            f"{argument} must be a column's name, or a value for each of the {frame.n:,} rows."
        )
    return pd.Series(values).infer_objects()


def read_times(frame: Frame, time: Any) -> pd.Series:
    """The argument `time`, as values that sort from the earliest."""
    values = read_column(frame, "time", time)
    if isinstance(values.dtype, pd.CategoricalDtype):
        if values.dtype.ordered:
            return values
        values = values.astype(object).infer_objects()
    if values.dtype.kind in "OSU" and any(isinstance(v, str | bytes) for v in values.unique()):
        raise DataError(
            "time holds text, which has no order in time. Use pd.to_datetime on it, or make it "
            "an ordered categorical whose categories run from the earliest."
        )
    return values


def codes_of(values: pd.Series, argument: str, given: Any, sort: bool = False) -> Ints:
    codes = pd.factorize(values, sort=sort)[0]
    if missing := np.count_nonzero(codes < 0):
        name = f"{argument}={given!r}" if isinstance(given, str) else argument
        raise DataError(f"{name} is missing in {missing:,} of the rows. Fill or remove them.")
    return codes


def strata_of(values: pd.Series, k: int) -> Ints:
    """Classes as they are, and measurements by quintile. Missing values are one more stratum."""
    if values.dtype.kind in "fiumM" and values.nunique() > max(_MOST_CLASSES, len(values) // k):
        values = (values.rank(method="min") - 1) * _QUANTILES // values.count()
    return pd.factorize(values, use_na_sentinel=False)[0]
