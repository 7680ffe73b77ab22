"""From the user's columns, of whatever dtype, to numbers and factors."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import timezone, tzinfo
from itertools import compress
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.frames import Frame
from nlreg.data.levels import (
    UNSEEN,
    check_level_count,
    codes_in,
    factor_from_numbers,
    label_of,
    labels_of,
    listed,
    number_in,
    respelt,
    text_from,
    unseen_error,
)
from nlreg.data.matrices import as_numbers, holds_lists, stacked
from nlreg.data.table import LARGEST, MAX_WIDTH, Table, Variable, all_finite
from nlreg.errors import DataError, counted
from nlreg.records import Floats

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_PLURALS = {"number": "numbers", "logical": "booleans", "date": "dates"}
# pandas takes several microseconds to hand over a column, so many short ones are read at once.
_BULK_COLUMNS, _BULK_ROWS = 12, 20_000


def read_columns(frame: Frame, names: Sequence[str]) -> list[tuple[Variable, Column]]:
    """The named columns, each with what kind of variable it is."""
    numbers = _read_numbers_at_once(frame, names)
    return [
        (Variable(name, "number"), numbers[name])
        if name in numbers
        else read_column(name, frame.column(name))
        for name in names
    ]


def numeric_names(frame: Frame) -> tuple[str, ...]:
    """The columns that have one number in each row."""
    names = []
    for name in frame.names:
        with suppress(DataError):  # what cannot be read is no number
            variable, _ = read_column(name, values := frame.column(name))
            is_untyped = values.dtype == object and pd.isna(values).all()
            if variable.kind == "number" and not (variable.width or is_untyped):
                names.append(name)
    return tuple(names)


def _read_numbers_at_once(frame: Frame, names: Sequence[str]) -> dict[str, Floats]:
    """The finite numeric columns among `names`, and perhaps others; none if few or long."""
    if len(names) < _BULK_COLUMNS or frame.n > _BULK_ROWS or type(frame.data) is not pd.DataFrame:
        return {}
    dtypes = frame.data.dtypes.tolist()
    plain = [isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in dtypes]
    positions = {name: at for name in names if plain[at := frame.position(name)]}
    data, found = frame.data, frame.names
    if not (all(plain) and 2 * len(positions) > len(plain)):  # picking costs more than converting
        data, found = data.take(list(positions.values()), axis=1), tuple(positions)
    block = np.array(data.to_numpy(np.float64).T, order="C")
    # A column with a missing or infinite value is left to `read_column` and its checks.
    with np.errstate(over="ignore"):
        finite = (np.vecdot(block, block) < LARGEST**2).tolist()
    return dict(compress(zip(found, block, strict=True), finite))


def read_column(name: str, values: Any) -> tuple[Variable, Column]:
    """A numpy or pandas array as a column in memory of its own."""
    if values.ndim != 1:
        if values.shape[1:] != (1,):
            return _matrix(name, as_numbers(name, values))
        values = values[:, 0]
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return _categorical(name, values)
    if isinstance(dtype, pd.PeriodDtype):
        return _dates(name, values.to_timestamp())
    if dtype.kind in "fiub":
        variable = Variable(name, "logical" if dtype.kind == "b" else "number")
        if isinstance(values, np.ndarray):
            return variable, values.astype(np.float64)
        return variable, np.array(values.to_numpy(np.float64, na_value=np.nan))
    if dtype.kind == "M":
        return _dates(name, values)
    if dtype.kind == "m":
        days = pd.TimedeltaIndex(values).to_numpy() / np.timedelta64(1, "D")
        return Variable(name, "number"), days
    if isinstance(dtype, pd.StringDtype) or dtype.kind in "UST":
        return _text(name, values)
    if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "ordered"):
        return _categorical(name, values.__arrow_array__().to_pandas().array)
    return _objects(name, np.asarray(values, dtype=object))


def _objects(name: str, values: np.ndarray) -> tuple[Variable, Column]:
    """Python objects, by what they turn out to be."""
    missing = pd.isna(values)
    if holds_lists(values[~missing]):
        return _matrix(name, stacked(name, values, missing))
    found = pd.api.types.infer_dtype(values[~missing])
    try:
        if found in _NUMBERS or found == "boolean":
            numbers = np.where(missing, np.nan, values).astype(np.float64)
            return Variable(name, "logical" if found == "boolean" else "number"), numbers
        if found in ("date", "datetime", "datetime64"):
            return _dates(name, pd.to_datetime(values))
        if found in ("timedelta", "timedelta64"):
            return read_column(name, pd.to_timedelta(values).to_numpy())
        if found != "complex":
            return _text(name, values)
    except DataError:
        raise
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(
        f"Column {name!r} holds values such as {values[~missing][0]!r:.60} that cannot be read as "
        "numbers, text, booleans or dates of one time zone. Convert it or leave it out."
    )


def _matrix(name: str, matrix: Floats) -> tuple[Variable, Column]:
    if (width := matrix.shape[1]) == 1:
        return Variable(name, "number"), matrix[:, 0].copy()
    if width > MAX_WIDTH:
        raise DataError(f"Column {name!r} has {width:,} columns, and the limit is {MAX_WIDTH:,}.")
    lowest, highest = (each.reduce(matrix, initial=np.nan) for each in (np.fmin, np.fmax))
    is_positions = np.array_equal(lowest, highest)
    return Variable(name, "number", width=width, is_positions=is_positions), matrix


def _text(name: str, values: Any) -> tuple[Variable, Column]:
    codes, distinct = pd.factorize(values) if isinstance(values, np.ndarray) else values.factorize()
    check_level_count(len(distinct), f"Column {name!r}")
    text = text_from(codes.astype(np.int32), [label_of(value) for value in distinct.tolist()])
    return Variable(name, "factor", text.levels), Factor(text.codes, text.levels)


def _categorical(name: str, values: pd.Categorical) -> tuple[Variable, Column]:
    if len(values.categories) > max(len(values), 1000):
        values = values.remove_unused_categories()
    check_level_count(len(values.categories), f"Column {name!r}")
    labels = tuple(label_of(value) for value in values.categories.tolist())
    levels, ordered = tuple(dict.fromkeys(labels)), bool(values.ordered)
    codes = codes_in(Factor(values.codes.astype(np.int32), labels), levels)
    return Variable(
        name=name, kind="factor", levels=levels, ordered=ordered, categories=levels
    ), Factor(codes, levels, ordered)


def _dates(name: str, values: Any) -> tuple[Variable, Column]:
    if isinstance(values.dtype, pd.ArrowDtype):
        values = values.__arrow_array__().to_pandas(date_as_object=False)
    dates, zone = pd.DatetimeIndex(values), ""
    if dates.tz is not None:
        dates, zone = dates.tz_convert(None), zone_name(dates.tz)
    days = (dates.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    return Variable(name, "date", timezone=zone), days


def zone_name(zone: tzinfo) -> str:
    """A name by which pandas finds a time zone again, or "UTC" if it has none."""
    if isinstance(zone, ZoneInfo | timezone):
        return str(zone)
    return getattr(zone, "zone", "UTC")  # pytz's zones have this name, and dateutil's have none


def check_finite(what: str, values: np.ndarray, advice: str = "") -> None:
    """Refuse values that are infinite or beyond `LARGEST`."""
    if all_finite(values):
        return
    infinite = (np.abs(values) > LARGEST).reshape(len(values), -1).any(axis=1)
    if count := int(infinite.sum()):
        size = "infinite" if np.isinf(values).any() else f"beyond the limit of ±{LARGEST:g}"
        advice = advice or "Remove such rows, or set the values to NaN to treat them as missing."
        raise DataError(f"{what} is {size} in {counted(count, 'row')}. {advice}")


def read_like(frame: Frame, variables: Sequence[Variable], open_text: Collection[str]) -> Table:
    """New data in the kinds and levels of training. Columns in `open_text` may hold any text."""
    columns: dict[str, Column] = {}
    numbers = _read_numbers_at_once(frame, [each.name for each in variables])
    for trained in variables:
        if trained.kind == "number" and trained.name in numbers and not trained.width:
            columns[trained.name] = numbers[trained.name]
            continue
        variable, column = read_column(trained.name, frame.column(trained.name))
        if variable.width and not trained.width:
            raise DataError(
                f"Column {trained.name!r} had one value in each row in training, but now has "
                f"{variable.width:,}."
            )
        if trained.kind == "factor":
            column = _as_factor(variable, column)
            if trained.name not in open_text:
                column = _in_training_levels(trained, column)
        elif variable.kind != trained.kind or variable.timezone != trained.timezone:
            column = _convert(trained, variable, column)
        if not isinstance(column, Factor) and not all_finite(column):
            check_finite(f"Column {trained.name!r}", column)
        # As in mgcv, a vector in place of a matrix is a matrix of one column.
        columns[trained.name] = column[:, None] if trained.width and not variable.width else column
    return Table(columns, frame.n)


def _as_factor(variable: Variable, column: Column) -> Factor:
    if isinstance(column, Factor):
        return column
    factor = factor_from_numbers(column)
    if variable.kind == "number":
        return factor
    values = variable.display(np.array([float(level) for level in factor.levels]))
    return Factor(factor.codes, tuple(map(label_of, values)))


def _in_training_levels(trained: Variable, factor: Factor) -> Factor:
    labels = tuple(respelt(factor.levels, trained.levels))
    codes = codes_in(Factor(factor.codes, labels), trained.levels)
    if codes.min(initial=0) == UNSEEN:
        unseen = [factor.levels[code] for code in np.unique(factor.codes[codes == UNSEEN])]
        raise unseen_error(f"Column {trained.name!r}", unseen, trained.levels)
    return Factor(codes, trained.levels, trained.ordered)


def _convert(trained: Variable, variable: Variable, column: Column) -> Floats:
    """A column of another kind than in training, where that cannot be misread."""
    name = trained.name
    if isinstance(column, Factor):
        if trained.kind == "date":
            with suppress(ValueError):
                variable, days = _dates(name, pd.to_datetime(labels_of(column), format="ISO8601"))
                return _convert(trained, variable, days)
        used = np.unique(column.codes[column.codes >= 0])
        if not len(used):
            return np.full(len(column), np.nan)
        odd = [column.levels[code] for code in used if np.isnan(number_in(column.levels[code]))]
        found = f"text such as {listed(odd or [column.levels[used[0]]], 3)}"
    elif trained.kind == variable.kind == "date":
        if variable.timezone and not trained.timezone:
            raise DataError(
                f"Column {name!r} had no time zone in training, but now has {variable.timezone}. "
                "Remove it with .dt.tz_localize(None)."
            )
        return column if variable.timezone else _localized(trained, variable, column)
    elif (
        np.isnan(column).all()
        or (trained.kind, variable.kind) == ("number", "logical")
        or (trained.kind == "logical" and np.isin(column[~np.isnan(column)], (0, 1)).all())
    ):
        return column
    else:
        found = _PLURALS[variable.kind]
    raise DataError(
        f"Column {name!r} held {_PLURALS[trained.kind]} in training, but now holds {found}. "
        "Convert it."
    )


def _localized(trained: Variable, variable: Variable, days: Floats) -> Floats:
    """Times without a zone, read on the clock of the training data."""
    if not trained.timezone:
        return days
    dates = variable.display(days).tz_localize(
        trained.timezone, ambiguous=np.ones(len(days), bool), nonexistent="shift_forward"
    )
    return np.asarray(_dates(trained.name, dates)[1])
