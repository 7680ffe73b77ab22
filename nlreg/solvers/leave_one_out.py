"""The λ of a single smooth that minimises the exact leave-one-out error."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh

from nlreg.records import Floats
from nlreg.solvers.additive import AdditiveSolver
from nlreg.solvers.rows import Part, times


def leave_one_out_lambda(solver: AdditiveSolver) -> float:
    """The best λ, as a multiple of the one that `solver` has just fitted.

    In the basis that diagonalises the cross-products and the penalty together, the fits and the
    leverages of a whole grid of λ are two matrix products. Three grids, each finer, find it.
    """
    problem, gram, score = solver.problem, solver.products.gram, solver.products.score
    kept, basis = eigh(gram, gram + np.diag(solver.penalty))
    kept, columns = kept.clip(1e-16, 1), solver.layout.expand(basis)
    kept[-np.count_nonzero(solver.penalty == 0) :] = 1
    y = problem.y if problem.offset is None else problem.y - problem.offset
    y = y - np.average(y, weights=problem.weights)

    def errors(rows: slice, parts: Sequence[Part]) -> Floats:
        x, weights = times(parts, columns), problem.weights[rows]
        residuals = y[rows, None] - x @ (gains * (score @ basis)[:, None])
        return weights @ (residuals / np.maximum(1 - weights[:, None] * (x * x @ gains), 1e-9)) ** 2

    best = 0.0
    for grid in (np.arange(-20, 24, 0.5), np.linspace(-0.5, 0.5, 21), np.linspace(-0.05, 0.05, 41)):
        gains = 1 / (kept[:, None] + np.outer(1 - kept, np.exp(best + grid)))
        best += grid[np.sum(problem.rows.map(errors), axis=0).argmin()]
    return float(np.exp(best))
