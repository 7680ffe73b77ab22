"""A covariance that allows for a curve which REML has smoothed to a line.

The data say little about a spread or a shape, so REML often gives its smooth a variance of zero.
The Bayesian band is then that of a straight line, and covers a gentle curve about 85% of the time.
Multiplying the marginal likelihood by each smooth's deviation keeps the estimate off that boundary
(Chung, Rabe-Hesketh, Dorie, Gelman and Liu 2013), and hardly moves one that is well determined.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nlreg.inference.covariance import Covariance
from nlreg.models.additive.engine.smoothness import Criterion, choose_rho
from nlreg.models.additive.engine.steps import Step
from nlreg.records import Bools, Floats

# The search begins no further than this above the middling log λ, as beyond it all is flat.
_HIGHEST_START = 4.0


@dataclass(frozen=True)
class _Nondegenerate(Criterion):
    """A deviation is exp(−ρ/2), so its logarithm adds ρ to a criterion of −2 log-likelihood."""

    has_prior: Bools = field(kw_only=True)

    def at(self, rho: Floats) -> Any:
        point = super().at(rho)
        if (own := point.derivatives) is None:
            return point

        def derivatives() -> tuple[Floats, Floats]:
            gradient, hessian = own()
            return gradient + self.has_prior, hessian

        value = point.value + float(rho @ self.has_prior)
        return replace(point, value=value, derivatives=derivatives)


def nondegenerate_covariance(step: Step, has_prior: Bools) -> Covariance:
    """The mean square about the fit of the posterior at that smoothness, at dispersion 1.

    `has_prior` marks the chosen penalties that are kept off the boundary.
    """
    choice, equations = step.choice, step.equations
    assert choice is not None
    criterion = choice.criterion
    fitted = equations.solutions.at(criterion.total(choice.rho)).beta
    start = np.where(has_prior, np.minimum(choice.rho, choice.start + _HIGHEST_START), choice.rho)
    with_prior = _Nondegenerate(**vars(criterion), has_prior=has_prior)
    rho = choose_rho(with_prior, replace(choice, rho=start)).rho
    rougher = equations.solutions.at(criterion.total(rho))
    root = np.column_stack([rougher.root, rougher.beta - fitted])
    return Covariance(equations.among_all(root), equations.among_all(rougher.extra))
