"""REML's choice of smoothness, replayed on scores drawn under the null."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats, Ints


@kernel(reorder=True)
def describe_tests(kept: Floats, nonlinear: Floats, weights: Floats, out: Floats) -> None:
    """For each row of shrinkage factors: the `weights` that make its statistic a chi-square, and
    in `out` that one's df, the cost that REML sets on the factors, and the nonlinear edf."""
    for cell in range(len(kept)):
        total, squares, left, bend = 0.0, 0.0, 1.0, 0.0
        for j in range(kept.shape[1]):
            f = kept[cell, j]
            weights[cell, j] = weight = f * (2 - f)
            total += weight
            squares += weight * weight
            left *= 1 - f if f < 1 else 1.0
            bend += f * nonlinear[j]
        for j in range(kept.shape[1]):
            weights[cell, j] *= total / squares
        out[0, cell], out[1, cell], out[2, cell] = total * total / squares, -np.log(left), bend


@kernel(reorder=True, allocates=True)
def replay(
    gains: Floats, costs: Floats, weights: Floats, scores: Floats, chosen: Ints, statistics: Floats
) -> None:
    """For each draw, the cell of the greatest gain less its cost, and that cell's statistic.

    `gains` is cells × draws, in single precision like `scores`, which is draws × components.
    """
    best = np.full(len(chosen), -np.inf, np.float32)
    for cell in range(len(gains)):
        row, cost, mark = gains[cell], np.float32(costs[cell]), np.int32(cell)
        for i in range(len(chosen)):
            net, most, at = row[i] - cost, best[i], chosen[i]
            chosen[i] = mark if net > most else at
            best[i] = net if net > most else most
    for i in range(len(chosen)):
        total, own = 0.0, np.uint64(chosen[i])
        for j in range(weights.shape[1]):
            total += weights[own, j] * scores[i, j]
        statistics[i] = total
