"""A wrapper on chunks that turns a working model with AR(1) errors into one with independent rows.

Each row of the design and of the working response is multiplied by the root of its weight, and
then replaced by its innovation: itself less its correlation times the row before.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from nlreg.data.chunks import Chunk, Chunks
from nlreg.families import Family
from nlreg.numerics.lags import innovation_weights
from nlreg.numerics.rows import Part, Sparse
from nlreg.records import Floats

T = TypeVar("T")


@dataclass(frozen=True)
class InOrder:
    """Chunks of rows that are sorted by series and time, with their `gaps` as in `Lags`."""

    plain: Chunks
    gaps: Floats

    @cached_property
    def chunks(self) -> Chunks:
        return self.plain.with_extra(row=np.arange(self.plain.n), gap=self.gaps)

    @cached_property
    def last_rows(self) -> Mapping[int, Chunk]:
        """The last row of each chunk, by the position of the row that follows it."""
        return {int(last.extra["row"][0]) + 1: last for last in self.chunks.map(_last_row)}


def _last_row(chunk: Chunk) -> Chunk:
    def of_part(part: Part) -> Part:
        return part[-1:] if isinstance(part, Sparse) else part[-1:].copy()

    return Chunk(
        designs=(list(map(of_part, chunk.designs[0])),),
        offsets=tuple(None if offset is None else offset[-1:] for offset in chunk.offsets),
        y=chunk.y[-1:],
        weights=chunk.weights[-1:],
        extra={"row": chunk.extra["row"][-1:]},
    )


@dataclass(frozen=True)
class Decorrelated(Chunks):
    """The least-squares problem of the `family` at the raw `coefficients`, with weights of one."""

    source: Chunks
    last_rows: Mapping[int, Chunk]
    family: Family
    coefficients: Floats
    rho: float

    @property
    def n(self) -> int:  # type: ignore[override]
        return self.source.n

    def map(self, function: Callable[[Chunk], T]) -> Iterator[T]:
        return self.source.map(lambda chunk: function(self._chunk(chunk)))

    def without_designs(self) -> Self:
        """The working response needs the design, so there is nothing to save."""
        return self

    def with_extra(self, **columns: np.ndarray) -> Self:
        return replace(self, source=self.source.with_extra(**columns))

    def _working(self, chunk: Chunk) -> tuple[Floats, Floats]:
        """The roots of the working weights, and the working response less any offset."""
        family, offset = self.family, 0.0 if chunk.offsets[0] is None else chunk.offsets[0]
        if family.is_linear:
            return np.sqrt(chunk.weights), chunk.y - offset
        fitted = chunk.product([self.coefficients])[:, 0]
        weights, residuals = family.working(chunk.y, family.mean(fitted + offset), chunk.weights)
        return np.sqrt(weights), fitted + residuals

    def _chunk(self, chunk: Chunk) -> Chunk:
        # The first row of all begins a series, so any row can stand before it.
        last = self.last_rows.get(int(chunk.extra["row"][0]), self.last_rows[self.n])
        (roots, response), (last_root, last_response) = self._working(chunk), self._working(last)
        own, earlier = innovation_weights(self.rho, chunk.extra["gap"])
        own, earlier = own * roots, earlier * _shifted(roots, last_root)
        parts = zip(chunk.designs[0], last.designs[0], strict=True)
        return Chunk(
            designs=([innovations(p, _shifted_part(p, end), own, earlier) for p, end in parts],),
            offsets=(None,),
            y=own * response - earlier * _shifted(response, last_response),
            weights=np.sign(chunk.weights),
            extra=chunk.extra,
        )


def _shifted(values: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Each row's predecessor, given the `last` row of the chunk before."""
    return np.concatenate([last, values[:-1]])


def _shifted_part(part: Part, last: Part) -> Part:
    if not isinstance(part, Sparse):
        assert not isinstance(last, Sparse)
        return _shifted(part, last)
    assert isinstance(last, Sparse)
    start = np.concatenate([last.start, part.start[:, :-1]], axis=1)
    return replace(part, start=start, values=np.concatenate([last.values, part.values[:, :-1]], 1))


def innovations(part: Part, before: Part, own: Floats, earlier: Floats) -> Part:
    """`own` times each row of `part`, less `earlier` times that of `before`."""
    if not isinstance(part, Sparse):
        assert not isinstance(before, Sparse)
        return own[:, None] * part - earlier[:, None] * before
    assert isinstance(before, Sparse)
    start = np.where(earlier == 0, part.start, before.start)
    values = part.values * own[:, None], before.values * -earlier[:, None]
    if np.array_equal(start, part.start):  # as for a factor that is constant within each series
        return replace(part, values=np.add(*values))
    return replace(part, start=np.concatenate([part.start, start]), values=np.concatenate(values))
