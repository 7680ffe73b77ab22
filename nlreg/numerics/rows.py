"""A model matrix that is never formed: its parts are built for a chunk of rows at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, combinations_with_replacement
from operator import iadd
from typing import TypeVar

import numpy as np
from scipy import sparse

from nlreg.errors import NlregError
from nlreg.numerics.dense import mirror
from nlreg.numerics.products import add_bilinear, add_cross, add_product, add_transposed
from nlreg.numerics.threads import blocks, imap_threads, map_threads
from nlreg.records import Floats, Ints

T = TypeVar("T")

# A chunk's bases stay in the processor's cache while every pair of them is multiplied.
CHUNK = 16_384
_WIDE = 200
CACHED_BYTES = 48 * 2**20


@dataclass(frozen=True)
class Sparse:
    """`size` columns, of which a row holds a few runs of 1 or 4 neighbours.

    `start` is int32, runs × rows; `values` is runs × rows × width.
    """

    start: Ints
    values: Floats
    size: int

    @classmethod
    def indicators(cls, codes: Ints, size: int) -> "Sparse":
        """A 1 in the column `codes`; a row of zeros for the code -1, and NaN for -2."""
        values = np.array([np.nan, 0.0, 1.0]).take(codes + 2, mode="clip")
        return cls(np.maximum(codes, 0, dtype=np.int32)[None], values[None, :, None], size)

    @property
    def shape(self) -> tuple[int, int]:
        return self.start.shape[1], self.size

    @property
    def nbytes(self) -> int:
        return self.start.nbytes + self.values.nbytes

    def columns(self) -> Ints:
        """The column of each of `values`."""
        return np.add.outer(self.start, np.arange(self.values.shape[2], dtype=np.int32))

    def __getitem__(self, rows: slice) -> "Sparse":
        return Sparse(self.start[:, rows].copy(), self.values[:, rows].copy(), self.size)

    def dense(self) -> Floats:
        out = np.zeros(self.shape)
        np.add.at(out, (np.arange(len(out))[:, None], self.columns()), self.values)
        return out


Part = Sparse | Floats


def times(parts: Sequence[Part], coefficients: Floats) -> Floats:
    """XB, where X is the parts side by side and B is a matrix."""
    if (width := sum(part.shape[1] for part in parts)) != len(coefficients):
        raise NlregError(
            f"The terms give {width} columns where the fit has {len(coefficients)}. A function in "
            "env= must return as many columns for new rows as it did in the fit."
        )
    out, at = np.zeros((parts[0].shape[0], coefficients.shape[1])), 0
    for part in parts:
        block = coefficients[at : (at := at + part.shape[1])]
        if isinstance(part, Sparse):
            add_product(out, part.start, part.values, np.ascontiguousarray(block))
        elif len(block):
            out += np.dot(part, block)  # `@` is slow where the part is one column
    return out


def transposed_times(parts: Sequence[Part], dense: Floats) -> Floats:
    """X'D."""
    out, at = np.zeros((sum(part.shape[1] for part in parts), dense.shape[1])), 0
    for part in parts:
        block = out[at : (at := at + part.shape[1])]
        if isinstance(part, Sparse):
            add_transposed(block, part.start, part.values, dense)
        else:
            block[:] = part.T @ dense
    return out


def squared_lengths(parts: Sequence[Part], root: Floats) -> Floats:
    """x'RR'x for each row x of X."""

    def of_rows(some: Sequence[Part]) -> Floats:
        z = times(some, root)
        return np.vecdot(z, z)

    if (n := parts[0].shape[0]) <= CHUNK:
        return of_rows(parts)
    pieces = map_threads(lambda at: of_rows([part[at] for part in parts]), blocks(n, CHUNK))
    return np.concatenate(pieces)


def quadratic_forms(parts: Sequence[Part], matrix: Floats) -> Floats:
    """x'Mx for each row x of X, where M is symmetric. Only the nonzeros of X cost anything."""
    edges = [0, *accumulate(part.shape[1] for part in parts)]
    spans, out = list(map(slice, edges, edges[1:])), np.zeros(parts[0].shape[0])
    for i, j in combinations_with_replacement(range(len(parts)), 2):
        a, b, block = parts[i], parts[j], matrix[spans[i], spans[j]] * (1 if i == j else 2)
        if not isinstance(a, Sparse):
            out += np.vecdot(a, times([b], block.T))
        elif not isinstance(b, Sparse):
            out += np.vecdot(times([a], block), b)
        else:
            add_bilinear(out, a.start, a.values, b.start, b.values, np.ascontiguousarray(block))
    return out


def last_columns(parts: Sequence[Part], size: int) -> sparse.csr_array:
    """The last `size` columns of X, which are some whole `Sparse` parts. Zeros stay as entries."""
    columns, values, left = list[Ints](), list[Floats](), size
    for part in reversed(parts):
        if left > 0:
            assert isinstance(part, Sparse)
            left -= part.size
            columns[:0] = [run + left for run in part.columns()]
            values[:0] = list(part.values)
    entries, places = np.hstack(values), np.hstack(columns)
    starts = np.arange(len(entries) + 1) * entries.shape[1]
    return sparse.csr_array((entries.ravel(), places.ravel(), starts), (len(entries), size))


def _squared(x: Floats) -> Floats:
    """X'X, of which numpy computes only half. Wide rows are shared among the threads."""
    if x.shape[1] < _WIDE:
        return x.T @ x
    pieces = np.array_split(x, 4 if len(x) > 4 * x.shape[1] else 2)
    return reduce(iadd, map_threads(lambda piece: piece.T @ piece, pieces))


def add_gram(out: Floats, parts: Sequence[Part], weights: Floats) -> None:
    """Add the blocks of X'WX on and below the diagonal to `out`, as far as it has columns."""
    edges = [0, *accumulate(part.shape[1] for part in parts)]
    for j, b in enumerate(parts):
        left, right = edges[j : j + 2]
        if left == right or right > out.shape[1]:
            continue
        if isinstance(b, Sparse):
            for a, top in zip(parts[j:], edges[j:], strict=False):
                if isinstance(a, Sparse):
                    add_cross(out, top, left, a.start, a.values, b.start, b.values, weights)
                else:
                    block = transposed_times([b], a * weights[:, None])
                    out[top : top + a.shape[1], left:right] += block.T
        elif weights.min() >= 0:
            root = np.sqrt(weights)[:, None]
            scaled = b if b.shape[1] >= _WIDE and (root == 1).all() else b * root
            out[left:right, left:right] += _squared(scaled)
            if later := parts[j + 1 :]:
                out[right:, left:right] += transposed_times(later, scaled * root)
        else:
            out[left:, left:right] += transposed_times(parts[j:], b * weights[:, None])


def lower_gram(parts: Sequence[Part], weights: Floats, without: int = 0) -> Floats:
    """X'WX on and below its diagonal, `without` that many of its last columns."""
    size = sum(part.shape[1] for part in parts)
    out = np.zeros((size, size - without))
    add_gram(out, parts, weights)
    return out


def gram(parts: Sequence[Part], weights: Floats) -> Floats:
    """X'WX."""
    out = lower_gram(parts, weights)
    mirror(out)
    return out


def cross_products(left: Sequence[Part], right: Sequence[Part], weights: Floats) -> Floats:
    """X'WZ, for the parts of X and of Z."""
    tops, edges = ([0, *accumulate(part.shape[1] for part in parts)] for parts in (left, right))
    out = np.zeros((tops[-1], edges[-1]))
    if not weights.any():  # as between parameters that are orthogonal
        return out
    for b, start, stop in zip(right, edges, edges[1:], strict=False):
        if not isinstance(b, Sparse):
            out[:, start:stop] = transposed_times(left, b * weights[:, None])
            continue
        for a, top, bottom in zip(left, tops, tops[1:], strict=False):
            if isinstance(a, Sparse):
                add_cross(out, top, start, a.start, a.values, b.start, b.values, weights)
            else:
                out[top:bottom, start:stop] = transposed_times([b], a * weights[:, None]).T
    return out


class Rows:
    """`read` gives the parts of a slice of the `n` rows; they have `size` columns in all.

    The parts are kept between passes if that takes no more than `room` bytes beyond the one chunk
    that any pass holds.
    """

    def __init__(
        self,
        n: int,
        size: int,
        read: Callable[[slice], Sequence[Part]],
        chunk: int = CHUNK,
        room: int = CACHED_BYTES,
    ) -> None:
        self.n, self.size, self._read, self._chunk = n, size, read, chunk
        count = math.ceil(n / chunk)  # of equal size, so that no thread waits for another
        self.slices = blocks(n, math.ceil(n / count)) if n else [slice(0, 0)]
        self.kept: dict[tuple[int, int], Sequence[Part]] = {}  # by a chunk's start and stop
        self._room = room

    @classmethod
    def of(cls, matrix: Floats) -> "Rows":
        return cls(len(matrix), matrix.shape[1], lambda rows: [matrix[rows]])

    def for_sums(self, count: int) -> "Rows":
        """The same rows, in chunks that are no smaller than the `count` sums that each gives.

        Otherwise, with thousands of levels, adding up the chunks would cost more than the rows do.
        A second thread holds a second such chunk, so there is room to keep it.
        """
        if self.n <= CHUNK or count <= CHUNK:
            return self
        numbers = sum(part.nbytes for part in self._read(slice(0, 1))) // 8
        chunk = max(CHUNK, count // numbers)
        return Rows(self.n, self.size, self._read, chunk, max(self._room, 8 * numbers * chunk))

    def for_one_pass(self) -> "Rows":
        """The same rows, whose parts are not kept."""
        return Rows(self.n, self.size, self._read, self._chunk, room=-1)

    def parts(self, rows: slice) -> Sequence[Part]:
        """One chunk's parts. They are kept if those of the other chunks take little memory."""
        if (parts := self.kept.get((rows.start, rows.stop))) is None:
            parts = self._read(rows)
            if (len(self.slices) - 1) * sum(part.nbytes for part in parts) <= self._room:
                self.kept[rows.start, rows.stop] = parts
        return parts

    def map(self, function: Callable[[slice, Sequence[Part]], T]) -> list[T]:
        """`function` of each chunk and its parts, on the thread pool."""
        return map_threads(lambda rows: function(rows, self.parts(rows)), self.slices)

    def sum(self, function: Callable[[slice, Sequence[Part]], Floats]) -> Floats:
        """The sum of those results."""
        return reduce(iadd, imap_threads(lambda at: function(at, self.parts(at)), self.slices))

    def times(self, coefficients: Floats) -> Floats:
        out = np.empty((self.n, coefficients.shape[1]))
        self.map(lambda rows, parts: np.copyto(out[rows], times(parts, coefficients)))
        return out
