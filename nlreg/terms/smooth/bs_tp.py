"""bs="tp": Wood's (2003) thin plate regression spline."""

from typing import Any

import numpy as np

from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.registry import BasisType, Margin, basis_type
from nlreg.terms.smooth.space import Request, Space
from nlreg.terms.smooth.surface import leading_weights, thin_plate_surface


@basis_type("tp")
class ThinPlateSpline(BasisType):
    description = "thin plate spline"
    at_quantiles = "cr"

    def margin(self, distinct: Floats, k: int) -> Margin:
        return thin_plate(distinct, k)

    def surface(self, request: Request, k: Any, df: float | None) -> Space:
        return thin_plate_surface(request.with_exact_ties(), k, df)


def thin_plate(distinct: Floats, k: int) -> cubic.NaturalSpline:
    """The splines that the k leading eigenvectors of |x − x'|³ span.

    In one dimension these are natural cubic splines, so a few dozen knots, each weighted by the
    values nearest to it, stand for all the rows.
    """
    breaks = cubic.spaced_knots(distinct, max(30, 3 * k // 2 + 4))
    if len(breaks) <= k:
        return cubic.natural(breaks)
    kernel, line, root_counts = thin_plate_kernel(distinct, breaks)
    weights, _ = leading_weights(kernel, line, root_counts, k)
    return cubic.natural(breaks, span=kernel @ weights)


def thin_plate_kernel(distinct: Floats, breaks: Floats) -> tuple[Floats, Floats, Floats]:
    """At breaks scaled to [0, 1]: |x − x'|³, the columns 1 and x, and the square root of the
    number of values that are nearest to each."""
    line = cubic.constant_and_line(breaks)
    distances = np.abs(line[:, 1:] - line[:, 1])
    # Just past the middle, so that rounding does not decide where a value at the middle goes.
    middles = breaks[:-1] + (0.5 + 1e-6) * np.diff(breaks)
    counts = np.diff([0, *distinct.searchsorted(middles), len(distinct)])
    return distances**3, line, np.sqrt(counts)
