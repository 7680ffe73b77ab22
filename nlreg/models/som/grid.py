"""The hexagonal grid of a map's units."""

import math

import numpy as np

from nlreg.records import Bools, Floats


def positions(rows: int, columns: int) -> Floats:
    """The centres of the units, row by row from the bottom left; neighbours are 1 apart."""
    row, column = np.divmod(np.arange(rows * columns), columns)
    return np.column_stack([column + row % 2 / 2, row * math.sqrt(3) / 2])


def squared_distances(centres: Floats) -> Floats:
    """The squared distance on the grid between each pair of units."""
    across, up = centres.T
    return (across[:, None] - across) ** 2 + (up[:, None] - up) ** 2


def adjacency(centres: Floats) -> Bools:
    """Which pairs of units touch."""
    return np.abs(squared_distances(centres) - 1) < 0.01
