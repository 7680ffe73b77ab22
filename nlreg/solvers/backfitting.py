"""Backfitting (Buja, Hastie and Tibshirani 1989) on cross-products: a sweep is free of n."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.blas import dtrsv

from nlreg.records import Floats

_TOLERANCE = 1e-14


def backfit(system: Floats, right: Floats, terms: Sequence[slice]) -> tuple[Floats, int]:
    """Solve the estimating equations `system`·β = `right`: (β, the number of sweeps).

    A sweep smooths each term's partial residual in turn. Plain sweeps crawl when predictors are
    related, so each iterate is the combination of all sweeps so far that leaves the least residual
    (Anderson acceleration in full, which for linear equations is GMRES).
    """
    p = len(right)
    if len(terms) == 1:
        return np.asarray(np.linalg.solve(system, right), float), 1
    scale = 1 / np.sqrt(np.abs(np.diag(system)))
    smoothed, residual = system * scale * scale[:, None], right * scale
    for term in terms:
        smoother = np.linalg.inv(smoothed[term, term])
        smoothed[term], residual[term] = smoother @ smoothed[term], smoother @ residual[term]
    by_column = np.asfortranarray(smoothed)
    beta, goal = np.zeros(p), _TOLERANCE**2 * (residual @ residual)
    steps, changes = np.empty((p, p)), np.empty((p, p))
    for sweeps in range(p):
        if residual @ residual <= goal:
            break
        # Each term's own block is now the identity, so a sweep is a forward substitution. It is
        # applied to the newest direction, which unlike the residual cannot stagnate.
        step = dtrsv(by_column, changes[sweeps - 1] if sweeps else residual, lower=True, diag=True)
        change = smoothed @ step
        for _ in range(2):
            overlap = changes[:sweeps] @ change
            step, change = step - overlap @ steps[:sweeps], change - overlap @ changes[:sweeps]
        length = np.sqrt(change @ change)
        if length == 0:
            break
        steps[sweeps], changes[sweeps] = step / length, change / length
        gain = changes[sweeps] @ residual
        beta += gain * steps[sweeps]
        residual -= gain * changes[sweeps]
    return beta * scale, sweeps
