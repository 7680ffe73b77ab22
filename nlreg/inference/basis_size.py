"""Whether a smooth's basis is too small, judged by what is left in the residuals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from nlreg.data.columns import Column, Factor
from nlreg.inference.checks import path
from nlreg.inference.residual_pattern import (
    SQUARED_NORMAL_MEDIAN,
    is_missed_curve,
    neighbour_correlation,
)
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.splines import add_to_bins, locate
from nlreg.numerics.threads import blocks
from nlreg.records import Bools, Floats, Ints
from nlreg.terms.smooth.space import Space

# Each band is tested at this level: it is low, as a false alarm departs from mgcv's fit.
_LEVEL = 2e-4
# The fewest squared coefficients whose median is used to estimate the noise.
_FEWEST_FOR_MEDIAN = 100
# A variable is long-tailed if the middle 80% of its values cover less than this share of its range.
_LONG_TAIL_SHARE = 0.15
# A correlation below this is not worth reporting, however many rows establish it.
_NEGLIGIBLE = 0.03


def _middle_share(space: Space, inputs: Sequence[Column]) -> float:
    """The share of a curve's range that the middle 80% of its values cover; 1 for a surface."""
    if len(inputs) > 1:
        return 1.0
    edges = space.bins[0]
    tenth = len(edges) // 10
    return float((edges[-1 - tenth] - edges[tenth]) / np.ptp(np.asarray(inputs[0])))


def is_long_tailed(space: Space, inputs: Sequence[Column]) -> bool:
    return _middle_share(space, inputs) < _LONG_TAIL_SHARE


class Binned(NamedTuple):
    """The scores and the weights summed in each bin, and the Pearson `squares` of all `rows`."""

    totals: Floats
    squares: float
    rows: int


@dataclass(frozen=True)
class Residuals:
    """The working residuals of one linear predictor, along the inputs of one smooth.

    `scores` are the working residuals times their `weights`. The basis is `by_distance` if it
    spreads its functions over the range of its input, and not over the values.
    """

    space: Space
    inputs: Sequence[Floats]
    by: Column | None
    scores: Floats
    weights: Floats
    by_distance: bool

    @cached_property
    def _fitted_frequencies(self) -> int:
        """How many of the lowest cosines in the order of the inputs the basis can fit."""
        if (
            self.by_distance
            and (share := _middle_share(self.space, self.inputs)) < _LONG_TAIL_SHARE
        ):
            return max(1, int(self.space.k * share))
        return self.space.k

    def shape(self, bins: Sequence[Floats]) -> list[int]:
        """The number of levels of `by`, and of bins along each input."""
        return [len(self.by.levels) if isinstance(self.by, Factor) else 1, *map(len, bins)]

    def binned_at(self, bins: Sequence[Floats]) -> Binned:
        by, n = self.by, len(self.scores)
        totals, squares = np.zeros((math.prod(self.shape(bins)), 2)), 0.0
        for rows in blocks(n, CHUNK):
            score, weight = self.scores[rows], np.ascontiguousarray(self.weights[rows])
            squares += float(score @ (score / np.maximum(weight, 1e-300)))
            cells, found = np.zeros((2, len(score)), np.int32)
            if isinstance(by, Factor):
                cells += by.codes[rows]
            elif by is not None:
                score, weight = score * by[rows], weight * by[rows] ** 2
            for x, edges in zip(self.inputs, bins, strict=True):
                locate(edges, np.ascontiguousarray(x[rows]), found)
                cells *= len(edges)
                cells += found
            add_to_bins(cells, np.ascontiguousarray(score), weight, totals)
        return Binned(totals, squares, n)

    def binned(self) -> Binned:
        return self.binned_at(self.space.bins)

    @cached_property
    def _spectra(self) -> tuple[Floats, Floats]:
        """For each level of `by`, the squared cosine coefficients of the binned scores, lowest
        frequency first; and what they average where the rows are independent."""
        from scipy.fft import dctn

        (totals, squares, n), shape = self.binned(), self.shape(self.space.bins)
        sums, variances = totals.T.reshape(2, *shape)
        binned = sums / np.sqrt(np.maximum(variances * (squares / n), 1e-300))
        power = dctn(binned, axes=range(1, len(shape)), norm="ortho").reshape(shape[0], -1) ** 2
        order = np.argsort(np.square(np.indices(shape[1:])).sum(axis=0).ravel(), kind="stable")
        return power[:, order], np.mean(variances.reshape(shape[0], -1) > 0, axis=1).clip(0.5)

    def _sizes(self, noise: Floats) -> Ints:
        """For each level, the size of basis that reaches the last octave to stand above `noise`.

        Summed in bins and standardised, independent scores are independent normals, and so are
        their cosine coefficients. Each octave that the basis cannot fit gets a chi-squared test.
        """
        power, k = self._spectra[0], self.space.k
        sizes, low = np.full(len(power), k), self._fitted_frequencies
        while low < power.shape[1]:
            band = power[:, low : 2 * low]
            raised = chdtrc(band.shape[1], band.sum(axis=1) / noise) < _LEVEL / len(power)
            sizes[raised] = 2 * max(low, k)
            low *= 2
        return sizes

    @cached_property
    def _patterned(self) -> Bools:
        """For each level of `by`, whether its residuals depart from independent noise."""
        return self._sizes(self._spectra[1]) > self.space.k

    @property
    def has_pattern(self) -> bool:
        return bool(self._patterned.any())

    def functions_needed(self) -> int:
        """The space's `k`, or the larger size of basis that would follow the pattern."""
        (power, noise), k = self._spectra, self.space.k
        # Extra variance between clusters raises every coefficient alike, whereas a curve raises
        # few of them. So the noise is estimated from their median.
        if power.shape[1] - k >= _FEWEST_FOR_MEDIAN:
            noise = np.maximum(noise, np.median(power[:, k:], axis=1) / SQUARED_NORMAL_MEDIAN)
        return int(self._sizes(noise).max())

    def _patterned_levels(self) -> Iterator[tuple[list[Floats], Floats, Floats]]:
        """The inputs, scores and weights of the rows of each level that has a pattern."""
        by, scores, weights = self.by, self.scores, self.weights
        if by is not None and not isinstance(by, Factor):
            scores, weights = scores * by, weights * by**2
        for level in np.flatnonzero(self._patterned):
            rows = weights > 0
            if isinstance(by, Factor):
                rows &= by.codes == level
            at = slice(None) if rows.all() else rows
            yield [x[at] for x in self.inputs], scores[at], weights[at]

    def is_missed_curve(self) -> bool:
        """Whether the pattern is a curve, not correlated noise, in half the levels that have it."""
        skip, long_tailed = self._fitted_frequencies, is_long_tailed(self.space, self.inputs)
        verdicts = [
            is_missed_curve(*level, skip=skip, long_tailed=long_tailed)
            for level in self._patterned_levels()
        ]
        return any(verdicts) and 2 * sum(verdicts) >= len(verdicts)

    def correlation(self) -> float | None:
        """The correlation of neighbours in the levels that have a pattern, unless negligible.

        On a surface, neighbours are taken within strips of the inputs.
        """
        total, n = 0.0, 0
        for inputs, scores, weights in self._patterned_levels():
            total += len(scores) * neighbour_correlation(path(inputs), scores / np.sqrt(weights))
            n += len(scores)
        return total / n if total > _NEGLIGIBLE * n else None
