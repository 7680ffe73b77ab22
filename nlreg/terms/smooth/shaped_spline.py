"""s(x, shape=), and scam's bases: a cubic spline whose derivatives have known signs.

The derivative of a spline is a spline, which has one sign if its B-spline coefficients δ have. So
the shape holds between the knots, and beyond the data, where the spline goes on as a line.

A monotone curve's coefficients are the mean of its slope's δ and their differences. The penalty is
on each difference, so it stays diagonal when the fit adapts it from place to place. A curve that is
only convex or concave has two penalties, on its second derivative and on its third.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.errors import check_choice, check_count, check_flag, check_number
from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.arguments import knots_for, point_in, unless_default, with_knots
from nlreg.terms.smooth.diagonal import diagonalised
from nlreg.terms.smooth.registry import basis_named
from nlreg.terms.smooth.shape import SCAM_BASES, SHAPES, Shape
from nlreg.terms.smooth.space import Request, Space

# The constraints cost a spline some of its flexibility, so it starts with more than a free one.
_DEFAULT_K, _UNPENALISED_K, _LEAST_K = 20, 10, 4
# Sums of more differences than this would lose too many digits.
_MOST_K = 160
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
    is_scam_basis = given["bs"] in SCAM_BASES
    if len(request.inputs) > 1:
        request.fail("a shape is for a smooth of one variable. Give each variable its own s().")
    if unless_default(given["m"]) not in (None, 2, (2, 2)):
        request.fail("a smooth with a shape is a cubic spline, so m can only be 2. Drop m=.")
    distinct = request.distinct(1, 1)[0]
    if len(distinct) < 3:
        name = request.names[0]
        request.fail(f"{name} has fewer than 3 distinct values, so it has no curve. Write {name}.")
    df, k = given["df"], unless_default(given["k"])
    knots = knots_for(with_knots(request, given["knots"]), request.names[0])
    unpenalised = check_flag(f"In {request.label}: fx", given["fx"])
    if k is not None:
        k = check_count(f"In {request.label}: k", k, least=_LEAST_K, most=_MOST_K)
    if df is not None:
        df = check_number(f"In {request.label}: df", df, least=1, most=_MOST_K / 2)
        if unpenalised:
            request.fail("df and fx=TRUE each set the penalty. Give one of them.")
    if knots is not None:
        breaks = _given_breaks(request, knots, k, is_scam_basis)
    else:
        count = (k or _default_size(request, len(distinct), df, unpenalised)) - 2
        breaks = cubic.quantile_knots(cubic.spaced_knots(distinct, count), count)
    space = replace(
        _space(request, breaks, names),
        zero_at=point_in(request, given["pc"]),
        is_always_centred=is_scam_basis and not given["bs"].endswith("By"),
    )
    size = space.k
    if unpenalised and size > len(distinct):
        request.fail(
            f"{request.names[0]} has {len(distinct)} distinct values, too few for {size} functions "
            "with no penalty. Lower k, or drop fx=TRUE."
        )
    if df is not None and df > (largest := min(size, len(distinct)) - 1):
        request.fail(f"with this k and these data, df can be at most {largest}.")
    if df is not None or unpenalised:
        return replace(space, penalties=space.penalties[:1], df=df, unpenalised=unpenalised)
    if k is not None or knots is not None or size >= len(distinct):
        return space
    return replace(space, most=_MOST_K, bins=cubic.fine_bins([distinct], size))


def _names(request: Request, shape: Any, bs: Any) -> tuple[str, ...]:
    """The shapes asked for, the monotone one first."""
    if isinstance(bs, str) and bs in SCAM_BASES:
        if shape is not None:
            request.fail(f'shape= and bs="{bs}" each give the shape. Give one of them.')
        return SCAM_BASES[bs]
    if not (kind := basis_named(request, bs)).takes_shape:
        hint = " To let it shrink away, use select=True." if kind.shrinks else ""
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


def _given_breaks(request: Request, knots: Floats, k: int | None, is_scam_basis: bool) -> Floats:
    """scam takes k + 4 knots, of which three at each end lie outside the curve."""
    if not (np.diff(knots) > 0).all():
        request.fail("knots must be increasing numbers.")
    breaks = knots[3:-3] if is_scam_basis else knots
    if not _LEAST_K <= len(breaks) + 2 <= _MOST_K or k not in (None, len(breaks) + 2):
        count = "k + 4" if is_scam_basis else "k - 2"
        request.fail(
            f"there are {len(knots)} knots, but it takes {count}, where k is "
            f"{k or f'from {_LEAST_K} to {_MOST_K}'}."
        )
    return breaks


def _space(request: Request, breaks: Floats, names: tuple[str, ...]) -> Space:
    """The constant, the line, and then the functions that bend."""
    signs, k = dict(SHAPES[name] for name in names), len(breaks) + 2
    knots = breaks.take(np.arange(-3, k + 1), mode="clip")
    unit = (knots - knots[0]) / (knots[-1] - knots[0])
    # The integrals of the B-splines of the first derivative, and of the second.
    widths, areas = (unit[4:-1] - unit[1:-4]) / 3, (unit[4:-2] - unit[2:-4]) / 2
    slopes, penalties = _from_differences(widths), np.ones((1, k - 2))
    if 1 in signs:
        penalties[0, [0, -1]] = 2  # these two differences span half an interval
        rows = signs[1] * slopes
        if 2 in signs:  # the slope is then nearest to zero at one end
            rows = np.vstack(
                [rows[0 if signs[1] == signs[2] else -1], signs[2] * np.eye(k - 1)[1:]]
            )
        shape = Shape(request.label, names, rows, (slopes[1:] + slopes[:-1]) / 2)
    else:
        bends, penalties = _waves(areas, gaps=np.diff(unit[3:-3]))
        slopes[:, 1:] = slopes[:, 1:] * areas @ bends
        shape = Shape(request.label, names, signs[2] * bends)
    transform = np.zeros((k, k))
    transform[:, 0], transform[1:, 1:] = 1, np.cumsum(widths[:, None] * slopes, axis=0)
    return Space(
        basis=cubic.CubicBasis(knots),
        transform=transform,
        penalties=np.pad(penalties, ((0, 0), (2, 0))),
        description=f"{shape.words} cubic spline, k = {k}",
        k=k,
        shape=shape,
    )


def _waves(areas: Floats, gaps: Floats) -> tuple[Floats, Floats]:
    """Columns of f″ at the knots in which ∫f″² and ∫f‴² are both diagonal, and those diagonals.

    The first penalty suits a curve with a corner, and the second one that is nearly a parabola.
    """
    scaled = np.diag(areas**-0.5)
    root = np.diff(scaled, axis=0) / np.sqrt(gaps)[:, None]
    columns, third = diagonalised(null=np.sqrt(areas)[:, None], root=root)
    return scaled @ columns, np.array([np.ones(len(areas)), third])


def _from_differences(weights: Floats) -> Floats:
    """The matrix that gives a sequence from its weighted mean and its differences."""
    sums = np.tri(len(weights))
    sums[:, 1:] -= weights @ sums[:, 1:] / weights.sum()
    return sums
