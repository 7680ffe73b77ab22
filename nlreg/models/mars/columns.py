"""The design matrix by columns, with a factor held as its codes and not as a column a level."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlreg.records import Bools, Floats


@dataclass(frozen=True)
class Columns:
    """Column j is `sources[j]`, or with a `levels[j]` it is 1 where the source equals that level.

    The levels of a factor share one source, so memory does not grow with their number.
    """

    n: int
    sources: list[NDArray[Any]]
    levels: list[int | None]

    @classmethod
    def of(cls, x: Floats) -> "Columns":
        return cls(len(x), list(x.T), [None] * x.shape[1])

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, columns: Iterable[int], rows: slice = slice(None)) -> Floats:
        """A row for each of these `columns`, in new memory."""
        columns = list(columns)
        out = np.empty((len(columns), len(range(self.n)[rows])))
        for k, j in enumerate(columns):
            values, level = self.sources[j][rows], self.levels[j]
            out[k] = values if level is None else values == level
        return out

    def where(self, kept: Bools) -> "Columns":
        """The same columns on the rows that are `kept`."""
        distinct = {id(source): source for source in self.sources}
        shorter = {key: source[kept] for key, source in distinct.items()}
        return Columns(int(kept.sum()), [shorter[id(each)] for each in self.sources], self.levels)
