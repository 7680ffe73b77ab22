"""The columns of the design, sorted once for the knot search and ranked for its ties."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nlreg.errors import DataError
from nlreg.models.mars.columns import Columns
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Bools, Floats, Ints

_BLOCK_CELLS = 2**18
# The keys of the ranking are rounded, so that rounding error does not rank equal columns.
_KEY_DIGITS = 6
# Sums of squares of a smaller range would come near the smallest float, about 1e-308.
_LEAST_RANGE = 1e-100


@dataclass(frozen=True)
class Predictors:
    """`ranking` lists the columns that vary, in the order that settles ties.

    A linear term is measured from the column's origin, so that products do not depend on where its
    zero lies. That is its least value, unless it is `inverted`: it has two values, and the greater
    is the commoner.

    A column that gets no knots has an anchor: its commoner value if it has two, or else its mean.
    The others have NaN. From starts[j] to starts[j + 1], `order` lists rows of column j and
    `ordered` their values: all of them in increasing order or, with an anchor, those not at it.
    """

    ranking: Ints
    origins: Floats
    two_valued: Bools
    inverted: Bools
    anchors: Floats
    order: Ints
    ordered: Floats
    starts: Ints


def _check_range(what: str, width: float) -> None:
    if 0 < width < _LEAST_RANGE:
        raise DataError(
            f"{what} has a range of {width:.2g}, below the limit of {_LEAST_RANGE:g}. "
            "Change its units, so that the values are nearer to 1."
        )


def sort_predictors(
    x: Columns, responses: Floats, weights: Floats, *, names: Sequence[str], linear: Bools
) -> Predictors:
    """Sort each column of `x`, and rank the columns in a way that ignores their order and units.

    The rank goes by the size of the correlation with the `responses`, a row each; then by the
    mean's place in the range, so that the rarer of two levels leads; then by the sign of the
    correlation, if there is one response; and last by name.
    """
    n, p = x.n, len(x)
    _check_range("The response", np.ptp(responses))
    share = weights / weights.sum()
    centred = responses - (responses @ share)[:, None]
    centred = share * centred / (math.sqrt((centred**2 @ share).sum()) or 1.0)
    origins, anchors, widths = np.empty((3, p))
    keys = np.empty((3, p))
    two_valued, inverted = np.empty(p, bool), np.empty(p, bool)
    sizes = np.empty(p, np.int64)

    def describe(part: slice) -> None:
        values = x.take(range(p)[part])
        low, high = values.min(axis=1), values.max(axis=1)
        at_low = np.count_nonzero(values == low[:, None], axis=1)
        at_high = np.count_nonzero(values == high[:, None], axis=1)
        unit = values - low[:, None]
        widths[part] = np.where(high > low, high - low, 1.0)
        unit /= widths[part, None]
        mean = unit @ share
        unit -= mean[:, None]
        each = centred @ unit.T
        covariance = each[0] if len(each) == 1 else np.linalg.norm(each, axis=0)
        correlation = covariance / np.sqrt(np.square(unit, out=unit) @ share + 1e-300)
        keys[:, part] = np.round([-abs(correlation), mean, -correlation], _KEY_DIGITS)
        two = two_valued[part] = at_low + at_high >= n
        balanced = keys[1, part] == 0.5
        inverted[part] = two & np.where(balanced, keys[2, part] > 0, mean > 0.5)
        origins[part] = np.where(inverted[part], high, low)
        # A column of two values has no knot, and only its rarer value needs to be visited.
        anchors[part] = np.where(
            two,
            np.where(at_low >= at_high, low, high),
            np.where(linear[part], low + mean * (high - low), np.nan),
        )
        sizes[part] = np.count_nonzero(values != anchors[part, None], axis=1)

    def list_rows(part: slice) -> None:
        for j, column in enumerate(x.take(range(p)[part]), part.start):
            anchor, span = anchors[j], slice(starts[j], starts[j + 1])
            rows = column.argsort() if math.isnan(anchor) else (column != anchor).nonzero()[0]
            order[span], ordered[span] = rows, column[rows]

    parts = blocks(p, max(_BLOCK_CELLS // n, 2))
    map_threads(describe, parts)
    for j in np.flatnonzero(widths < _LEAST_RANGE).tolist():
        _check_range(repr(names[j]), widths[j])
    starts = np.append(0, sizes.cumsum())
    order, ordered = np.empty(starts[-1], np.uint32), np.empty(starts[-1])
    map_threads(list_rows, parts)
    ranking = np.lexsort((np.array(names, str), *keys[::-1]))
    varying = ranking[sizes[ranking] > 0]
    return Predictors(
        ranking=varying,
        origins=origins,
        two_valued=two_valued,
        inverted=inverted,
        anchors=anchors,
        order=order,
        ordered=ordered,
        starts=starts,
    )
