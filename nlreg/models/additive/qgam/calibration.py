"""Fitting one quantile, at the learning rate that makes its posterior covariance the sandwich.

With I the curvature of the loss, S the penalty and Σ the covariance of the loss's gradient, the
posterior covariance is V = (I + S)⁻¹ = V(I + S)V and the sandwich is Ṽ = V(Σ + S)V. They share VSV.
The scale σ minimises the mean over the rows of {ṽ / v + log(v / ṽ)}^½, for the variances v and ṽ
that VIV and VΣV give to the fitted values.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.special import expit, exprel

from nlreg.errors import NlregWarning, collected_warnings
from nlreg.families import Response
from nlreg.families.elf import Elf
from nlreg.formula.sample import Sample
from nlreg.inference.smooth_tests import Noise
from nlreg.models.additive.basis_growth import fit_growing
from nlreg.models.additive.engine.sandwich import Adjusted
from nlreg.models.additive.engine.smoothness import REML
from nlreg.models.additive.linear_predictor import linear_predictors
from nlreg.models.additive.qgam.blocks import Block, Curve, blocks_of, sum_over, sum_over_all_rows
from nlreg.models.additive.qgam.pilot import Pilot, in_point_mass, responding, weighted_quantile
from nlreg.models.additive.solution import Solution
from nlreg.models.base.call import Call
from nlreg.records import Floats, Ints
from nlreg.terms.smooth.space import Request

T = TypeVar("T")

POOLED = "pooled"  # the kind of the default covariance
_MOST_FITS, _MOST_NARROWINGS = 20, 6
# Of the curvature, where the fit passes through nearly all the rows that have any.
_LEAST_LEFT = 0.2
# A row of this leverage, such as a level's only one, has a score of zero whatever its variance.
_ALONE = 0.999
# Of log σ. It moves standard errors by half as much.
_TOLERANCE, _LONGEST_STEP = 0.02, 1.5
# Many rows give a narrow bandwidth, at which Newton's steps overshoot unless they start very near.
# The start is a fit at this share of the standard deviation, if the bandwidth is far narrower.
_WIDE, _FAR_NARROWER = 0.15, 4


@dataclass(frozen=True)
class OneQuantile:
    """A fit by the loss `family`, and the warnings that it gave.

    Sums over its rows are of z = R'x, for the root R of V. In those terms V is the identity.
    """

    sample: Sample
    family: Elf
    response: Response
    solution: Solution
    means: Floats
    bases: list[Request]
    warnings: list[NlregWarning]

    @cached_property
    def curve(self) -> Curve:
        (predictor,) = linear_predictors(self.solution, self.sample.design, omitted={})
        return Curve(self.family, predictor, self.solution.estimate.covariance.root)

    def blocks(self, clusters: Ints | None = None) -> Iterator[Block]:
        """Those of the sample's rows."""
        return blocks_of(self.curve, self.sample.scope, self.response, self.means, clusters)

    def total(self, function: Callable[[Block], T]) -> T:
        """Its sum over all the rows."""
        if self.sample.whole is None:
            return sum_over(function, [self.blocks()])
        return sum_over_all_rows(function, [self.curve], self.sample.whole)

    @cached_property
    def _moments(self) -> "_Moments":
        return _Moments(*self.total(_Moments.of))

    @cached_property
    def _sums(self) -> tuple[Floats, Floats, float]:
        """I, Σ, and the factor by which the rows' leverages raise the fit's sampling variance.

        Few rows lie beyond an extreme quantile, and Σ would rest on them alone. So it is shrunk
        toward what it would be if the sizes of the scores were unrelated to the predictors.

        The fit follows a row of leverage l, whose score therefore changes with its response at only
        1 − l of its curvature (Donoho and Montanari 2016). The rows near the fit have all the
        curvature, so this matters long after the mean leverage is small.
        """
        of, edf = self._moments, self.solution.estimate.edf.sum()
        trust = min(of.sizes**2 / of.scores_squared / max(edf, 1) ** 2, 1)
        typical = of.scores_squared / of.rates_squared

        def sums(block: Block) -> tuple[Floats, Floats, float, float]:
            (scores, curvatures), spread, z = block.derivatives, block.y[:, 1], block.z
            shares, leverages = curvatures * spread, curvatures * np.vecdot(z, z)
            own = np.where(leverages < _ALONE, trust, 0)
            squares = own * scores**2 + (1 - own) * typical * (block.weights / spread) ** 2
            return z.T * curvatures @ z, z.T * squares @ z, shares @ leverages, shares.sum()

        curvature, meat, followed, whole = self.total(sums)
        left = 1 - followed / whole
        factor = max((1 - np.trace(curvature) / of.rows) / max(left, _LEAST_LEFT) ** 2, 1)
        return curvature, meat, float(factor)

    @cached_property
    def penalty(self) -> Floats:
        """S."""
        shares, vectors = np.linalg.eigh(self._sums[0])
        return vectors * (1 - shares).clip(0) @ vectors.T

    def calibration_step(self) -> float:
        """The Gauss–Newton step in log σ. It is a mean over rows, for which a sample will do."""
        curvature, meat, _ = self._sums
        gradient = bend = 0.0
        for block in self.blocks():
            z = block.z
            posterior, wanted = np.vecdot(z @ curvature, z), np.vecdot(z @ meat, z)
            used = (wanted > 0) & (posterior > 0)
            gaps = np.log(posterior[used] / wanted[used])
            weights = block.weights[used] * exprel(-gaps)
            weights /= np.sqrt(np.exp(-gaps) + gaps)
            gradient += weights @ gaps
            bend += weights.sum()
        return float(np.clip(-gradient / bend, -_LONGEST_STEP, _LONGEST_STEP)) if bend else 0.0

    @property
    def is_biased(self) -> bool:
        """Whether rounding the loss has plainly moved the share of the rows below the fit, and by
        more than half a standard error."""
        of, qu = self._moments, self.family.qu
        error = math.sqrt(qu * (1 - qu) * self.solution.estimate.edf.sum() * of.weights_squared)

        def is_large(total: float, squares: float) -> bool:
            return abs(total) > max(3 * math.sqrt(squares), error / 2)

        if not is_large(of.gaps, of.gaps_squared):
            return False
        # All the rows of a point mass lie on one side of the fit, however near to it that is.
        y = self.response.y[:, 0]
        masses = np.unique(y[in_point_mass(y)])

        def of_others(block: Block) -> tuple[float, float]:
            gaps = _gaps(block)[~np.isin(block.y[:, 0], masses)]
            return gaps.sum(), float(gaps @ gaps)

        return not len(masses) or is_large(*self.total(of_others))

    def with_sandwich(self) -> "OneQuantile":
        """One σ makes V right on average. Where the noise is unequal, only Ṽ is right throughout.

        Local regression has a covariance of another form, and keeps it.
        """
        solution, (_, meat, factor) = self.solution, self._sums
        estimate, adjusted, meat = solution.estimate, solution.adjusted, factor * meat
        if adjusted is None and estimate.response is None:
            root, noise = estimate.covariance.root, None
            if solution.smoothness is not None:
                dense = solution.smoothness.products.dense
                own = root[estimate.kept[:dense]] @ matrix_power(meat, 0.5)
                noise = Noise(own, np.zeros((dense, dense)))
            whole = root @ matrix_power(meat + self.penalty, 0.5)
            adjusted = Adjusted(POOLED, replace(estimate.covariance, root=whole), noise)
        elif adjusted is not None and adjusted.kind in ("HC0", "HC1"):
            covariance, noise, rise = adjusted.covariance, adjusted.noise, math.sqrt(factor)
            adjusted = replace(
                adjusted,
                covariance=replace(covariance, root=rise * covariance.root),
                noise=noise and replace(noise, root=rise * noise.root),
            )
        return replace(self, solution=replace(solution, adjusted=adjusted))


def _gaps(block: Block) -> Floats:
    """How far rounding the loss moves each row's weight from one side of the fit to the other."""
    distances = (block.y[:, 0] - block.means) / (block.curve.family.bandwidth * block.y[:, 1])
    return block.weights * ((distances > 0) - expit(distances))


class _Moments(NamedTuple):
    """Sums over the rows. `sizes` are those of the scores, and a rate is a weight over a spread."""

    rows: int
    sizes: float
    scores_squared: float
    rates_squared: float
    weights_squared: float
    gaps: float
    gaps_squared: float

    @classmethod
    def of(cls, block: Block) -> "_Moments":
        scores, weights, gaps = block.derivatives[0], block.weights, _gaps(block)
        rates = weights / block.y[:, 1]
        return cls(
            len(gaps),
            np.abs(scores).sum(),
            float(scores @ scores),
            float(rates @ rates),
            float(weights @ weights),
            gaps.sum(),
            float(gaps @ gaps),
        )


def matrix_power(matrix: Floats, power: float) -> Floats:
    """Of a symmetric matrix, on the directions in which it is more than rounding error."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-14 * values.max(initial=0)
    return vectors[:, kept] * values[kept] ** power @ vectors[:, kept].T


def fit_quantile(
    call: Call, sample: Sample, pilot: Pilot, qu: float, lsig: float | None, err: float | None
) -> OneQuantile:
    """`sample` has the quantile's formula alone.

    The bandwidth suits the pilot's residuals as a whole. Where the noise is very unequal or skewed
    it can be too wide for the rows near the quantile, and is then halved until it is not.
    """
    sample = responding(sample, pilot.respond)
    bandwidth = pilot.best_bandwidth(qu) if err is None else pilot.bandwidth_for_error(err)
    start = pilot.mean + pilot.spread * weighted_quantile(pilot.residuals, pilot.weights, qu)

    def fit_by(family: Elf, start: Floats, bases: list[Request]) -> OneQuantile:
        response = Response(family, Elf.rows(pilot.y, pilot.spread, start), pilot.weights)
        with collected_warnings() as warnings:
            found = fit_growing(call, sample, response, REML, call.options.select, bases)
        return OneQuantile(sample, family, response, *found, warnings)

    def refit(fit: OneQuantile, **changes: Any) -> OneQuantile:
        return fit_by(replace(fit.family, **changes), fit.means, fit.bases)

    family = Elf(qu=qu, bandwidth=bandwidth)
    rows = Elf.rows(pilot.y, pilot.spread, start)
    scores, curvatures = family.derivatives(rows, start, pilot.weights)
    # For a constant, the two covariances agree at the first of these.
    scale = scores @ scores / curvatures.sum() if lsig is None else math.exp(lsig)
    family, wide = replace(family, scale=scale), _WIDE * pilot.deviation
    if _FAR_NARROWER * bandwidth < wide:
        start = fit_by(replace(family, bandwidth=wide), start, pilot.bases).means
    fit = fit_by(family, start, pilot.bases)
    for _ in range(_MOST_NARROWINGS):
        if err is not None or not fit.is_biased:
            break
        fit = refit(fit, bandwidth=fit.family.bandwidth / 2)
    return _calibrated(fit, refit) if lsig is None else fit


def _calibrated(fit: OneQuantile, refit: Callable[..., OneQuantile]) -> OneQuantile:
    low, high = -math.inf, math.inf
    for _ in range(_MOST_FITS):
        now, step = math.log(fit.family.scale), fit.calibration_step()
        low, high = (now, high) if step > 0 else (low, now)
        # The step can jump across zero, where a smooth goes flat or its basis grows.
        if min(abs(step), (high - low) / 2) < _TOLERANCE:
            return fit
        margin = (high - low) / 4 if math.isfinite(high - low) else 0
        fit = refit(fit, scale=math.exp(min(max(now + step, low + margin), high - margin)))
    return replace(fit, solution=replace(fit.solution, converged=False))
