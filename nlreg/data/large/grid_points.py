"""Points that stand for the distinct rows of a matrix, whatever their order or their units."""

from collections.abc import Sequence

import numpy as np

from nlreg.data.large.sieve import Sieve, row_keys
from nlreg.records import Floats

# A million cells to the unit tell any two points apart that a smooth can. The offset keeps round
# numbers off the cells' edges, where rounding error would choose the side.
_CELLS, _OFFSET = 2.0**20, 0.4142


class GridPoints:
    """Of the cells of a fine grid that hold a row, the `count` whose hashes are smallest."""

    def __init__(self, count: int) -> None:
        self._sieve = Sieve(count)

    def of(self, x: Floats) -> Floats:
        """The rows of x have been standardised."""
        return self.merge([np.floor(x * _CELLS + _OFFSET) / _CELLS])

    def merge(self, parts: Sequence[Floats]) -> Floats:
        points = np.concatenate(parts)
        keys = row_keys(points.T, len(points))
        rows = self._sieve.passing(keys)
        return points[rows[self._sieve.keep(keys[rows], np.ones_like(rows))[0]]]
