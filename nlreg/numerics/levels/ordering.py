"""The order in which a sparse symmetric matrix is factorised, and the entries that this fills in.

It is a form of multiple minimum degree (Liu 1985). Each round eliminates every column that is
less connected than its neighbours, so the curves of all subjects go in one round, and nested
effects in a round for each level of nesting. What crossed effects fill in is left to LAPACK.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from nlreg.errors import FormulaError
from nlreg.records import Bools, Ints

MOST_DENSE = 12_000
_MOST_ENTRIES = MOST_DENSE**2
# LAPACK is so much faster that it takes any column which is fuller than one entry in this many.
_SPARSE_SHARE = 8
# A round costs about as much for each entry as all the fit's dense work does for this many cells.
_ROUND_COST = 50
_HASH_BITS = 40


@dataclass(frozen=True, eq=False)
class Ordering:
    """Column j of the matrix is column `position[j]` of its Cholesky factor; `order` maps back.

    The factor's first columns are sparse: column j has the increasing `rows` from `starts[j]` to
    `starts[j + 1]`, of which the first is j. The last `dense` columns are a square array. One
    vector holds both, in which `diagonal` and `entries` place the matrix's diagonal and the rest.
    """

    order: Ints
    position: Ints
    starts: Ints
    rows: Ints
    dense: int
    diagonal: Ints
    entries: Ints


def find_ordering(lower: sparse.csr_array) -> Ordering:
    """For the symmetric matrix that has the entries of `lower` below its diagonal."""
    size = lower.shape[0]
    pattern = sparse.csr_array((np.ones(lower.nnz, bool), lower.indices, lower.indptr), lower.shape)
    order, counts, neighbours = _eliminate(pattern + pattern.T + sparse.eye_array(size, dtype=bool))
    position, count = np.argsort(order), len(counts)
    columns, rows = np.repeat(np.arange(count), counts), position[neighbours]
    keys = np.sort((columns * size + rows)[rows >= columns])

    def place(a: Ints, b: Ints) -> Ints:
        column, row = np.minimum(a, b), np.maximum(a, b)
        in_square = len(keys) + (column - count) * (size - count) + row - count
        return np.where(column < count, keys.searchsorted(column * size + row), in_square)

    return Ordering(
        order=order,
        position=position,
        starts=keys.searchsorted(np.arange(count + 1) * size),
        rows=keys % size,
        dense=size - count,
        diagonal=place(position, position),
        entries=place(np.repeat(position, np.diff(lower.indptr)), position[lower.indices]),
    )


def _eliminate(graph: sparse.csr_array) -> tuple[Ints, Ints, Ints]:
    """The order of all the columns; and for those that are sparse, the number of neighbours that
    each has in its turn, and those neighbours. Every column is its own neighbour."""
    left = np.arange(graph.shape[0])
    codes = np.random.default_rng(0).integers(2**_HASH_BITS, size=len(left))
    order, counts, neighbours = [], [left[:0]], [left[:0]]
    while len(left):
        chosen = _least_connected(graph, codes[left])
        if int(chosen.sum()) * len(left) ** 2 < _ROUND_COST * graph.nnz:
            break
        own, others = graph[chosen], ~chosen
        order.append(left[chosen])
        counts.append(np.diff(own.indptr))
        neighbours.append(left[own.indices])
        # Chosen columns that are neighbours have the same neighbours, so the first stands for all.
        among_chosen = np.where(chosen[own.indices], own.indices, len(left))
        is_first = np.minimum.reduceat(among_chosen, own.indptr[:-1]) == np.flatnonzero(chosen)
        links, left = own[is_first][:, others], left[others]
        if graph.nnz + np.square(np.diff(links.indptr), dtype=float).sum() > _MOST_ENTRIES:
            _check_dense(len(left))
        graph = sparse.csr_array(graph[others][:, others] + links.T @ links)
    _check_dense(len(left))
    return np.concatenate([*order, left]), np.concatenate(counts), np.concatenate(neighbours)


def _least_connected(graph: sparse.csr_array, codes: Ints) -> Bools:
    """The sparse columns that come before all their neighbours.

    A column's rank is its number of entries over its neighbours' mean. By the number alone, a
    lecturer with few students would go before them and join them all together. Ties go by a hash of
    the neighbours, so that columns with the same neighbours are taken together.
    """
    firsts, degrees = graph.indptr[:-1], np.diff(graph.indptr).astype(np.int64)
    is_sparse = degrees * _SPARSE_SHARE <= len(degrees)
    ratios = degrees**2 / np.add.reduceat(degrees[graph.indices], firsts)
    ranks = (np.where(is_sparse, np.minimum(ratios, 2), 3) * 2**20).astype(np.int64)
    keys = ranks << _HASH_BITS | np.add.reduceat(codes[graph.indices], firsts) % 2**_HASH_BITS
    return is_sparse & (keys == np.minimum.reduceat(keys[graph.indices], firsts))


def _check_dense(count: int) -> None:
    if count > MOST_DENSE:
        raise FormulaError(
            f"The random effects are crossed so widely that {count:,} of their levels must be "
            f"solved for together, and the limit is {MOST_DENSE:,}. Merge the rare levels of the "
            "second largest factor, or leave it out."
        )
