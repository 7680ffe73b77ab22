"""What can be asked of a group of rows: a mean prediction, a mean change, or a mean slope.

Each gives `Averages` with a row for each of its `labels` at each setting of `at`, the settings
changing fastest. Where a `Group` is several at once, each of those rows is a row for each of them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from nlreg.data.columns import Column
from nlreg.data.table import Table
from nlreg.errors import DataError
from nlreg.inference.covariance import Averages
from nlreg.models.base.margins.population import Group, Population
from nlreg.records import Floats

# The weighted mean prediction over some rows, at each row of a grid.
Average = Callable[[Group, Table], Averages]


class Quantity(Protocol):
    @property
    def labels(self) -> Sequence[dict[str, Any]]:
        """The columns that name each of its parts."""

    def of(self, average: Average, group: Group, population: Population) -> Averages: ...


class Prediction:
    labels: Sequence[dict[str, Any]] = ({},)

    def of(self, average: Average, group: Group, population: Population) -> Averages:
        return average(group, population.grid())


@dataclass(frozen=True)
class Contrasts:
    """The change from one of the `values` of a variable to another, for each of the `pairs`."""

    labels: Sequence[dict[str, Any]]
    name: str
    values: Column
    pairs: Sequence[tuple[int, int]]
    ratio: bool

    def of(self, average: Average, group: Group, population: Population) -> Averages:
        settings = population.grid().n * group.count
        means = average(group, population.grid(**{self.name: self.values}))
        before, after = (
            means.take((np.array(ends)[:, None] * settings + np.arange(settings)).ravel())
            for ends in zip(*self.pairs, strict=True)
        )
        return after.over(before) if self.ratio else after.less(before)


@dataclass(frozen=True)
class Shift:
    """The change when a variable rises by `size` from where it is."""

    labels: Sequence[dict[str, Any]]
    name: str
    size: float
    ratio: bool

    def of(self, average: Average, group: Group, population: Population) -> Averages:
        grid = population.grid()
        x, group = _present(group, grid, self.name)
        before = average(group, grid)
        after = _with(average, group, grid, self.name, x + self.size)
        return after.over(before) if self.ratio else after.less(before)


@dataclass(frozen=True)
class Slope:
    """The change between the two values that `around` gives for each value, over their distance.

    For a derivative each row has its own ratio. Wider steps are `pooled`: the mean change is over
    the mean distance.
    """

    labels: Sequence[dict[str, Any]]
    name: str
    around: Callable[[Floats], tuple[Floats, Floats]]
    pooled: bool

    def of(self, average: Average, group: Group, population: Population) -> Averages:
        grid = population.grid()
        x, group = _present(group, grid, self.name)
        below, above = self.around(x)
        distance = (above - below).reshape(len(x), -1).mean(axis=1)
        if self.name in grid.columns:
            distance = np.repeat(distance, group.count)
        else:
            if not self.pooled:
                group = replace(group, weights=group.weights / distance)
            means = group.totals(distance * group.weights) / group.totals(group.weights)
            distance = np.tile(means, grid.n)
        before, after = (_with(average, group, grid, self.name, x) for x in (below, above))
        return after.less(before).times(1 / distance)


def _present(group: Group, grid: Table, name: str) -> tuple[Floats, Group]:
    """A variable's values, and the rows that have one: an imputed value cannot be moved."""
    if name in grid.columns:
        return np.asarray(grid.columns[name]), group
    x = np.asarray(group.rows.columns[name])
    known = ~np.isnan(x.reshape(len(x), -1)).any(axis=1)
    if known.all():
        return x, group
    if not group.totals(known.astype(float)).all():
        raise DataError(f"{name} is missing in every row of a group, so it cannot be varied there.")
    return x[known], group.take(known)


def _with(average: Average, group: Group, grid: Table, name: str, values: Floats) -> Averages:
    """The averages with other values of a variable: in the grid if that sets it, or in the rows."""
    if name in grid.columns:
        return average(group, grid.replace(name, values))
    return average(replace(group, rows=group.rows.replace(name, values)), grid)


def tangent(seen: Floats) -> Callable[[Floats], tuple[Floats, Floats]]:
    """Steps for a derivative. They stay within the values `seen`, as sqrt(x) must at zero."""
    low, first, third, high = np.nanquantile(seen, [0, 0.25, 0.75, 1])
    step = 1e-5 * (third - first or high - low or abs(high) or 1)

    def around(x: Floats) -> tuple[Floats, Floats]:
        if x.ndim == 2:  # all the columns of a matrix rise together
            return x, x + step / 100
        # Near zero a logarithm bends too fast for the common step. A step far smaller than that
        # one would be lost in the rounding of the prediction, or of x.
        own = np.clip(1e-3 * np.abs(x), 1e-5 * step, step) if low > 0 else step
        own = np.maximum(own, 1e-12 * np.abs(x))
        below = np.where(x >= low, np.maximum(x - own, low), x - own)
        return below, np.where((x <= high) & (high > low), np.minimum(x + own, high), x + own)

    return around


def secant(seen: Floats) -> Callable[[Floats], tuple[Floats, Floats]]:
    """Steps for a step function: to the values `seen` a tenth of the ranks below and above."""
    distinct = np.unique(seen[~np.isnan(seen)])
    step, last = max(len(distinct) // 10, 1), len(distinct) - 1

    def around(x: Floats) -> tuple[Floats, Floats]:
        ranks = distinct.searchsorted(x).clip(0, last)
        return distinct[(ranks - step).clip(0)], distinct[(ranks + step).clip(0, last)]

    return around
