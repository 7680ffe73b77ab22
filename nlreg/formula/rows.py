"""The arguments `weights` and `subset`: arrays, or expressions over the columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame, align, is_scalar
from nlreg.data.reading import check_finite, read_columns
from nlreg.data.table import Table
from nlreg.errors import DataError, NlregError, counted
from nlreg.formula.language.environment import Environment, value_from
from nlreg.formula.language.evaluate import Scope, error_in
from nlreg.formula.language.parser import parse_expression
from nlreg.formula.language.syntax import Name, names_in
from nlreg.formula.language.values import Logical, Value, numbers
from nlreg.records import Bools, Floats, Ints


def chosen_rows(
    frame: Frame, subset: Any, weights: Any, env: Mapping[str, Any]
) -> tuple[Ints | None, Floats | None]:
    """The rows within `subset` whose weight is not zero (None for all), and their weights."""
    if not frame.n:
        raise DataError("The data have no rows.")
    rows = None if subset is None else _subset_rows(subset, frame, env)
    if rows is not None and not len(rows):
        raise DataError(f"{_described('subset', subset)} leaves no rows.")
    if weights is None:
        return rows, None
    values = _read_weights(weights, frame, env, rows)
    if values.all():
        return rows, values
    if not len(kept := np.flatnonzero(values)):
        raise DataError(f"{_described('weights', weights)} is zero in every row.")
    return kept if rows is None else rows[kept], values[kept]


def new_weights(data: Any, weights: str, env: Mapping[str, Any]) -> Floats | None:
    """The expression `weights` in each row of new data; None if they lack a column of it."""
    frame = Frame(data)
    if weights not in frame.positions:
        try:
            Environment(weights, frame.positions, env).resolve(parse_expression(weights))
        except NlregError:
            return None
    return _read_weights(weights, frame, env, None)


def read_numbers(argument: str, given: Any, frame: Frame, env: Mapping[str, Any]) -> Floats:
    """An array or an expression, as a number for each row."""
    what = _described(argument, given)
    values = as_numbers(what, _evaluate(argument, given, frame, env))
    return _one_for_each_row(what, values, frame.n)


def read_flags(argument: str, given: Any, frame: Frame, env: Mapping[str, Any]) -> Bools:
    values = read_numbers(argument, given, frame, env)
    if not np.isin(values, (0, 1)).all():
        raise DataError(f"{_described(argument, given)} must be True or False in every row.")
    return values == 1


def _evaluate(argument: str, given: Any, frame: Frame, env: Mapping[str, Any]) -> Value:
    if isinstance(given, pd.Series) and isinstance(frame.data, pd.DataFrame):
        given = align(given, frame.index, argument)
    if not isinstance(given, str):
        if is_scalar(given):
            raise NlregError(
                f"{argument} must be an array with a value for each row, or an expression over "
                f"the columns as text, not {given!r:.60}."
            )
        return value_from(argument, given)
    environment = Environment(given, frame.positions, env)
    node = environment.resolve(Name(given) if given in frame.positions else parse_expression(given))
    found = read_columns(frame, names_in(node))
    table = Table({variable.name: column for variable, column in found}, frame.n)
    scope = Scope(table, {variable.name: variable for variable, _ in found}, environment.functions)
    with np.errstate(all="ignore"):
        return scope.learn(node)[1]


def as_numbers(what: str, value: Value) -> Floats:
    try:
        return np.asarray(numbers(value))
    except NlregError as error:
        raise error_in(what, error) from None


def _one_for_each_row(what: str, values: Floats, n: int) -> Floats:
    if values.ndim == 0:
        return np.full(n, values)
    if len(values) != n:
        raise DataError(f"{what} has {len(values):,} values, but the data have {n:,} rows.")
    return values


def _described(argument: str, given: Any) -> str:
    return f"{argument}={given!r:.80}" if isinstance(given, str) else argument


def _subset_rows(subset: Any, frame: Frame, env: Mapping[str, Any]) -> Ints:
    """The positions that `subset` chooses: where it is true, or the positions or labels in it."""
    what = _described("subset", subset)
    if isinstance(subset, pd.Index) and subset.dtype != bool:
        return np.flatnonzero(frame.index.isin(subset))
    if isinstance(subset, pd.Series) and subset.dtype.kind in "iu" and (subset > 1).any():
        subset = subset.to_numpy()  # positions, whose own index means nothing
    value = _evaluate("subset", subset, frame, env)
    values = as_numbers(what, value)
    # With one or two rows, 0 and 1 are taken for positions.
    zero_one = values.shape == (frame.n,) and frame.n > 2 and is_zero_or_one(values)
    if isinstance(value, Logical) or zero_one:
        return np.flatnonzero(_one_for_each_row(what, values, frame.n) == 1)
    if isinstance(subset, str):
        raise DataError(f"{what} must be a condition, such as 'age > 30'.")
    if not ((values >= 0) & (values < frame.n) & (values == np.floor(values))).all():
        raise DataError(
            f"subset must be True or False for each row, or row positions from 0 to {frame.n - 1}."
        )
    return values.astype(np.intp)


def is_zero_or_one(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _read_weights(weights: Any, frame: Frame, env: Mapping[str, Any], rows: Ints | None) -> Floats:
    """The weights of these rows (None for all), with NaN where one is missing."""
    what, values = _described("weights", weights), read_numbers("weights", weights, frame, env)
    values = np.ascontiguousarray(values if rows is None else values[rows])
    check_weights(what, values)
    return values


def check_weights(what: str, values: Floats) -> None:
    check_finite(what, values)
    if negative := int((values < 0).sum()):
        raise DataError(
            f"{what} is negative in {counted(negative, 'row')} (as low as "
            f"{np.nanmin(values):g}). Weights must be zero or more."
        )
