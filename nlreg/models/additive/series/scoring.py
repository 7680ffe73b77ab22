"""Fitting with AR(1) errors: generalised least squares, repeated for families that need it.

For those the correlation is that of the standardised working residuals, as in Liang and Zeger's
(1986) estimating equations and Breslow and Clayton's (1993) penalised quasi-likelihood.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.errors import DataError
from nlreg.families import GAUSSIAN, Response
from nlreg.families.gaussian import Gaussian
from nlreg.inference.autocorrelation import Autocorrelation, Profile, likeliest_rho, with_interval
from nlreg.models.additive.columns import Columns
from nlreg.models.additive.engine.scoring import Scored, local_scoring
from nlreg.models.additive.engine.smoothness import Criterion, Method
from nlreg.models.additive.engine.steps import Step, Stepper
from nlreg.models.additive.engine.working import Problem, fit_at, linear_predictor, weigh
from nlreg.models.additive.fitting import Fitting
from nlreg.models.additive.series.chunks import Decorrelated, InOrder
from nlreg.numerics.lags import Lags
from nlreg.records import Floats

_MAX_ITERATIONS, _MAX_HALVINGS = 100, 25
# Smoothness and ρ that are chosen anew at each iteration can cycle, so then they are held.
_LAST_CHOICE = 30
# A step's squared length in standard errors, and a change in atanh ρ, that are negligible.
_NEGLIGIBLE, _SETTLED = 1e-6, 3e-3


@dataclass(frozen=True, eq=False)
class _OfDispersion(Gaussian):
    """The working model of a family that supplies the dispersion by which smoothness is judged."""

    dispersion: float = 1.0

    @property
    def selection_dispersion(self) -> float:
        return self.dispersion


@dataclass(frozen=True)
class _Working:
    """The working model of `problem` at `beta`, as a function of ρ."""

    problem: Problem
    beta: Floats
    rows: InOrder
    lags: Lags

    def decorrelated(self, rho: float) -> Problem:
        problem, (coefficients,) = self.problem, self.problem.predictors.expand(self.beta)
        chunks = Decorrelated(
            self.rows.chunks, self.rows.last_rows, problem.family, coefficients, rho
        )
        dispersion = problem.family.selection_dispersion
        family = _OfDispersion(dispersion=dispersion) if dispersion else GAUSSIAN
        return replace(problem, chunks=chunks, family=family)

    def step(self, problem: Problem, stepper: Stepper, last: Step | None, choose: bool) -> Step:
        if (working := weigh(problem, self.beta)) is None:
            raise DataError("The working residuals are too large to be decorrelated.")
        return stepper.step(problem, working, self.beta, last, choose)

    def profile(self, stepper: Stepper, likelihood: str) -> Profile:
        """The marginal likelihood of ρ, at the best smoothness and dispersion for each value.

        A family's fixed dispersion is not used: if it were too small, it would pull ρ toward zero.
        """
        method = Method(likelihood, stepper.method.gamma)

        @cache
        def value(rho: float) -> float:
            problem = replace(self.decorrelated(rho), family=GAUSSIAN)
            step = self.step(problem, replace(stepper, method=method), None, choose=True)
            criterion = Criterion(
                method=method,
                solutions=step.equations.solutions,
                penalties=np.zeros((0, len(step.kept_penalty))),
                fixed=step.kept_penalty,
                n=problem.totals.observations,
                dispersion=None,
            )
            return criterion.at(np.zeros(0)).value + self.lags.log_determinant(rho) / method.gamma

        return value


@dataclass(frozen=True)
class SeriesFitting(Fitting):
    """`scored` is of the decorrelated rows. `profile` is there if `rho` was estimated."""

    of_rows: Scored
    lags: Lags
    rho: float
    profile: Profile | None

    @property
    def plain(self) -> Scored:
        return self.of_rows

    def working(self, response: Response) -> tuple[Floats, Floats]:
        weights, residuals = super().working(response)
        roots = np.sqrt(weights)
        innovations = self.lags.decorrelated(roots * residuals, self.rho)
        return weights, np.divide(innovations, roots, out=0 * roots, where=roots > 0)

    def pearson(self, response: Response, mean: Floats, edf: float) -> float:
        return self.deviance(response)

    def deviance(self, response: Response) -> float:
        """That of the working model."""
        weights, residuals = self.working(response)
        return float(weights @ residuals**2)

    def autocorrelation(self) -> Autocorrelation:
        if self.profile is None:
            return Autocorrelation(self.rho)
        return with_interval(self.profile, self.rho, self.lags.are_whole)


def score_series(
    lags: Lags, wanted: float | str, columns: Sequence[Columns], problem: Problem, stepper: Stepper
) -> SeriesFitting:
    """Fit rows that are in the order of their `lags`. `wanted` is ρ, or the likelihood for it."""
    rows, is_linear = InOrder(problem.chunks, lags.gaps), problem.family.is_linear
    independent = None if is_linear else local_scoring(problem, stepper)
    if independent is None:
        beta = _constant(problem)
    else:
        problem, beta = independent.problem, independent.beta
    rho, profile, step = None if isinstance(wanted, str) else wanted, None, None
    is_settled = rho is not None
    for iteration in range(1, _MAX_ITERATIONS + 1):
        working, choose = _Working(problem, beta, rows, lags), iteration <= _LAST_CHOICE
        if isinstance(wanted, str) and choose and not is_settled:
            profile = working.profile(stepper, wanted)
            last, rho = rho, likeliest_rho(profile, lags.are_whole, near=rho)
            is_settled = last is not None and abs(math.atanh(rho) - math.atanh(last)) < _SETTLED
        assert rho is not None
        decorrelated = working.decorrelated(rho)
        step = working.step(decorrelated, stepper, None if iteration <= 2 else step, choose)
        beta = step.proposal if is_linear else _possible(problem, beta, step.proposal)
        if converged := is_linear or step.size <= _NEGLIGIBLE * _dispersion(decorrelated, step):
            break
        if problem.family.estimated and choose:
            problem = replace(problem, family=problem.family.reestimate(fit_at(problem, beta)))
    runaway = independent and independent.runaway
    scored = Scored(decorrelated, stepper, step, beta, iteration, converged, runaway)
    plain = replace(scored, problem=problem)
    return SeriesFitting(columns, scored, plain.linear_predictor(), plain, lags, rho, profile)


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
