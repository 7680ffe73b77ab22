"""Whether a pattern in the residuals is a curve that the basis missed, or correlated noise.

The two differ in their spectrum along the smooth's variables. A curve's power is confined to low
frequencies or to a peak, above which independent noise leaves a flat floor. Correlated noise
loses power gradually, and noise that is shared by tied rows has the same power everywhere. Each
account is a set of spectra, and they are compared by Whittle's (1953) likelihood. A jump has the
spectrum of a random walk, and differs from one in leaving most of the range alone.

The thresholds were set on the cases of `benchmarks/studies/basis_growth.py`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from nlreg.numerics.splines import locate
from nlreg.numerics.ties import distinct_values
from nlreg.records import Bools, Floats, Ints

_MOST_CELLS = 2048
# Neighbouring frequencies are pooled in bands of this ratio.
_BAND = 1.06
# The greatest power of a spectrum over its floor.
_HEIGHTS = 2.5 ** np.arange(20)
# A log Bayes factor that counts as clear evidence.
_CLEAR = 2.5
# In a series, a cycle of fewer steps than this is taken for a season. A spline can follow seasons,
# but cannot carry them across a gap or past the end. So is one that recurs very often.
_SEASON, _MOST_CYCLES = 14, 50
# Fewer evenly spaced values than this, each with several rows, are a design and not a series.
_SHORTEST_PANEL = 60
SQUARED_NORMAL_MEDIAN = 0.455


def neighbour_correlation(places: Ints, residuals: Floats) -> float:
    """The lag-one autocorrelation of standardised residuals in the order of their `places`, which
    are 0, 1, 2 and so on.

    It is averaged over all orders of tied rows, so it also measures the correlation within ties.
    For n independent rows it is about normal, with mean 0 and variance at most 1/n.
    """
    centred = residuals - residuals.mean()
    counts, sums, squares = (np.bincount(places, each) for each in (None, centred, centred**2))
    means = sums / counts
    within, between = np.sum((sums**2 - squares) / counts), means[1:] @ means[:-1]
    return float((within + between) / max(squares.sum(), 1e-300))


def is_missed_curve(
    inputs: Sequence[Floats], scores: Floats, weights: Floats, *, skip: int, long_tailed: bool
) -> bool:
    """Whether the residuals are a function of the inputs plus independent noise.

    `scores` are the working residuals times their `weights`. The `skip` lowest frequencies are
    left out, as the fit has removed them. `long_tailed` says that most values of a curve's input
    lie in a small part of its range.
    """
    distinct = [distinct_values(x) for x in inputs]
    if min(map(len, distinct)) < 2 or math.prod(map(len, distinct)) < skip + 4:
        return False
    grid, pure_error = _cell_scores(inputs, distinct, scores, weights)
    if grid.size < skip + 4:
        return False
    spectrum, surface = Spectrum.of(grid, skip), len(inputs) > 1
    uneven = not surface and not _is_evenly_spaced(distinct[0])
    replicated = math.isfinite(pure_error)
    series = not (surface or uneven or (replicated and grid.size < _SHORTEST_PANEL))

    curves = _curves(spectrum, uneven=uneven)
    # Exponential covariance or smoother, seen through independent noise: it can pass for a curve.
    blurred = _on_floor(_matern(spectrum, orders=((len(inputs) + 1) / 2, 2)))
    evidence = spectrum.log_evidence(curves)
    over_white = evidence - spectrum.log_evidence(_white(spectrum))
    over_correlated = evidence - spectrum.log_evidence(_correlated(spectrum))
    over_blurred = evidence - spectrum.log_evidence(blurred)

    curve = spectrum.likeliest(curves)
    fastest = spectrum.frequency[curve >= curve.max() / 2].max()
    cycle = 2 * np.pi / fastest * len(distinct[0]) / grid.size  # in steps of the series
    shape = spectrum.likeliest(np.vstack([curves, blurred]))
    typical, mean = _pattern_power(grid, spectrum, shape, pure_error)
    if series and cycle < _SEASON / 2:
        return False
    if over_white < _CLEAR:
        # A feature so narrow that it holds a value or two has a flat spectrum.
        return replicated and not series and typical < 4 and mean > 5 * typical
    # A local feature: most of the range is near the floor, and the rest is far above it.
    if (typical < 3 and mean > 1.8 * typical) or mean > 10 * typical:
        return True
    # A weak pattern, which correlated noise explains no better.
    if typical < 2.5 and not surface:
        return over_correlated > -1
    # What remains is a strong pattern over the whole range.
    if over_correlated < (0 if uneven else _CLEAR):
        return False
    if series and cycle < max(_SEASON, len(distinct[0]) / _MOST_CYCLES):
        return False
    if series and _is_correlated_above(2 * fastest, grid):
        return False
    # The cells are in order of rank. So uneven spacing adds a random walk to any curve, and a long
    # tail makes it change ever faster.
    if long_tailed:
        return over_correlated > _CLEAR
    return over_blurred > (-1 if (uneven or typical < 5) and not surface else _CLEAR)


def _is_evenly_spaced(distinct: Floats) -> bool:
    """Whether most steps between sorted values are alike, as are those of days or months."""
    steps = np.diff(distinct)
    return bool(np.mean(np.abs(steps / np.quantile(steps, 0.4) - 1) < 0.12) > 0.45)


def cell_edges(distinct: Sequence[Floats], n: int) -> tuple[Floats, ...]:
    """For each input's distinct values in `n` rows, the lower edges of the cells of the grid."""
    most = math.ceil(min(n, _MOST_CELLS) ** (1 / len(distinct)))
    return tuple(values[:: math.ceil(len(values) / most)].copy() for values in distinct)


def _cell_scores(
    inputs: Sequence[Floats], distinct: Sequence[Floats], scores: Floats, weights: Floats
) -> tuple[Floats, float]:
    """The standardised sum of the scores in each cell of a grid, in which tied rows share a cell;
    and the dispersion within the cells, which is infinite if they have too few rows to show it."""
    shape, cells = [], []
    for x, edges in zip(inputs, cell_edges(distinct, len(scores)), strict=True):
        shape.append(len(edges))
        cells.append(np.empty(len(x), np.int32))
        locate(edges, np.ascontiguousarray(x), cells[-1])
    cell = cells[0] if len(cells) == 1 else np.ravel_multi_index(cells, shape)
    sums, variances = (np.bincount(cell, each, math.prod(shape)) for each in (scores, weights))
    grid = sums / np.sqrt(variances.clip(1e-300))
    pure_error = math.inf
    if len(scores) >= 3 * len(grid):
        within = scores @ (scores / weights) - grid @ grid
        pure_error = within / (len(scores) - np.count_nonzero(variances))
    return grid.reshape(shape), pure_error


def _angles(shape: tuple[int, ...]) -> Floats:
    """For each axis of a grid, the frequency along it of every cosine, in radians a cell."""
    return np.array(np.meshgrid(*(np.pi * np.arange(m) / m for m in shape), indexing="ij"))


@dataclass(frozen=True)
class Spectrum:
    """Squared cosine coefficients, summed in bands of `counts` each.

    `frequency` is a band's mean frequency in radians a cell, and `roughness` its mean eigenvalue
    of the second difference, 4·sin²(ω/2).
    """

    power: Floats
    counts: Floats
    frequency: Floats
    roughness: Floats

    @classmethod
    def of(cls, scores: Floats, skip: int) -> "Spectrum":
        """That of a grid of scores, less its `skip` lowest frequencies."""
        from scipy.fft import dctn

        angles = _angles(scores.shape)
        frequency = np.linalg.norm(angles, axis=0).ravel()
        roughness = np.square(2 * np.sin(angles / 2)).sum(axis=0).ravel()
        kept = np.argsort(frequency, kind="stable")[skip:]
        _, band = np.unique(np.log(frequency[kept]) // math.log(_BAND), return_inverse=True)
        counts = np.bincount(band).astype(float)
        return cls(
            power=np.bincount(band, dctn(scores, norm="ortho").ravel()[kept] ** 2).astype(float)
            + 1e-300,
            counts=counts,
            frequency=np.bincount(band, frequency[kept]) / counts,
            roughness=np.bincount(band, roughness[kept]) / counts,
        )

    def log_likelihoods(self, shapes: Floats) -> Floats:
        """Whittle's likelihood of each row of `shapes`, at its best scale."""
        misfit = self.counts.sum() * np.log((self.power / shapes).sum(axis=1))
        return -(misfit + np.log(shapes) @ self.counts) / 2

    def log_evidence(self, shapes: Floats) -> float:
        """The log of the mean likelihood of the shapes."""
        return float(logsumexp(self.log_likelihoods(shapes))) - math.log(len(shapes))

    def likeliest(self, shapes: Floats) -> Floats:
        return shapes[self.log_likelihoods(shapes).argmax()]

    def within(self, bands: Bools) -> "Spectrum":
        return Spectrum(
            self.power[bands], self.counts[bands], self.frequency[bands], self.roughness[bands]
        )


def _on_floor(shapes: Floats) -> Floats:
    """Each shape at each height, plus independent noise."""
    shapes = shapes / shapes.max(axis=1, keepdims=True)
    return 1 + np.multiply.outer(_HEIGHTS, shapes).reshape(-1, shapes.shape[1])


def _curves(spectrum: Spectrum, uneven: bool) -> Floats:
    """Spectra of curves in independent noise: level and then falling steeply, or a wave's peak.

    On unevenly spaced values, both may have the longer tails that a random walk adds.
    """
    frequency = spectrum.frequency
    over_corner = frequency / np.geomspace(frequency[0] / 2, frequency[-1] / 2, 16)[:, None]
    over_peak = frequency / frequency[frequency <= 0.6 * frequency[-1]][:, None]
    cliffs = 1 / (1 + over_corner**12)
    shapes = [cliffs, 1 / (1 + over_corner**6), 1 / (1 + 100 * (over_peak**2 - 1) ** 2)]
    if uneven:
        shapes += [cliffs + 0.05 / (1 + over_corner**2), 1 / (1 + 100 * (over_peak - 1) ** 2)]
    return _on_floor(np.vstack(shapes))


def _white(spectrum: Spectrum) -> Floats:
    return np.ones((1, len(spectrum.power)))


def _matern(spectrum: Spectrum, orders: Sequence[float]) -> Floats:
    """Spectra of Matérn noise on a grid. Order 1 in one variable is AR(1)."""
    roughness = spectrum.roughness
    corners = np.geomspace(roughness[0] / 4, 40, 24)[:, None]
    return np.vstack([(corners + roughness) ** -order for order in orders])


def _correlated(spectrum: Spectrum) -> Floats:
    """Matérn spectra, and those of AR(1) noise that has been averaged within the cells."""
    averaged = _matern(spectrum, orders=(1,)) * (1 - spectrum.roughness.clip(max=4) / 6)
    return np.vstack([_matern(spectrum, orders=(0.5, 1, 1.25, 1.5, 2)), averaged])


def _is_correlated_above(frequency: float, series: Floats) -> bool:
    """Whether what a series holds above a frequency is correlated, and more than a trace."""
    # The taper stops a strong wave from leaking upwards, and halves the independent coefficients.
    spectrum = Spectrum.of(series * np.hanning(len(series)), skip=1)
    floor = spectrum.within(spectrum.frequency > frequency)
    if floor.power.sum() < 1e-4 * spectrum.power.sum():
        return False
    return floor.log_evidence(_correlated(floor)) > floor.log_evidence(_white(floor)) + 2 * _CLEAR


def _pattern_power(
    grid: Floats, spectrum: Spectrum, shape: Floats, pure_error: float
) -> tuple[float, float]:
    """The pattern's power in the median cell and on average, over that of independent noise.

    The pattern is what Wiener's filter for `shape` passes, less the frequencies next to the fit's
    own, at which a feature that the fit missed leaves ripples over the whole range.
    """
    from scipy.fft import dctn, idctn

    frequency = np.linalg.norm(_angles(grid.shape), axis=0)
    beyond = (frequency / (2.5 * spectrum.frequency[0])) ** 6
    gain = np.interp(frequency, spectrum.frequency, 1 - shape.min() / shape) * beyond / (1 + beyond)
    coefficients = dctn(grid, norm="ortho")
    floor = min(np.mean(coefficients[frequency > np.median(frequency)] ** 2), pure_error)
    power = idctn(coefficients * gain, norm="ortho") ** 2
    noise = max(floor * np.mean(gain**2), 1e-20 * power.mean(), 1e-300)
    return float(np.median(power) / SQUARED_NORMAL_MEDIAN / noise), float(power.mean() / noise)
