"""Functions of the distance from a centre: Duchon's splines, correlations, splines on a sphere."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np

from nlreg.numerics.threads import blocks
from nlreg.records import Floats, record, require, shapes, within
from nlreg.terms.smooth.space import SmoothBasis

MAX_ORDER = 6


class Radial:
    """A function of distance. The polynomials of degree below its `order` go unpenalised."""

    order: int
    # Whether the weights must be orthogonal to those polynomials for the penalty to be positive.
    is_conditional: ClassVar[bool] = True

    def validate(self) -> None:
        within(self, "order", 1, MAX_ORDER)

    def __call__(self, distances: Floats) -> Floats:
        raise NotImplementedError

    def coordinates(self, x: Floats) -> Floats:
        """The points between which the distances are straight."""
        return x

    def between(self, x: Floats, centres: Floats) -> Floats:
        """Its value from each row of x to each centre."""
        squares = np.square(x[:, :1] - centres[:, 0])
        for axis in range(1, x.shape[1]):
            squares += np.square(x[:, axis, None] - centres[:, axis])
        return self(np.sqrt(squares, out=squares))


@record("duchon_radial")
class Duchon(Radial):
    """r to the `power`, times log r if that is even (Duchon 1977). For derivatives of order m in
    d dimensions the power is 2m + 2s − d, and a thin plate spline has s = 0."""

    order: int
    power: int

    def validate(self) -> None:
        super().validate()
        within(self, "power", 1, 2 * MAX_ORDER)

    def __call__(self, distances: Floats) -> Floats:
        values = np.log(np.maximum(distances, 1e-300)) if self.power % 2 == 0 else 1.0
        values = values * distances * (-1) ** (self.power // 2 + 1)
        for _ in range(self.power - 1):  # far quicker than a power
            values *= distances
        return values


def polynomials(x: Floats, order: int) -> Floats:
    """Every product of fewer than `order` of the columns, the constant first."""
    axes = range(x.shape[1])
    powers = [each for n in range(order) for each in combinations_with_replacement(axes, n)]
    return np.column_stack([x[:, list(power)].prod(axis=1) for power in powers])


@record("radial_basis")
class RadialBasis(SmoothBasis):
    """Polynomials, then `weights` on the `radial` about `centres`, of (x − shift)/scale."""

    shift: Floats
    scale: Floats
    centres: Floats
    weights: Floats
    radial: Radial

    is_costly = True

    def validate(self) -> None:
        sizes = shapes(self, shift="d", scale="d", centres="me", weights="mk")
        require(1 <= sizes["d"] <= 4 and sizes["m"], "it has the wrong number of inputs or centres")
        axes = self.radial.coordinates(self.shift[None]).shape[1]
        require(axes == sizes["e"], "its centres have the wrong dimension")

    @property
    def input_count(self) -> int:
        return len(self.shift)

    @property
    def size(self) -> int:
        d = self.centres.shape[1]
        return math.comb(d + self.radial.order - 1, d) + self.weights.shape[1]

    def evaluate(self, inputs: Sequence[Any]) -> Floats:
        x = self.radial.coordinates((np.column_stack(inputs) - self.shift) / self.scale)
        out, free = np.empty((len(x), self.size)), self.size - self.weights.shape[1]
        out[:, :free] = polynomials(x, self.radial.order)
        for rows in blocks(len(x), 64):
            out[rows, free:] = self.radial.between(x[rows], self.centres) @ self.weights
        return out
