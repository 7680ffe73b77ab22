"""The working model of a fit with AR(1) errors, and the likelihood that it gives to ρ."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nlreg.errors import DataError
from nlreg.families import GAUSSIAN
from nlreg.families.gaussian import Gaussian
from nlreg.inference.autocorrelation import Profile
from nlreg.models.additive.engine.smoothness import Criterion, Method
from nlreg.models.additive.engine.steps import Step, Stepper
from nlreg.models.additive.engine.working import Problem, weigh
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
        if (working := weigh(problem, self.beta)) is None:
            raise DataError(
                "The fit with rho= diverged: its working residuals overflow. Try another link, or "
                "fewer terms."
            )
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

        return Profile(value, *self.lags.rho_range)
