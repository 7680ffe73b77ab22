"""Data that this process reads, and the values for their rows that are computed on demand."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from nlreg.data.frames import no_such_column, snapshot
from nlreg.data.large.source import ByRow, LargeData, naming
from nlreg.errors import DataError, NlregError, check_count
from nlreg.files import as_path, atomic_write
from nlreg.progress import progress


def import_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise NlregError("Parquet files need pyarrow: pip install 'nlreg[parquet]'") from None
    return pyarrow


def plain_type(kind: Any) -> Any:
    """An Arrow type, or for a categorical that of its labels, in the form that all readers take."""
    pyarrow = import_pyarrow()
    kind = kind.value_type if pyarrow.types.is_dictionary(kind) else kind
    return pyarrow.large_string() if pyarrow.types.is_string_view(kind) else kind


class LocalData(LargeData):
    def batches(self, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
        """Each batch of these columns in order, after the words for where it is from."""
        raise NotImplementedError

    def schema(self, names: Sequence[str]) -> Any:
        """The Arrow types that hold these columns in every batch."""
        raise NotImplementedError

    def reads(self, path: Path) -> bool:
        """Whether this file holds some of the rows."""
        return False

    def frames(self, names: Sequence[str]) -> Iterator[tuple[str, Any, pd.DataFrame]]:
        """The same, with each as a pandas frame whose index is the position among all the rows."""
        start = 0
        for place, batch in self.batches(list(dict.fromkeys(names))):
            frame = snapshot(batch)
            frame.index = pd.RangeIndex(start, start := start + len(frame))
            yield place, batch, frame

    def first_rows(self, names: Sequence[str]) -> pd.DataFrame:
        for _, _, frame in self.frames(names):
            return frame.iloc[:1]
        raise DataError("The data have no rows.")

    def by_row(self, function: ByRow, names: Sequence[str], example: Any) -> "LazyRows":
        return LazyRows(self, function, names, example)


class LazyRows:
    """A value for each row of data that are not in memory. Nothing is read until it is asked for.

    Iterating gives a pandas Series or frame for each batch of rows. The index is the position
    among all the rows, with files in the order of their names.
    """

    def __init__(
        self, source: LocalData, function: ByRow, names: Sequence[str], example: Any
    ) -> None:
        self._source, self._function, self._names = source, function, names
        self._empty = example.iloc[:0]

    def __repr__(self) -> str:
        columns = ", ".join(_flat(self._empty).columns)
        return f"<{columns} for each row, not yet computed: use head(), compute() or to_parquet()>"

    def __iter__(self) -> Iterator[Any]:
        return (values for _, _, values in self._computed(()))

    def head(self, n: int = 5) -> Any:
        """The first `n` values."""
        parts, left = [], check_count("n", n, least=0)
        for values in self:
            parts.append(values.iloc[:left])
            if not (left := left - len(parts[-1])):
                break
        return pd.concat(parts or [self._empty])

    def compute(self) -> Any:
        """All the values, in memory."""
        return pd.concat(list(self) or [self._empty])

    def to_parquet(self, path: str | PathLike[str], keep: str | Sequence[str] = ()) -> None:
        """Write one Parquet file, with each row's position as `row`, and its columns `keep`."""
        if self._source.reads(as_path(path)):
            raise NlregError(f"{str(path)!r} is one of the data's own files. Write to another.")
        kept = [keep] if isinstance(keep, str) else list(keep)
        for name in kept:
            if name not in self._source.names:
                raise DataError(no_such_column(name, self._source.names))
        if shared := {"row", *_flat(self._empty).columns}.intersection(kept):
            raise NlregError(
                f"keep= names {min(shared)!r}, which is also a column of the result. Rename it, or "
                "leave it out of keep=."
            )

        pyarrow, schema = import_pyarrow(), self._source.schema(kept)

        def table(own: Any, values: Any) -> Any:
            added = pyarrow.Table.from_pandas(_flat(values), preserve_index=False)
            columns = [values.index.to_numpy("int64"), *own, *added.columns]
            return pyarrow.table(columns, ["row", *kept, *added.column_names])

        layout = table(schema.empty_table().columns, self._empty).schema
        with atomic_write(path) as file, pyarrow.parquet.ParquetWriter(file, layout) as writer:
            for batch, rows, values in self._computed(kept):
                whole = pyarrow.table(batch)
                own = [_cast(whole[each.name], each.type).take(rows.to_numpy()) for each in schema]
                writer.write_table(table(own, values).cast(layout))

    def _computed(self, also: Sequence[str]) -> Iterator[tuple[Any, pd.Index, Any]]:
        """Each batch, the positions in it of the rows that have values, and those values."""
        with progress(None, "Rows") as bar:
            for place, batch, frame in self._source.frames([*self._names, *also]):
                with naming(place):
                    values = self._function(frame)
                bar.update(len(frame))
                if len(values):
                    yield batch, values.index - frame.index[0], values


def _cast(column: Any, kind: Any) -> Any:
    pyarrow = import_pyarrow()
    if pyarrow.types.is_dictionary(column.type):  # whose labels must be converted first
        column = column.cast(pyarrow.dictionary(pyarrow.int32(), kind))
    return column.cast(kind)


def _flat(values: pd.Series | pd.DataFrame) -> pd.DataFrame:
    """As a frame whose columns are named by text, as Parquet needs."""
    frame = values.to_frame() if isinstance(values, pd.Series) else values
    keys = [key if isinstance(key, tuple) else (key,) for key in frame.columns]
    return frame.set_axis(["_".join(map(str, key)) for key in keys], axis=1)
