"""The levels of random effects, solved for in terms of the other coefficients.

B holds the levels' cross-products with those, and D is the levels' own penalised block. As the
others move by b, the levels move by −Eb, where E = D⁻¹B. E has a row for every level, so it is the
one long matrix that is kept, and products with it are taken a block at a time.
"""

from functools import cached_property

import numpy as np

from nlreg.numerics.levels.inverse import LevelInverse
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats, Ints

_CACHED_CELLS = 2**16
# Solves are made for a few columns at a time.
_CELLS_AT_ONCE, _FEWEST_COLUMNS = 2**20, 8


class Elimination:
    """`levels` is D⁻¹, and `absorbed` is B'D⁻¹B."""

    def __init__(self, levels: LevelInverse, border: Floats) -> None:
        self.levels, self._slopes = levels, levels.half(border)
        self.absorbed = self._slopes.T @ self._slopes
        levels.backward(self._slopes)
        self.spread = map_threads if border.size > _CELLS_AT_ONCE else map

    def extended(self, moves: Floats) -> Floats:
        """`moves` of the other coefficients, in columns, above those of the levels that follow."""
        out = np.empty((len(moves) + self.levels.size, moves.shape[1]))
        out[: len(moves)], places, reverse = moves, self._places, -moves

        def fill(some: slice) -> None:
            out[places[some]] = self._slopes[some] @ reverse

        list(self.spread(fill, self._blocks))
        return out

    def passed_on(self, vectors: Floats) -> Floats:
        """v'E, for a vector or for each row of a matrix."""
        return vectors[..., self.levels.order] @ self._slopes

    @cached_property
    def _places(self) -> Ints:
        return (self._slopes.shape[1] + np.arange(self.levels.size))[self.levels.order]

    @cached_property
    def _blocks(self) -> list[slice]:
        rows, columns = self._slopes.shape
        return blocks(rows, max(_CACHED_CELLS // max(columns, 1), 4 * columns))

    def squares(self, root: Floats, scales: Floats) -> Floats:
        """T'·diag(a)·T, where T = E·root, for each row a of `scales`."""
        roots = np.sqrt(scales[:, self.levels.order])

        def of_rows(some: slice) -> Floats:
            tail, out = self._slopes[some] @ root, np.empty((len(scales), *root.shape))
            for square, own in zip(out, roots[:, some], strict=True):
                used = np.flatnonzero(own)
                rows = tail.take(used, axis=0)
                rows *= own[used, None]
                square[:] = rows.T @ rows
            return out

        return np.sum(list(self.spread(of_rows, self._blocks)), axis=0)

    def row_forms(self, root: Floats, inner: Floats) -> Floats:
        """The diagonal of T·inner·T'."""

        def of_rows(some: slice) -> Floats:
            tail = self._slopes[some] @ root
            return np.vecdot(tail @ inner, tail)

        return np.concatenate(list(self.spread(of_rows, self._blocks)))[self.levels.position]

    def solved_forms(self, root: Floats, scale: Floats) -> Floats:
        """The diagonal of D⁻¹·diag(scale)·TT'."""
        ordered = scale[self.levels.order, None]

        def of_columns(some: slice) -> Floats:
            tail = self._slopes @ root[:, some]
            solved = tail * ordered
            self.levels.forward(solved)
            self.levels.backward(solved)
            return np.einsum("ij,ij->i", solved, tail)

        pieces = self.spread(of_columns, self.column_blocks)
        return sum(pieces, np.zeros(len(scale)))[self.levels.position]

    def forms(self, root: Floats, scales: Floats) -> Floats:
        """tr(T'·diag(a)·D⁻¹·diag(b)·T), for each pair of rows of `scales`."""
        ordered = scales[:, self.levels.order]

        def of_columns(some: slice) -> Floats:
            return self.levels.scaled_forms(self._slopes @ root[:, some], ordered)

        return sum(self.spread(of_columns, self.column_blocks), np.zeros((len(scales),) * 2))

    @cached_property
    def column_blocks(self) -> list[slice]:
        rows, columns = self._slopes.shape
        return blocks(columns, max(_CELLS_AT_ONCE // rows, _FEWEST_COLUMNS))
