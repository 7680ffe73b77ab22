"""Bands that hold a whole curve (Ruppert, Wand and Carroll 2003, section 6.5)."""

import math

import numpy as np

from nlreg.numerics.threads import blocks
from nlreg.records import Floats

_DRAWS, _POINTS_AT_ONCE = 10_000, 100


def simultaneous_multiplier(spread: Floats, level: float, error_df: float) -> float:
    """The `level` quantile of max |error| / se along a curve of covariance spread·spread'."""
    errors = np.linalg.norm(spread, axis=1)
    unit = spread[errors > 0] / errors[errors > 0, None]
    if not len(unit):
        return 0.0
    vectors, values, _ = np.linalg.svd(unit, full_matrices=False)
    # A vector's sign is arbitrary, so it is fixed, for the draws to be the same on every machine.
    signs = np.where(vectors[0] + vectors[-1] / 2 < 0, -1, 1)
    root = (vectors * values * signs)[:, values > 1e-3 * values[0]]
    rng = np.random.default_rng(0)
    scale = 1 if math.isinf(error_df) else np.sqrt(rng.chisquare(error_df, _DRAWS) / error_df)
    draws, largest = rng.standard_normal((root.shape[1], _DRAWS)), np.zeros(_DRAWS)
    for points in blocks(len(root), _POINTS_AT_ONCE):
        largest = np.maximum(largest, np.abs(root[points] @ draws).max(axis=0))
    return float(np.quantile(largest / scale, level))
