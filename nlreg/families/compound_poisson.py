"""The Tweedie distribution for 1 < p < 2: a Poisson number of gamma variables, summed.

With the mean μ and the variance φμ^p, that number has the mean μ^(2−p) / (φ(2−p)), and each
variable has the shape α = (2−p)/(p−1) and the scale φ(p−1)μ^(p−1).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammainc, gammaincc, gammaincinv, gammaln

from nlreg.numerics.jit import kernel
from nlreg.records import Floats

# Where φy^(p−2) is below this, the saddlepoint expansion is as exact as the series.
_SADDLEPOINT = 2e-3
_MOST_STEPS = 100


def half_deviance(y: Floats, mean: Floats, p: float) -> Floats:
    """Half the unit deviance, in a form that keeps its digits where y is near the mean."""
    ratio = y / mean
    with np.errstate(divide="ignore"):
        rise = np.expm1((2 - p) * np.log(ratio))
    return mean ** (2 - p) * ((ratio - 1 - rise) / (p - 1) - rise / (2 - p))


def _reach(count: Floats) -> Floats:
    """How far from its mean a Poisson variable has any probability that matters."""
    return 8 * np.sqrt(count) + 8


def _saturated(log_spread: Floats, p: float) -> Floats:
    """log(y f(y)) where the mean is y itself, which depends on y and φ only through φy^(p−2).

    The rows of the result are that, its derivative by `log_spread`, and its derivative by p.
    """
    # Near p = 1 the density has a mode for each count, until those are too many to tell apart.
    is_small = log_spread < math.log(min(_SADDLEPOINT, (p - 1) / 2))
    if not is_small.any():
        return _by_series(log_spread, p)
    found = np.empty((3, len(log_spread)))
    found[:, is_small] = _by_saddlepoint(log_spread[is_small], p)
    found[:, ~is_small] = _by_series(log_spread[~is_small], p)
    return found


def _by_saddlepoint(log_spread: Floats, p: float) -> Floats:
    """With the first two corrections."""
    spread, outer, inner = np.exp(log_spread), p * (p - 3), (p - 1) * (p - 2)
    first, second = outer * spread / 24, -outer * inner * spread**2 / 48
    value = first + second - (log_spread + math.log(2 * math.pi)) / 2
    by_p = (2 * p - 3) * spread / 24 * (1 - (outer + inner) * spread / 2)
    return np.array([value, first + 2 * second - 0.5, by_p])


def _by_series(log_spread: Floats, p: float) -> Floats:
    """Over the number j of gamma variables (Dunn and Smyth 2005)."""
    shape, log_counts = (2 - p) / (p - 1), -log_spread - math.log(2 - p)
    counts = np.exp(log_counts)
    most = counts.max(initial=1)
    j = np.arange(1, most + _reach(most) + 2)
    terms = j * shape * math.log(shape) - gammaln(j + 1) - gammaln(j * shape)
    slopes = j * (math.log(shape) + 1 - digamma(j * shape))
    bends, rates = np.exp(np.diff(terms, 2)), (1 + shape) * log_counts
    log_sums, mean_j, mean_slopes = _sums(counts, rates, terms, bends, slopes)
    by_log_count = (1 + shape) * (mean_j - counts)
    by_shape = mean_j * log_counts + mean_slopes - counts
    by_p = by_log_count / (2 - p) - by_shape / (p - 1) ** 2
    return np.array([log_sums - (1 + shape) * counts, -by_log_count, by_p])


@kernel(allocates=True)
def _sums(counts: Floats, rates: Floats, terms: Floats, bends: Floats, slopes: Floats) -> Floats:
    """log Σ exp(j·rate + terms[j − 1]), and the means of j and of slopes[j − 1] with those weights.

    The sum goes both ways from its largest term, at j = count. Each ratio of neighbouring terms is
    the last one times an entry of `bends`.
    """
    sums = np.empty((3, len(counts)))
    for row in range(len(counts)):
        top, rate = int(counts[row] - 0.5) if counts[row] > 1 else 0, rates[row]
        total, positions, sloped = 1.0, float(top), slopes[top]
        for way in (1, -1):
            at = top + way
            if at < 0:
                break
            term = ratio = math.exp(way * rate + terms[at] - terms[top])
            while True:
                total += term
                positions += term * at
                sloped += term * slopes[at]
                if term < 1e-16 or at == 0 or at > len(bends):
                    break
                ratio *= bends[at - 1]
                term *= ratio
                at += way
        sums[0, row] = math.log(total) + (top + 1) * rate + terms[top]
        sums[1, row], sums[2, row] = positions / total + 1, sloped / total
    return sums


@dataclass(frozen=True)
class CompoundPoisson:
    """A distribution for each row, with those methods of scipy's that a family needs."""

    mu: Floats
    p: float
    phi: Floats | float

    @property
    def _count(self) -> Floats:
        return self.mu ** (2 - self.p) / (self.phi * (2 - self.p))

    @property
    def _shape(self) -> float:
        return (2 - self.p) / (self.p - 1)

    @property
    def _scale(self) -> Floats:
        return self.phi * (self.p - 1) * self.mu ** (self.p - 1)

    def logpdf(self, y: Floats) -> Floats:
        """The log density or, at zero, the log probability."""
        y, log_phi, _ = np.broadcast_arrays(y, np.log(self.phi), self.mu)
        found, positive = -half_deviance(y, self.mu, self.p) / self.phi, y > 0
        log_y = np.log(y[positive])
        found[positive] += _saturated(log_phi[positive] + (self.p - 2) * log_y, self.p)[0] - log_y
        return found

    def scores(self, y: Floats) -> tuple[Floats, Floats]:
        """The derivatives of `logpdf` by log φ and by p."""
        p, ratio, log_mu, positive = self.p, y / self.mu, np.log(self.mu), y > 0
        log_ratio = np.log(ratio, out=np.zeros(len(y)), where=positive)
        rise = np.where(positive, np.expm1((2 - p) * log_ratio), -1)
        size = np.exp((2 - p) * log_mu) / self.phi
        upper, lower = (ratio - 1 - rise) / (p - 1), rise / (2 - p)
        by_phi = size * (upper - lower)
        moved = log_ratio * (1 + rise) / ((p - 1) * (2 - p))
        by_p = by_phi * log_mu + size * (upper / (p - 1) + lower / (2 - p) - moved)
        log_y = log_ratio + log_mu
        _, by_spread, own = _saturated((np.log(self.phi) + (p - 2) * log_y)[positive], p)
        by_phi[positive] += by_spread
        by_p[positive] += own + by_spread * log_y[positive]
        return by_phi, by_p

    def tails(self, y: Floats) -> tuple[Floats, Floats, Floats]:
        """P(Y < y), P(Y = y) and P(Y > y)."""
        y, count = np.broadcast_arrays(y, self._count)
        zero = np.exp(-count)
        below, above = _positive_tails(np.maximum(y, 0) / self._scale, count, self._shape)
        return below + zero * (y > 0), zero * (y == 0), above + zero * (y < 0)

    def cdf(self, y: Floats) -> Floats:
        less, equal, _ = self.tails(y)
        return np.minimum(less + equal, 1)

    def sf(self, y: Floats) -> Floats:
        return self.tails(y)[2]

    def ppf(self, q: Floats | float) -> Floats:
        q, count = np.broadcast_arrays(q, self._count)
        zero = np.exp(-count)
        found = np.select([q <= zero, q == 1], [0.0, np.inf], np.nan)
        inside = (zero < q) & (q < 1) & np.isfinite(count)
        found[inside] = _positive_quantiles(q[inside], count[inside], self.p)
        return found * self._scale

    def rvs(self, size: int | tuple[int, ...], random_state: np.random.Generator) -> Floats:
        # numpy draws no count near 2⁶³, and the noise in one of 10¹⁸ is a billionth of it.
        drawable = np.minimum(self._count, 1e18)
        counts = random_state.poisson(drawable, size) + (self._count - drawable)
        return random_state.gamma(counts * self._shape) * self._scale


@np.errstate(all="ignore")
def _positive_tails(x: Floats, count: Floats, shape: float) -> tuple[Floats, Floats]:
    """P(0 < X ≤ x) and P(X > x), where the gamma variables have the scale one.

    The tail away from the mean is summed over the counts that could give x. Where those are many,
    the terms are so smooth that a sample of them, evenly spaced, has the same mean.
    """
    centre = count ** (1 / (1 + shape)) * (x / shape) ** (shape / (1 + shape))
    reach = _reach(centre)
    first = np.maximum(np.floor(centre - reach), 1)
    stride = np.where(first > 1, np.maximum(np.sqrt(centre / (1 + shape)) // 1.3, 1), 1)
    lengths = np.nan_to_num((reach + np.minimum(reach, centre)) / stride, nan=0)
    is_upper, tail = x > count * shape, np.where(np.isnan(centre), np.nan, 0.0)
    for side, gamma_tail in ((is_upper, gammaincc), (~is_upper & (x > 0), gammainc)):
        for position in range(math.ceil(lengths[side].max(initial=0))):
            at = side & (position < lengths)
            j, mean = first[at] + position * stride[at], count[at]
            chance = np.exp(j * np.log(mean) - mean - gammaln(j + 1))
            tail[at] += stride[at] * chance * gamma_tail(j * shape, x[at])
    rest = np.maximum(-np.expm1(-count) - tail, 0)
    return np.where(is_upper, rest, tail), np.where(is_upper, tail, rest)


@np.errstate(all="ignore")
def _positive_quantiles(q: Floats, count: Floats, p: float) -> Floats:
    """Quantiles above the atom at zero, where the gamma variables have the scale one.

    Newton's method matches the log odds of the two tails as a function of log x, and bisects if it
    leaves its bracket. It starts from the gamma with the moments of the positive part.
    """
    shape, positive, wanted = (2 - p) / (p - 1), -np.expm1(-count), q - np.exp(-count)
    mean = count * shape / positive
    scale = 1 + shape - mean * np.exp(-count)
    least = math.log(np.finfo(float).tiny)
    logs = np.log(scale * gammaincinv(mean / scale, np.minimum(wanted / positive, 1 - 1e-15)))
    logs, odds = np.maximum(logs, least), np.log(wanted / (1 - q))
    low, high = np.full(len(q), least), np.log(2 * mean + 100 * (1 + shape))
    at = np.arange(len(q))
    for _ in range(_MOST_STEPS):
        now, x, mu = logs[at], np.exp(logs[at]), count[at] * shape
        below, above = _positive_tails(x, count[at], shape)
        density = np.exp(CompoundPoisson(mu, p, mu ** (1 - p) / (p - 1)).logpdf(x) + now)
        excess = np.log(below / above) - odds[at]
        low[at], high[at] = np.where(excess < 0, [now, high[at]], [low[at], now])
        newton = now - excess / (density / below + density / above)
        is_inside = (low[at] <= newton) & (newton <= high[at])
        logs[at] = np.where(is_inside, newton, (low[at] + high[at]) / 2)
        # One more of Newton's steps has squared the error.
        at = at[~(is_inside & (np.abs(excess) < 1e-5)) & (high[at] - low[at] > 1e-12)]
        if not len(at):
            break
    return np.exp(logs)
