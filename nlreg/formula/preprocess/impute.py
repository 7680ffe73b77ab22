"""Filling missing values of the predictors, with a typical value or from the nearest rows."""

from functools import cached_property

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.data.levels import codes_in, level_counts
from nlreg.data.table import Table, missing_rows
from nlreg.errors import check_choice, check_count, counted
from nlreg.formula.preprocess.stage import Stage, naming
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Bools, Floats, Ints, record, require

MAX_DONORS = 10_000
# Where the rows are thinned to that many, each predictor keeps this many of the rows that have it.
_DONORS_PER_PREDICTOR = 100
_BLOCK_CELLS = 1 << 19
# The mean squared difference of a standardised predictor between two unrelated rows.
_UNRELATED = 2


@record("impute_mean_step")
class TypicalValues:
    """The number, or the level, that fills each column's missing values."""

    fills: dict[str, float | str]
    sentence: str

    def __call__(self, table: Table) -> Table:
        columns = dict(table.columns)
        for name, fill in self.fills.items():
            if (missing := missing_rows(columns[name])) is not None:
                value: Column = (
                    np.array([fill])
                    if isinstance(fill, float)
                    else Factor(np.zeros(1, np.int32), (fill,))
                )
                columns[name] = _filled(columns[name], missing, value)
        return Table(columns, table.n, table.held_out)


def _filled(column: Column, missing: Bools | Ints, values: Column) -> Column:
    if not isinstance(column, Factor):
        column = column.copy()
        column[missing] = np.asarray(values)
        return column
    assert isinstance(values, Factor)
    levels, codes = tuple(dict.fromkeys(column.levels + values.levels)), column.codes.copy()
    codes[missing] = codes_in(values, levels)
    return Factor(codes, levels, column.ordered)


def _typical(stage: Stage, statistic: str) -> tuple[dict[str, float | str], list[str], str]:
    """Each predictor's typical value, the incomplete predictors, and a note on any empty ones."""
    fills: dict[str, float | str] = {}
    incomplete, empty = list[str](), list[str]()
    for name in stage.columns_used():
        column = stage.table.columns[name]
        if (missing := missing_rows(column)) is not None:
            if missing.all():
                empty.append(name)
            else:
                incomplete.append(name)
            column = column[~missing]
        if not len(column):
            continue
        if isinstance(column, Factor):
            fills[name] = column.levels[level_counts(column).argmax()]
        elif not stage.is_number(name):
            values, counts = np.unique(column, return_counts=True)
            fills[name] = float(values[counts.argmax()])
        elif statistic == "median":
            fills[name] = float(np.median(column))
        else:  # in this form, the mean of a constant is exactly that constant
            fills[name] = float(column.min() + np.mean(column - column.min()))
    stage.drop(empty)
    note = f"; it dropped those with no values{naming(empty)}" if empty else ""
    return fills, incomplete, note


def impute_mean(stage: Stage, statistic: str = "mean") -> TypicalValues:
    """Fill numbers with their mean or median, and factors and logicals with the commonest value."""
    statistic = check_choice("statistic of 'impute_mean'", statistic, ("mean", "median"))
    fills, incomplete, note = _typical(stage, statistic)
    where = f"gaps in {counted(len(incomplete), 'predictor')}"
    sentence = f"impute_mean filled {where} with the {statistic} or commonest value"
    return TypicalValues(fills, sentence + naming(incomplete) + note)


@record("impute_knn_step")
class Neighbours:
    """A missing value is filled from the k nearest of the `donors` that have that predictor.

    A numeric predictor, which is one in `scales`, counts by its squared standardised difference.
    Any other counts by whether it differs, weighted to count as much on average.
    """

    donors: Table
    scales: dict[str, tuple[float, float]]  # centre and deviation
    k: int
    sentence: str

    def validate(self) -> None:
        require(self.k > 0 and self.donors.n > 0, "there are no neighbours")
        require(self.scales.keys() <= self.donors.columns.keys(), "a scale has no column")
        require(self._donors_have.any(axis=1).all(), "a predictor has no donor")

    @cached_property
    def _donors_have(self) -> Bools:
        return self._observed(self.donors)

    @cached_property
    def _donor_products(self) -> Floats:
        """d², d and 1 for each standardised number d of the donors, and 0 where it is missing."""
        numbers = self._standardised(self.donors)
        return np.nan_to_num(np.vstack([numbers**2, numbers, ~np.isnan(numbers)]))

    @cached_property
    def _groups(self) -> dict[str, tuple[Floats, float]]:
        """For each other predictor, the donors' codes and the weight of a mismatch."""
        groups: dict[str, tuple[Floats, float]] = {}
        for name, column in self.donors.columns.items():
            if name not in self.scales:
                codes = self._codes(name, column)
                counts = np.unique(codes[~np.isnan(codes)], return_counts=True)[1]
                differing = 1 - ((counts / counts.sum()) ** 2).sum()
                groups[name] = codes, _UNRELATED / differing if differing else 0.0
        return groups

    def _observed(self, table: Table) -> Bools:
        """For each predictor, the rows that have it."""
        rows = [_has_value(table.columns[name]) for name in self.donors.columns]
        return np.array(rows, dtype=bool).reshape(len(rows), table.n)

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
        missing = {name: rows for name, rows in found if rows is not None}
        if not missing:
            return table
        rows = np.flatnonzero(np.logical_or.reduce(list(missing.values())))
        parts = map_threads(
            lambda block: self._estimates(table.take(rows[block]), list(missing)),
            blocks(len(rows), max(_BLOCK_CELLS // self.donors.n, 1)),
        )
        columns = dict(table.columns)
        for name, estimates in zip(missing, np.concatenate(parts, axis=1), strict=True):
            donor, values = self.donors.columns[name], estimates[missing[name][rows]]
            fill = (
                Factor(values.astype(np.int32), donor.levels)
                if isinstance(donor, Factor)
                else values
            )
            columns[name] = _filled(columns[name], missing[name], fill)
        return Table(columns, table.n, table.held_out)

    def _distances(self, table: Table) -> Floats:
        """From each row to each donor, the mean squared difference of the predictors that both
        have; infinite if there are none.

        A donor that shares few predictors can match them by chance. So the share of the row's
        predictors that it lacks is added to the sum, as that share of one unrelated predictor.
        """
        numbers = self._standardised(table).T
        products = np.nan_to_num(np.hstack([~np.isnan(numbers), -2 * numbers, numbers**2]))
        squares = products @ self._donor_products
        for name, (donor_codes, weight) in self._groups.items():
            codes = self._codes(name, table.columns[name])[:, None]
            squares[np.abs(codes - donor_codes) > 0] += weight
        observed = self._observed(table).T.astype(float)
        own, shared = observed.sum(axis=1, keepdims=True), observed @ self._donors_have
        squares += _UNRELATED * (1 - shared / np.maximum(own, 1))
        return np.divide(squares, shared, out=np.full_like(squares, np.inf), where=shared > 0)

    def _estimates(self, table: Table, names: list[str]) -> Floats:
        """For each name and each row that lacks it, its mean or commonest value among the row's
        neighbours."""
        distances = self._distances(table)
        # Distances that differ only by the rounding of the matrix product are ties.
        numbers = self._standardised(table)
        rounding = 1e-12 * (1 + np.nansum(numbers**2, axis=0)) / max(len(numbers), 1)
        estimates = np.full((len(names), table.n), np.nan)
        for estimate, name in zip(estimates, names, strict=True):
            rows = np.flatnonzero(~_has_value(table.columns[name]))
            if not len(rows):
                continue
            values = self._codes(name, self.donors.columns[name])
            have = ~np.isnan(values)
            row, donor = _nearest(distances[rows].compress(have, axis=1), self.k, rounding[rows])
            found = values[have][donor]
            if name in self.scales:
                estimate[rows] = np.bincount(row, found) / np.bincount(row)
            else:
                distinct, rank = np.unique(found, return_inverse=True)
                votes = np.zeros((len(rows), len(distinct)))
                np.add.at(votes, (row, rank), 1)
                estimate[rows] = distinct[votes.argmax(axis=1)]
        return estimates


def _has_value(column: Column) -> Bools:
    return column.codes >= 0 if isinstance(column, Factor) else ~np.isnan(column)


def _nearest(distances: Floats, k: int, rounding: Floats) -> tuple[Ints, Ints]:
    """The rows and columns of the k least distances in each row, with any that tie with the last.

    An infinite distance is taken only in a row that has no other.
    """
    k = min(k, distances.shape[1])
    least = np.partition(distances, k - 1, axis=1)[:, :k]
    radius = np.max(least, axis=1, where=np.isfinite(least), initial=-np.inf)
    radius = np.where(np.isfinite(radius), radius * (1 + 1e-12) + rounding, np.inf)
    row, column = np.nonzero(distances <= radius[:, None])
    return row, column


def _thinned(table: Table) -> Table:
    """About `MAX_DONORS` rows, evenly spaced in an order that depends on their values alone."""
    columns = [table.columns[name] for name in sorted(table.columns)]
    order = np.lexsort([each.codes if isinstance(each, Factor) else each for each in columns])

    def evenly(rows: Ints, count: int) -> Ints:
        return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]

    kept = np.zeros(table.n, dtype=bool)
    kept[evenly(order, MAX_DONORS)] = True
    for have in map(_has_value, columns):
        if np.count_nonzero(have & kept) < _DONORS_PER_PREDICTOR:
            kept[evenly(order[have[order]], _DONORS_PER_PREDICTOR)] = True
    return table.take(order[kept[order]])


def impute_knn(stage: Stage, k: int = 5) -> Neighbours:
    """Fill each missing value from the `k` nearest rows that have it (Troyanskaya et al. 2001)."""
    k = check_count("k of 'impute_knn'", k)
    fills, incomplete, note = _typical(stage, "mean")
    table = Table({name: stage.table.columns[name] for name in fills}, stage.table.n)
    scales = {}
    for name in filter(stage.is_number, fills):
        centred = np.asarray(table.columns[name]) - float(fills[name])
        scales[name] = float(fills[name]), float(np.sqrt(np.nanmean(centred**2))) or 1.0
    donors = _thinned(table) if table.n > MAX_DONORS and fills else table
    where = f"gaps in {counted(len(incomplete), 'predictor')}"
    sentence = f"impute_knn filled {where} from the {counted(k, 'nearest row')}"
    return Neighbours(donors, scales, k, sentence + naming(incomplete) + note)
