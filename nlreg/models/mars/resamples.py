"""Folds and bootstrap samples that depend on no order of rows, columns or levels, and no units."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nlreg.inference.importance import shuffled
from nlreg.models.mars.columns import Columns
from nlreg.numerics.threads import blocks
from nlreg.records import Floats, Ints

FOLDS = 5
# No more folds are made once they have held out this many rows of the rarest class.
_ENOUGH_ROWS = 200
_BLOCK_CELLS = 2**18


def row_keys(x: Columns, y: Floats, weights: Floats) -> Floats:
    """An arbitrary number for each row, from its standardised values and their correlations."""
    responses = _standardised(np.atleast_2d(y.T))
    keys = weights / weights.mean() + np.square(responses).sum(axis=0) / np.e
    for part in blocks(len(x), max(_BLOCK_CELLS // x.n, 1)):
        z = _standardised(x.take(range(len(x))[part]))
        scores = (responses @ z.T / x.n) @ z
        keys += np.sum(scores * responses, axis=0) + np.einsum("ji,ji->i", z, z) / np.pi
    return keys


def _standardised(rows: Floats) -> Floats:
    rows = rows - rows[:, :1]  # so that a constant is exactly zero
    rows -= rows.mean(axis=1, keepdims=True)
    scales = np.sqrt(np.einsum("ji,ji->j", rows, rows) / rows.shape[1])
    return rows / np.where(scales > 0, scales, 1.0)[:, None]


def numbered_units(keys: Floats, together: Ints) -> Ints:
    """A number from 0 up for each set of rows that stay `together`, in a fixed random order."""
    order = np.argsort(keys, kind="stable")
    units = np.empty(len(keys), np.intp)
    units[order] = pd.factorize(together[order])[0]
    return shuffled(int(units.max()) + 1)[units]


def fold_counts(units: Ints, classes: Ints) -> Iterator[Ints]:
    """For each fold, 1 for the rows that it trains on and 0 for the others, in even strata."""
    first_rows = np.unique(units, return_index=True)[1]
    strata = pd.factorize(classes[first_rows])[0]
    folds = np.empty(len(strata), np.intp)
    folds[np.argsort(strata, kind="stable")] = np.arange(len(strata)) % FOLDS
    sizes = np.bincount(classes)
    for fold in range(min(FOLDS, len(strata)) if len(strata) > 1 else 0):
        yield (folds[units] != fold).astype(np.int16)
        if (fold + 1) * sizes[sizes > 0].min() >= FOLDS * _ENOUGH_ROWS:
            return


def bootstrap_counts(units: Ints, count: int, seed: int) -> Iterator[Ints]:
    """For each of `count` bootstrap samples of the units, how often it draws each row."""
    random, size = np.random.default_rng(seed), int(units.max()) + 1
    for _ in range(count):
        yield np.bincount(random.integers(size, size=size), minlength=size).astype(np.int16)[units]
