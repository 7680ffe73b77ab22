"""The values of bs=: what each must provide, and the table in which smooths look one up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from nlreg.errors import check_choice
from nlreg.records import Floats
from nlreg.terms.smooth import not_offered
from nlreg.terms.smooth.arguments import extras, unless_default
from nlreg.terms.smooth.space import MAX_FUNCTIONS, Request, SmoothBasis, Space


@dataclass(frozen=True)
class Margin:
    """Functions of a variable, or of a few together, in which the penalty is diagonal.

    Each is a column of `transform`, which holds its coefficients on `basis`. The first is the
    constant, the others that have no penalty follow, and then the rest. `penalty` is the diagonal.
    `shrinkage`, if any, is a penalty on the functions that `penalty` leaves free. If the penalty
    is a sum whose parts each have their own λ, those are the rows of `separate`.
    """

    basis: SmoothBasis
    transform: Floats
    penalty: Floats
    shrinkage: Floats | None = None
    separate: Floats | None = None
    ml_transform: Floats | None = None  # as in `Space`

    def space(self, description: str, k: int) -> Space:
        """These functions as a whole smooth."""
        return Space(
            basis=self.basis,
            transform=self.transform,
            penalties=self.penalty[None] if self.separate is None else self.separate,
            description=f"{description}, k = {k}",
            shrinkage=None if self.shrinkage is None else self.shrinkage[None],
            k=k,
            ml_transform=self.ml_transform,
        )


class BasisType:
    """A value of bs=. Most give a `description` and a `margin`, and keep the other defaults."""

    name: ClassVar[str]
    # What the summary calls it.
    description: str
    default_k: int = 10
    # The least k that a user may ask for, and the fewest distinct values that the variable needs.
    least_k: int = 3
    least_distinct: int = 2
    # Whether k may be raised where the residuals show that the default is too small.
    can_grow: ClassVar[bool] = True
    # For a basis that spreads its functions evenly over the range, so that a long tail takes most
    # of them: the bs= with knots at quantiles that then replaces it.
    at_quantiles: str | None = None
    # Whether its coefficients are its values at the knots. If not, te() converts them to values.
    has_values_as_coefficients: ClassVar[bool] = False
    # Whether its margin has a `shrinkage`, with which df= cannot be met.
    shrinks: ClassVar[bool] = False
    # Whether shape= may go with it. A cubic spline with that shape then takes its place.
    takes_shape: ClassVar[bool] = False
    # Whether what it leaves unpenalised is the lines, so that it can be tested against one.
    frees_lines: bool = True
    # Whether its coefficients are those of a few eigenvectors, and so not mgcv's own.
    is_truncated: ClassVar[bool] = False
    # Whether its functions that have no penalty are left out, as by m=c(2, 0).
    omits_null_space: bool = False
    # Whether `configured` has a use for m=.
    takes_m: ClassVar[bool] = False
    # Whether its last knot is its first again, so that k knots give k - 1 functions.
    has_cyclic_knots: bool = False
    # Whether it has `surface_margin` for several variables, or for one that names regions.
    has_surface: ClassVar[bool] = False
    has_regions: ClassVar[bool] = False
    # Whether it has `with_factors`, in place of `margin`; and whether that is a random effect.
    takes_factors: ClassVar[bool] = False
    is_random: ClassVar[bool] = False

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> "BasisType":
        """The type with these values of m= and xt=, for a smooth of `dimension` variables."""
        extras(request, self.name, xt, ())
        if unless_default(m) not in (None, 0, 2, (2, 2)):  # mgcv's examples give 0 for none
            request.fail(
                f'bs="{self.name}" has one penalty, so m can only be 2. For another order, use '
                'bs="tp" or "ps", or for a cycle, "cp".'
            )
        return self

    def margin(self, distinct: Floats, k: int) -> Margin:
        """The basis of size k, for a variable with these sorted distinct values."""
        raise NotImplementedError

    def margin_on_knots(self, knots: Floats) -> Margin:
        """The basis on these increasing knots."""
        raise NotImplementedError

    def margin_given(
        self, request: Request, distinct: Floats, knots: Floats, size: Callable[[int], int]
    ) -> Margin:
        """The basis for the user's `knots`. Where those leave k open, `size` gives it from the
        number of distinct values."""
        request.fail(f'knots are numbers, and go with bs="cr" or the like, not bs="{self.name}".')

    def surface_margin(self, request: Request, k: Any, default_k: int | None) -> Margin:
        """The basis for all the request's variables. `k` is as the user wrote it, or None."""
        raise NotImplementedError

    def surface(self, request: Request, k: Any, df: float | None) -> Space:
        """s() of several variables."""
        request.fail(
            f'bs="{self.name}" takes one variable. For a surface, drop bs=, or use '
            f'te({", ".join(request.names)}, bs="{self.name}").'
        )

    def with_factors(self, request: Request) -> Space:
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


def basis_named(request: Request, bs: Any) -> BasisType:
    """The type that a value of bs= names."""
    for name in bs if isinstance(bs, tuple) else (bs,):  # scam names a surface's margins too
        if isinstance(name, str) and name in not_offered.BASES and name not in BASIS_TYPES:
            request.fail(f'bs="{name}" is not offered. {not_offered.BASES[name]}')
    return BASIS_TYPES[check_choice(f"In {request.label}: bs", bs, sorted(BASIS_TYPES))]


def check_increasing(request: Request, knots: Floats, least: int, otherwise: str = "") -> None:
    """Refuse knots that are too few or out of order. `otherwise` is what else would do."""
    if not (least <= len(knots) <= MAX_FUNCTIONS and (np.diff(knots) > 0).all()):
        ending = f", or {otherwise}." if otherwise else "."
        request.fail(f"knots must be {least} or more increasing numbers{ending}")


def is_random_effect(bs: object) -> bool:
    """Whether this value of bs=, which has not been checked yet, names a random effect."""
    if isinstance(bs, tuple):  # the margins of te()
        return any(map(is_random_effect, bs))
    return isinstance(bs, str) and bs in BASIS_TYPES and BASIS_TYPES[bs].is_random
