"""Rows that are copies of others, and so must not be used to test a fit to those others."""

import numpy as np

from nlreg.formula.sample import Sample
from nlreg.models.base.conformal import copies_in
from nlreg.records import Floats, Ints

# Rounded data repeat a few rows by chance. Above this share of the rows, repeats are duplicates.
_MOST_CHANCE_REPEATS = 0.05


def duplicates(sample: Sample, y: Floats) -> Ints:
    """For each row, the first that it duplicates; itself, unless duplicates are common."""
    copies, rows = copies_in(sample.table, y), np.arange(sample.n)
    originals = np.count_nonzero(copies == rows)
    if originals > (1 - _MOST_CHANCE_REPEATS) * sample.n:
        return rows
    # With few distinct values of the predictors, as in a table of counts, rows repeat by chance.
    cells = np.count_nonzero(copies_in(sample.table, np.zeros(sample.n)) == rows)
    return copies if 2 * cells > originals else rows
