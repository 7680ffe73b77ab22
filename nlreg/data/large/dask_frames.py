"""A Dask frame. Each partition is summed where it is, by the scheduler that the user has set."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from nlreg.data.frames import Frame
from nlreg.data.large.source import (
    BATCH,
    MERGED_AT_ONCE,
    ByRow,
    LargeData,
    Merge,
    T,
    merged,
    naming,
)
from nlreg.errors import DataError
from nlreg.numerics.threads import blocks, serial, single_blas


class DaskFrame(LargeData):
    rows: int | None = None  # as the first pass counted them

    def __init__(self, frame: Any) -> None:
        self.frame, self.names = frame, tuple(map(str, frame.columns))
        self.index_columns = Frame(dict.fromkeys(self.names, ())).index_columns
        self._partitions: dict[frozenset[str], list[Any]] = {}  # of each set of columns

    def _columns(self, names: Sequence[str]) -> Any:
        return self.frame[[key for key in self.frame.columns if str(key) in names]]

    def _reduce(
        self, function: Callable[[Any], T | None], names: list[str], merge: Merge[T]
    ) -> T | None:
        from dask import delayed

        of_partition = delayed(partial(_of_partition, function, merge), name="nlreg-pass")
        of_results = delayed(partial(_of_results, merge), name="nlreg-merge")
        if (key := frozenset(names)) not in self._partitions:
            self._partitions[key] = self._columns(names).to_delayed()
        partitions = self._partitions[key]
        tasks = [of_partition(each, at) for at, each in enumerate(partitions)]
        while len(tasks) > 1:
            tasks = [of_results(tasks[some]) for some in blocks(len(tasks), MERGED_AT_ONCE)]
        rows, result = tasks[0].compute()
        if self.rows not in (None, rows):
            raise DataError(
                f"The Dask frame had {self.rows:,} rows and now has {rows:,}. It must not change "
                "while a model reads it."
            )
        self.rows = rows
        self._bar.update(rows)
        return result

    def first_rows(self, names: Sequence[str]) -> pd.DataFrame:
        dtypes = self._columns(names).dtypes
        return pd.DataFrame({key: pd.Series(dtype=dtype) for key, dtype in dtypes.items()})

    def by_row(self, function: ByRow, names: Sequence[str], example: Any) -> Any:
        empty = example.iloc[:0].set_axis(
            pd.Index([], self.frame.index.dtype, name=self.frame.index.name)
        )
        of_partition = partial(_values_of_partition, function, empty)
        return self._columns(names).map_partitions(of_partition, meta=empty, enforce_metadata=False)


def _of_partition(
    function: Callable[[Any], T | None], merge: Merge[T], partition: pd.DataFrame, position: int
) -> tuple[int, T | None]:
    with serial(), single_blas(), naming(f"partition {position} of the Dask frame"):
        batches = (partition.iloc[rows] for rows in blocks(len(partition), BATCH))
        return len(partition), merged(map(function, batches), merge)


def _of_results(merge: Merge[T], parts: Sequence[tuple[int, T | None]]) -> tuple[int, T | None]:
    return sum(rows for rows, _ in parts), merged((result for _, result in parts), merge)


def _values_of_partition(function: ByRow, empty: Any, partition: pd.DataFrame) -> Any:
    with serial():
        parts = [function(partition.iloc[rows]) for rows in blocks(len(partition), BATCH)]
    return pd.concat([part for part in parts if len(part)] or [empty])
