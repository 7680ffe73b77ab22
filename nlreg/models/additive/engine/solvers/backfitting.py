"""Backfitting (Buja, Hastie and Tibshirani 1989) on cross-products: a sweep is free of n."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.linalg.blas import dtrsv

from nlreg.models.additive.engine.equations import Equations
from nlreg.models.additive.engine.given_df import Penalty
from nlreg.models.additive.engine.solvers.direct import Direct
from nlreg.numerics.dense import solve
from nlreg.records import Floats

_TOLERANCE, _TRUSTED = 1e-14, 1e-12


class Backfitting(Direct):
    """The solver for smooths of given df. The covariance is that of the same equations."""

    def solve(self, equations: Equations, penalty: Penalty) -> tuple[Floats, int]:
        kept, predictors, products = (
            equations.identified.kept,
            equations.predictors,
            equations.products,
        )
        starts = [0, *(placed.at[0] for placed in predictors.curves), predictors.size]
        terms = [slice(*ends) for ends in pairwise(kept.searchsorted(starts)) if ends[0] < ends[1]]
        return backfit(products.gram + np.diag(penalty.diagonal[kept]), products.score, terms)


def backfit(system: Floats, right: Floats, terms: Sequence[slice]) -> tuple[Floats, int]:
    """Solve the estimating equations `system`·β = `right`: (β, the number of sweeps).

    A sweep smooths each term's partial residual in turn. Plain sweeps crawl when predictors are
    related, so each iterate is the combination of all sweeps so far that leaves the least residual
    (Anderson acceleration in full, which for linear equations is GMRES).
    """
    if len(terms) == 1:
        return solve(system, right), 1
    p, scale = len(right), 1 / np.sqrt(np.abs(system.diagonal()))
    smoothed, residual = system * scale * scale[:, None], right * scale
    # Once each term's own block is the identity, a sweep is a forward substitution.
    for term in terms:
        smoother = solve(smoothed[term, term], np.eye(term.stop - term.start))
        smoothed[term], residual[term] = smoother @ smoothed[term], smoother @ residual[term]
    beta, goal = np.zeros(p), _TOLERANCE**2 * (residual @ residual)
    # The steps so far, and the orthonormal changes that they make to the residual.
    steps, changes = np.empty((2, p, p))
    for sweeps in range(p):
        if residual @ residual <= goal:
            break
        # The sweep is applied to the newest direction, which unlike the residual cannot stagnate.
        source = changes[sweeps - 1] if sweeps else residual
        step = dtrsv(smoothed.T, source, trans=1, diag=1)
        change = smoothed @ step
        for _ in range(2):  # Gram-Schmidt needs a second round to stay orthogonal
            overlaps = changes[:sweeps] @ change
            step -= overlaps @ steps[:sweeps]
            change -= overlaps @ changes[:sweeps]
        if (length := np.sqrt(change @ change)) == 0:
            break
        steps[sweeps], changes[sweeps] = step / length, change / length
        gain = changes[sweeps] @ residual
        beta += gain * steps[sweeps]
        residual -= gain * changes[sweeps]
    beta *= scale
    # Terms that can all but stand in for each other leave the sweeps' own residual untrue.
    left, whole = (right - system @ beta) * scale, right * scale
    return beta if left @ left <= _TRUSTED**2 * (whole @ whole) else solve(system, right), sweeps
