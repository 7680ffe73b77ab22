"""The λ of a single smooth that minimises the exact leave-one-out error."""

from functools import partial

import numpy as np
from scipy.linalg import eigh

from nlreg.data.chunks import Chunk
from nlreg.models.additive.engine.scoring import Scored
from nlreg.numerics.rows import times
from nlreg.records import Floats


def leave_one_out_lambda(scored: Scored) -> float:
    """The best λ, as a multiple of the one that was fitted.

    In the basis that diagonalises the cross-products and the penalty together, the fits and the
    leverages of a whole grid of λ are two matrix products. Three grids, each finer, find it.
    """
    problem, equations, penalty = (
        scored.problem,
        scored.step.equations,
        scored.step.penalty.diagonal,
    )
    gram, score = equations.products.gram, equations.products.score
    factors, basis = eigh(gram, gram + np.diag(penalty))
    factors, (columns,) = factors.clip(1e-16, 1), problem.predictors.expand(basis)
    factors[-np.count_nonzero(penalty == 0) :] = 1
    origin = problem.predictors.expand(equations.origin)

    def errors(gains: Floats, chunk: Chunk) -> Floats:
        x, weights = times(chunk.designs[0], columns), chunk.weights
        y = chunk.y[:, None] - chunk.with_offsets(chunk.product(origin))
        residuals = y - x @ (gains * (score @ basis)[:, None])
        return weights @ (residuals / np.maximum(1 - weights[:, None] * (x * x @ gains), 1e-9)) ** 2

    best = 0.0
    for grid in (np.arange(-20, 24, 0.5), np.linspace(-0.5, 0.5, 21), np.linspace(-0.05, 0.05, 41)):
        gains = 1 / (factors[:, None] + np.outer(1 - factors, np.exp(best + grid)))
        best += grid[problem.chunks.reduce(partial(errors, gains)).argmin()]
    return float(np.exp(best))
