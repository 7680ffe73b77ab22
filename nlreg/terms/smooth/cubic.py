"""Cubic B-splines, their knots, and the natural splines that several smooths are made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nlreg.numerics.rows import Sparse
from nlreg.numerics.splines import cubic_values, locate, natural_splines, place_knots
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

    def evaluate(self, inputs: Sequence[Any]) -> Sparse:
        x = np.ascontiguousarray(inputs[0])
        if self.cyclic:
            low, high = self.knots[[3, -4]]
            x = low + (x - low) % (high - low)
        start, values = np.empty((1, len(x)), np.int32), np.empty((1, len(x), 4))
        locate(self.knots[3:-4], x, start[0])
        cubic_values(self.knots, x, start[0], values[0])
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
        knots = np.empty(count)
        distinct = knots[: place_knots(distinct, knots)]
    # Knots that nearly coincide would make the penalty singular.
    steps = np.diff(distinct)
    apart = steps > 1e-7 * np.sort(steps)[len(steps) // 2]
    kept = distinct[np.append(True, apart)]
    kept[-1] = distinct[-1]
    return kept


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
    from_values, root = np.zeros((k + 2, k)), np.zeros((k - 2, k))
    natural_splines(basis.breaks, from_values, root)
    values, penalty = diagonalised(null=constant_and_line(breaks), root=root, span=span)
    return NaturalSpline(basis, from_values @ values, penalty, values=values)
