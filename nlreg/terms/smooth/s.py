"""s(): a smoothing spline of given df, or one of mgcv's smooths."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.errors import check_choice, check_flag, check_number
from nlreg.numerics.ties import distinct_values, with_exact_ties
from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.random_effect import random_effect
from nlreg.terms.smooth.shrinkage import SHRINKING, shrunk, shrunk_cubic, shrunk_thin_plate
from nlreg.terms.smooth.space import MAX_FUNCTIONS, Request, Space
from nlreg.terms.smooth.surface import surface

SPLINES = {
    "tp": "thin plate spline",
    "ts": "thin plate spline",
    "cr": "cubic regression spline",
    "cs": "cubic regression spline",
    "ps": "P-spline",
    "cc": "cyclic cubic spline",
}
_LARGEST_GROWN = 320
# With this many knots a degree of freedom, more no longer change a smoothing spline.
KNOTS_PER_DF = 4


def s(request: Request) -> Space:
    given = request.arguments("df", df=None, k=None, bs="tp", fx=False, knots=None, m=None)
    kind = check_choice(f"In {request.label}: bs", given["bs"], [*SPLINES, "re"])
    if kind == "re":
        request.arguments(bs="re")
        return random_effect(request)
    df, k = given["df"], unless_default(given["k"])
    unpenalised = check_flag(f"In {request.label}: fx", given["fx"])
    _check_order(request, unless_default(given["m"]))
    if df is not None:
        df = check_number(f"In {request.label}: df", df, least=1, most=MAX_FUNCTIONS / 4)
        if unpenalised or kind in SHRINKING:
            other = "fx=TRUE" if unpenalised else f'bs="{kind}"'
            request.fail(f"df and {other} each set the penalty. Give one of them.")
    shrinkage = None
    if len(request.inputs) > 1:
        if kind == "ts":
            request.fail(
                'bs="ts" takes one variable. For a surface that can shrink to zero, write '
                'te(..., bs="ts"), or drop bs= and pass select=True to gam().'
            )
        if kind != "tp" or given["knots"] is not None:
            request.fail("a surface is a thin plate spline. For other margins, use te().")
        space = surface(with_ties(request), k, df)
    else:
        distinct = distinct_inputs(request, 1)[0]
        if df is not None:
            check_df(request, df, distinct, 1)
            if k is None and request.options.keys().isdisjoint(("bs", "knots")):
                return smoothing_spline(distinct, df, max(24, math.ceil(KNOTS_PER_DF * (df + 1))))
        default = max(10, math.ceil(2 * (df or 0)))
        spline = margin(request, request.names[0], distinct, kind, k, default, given["knots"])
        size = len(spline.penalty) + (kind == "cc")
        if spline.shrinkage is not None:
            shrinkage = spline.shrinkage[None]
        growing = k is None and given["knots"] is None
        space = replace(
            as_space(spline, f"{SPLINES[kind]}, k = {size}"),
            k=size,
            most=min(len(distinct), _LARGEST_GROWN) if growing else 0,
            bins=cubic.fine_bins([distinct], size) if growing else (),
        )
    if df is not None:
        free, size = np.sum(space.penalties[0] == 0) - 1, space.penalties.shape[1] - 1
        if not free < df <= size:
            request.fail(f"df must be above {free} and, with this k, at most {size}.")
        return replace(space, df=df, most=0)
    if unpenalised:
        return replace(space, unpenalised=True, most=0)
    return space if shrinkage is None else shrunk(space, shrinkage)


def unless_default(value: Any) -> Any:
    """None for NA and -1, which are how mgcv asks for an argument's default."""
    return None if isinstance(value, float) and (math.isnan(value) or value == -1) else value


def _check_order(request: Request, m: Any) -> None:
    """Only mgcv's default order of the penalty is offered: the least with 2m > d + 1."""
    count = len(request.inputs)
    order = (count + 3) // 2
    if m not in (None, order, (order, order)):
        variables = "one variable" if count == 1 else f"{count} variables"
        request.fail(
            f"with {variables} the penalty is on derivatives of order {order}, so m can only be "
            f"{order}. Drop m=."
        )


def with_ties(request: Request) -> Request:
    """The request, in whose inputs values that differ only by rounding error are equal."""
    return replace(request, inputs=tuple(map(with_exact_ties, request.numbers(1, 4))))


def distinct_inputs(request: Request, most: int) -> list[Floats]:
    """The distinct values of each input, of which there may be `most`. None may be constant."""
    distinct = tuple(map(distinct_values, request.numbers(1, most)))
    return replace(request, inputs=distinct).numbers(1, most)


def as_space(spline: cubic.Margin, description: str) -> Space:
    return Space(spline.basis, spline.transform, spline.penalty[None], description)


def check_df(request: Request, df: float, distinct: Floats, constant: int) -> float:
    """A df that the data can give, where `constant` is 1 if df leaves the constant out."""
    if df > len(distinct) - constant:
        request.fail(
            f"{request.names[0]} has {len(distinct)} distinct values, so df can be at most "
            f"{len(distinct) - constant}."
        )
    return df


def smoothing_spline(distinct: Floats, df: float | None, knots: int) -> Space:
    breaks = cubic.spread_knots(distinct, knots)
    spline = cubic.natural(breaks[[0, -1]] if df == 1 else breaks)
    return replace(as_space(spline, f"smoothing spline, {len(spline.penalty)} knots"), df=df)


def margin(
    request: Request,
    name: str,
    distinct: Floats,
    kind: str,
    k: Any,
    default: int,
    knots: Any = None,
) -> cubic.Margin:
    """The spline `kind` for one variable. `knots` are all its knots, or a cycle's two ends."""
    least = 4 if kind in ("ps", "cc") else 3
    if knots is not None:
        knots = np.atleast_1d(knots)
        if kind not in ("cr", "cs", "cc") or knots.dtype.kind not in "fi":
            request.fail('knots are numbers, and go with bs="cr" or bs="cc".')
        knots = knots.astype(float)
        ends = kind == "cc" and len(knots) == 2
        counted = ends or least <= len(knots) <= MAX_FUNCTIONS
        if not (counted and np.isfinite(knots).all() and (np.diff(knots) > 0).all()):
            request.fail(
                f"knots must be {least} or more increasing numbers, or a cycle's two ends."
            )
        if not ends:
            if k not in (None, len(knots)):
                request.fail(f"there are {len(knots)} knots, so k must be {len(knots)}. Drop k=.")
            return _on_knots(kind, knots)
        distinct = distinct_values(
            np.append(knots[0] + (distinct - knots[0]) % (knots[1] - knots[0]), knots)
        )
        distinct[[0, -1]] = knots
    if least == 4 and len(distinct) < 4:
        request.fail(
            f"{name} has {len(distinct)} distinct values, and bs={kind!r} needs 4. Drop bs=."
        )
    k = request.size(k, default, least, len(distinct), name)
    if kind == "tp":
        return cubic.thin_plate(distinct, k)
    if kind == "ts":
        return shrunk_thin_plate(cubic.thin_plate(distinct, k), distinct)
    if kind == "ps":
        return cubic.p_spline(distinct, k)
    return _on_knots(kind, cubic.quantile_knots(distinct, k))


def _on_knots(kind: str, knots: Floats) -> cubic.Margin:
    if kind == "cc":
        return cubic.cyclic(knots)
    return shrunk_cubic(cubic.natural(knots)) if kind == "cs" else cubic.natural(knots)
