"""The compiled loops of a self-organising map.

`codes` has a row for each variable and a column for each unit. Its columns are padded to a multiple
of `UNITS_AT_ONCE` with codes that no row is near.
"""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import LANES, filled, load, store
from nlreg.records import Floats, Ints

UNITS_AT_ONCE = 2 * LANES


@kernel(reorder=True)
def _distances(x: Floats, i: int, codes: Floats, out: Floats) -> None:
    """The squared distances from row i to the codes, into the one row of `out`."""
    for k in range(0, codes.shape[1], UNITS_AT_ONCE):
        first = second = filled(0.0)
        for j in range(x.shape[1]):
            one, other = load(codes, j, k) - x[i, j], load(codes, j, k + LANES) - x[i, j]
            first, second = first + one * one, second + other * other
        store(out, 0, k, first)
        store(out, 0, k + LANES, second)


@kernel
def _argmin(values: Floats) -> int:
    """The first position of the least value. No value may be negative.

    Their bits sort as they do, and the minimum of integers vectorises where that of floats cannot.
    """
    bits = values.view(np.int64)
    least = bits[0]
    for k in range(len(bits)):
        least = min(least, bits[k])
    first = len(bits)
    for k in range(len(bits)):
        first = min(first, k if bits[k] == least else len(bits))
    return first


@kernel(allocates=True)
def nearest(x: Floats, codes: Floats, units: Ints, squares: Floats, second_units: Ints) -> None:
    """Each row's nearest unit, its squared distance and, unless that is empty, `second_units`."""
    buffer = np.empty((1, codes.shape[1]))
    distances = buffer[0]
    for i in range(len(x)):
        _distances(x, i, codes, buffer)
        units[i] = _argmin(distances)
        squares[i] = distances[units[i]]
        if len(second_units):
            distances[units[i]] = np.inf
            second_units[i] = _argmin(distances)


@kernel
def accumulate(x: Floats, weights: Floats, units: Ints, sums: Floats, masses: Floats) -> None:
    """Add each weighted row to its unit's column of `sums`, and its weight to `masses`."""
    for i in range(len(x)):
        masses[units[i]] += weights[i]
        for j in range(x.shape[1]):
            sums[j, units[i]] += weights[i] * x[i, j]


@kernel(allocates=True)
def transfer(x: Floats, weights: Floats, units: Ints, codes: Floats, masses: Floats) -> float:
    """One pass of Hartigan's (1975) method; gives the fall in the sum of squared distances.

    A row moves to the unit where it adds least to that sum, allowing for the move of both means.
    Every mass must be above the weight of the unit's rows, so that none is ever zero.
    """
    buffer = np.empty((1, len(masses)))
    costs, fall = buffer[0], 0.0
    for i in range(len(x)):
        old, weight = units[i], weights[i]
        _distances(x, i, codes, buffer)
        staying = costs[old] * masses[old] / (masses[old] - weight)
        # For most rows only their own unit is cheap enough, which a count shows with no division.
        rivals = 0
        for k in range(len(costs)):
            rivals += 1 if costs[k] * masses[k] < staying * (masses[k] + weight) else 0
        if rivals < 2:
            continue
        for k in range(len(costs)):
            costs[k] *= masses[k] / (masses[k] + weight)
        costs[old] = staying
        new = _argmin(costs)
        if costs[new] < staying:
            fall += weight * (staying - costs[new])
            units[i] = new
            masses[old] -= weight
            masses[new] += weight
            for j in range(x.shape[1]):
                codes[j, old] -= weight / masses[old] * (x[i, j] - codes[j, old])
                codes[j, new] += weight / masses[new] * (x[i, j] - codes[j, new])
    return fall
