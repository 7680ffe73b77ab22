"""Kernels for summaries of a column that do not depend on the order of its rows."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats, Ints


@kernel
def mix_in(keys: np.ndarray, values: Floats) -> None:
    """Hash each value into its row's 64-bit key, by SplitMix64 (Steele, Lea and Flood 2014).

    Equal values hash alike, as do all NaNs. For a given key, different values never do.
    """
    for i in range(len(keys)):
        value = values[i] + 0.0 if values[i] == values[i] else np.inf
        key = (keys[i] ^ np.float64(value).view(np.uint64)) + np.uint64(0x9E3779B97F4A7C15)
        key = (key ^ (key >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        keys[i] = key ^ (key >> np.uint64(31))


@kernel
def tally(edges: Floats, x: Floats, cells: Ints, totals: Floats) -> None:
    """Count each x in its cell of `totals`, and add it to that cell's sum.

    `cells` comes with the last edge at or below x, or 0, and leaves with the cell: 2j + 1 at the
    edge j, and the even numbers around that for the gaps.
    """
    for i in range(len(x)):
        edge = edges[np.uint32(cells[i])]
        cell = 2 * cells[i] + 1 + (x[i] > edge) - (x[i] < edge)
        cells[i] = cell
        totals[np.uint32(cell), 0] += 1
        totals[np.uint32(cell), 1] += x[i]


@kernel
def pick_bits(starts: Ints, keys: np.ndarray, places: Ints) -> None:
    """Turn each row's part, in `places`, into one of that part's bits. `starts` are its words."""
    for i in range(len(places)):
        part = np.uint32(places[i])
        size = np.uint64(64 * (starts[part + 1] - starts[part]))
        places[i] = 64 * starts[part] + np.int64(
            ((keys[i] >> np.uint64(32)) * size) >> np.uint64(32)
        )


@kernel
def set_bits(words: np.ndarray, places: Ints) -> None:
    for place in places:
        words[np.uint32(place >> 6)] |= np.uint64(1) << np.uint64(place & 63)
