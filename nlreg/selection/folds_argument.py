"""The argument `folds` of tune(), compare() and stepwise(): a number, or the user's own."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.frames import Frame, align, as_array, is_scalar
from nlreg.errors import DataError, NlregError, check_count
from nlreg.records import Bools, Floats, Ints
from nlreg.selection.assignment import members_of
from nlreg.selection.fold_columns import codes_of, read_column
from nlreg.selection.resampling import DEFAULT_FOLDS, Folds, folds


def default_folds(
    k: Any, n: int, rows: Ints, *, classes: Floats | None, sets: Ints, what: str
) -> Folds:
    """`k` folds, or ten, of these `rows` of `n`, stratified by any `classes`.

    Rows with the same number in `sets` stay together, or a model would be tested on rows like
    those that it had trained on. `what` says what the sets are.
    """
    distinct, first = np.unique(rows, return_index=True)
    strata = None if classes is None else classes[first]
    count = len(np.unique(sets[first]))
    k = max(min(DEFAULT_FOLDS, count), 2) if k is None else check_count("folds", k, least=2)
    drawn = folds(len(distinct), k, strata=strata)
    if k <= count < len(distinct):
        together = folds(len(distinct), k, strata=strata, groups=sets[first])
        description = f"{drawn.description}, with {what} held out together"
        drawn = replace(together, description=description, order=None)
    return drawn.onto(distinct, n)


def read_folds(given: Any, *, index: pd.Index, data: Any, rows: Ints, counted: Bools) -> Folds:
    """The argument `folds`, of `data` with this `index`, as positions among the `rows` used.

    A fold is kept if it holds out, and trains on, rows that are `counted`.
    """
    if isinstance(given, pd.Series) and len(given) == len(index) and is_scalar(given.iloc[0]):
        given = align(given, index, "folds")
    if not isinstance(given, Folds):
        given = _from_list(given, len(index))
    given.check_rows(len(index), data)
    if not (usable := given.among(rows[counted]).usable()):
        raise DataError(
            "No fold both holds out some of the rows used and leaves some to train on. A fold "
            "lists the positions that it holds out."
        )
    return given.take(usable).among(rows)


def _from_list(given: Any, n: int) -> Folds:
    """Held-out positions, (training, held-out) pairs, or each row's fold."""
    if isinstance(given, str | pd.DataFrame) or not isinstance(given, Iterable):
        raise NlregError(
            "folds must come from nl.folds(), or be a number, a list of arrays of held-out row "
            f"positions, or a list of (training, held-out) pairs; not {given!r:.60}."
        )
    items, training = list(given.values() if isinstance(given, Mapping) else given), None
    if items and all(map(is_scalar, items)):
        argument = "folds, as fold labels,"
        labels = read_column(Frame({"": np.arange(n)}), argument, items)
        held = members_of(codes_of(labels, argument, items, sort=True))
    elif items and all(map(_is_pair, items)):
        training, held = (
            tuple(_positions(each, n) for each in side) for side in zip(*items, strict=True)
        )
        if any(np.isin(*pair).any() for pair in zip(held, training, strict=True)):
            raise DataError(
                "A fold holds out rows that it also trains on. Its two sets of rows must not "
                "overlap."
            )
    else:
        held = tuple(_positions(each, n) for each in items)
    held = tuple(map(np.unique, held))
    description = f"{len(held):,} given {'fold' if len(held) == 1 else 'folds'}"
    return Folds(n=n, held=held, training=training, method="given", description=description)


def _is_pair(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and not any(map(is_scalar, item))


def _positions(given: Any, n: int) -> Ints:
    values = np.asarray(pd.Series(as_array(given).ravel()).infer_objects())
    if values.dtype == bool and len(values) == n:
        return np.flatnonzero(values)
    if len(values) and (
        values.dtype.kind not in "fiu"
        or not ((values >= 0) & (values < n) & (values == np.floor(values))).all()
    ):
        raise DataError(
            f"A fold must list row positions from 0 to {n - 1:,}. Positions from R start at 1: "
            "subtract 1. For index labels, use data.index.get_indexer(labels)."
        )
    return values.astype(np.intp)
