"""From the end of local scoring to coefficients with their covariance, and to what tests need."""

import math
from dataclasses import replace

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.inference.covariance import Covariance, LevelCorrelation
from nlreg.models.additive.engine.equations import cross_products, definite_gram
from nlreg.models.additive.engine.given_df import given_penalty
from nlreg.models.additive.engine.scoring import Scored, local_scoring
from nlreg.models.additive.engine.smoothness import REML, choose_rho
from nlreg.models.additive.engine.steps import Step
from nlreg.models.additive.engine.working import fit_at, weigh
from nlreg.numerics.penalised import CrossProducts, Factorisation, Solutions
from nlreg.records import (
    Floats,
    Ints,
    finite,
    record,
    require,
    shapes,
    within,
)

# The cost is cubic, and larger cross-products would hold up every load.
_MOST_FACTORISED = 1000


@record("estimate")
class Estimate:
    """Coefficients, with their covariance at dispersion 1.

    Only those at `kept` were estimated; the others are aliased, and are zero. `edf` and `ref_df`
    are the diagonals of F and 2F − F², F being the influence matrix of the coefficients. `response`
    maps X'Wz to the coefficients, where local regression makes that differ from their covariance.
    """

    coefficients: Floats
    kept: Ints
    covariance: Covariance
    edf: Floats
    ref_df: Floats
    response: Floats | None = None

    def validate(self) -> None:
        sizes = shapes(self, coefficients="p", kept="k", edf="p", ref_df="p", response="pp")
        shapes(self.covariance, sizes, extra="p")
        within(self, "kept", 0, sizes["p"] - 1)
        within(self, "edf", -(2**53), 2**53)
        within(self, "ref_df", -(2**53), 2**53)


@record("smoothness")
class Smoothness:
    """The penalised least-squares problem by which smooths are tested.

    Where the data chose smoothness it is REML's here, as tests at GCV's choice have less power.
    `rho` is then log λ for each of those penalties, and `hessian` is that of −2 log REML by `rho`.
    """

    products: CrossProducts
    penalty: Floats
    rho: Floats | None = None
    hessian: Floats | None = None

    def validate_against(self, estimate: Estimate, chosen: int) -> None:
        """Check it against the coefficients, and the number of penalties that were chosen."""
        products, sizes = self.products, {"k": len(estimate.kept), "p": len(estimate.edf)}
        sizes = shapes(self, sizes | {"m": chosen}, penalty="p", rho="m", hessian="mm")
        sizes = shapes(products, sizes, gram="kd", diagonal="e", score="k", constraints="kc")
        require(sizes["d"] + sizes["e"] == sizes["k"], "the cross-products have the wrong shape")
        finite(products, "gram", "diagonal", "score", "constraints")
        finite(self, "rho", "hessian")
        within(self, "penalty", 0, math.inf)
        coupled = 0 if products.coupling is None else products.coupling.size
        require(products.coupling is None or coupled == sizes["e"], "the levels' products disagree")
        if sizes["d"] + coupled <= _MOST_FACTORISED:
            Factorisation(products, self.penalty[estimate.kept])  # it is positive definite


def for_inference(scored: Scored) -> Scored:
    """The fit, with its last step made under the weights that give its covariance."""
    family = scored.problem.family
    if family.covariance_family is family or scored.step.is_first:  # that had the prior weights
        return scored
    return replace(scored, step=_reweighted(scored))


def _reweighted(scored: Scored) -> Step:
    """The equations of `covariance_family` whose solution is the present fit, before any shapes."""
    problem, beta, step = scored.problem, scored.beta, scored.step
    predictors, identified, fit = (
        problem.predictors,
        step.equations.identified,
        fit_at(problem, beta),
    )

    def robustness(chunk: Chunk) -> float:
        rows = fit.rows(chunk)
        return float(problem.family.robustness_weights(rows.y - rows.mean, rows.weights).sum())

    working = weigh(replace(problem, family=problem.family.covariance_family), beta)
    assert working is not None
    # The rows regain their whole weights, so chosen penalties rise in step to keep their df.
    rise = problem.totals.rows / problem.chunks.reduce(robustness)
    penalty, chosen = given_penalty(predictors, working), predictors.chosen_penalties.any(axis=0)
    diagonal = np.where(chosen, rise * step.penalty.diagonal, penalty.diagonal)
    gram = definite_gram(predictors, identified, working, predictors.reduce_gram(working.gram))
    own = np.where(predictors.parametric, 0, beta + step.held_back())[identified.kept]
    products = replace(cross_products(identified, working, gram, own), squares=0)
    products = replace(products, score=products.times(own) + diagonal[identified.kept] * own)
    return replace(
        step,
        equations=replace(step.equations, solutions=Solutions(products), origin=0 * own, now=own),
        penalty=replace(penalty, diagonal=diagonal),
        choice=step.choice and replace(step.choice, rho=step.choice.rho + np.log(rise)),
    )


def estimate(scored: Scored) -> Estimate:
    """The coefficients with their joint covariance."""
    equations = scored.step.equations
    root, extra, edf, ref_df, response = scored.stepper.solver.sampling(
        equations, scored.step.penalty
    )
    among_all, correlation = equations.among_all, None
    if equations.products.coupling is not None:
        levels = equations.solutions.at(scored.step.kept_penalty).levels
        correlation = LevelCorrelation.of(len(scored.beta) - levels.size, levels)
    return Estimate(
        coefficients=scored.beta,
        kept=equations.identified.kept,
        covariance=Covariance(among_all(root), among_all(extra), correlation=correlation),
        edf=among_all(edf),
        ref_df=among_all(ref_df),
        response=None if response is None else among_all(among_all(response).T).T,
    )


def smoothness(scored: Scored) -> Smoothness:
    step, family = scored.step, scored.problem.family
    choice, penalty = step.choice, step.penalty.diagonal
    if choice is not None and not scored.stepper.method.is_likelihood:
        if not family.covariance_family.is_linear:  # the weights change with the smoothness
            stepper = replace(scored.stepper, method=REML, centres=())
            return smoothness(local_scoring(scored.problem, stepper))
        criterion = replace(choice.criterion, method=REML)
        choice = choose_rho(criterion, None)
        penalty = step.equations.among_all(criterion.total(choice.rho))
    products = step.equations.for_whole_smooths()
    if choice is None:
        return Smoothness(products, penalty)
    return Smoothness(products, penalty, choice.rho, choice.hessian)
