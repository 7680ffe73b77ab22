"""The Box–Cox normal and t distributions (Cole and Green 1992; Rigby and Stasinopoulos 2006).

z = ((y/mu)^nu − 1)/(nu·sigma) is normal, or t with tau df, cut off where y would be negative.

Put w = log(y/mu)/sigma and λ = nu·sigma. Then z = (exp(λw) − 1)/λ, so log(y) has a location and a
scale, and the shapes λ and tau. The functions of w here are those of that standard form.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, digamma, exprel, ndtr, ndtri, roots_legendre, stdtr, stdtrit

from nlreg.families.distributional import ByQuantiles
from nlreg.records import Floats

# The moments leave out this share at each end, as with a negative power they are often infinite.
_TRIMMED = 1e-4
_NODES = 24


class Normal:
    """The distribution of z before it is cut off."""

    def logpdf(self, z: Floats) -> Floats:
        return -(z * z + math.log(2 * math.pi)) / 2

    def cdf(self, z: Floats) -> Floats:
        return ndtr(z)

    def ppf(self, q: Floats) -> Floats:
        return ndtri(q)

    def fall(self, z: Floats) -> Floats:
        """Minus the slope of the log-density."""
        return z

    def own_scores(self, z: Floats, limit: Floats) -> list[Floats]:
        """The scores by the logs of its own parameters, given that z is below `limit`."""
        return []


@dataclass(frozen=True)
class Student(Normal):
    tau: Floats

    def logpdf(self, z: Floats) -> Floats:
        tau = self.tau
        return -(tau + 1) / 2 * np.log1p(z * z / tau) - (np.log(tau) / 2 + betaln(0.5, tau / 2))

    def cdf(self, z: Floats) -> Floats:
        return stdtr(self.tau, z)

    def ppf(self, q: Floats) -> Floats:
        return stdtrit(self.tau, q)

    def fall(self, z: Floats) -> Floats:
        return (self.tau + 1) * z / (self.tau + z * z)

    def own_scores(self, z: Floats, limit: Floats) -> list[Floats]:
        tau, step = self.tau, 1e-4
        constant = tau * (digamma((tau + 1) / 2) - digamma(tau / 2)) - 1
        above, below = (np.log1p(-stdtr(tau * math.exp(by), -limit)) for by in (step, -step))
        uncut = (constant + z * self.fall(z) - tau * np.log1p(z * z / tau)) / 2
        return [uncut - (above - below) / (2 * step)]


def _limit(power: Floats) -> Floats:
    """How far from zero z is cut off."""
    return 1 / np.maximum(np.abs(power), 1e-30)


def _z(w: Floats, power: Floats) -> Floats:
    return w * exprel(np.minimum(power * w, 150))


def uncut_log_density(w: Floats, power: Floats, base: Normal) -> Floats:
    return base.logpdf(_z(w, power)) + power * w


def standard_scores(w: Floats, power: Floats, base: Normal) -> Floats:
    """By the location (in scales), the log of the scale, λ, and any parameter of the `base`."""
    z, x, limit = _z(w, power), power * w, _limit(power)
    fall, stretch, small = base.fall(z), 1 + power * z, np.abs(x) < 1e-4
    z_by_power = np.where(
        small, w * w * (1 / 2 + x / 3), (w * stretch - z) * limit * np.sign(power)
    )
    cut = np.sign(power) * limit**2 * np.exp(base.logpdf(limit)) / base.cdf(limit)
    by_location = fall * stretch - power
    by_power = w - fall * z_by_power + cut
    return np.array([by_location, w * by_location - 1, by_power, *base.own_scores(z, limit)])


@dataclass(frozen=True)
class BoxCox(ByQuantiles):
    mu: Floats
    sigma: Floats
    nu: Floats
    base: Normal

    @property
    def power(self) -> Floats:
        return self.nu * self.sigma

    def standard(self, y: Floats) -> Floats:
        return np.log(y / self.mu) / self.sigma

    def logpdf(self, y: Floats) -> Floats:
        uncut = uncut_log_density(self.standard(y), self.power, self.base)
        return uncut - np.log(y * self.sigma * self.base.cdf(_limit(self.power)))

    def _tail(self, y: Floats, side: int) -> Floats:
        """The probability below y if `side` is 1, and above it if it is −1."""
        z = _z(self.standard(np.where(y <= 0, 1.0, y)), self.power)
        cut = self.base.cdf(-_limit(self.power))
        tail = (self.base.cdf(side * z) - np.where(side * self.power > 0, cut, 0)) / (1 - cut)
        return np.where(y <= 0, (1 - side) / 2, tail.clip(0, 1))

    def cdf(self, y: Floats) -> Floats:
        return self._tail(y, 1)

    def sf(self, y: Floats) -> Floats:
        return self._tail(y, -1)

    def _standard_ppf(self, q: Floats | float) -> Floats:
        cut = self.base.cdf(-_limit(self.power))
        z = self.base.ppf(q * (1 - cut) + np.where(self.power > 0, cut, 0))
        power = np.where(self.power == 0, 1e-100, self.power)
        return np.log1p(np.maximum(power * z, 1e-16 - 1)) / power

    def ppf(self, q: Floats | float) -> Floats:
        return self.mu * np.exp(self.sigma * self._standard_ppf(q))

    def _moment(self, order: int) -> Floats:
        """By Gauss–Legendre quadrature in asinh(w)."""
        low, high = (np.arcsinh(self._standard_ppf(q)) for q in (_TRIMMED, 1 - _TRIMMED))
        nodes, weights = roots_legendre(_NODES)
        angles = low + (high - low) * (nodes[:, None] + 1) / 2
        w = np.sinh(angles)
        masses = np.cosh(angles) * np.exp(uncut_log_density(w, self.power, self.base))
        sums = weights @ (masses * np.exp(order * self.sigma * w))
        return self.mu**order * sums / (weights @ masses)

    def mean(self) -> Floats:
        return self._moment(1)

    def var(self) -> Floats:
        return self._moment(2) - self._moment(1) ** 2
