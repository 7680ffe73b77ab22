"""The argument `cluster`, where no process sees all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from nlreg.data.large.sieve import as_numbers
from nlreg.data.levels import MAX_LEVELS
from nlreg.data.reading import read_column
from nlreg.errors import DataError
from nlreg.formula.large.all_rows import AllRows, Batch
from nlreg.models.base.large import IN_MEMORY
from nlreg.records import Floats, Ints


@dataclass(frozen=True)
class Clusters:
    """`keys` has a number for each value of the column `name`, in order."""

    name: str
    keys: Floats

    @classmethod
    def find(cls, rows: AllRows, name: str) -> "Clusters":
        def of_batch(batch: Batch) -> Floats:
            return pd.unique(_keys(name, batch))

        merge = partial(_union, name)
        return cls(name, rows.reduce(of_batch, predictors=(), also=[name], merge=merge))

    @property
    def count(self) -> int:
        return len(self.keys)

    def codes(self, batch: Batch) -> Ints:
        """A number from 0 up for the cluster of each row."""
        return self.keys.searchsorted(_keys(self.name, batch))


def _keys(name: str, batch: Batch) -> Floats:
    keys = as_numbers(read_column(name, batch.frame.column(name))[1])[batch.sample.rows]
    if np.isnan(keys).any():
        raise DataError(
            f"cluster={name!r} is missing in some of the rows used. Give them a cluster, or leave "
            "them out."
        )
    if np.abs(keys).max() >= 2**53:
        raise DataError(
            f"cluster={name!r} has numbers with too many digits to be told apart. Convert it to "
            "text."
        )
    return keys


def _union(name: str, parts: Sequence[Floats]) -> Floats:
    if len(keys := np.unique(np.concatenate(parts))) > MAX_LEVELS:
        raise DataError(
            f"cluster={name!r} has more than {MAX_LEVELS:,} clusters, which is the limit for data "
            f"that are not in memory. {IN_MEMORY}"
        )
    return keys
