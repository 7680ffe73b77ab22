"""Equal rows of a matrix, and an order of its rows that depends on their values alone."""

import numpy as np

from nlreg.numerics.equal import first_equals
from nlreg.numerics.ranks import candidates
from nlreg.records import Floats, Ints


def _projections(x: Floats) -> Floats:
    """Each row along a direction on which different rows hardly ever coincide."""
    return np.vecdot(x, np.sin(np.arange(1.0, x.shape[1] + 1))) + 0.0


def radial_order(x: Floats, y: Floats) -> Ints:
    """The rows of a standardised x by their length, then by y, with equal rows together.

    Lengths are rounded, so that the order survives a change of units or of the columns' order.
    """
    squares = np.vecdot(x, x)
    _, exponent = np.frexp(squares.max())
    lengths = np.ldexp(squares, -exponent).astype(np.float32)
    order = np.argsort(lengths)
    # Sorting by several keys is slow, so it is done only for the rows that tie.
    same = np.diff(lengths[order], prepend=-1, append=-1) == 0
    tied = same[1:] | same[:-1]
    rows = np.sort(order[tied])
    order[tied] = rows[np.lexsort((_projections(x)[rows], y[rows], lengths[rows]))]
    return order


def leading_rows(x: Floats) -> Ints:
    """For each row, the first row that equals it."""
    firsts = np.empty(len(x), np.int64)
    table = np.zeros(1 << (3 * len(x) // 2).bit_length(), np.int64)
    first_equals(x, table, np.empty(x.shape[1], np.uint64), firsts)
    return firsts


def run_starts(x: Floats, order: Ints, y: Floats) -> Ints:
    """Where each run of rows with equal x and y starts in `order`, and then its end."""
    keys = y[order]
    same = np.concatenate([[False], keys[1:] == keys[:-1], [False]])
    suspects = np.flatnonzero(same)
    same[suspects] = (x[order[suspects]] == x[order[suspects - 1]]).all(axis=1)
    return np.flatnonzero(~same)


def ranks_in(order: Ints) -> Floats:
    """Each row's place in `order`."""
    ranks = np.empty(len(order))
    ranks[order] = np.arange(len(order))
    return ranks


def spread(order: Ints, most: int) -> Ints:
    """At most `most` rows, at even steps through `order`."""
    return order[_even_ranks(len(order), most)]


def _even_ranks(n: int, most: int) -> Ints:
    size = min(n, most)
    return np.arange(n, 2 * size * n, 2 * n) // (2 * size)


def spread_by(keys: Floats, most: int) -> Ints:
    """`spread(keys.argsort(), most)` for finite keys, without sorting them all."""
    ranks, low, high = _even_ranks(len(keys), most), keys.min(), keys.max()
    if len(keys) < 8 * most or not 1e-290 < high - low < np.inf:
        return keys.argsort()[ranks]
    rows = np.empty(len(keys), np.intp)
    rows = rows[: candidates(keys, low=low, high=high, ranks=ranks, out=rows)]
    return rows[keys[rows].argsort()[ranks]]
