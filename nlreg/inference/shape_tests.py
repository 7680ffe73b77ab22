"""Tests of smooths whose shape is known, from their scores given the other terms.

The test of no effect is the likelihood ratio between zero and the shape's cone, with no penalty
(Meyer 2003). So the choice of smoothness has no part in it. Under the null it is a mixture of
chi-squares, each on the dimension of a face of the cone, which are few however large the basis is.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc

from nlreg.inference.smooth_tests import Explained, after_choice
from nlreg.numerics.cone import multipliers, standardised
from nlreg.records import Floats, Ints

# Pairs of null draws that weigh the mixture. They give a p-value to about 2% of itself. The larger
# the cone, the more each costs and the fewer are needed.
_MOST_PAIRS, _FEWEST_PAIRS, _BUDGET = 1000, 20, 10**7
# A sandwich from few clusters is singular, so it is shrunk this far toward the model's covariance.
_SHRINKAGE = 0.1
_UNSEEN = 1e-10
_LAMBDAS = np.exp(np.arange(-24, 12, 0.1))


class Scores(NamedTuple):
    """The scores of some coefficients at zero, and their covariance under the model.

    `sandwich` is their covariance where that is not taken on trust.
    """

    values: Floats
    information: Floats
    sandwich: Floats | None = None

    def of(self, combinations: Floats) -> "Scores":
        """Those of the functions whose coefficients are these columns."""
        sandwich = None if self.sandwich is None else combinations.T @ self.sandwich @ combinations
        information = combinations.T @ self.information @ combinations
        return Scores(self.values @ combinations, information, sandwich)

    def given(self, others: Ints) -> "Scores":
        """Those of the rest, once these coefficients are fitted too."""
        combinations = np.delete(np.eye(len(self.values)), others, axis=1)
        if len(others):
            deviations, correlation = standardised(self.information[np.ix_(others, others)])
            shared = self.information[others] @ combinations / deviations[:, None]
            slopes = np.linalg.pinv(correlation, _UNSEEN, hermitian=True) @ shared
            combinations[others] = -slopes / deviations[:, None]
        return self.of(combinations)

    def as_covariance(self) -> "Scores":
        """With the sandwich, if there is one, in the place of the information."""
        if self.sandwich is None:
            return self
        scale = self.sandwich.trace() / max(self.information.trace(), 1e-300)
        shrunk = (1 - _SHRINKAGE) * self.sandwich + _SHRINKAGE * scale * self.information
        return Scores(self.values, shrunk)


def cone_test(
    scores: Scores, free: Ints, dispersion: float, error_df: float
) -> tuple[float, float]:
    """The deviance explained by coefficients that cannot be negative, but for the `free` ones; and
    its p-value. `error_df` is infinite if the dispersion is known."""
    scores, deviance, rank = scores.as_covariance(), 0.0, 0
    if len(free):
        deviations, correlation = standardised(scores.information[np.ix_(free, free)])
        values, vectors = np.linalg.eigh(correlation)
        seen = values > _UNSEEN
        deviance = float(
            ((scores.values[free] / deviations @ vectors) ** 2)[seen] @ values[seen] ** -1
        )
        rank = int(seen.sum())
    bounded = scores.given(free)
    # An edge that no row reaches, or that the other terms reproduce, has only rounding error.
    variances = bounded.information.diagonal()
    seen = variances > _UNSEEN * max(variances.max(), 0)
    dimensions = np.zeros(1, int)
    if seen.any():
        deviations, correlation = standardised(bounded.information[np.ix_(seen, seen)])
        standard = bounded.values[seen] / deviations
        deviance += float(multipliers(correlation, -standard) @ standard)
        dimensions = _null_dimensions(correlation)
    if not deviance > 0:
        return 0.0, 1.0
    weights = np.bincount(dimensions + rank)[1:] / len(dimensions)
    df, ratio = np.arange(1, len(weights) + 1), deviance / dispersion
    tails = chdtrc(df, ratio) if math.isinf(error_df) else fdtrc(df, error_df, ratio / df)
    return deviance, float(weights @ tails) if len(weights) else 1.0


def _null_dimensions(correlation: Floats) -> Ints:
    """For draws of null scores, the dimension of the face on which the fit lies."""
    size = len(correlation)
    pairs = min(max(_BUDGET // size**2 // max(size // 40, 1), _FEWEST_PAIRS), _MOST_PAIRS)
    values, vectors = np.linalg.eigh(correlation)
    root = vectors * np.sqrt(np.where(values > _UNSEEN, values, 0)) @ vectors.T
    draws = np.random.default_rng(0).standard_normal((pairs, size)) @ root
    # With few distinct values some edges repeat others, or are their sums. Small and unequal prices
    # keep those out of the count.
    prices = np.linspace(1e-6, 2e-6, size)
    return np.count_nonzero(multipliers(correlation, np.vstack([draws, -draws]) + prices), axis=1)


def bend_test(
    scores: Scores, penalty: Floats, is_chosen: bool, dispersion: float, error_df: float
) -> tuple[float, float]:
    """The test of a smooth with no shape, as in `smooth_tests`: that these coefficients are zero.

    A rising curve is hardest to tell from a line if both are so steep that no constraint binds. So
    this is the test that a monotone smooth is a line. If `is_chosen`, REML scales the `penalty`.
    """
    scale = np.where(penalty > 0, penalty, 1) ** -0.5
    values, vectors = np.linalg.eigh(scores.information * scale * scale[:, None])
    seen = np.flatnonzero(values > _UNSEEN * max(values[-1], 0))[::-1]
    if not len(seen):
        return math.nan, math.nan
    values, scores = values[seen], scores.of(scale[:, None] * vectors[:, seen])
    covariance = np.diag(values) if scores.sandwich is None else scores.sandwich
    deviations, correlation = standardised(covariance)
    squares = (scores.values / deviations) ** 2
    shares = values / (values + penalty.any())
    if is_chosen:
        grid = values / (values + values[0] * _LAMBDAS[:, None])
        shares = grid[(-grid @ squares / dispersion - np.log1p(-grid).sum(axis=1)).argmin()]
    weights = shares * (2 - shares)
    drop = Explained(weights @ squares, weights.sum(), weights @ correlation**2 @ weights)
    p_value = drop.p_value(dispersion, error_df)
    if is_chosen:
        every = np.ones(len(values), bool)
        p_value = after_choice(p_value, values, np.ones((1, len(values))), every, shares.sum())
    return drop.deviance / min(drop.total, 1), p_value
