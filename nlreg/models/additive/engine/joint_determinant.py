"""The slope of the Laplace approximation's determinant, with several linear predictors.

Each row has a matrix W of weights, and a covariance V of its linear predictors. The derivative of
log|X'WX + S| by one of those is the trace of V times W's derivative (Wood, Pya and Säfken 2016).
"""

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.models.additive.engine.equations import Equations
from nlreg.models.additive.engine.working import Problem, linear_predictor
from nlreg.numerics.penalised import Factorisation
from nlreg.numerics.rows import times, transposed_times
from nlreg.records import Floats


def joint_determinant_gradient(
    problem: Problem, equations: Equations, solution: Factorisation, beta: Floats
) -> Floats:
    """The derivative by the kept coefficients."""
    family, predictors = problem.family, problem.predictors
    coefficients = predictors.expand(beta)
    roots = predictors.expand(equations.among_all(solution.root))

    def of_chunk(chunk: Chunk) -> tuple[Floats, ...]:
        def weights(eta: Floats) -> Floats:
            return family.derivatives(chunk.y, family.mean(eta), chunk.weights)[1]

        rows = np.stack(list(map(times, chunk.designs, roots)), axis=1)
        covariance, eta = rows @ rows.mT, linear_predictor(family, coefficients, chunk)
        present, sums = weights(eta), []
        for parts, move in zip(chunk.designs, np.diag(family.steps), strict=True):
            slopes = np.einsum("ikl,ikl->i", covariance, weights(eta + move) - present) / move.sum()
            sums.append(transposed_times(parts, slopes[:, None])[:, 0])
        return tuple(sums)

    return predictors.reduce(problem.chunks.reduce(of_chunk))[equations.identified.kept]
