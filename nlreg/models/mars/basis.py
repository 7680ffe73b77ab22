"""The terms of a MARS model: products of hinges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nlreg.models.mars.columns import Columns
from nlreg.models.mars.kernels.search import evaluate_terms
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats, Ints, finite, record, require, shapes, within

_BLOCK_ROWS = 8192


class Hinge(NamedTuple):
    """max(0, sign·(x − knot)) of one column. With a sign of 0 it is x − knot, which is linear."""

    column: int
    knot: float
    sign: int

    def values(self, x: Columns) -> Floats:
        distance = x.take([self.column])[0] - self.knot
        return np.maximum(self.sign * distance, 0.0) if self.sign else distance


# The empty product is the intercept.
Term = tuple[Hinge, ...]


@record("mars_basis")
class HingeBasis:
    """A row for each term and a column for each of its hinges; `columns` is padded with -1.

    `limits`, if there are any, has the lower and upper bound of each term, for `linear_predictor`.
    """

    columns: Ints
    knots: Floats
    signs: Ints
    limits: Floats | None = None

    def validate(self) -> None:
        require(all(shapes(self, columns="mk", knots="mk", signs="mk").values()), "it is empty")
        within(self, "signs", -1, 1)
        finite(self, "knots")
        if self.limits is not None:
            require(self.limits.shape == (len(self), 2), "its limits have the wrong shape")
            require(bool((self.limits[:, 0] <= self.limits[:, 1]).all()), "its limits are crossed")

    @classmethod
    def of(cls, terms: Sequence[Term]) -> "HingeBasis":
        shape = len(terms), max(1, *map(len, terms))
        basis = cls(np.full(shape, -1, np.int64), np.zeros(shape), np.zeros(shape, np.int64))
        for row, term in enumerate(terms):
            for k, hinge in enumerate(term):
                basis.columns[row, k], basis.knots[row, k], basis.signs[row, k] = hinge
        return basis

    def __len__(self) -> int:
        return len(self.columns)

    def terms(self) -> list[Term]:
        rows = zip(self.columns.tolist(), self.knots.tolist(), self.signs.tolist(), strict=True)
        return [
            tuple(Hinge(*hinge) for hinge in zip(*row, strict=True) if hinge[0] >= 0)
            for row in rows
        ]

    def take(self, terms: Ints) -> "HingeBasis":
        limits = None if self.limits is None else self.limits[terms]
        return HingeBasis(self.columns[terms], self.knots[terms], self.signs[terms], limits)

    def in_reading_order(self, terms: Ints) -> Ints:
        """`terms`, sorted by degree, then by column, then from the lowest knot up."""
        columns = self.columns[terms]
        keys = self.signs[terms], self.knots[terms], columns
        degrees = (columns >= 0).sum(axis=1)
        return terms[np.lexsort([*(row for key in keys for row in key.T[::-1]), degrees])]

    def without_origins(self, coef: Floats) -> tuple["HingeBasis", Floats]:
        """The same function, with each linear main effect written as x and not as x − origin."""
        alone = (self.signs[:, 0] == 0) & ((self.columns >= 0).sum(axis=1) == 1)
        knots, coef = self.knots.copy(), coef.copy()
        coef[0] -= knots[alone, 0] @ coef[alone]
        knots[alone, 0] = 0.0
        limits = None if self.limits is None else self.limits + (self.knots - knots)[:, :1]
        return HingeBasis(self.columns, knots, self.signs, limits), coef

    def matrix(self, x: Floats) -> Floats:
        """The value of each term in each row of `x`."""
        out = np.ones((len(self), len(x)))
        evaluate_terms(np.require(x, float, ["C", "W"]), self.columns, self.knots, self.signs, out)
        return out.T

    def evaluate(self, x: Columns, rows: slice = slice(None)) -> Floats:
        """The `matrix` of these `rows` of `x`. Only the columns in use are built."""
        used = sorted(set(self.columns.ravel().tolist()) - {-1})
        renumbered = np.array([-1, *used]).searchsorted(self.columns) - 1
        return HingeBasis(renumbered, self.knots, self.signs).matrix(x.take(used, rows).T)

    def linear_predictor(self, values: Floats, coef: Floats, centre: Floats) -> Floats:
        """values @ coef, with the `limits` applied as far as they move it toward `centre`.

        Large terms may cancel each other, and limiting only one of them would undo that.
        """
        free = values @ coef
        if self.limits is None:
            return free
        limited = np.clip(values, self.limits[:, 0], self.limits[:, 1]) @ coef
        return np.clip(limited, np.minimum(free, centre), np.maximum(free, centre))

    def predict(self, x: Columns, coef: Floats, centre: Floats) -> Floats:
        """The `linear_predictor` of each row of `x`, computed a block of rows at a time."""

        def predict_block(rows: slice) -> Floats:
            return self.linear_predictor(self.evaluate(x, rows), coef, centre)

        return np.concatenate(map_threads(predict_block, blocks(x.n, _BLOCK_ROWS) or [slice(0)]))
