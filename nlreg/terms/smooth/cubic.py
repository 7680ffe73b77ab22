"""Smooths of one variable. All are cubic splines, so all share the B-spline basis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nlreg.numerics.dense import orthonormal
from nlreg.numerics.rows import Sparse, times
from nlreg.numerics.splines import cubic_values, locate, natural_splines, place_knots
from nlreg.numerics.ties import distinct_values as distinct_values
from nlreg.records import (
    Floats,
    finite,
    record,
    require,
    shapes,
)
from nlreg.terms.smooth.space import Basis, diagonalised

# Residuals are searched for patterns up to this many times finer than the basis.
_FINER = 16


@record("cubic_basis")
class CubicBasis(Basis):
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
class Margin:
    """Splines in which the penalty is diagonal, smoothest first, beginning with the constant.

    `transform` holds their B-spline coefficients; `values` are orthonormal, at the knots.
    `shrinkage`, if any, is a penalty on the functions that `penalty` leaves free.
    """

    basis: CubicBasis
    transform: Floats
    values: Floats
    penalty: Floats
    shrinkage: Floats | None = None


def spread_knots(distinct: Floats, count: int) -> Floats:
    """About `count` of the values, spaced by rank and by distance alike.

    By rank alone a long tail would have no knots, though a smoothing spline bends there too.
    """
    if len(distinct) > count:
        knots = np.empty(count)
        distinct = knots[: place_knots(distinct, knots)]
    gaps = distinct[1:] - distinct[:-1]
    ordered = np.sort(gaps)
    if ordered[0] > (least := 1e-7 * ordered[len(gaps) // 2]):
        return distinct.copy()
    return np.append(distinct[np.concatenate([[True], gaps > least])][:-1], distinct[-1])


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


def _line(breaks: Floats) -> Floats:
    line = np.ones((len(breaks), 2))
    line[:, 1] = (breaks - breaks[0]) / (breaks[-1] - breaks[0])
    return line


def natural(breaks: Floats, span: Floats | None = None) -> Margin:
    """Natural cubic splines with the penalty ∫f''²; or those whose values at the breaks `span`."""
    k = len(breaks)
    basis = CubicBasis(breaks.take(np.arange(-3, k + 3), mode="clip"))
    interpolate, root = np.zeros((k + 2, k)), np.zeros((k - 2, k))
    natural_splines(basis.breaks, interpolate, root)
    values, penalty = diagonalised(_line(breaks), span, root)
    return Margin(basis, interpolate @ values, values, penalty)


def thin_plate(distinct: Floats, k: int) -> Margin:
    """Wood's (2003) thin plate regression spline: the k leading eigenvectors of |x − x'|³.

    In one dimension these are natural cubic splines, so a few dozen knots, each weighted by the
    values nearest to it, stand for all the rows.
    """
    breaks = spread_knots(distinct, max(30, 3 * k // 2 + 4))
    if len(breaks) <= k:
        return natural(breaks)
    kernel, line, masses = thin_plate_kernel(distinct, breaks)
    return natural(breaks, kernel @ leading_weights(kernel, line, masses, k)[0])


def thin_plate_kernel(distinct: Floats, breaks: Floats) -> tuple[Floats, Floats, Floats]:
    """At breaks scaled to [0, 1]: |x − x'|³, the columns 1 and x, and the square root of how many
    values each stands for."""
    line, edges = _line(breaks), np.zeros(len(breaks) + 1)
    edges[1:-1] = distinct.searchsorted(breaks[:-1] + (0.5 + 1e-6) * (breaks[1:] - breaks[:-1]))
    edges[-1], gaps = len(distinct), np.abs(line[:, 1:] - line[:, 1])
    return gaps * gaps * gaps, line, np.sqrt(edges[1:] - edges[:-1])


def leading_weights(
    kernel: Floats, polynomials: Floats, masses: Floats, k: int
) -> tuple[Floats, Floats]:
    """Weights on radial functions that span the kernel's k leading eigenvectors, less the
    polynomials; and the penalty matrix of their coefficients."""
    values, vectors = np.linalg.eigh(kernel * masses * masses[:, None])
    leading = np.sort(np.argsort(-np.abs(values))[:k])  # this order gives mgcv's coefficients
    weights = vectors[:, leading] * masses[:, None]
    allowed = orthonormal(weights.T @ polynomials, len(leading))[:, polynomials.shape[1] :]
    return weights @ allowed, (allowed.T * values[leading]) @ allowed


def cyclic(breaks: Floats) -> Margin:
    """Cubic splines whose value and two derivatives match at the first and the last break."""
    count, period = len(breaks) - 1, breaks[-1] - breaks[0]
    turns, position = np.divmod(np.arange(-3, count + 4), count)
    basis = CubicBasis(breaks[position] + turns * period, cyclic=True)
    tied = np.eye(count)[np.arange(basis.size) % count]
    interpolate = tied @ np.linalg.inv(times([basis.evaluate([breaks[:-1]])], tied))
    t = (basis.knots - breaks[0]) / period
    first = np.diff(interpolate, axis=0) * (3 / (t[4:-1] - t[1:-4]))[:, None]
    second = np.diff(first, axis=0) * (2 / (t[4:-2] - t[2:-4]))[:, None]
    # f'' is linear between breaks, so its mean and its change there give the integral.
    lengths = np.sqrt(np.diff(t[3:-3]))[:, None]
    mean, change = (second[1:] + second[:-1]) / 2, np.diff(second, axis=0) / np.sqrt(12)
    root = np.vstack([lengths * mean, lengths * change])
    values, penalty = diagonalised(np.ones((count, 1)), None, root)
    return Margin(basis, interpolate @ values, values, penalty)


def p_spline(distinct: Floats, k: int) -> Margin:
    """Eilers and Marx's (1996) k evenly spaced B-splines, penalised by second differences."""
    margin = (distinct[-1] - distinct[0]) / 1000
    step = (distinct[-1] - distinct[0] + 2 * margin) / (k - 3)
    basis = CubicBasis(distinct[0] + (step * np.arange(-3, k + 1) - margin))
    columns, penalty = diagonalised(_line(np.arange(float(k))), None, np.diff(np.eye(k), 2, axis=0))
    return Margin(basis, columns, columns, penalty)
