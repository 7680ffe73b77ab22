"""Errors and tests that allow for having estimated ρ.

A trend and correlated noise look alike, so a short series leaves both in doubt. Taking ρ as known,
a 95% band on 100 times covers about 86%. So the covariance and the p-values are averaged over a few
values of ρ, weighted by their likelihood, each with its own smoothness.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nlreg.inference.autocorrelation import Autocorrelation, Profile
from nlreg.inference.covariance import Covariance
from nlreg.models.additive.engine.estimate import estimate
from nlreg.models.additive.engine.nondegenerate import nondegenerate_covariance
from nlreg.models.additive.engine.scoring import Scored
from nlreg.records import Floats

# The values are this many standard errors apart, as in the Gauss–Hermite rule. There is one more
# above the estimate, where the likelihood of a short series has a long tail.
_APART, _PLACES = math.sqrt(3), (-1, 1, 2)


class Node(NamedTuple):
    """The fit at one value of ρ, with its weight and its dispersion."""

    weight: float
    scored: Scored
    dispersion: float


def weighted_values(profile: Profile, found: Autocorrelation) -> list[tuple[float, float]]:
    """The estimate and its neighbours, each with its weight."""
    moved = (math.atanh(found.rho) + place * _APART * found.error for place in _PLACES)
    values = [found.rho, *(rho for rho in map(math.tanh, moved) if profile.allows(rho))]
    criteria = np.array([profile.at(rho) for rho in values])
    weights = np.exp((criteria.min() - criteria) / 2)
    return list(zip(values, (weights / weights.sum()).tolist(), strict=True))


def residual_squares(scored: Scored) -> float:
    """Those of the working model."""
    equations = scored.step.equations
    products, beta = equations.products, scored.beta[equations.identified.kept] - equations.origin
    return max(products.squares - float(beta @ (2 * products.score - products.times(beta))), 0)


def mean_square(nodes: Sequence[Node], about: Floats) -> Covariance:
    """The posterior mean square of the coefficients `about` their estimate."""
    columns = []
    for weight, scored, dispersion in nodes:
        root = math.sqrt(dispersion) * _covariance(scored).root
        columns.append(math.sqrt(weight) * np.column_stack([root, scored.beta - about]))
    triangle = np.asarray(np.linalg.qr(np.hstack(columns).T, mode="r"))
    return Covariance(triangle.T, np.zeros(len(about)))


def _covariance(scored: Scored) -> Covariance:
    """Correlated noise hides gentle curves, which REML then smooths to lines, so allow for that."""
    predictors = scored.problem.predictors
    in_curve = np.zeros(predictors.size, bool)
    for curve, _, at in predictors.curves:
        in_curve[at] = curve.transform is not None  # and not a random effect
    has_prior = np.asarray(predictors.chosen_penalties[:, in_curve].any(axis=1))
    if has_prior.any() and scored.stepper.method.is_likelihood and predictors.cone is None:
        return nondegenerate_covariance(scored.step, has_prior)
    return estimate(scored).covariance
