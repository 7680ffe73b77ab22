"""Smooths of one variable. All are cubic splines, so all share the B-spline basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nlreg.kernels.splines import cubic_values, locate
from nlreg.records import Floats, record
from nlreg.solvers.rows import Sparse
from nlreg.terms.smooth.space import Basis, diagonalised


@record("cubic_basis")
class CubicBasis(Basis):
    """Cubic B-splines on `knots`. Beyond the ends they go on as lines, or repeat if `cyclic`."""

    knots: Floats
    cyclic: bool = False

    @property
    def size(self) -> int:
        return len(self.knots) - 4

    @property
    def breaks(self) -> Floats:
        return self.knots[3:-3]

    def evaluate(self, inputs: Sequence[Any]) -> Sparse:
        x, (low, high) = np.ascontiguousarray(inputs[0]), self.knots[[3, -4]]
        if self.cyclic:
            x = low + (x - low) % (high - low)
        start, values = np.empty((1, len(x)), np.int32), np.empty((1, len(x), 4))
        locate(self.knots[3:-4], x, start[0])
        cubic_values(self.knots, x, start[0], values[0])
        return Sparse(start, values, self.size)

    def at_breaks(self) -> Floats:
        """The matrix from coefficients to values at the breaks."""
        part = self.evaluate([self.breaks])
        matrix = np.zeros(part.shape)
        np.put_along_axis(matrix, part.columns()[0], part.values[0], axis=1)
        return matrix

    def curvature(self) -> tuple[Floats, Floats]:
        """Second derivatives at the breaks, and the root of ∫f''², with x scaled to [0, 1]."""
        t = (self.knots - self.knots[3]) / (self.knots[-4] - self.knots[3])
        first = np.diff(np.eye(self.size), axis=0) * (3 / (t[4:-1] - t[1:-4]))[:, None]
        second = np.diff(first, axis=0) * (2 / (t[4:-2] - t[2:-4]))[:, None]
        # f'' is linear between breaks, so its mean and its change there give the integral.
        lengths = np.sqrt(np.diff(t[3:-3]))[:, None]
        mean, change = (second[1:] + second[:-1]) / 2, np.diff(second, axis=0) / np.sqrt(12)
        return second, np.vstack([lengths * mean, lengths * change])


@dataclass(frozen=True)
class Margin:
    """Splines in which the penalty is diagonal, smoothest first, beginning with the constant.

    `transform` holds their B-spline coefficients; `values` are orthonormal, at the knots.
    """

    basis: CubicBasis
    transform: Floats
    values: Floats
    penalty: Floats


def distinct_values(x: Floats) -> Floats:
    """The sorted values of x, counting those that differ by rounding error as one."""
    ordered = np.sort(x)
    apart = np.diff(ordered) > 4e-16 * np.abs(ordered[1:])
    return ordered if apart.all() else ordered[np.concatenate([[True], apart])]


def spread_knots(distinct: Floats, count: int) -> Floats:
    """About `count` of the values, spaced by rank and by distance alike.

    By rank alone a long tail would have no knots, though a smoothing spline bends there too.
    """
    if len(distinct) > count:
        pool = distinct[
            np.linspace(0, len(distinct) - 1, min(len(distinct), 100 * count)).astype(int)
        ]
        # A gap can hold only one knot however long it is, so it counts for no more than one.
        gaps = np.minimum(np.diff(pool) / (pool[-1] - pool[0]), 2 / count) + 1 / (len(pool) - 1)
        reach = np.concatenate([[0], np.cumsum(gaps)])
        at = np.interp(np.linspace(0, reach[-1], count), reach, np.arange(len(pool)))
        distinct = pool[np.unique(np.floor(at + 0.4999).astype(int))]
    gaps = np.diff(distinct)
    apart = np.concatenate([[True], gaps > 1e-7 * np.sort(gaps)[len(gaps) // 2]])
    return np.append(distinct[apart][:-1], distinct[-1])


def quantile_knots(distinct: Floats, count: int) -> Floats:
    """Knots at even quantiles of the distinct values, as mgcv places them."""
    at = np.linspace(0, len(distinct) - 1, count)
    below = np.minimum(at.astype(int), len(distinct) - 2)
    return distinct[below] + (at - below) * (distinct[below + 1] - distinct[below])


def _line(breaks: Floats) -> Floats:
    return np.column_stack([np.ones(len(breaks)), (breaks - breaks[0]) / (breaks[-1] - breaks[0])])


def natural(breaks: Floats, span: Floats | None = None) -> Margin:
    """Natural cubic splines with the penalty ∫f''²; or those whose values at the breaks `span`."""
    basis = CubicBasis(np.concatenate([[breaks[0]] * 3, breaks, [breaks[-1]] * 3]))
    second, root = basis.curvature()
    ends = second[[0, -1]] / np.abs(second[[0, -1]]).max(axis=1, keepdims=True)
    interpolate = np.linalg.inv(np.vstack([basis.at_breaks(), ends]))[:, :-2]
    values, penalty = diagonalised(_line(breaks), span, root @ interpolate)
    return Margin(basis, interpolate @ values, values, penalty)


def thin_plate(distinct: Floats, k: int) -> Margin:
    """Wood's (2003) thin plate regression spline: the k leading eigenvectors of |x − x'|³.

    In one dimension these are natural cubic splines, so a few dozen knots, each weighted by the
    values nearest to it, stand for all the rows.
    """
    breaks = spread_knots(distinct, max(30, 3 * k // 2 + 4))
    if len(breaks) <= k:
        return natural(breaks)
    line = _line(breaks)
    edges = np.searchsorted(distinct, (breaks[1:] + breaks[:-1]) / 2 + 1e-6 * np.diff(breaks))
    masses = np.sqrt(np.diff(edges, prepend=0, append=len(distinct)))
    kernel = np.abs(line[:, 1:] - line[:, 1]) ** 3
    return natural(breaks, kernel @ leading_weights(kernel, line, masses, k)[0])


def leading_weights(
    kernel: Floats, polynomials: Floats, masses: Floats, k: int
) -> tuple[Floats, Floats]:
    """Weights on radial functions that span the kernel's k leading eigenvectors, less the
    polynomials; and the penalty matrix of their coefficients."""
    values, vectors = np.linalg.eigh(kernel * masses * masses[:, None])
    leading = np.argsort(-np.abs(values))[:k]
    weights = vectors[:, leading] * masses[:, None]
    allowed = np.linalg.qr(weights.T @ polynomials, mode="complete")[0][:, polynomials.shape[1] :]
    return weights @ allowed, (allowed.T * values[leading]) @ allowed


def cyclic(breaks: Floats) -> Margin:
    """Cubic splines whose value and two derivatives match at the first and the last break."""
    count, period = len(breaks) - 1, breaks[-1] - breaks[0]
    turns, position = np.divmod(np.arange(-3, count + 4), count)
    basis = CubicBasis(breaks[position] + turns * period, cyclic=True)
    tied = np.eye(count)[np.arange(basis.size) % count]
    interpolate = tied @ np.linalg.inv(basis.at_breaks()[:-1] @ tied)
    values, penalty = diagonalised(np.ones((count, 1)), None, basis.curvature()[1] @ interpolate)
    return Margin(basis, interpolate @ values, values, penalty)


def p_spline(distinct: Floats, k: int) -> Margin:
    """Eilers and Marx's (1996) k evenly spaced B-splines, penalised by second differences."""
    margin = (distinct[-1] - distinct[0]) / 1000
    step = (distinct[-1] - distinct[0] + 2 * margin) / (k - 3)
    basis = CubicBasis(distinct[0] + (step * np.arange(-3, k + 1) - margin))
    columns, penalty = diagonalised(_line(np.arange(float(k))), None, np.diff(np.eye(k), 2, axis=0))
    return Margin(basis, columns, columns, penalty)
