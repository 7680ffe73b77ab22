"""The values of bs=: what each must provide, and the table in which smooths look one up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeGuard, TypeVar

from nlreg.records import Floats
from nlreg.terms.smooth.space import Request, SmoothBasis, Space


@dataclass(frozen=True)
class Margin:
    """Functions of one variable in which the penalty is diagonal.

    Each is a column of `transform`, which holds its coefficients on `basis`. The first is the
    constant, the others that have no penalty follow, and then the rest. `penalty` is the diagonal.
    `shrinkage`, if any, is a penalty on the functions that `penalty` leaves free.
    """

    basis: SmoothBasis
    transform: Floats
    penalty: Floats
    shrinkage: Floats | None = None


class BasisType:
    """A value of bs=. Most give a `description` and a `margin`, and keep the other defaults."""

    name: ClassVar[str]
    # What the summary calls it.
    description: ClassVar[str]
    # The least k that a user may ask for, and the fewest distinct values that the variable needs.
    least_k: ClassVar[int] = 3
    least_distinct: ClassVar[int] = 2
    # Whether k may be raised where the residuals show that the default is too small.
    can_grow: ClassVar[bool] = True
    # For a basis that spreads its functions evenly over the range, so that a long tail takes most
    # of them: the bs= with knots at quantiles that then replaces it.
    at_quantiles: ClassVar[str | None] = None
    # Whether its coefficients are its values at the knots. If not, te() converts them to values.
    has_values_as_coefficients: ClassVar[bool] = False
    # Whether its margin has a `shrinkage`, with which df= cannot be met.
    shrinks: ClassVar[bool] = False
    # Whether it has `margin_on_knots`.
    takes_knots: ClassVar[bool] = False
    # Whether its last knot is its first again. Then k knots give k - 1 functions, and two knots
    # are the ends of the cycle.
    has_cyclic_knots: ClassVar[bool] = False
    # Whether it has `random_effect`, in place of `margin`.
    is_random: ClassVar[bool] = False

    def margin(self, distinct: Floats, k: int) -> Margin:
        """The basis of size k, for a variable with these sorted distinct values."""
        raise NotImplementedError

    def margin_on_knots(self, knots: Floats) -> Margin:
        """The basis on the user's increasing knots."""
        raise NotImplementedError

    def surface(self, request: Request, k: Any, df: float | None) -> Space:
        """s() of several variables. `k` is as the user wrote it, or None."""
        request.fail("a surface is a thin plate spline. For other margins, use te().")

    def random_effect(self, request: Request) -> Space:
        """The whole term, whose inputs may be factors."""
        raise NotImplementedError

    def k_of(self, margin: Margin) -> int:
        """The size of a margin, as k= counts it."""
        return len(margin.penalty) + 1 if self.has_cyclic_knots else len(margin.penalty)


BASIS_TYPES: dict[str, BasisType] = {}

T = TypeVar("T", bound=BasisType)


def basis_type(name: str) -> Callable[[type[T]], type[T]]:
    """Let s(), te() and ti() use a subclass of `BasisType` as bs=`name`."""

    def register(cls: type[T]) -> type[T]:
        cls.name = name
        BASIS_TYPES[name] = cls()
        return cls

    return register


def is_random_effect(bs: object) -> TypeGuard[str]:
    """Whether this value of bs=, which has not been checked yet, names a random effect."""
    return isinstance(bs, str) and bs in BASIS_TYPES and BASIS_TYPES[bs].is_random
