"""A sample of distinct things by their hashes: those whose keys are smallest.

Which are kept depends on the things alone, and not on their order or on how they are split into
batches (Bar-Yossef et al. 2002). The copies of each are counted exactly.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.numerics.sketches import mix_in
from nlreg.records import Floats, Ints

SAMPLE_ROWS = 50_000  # that stand for data which are not in memory

Keys = np.ndarray  # of uint64


def as_numbers(column: Column) -> Floats:
    """Numbers as they are, and for a factor a number that depends on the label alone."""
    if not isinstance(column, Factor):
        return column
    hashes = pd.util.hash_array(np.array(column.levels, object), categorize=False)
    return np.append(hashes >> np.uint64(11), np.nan).take(column.codes)


def row_keys(columns: Iterable[Column], n: int) -> Keys:
    """A hash of each row's values."""
    keys = np.zeros(n, np.uint64)
    for column in columns:
        mix_in(keys, np.ascontiguousarray(as_numbers(column), float))
    return keys


@dataclass
class Sieve:
    """It keeps `size` keys. No key above `limit` can be among them.

    Threads share the limit, and each Dask worker has its own. That changes only the work done.
    """

    size: int
    limit: np.uint64 = np.uint64(2**64 - 1)  # noqa: RUF009

    def passing(self, keys: Keys) -> Ints:
        return np.flatnonzero(keys <= self.limit)

    def keep(self, keys: Keys, copies: Ints) -> tuple[Ints, Ints]:
        """A position of each of the smallest keys, in their order, and their total `copies`."""
        codes, distinct = pd.factorize(keys)
        order = np.argsort(distinct)[: self.size]
        if len(order) == self.size:
            self.limit = min(self.limit, distinct[order[-1]])
        positions = np.empty(len(distinct), np.intp)
        positions[codes] = np.arange(len(keys))
        totals = np.bincount(codes, copies, len(distinct)).astype(np.int64)
        return positions[order], totals[order]

    def trim(self, keys: Keys, copies: Ints) -> tuple[Ints, Ints]:
        """As `keep`, but the sorting is put off while few more than `size` keys pass."""
        if len(rows := self.passing(keys)) <= self.size + self.size // 4:
            return rows, copies[rows]
        kept, totals = self.keep(keys[rows], copies[rows])
        return rows[kept], totals
