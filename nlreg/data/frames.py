"""The kinds of data that users pass: pandas and polars frames, Arrow tables and dicts."""

import re
from collections.abc import Mapping, Sized
from copy import copy
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.levels import alphabetical, listed
from nlreg.errors import DataError, suggest

# The name under which pandas writes an unnamed index to Parquet or Arrow.
_STORED_INDEX = re.compile(r"__index_level_\d+__").fullmatch
_PLAIN_ARROW = re.compile(r"double|float|bool|u?int\d+").fullmatch
# The key in a snapshot's `attrs` that lists the columns which were a pandas index.
_INDEX_COLUMNS = "index_columns"
# The column that holds offset=, where that is an array, as in R's model frame.
OFFSET_COLUMN = "(offset)"
_COPIES_ON_WRITE = not pd.__version__.startswith("2.")


def _library(value: object) -> str:
    """The package that defines a value's type, found without importing it."""
    return type(value).__module__.partition(".")[0]


class Frame:
    """Names, row count, index and single columns of any supported data, read on demand."""

    def __init__(self, data: Any) -> None:
        if isinstance(data, pd.Series):  # one row, as frame.iloc[0] gives
            data = pd.DataFrame([data.to_dict()], index=[0 if data.name is None else data.name])
        elif isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
            data = pd.DataFrame(data)
        if isinstance(data, pd.DataFrame):
            keys, self.n = data.columns.tolist(), len(data)
        elif isinstance(data, Mapping):
            data = _aligned(data)
            keys, self.n = list(data), _common_length(data)
        elif _library(data) == "polars" and hasattr(data, "get_column"):
            keys, self.n = data.columns, data.height
        elif _library(data) == "pyarrow" and hasattr(data, "column_names"):
            keys, self.n = data.column_names, data.num_rows
        else:
            advice = " Call .collect() on it first." if hasattr(data, "collect") else ""
            if isinstance(data, str | PathLike) or _library(data) == "dask":
                advice = (
                    " Only lm(), glm(), gam(), qgam() and predict() read files and Dask frames."
                )
            raise DataError(
                "The data must be a pandas or polars DataFrame, an Arrow table or a dict of "
                f"columns, not {type(data).__name__}.{advice}"
            )
        self.data, self.keys = data, keys
        self.names = tuple(map(str, keys))
        self.positions = {name: position for position, name in enumerate(self.names)}

    @cached_property
    def index(self) -> pd.Index:
        """The row labels: pandas's own, or else the positions."""
        columns = self.data.values() if isinstance(self.data, Mapping) else ()
        for labelled in (self.data, *columns):
            if isinstance(labelled, pd.DataFrame | pd.Series):
                return labelled.index
        return pd.RangeIndex(self.n)

    @property
    def index_columns(self) -> tuple[str, ...]:
        """The columns that hold a stored pandas index. A dot in a formula leaves them out."""
        stored = []
        if isinstance(self.data, pd.DataFrame):
            stored = self.data.attrs.get(_INDEX_COLUMNS, [])
        elif _library(self.data) == "pyarrow":
            stored = (self.data.schema.pandas_metadata or {}).get("index_columns", [])
        return tuple(name for name in self.names if name in stored or _STORED_INDEX(name))

    def position(self, name: str) -> int:
        """Where the one column of this name is."""
        if name not in self.positions:
            raise DataError(no_such_column(name, self.names))
        if len(self.positions) < len(self.names) and self.names.count(name) > 1:
            raise DataError(f"The data have several columns named {name!r}. Rename all but one.")
        return self.positions[name]

    def column(self, name: str) -> Any:
        """One column, as a numpy or pandas array that may be the user's own memory."""
        return self._array(self.keys[self.position(name)])

    def _array(self, key: Any) -> Any:
        values = as_array(self.data[key])
        return values if len(values) == self.n else values.repeat(self.n)


def no_such_column(name: str, known: tuple[str, ...]) -> str:
    """The message for a name that the data lack."""
    advice = suggest(name, known) or f" The columns are {listed(known, 8) or 'none'}."
    if name == OFFSET_COLUMN:
        advice = (
            " offset= was an array. Add the new rows' offsets under that name, or give it as text."
        )
    return f"The data have no column {name!r}.{advice}"


def is_scalar(value: object) -> bool:
    """Whether a user's object is one value, and not a column of them."""
    if isinstance(value, str | bytes) or not isinstance(value, Sized):
        return True
    return getattr(value, "ndim", 1) == 0  # an array of any library may have no axes


def _aligned(data: Mapping[Any, Any]) -> Mapping[Any, Any]:
    """Series in a dict, matched by label as pandas would match them."""
    series = {key: value for key, value in data.items() if isinstance(value, pd.Series)}
    if not series:
        return data
    index = next(iter(series.values())).index
    return {
        **data,
        **{key: align(value, index, f"Column {key!r}") for key, value in series.items()},
    }


def align(series: pd.Series, index: pd.Index, what: str) -> pd.Series:
    """`series` in the order of `index`."""
    if series.index.equals(index):
        return series
    if (
        not series.index.is_unique
        or (positions := series.index.get_indexer(index)).min(initial=0) < 0
    ):
        raise DataError(
            f"{what} is a Series whose index does not match that of the data. "
            "To match the rows by position, pass its .to_numpy()."
        )
    return series.iloc[positions]


def _common_length(data: Mapping[Any, Any]) -> int:
    lengths = {len(value): key for key, value in data.items() if not is_scalar(value)}
    if len(lengths) > 1:
        counts = ", ".join(f"{key!r} has {length:,}" for length, key in lengths.items())
        raise DataError(f"The columns must have one length, but {counts} values.")
    return next(iter(lengths), 1 if data else 0)


def as_array(values: Any) -> Any:
    """Any column, or a single value, as a numpy or pandas array."""
    if isinstance(values, pd.Series):
        return values.values if isinstance(values.dtype, np.dtype) else values.array
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), None, values.data)  # type: ignore[call-overload]
    if isinstance(values, np.ndarray):
        return np.atleast_1d(np.asarray(values))
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values
    if isinstance(values, pd.Index):
        return as_array(values.to_series())
    if _library(values) == "pyarrow" and hasattr(values, "to_pandas"):
        if _PLAIN_ARROW(str(getattr(values, "type", ""))) and not values.null_count:
            return values.to_numpy(zero_copy_only=False)  # several times quicker than by pandas
        return as_array(values.to_pandas())
    if _library(values) == "polars" and hasattr(values, "dtype"):
        return _from_polars(values)
    if isinstance(values, pd.DataFrame):
        return values.to_numpy()
    if isinstance(values, Mapping):
        values = values.values()
    return np.fromiter([values] if is_scalar(values) else values, dtype=object)


def _from_polars(series: Any) -> Any:
    """By way of numpy, since polars's own conversion to pandas needs pyarrow."""
    kind = type(series.dtype).__name__
    if kind in ("Enum", "Categorical"):
        if kind == "Enum":
            levels = series.dtype.categories.to_list()
        else:
            levels = sorted(series.drop_nulls().unique().to_list(), key=alphabetical)
        return pd.Categorical(series.cast(str).to_numpy(), categories=levels)
    if kind == "Datetime" and series.dtype.time_zone:
        return (
            pd.DatetimeIndex(series.to_numpy(), tz="UTC").tz_convert(series.dtype.time_zone).array
        )
    return series.to_numpy()


def snapshot_of_rows(given: Any) -> Any:
    """`weights` or `subset` as given, in memory that the caller's later edits do not reach."""
    return as_array(given).copy() if _library(given) in ("polars", "pyarrow") else copy(given)


def snapshot(data: Any) -> pd.DataFrame:
    """The data as a pandas frame that the caller's later edits do not reach."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=not _COPIES_ON_WRITE)
    frame = Frame(data)
    if isinstance(frame.data, pd.DataFrame):
        return frame.data
    columns = {}
    for name in frame.names:
        values = frame.column(name)
        if values.ndim > 1:
            values = values[:, 0] if values.shape[1:] == (1,) else as_array(list(values.copy()))
        columns[name] = values
    # polars and Arrow take a numpy array without copying it, so their columns too can change.
    copied = pd.DataFrame(columns, index=frame.index, copy=True).infer_objects()
    if index_columns := frame.index_columns:
        copied.attrs[_INDEX_COLUMNS] = list(index_columns)
    return copied
