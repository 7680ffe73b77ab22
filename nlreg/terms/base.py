"""What a parametric term is, and the table in which formulas look one up.

A term is a function of training values and settings that returns a `Transform`: a record of what
was learned, which maps those values, or any others, to columns.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

from nlreg.data.columns import Column
from nlreg.errors import FormulaError
from nlreg.records import Floats

F = TypeVar("F", bound=Callable[..., Any])

MAX_COLUMNS = 10_000
MAX_CELLS = 1_000_000_000
MAX_DEGREE = 25


@dataclass(frozen=True)
class Basis:
    """Several columns, and the suffix that each adds to the term's label."""

    values: Floats
    names: tuple[str, ...]

    @classmethod
    def numbered(cls, values: Floats) -> Self:
        """Columns named 1, 2, ..., as R names a spline's."""
        return cls(values, tuple(map(str, range(1, values.shape[1] + 1))))


class Transform(Protocol):
    """A learned term. Each row of its result depends on that row of its input alone.

    A missing input gives a missing result.
    """

    @property
    def __call__(self) -> Callable[..., Column | Basis]: ...


@runtime_checkable
class HasKnots(Protocol):
    """A transform whose interior knots or breaks are reported in the summary."""

    @property
    def knots(self) -> Floats: ...


TERMS: dict[str, Callable[..., Transform]] = {}


def term(*names: str) -> Callable[[F], F]:
    """Let formulas call a function by these names.

    Its parameter `x` (and `*more`) receives float64 columns, with NaN for missing values. The
    others receive constants: a float, bool, str or None, or an array or a tuple of text for
    `c(...)`. R's `Boundary.knots` reaches a parameter spelt `boundary_knots`.
    """

    def register(function: F) -> F:
        TERMS.update(dict.fromkeys(names, function))
        return function

    return register


def check_size(rows: int, columns: int, what: str = "It") -> None:
    """Refuse a matrix past the limits, before any of it is allocated."""
    if columns > MAX_COLUMNS:
        raise FormulaError(
            f"{what} would have {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Use fewer terms, levels or knots."
        )
    if rows * columns > MAX_CELLS:
        raise FormulaError(
            f"{what} would have {rows:,} rows of {columns:,} columns, and the limit is "
            f"{MAX_CELLS:,} numbers. Use fewer columns or fewer rows at a time."
        )
