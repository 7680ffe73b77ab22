"""The standard deviations of random effects, with intervals, as mgcv's gam.vcomp gives them."""

import math

import numpy as np
from scipy.special import ndtri

from nlreg.models.additive.tests import PenalisedFit
from nlreg.report import document as doc

_LEVEL = 0.95


def variance_components(
    penalised: PenalisedFit, dispersion: float, residual_df: float | None
) -> doc.Table:
    """A row for each random effect and, if it is estimated on `residual_df`, for the dispersion φ.

    An effect's variance is φ/λ. The intervals are Wald's for its logarithm, from the curvature of
    the restricted likelihood in log λ and log φ.
    """
    effects = penalised.random_effects()
    terms = [effect.label for effect in effects]
    variances = [dispersion / effect.lam if effect.lam else np.inf for effect in effects]
    covariance = penalised.rho_covariance()
    if covariance is None or not dispersion > 0:
        errors = np.full(len(effects) + 1, np.nan)
    else:
        # How log φ moves with each log λ, and its own variance where they are held.
        moves, own = np.zeros(len(covariance)), 0.0
        if residual_df is not None:
            moves, own = penalised.roughnesses() / (dispersion * residual_df), 2 / residual_df
        units = np.eye(len(covariance))
        gradients = np.array([*(moves - units[effect.penalty] for effect in effects), moves])
        errors = np.sqrt(np.vecdot(gradients @ covariance, gradients) + own) / 2
    if residual_df is None:
        errors = errors[:-1]
    else:
        terms, variances = [*terms, "Residual"], [*variances, dispersion]
    sd = np.sqrt(variances)
    # Where the variance is estimated as zero the likelihood is flat, and bounds it nowhere.
    factors = np.where(errors > 10, math.inf, np.exp(ndtri((1 + _LEVEL) / 2) * errors.clip(0, 10)))
    columns = (
        doc.Column("term", "", terms, "text"),
        doc.Column("sd", "Std. dev.", sd),
        doc.Column("lower", "Lower", sd / factors),
        doc.Column("upper", "Upper", sd * factors),
    )
    note = "95% intervals, from the curvature of the marginal likelihood."
    return doc.Table("variance_components", "Variance components", columns, note)
