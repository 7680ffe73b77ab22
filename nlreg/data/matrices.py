"""Matrix columns: a 2-D array, or a column that holds a list of numbers in each row."""

from itertools import repeat
from operator import length_hint
from typing import Any

import numpy as np
import pandas as pd

from nlreg.errors import DataError
from nlreg.records import Floats


def holds_lists(values: np.ndarray) -> bool:
    """Whether the first of these objects is a row of a matrix."""
    return len(values) > 0 and isinstance(values[0], list | tuple | np.ndarray)


def stacked(name: str, cells: np.ndarray, missing: np.ndarray) -> Floats:
    """The lists as the rows of a matrix. A cell that is `missing` gives a row of NaN."""
    present = cells[~missing].tolist()
    lengths = set(map(length_hint, present, repeat(1)))
    if len(lengths) > 1:
        raise DataError(
            f"Column {name!r} holds lists of {min(lengths)} to {max(lengths)} values. A matrix "
            "column needs as many in each row: pad them, and give the padding a by= weight of 0."
        )
    rows = as_numbers(name, present)
    matrix = np.full((len(cells), rows.shape[1]), np.nan)
    matrix[~missing] = rows
    return matrix


def as_numbers(name: str, rows: Any) -> Floats:
    """A matrix of numbers or booleans as float64, in memory of its own."""
    try:
        matrix = np.asarray(rows)
        if matrix.dtype == object:
            matrix = np.array(np.where(pd.isna(matrix), np.nan, matrix).tolist())
    except ValueError:
        matrix = np.empty(0)
    if matrix.dtype.kind not in "fiub" or matrix.ndim != 2 or not matrix.shape[1]:
        raise DataError(
            f"Column {name!r} has several values in each row, so it must be a matrix of numbers. "
            "Matrices of text or dates, and arrays of more axes, are not offered. For rows that "
            "belong to several levels, give a matrix with a column of weights for each level."
        )
    return np.array(matrix, np.float64, order="C")
