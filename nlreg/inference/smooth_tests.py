"""Tests that a smooth, or its nonlinear part, is zero. They do not depend on the terms' order.

Given the other terms, a smooth's coefficients are independent normal scores t, each shrunk by an
eigenvalue f of the influence matrix F. The deviance that the smooth explains is Σ(2f − f²)t², so
under the null it is a weighted sum of chi-squares whose mean is tr(2F − F²). Where the data chose
the smoothness they chose the weights too, and the p-value is corrected for that.
"""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, comb, fdtrc, ndtri

from nlreg.inference.choice_kernels import describe_tests, replay
from nlreg.numerics.dense import solve
from nlreg.numerics.penalised import CrossProducts, Factorisation
from nlreg.records import Bools, Floats, Ints, finite, record, shapes

_COMPONENTS, _LEVEL = 48, 0.05
# The multiplier was picked to match 300,000 random draws. On other penalties than those it was
# picked on, the level that it gives has an error of 0.2 points, like 10,000 random draws.
_MODULUS, _MULTIPLIER = 4093, 848
_DRAWS = _MODULUS // 2
# The values of each λ that are tried, by the number of penalties. Further ones share their λ.
_GRID_STEPS = (16, 10, 6, 4, 3)
# A p-value this small needs no simulation: the simple bound says as much.
_NEGLIGIBLE = 1e-8
# The share of the correction for chosen smoothness that falls on a straight fit. It trades power
# against lines for power against curves; this value gives about the balance of mgcv's test.
_LINE_SHARE = 0.17
# The least mean edf for each coefficient at which coupled random effects are tested.
_LEAST_SHARE = 1e-3


class Test(NamedTuple):
    """`statistic` is the deviance explained; as an F ratio where the dispersion is estimated."""

    statistic: float = math.nan
    p_value: float = math.nan


@record("noise")
class Noise:
    """A `root` of some coefficients' sandwich covariance.

    Each variance is a sum over rows or clusters. `concentration` has, for two coefficients, the sum
    of the products of the rows' shares in their variances.
    """

    root: Floats
    concentration: Floats

    def validate(self) -> None:
        shapes(self, root="dr", concentration="dd")
        finite(self, "root", "concentration")

    def df(self, at: Ints, precisions: Floats) -> float:
        """Satterthwaite's (1946) df for the weighted sum of these variances."""
        shares = precisions * np.vecdot(self.root[at], self.root[at])
        squares = shares @ self.concentration[np.ix_(at, at)] @ shares
        if not squares > 0:
            return math.inf
        # Normal theory would have 3 rows − 2. Where a few rows of high leverage make the variance,
        # simulation needs this smaller number to keep a test's level.
        rows = shares.sum() ** 2 / squares
        return max(2 * rows - 1, 1)


class Explained(NamedTuple):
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
    products: CrossProducts,
    solution: Factorisation,
    penalty: Floats,
    at: Ints,
    noise: Noise | None = None,
) -> tuple[Explained, Floats]:
    """What the rising coefficients `at` explain, and the diagonal of their information given the
    rest. Given their sandwich covariance in `noise`, the weights come from that (Rao and
    Scott 1981), and include the dispersion."""
    if at[-1] < products.dense:
        return _explained_by_dense(products, solution, penalty, at, noise)
    others, levels = at[at < products.dense], at[at >= products.dense]
    if products.coupling is None:
        drop = _explained_by_levels(products, solution, penalty[levels], levels)
    else:
        drop = _explained_by_coupled_levels(products, solution, penalty, levels)
    own = products.diagonal[levels - products.dense]
    if not len(others):
        return drop, own
    more, information = _explained_by_dense(products, solution, penalty, others)
    return Explained(*np.add(drop, more)), np.append(information, own)


def _explained_by_dense(
    products: CrossProducts,
    solution: Factorisation,
    penalty: Floats,
    at: Ints,
    noise: Noise | None = None,
) -> tuple[Explained, Floats]:
    beta, span = solution.beta[at], slice(at[0], at[-1] + 1)
    columns = solution.columns(span)
    own, influence = columns[span], columns.T @ products.gram[:, span]
    if len(at) < len(own):
        own, influence = (m[at - at[0]][:, at - at[0]] for m in (own, influence))
    free = penalty[at] == 0
    influence[:, free] = np.eye(len(at))[:, free]  # even where a constraint shares out its df
    scale = own.diagonal() ** -0.5
    scales = scale * scale[:, None]
    precision = solve(own * scales + _constrained(products, at, scale), np.eye(len(at))) * scales
    if noise is None:
        weights = 2 * influence - influence @ influence
    else:
        weights = (precision + np.diag(penalty[at])) @ (noise.root[at] @ noise.root[at].T)
    deviance = float(beta @ (precision @ beta + penalty[at] * beta))
    drop = Explained(deviance, float(weights.trace()), float(np.vdot(weights, weights.T)))
    return drop, np.vecdot(precision, influence.T)


def _constrained(products: CrossProducts, at: Ints, scale: Floats) -> Floats | float:
    """The projection on the constraints that lie within a term, as in bs="sz". Its covariance, once
    scaled, is zero along them, so adding this gives it a generalised inverse."""
    if (constraints := products.constraints) is None:
        return 0.0
    within = constraints[at][:, ~np.delete(constraints, at, axis=0).any(axis=0)]
    directions = np.linalg.qr(within / scale[:, None])[0]
    return directions @ directions.T


def _explained_by_levels(
    products: CrossProducts, solution: Factorisation, penalty: Floats, at: Ints
) -> Explained:
    """Σft² for a large random effect, whose F is a diagonal less a matrix of low rank."""
    beta, root, extra = solution.beta[at], solution.root[at], solution.extra[at]
    scaled = beta / extra
    inner = np.eye(root.shape[1]) + (root.T / extra) @ root
    deviance = beta @ scaled - scaled @ root @ np.linalg.solve(inner, scaled @ root)
    own = products.diagonal[at - products.dense] * extra
    shared = penalty * np.square(root).sum(axis=1)
    squares = own @ (own - 2 * shared) + np.square(penalty * root.T @ root).sum()
    return Explained(float(deviance), own.sum() - shared.sum(), squares)


def _explained_by_coupled_levels(
    products: CrossProducts, solution: Factorisation, penalty: Floats, at: Ints
) -> Explained:
    """Σft² for any large random effect: the rise in the penalised deviance when it is dropped."""
    own = np.zeros(len(penalty))
    own[at] = penalty[at]
    if (share := solution.edf(penalty)[at].mean()) < _LEAST_SHARE:
        # Σf² would be lost in rounding. A smaller penalty only scales all the f alike.
        own[at] *= max(share, 1e-14) / _LEAST_SHARE
        penalty = np.where(own > 0, own, penalty)
        solution = Factorisation(products, penalty)
    held = penalty.copy()
    held[at] += 1e12 * (products.column_squares() + penalty)[at]
    change = solution.beta - Factorisation(products, held).beta
    deviance = change @ (products.times(change) + penalty * change)
    total = solution.edf(penalty)[at].sum()
    squares = 2 * total - len(at) + solution.traces(own[None])[1].item()
    return Explained(float(deviance), total, squares)


def after_variances(p_value: float, count: int) -> float:
    """The p-value of random effects whose `count` variances chose the weights.

    The choice takes the best mix of as many independent scores, and drops those that are negative.
    So the square of the normal score is a binomial mixture of chi-squares (Self and Liang 1987).
    """
    if count < 2 or math.isnan(p_value):
        return p_value
    if p_value >= 0.5:
        return 1 - 2 * (1 - p_value) / 2**count
    df = np.arange(1, count + 1)
    return float(comb(count, df) @ chdtrc(df, ndtri(p_value) ** 2) / 2**count)


@cache
def _null_scores() -> Floats:
    """Squared normal scores on a Korobov lattice, whose other half only mirrors this one."""
    steps = [pow(_MULTIPLIER, j, _MODULUS) for j in range(_COMPONENTS)]
    places = np.outer(np.arange(1, _DRAWS + 1), steps) % _MODULUS
    return (ndtri(places / _MODULUS) ** 2).astype(np.float32)


@cache
def _chi_square_tails() -> tuple[Floats, Floats, Floats]:
    """A grid of df, the critical value at each, and the fall in log p for a unit beyond it."""
    df = np.geomspace(1, _COMPONENTS, 100)
    critical = chdtri(df, _LEVEL)
    return df, critical, math.log(5) / (chdtri(df, _LEVEL / 5) - critical)


@cache
def _lambda_grid(penalties: int) -> Floats:
    steps = np.exp(np.linspace(6, -9, _GRID_STEPS[penalties - 1]))
    return np.array(list(product(steps, repeat=penalties)))


def after_choice(
    p_value: float, information: Floats, penalties: Floats, nonlinear: Bools, bend: float
) -> float:
    """p^b, for the b that rejects a true null 5% of the time when REML chooses the weights.

    It is found by replaying the choice on simulated null scores, for a grid of each λ. The choice
    flatters a fit by letting it bend, so 1 − b grows with `bend`, the edf of the `nonlinear`
    coefficients, and a fitted line keeps nearly the p-value of a line. Far in the tail,
    Bonferroni's bound over the grid is the smaller.
    """
    penalties, most = penalties[penalties.any(axis=1)], information.max()
    if not (len(penalties) and most > 0):
        return p_value
    grid = _lambda_grid(min(len(penalties), len(_GRID_STEPS)))
    if (bound := p_value * len(grid)) < _NEGLIGIBLE:
        return bound
    penalties /= np.maximum(information / most, 1e-30)
    penalties /= penalties.min(axis=1, keepdims=True, initial=np.inf, where=penalties > 0)
    penalties = np.array([share.sum(axis=0) for share in np.array_split(penalties, grid.shape[1])])
    smoothest = penalties.sum(axis=0).argsort(kind="stable")[:_COMPONENTS]
    kept = 1 / (1 + grid @ penalties.take(smoothest, axis=1))
    weights, (df, costs, bends) = np.empty_like(kept), (tests := np.empty((3, len(grid))))
    describe_tests(kept, nonlinear[smoothest].astype(float), weights, tests)
    scores, chosen, statistics = _null_scores(), np.zeros(_DRAWS, np.int32), np.empty(_DRAWS)
    gains = kept.astype(np.float32) @ scores[:, : len(smoothest)].T
    replay(gains, costs, weights, scores, chosen, statistics)
    known_df, critical, slopes = _chi_square_tails()
    statistics -= np.interp(df, known_df, critical).take(chosen)
    rejected = np.flatnonzero(statistics > 0)
    if (excess := len(rejected) - round(_LEVEL * _DRAWS)) <= 0:
        return p_value

    # The least correction that would acquit each rejected draw; enough of them must be acquitted.
    at = chosen[rejected]
    below = statistics[rejected] * np.interp(df, known_df, slopes)[at]  # log(level / p)
    needed, share = below / (below - math.log(_LEVEL)), 1.0
    if not nonlinear.all():
        needed /= ((bends + _LINE_SHARE) / (bends + 1))[at]
        share = (bend + _LINE_SHARE) / (bend + 1)
    needed.partition(excess)
    return min(p_value ** max(float(1 - needed[excess] * share), 0.1), bound)
