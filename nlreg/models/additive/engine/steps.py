"""One step of local scoring: the smoothness first, and then the coefficients."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nlreg.families.base import Fit
from nlreg.families.distributional import Distributional
from nlreg.models.additive.engine import laplace
from nlreg.models.additive.engine.equations import Equations, normal_equations
from nlreg.models.additive.engine.given_df import Penalty, given_penalty
from nlreg.models.additive.engine.identifiability import identify
from nlreg.models.additive.engine.secants import REMEMBERED, Visit, corrected_step
from nlreg.models.additive.engine.smoothness import (
    REML,
    Choice,
    Criterion,
    Method,
    choose_rho,
    starting_rho,
)
from nlreg.models.additive.engine.solvers.base import InnerSolver
from nlreg.models.additive.engine.solvers.constrained import Face, projection, within_shapes
from nlreg.models.additive.engine.working import Problem, Working, fit_at
from nlreg.numerics.penalised import Factorisation
from nlreg.records import Floats

# Smoothness is chosen again only when a step would gain less than this share of the deviance.
_NEAR = 0.01
# A penalty this many times a coefficient's information holds it still.
_HOLD = 1e10


@dataclass(frozen=True)
class Step:
    """The solution of one working problem. `size` is the squared length of the step to `proposal`.

    `choice` is the smoothness that the data chose, if they have yet. `sweeps` counts those of
    backfitting so far. The first step is from the starting means, and the others from a fit.
    A step `is_approach` while a distribution's location and scale are still far from their fit.
    `visits` are the last few fits that were near it.
    """

    equations: Equations
    penalty: Penalty
    choice: Choice | None
    proposal: Floats
    size: float
    sweeps: int
    is_first: bool
    is_approach: bool = False
    visits: tuple[Visit, ...] = ()

    @property
    def kept_penalty(self) -> Floats:
        return self.penalty.diagonal[self.equations.identified.kept]

    @cached_property
    def face(self) -> Face | None:
        """Where the shapes of smooths hold the proposal back; None if they do not."""
        if self.equations.predictors.cone is None:
            return None
        penalty = self.kept_penalty
        face = Face(self.equations, penalty, self.equations.solutions.at(penalty).beta)
        return face if face.binding.any() else None

    @property
    def inverse(self) -> Factorisation | Face:
        """The inverse of the curvature, for moves along which the same constraints bind."""
        return self.face or self.equations.solutions.at(self.kept_penalty)

    def with_shapes(self, beta: Floats) -> Floats:
        """The nearest coefficients in which every smooth has its shape."""
        if self.equations.predictors.cone is None:
            return beta
        onto = projection(self.equations, self.kept_penalty)
        return self.equations.among_all(onto.nearest(beta[self.equations.identified.kept]))

    def held_back(self) -> Floats:
        """How much further the step would go without the shapes."""
        if self.face is None:
            return np.zeros(len(self.proposal))
        free = self.equations.among_all(self.face.free)
        return free - self.with_shapes(free)


@dataclass(frozen=True)
class Guess:
    """From a like fit: the coefficients, and how far each log λ went from its starting value."""

    beta: Floats | None = None
    shifts: Floats | None = None


@dataclass(frozen=True)
class Stepper:
    """How steps are made: by this inner `solver`, with smoothness chosen by `method`.

    `centres` are as in `identify`. The first steps begin at any `guess`.
    """

    solver: InnerSolver
    method: Method = REML
    centres: Sequence[Floats] = ()
    guess: Guess = Guess()

    def step(
        self, problem: Problem, working: Working, beta: Floats, last: Step | None, choose: bool
    ) -> Step:
        """The step from `beta`. Unless `choose`, chosen smoothness stays as in the `last` step."""
        predictors = problem.predictors
        penalty, gram = given_penalty(predictors, working), predictors.reduce_gram(working.gram)
        if last is None:
            errors = predictors.rounding(working.gram, parametric=False)
            identified = identify(gram, errors, predictors, self.centres)
        else:
            identified = last.equations.identified
        equations = normal_equations(predictors, identified, working, gram, beta)
        size = working.family.deviance_size(working.deviance, problem.totals)
        is_distribution = isinstance(working.family, Distributional)
        if is_distribution and (last is None or (last.is_approach and choose)):
            approach = self._approach(problem, equations, penalty, beta, last)
            if last is None or approach.size > _NEAR * size:
                return approach
        choice = None
        if len(predictors.chosen_penalties):
            criterion = self._criterion(problem, equations, penalty)
            if last is None and not working.family.is_linear:
                # The first working response is too crude to choose by: a term would go flat.
                rho = starting_rho(criterion)
            else:
                choice = last.choice if last else None
                if choice is None or (choose and _is_near(equations, criterion, choice, size)):
                    choice = self._choose(problem, working, beta, last, equations, criterion)
                rho = choice.rho
            penalty = replace(penalty, diagonal=equations.among_all(criterion.total(rho)))
        step = self._solved(equations, penalty, choice, beta, last)
        if is_distribution and last and step.size <= _NEAR * size:
            return _corrected(step, last, beta, predictors.reduce(working.score))
        return step

    def _criterion(self, problem: Problem, equations: Equations, given: Penalty) -> Criterion:
        kept = equations.identified.kept
        return Criterion(
            method=self.method,
            solutions=equations.solutions,
            penalties=problem.predictors.chosen_penalties[:, kept],
            fixed=given.diagonal[kept],
            n=problem.totals.observations,
            dispersion=problem.family.selection_dispersion,
        )

    def _approach(
        self,
        problem: Problem,
        equations: Equations,
        penalty: Penalty,
        beta: Floats,
        last: Step | None,
    ) -> Step:
        """A step of the location and the scale alone, at middling smoothness.

        Until those fit, the residuals say nothing of the shape, and would send it far astray.
        """
        predictors = problem.predictors
        if len(predictors.chosen_penalties):
            criterion = self._criterion(problem, equations, penalty)
            total = criterion.total(starting_rho(criterion))
            penalty = replace(penalty, diagonal=equations.among_all(total))
        hold = _HOLD * equations.among_all(equations.products.column_squares())
        hold[: predictors.spans[1].stop] = 0
        held = replace(penalty, diagonal=penalty.diagonal + hold)
        step = self._solved(equations, held, None, beta, last)
        return replace(step, penalty=penalty, is_approach=True)

    def _solved(
        self,
        equations: Equations,
        penalty: Penalty,
        choice: Choice | None,
        beta: Floats,
        last: Step | None,
    ) -> Step:
        solution, sweeps = self.solver.solve(equations, penalty)
        return Step(
            equations=equations,
            penalty=penalty,
            choice=choice,
            proposal=beta + equations.among_all(solution - equations.now),
            size=equations.step_size(solution),
            sweeps=sweeps + (last.sweeps if last else 0),
            is_first=last is None,
        )

    def _choose(
        self,
        problem: Problem,
        working: Working,
        beta: Floats,
        last: Step | None,
        equations: Equations,
        criterion: Criterion,
    ) -> Choice:
        if self.method.is_likelihood:
            n = working.family.deviance_df(working.deviance, problem.totals)
            criterion = replace(criterion, n=n)
        if self.method.is_likelihood and last and not working.family.is_linear:
            solution = equations.solutions.at(last.kept_penalty)
            if laplace.matters(problem, solution, last.kept_penalty):
                gradient = laplace.determinant_gradient(problem, equations, solution, beta)
                criterion = replace(criterion, determinant_gradient=gradient)
        return choose_rho(criterion, last.choice if last else None, self.guess.shifts)

    def roughness(self, step: Step, a: Floats, b: Floats) -> float:
        """a'Sb, where β'Sβ is the penalty on the deviance; NaN if the fit minimises nothing."""
        return float(step.penalty.diagonal @ (a * b)) if self.solver.minimises else math.nan

    def fit_for_parameters(
        self, problem: Problem, step: Step, beta: Floats, deviance: float
    ) -> Fit:
        """The fit at `beta` by which a family estimates its own parameters.

        With smooths that is by the marginal likelihood, and without them by maximum likelihood.
        """
        if problem.predictors.penalised.any():
            solution = step.equations.solutions.at(step.kept_penalty)
            if laplace.matters(problem, solution, step.kept_penalty):
                # The parameters compete with the smoothness, and would lag a step behind it.
                beta = (
                    step.proposal
                    if step.size <= _NEAR * problem.family.deviance_size(deviance, problem.totals)
                    else beta
                )
                return laplace.marginal_fit(problem, step.equations, step.kept_penalty, beta)
        return fit_at(problem, beta)


def _corrected(step: Step, last: Step, beta: Floats, score: Floats) -> Step:
    """The step with a better proposal. Its `size` is still that of Fisher's."""
    equations, penalty = step.equations, step.kept_penalty
    kept = equations.identified.kept
    visits = (*last.visits, Visit(beta[kept], score[kept]))[-REMEMBERED:]
    if (face := step.face) is not None:  # only moves within one face tell its curvature
        visits = tuple(each for each in visits if face.holds(each.beta))
        if not face.holds(beta[kept]):
            return step
    move = equations.among_all(corrected_step(visits, penalty, step.inverse.times))
    return replace(step, proposal=step.with_shapes(beta + move), visits=visits)


def _is_near(equations: Equations, criterion: Criterion, choice: Choice, size: float) -> bool:
    """Far from its fit, the working model would chase a few rows that it has left behind."""
    penalty = criterion.total(choice.rho)
    solution = within_shapes(equations, penalty, equations.solutions.at(penalty).beta)
    return bool(np.less_equal(equations.step_size(solution), _NEAR * size))
