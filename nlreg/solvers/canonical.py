"""One form for data that differ only in order or in the last bits, for chaotic solvers.

A network's descent and a map's training can end far apart from inputs one rounding apart. Given
the same bits in the same order they cannot, so they see their data on a grid and sorted by value.
"""

from collections.abc import Sequence

import numpy as np

from nlreg.records import Floats, Ints

# In standard deviations. Rounding to it adds noise of 0.00007, far below any that is measured,
# and hides what a change of units or of origin does to the last bits.
GRID = 2.0**-12


def on_grid(values: Floats, grid: float = GRID) -> Floats:
    """The nearest multiples of `grid`, with no negative zero."""
    return np.rint(values / grid) * grid + 0.0


def relative_weights(weights: Floats) -> Floats:
    """Case weights with a mean of one, rounded so that their order and unit leave no trace."""
    return (weights / weights.mean()).astype(np.float32).astype(float)


def canonical_order(
    x: Floats, y: Floats, weights: Floats, names: Sequence[str]
) -> tuple[Ints, Ints]:
    """Orders of the rows and of the columns that depend on their values, then on the names.

    Each key is an arbitrary function, summed in whole numbers so that the sum is exact.
    """
    marks = 2.0**20 * np.sin(y + 0.5 * weights + 1)
    keys = np.rint(marks[:, None] / (1 + np.abs(x - 0.3))).sum(axis=0)
    columns = np.lexsort((np.array(names, str), keys))
    mixture = np.zeros(x.shape[1])
    mixture[columns] = np.rint(2.0**16 * np.sin(1 + np.arange(len(columns))))
    return np.lexsort((np.rint(x / GRID) @ mixture, weights, y)), columns
