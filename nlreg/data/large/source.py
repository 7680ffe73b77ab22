"""What data that are larger than memory provide: passes over their rows, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import reduce
from typing import Any, TypeVar

import pandas as pd

from nlreg.data.chunks import add
from nlreg.errors import DataError, NlregError
from nlreg.progress import progress

T = TypeVar("T")

BATCH = 131_072  # rows
# Results are merged this many at a time, so that few are held at once.
MERGED_AT_ONCE = 4

Merge = Callable[[Sequence[T]], T]
ByRow = Callable[[pd.DataFrame], pd.Series | pd.DataFrame]

_place: ContextVar[str] = ContextVar("place", default="the data")


def summed(parts: Sequence[T]) -> T:
    """The sum of numbers, arrays or tuples of them. The parts stay as they are."""
    return reduce(add, parts[1:], deepcopy(parts[0]))


def merged(parts: Iterable[T | None], merge: Merge[T]) -> T | None:
    """The parts that are not None, as one."""
    held: list[T] = []
    for part in parts:
        if part is not None:
            held.append(part)
        if len(held) == MERGED_AT_ONCE:
            held = [merge(held)]
    return merge(held) if held else None


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Say in any error where the rows were, as in "the file 'a.parquet'"."""
    token = _place.set(place)
    try:
        yield
    except NlregError as error:
        raise type(error)(f"In {place}: {error}") from None
    finally:
        _place.reset(token)


@contextmanager
def in_sample(drawn: int, n: int) -> Iterator[None]:
    """Say that the rows which an error counts are so many `drawn` of `n`, unless they are all."""
    try:
        yield
    except DataError as error:
        if drawn >= n:
            raise
        raise DataError(f"In a sample of {drawn:,} rows: {error}") from None


def current_place() -> str:
    """Where the batch at hand is from."""
    return _place.get()


class LargeData:
    """Rows that are read anew for each pass. `passes` counts those so far.

    A batch is any frame that `Frame` reads, and has at least one row.
    """

    names: tuple[str, ...]
    index_columns: tuple[str, ...] = ()
    passes: int = 0
    _bar: Any = None

    def reduce(
        self, function: Callable[[Any], T | None], names: Sequence[str], merge: Merge[T] = summed
    ) -> T | None:
        """`function` of each batch of these columns, merged; None if it is None for them all."""
        with self.showing_progress():
            self.passes += 1
            self._bar.set_description(f"Pass {self.passes} over the data", refresh=False)
            return self._reduce(function, list(dict.fromkeys(names)), merge)

    def by_row(self, function: ByRow, names: Sequence[str], example: Any) -> Any:
        """`function` of each batch, as a pandas frame, not yet computed. It is like `example`."""
        raise NotImplementedError

    def first_rows(self, names: Sequence[str]) -> pd.DataFrame:
        """A few rows, or none, that show the columns' types."""
        raise NotImplementedError

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        """Give all the passes in the block one progress bar."""
        if self._bar is not None:
            yield
            return
        with progress(None, "") as self._bar:
            try:
                yield
            finally:
                self._bar = None

    def _reduce(
        self, function: Callable[[Any], T | None], names: list[str], merge: Merge[T]
    ) -> T | None:
        raise NotImplementedError
