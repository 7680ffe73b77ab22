"""The first pass: a sample of the rows, with every level and the extremes of every column.

The sample depends on the rows' values alone. It is the distinct rows whose hashes are smallest,
each in proportion to its copies. A row that is repeated so often that it must not be left to
chance is found by a second sample, of positions, and is then counted in another pass.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nlreg.data.columns import Factor
from nlreg.data.frames import Frame
from nlreg.data.large.kinds import Kind, as_frame, compact, stacked
from nlreg.data.large.sieve import SAMPLE_ROWS, Keys, Sieve, row_keys
from nlreg.data.large.source import LargeData
from nlreg.data.levels import check_level_count
from nlreg.data.reading import check_finite, read_columns
from nlreg.data.table import Table, Variable, missing_rows
from nlreg.errors import DataError
from nlreg.numerics.sketches import mix_in
from nlreg.records import Ints

# A row is common if the sample should hold this many copies. It then has at least `_SEEN` in the
# sample of positions, except once in 10⁸.
_COMMON, _SEEN = 25, 3

# The positions of the rows of a batch that count, or None for all.
Choose = Callable[[Table, dict[str, Variable]], Ints | None]


class Kept(NamedTuple):
    """Some rows, with their hashes and the number of copies that each stands for."""

    table: Table
    keys: Keys
    copies: Ints

    @classmethod
    def of(cls, table: Table) -> "Kept":
        columns = [table.columns[name] for name in sorted(table.columns)]
        return cls(table, row_keys(columns, table.n), np.ones(table.n, np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Kept"]) -> "Kept":
        tables, keys, copies = zip(*parts, strict=True)
        return cls(stacked(tables), np.concatenate(keys), np.concatenate(copies))

    def take(self, rows: Ints, copies: Ints | None = None) -> "Kept":
        own = self.copies[rows] if copies is None else copies
        return Kept(compact(self.table, rows), self.keys[rows], own)


class _Found(NamedTuple):
    """`spots` are the keys of the sample of positions, and `spotted` those of its rows."""

    kinds: dict[str, Kind]
    n: int
    chosen: int
    drawn: Kept
    notable: Kept
    spots: Keys
    spotted: Keys


@dataclass(frozen=True)
class Survey:
    """Of `n` rows, so many were `chosen`. The first `drawn` of the `table` are the sample."""

    kinds: dict[str, Kind]
    n: int
    chosen: int
    table: Table
    drawn: int

    def frame(self) -> pd.DataFrame:
        return as_frame(self.table, self.kinds)


def first_of_each(codes: Ints, keys: Keys) -> Ints:
    """For each code that occurs, the row whose key is least."""
    least = np.full(codes.max(initial=0) + 1, 2**64 - 1, np.uint64)
    np.minimum.at(least, codes, keys)
    rows, first = np.flatnonzero(keys == least[codes]), np.full(len(least), -1)
    first[codes[rows[::-1]]] = rows[::-1]
    return first[first >= 0]


@dataclass(frozen=True)
class _Surveyor:
    names: Sequence[str]
    modelled: Sequence[str]
    grouping: Collection[str]
    choose: Choose
    of_rows: Sieve
    of_spots: Sieve

    def read(self, batch: Any) -> tuple[dict[str, Kind], int, Kept]:
        frame = Frame(batch)
        found = read_columns(frame, self.names)
        table = Table({variable.name: column for variable, column in found}, frame.n)
        for name, column in table.columns.items():
            if not isinstance(column, Factor) and column.ndim > 1:
                raise DataError(f"Column {name!r} is a matrix, which needs the rows in memory.")
        if (rows := self.choose(table, {each.name: each for each, _ in found})) is not None:
            table = table.take(rows)
        return {each.name: Kind.of(each, x) for each, x in found}, frame.n, Kept.of(table)

    def notable(self, table: Table, keys: Keys) -> Ints:
        """A complete row and an incomplete one at each level, and the complete rows' extremes."""
        incomplete = np.zeros(table.n, bool)
        for name in self.modelled:
            if not isinstance(column := table.columns[name], Factor):
                check_finite(f"Column {name!r}", column)
            if (missing := missing_rows(column)) is not None:
                incomplete |= missing
        found: list[Ints] = [np.zeros(0, np.intp)]
        for name in self.modelled:
            column = table.columns[name]
            if isinstance(column, Factor):
                found.append(first_of_each(2 * (column.codes + 1) + incomplete, keys))
            elif name in self.grouping:
                codes, values = pd.factorize(column)
                check_level_count(len(values), f"Column {name!r}")
                found.append(first_of_each(2 * (codes + 1) + incomplete, keys))
            else:
                own = column[~incomplete] if incomplete.any() else column
                for end in (own.min(), own.max()) if len(own) else ():
                    rows = np.flatnonzero(column == end)
                    rows = rows[~incomplete[rows]]
                    found.append(rows[[keys[rows].argmin()]])
        return np.unique(np.concatenate(found))

    def of_batch(self, batch: Any) -> _Found:
        kinds, n, rows = self.read(batch)
        # Every copy of a row has another key here, in this batch and in any other.
        spots = rows.keys ^ rows.keys.sum()
        mix_in(spots, np.arange(float(len(spots))))
        seen, _ = self.of_spots.trim(spots, rows.copies)
        return _Found(
            kinds=kinds,
            n=n,
            chosen=rows.table.n,
            drawn=rows.take(*self.of_rows.trim(rows.keys, rows.copies)),
            notable=rows.take(self.notable(rows.table, rows.keys)),
            spots=spots[seen],
            spotted=rows.keys[seen],
        )

    def merge(self, parts: Sequence[_Found]) -> _Found:
        kinds = {
            name: reduce(Kind.merged, (part.kinds[name] for part in parts)) for name in self.names
        }
        drawn = Kept.joined([part.drawn for part in parts])
        notable = Kept.joined([part.notable for part in parts])
        spots = np.concatenate([part.spots for part in parts])
        seen, _ = self.of_spots.trim(spots, np.ones(len(spots), np.int64))
        return _Found(
            kinds=kinds,
            n=sum(part.n for part in parts),
            chosen=sum(part.chosen for part in parts),
            drawn=drawn.take(*self.of_rows.trim(drawn.keys, drawn.copies)),
            notable=notable.take(self.notable(notable.table, notable.keys)),
            spots=spots[seen],
            spotted=np.concatenate([part.spotted for part in parts])[seen],
        )


def survey(
    source: LargeData,
    names: Sequence[str],
    modelled: Sequence[str],
    grouping: Collection[str],
    choose: Choose,
) -> Survey:
    """The columns `names`, in the rows that count. The sample covers those that are `modelled`.

    The values of the numeric columns in `grouping` are levels.
    """
    surveyor = _Surveyor(names, modelled, grouping, choose, Sieve(SAMPLE_ROWS), Sieve(SAMPLE_ROWS))
    if (found := source.reduce(surveyor.of_batch, names, surveyor.merge)) is None:
        raise DataError("The data have no rows.")
    drawn = found.drawn.take(*surveyor.of_rows.keep(found.drawn.keys, found.drawn.copies))
    weights = drawn.copies.astype(float)
    if drawn.copies.sum() < found.chosen and (common := _common(source, surveyor, found)):
        others = drawn.take(np.flatnonzero(~np.isin(drawn.keys, common.keys)))
        share = (found.chosen - common.copies.sum()) / max(others.copies.sum(), 1)
        drawn = Kept.joined([common, others])
        weights = np.append(common.copies, share * others.copies)
    size = min(found.chosen, SAMPLE_ROWS)
    steps = (np.arange(size) + 0.5) * (weights.sum() / max(size, 1))
    notable = found.notable.take(np.argsort(found.notable.keys))
    table = stacked([drawn.table.take(np.cumsum(weights).searchsorted(steps)), notable.table])
    added = surveyor.notable(table, np.arange(table.n, dtype=np.uint64))
    table = table.take(np.append(np.arange(size), added[added >= size]))
    return Survey(found.kinds, found.n, found.chosen, table, size)


def _common(source: LargeData, surveyor: _Surveyor, found: _Found) -> Kept | None:
    """The rows that are common, with the number of their copies."""
    keys, counts = np.unique(found.spotted, return_counts=True)
    if not len(suspects := keys[counts >= _SEEN]):
        return None
    index, sieve = pd.Index(suspects), Sieve(len(suspects) + 1)

    def merge(parts: Sequence[Kept]) -> Kept:
        rows = Kept.joined(parts)
        return rows.take(*sieve.keep(rows.keys, rows.copies))

    def of_batch(batch: Any) -> Kept:
        rows = surveyor.read(batch)[2]
        return merge([rows.take(np.flatnonzero(pd.Index(rows.keys).isin(index)))])

    counted = source.reduce(of_batch, surveyor.names, merge)
    assert counted is not None
    common = np.flatnonzero(counted.copies * SAMPLE_ROWS >= _COMMON * found.chosen)
    return counted.take(common) if len(common) else None
