"""Wild values: a few so far from the rest of a column that they set its standard deviation."""

import numpy as np

from nlreg.records import Floats

# Wild values are over _GAP times as far from the median as any other, and at most one in _RARITY
# of the values that differ from the median. Of those there must be _LEAST to judge by.
_GAP, _RARITY, _LEAST = 10, 20, 10
# The limit for wild values, in the greatest distance of the other values from the median.
_LIMIT = 2
_SCREENED_ROWS, _FEW_COLUMNS, _BLOCK_CELLS = 200, 16, 1 << 22


def wild_limits(x: Floats) -> tuple[Floats, Floats]:
    """For each column, a limit below and above that only wild values pass; infinite if none do."""
    low, high = np.full(x.shape[1], -np.inf), np.full(x.shape[1], np.inf)
    if len(x) < _LEAST:
        return low, high
    # numpy reduces a few long columns much faster when each is contiguous.
    whole = np.asfortranarray(x) if x.shape[1] <= _FEW_COLUMNS else x
    least, most = whole.min(axis=0), whole.max(axis=0)
    # Screen by a sample of rows: a column with a wild value has a range far wider than its middle.
    few = np.sort(x[:: len(x) // _SCREENED_ROWS + 1], axis=0)
    first, last = few[len(few) // 5], few[-1 - len(few) // 5]
    suspects = np.flatnonzero(last - first < 2 * np.maximum(most - first, last - least) / _GAP)
    step = _BLOCK_CELLS // len(x) + 1
    for start in range(0, len(suspects), step):
        columns = suspects[start : start + step]
        median, reach = _ordinary_range(x.T[columns])
        low[columns], high[columns] = median - _LIMIT * reach, median + _LIMIT * reach
    return np.where(least < low, low, -np.inf), np.where(most > high, high, np.inf)


def _ordinary_range(columns: Floats) -> tuple[Floats, Floats]:
    """For each row of `columns`, its median and how far from that its ordinary values reach."""
    n = columns.shape[1]
    ascending = np.sort(columns, axis=1)
    median = (ascending[:, (n - 1) // 2] + ascending[:, n // 2]) / 2
    distances = np.sort(np.abs(ascending - median[:, None]), axis=1)
    varying = np.count_nonzero(distances, axis=1)[:, None]
    top = distances[:, -1 - max(n // _RARITY, 1) :]
    beyond = np.arange(top.shape[1] - 1, 0, -1)
    rare = (beyond <= np.maximum(varying // _RARITY, 1)) & (varying >= _LEAST)
    gaps = rare & (top[:, 1:] > _GAP * top[:, :-1])
    return median, np.min(top[:, :-1], axis=1, where=gaps, initial=np.inf)
