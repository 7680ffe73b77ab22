"""Copies: rows that record one observation several times, and so must not validate each other."""

import numpy as np

from nlreg.numerics.distinct import leading_rows
from nlreg.records import Floats, Ints

# Equal rows are independent observations where chance would give this many more like them. It is
# low because a response is likelier at its own predictors than in the whole sample.
_BY_CHANCE = 0.1
_FEWEST_ORIGINALS = 20


def first_copies(points: Ints, y: Floats) -> Ints:
    """For each row, the first of its copies. `points` are equal where the predictors are.

    Rows with equal predictors and response are copies, unless chance explains them, as it does
    for counts in the cells of a table. The count to expect by chance is the number of other rows
    at the point, times the share of all rows that have this response.
    """
    rows, at_point = np.arange(len(y)), np.bincount(points)[points]
    if at_point.max() == 1:
        return rows
    firsts = leading_rows(np.column_stack([points, y]).astype(float, copy=False))
    equal = np.bincount(firsts)[firsts]
    if equal.max() in (1, len(y)):
        return rows
    responses = leading_rows(y[:, None].astype(float))
    expected = (at_point - equal) * np.bincount(responses)[responses] / len(y)
    return np.where(expected < _BY_CHANCE, firsts, rows)


def first_class_copies(points: Ints, y: Floats) -> Ints:
    """`first_copies` for a response of classes, in which equal values prove little.

    Where predictors repeat by chance, their rows often differ in class. So repeats are copies only
    if that is rare. One rule holds for all rows: leaving out whole just those points that have
    one class would use the response that is to be predicted.
    """
    rows, repeated = np.arange(len(y)), np.count_nonzero(np.bincount(points) > 1)
    if not repeated:
        return rows
    firsts = leading_rows(np.column_stack([points, y]).astype(float, copy=False))
    mixed = np.count_nonzero(np.bincount(points[firsts == rows]) > 1)
    # Nor are they copies if a few points hold all the rows, as where a factor decides the class.
    is_table = np.count_nonzero(firsts == rows) < _FEWEST_ORIGINALS
    return rows if is_table or mixed > _BY_CHANCE * repeated else firsts


def merge_copies(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """One row for each set of copies, with their total weight."""
    firsts = first_copies(leading_rows(np.ascontiguousarray(x)), y)
    kept = np.flatnonzero(firsts == np.arange(len(y)))
    if len(kept) == len(y):
        return x, y, weights
    return x[kept], y[kept], np.bincount(firsts, weights)[kept].astype(float)
