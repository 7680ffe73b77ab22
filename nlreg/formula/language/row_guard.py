"""The test that a function from `env` treats each row alone.

One that looks across rows would learn again from each new data set, so that a prediction would
depend on the rows that came with it. It is tried on a few small batches of rows.
"""

from collections.abc import Callable

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.levels import MISSING, labels_of
from nlreg.errors import FormulaError, NlregError
from nlreg.formula.language.values import Logical, Value
from nlreg.records import Floats, Ints
from nlreg.terms.base import Basis

Evaluate = Callable[[list[Value]], Value]


def check_rows_are_independent(
    evaluate: Evaluate, arguments: list[Value], columns: list[int], result: Value
) -> None:
    """Refuse a function whose `result` for a row changes with the other rows.

    `columns` are the positions of the arguments that have a value for each row.
    """
    together = rows_of(result)
    sampled = np.arange(len(together))[:: len(together) // 12 + 1]
    # A function that caps outliers or recodes 999 changes only the extreme rows.
    extremes = {at: _extreme_rows(arguments[at]) for at in columns}
    for rows in (*np.array_split(sampled, 3), *extremes.values()):
        if len(rows):
            alone = rows_of(evaluate(_batch(arguments, columns, rows)))
            if not _same(alone, together[rows]):
                raise _refusal("a row")
    for at, rows in extremes.items():
        if len(rows) and _fills_from_other_rows(
            evaluate=evaluate, arguments=arguments, columns=columns, at=at, extremes=rows
        ):
            raise _refusal("a missing value")


def rows_of(value: Value) -> np.ndarray:
    """A value as an array of numbers or labels."""
    if isinstance(value, Factor):
        return labels_of(value)
    return np.asarray(value.values if isinstance(value, Logical | Basis) else value)


def _refusal(what: str) -> FormulaError:
    return FormulaError(
        f"The function's result for {what} depends on the other rows, so it could not be repeated "
        "for new data. Pass what it learns as an argument, as in f(x, mean(x)), or add its result "
        "to the data as a column."
    )


def _fills_from_other_rows(
    evaluate: Evaluate, arguments: list[Value], columns: list[int], at: int, extremes: Ints
) -> bool:
    """Whether a missing value of one argument gives one result among low values, another among
    high. The training rows may have no missing value, though new rows will."""
    results = []
    for row in extremes:
        batch = _batch(arguments, columns, np.full(3, extremes[0]))
        batch[at] = column = _take(arguments[at], np.full(3, row))
        if isinstance(column, Factor):
            column.codes[1] = MISSING
        else:
            rows_of(column)[1] = np.nan
        try:
            results.append(rows_of(evaluate(batch))[1:2])
        except NlregError:  # it takes no missing values, and so fills none
            return False
    return not _same(*results)


def _extreme_rows(column: Value) -> Ints:
    """The rows of the least and the greatest value, or none if every value is missing."""
    values: Floats
    if isinstance(column, Factor):
        values = np.where(column.codes < 0, np.nan, column.codes)
    else:
        values = rows_of(column)
        values = values[:, 0] if values.ndim > 1 else values
    if np.isnan(values).all():
        return np.empty(0, np.intp)
    return np.array([np.nanargmin(values), np.nanargmax(values)])


def _batch(arguments: list[Value], columns: list[int], rows: Ints) -> list[Value]:
    return [_take(each, rows) if at in columns else each for at, each in enumerate(arguments)]


def _take(column: Value, rows: Ints) -> Value:
    if isinstance(column, Logical):
        return Logical(column.values[rows])
    if isinstance(column, Basis):
        return type(column)(column.values[rows], column.names)
    assert isinstance(column, Factor | np.ndarray)
    return column[rows]


def _same(alone: np.ndarray, together: np.ndarray) -> bool:
    if alone.shape != together.shape:
        return False
    if alone.dtype == object or together.dtype == object:
        return all(a == b or b is None for a, b in zip(alone.flat, together.flat, strict=True))
    # Loose enough for a function that works in float32, with other rounding for other lengths.
    size = np.abs(together[np.isfinite(together)]).max(initial=0)
    return np.allclose(alone, together, rtol=0, atol=1e-6 * size, equal_nan=True)
