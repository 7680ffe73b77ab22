"""Values that differ only by rounding error, such as 0.3 and 0.1 + 0.2, are ties."""

import numpy as np

from nlreg.numerics.splines import drop_repeats
from nlreg.records import Floats

# Differences below this share of a variable's trimmed range are taken for rounding error.
_RELATIVE_TOLERANCE = 1e-12


def _distinct(ordered: Floats) -> Floats:
    """The least of each set of ties among ascending values, which are overwritten."""
    values = ordered[: drop_repeats(ordered, 0.0)]
    tenth = len(values) // 10  # trimmed from the range, so that a wild value merges no others
    tolerance = _RELATIVE_TOLERANCE * (values[-1 - tenth] - values[tenth])
    return values[: drop_repeats(values, tolerance)]


def distinct_values(x: Floats) -> Floats:
    """The sorted values of x, counting those that differ by rounding error as one."""
    return _distinct(np.sort(x))


def with_exact_ties(x: Floats) -> Floats:
    """x, in which values that differ by rounding error are replaced by the least of them."""
    ordered = np.sort(x)
    values = ordered[np.concatenate([[True], ordered[1:] > ordered[:-1]])]
    distinct = _distinct(ordered)
    if len(distinct) == len(values):
        return x
    return distinct[distinct.searchsorted(x, side="right") - 1]
