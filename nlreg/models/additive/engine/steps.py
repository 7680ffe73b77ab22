"""One step of local scoring: the smoothness first, and then the coefficients."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nlreg.families.base import Fit
from nlreg.models.additive.engine import laplace
from nlreg.models.additive.engine.equations import Equations, normal_equations
from nlreg.models.additive.engine.given_df import Penalty, given_penalty
from nlreg.models.additive.engine.identifiability import identify
from nlreg.models.additive.engine.smoothness import Choice, Criterion, choose_rho, starting_rho
from nlreg.models.additive.engine.solvers.base import InnerSolver
from nlreg.models.additive.engine.working import Problem, Working, fit_at
from nlreg.records import Floats

# Smoothness is chosen again only when a step would gain less than this share of the deviance.
_NEAR = 0.01


@dataclass(frozen=True)
class Step:
    """The solution of one working problem. `size` is the squared length of the step to `proposal`.

    `choice` is the smoothness that the data chose, if they have yet. `sweeps` counts those of
    backfitting so far. The first step is from the starting means, and the others from a fit.
    """

    equations: Equations
    penalty: Penalty
    choice: Choice | None
    proposal: Floats
    size: float
    sweeps: int
    is_first: bool

    @property
    def kept_penalty(self) -> Floats:
        return self.penalty.diagonal[self.equations.identified.kept]


@dataclass(frozen=True)
class Stepper:
    """How steps are made: by this inner `solver`, with smoothness chosen by `method`.

    `centre` is as in `identify`.
    """

    solver: InnerSolver
    method: str = "REML"
    centre: Floats | None = None

    def step(
        self, problem: Problem, working: Working, beta: Floats, last: Step | None, choose: bool
    ) -> Step:
        """The step from `beta`. Unless `choose`, chosen smoothness stays as in the `last` step."""
        predictors = problem.predictors
        penalty, gram = given_penalty(predictors, working), predictors.reduce_gram(working.gram)
        identified = last.equations.identified if last else identify(gram, predictors, self.centre)
        equations = normal_equations(predictors, identified, working, gram, beta)
        choice, kept = None, identified.kept
        if len(predictors.chosen_penalties):
            criterion = Criterion(
                method=self.method,
                solutions=equations.solutions,
                penalties=predictors.chosen_penalties[:, kept],
                fixed=penalty.diagonal[kept],
                n=problem.totals.observations,
                dispersion=working.family.selection_dispersion,
            )
            if last is None and not working.family.is_linear:
                # The first working response is too crude to choose by: a term would go flat.
                rho = starting_rho(criterion)
            else:
                choice = last.choice if last else None
                size = working.family.deviance_size(working.deviance, problem.totals)
                if choice is None or (choose and _is_near(equations, criterion, choice, size)):
                    choice = self._choose(problem, working, beta, last, equations, criterion)
                rho = choice.rho
            penalty = replace(penalty, diagonal=equations.among_all(criterion.total(rho)))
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
        if self.method == "REML":
            n = working.family.deviance_df(working.deviance, problem.totals)
            criterion = replace(criterion, n=n)
        if self.method == "REML" and last and not working.family.is_linear:
            solution = equations.solutions.at(last.kept_penalty)
            if laplace.matters(problem, solution, last.kept_penalty):
                gradient = laplace.determinant_gradient(problem, equations, solution, beta)
                criterion = replace(criterion, determinant_gradient=gradient)
        return choose_rho(criterion, last.choice if last else None)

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
                gradient = laplace.determinant_gradient(problem, step.equations, solution, beta)
                return laplace.marginal_fit(problem, step.equations, solution, beta, gradient)
        return fit_at(problem, beta)


def _is_near(equations: Equations, criterion: Criterion, choice: Choice, size: float) -> bool:
    """Far from its fit, the working model would chase a few rows that it has left behind."""
    solution = equations.solutions.at(criterion.total(choice.rho))
    return bool(np.less_equal(equations.step_size(solution.beta), _NEAR * size))
