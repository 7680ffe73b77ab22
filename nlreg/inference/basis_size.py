"""Whether a smooth's basis is too small, judged by what is left in the residuals."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from nlreg.kernels.splines import locate
from nlreg.records import Floats
from nlreg.terms.columns import Column, Factor
from nlreg.terms.smooth.cubic import distinct_values

# Each band is tested at this level: a false alarm only costs a refit, but moves us from mgcv.
_LEVEL = 2e-4
# The residuals are searched for patterns up to this many times finer than the basis.
_REACH = 16
# The median of a squared normal, and how many of them estimate it well enough.
_MEDIAN, _ENOUGH = 0.455, 100


def functions_needed(
    inputs: Sequence[Floats], by: Column | None, pulls: Floats, weights: Floats, k: int
) -> int:
    """`k`, or the larger size of basis that the working residuals call for.

    `pulls` are the working weights times the working residuals. Summed in bins along the inputs and
    standardised, they are independent normals, and so are their cosine coefficients. Those beyond
    the first k are what the basis cannot fit; each octave of them gets a chi-squared test.
    """
    from scipy.fft import dctn

    cells, shape = np.zeros(len(pulls), np.intp), [1]
    dispersion = np.mean(pulls * pulls / np.maximum(weights, 1e-300))
    if isinstance(by, Factor):
        cells, shape = by.codes.astype(np.intp), [len(by.levels)]
    elif by is not None:
        pulls, weights = pulls * by, weights * by * by
    bins = np.empty(len(pulls), np.int32)
    for x in inputs:
        distinct = distinct_values(x)
        count = min(len(distinct), math.ceil((_REACH * k) ** (1 / len(inputs))))
        first = np.arange(count) * len(distinct) // count
        locate(
            (distinct[first] + distinct[np.maximum(first - 1, 0)]) / 2,
            np.ascontiguousarray(x),
            bins,
        )
        cells *= count
        cells += bins
        shape.append(count)
    sums, variances = (
        np.bincount(cells, v, math.prod(shape)).reshape(shape) for v in (pulls, weights)
    )
    scores = sums / np.sqrt(np.maximum(variances * dispersion, 1e-300))
    power = dctn(scores, axes=range(1, len(shape)), norm="ortho").reshape(shape[0], -1) ** 2
    power = power[
        :, np.argsort(np.square(np.indices(shape[1:])).sum(axis=0).ravel(), kind="stable")
    ]
    filled = np.mean(variances.reshape(shape[0], -1) > 0, axis=1).clip(0.5)
    # Rows that come in clusters leave more noise in a bin than the dispersion accounts for. That
    # raises every coefficient alike, whereas a curve leaves most of them alone.
    if power.shape[1] - k >= _ENOUGH:
        filled = np.maximum(filled, np.median(power[:, k:], axis=1) / _MEDIAN)
    needed, low = k, k
    while low < power.shape[1]:
        band = power[:, low : 2 * low]
        if chdtrc(band.shape[1], (band.sum(axis=1) / filled).max()) < _LEVEL / shape[0]:
            needed = 2 * low
        low *= 2
    return needed
