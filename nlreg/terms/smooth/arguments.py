"""Reading the arguments that s(), te() and ti() share: m=, xt=, knots= and pc=."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.records import Floats
from nlreg.terms.lists import SettingList, as_option
from nlreg.terms.smooth.space import Request

# Further from the data than so many of their ranges, a constraint leaves only rounding error.
_FARTHEST = 1000


def unless_default(value: Any) -> Any:
    """None for NA, -1 and an empty vector, which are how mgcv asks for an argument's default."""
    return None if isinstance(value, float) and value == -1 else unless_missing(value)


def unless_missing(value: Any) -> Any:
    """None for NA and an empty vector."""
    if isinstance(value, tuple) and not value:
        return None
    return None if isinstance(value, float) and math.isnan(value) else value


def numbers_in(request: Request, name: str, value: Any, most: int) -> list[float | None]:
    """An argument of up to `most` numbers, with None for each that is NA or left out."""
    value = unless_missing(value)
    given = list(value) if isinstance(value, tuple) else [value]
    if len(given) > most or not all(each is None or _is_number(each) for each in given):
        request.fail(f"{name} must be {'one number' if most == 1 else f'up to {most} numbers'}.")
    return [unless_missing(each) for each in given] + [None] * (most - len(given))


def _is_number(value: object) -> bool:
    return isinstance(value, float) and not math.isinf(value)


def whole(request: Request, name: str, value: float | None, default: int, allowed: range) -> int:
    """One of the numbers of an argument, which must be a whole one among the `allowed`."""
    if value is None:
        return default
    if not (value.is_integer() and int(value) in allowed):
        request.fail(
            f"{name} must be a whole number from {allowed[0]} to {allowed[-1]}, not {value:g}."
        )
    return int(value)


def extras(request: Request, bs: str, xt: Any, known: Collection[str]) -> dict[Any, Any]:
    """The items of xt=list(...), each of which must be `known` to the basis."""
    if xt is None:
        return {}
    if not known:
        request.fail(f'xt= is not offered for bs="{bs}". Drop it.')
    names = ", ".join(f"{name}=" for name in known)
    if not isinstance(xt, SettingList):
        request.fail(f'with bs="{bs}", xt must be a list(...) of {names}.')
    for key in xt.keys:
        if key not in known:
            request.fail(f'xt=list({key}=) is not offered. With bs="{bs}", xt takes {names}.')
    return xt.by_name()


def with_knots(request: Request, knots: Any) -> Request:
    """The request with a term's own knots= in place of those that gam() was given."""
    if knots is None:
        return request
    if isinstance(knots, SettingList):
        own = knots.by_name()
    elif len(request.names) == 1:
        own = {request.names[0]: knots}
    else:
        request.fail(f"name each variable's knots, as in knots=list({request.names[0]}=c(...)).")
    if not set(own) <= set(request.names):
        request.fail(f"the knots must be named after its variables, {', '.join(request.names)}.")
    return replace(request, knots={**request.knots, **{str(key): own[key] for key in own}})


def knots_for(request: Request, name: str) -> Floats | None:
    """The user's knots for one variable."""
    if (given := request.knots.get(name)) is None:
        return None
    return as_knots(request, given)


def as_knots(request: Request, given: Any) -> Floats:
    knots = np.atleast_1d(given)
    if knots.dtype.kind not in "fi" or knots.ndim > 1 or not np.isfinite(knots).all():
        request.fail("knots must be finite numbers.")
    return knots.astype(float)


def point_in(request: Request, pc: Any) -> tuple[float, ...] | None:
    """pc=, the value of each variable at which the smooth is zero."""
    if pc is None:
        return None
    if isinstance(pc, SettingList) and set(pc.keys) == set(request.names):
        pc = tuple(pc.by_name()[name] for name in request.names)
    elif isinstance(pc, SettingList) and not any(pc.keys):
        pc = tuple(map(as_option, pc.items))
    point = pc if isinstance(pc, tuple) else (pc,)
    if len(point) != len(request.names) or not all(_is_number(x) and x == x for x in point):
        request.fail(f"pc must have one number for each variable: {', '.join(request.names)}.")
    for name, at, x in zip(request.names, point, request.inputs, strict=True):
        if isinstance(x, np.ndarray) and np.abs(x - at).min() > _FARTHEST * np.ptp(x):
            request.fail(f"pc is over {_FARTHEST} times the range of {name} away from its values.")
    return point
