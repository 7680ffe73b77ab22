"""Parquet files, read by pyarrow on this process's threads."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nlreg.data.frames import Frame
from nlreg.data.large.local import LocalData, import_pyarrow, plain_type
from nlreg.data.large.paths import find_files
from nlreg.data.large.source import BATCH, Merge, T, merged, naming
from nlreg.errors import DataError
from nlreg.numerics.threads import imap_threads
from nlreg.progress import Cancellation, cancellable, check_cancelled

# A thread takes a file's row groups until they hold this many rows.
_PIECE = 4 * BATCH
# With a buffer, a row group is read a page at a time, however large it is.
_BUFFER = 2**20


@dataclass(frozen=True)
class _File:
    """`keys` are the columns that its folders give. `stamp` is its size and time when opened."""

    path: Path
    keys: dict[str, Any]
    stamp: tuple[int, int]
    columns: tuple[str, ...]
    index_columns: tuple[str, ...]
    group_rows: tuple[int, ...]
    schema: Any

    @classmethod
    def open(cls, path: Path, keys: dict[str, Any]) -> "_File":
        with _reading(path):
            stamp = _stamp(path)
            with import_pyarrow().parquet.ParquetFile(path) as file:
                frame, metadata = Frame(file.schema_arrow.empty_table()), file.metadata
        rows = tuple(metadata.row_group(at).num_rows for at in range(metadata.num_row_groups))
        return cls(path, keys, stamp, frame.names, frame.index_columns, rows, frame.data.schema)

    @property
    def place(self) -> str:
        return f"the file {str(self.path)!r}"

    def type_of(self, name: str) -> Any:
        if name not in self.columns:
            return import_pyarrow().scalar(self.keys[name]).type
        return plain_type(self.schema.field(name).type)

    def pieces(self) -> Iterator[range]:
        start, rows = 0, 0
        for stop, count in enumerate(self.group_rows, 1):
            rows += count
            if rows >= _PIECE or stop == len(self.group_rows):
                yield range(start, stop)
                start, rows = stop, 0

    def batches(self, groups: range, names: Sequence[str]) -> Iterator[Any]:
        pyarrow, stored = import_pyarrow(), [name for name in names if name in self.columns]
        self.check_unchanged()
        try:
            with (
                _reading(self.path),
                pyarrow.parquet.ParquetFile(
                    self.path,
                    pre_buffer=False,
                    buffer_size=_BUFFER,
                    page_checksum_verification=True,
                ) as file,
            ):
                read = stored or self.columns[:1]  # without a column, a batch would have no rows
                for batch in file.iter_batches(BATCH, groups, read, use_threads=False):
                    for name in names:
                        if name not in stored:
                            values = pyarrow.repeat(self.keys[name], len(batch))
                            batch = batch.append_column(name, values)
                    if len(batch):
                        yield batch
        finally:  # a file that is being rewritten looks damaged
            self.check_unchanged()

    def check_unchanged(self) -> None:
        if not self.path.exists() or _stamp(self.path) != self.stamp:
            raise DataError(
                f"The file {str(self.path)!r} has changed or gone since the model first read it. "
                "Fit again, to files that stay as they are."
            )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (import_pyarrow().ArrowException, OSError, UnicodeDecodeError) as error:
        raise DataError(
            f"The file {str(path)!r} cannot be read as Parquet, and may be damaged: "
            f"{str(error).strip()}"
        ) from None


class ParquetFiles(LocalData):
    """Files without rows are ignored, whatever their columns."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]]) -> None:
        files = [_File.open(path, keys) for path, keys in find_files(paths).items()]
        self.files = [file for file in files if any(file.group_rows)]
        if not self.files:
            raise DataError("The Parquet files have no rows.")
        self.names = tuple(
            dict.fromkeys(name for file in self.files for name in (*file.columns, *file.keys))
        )
        self.index_columns = tuple({name for file in self.files for name in file.index_columns})

    def batches(self, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
        self._check_columns(names)
        for file in self.files:
            for batch in file.batches(range(len(file.group_rows)), names):
                yield file.place, batch

    def reads(self, path: Path) -> bool:
        return path.exists() and any(path.samefile(file.path) for file in self.files)

    def schema(self, names: Sequence[str]) -> Any:
        self._check_columns(names)
        pyarrow, fields = import_pyarrow(), []
        for name in names:
            own = [pyarrow.schema([(name, file.type_of(name))]) for file in self.files]
            try:
                fields += pyarrow.unify_schemas(own, promote_options="permissive")
            except pyarrow.ArrowException as error:
                raise DataError(f"The files disagree on the type of a column: {error}") from None
        return pyarrow.schema(fields)

    def _check_columns(self, names: Sequence[str]) -> None:
        for file in self.files:
            for name in names:
                if name not in file.columns and name not in file.keys:
                    raise DataError(f"The file {str(file.path)!r} has no column {name!r}.")

    def _reduce(
        self, function: Callable[[Any], T | None], names: list[str], merge: Merge[T]
    ) -> T | None:
        self._check_columns(names)
        pieces = [(file, groups) for file in self.files for groups in file.pieces()]
        sizes = [sum(file.group_rows[at] for at in groups) for file, groups in pieces]
        self._bar.total, cancellation = self._bar.n + sum(sizes), Cancellation()

        def of_batches(file: _File, groups: range) -> Iterator[T | None]:
            for batch in file.batches(groups, names):
                check_cancelled()
                with naming(file.place):
                    result = function(batch)
                yield result

        def of_piece(piece: tuple[_File, range]) -> T | None:
            with cancellable(cancellation):
                return merged(of_batches(*piece), merge)
            return None

        def results() -> Iterator[T | None]:
            for size, result in zip(sizes, imap_threads(of_piece, pieces), strict=True):
                self._bar.update(size)
                yield result

        try:
            return merged(results(), merge)
        finally:  # after Ctrl-C or an error, the other threads stop at their next batch
            cancellation.requested = True
