"""s(): a smoothing spline of given df, or one of mgcv's smooths."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.errors import check_flag, check_number
from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.arguments import point_in, unless_default, with_knots
from nlreg.terms.smooth.margins import build_margin
from nlreg.terms.smooth.registry import BasisType, basis_named
from nlreg.terms.smooth.shaped_spline import has_shape, shaped_spline
from nlreg.terms.smooth.space import MAX_FUNCTIONS, Request, Space

_DEFAULT_BS = "tp"
_LARGEST_GROWN = 320
# With this many knots a degree of freedom, more no longer change a smoothing spline.
KNOTS_PER_DF = 4


def s(request: Request) -> Space:
    if has_shape(request):
        return shaped_spline(request)
    kind = basis_named(request, request.options.get("bs", _DEFAULT_BS))
    if kind.takes_factors:
        return kind.with_factors(request)
    given = request.arguments(
        "df", df=None, k=None, bs=None, fx=False, knots=None, m=None, xt=None, pc=None
    )
    request = with_knots(request, given["knots"])
    kind = kind.configured(request, given["m"], given["xt"], dimension=len(request.inputs))
    df, k = given["df"], unless_default(given["k"])
    unpenalised = check_flag(f"In {request.label}: fx", given["fx"])
    if df is not None:
        df = check_number(f"In {request.label}: df", df, least=1, most=MAX_FUNCTIONS / 4)
        if unpenalised or kind.shrinks:
            other = "fx=TRUE" if unpenalised else f'bs="{kind.name}"'
            request.fail(f"df and {other} each set the penalty. Give one of them.")
    if len(request.inputs) > 1 or kind.has_regions:
        space = kind.surface(request, k, df)
    else:
        space = _curve(request, kind, k, df)
    space = replace(space, zero_at=point_in(request, given["pc"]), frees_lines=kind.frees_lines)
    if kind.omits_null_space:
        space = _without_null_space(request, space)
    if df is not None:
        return _with_df(request, space, df)
    if unpenalised:
        return replace(space, unpenalised=True, most=0)
    return space


def _curve(request: Request, kind: BasisType, k: Any, df: float | None) -> Space:
    """The basis `kind` for one variable. It may grow if neither k nor the knots are given."""
    name, distinct, default_k = request.names[0], distinct_inputs(request, 1)[0], kind.default_k
    sized = k is not None or name in request.knots
    if df is not None:
        check_df(request, df, distinct, constant=1)
        if not sized and "bs" not in request.options and kind.at_quantiles:
            return smoothing_spline(distinct, df, max(24, math.ceil(KNOTS_PER_DF * (df + 1))))
        default_k = max(default_k, math.ceil(2 * df))
    margin = build_margin(request, kind, name=name, distinct=distinct, k=k, default_k=default_k)
    space = margin.space(kind.description, kind.k_of(margin))
    space = replace(space, at_quantiles=kind.at_quantiles)
    if kind.can_grow and not sized:
        most = min(len(distinct), _LARGEST_GROWN)
        return replace(space, most=most, bins=cubic.fine_bins([distinct], space.k))
    return space


def _with_df(request: Request, space: Space, df: float) -> Space:
    if len(space.penalties) > 1 or space.penalties[0, 0] > 0:
        request.fail(
            "df needs one penalty that leaves the constant unpenalised, and this basis has "
            "another kind. Drop df=."
        )
    free, size = np.sum(space.penalties[0] == 0) - 1, space.penalties.shape[1] - 1
    # A smoothing spline of one df is a line, which has no penalty.
    if not (free < df <= size or (df == free == size and not space.k)):
        request.fail(f"df must be above {free} and, with this k, at most {size}.")
    return replace(space, df=df, most=0)


def _without_null_space(request: Request, space: Space) -> Space:
    """Only the penalised functions, each less its mean."""
    assert space.transform is not None
    if space.zero_at is not None:
        request.fail("pc= needs the constant, which a second m of 0 leaves out. Drop one of them.")
    means, kept = request.means(space.basis) @ space.transform, space.penalties[0] > 0
    transform = space.transform - np.outer(space.transform[:, 0], means / means[0])
    return replace(
        space,
        transform=transform.compress(kept, axis=1),
        penalties=space.penalties.compress(kept, axis=1),
        shrinkage=None,
        has_constant=False,
        ml_transform=None,
    )


def distinct_inputs(request: Request, most: int) -> list[Floats]:
    """The distinct values of each input, of which there may be `most`. None may be constant."""
    distinct = tuple(request.distinct(1, most))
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
