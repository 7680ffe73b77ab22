"""Huber's M-estimate of a linear model, by Newton's method.

Once it is known which rows lie beyond the threshold and which is the median, the equations for the
coefficients and the threshold are linear, so a few steps end at the exact solution.
"""

import math
from functools import partial

import numpy as np

from nlreg.data.chunks import Chunk, Chunks
from nlreg.numerics.aliasing import unexplained_shares
from nlreg.numerics.dense import median, solve
from nlreg.numerics.rows import gram, transposed_times
from nlreg.records import Floats, Ints

MAD = 0.6745  # the median of |z|, to the digits that MASS uses
_WHOLE_STEPS, _MAX_STEPS, _MAX_RISE = 6, 20, 0.25
# Below this share of a column's squares, the rows within the threshold hardly fix its coefficient.
_LEAST_SHARE = 1e-7


def by_newton(
    chunks: Chunks, k: float, start: Floats, free: Ints
) -> tuple[Floats, float, int] | None:
    """From `start`, moving its elements `free`: (the coefficients, the scale, the steps taken).

    None if the solution may not be the only one, or is not reached. Reweighting is slower, but
    always ends.
    """
    beta, expected, sides_before = start.copy(), 0.0, None
    rounding = 1e-12 * max(chunks.without_designs().map(_largest_response))
    for steps in range(_MAX_STEPS):
        residuals = chunks.gather(partial(_residuals, beta))
        sizes = np.abs(residuals)
        middle = median(sizes.copy())
        threshold = k * middle / MAD
        if threshold <= rounding:
            return None
        sides = _sides(residuals, threshold).tobytes()
        if sides == sides_before and math.isclose(threshold, expected, rel_tol=1e-9):
            return beta, middle / MAD, steps
        if threshold <= 1e-8 * sizes.max():
            return None
        # The one or two rows that make the median, or all that tie there, lie this near it.
        reach = np.abs(sizes - middle).min() + 1e-12 * middle
        inside, sums, at_median = chunks.reduce(partial(_equations, beta, threshold, middle, reach))
        inside, sums = inside[np.ix_(free, free)], sums[free]
        if unexplained_shares(inside).min(initial=1) < _LEAST_SHARE:
            return None
        moves = solve(inside, sums[:, :2])
        # How far the threshold moves with the step that holds it, and with what a unit rise adds.
        rise, feedback = (sums[:, 2] @ moves * (-k / MAD / at_median)).tolist()
        rise /= max(1 - feedback, 1e-9)
        # Far from the solution the rows would change sides on the way, so it moves by little.
        allowed = min(max(rise, -_MAX_RISE * threshold), _MAX_RISE * threshold)
        whole = steps < _WHOLE_STEPS or steps % 2  # half steps break a cycle
        beta[free] += (moves[:, 0] + allowed * moves[:, 1]) / (1 if whole else 2)
        expected, sides_before = threshold + rise, sides if whole else None
    return None


def constant_by_newton(y: Floats, weights: Floats, threshold: float) -> float | None:
    """The constant of least loss at a given threshold, or None if it is not soon reached."""
    roots, level = np.sqrt(weights), median(y.copy())
    for _ in range(_WHOLE_STEPS):
        residuals = (y - level) * roots
        if not (inside := weights @ (np.abs(residuals) < threshold)):
            return None
        step = float(roots @ residuals.clip(-threshold, threshold) / inside)
        level += step
        if abs(step) * roots.max() <= 1e-7 * threshold:
            return level
    return None


def _largest_response(chunk: Chunk) -> float:
    return math.sqrt((chunk.y**2 * chunk.weights).max())


def _residuals(beta: Floats, chunk: Chunk) -> Floats:
    return (chunk.y - chunk.with_offsets(chunk.product([beta]))[:, 0]) * np.sqrt(chunk.weights)


def _sides(residuals: Floats, threshold: float) -> Ints:
    """1 above the threshold, −1 below its negative, and 0 between."""
    return (residuals > threshold).view(np.int8) - (residuals < -threshold)


def _equations(
    beta: Floats, threshold: float, middle: float, reach: float, chunk: Chunk
) -> tuple[Floats, Floats, int]:
    """The cross-products of the rows within the threshold; three columns, which are the score, its
    slope in the threshold and the signed sum of the median's rows; and the number of those."""
    residuals, roots, parts = _residuals(beta, chunk), np.sqrt(chunk.weights), chunk.designs[0]
    sides, at_median = _sides(residuals, threshold), np.abs(np.abs(residuals) - middle) <= reach
    columns = np.empty((len(roots), 3))
    columns[:, 0] = roots * np.clip(residuals, -threshold, threshold)
    columns[:, 1] = roots * sides
    columns[:, 2] = np.copysign(roots * at_median, residuals)
    inside = gram(parts, chunk.weights * (sides == 0))
    return inside, transposed_times(parts, columns), int(np.count_nonzero(at_median))
