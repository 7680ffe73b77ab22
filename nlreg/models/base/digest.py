"""What a fit remembers of its training rows when it is saved without them: a few numbers."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from nlreg.errors import NlregError
from nlreg.numerics.threads import single_blas
from nlreg.records import record, require, within
from nlreg.records.types import Type, type_of

T = TypeVar("T")


class from_rows(cached_property[T]):
    """A cached property of a fit that reads the training rows, and that a digest keeps.

    Its name and its type are part of the saved format.
    """

    def __init__(self, function: Callable[[Any], T]) -> None:
        @single_blas()
        def value(fit: Any) -> T:
            if fit.digest is not None and function.__name__ in fit.digest:
                return fit.digest[function.__name__]
            return function(fit)

        super().__init__(value)
        self.__doc__, self.function = function.__doc__, function


@record("row_counts")
class RowCounts:
    """The rows that a fit did not use, and whether those that it did had weights.

    `sampled` is the size of the sample that stands for them, if they were not in memory.
    """

    incomplete: int
    left_out: int
    weighted: bool
    sampled: int = 0

    def validate(self) -> None:
        within(self, "incomplete", 0, 2**53)
        within(self, "left_out", 0, 2**53)
        within(self, "sampled", 0, 2**53)


def digest_types(kind: type) -> dict[str, Type]:
    """The `from_rows` properties of a kind of fit."""
    members = {name: each for base in reversed(kind.__mro__) for name, each in vars(base).items()}
    return {
        name: type_of(get_type_hints(member.function)["return"])
        for name, member in sorted(members.items())
        if isinstance(member, from_rows)
    }


def take_digest(fit: Any) -> dict[str, Any]:
    """Their values, less any that this fit refuses to give."""
    digest = {}
    for name in digest_types(type(fit)):
        with suppress(NlregError):
            digest[name] = getattr(fit, name)
    return digest


def check_digest(fit: Any) -> None:
    types = digest_types(type(fit))
    for name, value in fit.digest.items():
        require(name in types and types[name].admits(value), f"its digest's {name:.60} is wrong")
