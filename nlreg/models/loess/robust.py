"""Robust loess, which down-weights outliers: R's family = "symmetric" in loess()."""

from dataclasses import replace

import numpy as np

from nlreg.models.loess.solver import Smoother
from nlreg.records import Floats

ROBUST_STEPS = 3
_LEAST_WEIGHT = 1e-12


def _bisquare_units(residuals: Floats, y: Floats) -> Floats:
    """Residuals over six times their median size, where rounding error counts as no residual."""
    floor = 1e-7 * np.median(np.abs(y - np.median(y))) or 1e-7 * np.ptp(y) or 1.0
    return residuals / np.maximum(6 * np.median(np.abs(residuals)), floor)


def robust_fit(plain: Smoother) -> Smoother:
    """Refit with bisquare weights on the residuals (Cleveland 1979, JASA 74:829)."""
    current = plain
    for _ in range(ROBUST_STEPS):
        squares = _bisquare_units(current.residuals, plain.y) ** 2
        # Never quite zero, so that a neighbourhood of nothing but outliers still has a fit.
        least = _LEAST_WEIGHT / np.clip(squares, 1, 1e12)
        current = replace(plain, robustness=np.maximum(np.maximum(1 - squares, 0) ** 2, least))
    return current


def pseudo_values(fit: Smoother) -> Floats:
    """A response whose plain fit has, to first order, the sampling law of this robust fit."""
    assert fit.robustness is not None
    units = _bisquare_units(fit.residuals * np.sqrt(fit.weights), fit.y)
    robustness = np.where(fit.robustness > _LEAST_WEIGHT, fit.robustness, 0)
    # The mean slope of the bisquare's ψ. Very uneven weights could otherwise turn it negative.
    slope = np.mean(np.sqrt(robustness) * (1 - 5 * units**2))
    return fit.fitted + fit.residuals * robustness / max(float(slope), 0.2)
