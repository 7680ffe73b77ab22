"""The penalties of smooths whose df, λ or span is given."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nlreg.models.additive.engine.layout import ROUNDING
from nlreg.models.additive.engine.predictors import Predictors
from nlreg.models.additive.engine.smoothness import RHO_ABOVE, RHO_BELOW
from nlreg.models.additive.engine.working import Working
from nlreg.numerics.dense import relative_eigenvalues, solve
from nlreg.records import Floats, Ints
from nlreg.terms.smooth.curve import Curve


class LocalTerm(NamedTuple):
    """A local regression on the coefficients `at`. `gain` maps their part of X'Wr to the smooth of
    r, and `smoother` maps them to the smooth of their own function."""

    at: Ints
    gain: Floats
    smoother: Floats


@dataclass(frozen=True)
class Penalty:
    """The `diagonal` of the whole penalty. A local term's only stands in for it, at equal df."""

    diagonal: Floats
    local: tuple[LocalTerm, ...] = ()


def given_penalty(predictors: Predictors, working: Working) -> Penalty:
    """The penalty that gives each such smooth its df under the working weights."""
    diagonal, local = np.zeros(predictors.size), []
    weights = (
        working.row_weights() if any(each.curve.smoother for each in predictors.curves) else None
    )
    for curve, predictor, at in predictors.curves:
        if not (curve.is_fixed and curve.wiggly.any()):
            continue
        if curve.lam is not None:
            diagonal[at] = max(curve.lam, 1e-300) * curve.penalties[0]
            continue
        functions, gram = _nonlinear_part(curve, working.gram[predictor][predictor])
        at, penalty = at[curve.wiggly], curve.penalties[0, curve.wiggly]
        if curve.smoother is None:
            trace = (curve.df or 0) - (curve.size - len(penalty))
            diagonal[at] = lambda_for_trace(gram, penalty, trace) * penalty
        else:
            assert weights is not None
            smoother = curve.smoother(weights) @ functions
            diagonal[at] = lambda_for_trace(gram, penalty, max(np.trace(smoother), 1e-6)) * penalty
            # A trace of the penalty settles the columns that no row reaches.
            gain = solve(gram + np.diag(1e-9 * diagonal[at]), smoother.T).T
            local.append(LocalTerm(at, gain, gain @ gram))
    return Penalty(diagonal, tuple(local))


def _nonlinear_part(curve: Curve, gram: Floats) -> tuple[Floats, Floats]:
    """The penalised functions less their constant and linear part, and their cross-products."""
    assert curve.transform is not None and curve.constant is not None
    null = np.concatenate([curve.constant[:, None], curve.transform[:, ~curve.wiggly]], axis=1)
    wiggly, block = curve.transform[:, curve.wiggly], gram[curve.raw, curve.raw]
    left = null.T @ block
    square = left @ null  # singular if the rows have too few distinct values
    square.ravel()[:: len(square) + 1] += ROUNDING * square[0, 0] + 1e-300
    wiggly = wiggly - null @ solve(square, left @ wiggly)
    own = wiggly.T @ block @ wiggly
    own.ravel()[:: len(own) + 1] += ROUNDING * (np.sqrt(block.diagonal()) @ np.abs(wiggly)) ** 2
    return wiggly, own


def lambda_for_trace(gram: Floats, penalty: Floats, trace: float) -> float:
    """The λ at which (G + λS)⁻¹G has the given trace, or as near to it as G's rank allows."""
    ratios = np.sort(gram.diagonal() / penalty)[::-1]
    guess = max(ratios[min(int(trace), len(ratios) - 1)], ratios[0] * 1e-30, 1e-300)
    # Shrinkage factors at the guess are accurate however unevenly the knots are spaced.
    factors = relative_eigenvalues(gram, gram + np.diag(guess * penalty))
    odds, rho = 1 / factors.clip(1e-16, 1 - 1e-16) - 1, 0.0
    for _ in range(60):  # Newton's method, on the log of λ over the guess
        shrunk = 1 / (1 + odds * math.exp(rho))
        total = shrunk.sum()
        if abs(total - trace) < 1e-11:
            break
        step = (total - trace) / max(total - shrunk @ shrunk, 1e-12)
        rho = min(max(rho + min(max(step, -2), 2), -RHO_BELOW), RHO_ABOVE)
    return guess * math.exp(rho)
