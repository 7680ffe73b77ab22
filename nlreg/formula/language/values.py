"""The values of R expressions, and the conversions between them.

Numbers are float64 with NaN for NA. A single constant has no axis, and c(...) has one, which is
how `knots=3` differs from `knots=c(3)`.
"""

from dataclasses import dataclass

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.levels import (
    Text,
    factor_from_numbers,
    labels_of,
    listed,
    text_from,
)
from nlreg.data.numeric_text import numbers_as_text
from nlreg.errors import DataError, FormulaError
from nlreg.formula.language.syntax import Plain
from nlreg.records import Floats
from nlreg.terms.base import Basis
from nlreg.terms.lists import SettingList


@dataclass(frozen=True)
class Logical:
    """R's three-valued logic: 1 for TRUE, 0 for FALSE and NaN for NA."""

    values: Floats


class Matrix(Basis):
    """A matrix column of the data, or what is computed from one."""


Value = Floats | Logical | Factor | Basis | SettingList | None


def logical(holds: object, unknown: object = False) -> Logical:
    """TRUE where `holds`, and NA where `unknown`."""
    return Logical(np.where(np.asarray(unknown), np.nan, np.asarray(holds, dtype=np.float64)))


def numbers(value: Value) -> Floats:
    """`value` as numbers. A logical is 0 or 1; text is refused."""
    if isinstance(value, Logical):
        return value.values
    if isinstance(value, Basis):
        if value.values.shape[1] > 1:
            raise FormulaError("It needs one column of numbers, and was given several.")
        return value.values[:, 0]
    if isinstance(value, Factor):
        if reason := numbers_as_text(value):
            raise DataError(f"It needs numbers, but its variable {reason}. Convert it to numbers.")
        raise DataError(f"It needs numbers, and was given text such as {listed(value.levels, 3)}.")
    if value is None or isinstance(value, SettingList):
        raise FormulaError(f"It needs numbers, and was given {'a list' if value else 'NULL'}.")
    return value


def as_factor(value: Value) -> Factor:
    """`value` as a factor, with the levels that R's factor() would give it."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, Logical):
        codes = np.where(np.isnan(value.values), -1, value.values).astype(np.int32)
        return Factor(codes, ("FALSE", "TRUE"))
    return factor_from_numbers(numbers(value))


def is_missing(value: Value) -> np.ndarray:
    """Where `value` is NA."""
    return value.codes < 0 if isinstance(value, Factor) else np.isnan(numbers(value))


def from_plain(plain: Plain) -> Value:
    """A stored constant as a value."""
    if plain is None or isinstance(plain, SettingList):
        return plain
    if isinstance(plain, str):
        return Text(np.array(0, dtype=np.int32), (plain,))
    if isinstance(plain, tuple):
        return text_from(np.arange(len(plain), dtype=np.int32), plain)
    array = np.asarray(plain)
    return Logical(array.astype(np.float64)) if array.dtype == bool else array


def to_plain(value: Value) -> Plain:
    """A constant value as it is stored, and as terms receive it."""
    if value is None or isinstance(value, SettingList):
        return value
    if isinstance(value, Factor):
        if value.codes.ndim == 0:
            return value.levels[int(value.codes)] if value.codes >= 0 else np.nan
        return tuple(labels_of(value))
    array = np.asarray(numbers(value))
    if isinstance(value, Logical) and not np.isnan(array).any():
        array = array.astype(bool)
    return array.item() if array.ndim == 0 else array


def length(plain: Plain) -> int:
    """How many elements a constant has."""
    if plain is None:
        return 0
    return len(plain) if isinstance(plain, tuple | np.ndarray) else 1
