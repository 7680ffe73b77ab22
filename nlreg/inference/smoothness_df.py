"""The degrees of freedom that choosing the smoothness costs (Wood, Pya and Säfken 2016).

Uncertainty about ρ = log λ adds two terms to the covariance V of the coefficients: one because
they move with ρ, and one because V itself does. Each adds its trace with X'WX to the edf.
"""

import numpy as np

from nlreg.numerics.penalised import CrossProducts, Factorisation
from nlreg.records import Floats

# Where a smooth is flat, so is the likelihood of its ρ. This precision keeps the variance finite.
PRIOR_PRECISION = 0.1


def rho_covariance(hessian: Floats, prior_precision: float = 0.0) -> Floats:
    """From the Hessian of −2 log REML. A direction in which that is flat has no variance."""
    values, vectors = np.linalg.eigh(hessian / 2)
    precisions = values.clip(0) + prior_precision
    variances = np.divide(1, precisions, out=np.zeros_like(values), where=precisions > 1e-8)
    return vectors * variances @ vectors.T


def choice_df(
    products: CrossProducts,
    solution: Factorisation,
    penalty: Floats,
    chosen: Floats,
    hessian: Floats,
    dispersion: float,
) -> float:
    """`chosen` has a row for each chosen penalty, times its λ, and `penalty` is the whole.

    As in the paper, the edf with this added is at most tr(2F − F²).
    """
    moves = solution.times(chosen * solution.beta)
    squares = moves @ np.transpose([products.times(move) for move in moves]) / dispersion
    added = np.vdot(rho_covariance(hessian), squares)
    sampling = solution.diagonal - solution.squared_times(penalty[None])[0]
    traces = _root_traces(solution, penalty, chosen, sampling)
    added += np.vdot(rho_covariance(hessian, PRIOR_PRECISION), traces) / 4
    return float(max(min(added, penalty @ sampling), 0))


def _root_traces(
    solution: Factorisation, penalty: Floats, chosen: Floats, sampling: Floats
) -> Floats:
    """tr(Sⱼ V Sₖ V X'WX V) for each pair of penalties. A root of V moves by −½VSₖ times itself.

    `sampling` is the diagonal of V X'WX V. Among the levels of eliminated random effects, only the
    diagonal of V is counted.
    """
    dense = solution.dense
    if dense == len(penalty):
        v = solution.among_dense
        rooted = v * np.sqrt(penalty)
        return chosen @ (v * (v - rooted @ rooted.T)) @ chosen.T
    levels, variances = chosen[:, dense:], solution.diagonal[dense:]
    traces = levels * (variances * sampling[dense:]) @ levels.T
    for at in solution.column_blocks:
        columns = solution.columns(at)
        products = columns * (columns - solution.times(columns.T * penalty).T)
        across = levels @ products[dense:] @ chosen[:, at].T
        traces += chosen[:, :dense] @ products[:dense] @ chosen[:, at].T + across + across.T
    return traces
