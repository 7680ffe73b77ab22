"""Fisher's information where it has no formula.

That of a family with a location and a scale depends, those aside, on its one or two shape
parameters alone. So it is found once by quadrature, on a grid of them, and is then interpolated.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from nlreg.records import Floats, Ints


@dataclass(frozen=True)
class InformationTable:
    """`values` is k × k × the grid, which has the evenly spaced `axes`."""

    axes: tuple[Floats, ...]
    values: Floats

    @classmethod
    def of(cls, axes: tuple[Floats, ...], scores: Floats, masses: Floats) -> "InformationTable":
        """From the k `scores` at nodes with these `masses`. The nodes run along the last axis."""
        masses = masses / masses.sum(axis=-1, keepdims=True)
        return cls(axes, np.einsum("k...n,l...n->kl...", scores * masses, scores))

    def at(self, *shapes: Floats) -> Floats:
        """k × k × rows, linear between the grid's points and constant beyond them.

        If the shapes are the same in every row, there is only one row.
        """
        if len(shapes[0]) and not any(np.ptp(shape) for shape in shapes):
            shapes = tuple(shape[:1] for shape in shapes)
        sides = []
        for axis, shape in zip(self.axes, shapes, strict=True):
            place = (np.nan_to_num(shape).clip(axis[0], axis[-1]) - axis[0]) / (axis[1] - axis[0])
            below = np.minimum(place.astype(int), len(axis) - 2)
            sides.append([(below, below + 1 - place), (below + 1, place - below)])
        lower, entries = self._lower
        total = np.zeros((len(lower), len(shapes[0])))
        for corner in product(*sides):
            places, shares = zip(*corner, strict=True)
            cells = np.ravel_multi_index(places, self.values.shape[2:])
            total += lower.take(cells, axis=1) * prod(shares)
        return total[entries]

    @cached_property
    def _lower(self) -> tuple[Floats, Ints]:
        """A row for each entry on or below the diagonal, and the row that each entry has."""
        rows, columns = np.tril_indices(len(self.values))
        entries = np.empty(self.values.shape[:2], int)
        entries[rows, columns] = entries[columns, rows] = np.arange(len(rows))
        return self.values[rows, columns].reshape(len(rows), -1), entries


def rescaled(information: Floats, slopes: list[Floats | float]) -> Floats:
    """Rows × k × k, from `at` and the derivatives of the table's parameters by the predictors."""
    factors = np.array(np.broadcast_arrays(*slopes))
    return (information * factors * factors[:, None]).T
