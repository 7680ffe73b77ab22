"""Checks on the constant arguments of terms."""

import math

import numpy as np

from nlreg.errors import FormulaError, check_count, check_flag, check_number
from nlreg.records import Floats
from nlreg.terms.base import MAX_COLUMNS


def single(value: object) -> object:
    """A vector of one element as that element, since R makes no difference between them."""
    if isinstance(value, np.ndarray) and value.size == 1:
        return value.item()
    return value[0] if isinstance(value, tuple) and len(value) == 1 else value


def count(name: str, value: object, least: int = 1, most: float = MAX_COLUMNS) -> int:
    """The setting `name` as a whole number."""
    return check_count(name, single(value), least=least, most=most)


def number(name: str, value: object, above: float = -math.inf) -> float:
    """The setting `name` as a finite number."""
    return check_number(name, single(value), above=above)


def flag(name: str, value: object) -> bool:
    """The setting `name` as a bool."""
    return check_flag(name, single(value))


def positions(name: str, value: object, *, finite: bool = True) -> Floats:
    """The setting `name` as sorted places on the axis of x."""
    if not isinstance(value, float | np.ndarray):
        raise FormulaError(f"{name} must be numbers, such as c(25, 40), not {value!r}.")
    places = np.sort(np.array(value, dtype=np.float64, ndmin=1))
    if np.isnan(places).any() or (finite and np.isinf(places).any()):
        raise FormulaError(f"{name} must be finite numbers, not {places.tolist()}.")
    return places
