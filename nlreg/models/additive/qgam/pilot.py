"""The Gaussian fit that precedes a quantile's, and the bandwidth of the loss that it suggests."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from nlreg.errors import DataError, collected_warnings
from nlreg.families import GAUSSIAN, Family, GaussianLocationScale, Response
from nlreg.families.elf import Elf
from nlreg.formula.sample import Sample
from nlreg.models.additive.basis_growth import fit_growing
from nlreg.models.additive.engine.smoothness import REML
from nlreg.models.additive.linear_predictor import linear_predictors
from nlreg.models.additive.options import CovarianceOptions
from nlreg.models.base.call import Call
from nlreg.records import Bools, Floats
from nlreg.terms.smooth.space import Request

# The density of the residuals is fitted to at most so many of their quantiles.
_MOST_POINTS = 2000
# The density is flat at its mode, where the bandwidth would be infinite. It is taken this far off.
_FROM_MODE = 0.05
# At the asymptotically best bandwidth the bias is near half a standard error where the noise is
# unequal or heavy-tailed, and bands cover too little. This share of it halves the bias.
_NARROWING = 0.7
# Tied responses make the density a spike, and the bandwidth zero. It is at least this many mean
# absolute residuals times (d / n)^⅓; normal noise gives 0.6 at the 0.9 quantile.
_LEAST_BANDWIDTH = 0.15
# A value that this share of the rows have is a point mass.
_MASS = 0.02
# Where responses are tied their fitted spread falls to zero, and they would have all the weight.
_LEAST_SPREAD = 0.02


def weighted_quantile(x: Floats, weights: Floats, q: Floats | float) -> Floats:
    """The least value at or below which a share `q` of the weight lies."""
    if np.ptp(weights) == 0:
        return np.asarray(np.sort(x)[np.multiply(q, len(x)).astype(int)])
    return np.asarray(np.quantile(x, q, weights=weights, method="inverted_cdf"))


def in_point_mass(y: Floats) -> Bools:
    _, value, counts = np.unique(y, return_inverse=True, return_counts=True)
    return counts[value] > max(_MASS * len(y), 3)


def _tame_range(y: Floats, weights: Floats) -> tuple[float, float]:
    """One wild response would carry a Gaussian fit with it, though it hardly moves a quantile."""
    low, high = weighted_quantile(y, weights, np.array([0.05, 0.95]))
    reach = 3 * (high - low) or math.inf
    return low - reach, high + reach


def responding(sample: Sample, respond: Callable[[Sample, Family], Response]) -> Sample:
    """The sample, whose other rows, if it has any, get their response by this function."""
    if sample.whole is None:
        return sample
    return replace(sample, all_rows=replace(sample.whole, respond=respond))


@dataclass(frozen=True)
class SinhArcsinh:
    """Jones and Pewsey's (2009) distribution: sinh(δ · asinh((x − μ) / σ) − ε) is normal."""

    mu: float
    sigma: float
    epsilon: float
    delta: float

    @classmethod
    def fitted_to(cls, x: Floats) -> "SinhArcsinh":
        """By maximum likelihood, within bounds that keep it from closing in on tied values."""
        centre = np.median(x)
        unit = float(np.mean(np.abs(x - centre))) or 1.0
        bounds = [(None, None), (-7, 3), (-3, 3), (-2, 1.5)]
        options = {"ftol": 1e-14, "gtol": 1e-8}
        arguments = ((x - centre) / unit,)
        mu, log_sigma, epsilon, log_delta = minimize(
            _misfit, np.zeros(4), arguments, "L-BFGS-B", True, bounds=bounds, options=options
        ).x
        return cls(centre + unit * mu, unit * math.exp(log_sigma), epsilon, math.exp(log_delta))

    def at_scores(self, scores: Floats) -> tuple[Floats, Floats]:
        """The density, and the slope of its logarithm, at the quantiles of these normal scores."""
        z = np.sinh((np.arcsinh(scores) + self.epsilon) / self.delta)
        cosh, root = np.hypot(1, scores), np.hypot(1, z)
        density = self.delta * cosh / root * np.exp(-(scores**2) / 2) / math.sqrt(2 * math.pi)
        slope = self.delta * (scores / cosh - scores * cosh) / root - z / root**2
        return density / self.sigma, slope / self.sigma

    @property
    def share_below_mode(self) -> float:
        scores = np.linspace(-3, 3, 601)
        return float(np.interp(0, -self.at_scores(scores)[1].clip(-1e9, 1e9), ndtr(scores)))


def _misfit(parameters: Floats, x: Floats) -> tuple[float, Floats]:
    """Minus the mean log-density, and its gradient by μ, log σ, ε and log δ."""
    mu, log_sigma, epsilon, log_delta = parameters
    sigma, delta = math.exp(log_sigma), math.exp(log_delta)
    z = (x - mu) / sigma
    stretched, root = delta * np.arcsinh(z), np.hypot(1, z)
    sinh, cosh = np.sinh(stretched - epsilon), np.cosh(stretched - epsilon)
    value = np.mean(sinh**2 / 2 + np.log(root / cosh)) + log_sigma - log_delta
    by_angle = sinh * cosh - sinh / cosh
    by_z = by_angle * delta / root + z / root**2
    gradient = [-by_z / sigma, 1 - by_z * z, -by_angle, by_angle * stretched - 1]
    return float(value), np.mean(gradient, axis=1)


@dataclass(frozen=True)
class Pilot:
    """The response is `mean` + `spread` × `residuals`, and the spreads average one.

    `deviation` is the mean standard deviation, and `edf` and `bases` are those of the mean. `rows`
    is Kish's effective number. `respond` gives the loss its response in any other rows.
    """

    y: Floats
    weights: Floats
    mean: Floats
    spread: Floats
    deviation: float
    edf: float
    bases: list[Request]
    rows: float
    respond: Callable[[Sample, Family], Response]

    @cached_property
    def residuals(self) -> Floats:
        return (self.y - self.mean) / self.spread

    @cached_property
    def _tamed(self) -> Floats:
        return (self.y.clip(*_tame_range(self.y, self.weights)) - self.mean) / self.spread

    @cached_property
    def distribution(self) -> SinhArcsinh:
        count = min(len(self.y), _MOST_POINTS)
        shares = (np.arange(count) + 0.5) / count
        return SinhArcsinh.fitted_to(weighted_quantile(self._tamed, self.weights, shares))

    def best_bandwidth(self, qu: float) -> float:
        """A share of {9 d f / (n π⁴ f′²)}^⅓, which minimises the asymptotic mean squared error."""
        mode = self.distribution.share_below_mode
        if abs(qu - mode) < _FROM_MODE:
            sides = [mode - _FROM_MODE, mode + _FROM_MODE]
            qu = min((each for each in sides if 0 < each < 1), key=lambda each: abs(each - qu))
        density, slope = self.distribution.at_scores(ndtri(qu))
        rate = np.cbrt(max(self.edf, 1) / self.rows)
        best = _NARROWING * min(
            rate * np.cbrt(9 / (math.pi**4 * density * slope**2)), self.deviation
        )
        least = _LEAST_BANDWIDTH * rate * np.average(np.abs(self._tamed), weights=self.weights)
        return float(max(best, least))

    def bandwidth_for_error(self, err: float) -> float:
        """The one at which, under normal noise, the share below the fit is off by at most `err`."""
        return err * math.sqrt(2 * math.pi) * self.deviation / (2 * math.log(2))


def fit_pilot(call: Call, sample: Sample, response: Response, select: bool) -> Pilot:
    """A second formula is that of the standard deviation."""
    n, weight, squares = _weight_sums(sample)
    unit = weight / n
    y, weights = response.y, response.weights / unit
    label = sample.design.response_label or ""
    if not np.ptp(y):
        raise DataError(f"The response {label} is constant, so all its quantiles are {y[0]:g}.")
    family: Family = GaussianLocationScale() if sample.design.sides else GAUSSIAN
    plain = replace(call, options=CovarianceOptions(), source=None)
    low, high = _tame_range(y, weights)

    def tamed_in(batch: Sample, family: Family) -> Response:
        return Response(family, np.asarray(batch.y).clip(low, high), batch.weights / unit)

    with collected_warnings():  # a rough fit will do
        tamed, rows = family.read(y.clip(low, high), weights, label), responding(sample, tamed_in)
        solution, means, bases = fit_growing(plain, rows, tamed, REML, select, start=())
    predictors, family, least = linear_predictors(solution, sample.design, {}), solution.family, 0.0
    edf = float(solution.estimate.edf[: solution.predictors[0].size].sum())
    if sample.design.sides:
        mean, deviations = means.T
        least = _LEAST_SPREAD * float(np.average(deviations, weights=weights))
        deviations = np.maximum(deviations, least)
    else:
        mean, deviations = means, np.full(len(y), np.sqrt(solution.pearson / max(len(y) - edf, 1)))
    deviation = float(np.average(deviations, weights=weights))
    if not deviation > 1e-7 * np.std(tamed.y):
        raise DataError(
            f"The terms fit {label} exactly, so all its quantiles are its mean. Use gam() or lm()."
        )
    bases = bases[: len(solution.predictors[0].calls)]

    def respond(batch: Sample, loss: Family) -> Response:
        """Scoring starts from the sample's fit, so these rows need no start but their response."""
        own, spread = np.asarray(batch.y), np.ones(batch.n)
        if len(predictors) > 1:
            links = np.column_stack([each.link(batch.scope) for each in predictors])
            spread = np.maximum(family.mean(links)[:, 1], least) / deviation
        return Response(loss, Elf.rows(own, spread, own), batch.weights / unit)

    return Pilot(
        y,
        weights,
        mean,
        deviations / deviation,
        deviation,
        edf,
        bases,
        weight**2 / squares,
        respond,
    )


def _weight_sums(sample: Sample) -> tuple[int, float, float]:
    """The number of all the rows, and the sums of their weights and of the squares of those."""

    def sums(rows: Sample) -> tuple[int, float, float]:
        return rows.n, float(rows.weights.sum()), float(rows.weights @ rows.weights)

    if sample.whole is None:
        return sums(sample)
    return sample.whole.reduce(lambda batch: sums(batch.sample), predictors=())
