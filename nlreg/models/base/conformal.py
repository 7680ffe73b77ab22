"""Prediction intervals from held-out residuals (Vovk 2015)."""

import math
from collections.abc import Iterator

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.table import Table
from nlreg.errors import NlregError
from nlreg.inference.importance import shuffled
from nlreg.numerics.copies import first_copies
from nlreg.numerics.distinct import leading_rows
from nlreg.records import (
    Floats,
    Ints,
    record,
    require,
)

_FOLDS = 10
# Random folds are refitted only until they have given this many residuals.
_ENOUGH_RESIDUALS = 5000

# The rows that a refit trains on, and those that it predicts.
Split = tuple[Ints, Ints]


@record("given_folds")
class GivenFolds:
    """The folds that a model was tuned on, as positions among its `n` rows.

    A fold trains on all the rows that it does not hold out, unless `training` lists its own.
    """

    n: int
    held: tuple[Ints, ...]
    training: tuple[Ints, ...] | None

    def validate(self) -> None:
        require(self.training is None or len(self.training) == len(self.held), "a fold is missing")
        for rows in (*self.held, *(self.training or ())):
            require(rows.ndim == 1 and ((rows >= 0) & (rows < self.n)).all(), "a row is unknown")

    def splits(self, copies: Ints) -> Iterator[Split]:
        """The folds, until each row has been held out. None trains on copies of what it holds."""
        tested = np.zeros(self.n, bool)
        for fold, held in enumerate(self.held):
            training = np.arange(self.n) if self.training is None else self.training[fold]
            yield training[~np.isin(copies[training], copies[held])], held
            tested[held] = True
            if tested.all():
                return


def copies_in(table: Table, y: Floats) -> Ints:
    """For each row, the first of its copies. Missing values count as equal."""
    columns = (x.codes if isinstance(x, Factor) else x for x in table.columns.values())
    values = np.column_stack([np.empty((table.n, 0)), *columns]).astype(float, copy=False)
    values[np.isnan(values)] = np.inf
    return first_copies(leading_rows(values), y)


def random_splits(order: Ints, copies: Ints) -> Iterator[Split]:
    """Ten folds that keep copies together, or enough of them. `order` decides who goes where."""
    firsts = order[copies[order] == order]
    count = 0
    for part in np.array_split(firsts[shuffled(len(firsts))], min(_FOLDS, len(firsts))):
        is_held = np.isin(copies, part)
        yield np.flatnonzero(~is_held), np.flatnonzero(is_held)
        count += len(part)
        if count >= _ENOUGH_RESIDUALS:
            return


def sorted_sizes(residuals: Floats) -> Floats:
    return np.sort(np.abs(residuals[np.isfinite(residuals)]))


def half_width(scores: Floats, level: float) -> float:
    """The ⌈level · (m + 1)⌉-th of m ascending absolute residuals."""
    rank = math.ceil(level * (len(scores) + 1) - 1e-9)
    if rank > len(scores):
        raise NlregError(
            f"{len(scores)} held-out residuals support prediction intervals up to "
            f"level={math.floor(1000 * len(scores) / (len(scores) + 1)) / 1000}, not {level}. "
            "Lower the level or, if the model was tuned, use folds that hold out more rows."
        )
    return float(scores[rank - 1])
