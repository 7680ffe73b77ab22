"""Ordered classes: the proportional odds model (McCullagh 1980), with mgcv's conventions.

A latent variable is the linear predictor plus logistic noise, and the class is the interval
between cut points in which it falls. The first cut point is −1, so that there can be an intercept.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit

from nlreg.data.columns import Column, Factor
from nlreg.errors import DataError, NlregError, check_count, check_number, first_few
from nlreg.families.base import EDGE, Family, FittedRows, Response, Totals, family
from nlreg.families.binomial import read_classes
from nlreg.families.distributional import ByQuantiles
from nlreg.families.entangled import Entangled, ParameterDerivatives
from nlreg.records import Bools, Floats, Ints, require

_FIRST_CUT = -1.0
_MOST_CLASSES = 50
# A class that has no rows, as may happen in a fold, is given this share of one row's weight.
_EMPTY_SHARE = 1e-3
_LEAST_INFORMATION = 1e-13


@dataclass(frozen=True)
class Ranks(ByQuantiles):
    """The number, from 0, of each row's class. `edges` are the cut points, between −∞ and ∞."""

    edges: Floats
    latent: Floats

    def _above(self, y: Floats) -> Floats:
        """The upper edge of each class, less the linear predictor."""
        at = np.clip(np.nan_to_num(np.floor(y)) + 1, 0, len(self.edges) - 1).astype(np.intp)
        return np.where(np.isnan(y), np.nan, self.edges[at] - self.latent)

    def cdf(self, y: Floats) -> Floats:
        return expit(self._above(y))

    def sf(self, y: Floats) -> Floats:
        return expit(-self._above(y))

    def pmf(self, y: Floats) -> Floats:
        return self.cdf(y) * self.sf(y - 1) * -np.expm1(self._above(y - 1) - self._above(y))

    def ppf(self, q: Floats | float) -> Floats:
        return self.edges[1:-1].searchsorted(self.latent + logit(q)) + 0 * self.latent


@family("ocat")
class OrderedCategorical(Entangled):
    """`y` holds class numbers from 0, and `mean` is the linear predictor itself.

    `gaps` are the distances between the cut points, and `count` is the number of classes if the
    call gave it. The gaps at `unknown` are not estimated, as a class beside them has no rows.
    """

    gaps: tuple[float, ...] = ()
    count: int | None = None
    unknown: tuple[int, ...] = field(default=(), kw_only=True)

    name = "ordered categorical"
    in_full = "proportional odds for ordered classes (McCullagh 1980)"
    links = ("logit",)
    canonical_link = "logit"  # as `derivatives` gives the observed information
    arguments = ("theta", "link", "R")
    is_discrete = True
    is_categorical = True
    bounds = (math.log(1e-9), math.log(500))

    def validate(self) -> None:
        require(not self.classes or len(self.classes) == len(self.gaps) + 2, "it lacks cut points")
        require(all(0 < gap < math.inf for gap in self.gaps), "its cut points are out of order")
        require(all(0 <= at < len(self.gaps) for at in self.unknown), "it lacks cut points")

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Family:
        """mgcv calls the link "identity", and takes negative `theta` as starting values."""
        link, count = arguments.get("link", ""), arguments.get("R")
        theta = [check_number("theta", v) for v in np.ravel(arguments.get("theta", ())).tolist()]
        if count is not None:
            count = check_count("R", count, least=2, most=_MOST_CLASSES)
        if theta and count not in (None, len(theta) + 2):
            raise NlregError(
                f"theta holds the gaps between the cut points, so with R={count} it needs "
                f"{count - 2} values, not {len(theta)}."
            )
        is_fixed = bool(theta) and min(theta) > 0
        return cls(
            link="" if link == "identity" else link,
            gaps=tuple(theta) if is_fixed else (),
            count=len(theta) + 2 if theta else count,
            estimated=not is_fixed,
        )

    # ---- Names ----

    @property
    def parameters(self) -> dict[str, float]:
        names = [f"{below}|{above}" for below, above in pairwise(self.classes)]
        return dict(zip(names, self._edges[1:-1].tolist(), strict=False))

    @property
    def has_class_columns(self) -> bool:
        return True

    def predictor_label(self, position: int, response: str) -> str:
        return f"log odds of higher {response}"

    @property
    def legend(self) -> str:
        return (
            "the log odds of being above a cut point are the linear predictor less that cut "
            "point, so a coefficient is a log odds ratio of a higher class"
        )

    @property
    def note(self) -> str:
        if self.unknown:
            return "Some classes have no rows, so the cut points beside them are not estimated."
        return ""

    def parameter_values(self, mean: Floats, dispersion: float) -> dict[str, Floats | float]:
        return dict(zip(self.classes, self.expected(mean).T, strict=True))

    # ---- The response ----

    def read(self, y: Column, weights: Floats, label: str) -> Response:
        if not isinstance(y, Factor):
            y = self._numbered(y, label)
        elif not y.ordered:
            raise DataError(
                f"The classes of {label} ({first_few(y.levels, 4)}) have no order. Make the column "
                f"an ordered categorical, or write ordered({label}, levels=c(...)), listing them "
                "from the lowest. For classes with no order, use family='multinomial'."
            )
        if len(y.levels) > _MOST_CLASSES:
            raise DataError(
                f"The response {label} has {len(y.levels):,} classes, and the limit for ocat is "
                f"{_MOST_CLASSES}. Group them, or use a family for numbers such as 'scat' or 'nb'."
            )
        if self.count not in (None, len(y.levels)):
            raise DataError(
                f"The ocat family was given {self.count} classes, but {label} has {len(y.levels)} "
                f"in the rows used ({first_few(y.levels, 6)}). Write just family='ocat'."
            )
        response = read_classes(self, y, weights, label)
        if self.classes:  # a family that has seen its response keeps what it took from it
            return response
        if not np.ptp(y.codes):
            raise DataError(
                f"The response {label} has the one class {y.levels[y.codes[0]]!r} in the rows "
                "used; it needs two. Check subset= and missing values."
            )
        return replace(response, family=self._starting(y, weights))

    def _numbered(self, y: Floats, label: str) -> Factor:
        """The classes are 1 to R if R is given, and otherwise the whole numbers that occur."""
        if y.ndim > 1 or (y % 1).any():
            raise DataError(
                f"The ocat family needs ordered classes, but {label} holds measurements. Group "
                f"them with cut({label}, 4, ordered_result=TRUE), or use family='gaussian'."
            )
        values = np.unique(y) if self.count is None else np.arange(1.0, self.count + 1)
        if len(outside := np.setdiff1d(y, values)):
            raise DataError(
                f"With R={self.count} the classes are 1 to {self.count}, but the response {label} "
                f"has {outside[0]:g}. Write just family='ocat', which takes any whole numbers."
            )
        levels = tuple(f"{value:.0f}" for value in values)
        return Factor(values.searchsorted(y).astype(np.int32), levels, ordered=True)

    def _starting(self, y: Factor, weights: Floats) -> Self:
        """The family with the cut points that suit a constant, unless they are fixed."""
        if not self.estimated:
            return replace(self, classes=y.levels)
        totals = np.bincount(y.codes, weights, len(y.levels))
        seen = np.flatnonzero(totals)
        totals[totals == 0] = _EMPTY_SHARE * weights.mean()
        gaps = np.diff(logit(totals.cumsum()[:-1] / totals.sum()))
        # Gap i is the width of class i + 1, which needs rows in it and on each side of it.
        unknown = tuple(at for at in range(len(gaps)) if at + 1 not in seen[1:-1])
        return replace(
            self,
            classes=y.levels,
            gaps=tuple(np.maximum(gaps, math.exp(self.bounds[0])).tolist()),
            unknown=unknown,
            estimated=len(unknown) < len(gaps),
        )

    def observed(self, y: Floats) -> Floats:
        """An indicator of each class."""
        return np.eye(len(self.classes))[y.astype(int)]

    # ---- The link ----

    def linear_predictor(self, mean: Floats) -> Floats:
        return mean

    def mean(self, eta: Floats) -> Floats:
        return eta

    def slope(self, mean: Floats) -> Floats:
        return np.ones_like(mean)

    def expected(self, mean: Floats) -> Floats:
        """F(b) − F(a) is F(b)·F(−a)·(1 − exp(a − b)), which keeps its digits in both tails."""
        edges = self._edges - mean[:, None]
        return expit(edges[:, 1:]) * expit(-edges[:, :-1]) * -np.expm1(-np.diff(self._edges))

    def expected_jacobian(self, eta: Floats) -> Floats:
        edges = self._edges - eta
        return -np.diff(expit(edges) * expit(-edges), axis=1)[:, :, None]

    # ---- The likelihood ----

    @cached_property
    def _edges(self) -> Floats:
        return np.array([-math.inf, *np.cumsum([_FIRST_CUT, *self.gaps]), math.inf])

    def _interval(self, y: Floats, mean: Floats) -> tuple[Ints, Floats, Floats]:
        """Each row's class, and its lower and upper edges less the linear predictor."""
        codes = y.astype(np.intp)
        return codes, self._edges[codes] - mean, self._edges[1:][codes] - mean

    def distribution(self, mean: Floats, dispersion: float, weights: Floats) -> Any:
        return Ranks(self._edges, mean)

    def log_density(self, y: Floats, mean: Floats, dispersion: float = 1.0) -> Floats:
        codes, low, high = self._interval(y, mean)
        tails = np.log1p(np.exp(-np.abs(low))) + np.log1p(np.exp(-np.abs(high)))
        of_width = np.log(-np.expm1(-np.diff(self._edges)))
        return of_width[codes] - tails - np.maximum(low, 0) + np.minimum(high, 0)

    def derivatives(self, y: Floats, mean: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """With the observed information, which is always positive."""
        below, above = self._beyond(y, mean)[1:]
        information = np.maximum(below * (1 - below) + above * (1 - above), _LEAST_INFORMATION)
        return weights * (below - above), weights * information

    def _beyond(self, y: Floats, mean: Floats) -> tuple[Ints, Floats, Floats]:
        """Each row's class, and the probabilities of a lower one and of a higher one."""
        codes, low, high = self._interval(y, mean)
        return codes, expit(low), expit(-high)

    def response_variance(self, mean: Floats) -> Floats:
        """That of a Poisson count for each class, so that Pearson's statistic is their sum."""
        return self.expected(mean)

    def start(self, y: Floats, weights: Floats, totals: Totals) -> Floats:
        """The middle of each row's interval."""
        cuts = self._edges[1:-1]
        middles = np.array([cuts[0] - 1, *(cuts[:-1] + cuts[1:]) / 2, cuts[-1] + 1])
        return middles[y.astype(np.intp)]

    def at_edge(self, mean: Floats) -> Bools:
        reach = -math.log(EDGE)
        return (mean < self._edges[1] - reach) | (mean > self._edges[-2] + reach)

    # ---- The cut points ----

    @property
    def coordinates(self) -> Floats:
        return np.log(self.gaps)

    def at(self, coordinates: Floats) -> Self:
        return replace(self, gaps=tuple(np.exp(coordinates).tolist()))

    @property
    def limits(self) -> tuple[Floats | float, Floats | float]:
        is_held = np.isin(np.arange(len(self.gaps)), self.unknown)
        low, high = (np.where(is_held, self.coordinates, end) for end in self.bounds)
        return low, high

    @property
    def _edge_slopes(self) -> Floats:
        """The derivative of each edge by each coordinate. Those of ±∞ are never used."""
        return np.tri(len(self._edges), len(self.gaps), -2) * self.gaps

    def parameter_derivatives(self, rows: FittedRows) -> ParameterDerivatives:
        codes, below, above = self._beyond(rows.y, rows.mean)
        weights, slopes = rows.weights[:, None], self._edge_slopes
        low, high = slopes[codes], slopes[codes + 1]
        below, above = below[:, None], above[:, None]
        of_width = 1 / np.expm1(np.diff(self._edges))[codes, None]
        at_low, at_high = weights * below * (1 - below) * low, weights * above * (1 - above) * high
        across = weights * of_width * (1 + of_width) * (high - low)
        return ParameterDerivatives(
            scores=weights * ((above + of_width) * high - (below + of_width) * low),
            shared=-(at_low + at_high),
            information=at_low.T @ low + at_high.T @ high + across.T @ (high - low),
        )
