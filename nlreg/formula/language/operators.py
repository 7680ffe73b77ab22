"""R's operators on values: float64 arithmetic, comparison and three-valued logic."""

import operator
from collections.abc import Callable

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.levels import (
    UNSEEN,
    Text,
    alphabetical,
    codes_in,
    labels_of,
    listed,
    number_in,
)
from nlreg.data.numeric_text import numbers_as_text
from nlreg.errors import DataError, FormulaError
from nlreg.formula.language.values import Logical, Value, as_factor, is_missing, logical, numbers
from nlreg.records import Floats

MAX_SEQUENCE = 100_000

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Floats, Floats], Floats]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    # numpy's power has fast paths, for squares among others, only for a Python number.
    "^": lambda base, power: base ** (power if np.ndim(power) else float(power)),
    "%%": np.mod,
    "%/%": np.floor_divide,
}


def binary(sign: str, left: Value, right: Value) -> Value:
    """left `sign` right."""
    if sign in _COMPARISONS:
        if isinstance(left, Factor) or isinstance(right, Factor):
            a, b = _comparable(left, right, sign in ("==", "!="))
        else:
            a, b = numbers(left), numbers(right)
        return logical(_COMPARISONS[sign](a, b), np.isnan(a) | np.isnan(b))
    if sign == "%in%":
        return _member(left, right)
    a, b = numbers(left), numbers(right)
    if sign == ":":
        return sequence(a, b, np.array(1.0 if np.all(a <= b) else -1.0))
    if sign in ("&", "|"):
        unknown = np.isnan(a) | np.isnan(b)
        if sign == "&":
            false = (a == 0) | (b == 0)
            return logical(~false, unknown & ~false)
        true = (np.abs(a) > 0) | (np.abs(b) > 0)
        return logical(true, unknown & ~true)
    return _ARITHMETIC[sign](a, b)


def sequence(start: Floats, stop: Floats, by: Floats) -> Floats:
    """start, start + by, ... as far as stop."""
    if not start.size == stop.size == by.size == 1:
        raise FormulaError("The two ends of a sequence must be single numbers.")
    steps = 0.0 if start == stop else ((stop - start) / by).item()
    if not 0 <= steps < MAX_SEQUENCE:
        raise FormulaError(f"A sequence must reach its end within {MAX_SEQUENCE:,} steps.")
    return start.item() + by.item() * np.arange(int(steps + 1e-10) + 1)


def days_in(label: str) -> float:
    """The days since 1970 of an ISO date or time, or NaN."""
    try:
        if label[4:5] in ("-", "/") and not label.endswith("Z") and "+" not in label:
            date = np.datetime64(label.replace("/", "-")[:26])
            return float((date - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    except (ValueError, OverflowError):
        pass
    return np.nan


def per_level(factor: Factor, values: list[float]) -> Floats:
    """The value of each row's level."""
    return np.array([*values, np.nan])[factor.codes]


def _spelt_numbers(text: Factor) -> Floats | None:
    """The numbers, or else the dates, that constant text spells."""
    for read in (number_in, days_in):
        values = [read(level) for level in text.levels]
        if not np.isnan(values).any():
            return per_level(text, values)
    return None


def _comparable(left: Value, right: Value, equality: bool) -> tuple[Floats, Floats]:
    """Two values, at least one of them text, as numbers that compare as they do."""
    if not isinstance(left, Factor):
        return _comparable(right, left, equality)[::-1]
    if not isinstance(right, Factor):
        if left.codes.ndim == 0 and (spelt := _spelt_numbers(left)) is not None:
            return spelt, numbers(right)
        if isinstance(left, Text) and not equality and (reason := numbers_as_text(left)):
            raise DataError(f"It compares a number with a variable that {reason}. Convert it.")
        if left.codes.ndim == 0 and not isinstance(right, Logical):
            raise DataError(
                f"It compares numbers with {listed(left.levels)}, which is neither a number nor "
                "a date such as '2020-01-31'."
            )
        if not equality and not left.ordered:
            raise DataError(f"It compares a number with text such as {listed(left.levels, 3)}.")
        right = as_factor(right)
    ranked = [side.levels for side in (left, right) if side.ordered and not equality]
    order = ranked[0] if ranked else sorted({*left.levels, *right.levels}, key=alphabetical)
    a, b = codes_in(left, order), codes_in(right, order)
    for side, codes in ((left, a), (right, b)):
        if np.any(codes == UNSEEN):
            odd = [level for level in side.levels if level not in order]
            raise DataError(f"{listed(odd)} is not among the ordered levels {listed(order, 8)}.")
    return np.where(a < 0, np.nan, a), np.where(b < 0, np.nan, b)


def _member(left: Value, right: Value) -> Logical:
    """R's %in%, which is never NA: a missing value is in a set only if NA is."""
    if right is None:
        return logical(np.zeros_like(is_missing(left)))
    if isinstance(right, Factor) and not isinstance(left, Factor):
        spelt = _spelt_numbers(right)
        right = right if spelt is None else spelt
    if isinstance(left, Factor) or isinstance(right, Factor):
        factor, members = as_factor(left), set(labels_of(as_factor(right)))
        found = per_level(factor, [level in members for level in factor.levels]) == 1
    else:
        found = np.isin(numbers(left), numbers(right))
    return logical(found | (is_missing(left) & is_missing(right).any()))
