"""The user's variables, free of pandas."""

import re
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.levels import MISSING, labels_of
from nlreg.records import Bools, Ints, record, require

# Sums of squares of larger numbers overflow, and no measurement is this large.
LARGEST = 1e100
MAX_WIDTH = 100_000
# pandas would take a zone such as "dateutil/..." as the path of a file to read.
ZONE = r"(?!dateutil)\w[\w+:/-]*"


@record("variable")
class Variable:
    """A column of the user's data, as it was in training."""

    name: str
    kind: str  # "number", "logical", "factor" or "date"
    levels: tuple[str, ...] = ()  # those in the rows used
    ordered: bool = False
    categories: tuple[str, ...] = ()  # all that a categorical declared; none for text
    timezone: str = ""
    grouping: bool = False  # a number or date that the formula turns into levels
    width: int = 0  # the columns of a matrix
    is_positions: bool = False  # a matrix whose rows are all the same, as of lags or wavelengths

    def validate(self) -> None:
        require(self.kind in ("number", "logical", "factor", "date"), "the kind is unknown")
        require(re.fullmatch(f"|{ZONE}", self.timezone), "the time zone is unknown")
        require(0 <= self.width <= MAX_WIDTH, "the width is out of range")
        require(not self.width or self.kind == "number", "a matrix is not of numbers")
        if self.timezone:
            self.display(np.zeros(0))
        if self.categories:
            require(set(self.levels) <= set(self.categories), "a level is no category")

    def display(self, column: Column) -> Any:
        """A column in the user's terms: labels, bools, datetimes or the rows of a matrix."""
        if isinstance(column, Factor):
            return labels_of(column)
        if column.ndim == 2:
            return np.fromiter(column.copy(), object, len(column))
        if self.kind == "logical":
            missing = np.isnan(column)
            return np.where(missing, np.array(None), column == 1) if missing.any() else column == 1
        if self.kind == "date":
            # Days hold a present-day instant to within a microsecond, so round above that.
            dates = pd.DatetimeIndex(np.rint(column * 86_400_000).astype("datetime64[ms]"))
            return dates.tz_localize("UTC").tz_convert(self.timezone) if self.timezone else dates
        return column


@record("table")
class Table:
    """Columns by name. A logical is 0, 1 or NaN, and a date is days since 1970.

    A matrix variable has two axes. If it has one, a design gives that value to all its columns.

    In a table of `held_out` rows, a level that training lacked counts as the commonest level.
    """

    columns: dict[str, Column]
    n: int
    held_out: bool = False

    @classmethod
    def all_missing(cls, variables: tuple[Variable, ...], n: int) -> "Table":
        """Rows in which every value is missing."""
        codes, numbers = np.full(n, MISSING, np.int32), np.full(n, np.nan)
        columns: dict[str, Column] = {
            each.name: Factor(codes, each.levels) if each.kind == "factor" else numbers
            for each in variables
        }
        columns |= {x.name: np.full((n, x.width), np.nan) for x in variables if x.width}
        return cls(columns, n)

    def validate_against(self, variables: tuple[Variable, ...]) -> None:
        """Check that it has these variables, in their levels."""
        require(self.columns.keys() == {v.name for v in variables}, "the rows have other columns")
        for variable in variables:
            column = self.columns[variable.name]
            levels = column.levels if isinstance(column, Factor) else None
            wanted = variable.levels if variable.kind == "factor" else None
            require(levels == wanted, f"the column {variable.name!r} is not of its kind")
            width = np.shape(column.codes if isinstance(column, Factor) else column)[1:] or (0,)
            require(width == (variable.width,), f"the column {variable.name!r} has the wrong width")
            if variable.kind == "logical":
                values = np.nan_to_num(np.asarray(column))
                require(
                    np.isin(values, (0, 1)).all(), f"the column {variable.name!r} is not logical"
                )

    def validate(self) -> None:
        require(self.n >= 0, "the number of rows is negative")
        for name, column in self.columns.items():
            values = column.codes if isinstance(column, Factor) else column
            require(values.shape[:1] == (self.n,), f"the column {name!r} has the wrong length")
            require(not np.isinf(values).any(), f"the column {name!r} is infinite")

    def take(self, rows: Ints | Bools | slice) -> "Table":
        """These rows."""
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.n))
        given = np.asarray(rows)
        at = np.flatnonzero(given) if given.dtype == bool else given.astype(np.intp, copy=False)
        columns = {name: column[at] for name, column in self.columns.items()}
        return Table(columns, len(at), self.held_out)

    def view(self, rows: slice) -> "Table":
        """A run of rows, sharing this table's memory."""
        columns = {name: column[rows] for name, column in self.columns.items()}
        return Table(columns, len(range(self.n)[rows]), self.held_out)

    def replace(self, name: str, column: Column) -> "Table":
        """The same table with one column changed; the others are shared."""
        return Table({**self.columns, name: column}, self.n, self.held_out)


def missing_rows(column: Column) -> Bools | None:
    """The rows of a column or matrix that have a missing value, or None if none has."""
    if isinstance(column, Factor):
        missing = column.codes < 0
    elif all_finite(column):
        return None
    else:
        missing = np.asarray(np.isnan(column).any(axis=tuple(range(1, column.ndim))))
    return missing if missing.any() else None


def all_finite(values: np.ndarray) -> bool:
    """Whether no value is NaN, or larger than `LARGEST`."""
    # One BLAS pass with no temporary array settles nearly every case.
    return bool(np.vdot(values, values) < LARGEST**2 or (np.abs(values) <= LARGEST).all())
