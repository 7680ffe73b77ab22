"""Loess on plain arrays: the surface and its statistics.

The definitions are those of Cleveland, Grosse and Shyu (1992), "Local regression models", chapter 8
of Statistical Models in S. S is the matrix that takes the response to the fitted values, both
multiplied by √w so that the errors have one variance.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.polynomial import Polynomial

from nlreg.models.loess.patches import Patches, fit_patches
from nlreg.models.loess.pools import Pools, fit_pools
from nlreg.numerics.local.regression import Curve, Fits, Rows, Surface, merge_rows
from nlreg.records import Floats, Ints

# The columns of `Smoother.at`: the fit, the leverage of a row of unit weight there, and the fit's
# variance over σ².
FIT, LEVERAGE, VARIANCE = range(3)

# Up to this many distinct rows, every fit is computed in full.
DIRECT_ROWS = 4000
# By the number of predictors: the points up to which patches would save little or nothing.
_PATCHED_POINTS = {1: 0, 2: 4000, 3: 40_000, 4: 150_000}
# The error allowed in a pool or a patch, as a share of the fitted values' deviation and
# of their standard error and, for leverages and variances, of themselves.
_OF_DEVIATION, _OF_ERROR, _OF_VARIANCE = 0.0015, 1.0, 0.005
# δ₂ needs products of square matrices, so it is exact up to this many distinct rows.
_PILOT_ROWS = 400
# In a gap, the local fit stands alone up to this multiple of its variance at the gap's ends.
_GAP_VARIANCE = 4


def coefficient_count(d: int, degree: int) -> int:
    """The number of coefficients in a local polynomial."""
    return math.comb(d + degree, degree)


@dataclass(frozen=True, eq=False)
class Smoother:
    """The loess of `y` on some rows; `group` gives each row's position among the distinct ones.

    With many rows, pools and patches approximate full fits. They are made to serve all the rows,
    or else just the points `wanted`.
    """

    rows: Rows
    group: Ints
    y: Floats
    weights: Floats
    span: float
    degree: int
    direct: bool = False
    robustness: Floats | None = None
    wanted: Floats | None = None

    # ---- Fits at any points ----

    @cached_property
    def _level(self) -> float:
        """A typical response, subtracted first to reduce rounding error."""
        return float(np.partition(self.y, len(self.y) // 2)[len(self.y) // 2])

    @cached_property
    def _sums(self) -> Floats:
        """The mass, the total and the total's variance over σ² at each distinct row."""
        robustness = self.robustness
        used = self.weights if robustness is None else self.weights * robustness
        mass = np.bincount(self.group, used)
        variance = mass if robustness is None else np.bincount(self.group, used * robustness)
        return np.array([mass, np.bincount(self.group, used * (self.y - self._level)), variance])

    @cached_property
    def _limit(self) -> float:
        """Points are taken no further out than this, so that their powers stay finite."""
        return 1e12 * float(np.abs(self.rows.x).max())

    @cached_property
    def _fits(self) -> Fits:
        return self.rows.fitter(self._sums, self.span, self.degree)

    def _exact(self, points: Floats) -> Floats:
        return self._fits(points, self.rows.radii(points, self.span))

    @property
    def _in_full(self) -> bool:
        return self.direct or len(self.rows.x) <= DIRECT_ROWS

    @cached_property
    def _probes(self) -> tuple[Floats, Floats, float]:
        """Some of the rows, the full fits there, and the error that they allow in a fit."""
        probes = _evenly(self.rows.counts, 64)
        values = self._exact(self.rows.x[probes])
        mass, total = self._sums[:2, probes]
        fit = values[:, FIT]
        # Both scales are resistant, as an overestimate would loosen the tolerance.
        deviation = np.abs(fit - np.median(fit)).mean()
        noise = 1.5 * np.median(np.abs(total / mass - fit) * np.sqrt(mass * values[:, VARIANCE]))
        allowed = max(min(_OF_DEVIATION * deviation, _OF_ERROR * noise), 1e-7 * deviation)
        return self.rows.x[probes], values, allowed

    @property
    def _targets(self) -> Floats:
        """The points for which pools and patches are built."""
        if self.wanted is None:
            return self.rows.x
        return self.wanted.clip(-self._limit, self._limit)

    @cached_property
    def _pools(self) -> Pools | None:
        if self._in_full or not isinstance(self.rows, Surface):
            return None
        at, values, allowed = self._probes
        return fit_pools(
            self.rows,
            self._sums,
            span=self.span,
            degree=self.degree,
            in_full=self._fits,
            probes=(at, values),
            tolerance=partial(_tolerance, allowed),
            points=len(self._targets),
        )

    @cached_property
    def _patches(self) -> Patches | None:
        if self._in_full or len(x := self._targets) <= _PATCHED_POINTS[self.rows.x.shape[1]]:
            return None
        share = 0.5 if x.shape[1] == 1 else 1.0  # of the radius; wider patches hardly ever pass
        return fit_patches(
            x,
            partial(self._pools, share=0.5) if self._pools else self._exact,  # their errors add up
            partial(_tolerance, self._probes[2]),
            lambda at: self.rows.radii(at, self.span) * share,
        )

    def at(self, points: Floats) -> Floats:
        """FIT, LEVERAGE and VARIANCE at each point."""
        points, compute = points.clip(-self._limit, self._limit), self._pools or self._exact
        if self._patches is None:
            values = compute(points)
        else:
            values = self._patches(points)
            if len(left := np.flatnonzero(np.isnan(values[:, FIT]))):
                values[left] = compute(points[left])
        values[:, FIT] += self._level
        return values

    # ---- Wide gaps in a curve ----

    @cached_property
    def _wide_gaps(self) -> Ints:
        return self.rows.wide_gaps(self.span) if isinstance(self.rows, Curve) else np.arange(0)

    @cached_property
    def _trend(self) -> Polynomial:
        """The least-squares polynomial of the local degree through all the rows of a curve."""
        (mass, total, _), x = self._sums, self.rows.x[:, 0]
        # With full=True numpy does not warn where there are too few values for the degree.
        return Polynomial.fit(x, total / mass, self.degree, w=np.sqrt(mass), full=True)[0]

    def bridged(self, points: Floats) -> Floats:
        """The fit at each point, kept from swinging in a wide gap between the rows of a curve.

        There the local polynomial extrapolates from one side, as its variance shows. So it is
        averaged, with a weight in inverse proportion to that variance, with a bridge between the
        fits at the gap's ends. The bridge follows the trend, so polynomials are still reproduced.
        """
        values, gaps = self.at(points), self._wide_gaps
        fit = values[:, FIT]
        if not len(gaps):
            return fit
        x, t = self.rows.x[:, 0], points[:, 0]
        before = gaps[np.maximum(x[gaps].searchsorted(t) - 1, 0)]
        inside = np.flatnonzero((x[before] < t) & (t < x[before + 1]))
        if not len(inside):
            return fit
        ends = x[np.union1d(before[inside], before[inside] + 1)]
        at_ends, t = self._exact(ends[:, None]), t[inside]
        after = ends.searchsorted(t)
        end_variance = np.maximum(at_ends[after - 1, VARIANCE], at_ends[after, VARIANCE])
        bridge_weight = np.maximum(1 - _GAP_VARIANCE * end_variance / values[inside, VARIANCE], 0)
        if bridge_weight.any():
            bridge = self._trend(t) + np.interp(t, ends, at_ends[:, FIT] - self._trend(ends))
            fit[inside] += bridge_weight * (bridge + self._level - fit[inside])
        return fit

    # ---- Statistics ----

    @cached_property
    def at_rows(self) -> Floats:
        """`at` the distinct rows."""
        return self.at(self.rows.x)

    @cached_property
    def fitted(self) -> Floats:
        return self.at_rows[:, FIT][self.group]

    @property
    def residuals(self) -> Floats:
        return self.y - self.fitted

    @cached_property
    def rss(self) -> float:
        return float(self.weights @ self.residuals**2)

    @cached_property
    def trace(self) -> float:
        """tr S."""
        return float(self._sums[0] @ self.at_rows[:, LEVERAGE])

    @cached_property
    def enp(self) -> float:
        """tr SS′, the equivalent number of parameters."""
        return float(self._sums[0] @ self.at_rows[:, VARIANCE])

    @property
    def delta1(self) -> float:
        """tr A, for A = (I − S)(I − S)′: the expected residual sum of squares over σ²."""
        return max(self.rows.n - 2 * self.trace + self.enp, 0.0)

    @cached_property
    def delta2(self) -> float:
        """tr A².

        δ₂ − δ₁ is a small multiple of tr S that hardly depends on n. With many distinct rows the
        multiple comes from a thinned copy of them, in which each stands for those next to it.
        """
        rows, span, d = self.rows, self.span, self.rows.x.shape[1]
        starts = np.arange(len(rows.x))
        if len(rows.x) > _PILOT_ROWS:
            starts = np.union1d(0, _evenly(rows.counts, min(160 * d, _PILOT_ROWS)))
            span = max(span, min(8 * coefficient_count(d, self.degree) / len(starts), 1))
        counts, mass = np.add.reduceat([rows.counts, self._sums[0]], starts, axis=1)
        pilot = rows.thinned(starts, counts)
        operator = pilot.operator(mass, pilot.x, pilot.radii(pilot.x, span), self.degree)
        S = np.sqrt(mass)[:, None] * operator * np.sqrt(mass)  # with tied rows merged
        gram = S @ S.T
        excess = (
            2 * np.sum(S * S.T)
            - 4 * np.sum(S * gram)
            + np.sum(gram * gram)
            + 3 * np.trace(gram)
            - 2 * np.trace(S)
        )
        return float(self.delta1 + excess * self.trace / np.trace(S))

    @property
    def dispersion(self) -> float:
        """The estimate of σ², RSS/δ₁; NaN if the fit interpolates."""
        return self.rss / self.delta1 if self.delta1 > 1e-6 else math.nan

    @property
    def error_df(self) -> float:
        """δ₁²/δ₂, the degrees of freedom of the χ² that matches two moments of RSS."""
        return self.delta1**2 / self.delta2 if self.delta1 > 1e-6 else math.nan

    def test_against(self, x: Floats) -> tuple[float, float]:
        """F and its numerator's df, against least squares on a constant and the columns of `x`.

        Cleveland and Devlin (1988, section 4). The drop in RSS is a quadratic form, and both traces
        of its matrix follow from δ₁ and δ₂ because the smoother reproduces the smaller model.
        """
        root = np.sqrt(self.weights)
        basis = np.column_stack([root, root[:, None] * (x - x.mean(axis=0))])
        response = root * (self.y - self._level)
        coefficients, _, rank, _ = np.linalg.lstsq(basis, response, rcond=1e-7)
        drop = np.sum((response - basis @ coefficients) ** 2) - self.rss
        first = self.rows.n - rank - self.delta1
        second = first - self.delta1 + self.delta2
        if min(first, second) < 1e-6 or not self.dispersion > 1e-24 * np.mean(response**2):
            return math.nan, math.nan
        return max(drop, 0) / first / self.dispersion, first**2 / second


def _tolerance(allowed: float, values: Floats) -> Floats:
    """The errors that a pool or a patch may make in these values, given that allowed in a fit."""
    limits = _OF_VARIANCE * values
    limits[..., FIT] = allowed
    return limits


def _evenly(counts: Floats, size: int) -> Ints:
    """The distinct rows at `size` even steps through all the rows."""
    ends = np.cumsum(counts)
    return np.unique(np.searchsorted(ends, (np.arange(size) + 0.5) * ends[-1] / size))


def smoother(
    x: Floats, y: Floats, weights: Floats, span: float, degree: int, metric: int, direct: bool
) -> Smoother:
    """The loess of `y` on scaled predictors, of which the first `metric` count in a distance."""
    rows, group = merge_rows(x, metric)
    return Smoother(rows, group, y=y, weights=weights, span=span, degree=degree, direct=direct)
