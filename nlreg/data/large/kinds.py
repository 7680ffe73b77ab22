"""Columns of several batches as one: their kinds, the order of their categories, their values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.large.source import current_place
from nlreg.data.levels import (
    MISSING,
    alphabetical,
    check_level_count,
    codes_in,
    drop_unused,
    listed,
    number_in,
)
from nlreg.data.table import Table, Variable
from nlreg.errors import DataError

_WORDS = {"number": "numbers", "logical": "booleans", "date": "dates", "factor": "text"}
# Beyond this many lists of categories, the batches have plainly each made their own.
_MOST_ORDERS = 20

Order = tuple[str, ...]


@dataclass(frozen=True)
class Kind:
    """What a column is in the rows so far, and a `place` where it is that.

    `orders` are the lists of categories that batches declared, less those within another.
    """

    variable: Variable
    place: str
    is_empty: bool
    orders: frozenset[Order]

    @classmethod
    def of(cls, variable: Variable, column: Column) -> "Kind":
        if isinstance(column, Factor):
            is_empty = column.codes.max() < 0
        else:
            is_empty = np.isnan(column[0]) and np.isnan(column).all()
        orders = frozenset([variable.categories] if variable.categories else [])
        plain = replace(variable, levels=(), categories=())
        return cls(plain, current_place(), bool(is_empty), orders)

    def merged(self, other: "Kind") -> "Kind":
        if self.is_empty or other.is_empty:
            return other if self.is_empty else self
        ours, theirs = self.variable, other.variable
        if ours.kind != theirs.kind:
            raise DataError(
                f"Column {ours.name!r} holds {_WORDS[ours.kind]} in {self.place}, but "
                f"{_WORDS[theirs.kind]} in {other.place}. Give it one type."
            )
        orders = self.orders | other.orders
        if len(orders) > 1:
            orders = frozenset(a for a in orders if not any(_is_within(a, b) for b in orders - {a}))
        if len(orders) > _MOST_ORDERS and not ours.ordered:
            orders = frozenset([_sorted(orders)])
        variable = replace(ours, ordered=ours.ordered or theirs.ordered)
        return Kind(variable, self.place, False, orders)

    def final(self, levels: Iterable[str]) -> Variable:
        """The variable, if these are its `levels`. Categories that disagree are sorted."""
        if not self.orders:
            return self.variable
        first, *others = sorted(self.orders)
        if others or not set(levels) <= set(first):
            first = (
                self._ranked(levels) if self.variable.ordered else _sorted([*self.orders, levels])
            )
        return replace(self.variable, categories=first)

    def _ranked(self, levels: Iterable[str]) -> Order:
        """The one order that agrees with those of all the batches."""
        sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(levels, ()))
        pairs = {pair for order in self.orders for pair in pairwise(order)}
        for low, high in pairs:
            sorter.add(high, low)
        try:
            ranked = tuple(sorter.static_order())
        except CycleError:
            ranked = ()
        if not ranked or not pairs.issuperset(pairwise(ranked)):
            shown = "; ".join(map(listed, sorted(self.orders)[:2]))
            raise DataError(
                f"Column {self.variable.name!r} is ordered, but {self.place} and the others do not "
                f"agree on one order ({shown}). Give them all the same categories."
            )
        return ranked


def _is_within(short: Order, long: Order) -> bool:
    left = iter(long)
    return all(level in left for level in short)


def _sorted(orders: Iterable[Iterable[str]]) -> Order:
    labels = {level for order in orders for level in order}
    if all(abs(number_in(label)) >= 0 for label in labels):
        return tuple(sorted(labels, key=lambda label: (number_in(label), label)))
    return tuple(sorted(labels, key=alphabetical))


def compact(table: Table, rows: np.ndarray) -> Table:
    """These rows, with only the levels that they have."""
    taken = table.take(rows).columns.items()
    columns = {name: drop_unused(x) if isinstance(x, Factor) else x for name, x in taken}
    return Table(columns, len(rows))


def stacked(tables: Sequence[Table]) -> Table:
    """The rows of them all. A column that is a factor in some is wholly missing where it is not."""
    columns: dict[str, Column] = {}
    for name in tables[0].columns:
        parts = [table.columns[name] for table in tables]
        if not (factors := [part for part in parts if isinstance(part, Factor)]):
            columns[name] = np.concatenate(parts)  # type: ignore[arg-type]
            continue
        levels = tuple(dict.fromkeys(level for factor in factors for level in factor.levels))
        check_level_count(len(levels), f"Column {name!r}")
        codes = [
            codes_in(x, levels) if isinstance(x, Factor) else np.full(len(x), MISSING, np.int32)
            for x in parts
        ]
        columns[name] = Factor(np.concatenate(codes), levels)
    return Table(columns, sum(table.n for table in tables))


def as_frame(table: Table, kinds: Mapping[str, Kind]) -> pd.DataFrame:
    """The table as the user would hold it."""
    columns = {}
    for name, column in table.columns.items():
        kind = kinds[name]
        if isinstance(column, Factor) and kind.variable.kind != "factor":
            column = np.full(table.n, np.nan)
        variable = kind.final(column.levels if isinstance(column, Factor) else ())
        values = variable.display(column)
        if variable.categories:
            values = pd.Categorical(values, variable.categories, variable.ordered)
        columns[name] = values
    return pd.DataFrame(columns, pd.RangeIndex(table.n))
