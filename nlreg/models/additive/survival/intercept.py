"""A Cox model is fitted with an intercept, which the baseline hazard then absorbs."""

from dataclasses import replace

import numpy as np

from nlreg.families import Family
from nlreg.formula.design.design import Design
from nlreg.inference.covariance import Covariance
from nlreg.inference.smooth_tests import Noise
from nlreg.models.additive.engine.estimate import Smoothness
from nlreg.models.additive.solution import Solution


def without_intercept(
    design: Design, solution: Solution, family: Family
) -> tuple[Design, Solution]:
    """The same fit of all the other coefficients, whose factors keep their contrasts."""
    terms = tuple(replace(term, start=term.start - 1) for term in design.terms)
    estimate, adjusted = solution.estimate, solution.adjusted
    estimate = replace(
        estimate,
        coefficients=estimate.coefficients[1:],
        kept=estimate.kept[1:] - 1,
        covariance=_of_others(estimate.covariance),
        edf=estimate.edf[1:],
        ref_df=estimate.ref_df[1:],
    )
    if adjusted is not None:
        noise = adjusted.noise and Noise(
            adjusted.noise.root[1:], adjusted.noise.concentration[1:, 1:]
        )
        adjusted = replace(adjusted, covariance=_of_others(adjusted.covariance), noise=noise)
    solution = replace(
        solution,
        family=family,
        predictors=(replace(solution.predictors[0], intercept=False, terms=terms),),
        estimate=estimate,
        smoothness=solution.smoothness and _eliminated(solution.smoothness),
        adjusted=adjusted,
    )
    return replace(design, intercept=False, terms=terms), solution


def _of_others(covariance: Covariance) -> Covariance:
    return covariance.take(slice(1, None))


def _eliminated(smoothness: Smoothness) -> Smoothness:
    """The equations that are left when the first is solved for the intercept."""
    products = smoothness.products
    gram, score, constraints = products.gram, products.score, products.constraints
    means = gram[1:, 0] / gram[0, 0]
    products = replace(
        products,
        gram=gram[1:, 1:] - np.outer(means, gram[0, 1:]),
        score=score[1:] - means * score[0],
        constraints=None if constraints is None else constraints[1:],
    )
    return replace(smoothness, products=products, penalty=smoothness.penalty[1:])
