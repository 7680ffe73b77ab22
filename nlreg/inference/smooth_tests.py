"""Tests that a smooth, or its nonlinear part, is zero. They do not depend on the terms' order.

Given the other terms, a smooth's coefficients are independent normal scores t, each shrunk by an
eigenvalue f of the influence matrix F. The deviance that the smooth explains is Σ(2f − f²)t², so
under the null it is a weighted sum of chi-squares whose mean is tr(2F − F²). Where the data chose
the smoothness they chose the weights too, and the p-value is corrected for that.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from nlreg.records import Bools, Floats, Ints
from nlreg.solvers.penalised import CrossProducts, Factorisation

_DRAWS, _COMPONENTS, _LEVEL = 10_000, 48, 0.05
# A p-value this small needs no simulation: the simple bound says as much.
_NEGLIGIBLE = 1e-8
# The share of the correction for chosen smoothness that falls on a straight fit. It trades power
# against lines for power against curves; this value gives about the balance of mgcv's test.
_LINE_SHARE = 0.17


@dataclass(frozen=True)
class Explained:
    """A weighted sum of chi-squares, with the sums of its weights and of their squares."""

    deviance: float
    total: float
    squares: float

    def p_value(self, dispersion: float, error_df: float) -> float:
        """By Satterthwaite's approximation; `error_df` is infinite if the dispersion is known."""
        if not (self.squares > 0 and error_df > 0 and dispersion > 0):
            return math.nan
        df, ratio = self.total**2 / self.squares, self.deviance / self.total / dispersion
        return float(chdtrc(df, df * ratio) if math.isinf(error_df) else fdtrc(df, error_df, ratio))


def explained(
    products: CrossProducts, solution: Factorisation, penalty: Floats, at: Ints
) -> tuple[Explained, Floats]:
    """What the coefficients `at` explain, and the diagonal of their information given the rest."""
    beta = solution.beta[at]
    if at[0] >= products.dense:
        return _explained_by_levels(products, solution, penalty[at[0]], at), products.diagonal
    columns = solution.columns[:, at]
    scale = np.sqrt(np.diag(columns[at]))
    precision = np.linalg.inv(columns[at] / scale / scale[:, None]) / scale / scale[:, None]
    influence = columns.T @ products.gram[:, at]
    weights = 2 * influence - influence @ influence
    deviance = beta @ precision @ beta + penalty[at] @ beta**2
    information = np.einsum("ij,ji->i", precision, influence)
    return Explained(deviance, np.trace(weights), np.sum(weights * weights.T)), information


def _explained_by_levels(
    products: CrossProducts, solution: Factorisation, penalty: float, at: Ints
) -> Explained:
    """Σft² for a large random effect, whose F is a diagonal less a matrix of low rank."""
    beta, root, extra = solution.beta[at], solution.root[at], solution.extra[at]
    scaled = beta / extra
    inner = np.eye(root.shape[1]) + (root.T / extra) @ root
    deviance = beta @ scaled - scaled @ root @ np.linalg.solve(inner, scaled @ root)
    own, shared = products.diagonal * extra, penalty * np.square(root).sum(axis=1)
    squares = own @ (own - 2 * shared) + np.square(penalty * root.T @ root).sum()
    return Explained(deviance, own.sum() - shared.sum(), squares)


@cache
def _null_scores() -> Floats:
    """Squared normal scores, stratified in each component."""
    strata = np.tile(chdtri(1, (np.arange(_DRAWS) + 0.5) / _DRAWS), (_COMPONENTS, 1))
    return np.random.default_rng(0).permuted(strata, axis=1).T.astype(np.float32)


def after_choice(
    p_value: float, information: Floats, penalties: Floats, nonlinear: Bools, bend: float
) -> float:
    """p^b, for the b that rejects a true null 5% of the time when REML chooses the weights.

    It is found by replaying the choice on simulated null scores, for a grid of each λ. The choice
    flatters a fit by letting it bend, so 1 − b grows with `bend`, the edf of the `nonlinear`
    coefficients, and a fitted line keeps nearly the p-value of a line. Far in the tail,
    Bonferroni's bound over the grid is the smaller.
    """
    if not (penalties.any() and information.max() > 0):
        return p_value
    penalties = penalties[penalties.any(axis=1)] / (information / information.max()).clip(1e-30)
    count = (16, 10, 6, 4, 3)[len(penalties) - 1]
    if (bound := p_value * count ** len(penalties)) < _NEGLIGIBLE:
        return bound
    penalties /= np.where(penalties > 0, penalties, np.inf).min(axis=1, keepdims=True)
    smoothest = np.argsort(penalties.sum(axis=0), kind="stable")[:_COMPONENTS]
    steps = np.exp(np.linspace(6, -9, count))
    grid = steps[np.indices((len(steps),) * len(penalties)).reshape(len(penalties), -1).T]
    shrunk = grid @ penalties[:, smoothest]
    kept = 1 / (1 + shrunk)
    weights = kept * (2 - kept)
    cost = np.log1p(1 / np.where(shrunk > 0, shrunk, np.inf)).sum(axis=1)
    scores = _null_scores()[:, : len(smoothest)]
    chosen = (scores @ kept.T.astype(np.float32) - cost.astype(np.float32)).argmax(axis=1)
    total, squares = weights.sum(axis=1), np.square(weights).sum(axis=1)
    df = total**2 / squares
    statistics = np.einsum("ij,ij->i", scores, (weights * (total / squares)[:, None])[chosen])
    rejected = statistics > chdtri(df, _LEVEL)[chosen]
    if (excess := int(rejected.sum() - _LEVEL * _DRAWS)) <= 0:
        return p_value

    def share(edf: Floats | float) -> Floats | float:
        return 1.0 if nonlinear.all() else (edf + _LINE_SHARE) / (edf + 1)

    # The least correction that would acquit each rejected draw; enough of them must be acquitted.
    at = chosen[rejected]
    needed = 1 - math.log(_LEVEL) / np.log(chdtrc(df[at], statistics[rejected]))
    needed /= share(kept[:, nonlinear[smoothest]].sum(axis=1)[at])
    exponent = max(float(1 - np.partition(needed, excess)[excess] * share(bend)), 0.1)
    return min(p_value**exponent, bound)
