"""Passes over the data, a chunk of rows at a time.

A pass is `chunks.reduce(function)`. The function sees one chunk, changes nothing, and returns sums
whose size does not depend on the rows. So it does not matter where the chunks are kept.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Self, TypeVar

import numpy as np

from nlreg.numerics.rows import Part, Rows, times
from nlreg.numerics.threads import imap_threads
from nlreg.records import Floats

T = TypeVar("T")


@dataclass(frozen=True)
class Chunk:
    """Some rows. `designs` and `offsets` have an entry for each linear predictor.

    `extra` holds any other columns that a pass needs, such as the clusters of the rows.
    """

    designs: tuple[Sequence[Part], ...]
    offsets: tuple[Floats | None, ...]
    y: Floats
    weights: Floats
    extra: Mapping[str, np.ndarray] = field(default_factory=dict)

    def product(self, coefficients: Sequence[Floats]) -> Floats:
        """Xβ, with a column for each linear predictor."""
        pairs = zip(self.designs, coefficients, strict=True)
        columns = [times(parts, beta[:, None]) for parts, beta in pairs]
        return columns[0] if len(columns) == 1 else np.hstack(columns)

    def with_offsets(self, predictors: Floats) -> Floats:
        """`predictors`, to whose columns the offsets are added in place."""
        for column, offset in zip(predictors.T, self.offsets, strict=True):
            if offset is not None:
                column += offset
        return predictors


class Chunks:
    """A source of chunks, which hold `n` rows in all."""

    n: int

    def map(self, function: Callable[[Chunk], T]) -> Iterator[T]:
        """`function` of each chunk, in the order of the rows."""
        raise NotImplementedError

    def without_designs(self) -> Self:
        """The same rows, for a pass that needs only the response, weights and offsets."""
        raise NotImplementedError

    def with_extra(self, **columns: np.ndarray) -> Self:
        """The same rows, with these columns in each chunk's `extra`."""
        raise NotImplementedError

    def reduce(self, function: Callable[[Chunk], T]) -> T:
        """The sum of `function` over the chunks. It returns numbers, arrays or tuples of them."""
        return reduce(add, self.map(function))

    def gather(self, function: Callable[[Chunk], Floats]) -> Floats:
        """A value for each row. This is for what no sum gives, such as a median."""
        pieces = list(self.map(function))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def add(total: Any, addend: Any) -> Any:
    if isinstance(total, tuple):
        return tuple(map(add, total, addend))
    total += addend
    return total


@dataclass(frozen=True)
class InMemory(Chunks):
    """Chunks of arrays in memory. Linear predictors with the same design share its `Rows`."""

    designs: tuple[Rows, ...]
    offsets: tuple[Floats | None, ...]
    y: Floats
    weights: Floats
    extra: Mapping[str, np.ndarray] = field(default_factory=dict)
    reads_designs: bool = True

    @property
    def n(self) -> int:  # type: ignore[override]
        return len(self.y)

    def map(self, function: Callable[[Chunk], T]) -> Iterator[T]:
        slices = min((design.slices for design in self.designs), key=len)
        return imap_threads(lambda rows: function(self._chunk(rows)), slices)

    def without_designs(self) -> Self:
        return replace(self, reads_designs=False)

    def with_extra(self, **columns: np.ndarray) -> Self:
        return replace(self, extra={**self.extra, **columns})

    def for_one_pass(self) -> Self:
        """The same chunks, whose memory is free again as soon as each has been summed."""
        once = {design: design.for_one_pass() for design in self.designs}
        return replace(self, designs=tuple(once[design] for design in self.designs))

    def _chunk(self, rows: slice) -> Chunk:
        designs = self.designs if self.reads_designs else ()
        parts = {design: design.parts(rows) for design in dict.fromkeys(designs)}
        return Chunk(
            designs=tuple(parts[design] for design in designs),
            offsets=tuple(None if offset is None else offset[rows] for offset in self.offsets),
            y=self.y[rows],
            weights=self.weights[rows],
            extra={name: column[rows] for name, column in self.extra.items()},
        )
