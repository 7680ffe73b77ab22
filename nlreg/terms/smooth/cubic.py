"""Cubic B-splines, their knots, and the natural splines that several smooths are made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpbtrf, dtbtrs

from nlreg.numerics.rows import Sparse
from nlreg.numerics.splines import cubic_values, interval_table, locate
from nlreg.records import Floats, finite, record, require, shapes
from nlreg.terms.smooth.diagonal import diagonalised
from nlreg.terms.smooth.registry import Margin
from nlreg.terms.smooth.space import SmoothBasis

# Residuals are searched for patterns up to this many times finer than the basis.
_FINER = 16


@record("cubic_basis")
class CubicBasis(SmoothBasis):
    """Cubic B-splines on `knots`. Beyond the ends they go on as lines, or repeat if `cyclic`."""

    knots: Floats
    cyclic: bool = False

    def validate(self) -> None:
        require(shapes(self, knots="k")["k"] >= 8, "there are too few knots")
        finite(self, "knots")

    @property
    def size(self) -> int:
        return len(self.knots) - 4

    @property
    def breaks(self) -> Floats:
        return self.knots[3:-3]

    @cached_property
    def _intervals(self) -> Floats:
        return interval_table(self.knots)

    def evaluate(self, inputs: Sequence[Any]) -> Sparse:
        x = np.ascontiguousarray(inputs[0])
        if self.cyclic:
            low, high = self.knots[[3, -4]]
            x = low + (x - low) % (high - low)
        start, values = np.empty((1, len(x)), np.int32), np.empty((1, len(x), 4))
        locate(self.knots[3:-4], x, start[0])
        cubic_values(self._intervals, x, start[0], values[0])
        return Sparse(start, values, self.size)


@dataclass(frozen=True)
class NaturalSpline(Margin):
    """Natural cubic splines, whose `values` at the knots are orthonormal."""

    basis: CubicBasis
    values: Floats = field(kw_only=True)


def spaced_knots(distinct: Floats, count: int) -> Floats:
    """About `count` of the values, spaced by rank and by distance alike.

    By rank alone a long tail would have no knots, though a smoothing spline bends there too.
    """
    if len(distinct) > count:
        distinct = _at_even_steps(distinct, count)
    # Knots that nearly coincide would make the penalty singular.
    steps = np.diff(distinct)
    apart = steps > 1e-7 * np.sort(steps)[len(steps) // 2]
    kept = distinct[np.append(True, apart)]
    kept[-1] = distinct[-1]
    return kept


def _at_even_steps(distinct: Floats, count: int) -> Floats:
    """Up to `count` of the values, at even steps of rank plus distance."""
    size = min(len(distinct), 100 * count)
    stride = (len(distinct) - 1) / (size - 1)
    values = np.append(distinct[(np.arange(size - 1) * stride).astype(int)], distinct[-1])
    # A gap can hold only one knot however long it is, so it counts for no more than one.
    gaps = np.minimum(np.diff(values) / (distinct[-1] - distinct[0]), 2 / count)
    position = np.append(0, np.cumsum(gaps + 1 / (size - 1)))
    goals = np.arange(count) * (position[-1] / (count - 1))
    below = np.minimum(position.searchsorted(goals, "right") - 1, size - 2)
    step, beyond = position[below + 1] - position[below], goals - position[below]
    nearest = values[below + (beyond >= 0.5001 * step)]
    # A value between the two, so that a few rows more or fewer move the knot but little.
    place = (below + np.minimum(beyond / step, 1)) * stride
    between = distinct.take((place + 0.4999).astype(int), mode="clip")
    return np.unique(np.where((stride > 1) & (step < 0.5 / count), between, nearest))


def quantile_knots(distinct: Floats, count: int) -> Floats:
    """Knots at even quantiles of the distinct values, as mgcv places them."""
    at = np.linspace(0, len(distinct) - 1, count)
    below = np.minimum(at.astype(int), len(distinct) - 2)
    return distinct[below] + (at - below) * (distinct[below + 1] - distinct[below])


def fine_bins(distinct: Sequence[Floats], k: int) -> tuple[Floats, ...]:
    """For each input's values, the lower edges of bins that are far finer than k functions."""
    most, edges = math.ceil((_FINER * k) ** (1 / len(distinct))), []
    for values in distinct:
        count = min(len(values), most)
        first = np.arange(count) * len(values) // count
        edges.append((values[first] + values[np.maximum(first - 1, 0)]) / 2)
    return tuple(edges)


def constant_and_line(breaks: Floats) -> Floats:
    """The columns 1 and x, with x scaled to [0, 1]."""
    line = np.ones((len(breaks), 2))
    line[:, 1] = (breaks - breaks[0]) / (breaks[-1] - breaks[0])
    return line


def natural(breaks: Floats, span: Floats | None = None) -> NaturalSpline:
    """Natural cubic splines with the penalty ∫f''².

    With `span`, only the lines and those splines whose values at the breaks it spans.
    """
    k = len(breaks)
    basis = CubicBasis(breaks.take(np.arange(-3, k + 3), mode="clip"))
    from_values, root = _cardinal_splines(basis.breaks)
    values, penalty = diagonalised(null=constant_and_line(breaks), root=root, span=span)
    return NaturalSpline(basis, from_values @ values, penalty, values=values)


def _cardinal_splines(breaks: Floats) -> tuple[Floats, Floats]:
    """For the natural spline that is 1 at one break and 0 at the others, a column each: its
    B-spline coefficients, and a root of ∫f''² with the breaks scaled to [0, 1].

    The second derivatives at the inner breaks solve Rγ = Q'f, with R tridiagonal, and the integral
    is γ'Rγ (Green and Silverman 1994, section 2.1).
    """
    k, gaps = len(breaks), np.diff(breaks) / (breaks[-1] - breaks[0])
    values, second = np.eye(k), np.zeros((k, k))
    root = np.diff(np.diff(values, axis=0) / gaps[:, None], axis=0)
    if k > 2:
        factor = dpbtrf([(gaps[:-1] + gaps[1:]) / 3, gaps[1:] / 6], lower=True)[0]
        root = dtbtrs(factor, root, uplo="L")[0]
        second[1:-1] = dtbtrs(factor, root, uplo="L", trans="T")[0]
    # The slope at a break is taken from the longer interval beside it.
    before, after = np.append(0, gaps)[:, None], np.append(gaps, 0)[:, None]
    other = np.arange(k) + np.where(after > before, 1, -1)[:, 0]
    gap = np.where(after > before, after, -before)
    slope = (values[other] - values) / gap - gap * (2 * second + second[other]) / 6
    inner = values + (after - before) / 3 * slope - before * after * second / 6
    return np.vstack([values[0], inner, values[-1]]), root
