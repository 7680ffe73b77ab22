"""The working model of a fit with AR(1) errors, and the likelihood that it gives to ρ."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nlreg.errors import DataError
from nlreg.families import GAUSSIAN
from nlreg.families.gaussian import Gaussian
from nlreg.inference.autocorrelation import Profile
from nlreg.models.additive.engine.smoothness import Criterion, Method
from nlreg.models.additive.engine.steps import Step, Stepper
from nlreg.models.additive.engine.working import Problem, Working, combination, weigh
from nlreg.models.additive.series.chunks import Decorrelated, InOrder
from nlreg.numerics.lags import Lags
from nlreg.records import Floats


@dataclass(frozen=True, eq=False)
class _OfDispersion(Gaussian):
    """The working model of a family that supplies the dispersion by which smoothness is judged."""

    dispersion: float = 1.0

    @property
    def selection_dispersion(self) -> float:
        return self.dispersion


@dataclass(frozen=True)
class WorkingModel:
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
        return stepper.step(problem, self._weigh(problem), self.beta, last, choose)

    def _weigh(self, problem: Problem) -> Working:
        if (working := weigh(problem, self.beta)) is None:
            raise DataError(
                "The fit with rho= diverged: its working residuals overflow. Try another link, or "
                "fewer terms."
            )
        return working

    def _plain(self, rho: float) -> Problem:
        return replace(self.decorrelated(rho), family=GAUSSIAN)

    def _sums(self) -> Callable[[float], Working]:
        """The working problem at any ρ. If every gap is one step, 1 − ρ² times its sums is a
        quadratic in ρ, so three passes give them all. The ends keep the digits where ρ² nears 1."""
        if not self.lags.are_single:
            return lambda rho: self._weigh(self._plain(rho))
        nodes = (*self.lags.rho_range, 0.0)
        known = [self._weigh(self._plain(node)) for node in nodes]

        def share(node: float, rho: float) -> float:
            lagrange = math.prod((rho - at) / (node - at) for at in nodes if at != node)
            return lagrange * (1 - node**2) / (1 - rho**2)

        return lambda rho: combination(known, [share(node, rho) for node in nodes])

    def profile(self, stepper: Stepper, likelihood: str) -> Profile:
        """The marginal likelihood of ρ, at the best smoothness and dispersion for each value.

        A family's fixed dispersion is not used: if it were too small, it would pull ρ toward zero.
        """
        method, sums = Method(likelihood, stepper.method.gamma), self._sums()

        @cache
        def value(rho: float) -> float:
            problem = self._plain(rho)
            step = replace(stepper, method=method).step(problem, sums(rho), self.beta, None, True)
            criterion = Criterion(
                method=method,
                solutions=step.equations.solutions,
                penalties=np.zeros((0, len(step.kept_penalty))),
                fixed=step.kept_penalty,
                n=problem.totals.observations,
                dispersion=None,
            )
            return criterion.at(np.zeros(0)).value + self.lags.log_determinant(rho) / method.gamma

        return Profile(value, *self.lags.rho_range)
