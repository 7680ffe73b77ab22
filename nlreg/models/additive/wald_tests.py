"""Wald tests of linear hypotheses, which use a fit's covariance whatever its kind."""

import math

import numpy as np
from scipy.linalg import null_space
from scipy.special import chdtrc, fdtrc

from nlreg.data.table import Table
from nlreg.errors import NlregError
from nlreg.inference.smooth_tests import Test
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.models.base.fitted import Fitted
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks
from nlreg.numerics.triangle import triangle_of
from nlreg.records import Floats


def chi_squared(estimates: Floats, root: Floats) -> float:
    """b'V⁻¹b for V = root·root'; NaN if V is singular, as it is with too few clusters."""
    sizes = np.linalg.norm(root, axis=1)
    if not (np.isfinite(sizes).all() and sizes.all()):
        return math.nan
    scores, _, rank, _ = np.linalg.lstsq(root / sizes[:, None], estimates / sizes, rcond=1e-7)
    return float(scores @ scores) if rank == len(estimates) else math.nan


def wald_test(fit: Fitted, hypothesis: Floats) -> Test:
    """That `hypothesis` times the coefficients is zero; an F test unless `error_df` is infinite."""
    if not (df := len(hypothesis)) or fit.is_exact:
        return Test()
    covariance, beta = fit.covariance, np.nan_to_num(fit.coefficients.values)
    assert covariance is not None
    if not covariance.scale:
        return Test()
    statistic = chi_squared(hypothesis @ beta, hypothesis @ covariance.root) / covariance.scale
    if math.isinf(fit.error_df):
        return Test(statistic, float(chdtrc(df, statistic)))
    return Test(statistic / df, float(fdtrc(df, fit.error_df, statistic / df)))


def restrictions(
    larger: Fitted, own: LinearPredictor, smaller: Fitted, other: LinearPredictor
) -> Floats:
    """The hypothesis under which the `larger` fit's predictor is the `smaller`'s, however each is
    spelt. Neither has smooths."""
    table = larger.sample.table
    kept = np.flatnonzero(~np.isnan(larger.coefficients.values[own.span]))
    is_nested = {v.name for v in smaller.design.variables} <= table.columns.keys()
    offsets = [{each.label for each in one.design.offsets} for one in (own, other)]
    if is_nested := is_nested and offsets[0] == offsets[1] and not other.smooths:
        inner = ~np.isnan(smaller.coefficients.values[other.span])

        def both(rows: Table) -> Floats:
            x = own.matrix(own.design.scope(rows))[:, kept]
            return np.hstack([x, other.matrix(other.design.scope(rows))[:, inner]])

        pieces = (both(table.take(rows)) for rows in blocks(table.n, CHUNK))
        triangle = triangle_of(pieces, len(kept) + inner.sum())
        within, left = np.split(triangle[:, len(kept) :], [len(kept)])
        sizes = np.linalg.norm(within, axis=0)
        is_nested = bool((np.linalg.norm(left, axis=0) <= 1e-6 * sizes).all())
    if not is_nested:
        raise NlregError(f"{smaller.design.formula} is not nested in {larger.design.formula}.")
    # In terms of Rβ the larger's columns are orthonormal, and the smaller's span those of `within`.
    outside = null_space((within / sizes).T)
    hypothesis = np.zeros((outside.shape[1], own.layout.size))
    hypothesis[:, kept] = outside.T @ triangle[: len(kept), : len(kept)]
    return hypothesis
