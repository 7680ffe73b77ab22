"""The simulated envelope of a normal Q-Q plot (Atkinson 1981; Davison and Hinkley 1997, 4.2.4)."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from nlreg.records import Floats, Ints

_SAMPLES, _RANKS = 2000, 100


class Envelope(NamedTuple):
    """Limits for the sorted residuals that have these `ranks`, counted from 0."""

    ranks: Ints
    lower: Floats
    upper: Floats


def normal_scores(ranks: Ints, n: int) -> Floats:
    """Blom's approximation to the expected order statistics of n normal values."""
    return ndtri((ranks + 0.625) / (n + 0.25))


def normal_envelope(n: int, standardised: bool, level: float = 0.95) -> Envelope:
    """Limits that hold the whole of a sorted normal sample of n with probability `level`.

    `standardised` says that the fit gave the residuals their mean of 0 and variance of 1, which
    leaves them less room to stray.
    """
    ends = np.geomspace(1, (n + 1) / 2, _RANKS // 2).round().astype(int) - 1
    middle = np.linspace(0, n - 1, min(n, _RANKS)).round().astype(int)
    ranks = np.unique([*ends, *middle, *(n - 1 - ends)]).clip(0, n - 1)
    # Sorted uniform values are running sums of exponential ones, so only these ranks need be drawn.
    steps = np.diff([-1, *ranks, n])
    sums = np.random.default_rng(0).gamma(steps, size=(_SAMPLES, len(steps))).cumsum(axis=1)
    samples = ndtri(sums[:, :-1] / sums[:, -1:])
    if standardised:
        shares = (steps[:-1] + steps[1:]) / (steps[:-1] + steps[1:]).sum()
        mean_square = np.mean(samples**2 @ shares)  # which is 1, but for the ranks left out
        samples -= (samples @ shares)[:, None]
        samples *= np.sqrt(mean_square / (samples**2 @ shares))[:, None]
    # Each rank's limits are the same number of its deviations, taken apart above and below.
    centre = np.median(samples, axis=0)
    below, above = np.abs(np.quantile(samples, [0.025, 0.975], axis=0) - centre)
    strays = np.maximum((centre - samples) / below, (samples - centre) / above).max(axis=1)
    times = np.quantile(strays, level)
    return Envelope(ranks, centre - times * below, centre + times * above)
