"""Which of the things that users pass as data are read a batch at a time."""

from os import PathLike
from typing import Any

from nlreg.data.large.dask_frames import DaskFrame
from nlreg.data.large.parquet import ParquetFiles
from nlreg.data.large.source import LargeData
from nlreg.data.large.streams import ArrowDataset, PolarsQuery


def open_large(data: Any) -> LargeData | None:
    """The data as a source of passes, or None if they are of another kind, such as a frame."""
    if isinstance(data, str | PathLike):
        return ParquetFiles([data])
    if isinstance(data, list | tuple) and data and all(isinstance(x, str | PathLike) for x in data):
        return ParquetFiles(data)
    # By the names of its classes, so that none of these libraries is imported.
    classes = {(each.__module__.partition(".")[0], each.__name__) for each in type(data).__mro__}
    if ("dask", "DataFrame") in classes:
        return DaskFrame(data)
    if ("pyarrow", "Dataset") in classes:
        return ArrowDataset(data)
    if ("polars", "LazyFrame") in classes:
        return PolarsQuery(data)
    return None
