"""step(): a piecewise constant function."""

from itertools import pairwise

import numpy as np

from nlreg.errors import FormulaError
from nlreg.records import Floats
from nlreg.terms.base import check_size, term
from nlreg.terms.knots import as_count, even_quantiles, observed, place_labels
from nlreg.terms.parametric.cut import Intervals
from nlreg.terms.settings import count, positions


@term("step")
def step(x: Floats, intervals: object = None, breaks: object = None) -> Intervals:
    """Intervals at quantiles (4 by default) or at `breaks`: closed on the left, and unbounded."""
    x = observed(x)
    if intervals is not None and breaks is not None:
        raise FormulaError("Give the number of intervals or the breaks, not both.")
    if isinstance(intervals, np.ndarray):
        intervals, breaks = None, intervals
    elif isinstance(breaks, float):
        intervals = as_count("breaks", breaks, x, f"intervals={breaks:.0f}")
    if intervals is None and breaks is not None:
        cuts = np.unique(positions("breaks", breaks, finite=False))
        cuts = cuts[np.isfinite(cuts)]
        check_size(1, len(cuts))
    else:
        how_many = 4 if intervals is None else count("intervals", intervals, least=2)
        cuts = even_quantiles(x, how_many - 1)
        if cuts[0] == x.min() < x.max():  # nothing lies below it, so cut just above the ties
            cuts = np.unique(np.maximum(cuts, x[x > cuts[0]].min()))
    ends = ["-Inf", *place_labels(cuts, x), "Inf"]
    levels = [f"[{low},{high})" for low, high in pairwise(ends)]
    levels[0] = "(" + levels[0][1:]
    return Intervals(cuts, limits=(-np.inf, np.inf), closed_right=False, levels=tuple(levels))
