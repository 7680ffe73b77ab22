"""Fitting with AR(1) errors: generalised least squares, repeated for families that need it.

For those the correlation is that of the standardised working residuals, as in Liang and Zeger's
(1986) estimating equations and Breslow and Clayton's (1993) penalised quasi-likelihood.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.families import Response
from nlreg.inference.autocorrelation import Autocorrelation, Profile
from nlreg.models.additive.columns import Columns
from nlreg.models.additive.engine.adaptation import adapted
from nlreg.models.additive.engine.estimate import smoothness
from nlreg.models.additive.engine.sandwich import AVERAGED, SANDWICHES, Adjusted
from nlreg.models.additive.engine.scoring import Scored, local_scoring
from nlreg.models.additive.engine.steps import Step, Stepper
from nlreg.models.additive.engine.working import Problem, RowScores, fit_at, linear_predictor
from nlreg.models.additive.fitting import Fitting
from nlreg.models.additive.series.averaging import (
    Node,
    mean_square,
    residual_squares,
    weighted_values,
)
from nlreg.models.additive.series.chunks import InOrder
from nlreg.models.additive.series.working import WorkingModel
from nlreg.models.additive.solution import Alternative, Solution
from nlreg.numerics.lags import Lags
from nlreg.records import Floats

_MAX_ITERATIONS, _MAX_HALVINGS = 100, 25
# Smoothness and ρ that are chosen anew at each iteration can cycle, so then they are held.
_LAST_CHOICE = 30
# A step's squared length in standard errors, and a change in atanh ρ, that are negligible.
_NEGLIGIBLE, _SETTLED = 1e-6, 3e-3


@dataclass(frozen=True)
class SeriesFitting(Fitting):
    """`scored` is of the decorrelated rows. `profile` is there if `rho` was estimated."""

    of_rows: Scored
    model: WorkingModel
    rho: float
    profile: Profile | None

    @property
    def plain(self) -> Scored:
        return self.of_rows

    def _innovations(self) -> tuple[Floats, Floats]:
        """The working weights, and the standardised working residuals once decorrelated."""
        (scores,), (weights,) = RowScores.of(self.plain.problem, self.eta, None)
        residuals = np.divide(scores, np.sqrt(weights), out=0 * scores, where=weights > 0)
        return weights, self.model.lags.decorrelated(residuals, self.rho)

    def row_scores(self) -> RowScores:
        weights, innovations = self._innovations()
        scores = np.sqrt(weights) * innovations
        if (shortfall := self.scored.shortfall()) is not None:
            scores -= weights * shortfall[:, 0]
        return RowScores(scores[None], weights[None])

    def pearson(self, response: Response, mean: Floats, edf: float) -> float:
        return self.deviance(response)

    def deviance(self, response: Response) -> float:
        """That of the working model."""
        weights, innovations = self._innovations()
        return float(np.square(innovations[weights > 0]).sum())

    def with_errors(self, solution: Solution, vcov: str | None) -> Solution:
        if self.profile is None:
            return replace(solution, autocorrelation=Autocorrelation(self.rho))
        found = self.profile.with_interval(self.rho)
        solution, adjusted = replace(solution, autocorrelation=found), solution.adjusted
        is_given = vcov == "conditional" or (adjusted is not None and adjusted.kind in SANDWICHES)
        # Data with so many levels of a random effect leave little doubt about ρ.
        if is_given or self.scored.problem.predictors.eliminated:
            return solution
        df = max(self.scored.problem.totals.observations - solution.estimate.edf.sum(), 1)
        nodes = []
        for rho, weight in weighted_values(self.profile, found):
            scored = self.scored if rho == self.rho else self._at(rho)
            dispersion = 1.0 if self.family.known_dispersion else residual_squares(scored) / df
            nodes.append(Node(weight, scored, dispersion))
        covariance = mean_square(nodes, about=self.scored.beta)
        covariance = replace(covariance, root=self.restore(covariance.root))
        alternatives = tuple(
            Alternative(weight, smoothness(scored), residual_squares(scored))
            for weight, scored, _ in nodes[1:]
            if solution.smoothness is not None
        )
        return replace(solution, adjusted=Adjusted(AVERAGED, covariance), alternatives=alternatives)

    def _at(self, rho: float) -> Scored:
        """The solution of the last working model, at another ρ."""
        problem = self.model.decorrelated(rho)
        step = self.model.step(problem, self.scored.stepper, None, choose=True)
        return replace(self.scored, problem=problem, step=step, beta=step.proposal)


def score_series(
    lags: Lags, wanted: float | str, columns: Sequence[Columns], problem: Problem, stepper: Stepper
) -> SeriesFitting:
    """Fit rows that are in the order of their `lags`. `wanted` is ρ, or the likelihood for it."""
    rows = InOrder(problem.chunks, lags.gaps)
    if not problem.family.is_linear:
        start = local_scoring(problem, stepper)
        fitting = _iterate(
            WorkingModel(start.problem, start.beta, rows, lags), stepper, wanted, columns
        )
        scored, plain = (replace(s, runaway=start.runaway) for s in (fitting.scored, fitting.plain))
        return replace(fitting, scored=scored, of_rows=plain)
    model = WorkingModel(problem, _constant(problem), rows, lags)
    fitting = _iterate(model, stepper, wanted, columns)
    if predictors := adapted(problem.predictors, fitting.scored.step):
        model = replace(model, problem=replace(problem, predictors=predictors))
        return _iterate(model, stepper, wanted, columns)
    return fitting


def _iterate(
    model: WorkingModel, stepper: Stepper, wanted: float | str, columns: Sequence[Columns]
) -> SeriesFitting:
    """Solve the working model and form it again, until neither ρ nor the coefficients move."""
    rho = None if isinstance(wanted, str) else wanted
    profile, step, is_settled = None, None, False
    problem, beta = model.problem, model.beta
    for iteration in range(1, _MAX_ITERATIONS + 1):
        model, choose = replace(model, problem=problem, beta=beta), iteration <= _LAST_CHOICE
        if isinstance(wanted, str) and choose and not is_settled:
            profile = model.profile(stepper, wanted)
            last, rho = rho, profile.likeliest(near=rho)
            is_settled = last is not None and abs(math.atanh(rho) - math.atanh(last)) < _SETTLED
        assert rho is not None
        decorrelated = model.decorrelated(rho)
        step = model.step(decorrelated, stepper, None if iteration <= 2 else step, choose)
        if converged := problem.family.is_linear:
            beta = step.proposal
            break
        beta = _possible(problem, beta, step.proposal)
        if converged := step.size <= _NEGLIGIBLE * _dispersion(decorrelated, step):
            break
        if problem.family.estimated and choose:
            problem = replace(problem, family=problem.family.reestimate(fit_at(problem, beta)))
    assert step is not None and rho is not None
    scored = Scored(decorrelated, stepper, step, beta, iteration, converged)
    plain = replace(scored, problem=problem)
    eta = plain.linear_predictor()
    return SeriesFitting(columns, scored, eta, of_rows=plain, model=model, rho=rho, profile=profile)


def _constant(problem: Problem) -> Floats:
    """The coefficients of the mean. Sums of squares about it keep their digits."""

    def total(chunk: Chunk) -> float:
        offset = chunk.offsets[0]
        return float(chunk.weights @ (chunk.y if offset is None else chunk.y - offset))

    mean = problem.chunks.without_designs().reduce(total) / problem.totals.weight
    return problem.predictors.constant(np.array([mean]))


def _dispersion(problem: Problem, step: Step) -> float:
    """The unit of a step's size. An exact fit has no residuals, and so there is a floor."""
    products = step.equations.products
    squares = products.squares - float(step.equations.now @ products.score)
    estimate = max(squares, 1e-12 * abs(products.squares)) / problem.totals.observations
    return problem.family.selection_dispersion or estimate


def _possible(problem: Problem, beta: Floats, proposal: Floats) -> Floats:
    """The proposal, moved toward `beta` until the family can have every mean."""
    family = problem.family

    @np.errstate(all="ignore")
    def is_impossible(chunk: Chunk) -> int:
        eta = linear_predictor(family, problem.predictors.expand(proposal), chunk)
        return int(not family.allows(eta, family.mean(eta)))

    for _ in range(_MAX_HALVINGS):
        if not problem.chunks.reduce(is_impossible):
            return proposal
        proposal = (beta + proposal) / 2
    return beta
