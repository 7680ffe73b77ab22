"""s(x, shape=), and scam's bases: a cubic spline whose derivatives have known signs.

The derivative of a spline is a spline, which has one sign if its B-spline coefficients δ have. So
the shape holds between the knots, and beyond the data, where the spline goes on as a line. As in
Pya and Wood (2015), the penalty is on the differences of the δ of the highest such derivative. The
term's coefficients are the mean of δ and those differences, which makes the penalty diagonal.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.errors import check_choice, check_count, check_flag, check_number
from nlreg.numerics.ties import distinct_values
from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.arguments import knots_for, point_in, unless_default, with_knots
from nlreg.terms.smooth.shape import SCAM_BASES, SHAPES, Shape
from nlreg.terms.smooth.space import Request, Space

# The bases whose place a cubic spline with a shape can take.
_CUBIC = ("tp", "cr", "ps", "bs")
# The constraints cost a spline some of its flexibility, so it starts with more than a free one.
_DEFAULT_K, _UNPENALISED_K, _LEAST_K = 20, 10, 4
# By the order of the derivative. Sums of more differences than these would lose too many digits.
_MOST_K = {1: 160, 2: 80}
# A monotone cubic spline needs this many intervals to step from one level to another.
_INTERVALS_A_STEP = 3


def has_shape(request: Request) -> bool:
    """Whether the smooth is to be built here."""
    bs = request.options.get("bs")
    return "shape" in request.options or (isinstance(bs, str) and bs in SCAM_BASES)


def shaped_spline(request: Request) -> Space:
    given = request.arguments(
        "df", df=None, shape=None, k=None, bs="cr", fx=False, knots=None, m=None, pc=None
    )
    names = _names(request, given["shape"], given["bs"])
    signs = dict(SHAPES[name] for name in names)
    if len(request.inputs) > 1:
        request.fail("a shape is for a smooth of one variable. Give each variable its own s().")
    if unless_default(given["m"]) not in (None, 2, (2, 2)):
        request.fail("a smooth with a shape is a cubic spline, so m can only be 2. Drop m=.")
    distinct = distinct_values(request.numbers(1, 1)[0])
    if len(distinct) < 3:
        name = request.names[0]
        request.fail(f"{name} has fewer than 3 distinct values, so it has no curve. Write {name}.")
    df, k = given["df"], unless_default(given["k"])
    knots = knots_for(with_knots(request, given["knots"]), request.names[0])
    unpenalised, most = check_flag(f"In {request.label}: fx", given["fx"]), _MOST_K[max(signs)]
    if k is not None:
        k = check_count(f"In {request.label}: k", k, least=_LEAST_K, most=most)
    if df is not None:
        df = check_number(f"In {request.label}: df", df, least=1, most=most / 2)
        if unpenalised:
            request.fail("df and fx=TRUE each set the penalty. Give one of them.")
    if knots is not None:
        breaks = _given_breaks(request, knots, k, most, is_scams=given["bs"] in SCAM_BASES)
    else:
        count = (k or _default_size(request, len(distinct), df, unpenalised)) - 2
        breaks = cubic.quantile_knots(cubic.spaced_knots(distinct, count), count)
    space = replace(_space(breaks, names), zero_at=point_in(request, given["pc"]))
    size = space.k
    if unpenalised and size > len(distinct):
        request.fail(
            f"{request.names[0]} has {len(distinct)} distinct values, too few for {size} functions "
            "with no penalty. Lower k, or drop fx=TRUE."
        )
    if df is not None and df > (largest := min(size, len(distinct)) - 1):
        request.fail(f"with this k and these data, df can be at most {largest}.")
    if df is not None or unpenalised:
        return replace(space, df=df, unpenalised=unpenalised)
    if k is not None or knots is not None or size >= len(distinct):
        return space
    return replace(space, most=most, bins=cubic.fine_bins([distinct], size))


def _names(request: Request, shape: Any, bs: Any) -> tuple[str, ...]:
    """The shapes asked for, the monotone one first."""
    if isinstance(bs, str) and bs in SCAM_BASES:
        if shape is not None:
            request.fail(f'shape= and bs="{bs}" each give the shape. Give one of them.')
        return SCAM_BASES[bs]
    if not isinstance(bs, str) or bs not in _CUBIC:
        hint = " To let it shrink away, use select=True." if bs in ("cs", "ts") else ""
        request.fail(f"a smooth with a shape is a cubic spline, and not bs={bs!r}. Drop bs=.{hint}")
    given = np.ravel(np.asarray(shape, object)).tolist() or [None]
    names = {check_choice(f"In {request.label}: shape", each, tuple(SHAPES)) for each in given}
    if len({SHAPES[name][0] for name in names}) < len(names):
        request.fail(
            'shape takes one of "increasing" and "decreasing", one of "convex" and "concave", or '
            'one of each, as in shape=c("increasing", "concave").'
        )
    return tuple(name for name in SHAPES if name in names)


def _default_size(request: Request, distinct: int, df: float | None, unpenalised: bool) -> int:
    if unpenalised:
        return max(min(_UNPENALISED_K, distinct), _LEAST_K)
    if distinct <= _DEFAULT_K:  # doses or grades, between any two of which it may step
        return _INTERVALS_A_STEP * (distinct - 1) + 3
    return max(_DEFAULT_K, request.grown, math.ceil(2 * (df or 0)))


def _given_breaks(
    request: Request, knots: Floats, k: int | None, most: int, is_scams: bool
) -> Floats:
    """scam takes k + 4 knots, of which three at each end lie outside the curve."""
    if not (np.diff(knots) > 0).all():
        request.fail("knots must be increasing numbers.")
    breaks = knots[3:-3] if is_scams else knots
    if not _LEAST_K <= len(breaks) + 2 <= most or k not in (None, len(breaks) + 2):
        count = "k + 4" if is_scams else "k - 2"
        request.fail(
            f"there are {len(knots)} knots, but it takes {count}, where k is "
            f"{k or f'from {_LEAST_K} to {most}'}."
        )
    return breaks


def _space(breaks: Floats, names: tuple[str, ...]) -> Space:
    """The constant, the line, and then the functions that bend."""
    signs, k = dict(SHAPES[name] for name in names), len(breaks) + 2
    knots = breaks.take(np.arange(-3, k + 1), mode="clip")
    unit = (knots - knots[0]) / (knots[-1] - knots[0])
    # The integrals of the B-splines of the first derivative, and of the second.
    areas = (unit[4:-1] - unit[1:-4]) / 3, (unit[4:-2] - unit[2:-4]) / 2
    penalty = np.r_[0.0, 0.0, np.ones(k - 2)]
    if 2 in signs:
        bends = _from_differences(areas[1])
        slopes = _from_differences(areas[0]) @ np.vstack(
            [np.eye(1, k - 1), np.pad(areas[1][:, None] * bends, ((0, 0), (1, 0)))]
        )
        # Only the line is free. The mean curvature varies about as much as the curvature does.
        rows, penalty[2] = signs[2] * bends, 2.5 / k
        local = slopes[1:-1]
        if 1 in signs:  # the slope is nearest to zero at one end
            flattest = signs[1] * slopes[0 if signs[1] == signs[2] else -1]
            rows = np.vstack([flattest, np.pad(rows, ((0, 0), (1, 0)))])
    else:
        slopes = _from_differences(areas[0])
        rows, local = signs[1] * slopes, (slopes[1:] + slopes[:-1]) / 2
        penalty[[2, -1]] = 2  # these two differences span half an interval
    transform = np.zeros((k, k))
    transform[:, 0], transform[1:, 1:] = 1, np.cumsum(areas[0][:, None] * slopes, axis=0)
    shape = Shape(names, rows, local if 1 in signs else None)
    return Space(
        basis=cubic.CubicBasis(knots),
        transform=transform,
        penalties=penalty[None],
        description=f"{shape.words} cubic spline, k = {k}",
        k=k,
        shape=shape,
    )


def _from_differences(weights: Floats) -> Floats:
    """The matrix that gives a sequence from its weighted mean and its differences."""
    sums = np.tri(len(weights))
    sums[:, 1:] -= weights @ sums[:, 1:] / weights.sum()
    return sums
