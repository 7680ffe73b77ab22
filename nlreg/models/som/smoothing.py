"""The prediction of each unit of a map: its mean response, smoothed over its neighbours."""

import numpy as np
from scipy.linalg import eigh

from nlreg.records import Bools, Floats, Ints

# GCV counts each df this many times (Kim and Gu 2004), as the response also shaped the map.
_DF_COST = 1.4
_LAMBDAS = np.geomspace(1e-3, 1e5, 65)


def smooth_values(units: Ints, y: Floats, weights: Floats, touching: Bools) -> tuple[Floats, float]:
    """A value for each unit, and their effective df.

    They minimise Σ weight (y − its unit's value)² + λ Σ (difference of touching units)², with λ
    chosen by GCV, so a unit with few rows or none is close to its neighbours.
    """
    mean, weights = np.average(y, weights=weights), weights / weights.mean()
    masses = np.bincount(units, weights, minlength=len(touching))
    sums = np.bincount(units, weights * (y - mean), minlength=len(touching))
    laplacian = np.diag(touching.sum(axis=1)) - touching
    # On these vectors the masses are diag(shares), and the penalty is diag(1 − shares).
    shares, vectors = eigh(np.diag(masses), np.diag(masses) + laplacian, driver="gvd")
    shares, scores = shares.clip(0, 1), sums @ vectors
    divisors = shares + _LAMBDAS[:, None] * (1 - shares)
    edf = np.sum(shares / divisors, axis=1)
    total = weights @ (y - mean) ** 2
    rss = total - np.sum(scores**2 * (2 - shares / divisors) / divisors, axis=1)
    gcv = np.maximum(rss, 1e-9 * total) / np.maximum(len(y) - _DF_COST * edf, 1e-9) ** 2
    best = np.argmin(gcv)
    return mean + vectors @ (scores / divisors[best]), float(edf[best])
