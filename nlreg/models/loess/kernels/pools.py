"""Loops that pool rows which lie close together, so that a local fit need not visit each.

A row's features are its mass times each monomial up to twice the degree of the fit, its total times
each monomial of the fit, and its total's variance times the former again. Summed with tricube
weights, the last part with their squares, they are all that a local fit needs.

In a cell, write z for a row less the cell's mean, and u = (z, |z|² − its mean). The row's squared
distance from a point t is then the cell's mean of these plus (2(mean − t), 1)·u. A quadratic in
that distance is thus a combination of the cell's terms: 1, u and the products of pairs of u.
"""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats


@kernel(reorder=True)
def _weight(square: float) -> float:
    """The tricube of a squared distance. As in a full fit, rows on the edge have none."""
    v = 1 - square * np.sqrt(abs(square))
    return v * v * v if v > 3e-7 else 0.0


@kernel
def _degree(term: int, d: int) -> int:
    """The degree in u of one of a cell's terms."""
    if term == 0:
        return 0
    return 1 if term <= d + 1 else 2


@kernel(reorder=True)
def row_weights(x: Floats, at: Floats, scales: Floats, out: Floats) -> None:
    """The tricube weights and their squares, 2 × rows × points.

    `at` has a column for each point, and `scales` holds the inverse squares of their radii.
    """
    for j in range(len(x)):
        weights, squares = out[0, j], out[1, j]
        for i in range(len(scales)):
            squares[i] = 0.0
        for k in range(len(at)):
            value = x[j, k]
            for i in range(len(scales)):
                squares[i] += (at[k, i] - value) ** 2
        for i in range(len(scales)):
            weights[i] = weight = _weight(squares[i] * scales[i])
            squares[i] = weight * weight


@kernel(reorder=True, allocates=True)
def cell_weights(
    shapes: Floats, moments: Floats, errors: Floats, at: Floats, scales: Floats, out: Floats
) -> None:
    """`row_weights` for the terms of cells; `errors` is about proportional to their squared error.

    The weight is replaced by a quadratic in the squared distance, which equals it at the nodes of
    Hong's (1998) three-point rule for that distance's distribution over the cell's rows. Like a
    projection, that leaves an error with almost no mean or trend.

    A cell's `shapes` are its mean, the two corners of its box and, first in a fourth row, its mean
    and greatest |z|². Its `moments` are the mean products of its terms.
    """
    d, count, size = len(at), len(scales), moments.shape[1]
    stats = np.empty((6, count))
    mean, gap, partial = stats[0], stats[1], stats[5]
    second, third, fourth = stats[2], stats[3], stats[4]  # central moments
    for c in range(len(shapes)):
        terms, squares = out[0, c * size : (c + 1) * size], out[1, c * size : (c + 1) * size]
        for i in range(count):
            mean[i], terms[d + 1, i] = shapes[c, 3, 0], scales[i]
            gap[i] = second[i] = third[i] = fourth[i] = 0.0
        for k in range(d):
            centre, low, high = shapes[c, 0, k], shapes[c, 1, k], shapes[c, 2, k]
            for i in range(count):
                t = at[k, i]
                mean[i] += (centre - t) ** 2
                gap[i] += max(low - t, t - high, 0.0) ** 2
                terms[k + 1, i] = 2 * (centre - t) * scales[i]
        term = d + 2
        for a in range(1, d + 2):
            for b in range(a, d + 2):
                product, left, right = terms[term], terms[a], terms[b]
                times = 2.0 if a < b else 1.0
                for i in range(count):
                    product[i] = times * left[i] * right[i]
                term += 1
        for a in range(size):
            total = stats[2 + _degree(a, d)]
            for i in range(count):
                partial[i] = 0.0
            for b in range(max(a, d + 2), size):
                moment, right = moments[c, a, b] * (2 if d + 1 < a < b else 1), terms[b]
                for i in range(count):
                    partial[i] += moment * right[i]
            left = terms[a]
            for i in range(count):
                total[i] += partial[i] * (left[i] if a else 1.0)
        _quadratics(stats, scales, shapes[c, 3, 1], errors[c])
        for a in range(size):
            power = _degree(a, d)
            own, other, plain, squared = terms[a], squares[a], stats[power], stats[3 + power]
            for i in range(count):
                value = own[i] if a else 1.0
                own[i], other[i] = value * plain[i], value * squared[i]


@kernel(reorder=True)
def _quadratics(stats: Floats, scales: Floats, extent: float, errors: Floats) -> None:
    """Turn the `stats` of a cell into the coefficients for the weight, then for its square."""
    for i in range(len(scales)):
        mean = stats[0, i] * scales[i]
        inside = 1.0 if stats[1, i] * scales[i] < 1 else 0.0
        variance = max(stats[2, i], 1e-10)
        skew = stats[3, i] / (2 * variance)
        half = np.sqrt(max(stats[4, i] / variance - 3 * skew * skew, variance + skew * skew))
        down, up = skew - half, skew + half
        lower, middle, upper = _weight(mean + down), _weight(mean), _weight(mean + up)
        inverse = inside / (2 * half * down * up)
        fall, rise = (lower - middle) * up * inverse, (upper - middle) * down * inverse
        stats[0, i] = inside * middle
        stats[1, i], stats[2, i] = fall * up - rise * down, rise - fall
        fall, rise = fall * (lower + middle), rise * (upper + middle)
        stats[3, i] = inside * middle * middle
        stats[4, i], stats[5, i] = fall * up - rise * down, rise - fall
        # The misfit a little beyond the nodes, with a floor in case it is small by chance.
        error = 0.01 * (extent * scales[i] + 1e-10) ** 3
        for e in (1.5 * down, 1.5 * up):
            error += (_weight(mean + e) - middle - e * (stats[1, i] + e * stats[2, i])) ** 2
        errors[i] = inside * error
