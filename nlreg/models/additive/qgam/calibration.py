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
from typing import Any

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
from nlreg.models.additive.qgam.pilot import Pilot, in_point_mass, weighted_quantile
from nlreg.models.additive.solution import Solution
from nlreg.models.base.call import Call
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks
from nlreg.records import Floats
from nlreg.terms.smooth.space import Request

POOLED = "pooled"  # the kind of the default covariance
_MOST_FITS, _MOST_NARROWINGS = 20, 6
# Of the curvature, where the fit passes through nearly all the rows that have any.
_LEAST_LEFT = 0.2
# Of log σ. It moves standard errors by half as much.
_TOLERANCE, _LONGEST_STEP = 0.02, 1.5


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
    def derivatives(self) -> tuple[Floats, Floats]:
        return self.family.derivatives(self.response.y, self.means, self.response.weights)

    def whitened(self) -> Iterator[tuple[slice, Floats]]:
        """Each block of rows, with their z."""
        (predictor,) = linear_predictors(self.solution, self.sample.design, omitted={})
        scope, root = self.sample.scope, self.solution.estimate.covariance.root
        for rows in blocks(scope.n, CHUNK):
            yield rows, predictor.times(scope.take(rows), root)

    @cached_property
    def _sums(self) -> tuple[Floats, Floats, float]:
        """I, Σ, and the factor by which the rows' leverages raise the fit's sampling variance.

        Few rows lie beyond an extreme quantile, and Σ would rest on them alone. So it is shrunk
        toward what it would be if the sizes of the scores were unrelated to the predictors.

        The fit follows a row of leverage l, whose score therefore changes with its response at only
        1 − l of its curvature (Donoho and Montanari 2016). The rows near the fit have all the
        curvature, so this matters long after the mean leverage is small.
        """
        (scores, curvatures), spread = self.derivatives, self.response.y[:, 1]
        rates = self.response.weights / spread
        edf, sizes = self.solution.estimate.edf.sum(), np.abs(scores)
        trust = min(sizes.sum() ** 2 / (sizes @ sizes) / max(edf, 1) ** 2, 1)
        squares = trust * scores**2 + (1 - trust) * rates**2 * (scores @ scores) / (rates @ rates)
        size = self.solution.estimate.covariance.root.shape[1]
        (curvature, meat), leverages = np.zeros((2, size, size)), np.empty(len(scores))
        for rows, z in self.whitened():
            curvature += z.T * curvatures[rows] @ z
            meat += z.T * squares[rows] @ z
            leverages[rows] = curvatures[rows] * np.vecdot(z, z)
        left = np.average(1 - leverages, weights=curvatures * spread)
        factor = max((1 - leverages.mean()) / max(left, _LEAST_LEFT) ** 2, 1)
        return curvature, meat, float(factor)

    @cached_property
    def penalty(self) -> Floats:
        """S."""
        shares, vectors = np.linalg.eigh(self._sums[0])
        return vectors * (1 - shares).clip(0) @ vectors.T

    def calibration_step(self) -> float:
        """The Gauss–Newton step in log σ."""
        curvature, meat, _ = self._sums
        gradient = bend = 0.0
        for rows, z in self.whitened():
            posterior, wanted = np.vecdot(z @ curvature, z), np.vecdot(z @ meat, z)
            used = (wanted > 0) & (posterior > 0)
            gaps = np.log(posterior[used] / wanted[used])
            weights = self.response.weights[rows][used] * exprel(-gaps)
            weights /= np.sqrt(np.exp(-gaps) + gaps)
            gradient += weights @ gaps
            bend += weights.sum()
        return float(np.clip(-gradient / bend, -_LONGEST_STEP, _LONGEST_STEP)) if bend else 0.0

    @property
    def is_biased(self) -> bool:
        """Whether rounding the loss has plainly moved the share of the rows below the fit, and by
        more than half a standard error."""
        (y, spread, _), weights, qu = self.response.y.T, self.response.weights, self.family.qu
        distances = (y - self.means) / (self.family.bandwidth * spread)
        gaps = weights * ((distances > 0) - expit(distances))
        error = math.sqrt(qu * (1 - qu) * self.solution.estimate.edf.sum() * (weights @ weights))

        def is_large(gaps: Floats) -> bool:
            return abs(gaps.sum()) > max(3 * math.sqrt(gaps @ gaps), error / 2)

        # All the rows of a point mass lie on one side of the fit, however near to it that is.
        return is_large(gaps) and is_large(gaps[~in_point_mass(y)])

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
    fit = fit_by(replace(family, scale=scale), start, pilot.bases)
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
