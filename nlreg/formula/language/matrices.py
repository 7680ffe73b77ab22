"""Matrix columns in expressions, where R's arithmetic and functions apply to each entry."""

from collections.abc import Callable, Sequence

import numpy as np

from nlreg.data.columns import Factor
from nlreg.errors import DataError, FormulaError
from nlreg.formula.language.registry import function
from nlreg.formula.language.values import Logical, Matrix, Value, numbers
from nlreg.terms.base import Basis

# These take a matrix as a whole.
OF_WHOLE_ROWS = ("cbind", "rowSums", "rowMeans", "offset")


def entrywise(apply: Callable[..., Value], values: Sequence[Value]) -> Value:
    """`apply` of the values. Beside a matrix, a row's one value goes with each of its entries."""
    shapes = {each.values.shape for each in values if isinstance(each, Matrix)}
    if not shapes:
        return apply(*values)
    rows, width = max(shapes)
    if len(shapes - {(rows, 1)}) > 1:
        widths = " and ".join(str(shape[1]) for shape in sorted(shapes))
        raise DataError(
            f"Matrices of {widths} columns are combined. Give them the same number of columns."
        )
    found = apply(*(_entries(each, rows, width) for each in values))
    if isinstance(found, Factor):
        raise FormulaError("It makes a matrix of text or levels, and only numbers are offered.")
    return Matrix.numbered(numbers(found).reshape(rows, width))


def _entries(value: Value, rows: int, width: int) -> Value:
    if isinstance(value, Matrix):
        return np.broadcast_to(value.values, (rows, width)).ravel()
    each_row = np.repeat(np.arange(rows), width)
    if isinstance(value, Factor) and value.codes.shape == (rows,):
        return type(value)(value.codes[each_row], value.levels, value.ordered)
    if isinstance(value, Logical) and value.values.shape == (rows,):
        return Logical(value.values[each_row])
    return value[each_row] if isinstance(value, np.ndarray) and value.shape == (rows,) else value


def _several_columns(x: Value) -> np.ndarray:
    if not isinstance(x, Basis):
        raise FormulaError("It needs a matrix column, or cbind() of several columns.")
    return x.values


@function("rowwise", "rowSums")
def _row_sums(x: Value) -> Value:
    return _several_columns(x).sum(axis=1)


@function("rowwise", "rowMeans")
def _row_means(x: Value) -> Value:
    return _several_columns(x).mean(axis=1)
