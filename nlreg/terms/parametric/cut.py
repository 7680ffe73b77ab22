"""cut(): R's intervals of equal width, or between given breaks, as a factor."""

from itertools import pairwise

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.errors import FormulaError
from nlreg.records import Floats, record, require, shapes
from nlreg.terms.base import check_size, term
from nlreg.terms.knots import distinct_labels, observed
from nlreg.terms.settings import count, flag, positions, single


@record("intervals")
class Intervals:
    """The interval between `knots` that holds x. Outside the closed range `limits` it is missing.

    Without `levels`, the result is the interval's number, from 1.
    """

    knots: Floats
    limits: tuple[float, float]
    closed_right: bool
    levels: tuple[str, ...]
    ordered: bool = False

    def validate(self) -> None:
        count = shapes(self, knots="k")["k"] + 1
        require(len(self.levels) in (0, count), "the levels are not those of the intervals")

    def __call__(self, x: Floats) -> Column:
        codes = np.searchsorted(self.knots, x, "left" if self.closed_right else "right")
        inside = (self.limits[0] <= x) & (x <= self.limits[1])
        if not self.levels:
            return np.where(inside, codes + 1.0, np.nan)
        return Factor(np.where(inside, codes.astype(np.int32), -1), self.levels, self.ordered)


@term("cut")
def cut(
    x: Floats,
    breaks: object,
    labels: object = None,
    include_lowest: object = False,
    right: object = True,
    dig_lab: object = 3,
    ordered_result: object = False,
) -> Intervals:
    """R's cut(). An outer interval whose end came from the range of x takes new values beyond."""
    x, closed_right = observed(x), flag("right", right)
    closed_low = not closed_right or flag("include.lowest", include_lowest)
    closed_high = closed_right or flag("include.lowest", include_lowest)
    if isinstance(single(breaks), float):
        edges = _equal_widths(x, count("The number of intervals", breaks, least=2))
        limits = (-np.inf, np.inf)
    else:
        edges = np.unique(positions("breaks", breaks, finite=False))
        if len(edges) < 2:
            raise FormulaError("breaks must hold at least two different numbers.")
        limits = (
            _limit(edges[0], x.min(), closed_low, -np.inf),
            _limit(edges[-1], x.max(), closed_high, np.inf),
        )
    check_size(1, len(edges) - 1)
    if labels is None:
        ends = distinct_labels(edges, count("dig.lab", dig_lab))
        if ends[0] == "-Inf" and ends[-1] == "Inf":
            ends[-1] = " Inf"  # R pads the two to one width
        names = [f"({a},{b}]" if closed_right else f"[{a},{b})" for a, b in pairwise(ends)]
        if closed_low:
            names[0] = "[" + names[0][1:]
        if closed_high:
            names[-1] = names[-1][:-1] + "]"
    else:
        names = [] if labels is False else _given_labels(labels, len(edges) - 1)
    ordered = flag("ordered_result", ordered_result)
    return Intervals(
        knots=edges[1:-1],
        limits=limits,
        closed_right=closed_right,
        levels=tuple(names),
        ordered=ordered,
    )


def _equal_widths(x: Floats, intervals: int) -> Floats:
    """Evenly spaced breaks, the outer two moved out by a thousandth of the range, as in R."""
    low, high = x.min(), x.max()
    if low == high:
        margin = (abs(low) or 1) / 1000
        return np.linspace(low - margin, high + margin, intervals + 1)
    edges = np.linspace(low, high, intervals + 1)
    # A value that lies on a break must stay on it, however the units of x round the two.
    nearest = np.rint((x - low) / (high - low) * intervals).astype(int)
    on_break = np.abs(x - edges[nearest]) <= 4 * np.spacing(max(abs(low), abs(high)))
    values = np.sort(x[on_break])
    edges[np.rint((values - low) / (high - low) * intervals).astype(int)] = values
    edges[0], edges[-1] = low - (high - low) / 1000, high + (high - low) / 1000
    return np.unique(edges)


def _limit(edge: float, extreme: float, closed: bool, outward: float) -> float:
    """The last value that an outer interval holds."""
    if edge == outward or (closed and edge == extreme):
        return outward
    return float(edge if closed else np.nextafter(edge, -outward))


def _given_labels(labels: object, intervals: int) -> list[str]:
    values = np.atleast_1d(np.asarray(labels)).tolist()
    names = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]
    if len(names) != intervals or len(set(names)) != intervals:
        raise FormulaError(f"labels must be {intervals} different names, one for each interval.")
    return names
