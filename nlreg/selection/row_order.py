"""Recognise data whose rows have been reordered since folds were made for them.

Folds hold positions. In another order they would split groups or train on the future, and nothing
would show it but an error that is too low.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from nlreg.records import Ints, record


@record("row_order")
class RowOrder:
    """Checksums of the `n` rows that grouped or rolling folds were made for.

    For each column, `in_order` depends on the order of its values and `in_any_order` does not. So
    a column is recognised under another name, or in an array. `key` names the column of groups or
    times, if one was named, and `key_checksum` is that of its codes.
    """

    n: int
    in_order: Ints
    in_any_order: Ints
    key: str | None
    key_is_time: bool
    key_checksum: int

    def differs_in(self, data: pd.DataFrame) -> bool:
        """Whether the data's groups or times are at other positions, as far as the data show."""
        has_key = list(data.columns).count(self.key) == 1
        if has_key and _key_checksum(data[self.key], self.key_is_time) == self.key_checksum:
            return False
        # Labels that only count the rows say nothing: reset_index gives them in any order.
        is_labelled = not data.index.equals(pd.RangeIndex(len(data)))
        in_order, in_any_order = _checksums(_columns(data, index=is_labelled))
        kept = np.isin(in_order, self.in_order)
        moved = np.isin(in_any_order, self.in_any_order) & ~kept
        # One column may be recoded, or shuffled for a permutation test, so the majority decides.
        if has_key:
            return bool(moved.sum() >= kept.sum())
        return bool(moved.sum() > kept.sum())


def row_order(data: pd.DataFrame | None, values: pd.Series, key: Any, is_time: bool) -> RowOrder:
    """The order of `data`, whose groups or times are the `values` that the argument `key` gave."""
    columns = [] if data is None else list(_columns(data, index=True))
    if key is not None:
        columns.append(values)
    name = key if isinstance(key, str) else None
    in_order, in_any_order = _checksums(columns)
    return RowOrder(
        n=len(values),
        in_order=in_order,
        in_any_order=in_any_order,
        key=name,
        key_is_time=is_time,
        key_checksum=_key_checksum(values, is_time),
    )


def _columns(data: pd.DataFrame, index: bool) -> Iterator[pd.Series]:
    yield from (column for _, column in data.items())
    if index:
        yield from (pd.Series(data.index.get_level_values(at)) for at in range(data.index.nlevels))


def _key_checksum(values: pd.Series, is_time: bool) -> int:
    """It is the same after groups are renamed, or times are put in other units."""
    return _weighted_sum(pd.util.hash_array(pd.factorize(values, sort=is_time)[0]))


def _checksums(columns: Iterable[pd.Series]) -> tuple[Ints, Ints]:
    """Of each column that is not constant, with regard to its order and without."""
    in_order, in_any_order = [], []
    for column in columns:
        if column.dtype.kind in "biuf":
            column = column.astype(float)
        elif column.dtype.kind == "O":  # text, categories, and objects that pandas cannot hash
            column = pd.Series([str(value) for value in column.tolist()], dtype=object)
        hashes = pd.util.hash_pandas_object(column, index=False, categorize=False).to_numpy()
        if (hashes != hashes[:1]).any():
            in_order.append(_weighted_sum(hashes))
            in_any_order.append(int(hashes.view(np.int64).sum()))
    return np.array(in_order, np.int64), np.array(in_any_order, np.int64)


def _weighted_sum(hashes: np.ndarray) -> int:
    """Each hash times a hash of its position, summed modulo 2⁶⁴."""
    weights = pd.util.hash_array(np.arange(len(hashes))) | np.uint64(1)
    return int((hashes * weights).view(np.int64).sum())
