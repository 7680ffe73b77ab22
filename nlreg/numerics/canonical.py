"""One form for data that differ only in order, coding or rounding, so that fits repeat.

A network's descent and a map's training can turn a rounding error in the data into a different
fit. So both are given data that are rounded to a grid and sorted by value.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nlreg.records import Floats, Ints

# In standard deviations. Rounding to it adds noise of 0.00007, far below any that is measured,
# and hides what a change of units or of origin does to the last bits.
GRID = 2.0**-12


def on_grid(values: Floats) -> Floats:
    """The nearest multiples of GRID, with no negative zero."""
    rounded = np.rint(values * (1 / GRID))
    rounded *= GRID
    rounded += 0.0
    return rounded


@dataclass(frozen=True)
class Canonical:
    """Standardised data in canonical form, with case weights whose mean is one.

    Its rows are the original's `rows`. The original's column j is `factors[j]` times its column
    `columns[j]`, a map that keeps both distances and sums of squared weights.
    """

    x: Floats
    y: Floats
    weights: Floats
    rows: Ints
    columns: Ints
    factors: Floats


def canonical(
    x: Floats, y: Floats, weights: Floats, names: Sequence[str], spans: Sequence[slice]
) -> Canonical:
    """Round standardised data, and settle the order of its rows and the order and sign of columns.

    Each of `spans` is a term's columns. Those of a two-level factor mirror each other, and become
    one column, as a logical is; constant columns are dropped. `names` decide only between
    columns that nothing else tells apart. Each key is an arbitrary function, whose sum is exact.
    """
    p = x.shape[1]
    source, factors = np.arange(p), np.ones(p)
    for span in spans:
        if span.stop - span.start == 2 and np.abs(x[:, span].sum(axis=1)).max() < 1e-9:
            kept, mirror = sorted(range(span.start, span.stop), key=names.__getitem__)
            source[mirror], factors[[kept, mirror]] = kept, (0.5**0.5, -(0.5**0.5))
    varies = x.any(axis=0)
    if p:
        factors[~varies] = 0
        source[~varies] = source[varies.argmax()]
    distinct, source = np.unique(source, return_inverse=True)
    if len(distinct) < p:
        x = x[:, distinct] / np.where(varies, factors, 1)[distinct]
    x, y = on_grid(x), on_grid(y)
    weights = (weights / weights.mean()).astype(np.float32).astype(float)

    marks = np.rint(2.0**8 * np.sin(y + 0.5 * weights + np.vecdot(x, x) + 1))
    keys = marks @ x
    signs = np.where(keys < 0, -1.0, 1.0)
    order = np.lexsort((np.array(names, str)[distinct], np.abs(keys)))
    position = np.argsort(order)
    mixture = signs * np.rint(2.0**16 * np.sin(1 + position))
    rows = np.lexsort((x @ mixture, weights, y))
    x = x.take(rows, axis=0).take(order, axis=1)
    x *= signs[order]
    x += 0.0  # no negative zero
    return Canonical(
        x,
        y[rows],
        weights[rows],
        rows=rows,
        columns=position[source],
        factors=factors * signs[source],
    )
