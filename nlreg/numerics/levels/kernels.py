"""Loops over the sparse columns of a Cholesky factor L, laid out as `Ordering` describes.

`square` is the dense part, with entry (row, column) at [column, row]. If a column has entries in
two rows, the earlier row's column has an entry in the later, so each search finds what it seeks.
"""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats, Ints


@kernel
def eliminate(starts: Ints, rows: Ints, values: Floats, square: Floats) -> bool:
    """Turn the matrix's sparse columns into those of L, and `square` into their Schur complement.

    False if the matrix is not positive definite.
    """
    count = len(starts) - 1
    for j in range(count):
        first, stop = starts[j], starts[j + 1]
        if not values[first] > 0:
            return False
        scale = 1 / np.sqrt(values[first])
        for a in range(first, stop):
            values[a] *= scale
        for a in range(first + 1, stop):
            column, factor = rows[a], values[a]
            if column >= count:
                target = square[column - count]
                for b in range(a, stop):
                    target[np.uint64(rows[b] - count)] -= factor * values[np.uint64(b)]
                continue
            at, last = starts[column], starts[column + 1] - 1
            for b in range(a, stop):
                while at < last and rows[np.uint64(at)] < rows[np.uint64(b)]:
                    at += 1
                values[np.uint64(at)] -= factor * values[np.uint64(b)]
    return True


@kernel(reorder=True)
def invert(starts: Ints, rows: Ints, factor: Floats, inverse: Floats, square: Floats) -> None:
    """Fill the zeros of `inverse` with the entries of (LL')⁻¹ where L has entries, given those in
    `square`, by the recurrence of Takahashi, Fagan and Chen (1973)."""
    count = len(starts) - 1
    for j in range(count - 1, -1, -1):
        first, stop = starts[j], starts[j + 1]
        for a in range(first + 1, stop):
            column, weight, total = rows[a], factor[a], 0.0
            if column >= count:
                source = square[column - count]
                for b in range(a + 1, stop):
                    entry = source[np.uint64(rows[np.uint64(b)] - count)]
                    inverse[np.uint64(b)] += entry * weight
                    total += entry * factor[np.uint64(b)]
                inverse[a] += total + source[column - count] * weight
                continue
            at, last = starts[column], starts[column + 1] - 1
            for b in range(a + 1, stop):
                while at < last and rows[np.uint64(at)] < rows[np.uint64(b)]:
                    at += 1
                entry = inverse[np.uint64(at)]
                inverse[np.uint64(b)] += entry * weight
                total += entry * factor[np.uint64(b)]
            inverse[a] += total + inverse[starts[column]] * weight
        scale = 1 / factor[first]
        total = scale
        for a in range(first + 1, stop):
            inverse[a] *= -scale
            total -= inverse[a] * factor[a]
        inverse[first] = total * scale


@kernel(reorder=True)
def substitute(starts: Ints, rows: Ints, factor: Floats, x: Floats, backward: bool) -> None:
    """The sparse columns' share of L⁻¹x or, `backward`, of L'⁻¹x, in place."""
    count, width = len(starts) - 1, x.shape[1]
    for step in range(count):
        j = count - 1 - step if backward else step
        first, stop = starts[j], starts[j + 1]
        scale = 1 / factor[first]
        for a in range(first + 1, stop):
            target, source = (j, rows[a]) if backward else (rows[a], j)
            weight = factor[a] if backward else factor[a] * scale
            for k in range(width):
                x[np.uint64(target), k] -= weight * x[np.uint64(source), k]
        for k in range(width):
            x[j, k] *= scale


@kernel
def quadratic_forms(
    starts: Ints,
    rows: Ints,
    inverse: Floats,
    square: Floats,
    edges: Ints,
    columns: Ints,
    values: Floats,
    out: Floats,
) -> None:
    """x'(LL')⁻¹x for each row x of a sparse matrix whose `columns` rise within each row. It is -1
    if that takes an entry which `inverse` lacks."""
    count = len(starts) - 1
    for i in range(len(out)):
        total, is_known = 0.0, True
        for a in range(edges[i], edges[i + 1]):
            column, own = columns[a], 0.0
            if column >= count:
                for b in range(a, edges[i + 1]):
                    own += values[b] * square[column - count, columns[b] - count]
                total += values[a] * (2 * own - values[a] * square[column - count, column - count])
                continue
            at, last = starts[column], starts[column + 1] - 1
            for b in range(a, edges[i + 1]):
                while at < last and rows[np.uint64(at)] < columns[np.uint64(b)]:
                    at += 1
                is_known = is_known and rows[np.uint64(at)] == columns[np.uint64(b)]
                own += values[np.uint64(b)] * inverse[np.uint64(at)]
            if not is_known:
                break
            total += values[a] * (2 * own - values[a] * inverse[starts[column]])
        out[i] = total if is_known else -1.0
