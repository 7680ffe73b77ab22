"""Bands that hold a whole curve (Ruppert, Wand and Carroll 2003, section 6.5)."""

import math

import numpy as np

from nlreg.records import Floats

_DRAWS = 10_000


def simultaneous_multiplier(spread: Floats, level: float, error_df: float) -> float:
    """The `level` quantile of max |error| / se along a curve of covariance spread·spread'."""
    errors = np.linalg.norm(spread, axis=1)
    unit = spread[errors > 0] / errors[errors > 0, None]
    if not len(unit):
        return 0.0
    vectors, values, _ = np.linalg.svd(unit, full_matrices=False)
    root = (vectors * values * np.sign(vectors[0] + vectors[-1] / 2))[:, values > 1e-3 * values[0]]
    rng = np.random.default_rng(0)
    scale = 1 if math.isinf(error_df) else np.sqrt(rng.chisquare(error_df, _DRAWS) / error_df)
    largest = np.abs(root @ rng.standard_normal((root.shape[1], _DRAWS))).max(axis=0)
    return float(np.quantile(largest / scale, level))
