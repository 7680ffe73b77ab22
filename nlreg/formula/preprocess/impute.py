"""Filling gaps in the predictors, with a typical value or from the nearest rows."""

from functools import cached_property

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.data.levels import codes_in, level_counts
from nlreg.data.table import Table, missing_rows
from nlreg.errors import check_choice, check_count
from nlreg.formula.preprocess.stage import Stage, counted, naming
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import (
    Bools,
    Floats,
    Ints,
    record,
    require,
)

MAX_DONORS = 10_000
_BLOCK_CELLS = 1 << 19


@record("impute_mean_step")
class TypicalValues:
    """The number, or the level, that fills each column's gaps."""

    fills: dict[str, float | str]
    sentence: str

    def __call__(self, table: Table) -> Table:
        columns = dict(table.columns)
        for name, fill in self.fills.items():
            if (gaps := missing_rows(columns[name])) is not None:
                value = np.array([fill]) if isinstance(fill, float) else Factor(_FIRST, (fill,))
                columns[name] = _filled(columns[name], gaps, value)
        return Table(columns, table.n, table.held_out)


_FIRST = np.zeros(1, dtype=np.int32)


def _filled(column: Column, gaps: Bools | Ints, values: Column) -> Column:
    if not isinstance(column, Factor):
        column = column.copy()
        column[gaps] = np.asarray(values)
        return column
    assert isinstance(values, Factor)
    levels, codes = tuple(dict.fromkeys(column.levels + values.levels)), column.codes.copy()
    codes[gaps] = codes_in(values, levels)
    return Factor(codes, levels, column.ordered)


def _typical(stage: Stage, statistic: str) -> tuple[dict[str, float | str], list[str], str]:
    """Each predictor's typical value, those that have gaps, and a note on any with no values."""
    fills: dict[str, float | str] = {}
    gapped, empty = list[str](), list[str]()
    for name in stage.columns_used():
        column = stage.table.columns[name]
        if (gaps := missing_rows(column)) is not None:
            (empty if gaps.all() else gapped).append(name)
            column = column[~gaps]
        if not len(column):
            continue
        if isinstance(column, Factor):
            fills[name] = column.levels[level_counts(column).argmax()]
        elif not stage.is_number(name):
            values, counts = np.unique(column, return_counts=True)
            fills[name] = float(values[counts.argmax()])
        elif statistic == "median":
            fills[name] = float(np.median(column))
        else:
            fills[name] = float(column.min() + np.mean(column - column.min()))
    stage.drop(empty)
    return fills, gapped, f"; it dropped those with no values{naming(empty)}" * bool(empty)


def impute_mean(stage: Stage, statistic: str = "mean") -> TypicalValues:
    """Fill numbers with their mean or median, and factors and logicals with the commonest value."""
    statistic = check_choice("statistic of 'impute_mean'", statistic, ("mean", "median"))
    fills, gapped, note = _typical(stage, statistic)
    where = f"gaps in {counted(len(gapped), 'predictor')}"
    sentence = f"impute_mean filled {where} with the {statistic} or commonest value"
    return TypicalValues(fills, sentence + naming(gapped) + note)


@record("impute_knn_step")
class Neighbours:
    """The `donors` nearest to a row, over the predictors that it has, fill its gaps.

    A number in `scales` counts by its squared difference in deviations. Any other predictor counts
    by whether it differs, weighted to count as much on average.
    """

    donors: Table
    scales: dict[str, tuple[float, float]]  # centre and deviation
    k: int
    sentence: str

    def validate(self) -> None:
        require(self.k > 0 and self.donors.n > 0, "there are no neighbours")
        require(self.scales.keys() <= self.donors.columns.keys(), "a scale has no column")

    @cached_property
    def _numbers(self) -> Floats:
        return self._standardised(self.donors)

    @cached_property
    def _groups(self) -> dict[str, tuple[Floats, Ints, float]]:
        """For each other predictor, its distinct values, the donors' ranks, and its weight."""
        groups: dict[str, tuple[Floats, Ints, float]] = {}
        for name, column in self.donors.columns.items():
            if name not in self.scales:
                values, ranks, counts = np.unique(
                    self._codes(name, column), return_inverse=True, return_counts=True
                )
                differing = 1 - ((counts / len(ranks)) ** 2).sum()
                groups[name] = values, ranks, 2 / differing if differing else 0.0
        return groups

    def _standardised(self, table: Table) -> Floats:
        rows = [(np.asarray(table.columns[n]) - mean) / sd for n, (mean, sd) in self.scales.items()]
        return np.array(rows).reshape(len(rows), table.n)

    def _codes(self, name: str, column: Column) -> Floats:
        donor = self.donors.columns[name]
        if isinstance(column, Factor) and isinstance(donor, Factor):
            return np.where(column.codes < 0, np.nan, codes_in(column, donor.levels))
        return np.asarray(column)

    def __call__(self, table: Table) -> Table:
        found = ((name, missing_rows(table.columns[name])) for name in self.donors.columns)
        gaps = {name: rows for name, rows in found if rows is not None}
        if not gaps:
            return table
        rows = np.flatnonzero(np.logical_or.reduce(list(gaps.values())))
        parts = map_threads(
            lambda block: self._estimates(table.take(rows[block]), list(gaps)),
            blocks(len(rows), max(_BLOCK_CELLS // self.donors.n, 1)),
        )
        columns = dict(table.columns)
        for name, estimates in zip(gaps, np.concatenate(parts, axis=1), strict=True):
            donor, values = self.donors.columns[name], estimates[gaps[name][rows]]
            fill = (
                Factor(values.astype(np.int32), donor.levels)
                if isinstance(donor, Factor)
                else values
            )
            columns[name] = _filled(columns[name], gaps[name], fill)
        return Table(columns, table.n, table.held_out)

    def _estimates(self, table: Table, names: list[str]) -> Floats:
        """The mean or commonest value of each name among each row's neighbours, ties included."""
        queries = self._standardised(table).T
        known, queries = ~np.isnan(queries), np.nan_to_num(queries)
        distances = np.hstack([known, -2 * queries]) @ np.vstack([self._numbers**2, self._numbers])
        for name, (values, ranks, weight) in self._groups.items():
            codes = self._codes(name, table.columns[name])[:, None]
            distances += weight * ((codes != values[ranks]) & ~np.isnan(codes))
        k = min(self.k, self.donors.n)
        reach = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
        # Distances that differ only by the rounding of the product are ties.
        row, donor = np.nonzero(distances <= reach + 1e-12 * (1 + np.abs(reach)))
        counts, estimates = np.bincount(row), []
        for name in names:
            if name in self.scales:
                values = np.asarray(self.donors.columns[name])
                estimates.append(np.bincount(row, values[donor]) / counts)
            else:
                values, ranks, _ = self._groups[name]
                votes = np.bincount(row * len(values) + ranks[donor], None, table.n * len(values))
                estimates.append(values[votes.reshape(table.n, -1).argmax(axis=1)])
        return np.array(estimates)


def impute_knn(stage: Stage, k: int = 5) -> Neighbours:
    """Fill a row's gaps from its `k` nearest complete rows (Troyanskaya et al. 2001)."""
    k = check_count("k of 'impute_knn'", k)
    fills, gapped, note = _typical(stage, "mean")
    table = Table({name: stage.table.columns[name] for name in fills}, stage.table.n)
    scales = {}
    for name in filter(stage.is_number, fills):
        centred = np.asarray(table.columns[name]) - float(fills[name])
        scales[name] = float(fills[name]), float(np.sqrt(np.nanmean(centred**2))) or 1.0
    complete = np.ones(table.n, dtype=bool)
    for name in gapped:
        complete &= ~np.asarray(missing_rows(table.columns[name]))
    # With too few complete rows, every row is a donor, its own gaps filled with typical values.
    donors = table.take(complete) if complete.sum() >= k else TypicalValues(fills, "")(table)
    if donors.n > MAX_DONORS and fills:
        columns = [donors.columns[name] for name in sorted(fills)]
        order = np.lexsort([each.codes if isinstance(each, Factor) else each for each in columns])
        donors = donors.take(order[np.linspace(0, donors.n - 1, MAX_DONORS).astype(int)])
    where = f"gaps in {counted(len(gapped), 'predictor')}"
    sentence = f"impute_knn filled {where} from the {counted(k, 'nearest row')}"
    return Neighbours(donors, scales, k, sentence + naming(gapped) + note)
