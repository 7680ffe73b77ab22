"""A pyarrow dataset or a polars LazyFrame, whose own library reads the batches."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from nlreg.data.frames import Frame
from nlreg.data.large.local import LocalData, import_pyarrow, plain_type
from nlreg.data.large.source import BATCH, MERGED_AT_ONCE, Merge, T, merged, naming
from nlreg.errors import DataError
from nlreg.numerics.threads import map_threads


class _Stream(LocalData):
    rows: int | None = None  # as the first pass counted them

    def schema(self, names: Sequence[str]) -> Any:
        pyarrow = import_pyarrow()
        _, batch = next(self.batches(names or self.names[:1]))
        fields = pyarrow.table(batch).select(names).schema
        return pyarrow.schema([(each.name, plain_type(each.type)) for each in fields])

    def _reduce(
        self, function: Callable[[Any], T | None], names: list[str], merge: Merge[T]
    ) -> T | None:
        def of_batch(placed: tuple[str, Any]) -> T | None:
            with naming(placed[0]):
                return function(placed[1])

        def results() -> Iterator[T | None]:
            batches, rows = self.batches(names), 0
            while some := list(islice(batches, MERGED_AT_ONCE)):
                yield from map_threads(of_batch, some)
                rows += (count := sum(len(batch) for _, batch in some))
                self._bar.update(count)
            if self.rows not in (None, rows):
                raise DataError(
                    f"The data had {self.rows:,} rows and now have {rows:,}. They must not change "
                    "while a model reads them."
                )
            self.rows = rows

        return merged(results(), merge)


class ArrowDataset(_Stream):
    def __init__(self, dataset: Any) -> None:
        self.dataset, self.names = dataset, tuple(dataset.schema.names)
        self.index_columns = Frame(dataset.schema.empty_table()).index_columns

    def batches(self, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
        import pyarrow

        try:
            for batch in self.dataset.to_batches(
                columns=names, batch_size=BATCH, batch_readahead=2, fragment_readahead=1
            ):
                if len(batch):
                    yield "the dataset", batch
        except (pyarrow.ArrowException, OSError) as error:
            raise DataError(f"The dataset cannot be read: {error}") from None


class PolarsQuery(_Stream):
    def __init__(self, query: Any) -> None:
        self.query, self.names = query, tuple(query.collect_schema().names())
        self.index_columns = Frame(dict.fromkeys(self.names, ())).index_columns

    def batches(self, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
        import polars

        try:
            for batch in self.query.select(polars.selectors.by_name(names)).collect_batches(
                chunk_size=BATCH
            ):
                if len(batch):
                    yield "the LazyFrame", batch
        except (polars.exceptions.PolarsError, OSError) as error:
            raise DataError(f"The LazyFrame cannot be read: {error}") from None
