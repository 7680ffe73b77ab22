"""The curvature of the marginal likelihood in the variances of random effects.

The working model's Hessian holds the weights fixed. That serves the search, but with few binary
responses in a group it makes a variance's interval a tenth too short.
"""

from dataclasses import replace

import numpy as np

from nlreg.models.additive.engine import laplace
from nlreg.models.additive.engine.equations import normal_equations
from nlreg.models.additive.engine.scoring import Scored
from nlreg.models.additive.engine.working import weigh
from nlreg.records import Floats

_STEP = 1e-3


def exact_hessian(scored: Scored, hessian: Floats) -> Floats:
    """The search's `hessian`, made exact in the rows and columns of random effects.

    Where the weights move with the fit, those come from differences of the gradient.
    """
    problem, choice, equations = scored.problem, scored.step.choice, scored.step.equations
    predictors, kept = problem.predictors, equations.identified.kept
    is_random = np.zeros(predictors.size, bool)
    for curve, _, own in predictors.curves:
        is_random[own] = curve.transform is None
    random = np.flatnonzero(predictors.chosen_penalties[:, is_random].any(axis=1))
    if choice is None or not len(random):
        return hessian
    solution = equations.solutions.at(scored.step.kept_penalty)
    if choice.criterion.determinant_gradient is None:
        if not solution.levels.size:
            return hessian
        scaled = choice.criterion.penalties * np.exp(choice.rho)[:, None]
        return hessian + solution.traces(scaled, roughly=True)[1] - solution.traces(scaled)[1]

    def gradient(rho: Floats, beta: Floats) -> Floats:
        if (working := weigh(problem, beta)) is None:
            return rho * np.nan
        gram = predictors.reduce_gram(working.gram)
        moved = normal_equations(predictors, equations.identified, working, gram, beta)
        solution = moved.solutions.at(choice.criterion.total(rho))
        slopes = laplace.determinant_gradient(problem, moved, solution, beta)
        criterion = replace(
            choice.criterion, solutions=moved.solutions, determinant_gradient=slopes
        )
        derivatives = criterion.at(rho).derivatives
        return rho * np.nan if derivatives is None else derivatives()[0]

    centre, exact = gradient(choice.rho, scored.beta), hessian.copy()
    for at in random:
        rho = choice.rho.copy()
        rho[at] += _STEP
        penalty = np.exp(choice.rho[at]) * choice.criterion.penalties[at]
        move = -_STEP * equations.among_all(solution.times(penalty * scored.beta[kept]))
        exact[at] = exact[:, at] = (gradient(rho, scored.beta + move) - centre) / _STEP
    return exact if np.isfinite(exact).all() else hessian
