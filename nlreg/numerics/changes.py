"""Many small changes to one matrix, each of which replaces a few of its columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nlreg.records import Floats, Ints


@dataclass(frozen=True)
class Changes:
    """Change c replaces columns[starts[c] : starts[c + 1]], each by its row of `values`."""

    starts: Ints
    columns: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator[tuple[Ints, Floats]]:
        """Each change's columns and their values, laid out as in the matrix."""
        for first, last in pairwise(self.starts.tolist()):
            yield self.columns[first:last], self.values[first:last].T

    @property
    def owners(self) -> Ints:
        """The change that each of `columns` belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def totals(self, values: Floats) -> Floats:
        """Sums within each change, of an array with a row for each of `columns`."""
        totals, filled = np.zeros((len(self), values.shape[1])), np.diff(self.starts) > 0
        totals[filled] = np.add.reduceat(values, self.starts[:-1][filled])
        return totals

    def rows(self, x: Floats, numbers: Ints) -> Floats:
        """Rows of the changed matrices, numbered as if those stood one below another."""
        change, row = np.divmod(numbers, len(x))
        counts = np.diff(self.starts)[change]
        at = np.repeat(np.arange(len(numbers)), counts)
        entries = np.arange(len(at)) + (self.starts[change + 1] - counts.cumsum())[at]
        changed = x[row]
        changed[at, self.columns[entries]] = self.values[entries, row[at]]
        return changed
