"""What the Laplace approximation adds to the working model's marginal likelihood.

Its determinant, log|X'WX + S|, moves with the weights W, and so with the coefficients and with the
family's own parameters (Wood 2011).
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.families.base import Family, Fit, FittedRows
from nlreg.families.coupled import Coupled
from nlreg.families.distributional import Distributional
from nlreg.families.parameters import WithParameters
from nlreg.models.additive.engine.equations import Equations, normal_equations
from nlreg.models.additive.engine.joint_determinant import joint_determinant_gradient
from nlreg.models.additive.engine.working import Problem, fit_at, linear_predictor, weigh
from nlreg.numerics.levels.inverse import LevelInverse
from nlreg.numerics.penalised import Factorisation
from nlreg.numerics.rows import (
    last_columns,
    quadratic_forms,
    squared_lengths,
    times,
    transposed_times,
)
from nlreg.records import Floats

# The term is of relative order edf/n. With more rows and a smaller share it is not worth its pass.
_MANY_ROWS, _SMALL_SHARE = 10_000, 0.005
_STEPS = 10  # of the family's, for a difference of weights
# With a root of this many columns, x'Vx is quicker from V, unless random effects make that large.
_WIDE_ROOT, _TALL_ROOT = 100, 4


def matters(problem: Problem, solution: Factorisation, penalty: Floats) -> bool:
    family, n = problem.family, problem.totals.observations
    has_parameters = family.estimated and family.has_likelihood
    if family.is_multivariate:
        if not isinstance(family, Distributional):
            return False
    elif not (has_parameters or _has_gentle_weights(family)):
        return False
    return n <= _MANY_ROWS or solution.edf(penalty).sum() > _SMALL_SHARE * n


def _has_gentle_weights(family: Family) -> bool:
    """Whether they are near enough linear in the coefficients, as they are not beside a pole."""
    if family.link == "identity":
        return family.has_likelihood and not family.can_overstep
    return family.link in ("logit", "log", "probit", "cloglog")


def determinant_gradient(
    problem: Problem, equations: Equations, solution: Factorisation, beta: Floats
) -> Floats:
    """The derivative of log|X'WX + S| by the kept coefficients: X'(x'Vx · dw/dη)."""
    family, coefficients = problem.family, problem.predictors.expand(beta)
    if family.is_multivariate:
        return joint_determinant_gradient(problem, equations, solution, beta)
    if not _has_gentle_weights(family):
        return np.zeros(len(equations.identified.kept))
    covariance = _RawCovariance(equations, solution)
    difference = _STEPS * family.steps[0]

    def of_chunk(chunk: Chunk) -> Floats:
        eta = linear_predictor(family, coefficients, chunk)
        if isinstance(family, Coupled):
            z = times(chunk.designs[0], covariance.root)
            slopes = family.determinant_slopes(family.mean(eta), chunk.weights, z)
        else:
            above, below = (
                family.derivatives(chunk.y, family.mean(eta + move), chunk.weights)[1]
                for move in (difference, -difference)
            )
            slopes = covariance.variances(chunk) * (above - below) / (2 * difference)
        return transposed_times(chunk.designs[0], slopes[:, None])[:, 0]

    return problem.predictors.reduce([problem.chunks.reduce(of_chunk)])[equations.identified.kept]


def marginal_fit(problem: Problem, equations: Equations, penalty: Floats, beta: Floats) -> Fit:
    """The fit at `beta`, with what a family needs to judge its parameters by this likelihood."""
    problem, solution = _curvature(problem, equations, penalty, beta)
    gradient = determinant_gradient(problem, equations, solution, beta)
    plain, covariance = fit_at(problem, beta), _RawCovariance(equations, solution)
    shift = problem.predictors.expand(equations.among_all(solution.times(gradient)))

    def rows(chunk: Chunk) -> FittedRows:
        return plain.rows(chunk)._replace(
            variance=covariance.variances(chunk), shift=chunk.product(shift)[:, 0]
        )

    return Fit(problem.chunks, rows)


def _curvature(
    problem: Problem, equations: Equations, penalty: Floats, beta: Floats
) -> tuple[Problem, Factorisation]:
    """X'WX + S, and the problem whose weights it has: the observed information, if the family
    gives that and it is positive definite, as it is near the fit; and else the expected."""
    family, predictors = problem.family, problem.predictors
    if isinstance(family, WithParameters) and family.observed_family is not family:
        observed = replace(problem, family=family.observed_family)
        if working := weigh(observed, beta):
            gram = predictors.reduce_gram(working.gram)
            own = normal_equations(predictors, equations.identified, working, gram, beta)
            if (own.products.column_squares() + penalty > 0).all():
                with suppress(np.linalg.LinAlgError):
                    return observed, own.solutions.at(penalty)
    return problem, equations.solutions.at(penalty)


class _RawCovariance:
    """V in the raw columns: a `root`, and what the eliminated levels add to its square."""

    def __init__(self, equations: Equations, solution: Factorisation) -> None:
        (self.root,) = equations.predictors.expand(equations.among_all(solution.root))
        rows, columns = self.root.shape
        is_wide = columns >= _WIDE_ROOT and rows <= _TALL_ROOT * columns
        self._levels, self._square = solution.levels, self.root @ self.root.T if is_wide else None

    def variances(self, chunk: Chunk) -> Floats:
        """x'Vx for each row."""
        if self._square is None:
            forms = squared_lengths(chunk.designs[0], self.root)
        else:
            forms = quadratic_forms(chunk.designs[0], self._square)
        return forms + variance_of_levels(chunk, self._levels)


def variance_of_levels(chunk: Chunk, levels: LevelInverse) -> Floats | float:
    """What the eliminated levels add to that."""
    if not levels.size:
        return 0.0
    return levels.quadratic_forms(last_columns(chunk.designs[0], levels.size))
