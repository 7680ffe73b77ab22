"""Tests of a model's assumptions, from its residuals. Each gives the size of the departure too."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, chdtrc, fdtrc, ndtr

from nlreg.inference.residual_pattern import neighbour_correlation
from nlreg.records import Floats, Ints, record

# Each kind of check is made at this level, shared among the variables that it is made along, so
# that a right model fails any of them in under 5% of samples.
LEVEL = 0.005
_ROWS_A_BIN = 4


@record("check")
class Check:
    """The `name` of an assumption, what it was tested `along`, and the `size` of the departure."""

    name: str
    along: str
    size: float
    p_value: float
    failed: bool
    term: str = ""  # the smooth that it concerns


class Departure(NamedTuple):
    size: float
    p_value: float


def variance_trend(sizes: Floats, x: Floats) -> Departure:
    """Whether `sizes` of residuals follow a quadratic in the ranks of x (Koenker 1981).

    The size is the ratio of the largest mean to the smallest among the quarters of x.
    """
    _, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    if len(counts) < 4:
        return variance_by_level(sizes, codes)
    ranks = ((counts.cumsum() - counts / 2) / len(x))[codes]
    line = ranks - ranks.mean()
    bend = line**2 - line.var() - line * (line @ line**2) / (line @ line)  # orthogonal to the line
    explained = sum(float(sizes @ column) ** 2 / float(column @ column) for column in (line, bend))
    p_value = _f_test(explained, 2, sizes)
    return Departure(_ratio(sizes, (4 * ranks).astype(int)), p_value)


def variance_by_level(sizes: Floats, codes: Ints) -> Departure:
    """Whether their means differ among levels (Levene 1960). Levels of few rows do not count."""
    counts = np.bincount(codes)
    used = counts[codes] >= 8
    if np.count_nonzero(counts >= 8) < 2:
        return Departure(1.0, math.nan)
    sizes, codes = sizes[used], np.unique(codes[used], return_inverse=True)[1]
    sums, counts = np.bincount(codes, sizes - sizes.mean()), np.bincount(codes)
    return Departure(
        _ratio(sizes, codes), _f_test(float(sums @ (sums / counts)), len(counts) - 1, sizes)
    )


def _f_test(explained: float, df: int, values: Floats) -> float:
    left, error_df = len(values) * values.var() - explained, len(values) - df - 1
    return float(fdtrc(df, error_df, explained / df / (left / error_df))) if left > 0 else math.nan


def _ratio(sizes: Floats, codes: Ints) -> float:
    counts = np.bincount(codes)
    means = np.bincount(codes, sizes)[counts > 0] / counts[counts > 0]
    return float(means.max() / max(means.min(), 1e-300))


def path(inputs: Sequence[Floats], levels: Ints | None = None) -> Ints:
    """Each row's place along the last input, within strips of equal count of the others, and
    within any `levels`. Tied rows share a place, and no place is skipped."""
    n = len(inputs[0])
    strips = math.ceil(n ** (1 / len(inputs)) / 2)
    strip = np.zeros(n, int) if levels is None else levels
    for x in inputs[:-1]:
        strip = strip * strips + np.quantile(x, np.arange(1, strips) / strips).searchsorted(x)
    places = np.unique(inputs[-1], return_inverse=True)[1]
    return np.unique(strip * n + places, return_inverse=True)[1] if strip.any() else places


def correlation_along(x: Ints, residuals: Floats) -> Departure:
    """Whether standardised residuals are like their neighbours along the `path` x. The variance of
    the correlation is that of independent rows, or its sandwich estimate if that is larger."""
    correlation = neighbour_correlation(x, residuals)
    by_size = residuals.argsort()  # which orders tied rows, whatever order they came in
    squares = np.square(residuals[by_size[(x[by_size] * len(x) + np.arange(len(x))).argsort()]])
    variance = max(1 / len(x), squares[1:] @ squares[:-1] / max(squares.sum(), 1e-300) ** 2)
    return Departure(correlation, float(ndtr(-correlation / math.sqrt(variance))))


def lack_of_fit(cells: Ints, scores: Floats, variances: Floats, edf: float) -> Departure:
    """Whether the `scores` sum to more in these cells than their `variances` allow.

    The size is chi-squared over its df. A cell's variance is at least its sum of squares, so that
    unequal variances and rare events raise no alarm.
    """
    sums = np.bincount(cells, scores)
    variance = np.maximum(np.bincount(cells, variances), np.bincount(cells, scores**2))
    statistic = np.sum(sums[variance > 0] ** 2 / variance[variance > 0])
    if (df := np.count_nonzero(variance) - edf / 2) < 2:
        return Departure(math.nan, math.nan)
    return Departure(float(statistic / df), float(chdtrc(df, statistic)))


def cells_of(inputs: list[Floats], functions: int) -> Ints:
    """Cells of about equal count along each input: three for each of so many `functions`."""
    count = min(3 * functions, len(inputs[0]) // _ROWS_A_BIN)
    side, cells = max(round(count ** (1 / len(inputs))), 2), np.zeros(len(inputs[0]), int)
    for x in inputs:
        ascending = np.sort(x)
        cells = cells * side + ascending[np.arange(1, side) * len(x) // side].searchsorted(
            x, "right"
        )
    return cells


def overdispersion(pearson: float, df: float, kurtosis: float) -> Departure:
    """Pearson's statistic against a scaled chi-squared of its mean and variance, where `kurtosis`
    is the rows' mean excess kurtosis."""
    scale = max(1 + kurtosis / 2, 1e-3)
    return Departure(pearson / df, float(chdtrc(df / scale, pearson / scale)))


def excess_zeros(zeros: int, chances: Floats) -> Departure:
    """The number of zeros against the rows' chances of one. The size is their ratio."""
    expected, variance = chances.sum(), chances @ (1 - chances)
    # The binomial count of that mean and variance stands in for the sum.
    share = min(max(1 - variance / max(expected, 1e-300), 1e-9), 1 - 1e-9)
    trials = max(expected / share, zeros)
    p_value = betainc(zeros, trials - zeros + 1, share) if zeros else 1.0
    return Departure(zeros / max(expected, 1e-300), float(p_value))
