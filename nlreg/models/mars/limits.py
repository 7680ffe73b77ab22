"""How far a term is followed beyond the values that it took in training."""

from dataclasses import replace

import numpy as np

from nlreg.models.mars.basis import HingeBasis
from nlreg.models.mars.columns import Columns
from nlreg.records import Bools

# A limited term runs on for this many times its training range, and is constant from there.
REACH = 2


def with_limits(basis: HingeBasis, x: Columns, two_valued: Bools, *, few_rows: bool) -> HingeBasis:
    """`basis` with limits on its products of numeric predictors, or with `few_rows` on every term.

    These are the best of so many candidates that their slopes may rest on a handful of rows. A new
    row of a long-tailed predictor can then multiply a slope by a hundred times any training value.
    """
    numeric = np.isin(basis.columns, np.flatnonzero(~two_valued))
    limited = np.flatnonzero(numeric.sum(axis=1) >= (1 if few_rows else 2))
    if not len(limited):
        return basis
    values = basis.take(limited).evaluate(x)
    low, high = values.min(axis=0), values.max(axis=0)
    limits = np.tile([-np.inf, np.inf], (len(basis), 1))
    limits[limited] = np.column_stack([low - REACH * (high - low), high + REACH * (high - low)])
    return replace(basis, limits=limits)
