"""s(): a smoothing spline of given df, or one of mgcv's smooths."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.errors import check_choice, check_flag, check_number
from nlreg.numerics.ties import distinct_values
from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.margins import build_margin, unless_default
from nlreg.terms.smooth.registry import BASIS_TYPES, BasisType, is_random_effect
from nlreg.terms.smooth.space import MAX_FUNCTIONS, Request, Space

_DEFAULT_BS, _DEFAULT_K = "tp", 10
_LARGEST_GROWN = 320
# With this many knots a degree of freedom, more no longer change a smoothing spline.
KNOTS_PER_DF = 4


def s(request: Request) -> Space:
    if is_random_effect(bs := request.options.get("bs")):
        return BASIS_TYPES[bs].random_effect(request)
    given = request.arguments("df", df=None, k=None, bs=_DEFAULT_BS, fx=False, knots=None, m=None)
    kind = BASIS_TYPES[check_choice(f"In {request.label}: bs", given["bs"], sorted(BASIS_TYPES))]
    df, k, knots = given["df"], unless_default(given["k"]), given["knots"]
    unpenalised = check_flag(f"In {request.label}: fx", given["fx"])
    _check_order(request, unless_default(given["m"]))
    if df is not None:
        df = check_number(f"In {request.label}: df", df, least=1, most=MAX_FUNCTIONS / 4)
        if unpenalised or kind.shrinks:
            other = "fx=TRUE" if unpenalised else f'bs="{kind.name}"'
            request.fail(f"df and {other} each set the penalty. Give one of them.")
    if len(request.inputs) > 1:
        if knots is not None:
            request.fail("a surface is a thin plate spline. For other margins, use te().")
        space = kind.surface(request, k, df)
    else:
        distinct = distinct_inputs(request, most=1)[0]
        if df is not None:
            check_df(request, df, distinct, constant=1)
            if k is None and request.options.keys().isdisjoint(("bs", "knots")):
                return smoothing_spline(distinct, df, max(24, math.ceil(KNOTS_PER_DF * (df + 1))))
        space = _curve(request, kind, distinct, k=k, knots=knots, df=df)
    if df is not None:
        free, size = np.sum(space.penalties[0] == 0) - 1, space.penalties.shape[1] - 1
        if not free < df <= size:
            request.fail(f"df must be above {free} and, with this k, at most {size}.")
        return replace(space, df=df, most=0)
    if unpenalised:
        return replace(space, unpenalised=True, most=0)
    return space


def _curve(
    request: Request, kind: BasisType, distinct: Floats, *, k: Any, knots: Any, df: float | None
) -> Space:
    """The basis `kind` for one variable. It may grow if neither k nor the knots are given."""
    default_k = _DEFAULT_K if df is None else max(_DEFAULT_K, math.ceil(2 * df))
    margin = build_margin(
        request,
        kind,
        name=request.names[0],
        distinct=distinct,
        k=k,
        default_k=default_k,
        knots=knots,
    )
    size = kind.k_of(margin)
    space = Space(
        basis=margin.basis,
        transform=margin.transform,
        penalties=margin.penalty[None],
        description=f"{kind.description}, k = {size}",
        shrinkage=None if margin.shrinkage is None else margin.shrinkage[None],
        k=size,
        at_quantiles=kind.at_quantiles,
    )
    if kind.can_grow and k is None and knots is None:
        most = min(len(distinct), _LARGEST_GROWN)
        return replace(space, most=most, bins=cubic.fine_bins([distinct], size))
    return space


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


def distinct_inputs(request: Request, most: int) -> list[Floats]:
    """The distinct values of each input, of which there may be `most`. None may be constant."""
    distinct = tuple(map(distinct_values, request.numbers(1, most)))
    return replace(request, inputs=distinct).numbers(1, most)


def check_df(request: Request, df: float, distinct: Floats, constant: int) -> float:
    """A df that the data can give, where `constant` is 1 if df leaves the constant out."""
    if df > len(distinct) - constant:
        request.fail(
            f"{request.names[0]} has {len(distinct)} distinct values, so df can be at most "
            f"{len(distinct) - constant}."
        )
    return df


def smoothing_spline(distinct: Floats, df: float | None, knots: int) -> Space:
    """A natural cubic spline on at most this many knots; a line if df is 1."""
    breaks = cubic.spaced_knots(distinct, knots)
    spline = cubic.natural(breaks[[0, -1]] if df == 1 else breaks)
    return Space(
        basis=spline.basis,
        transform=spline.transform,
        penalties=spline.penalty[None],
        description=f"smoothing spline, {len(spline.penalty)} knots",
        df=df,
    )
