"""Average slopes: how predictions change with each numeric variable, the others unchanged."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from nlreg.data.columns import Column
from nlreg.data.table import Table
from nlreg.numerics.wild import wild_limits
from nlreg.records import (
    Floats,
    record,
    shapes,
)
from nlreg.report import document as doc

_SHOWN = 10


@record("slopes")
class Slopes:
    """The average slope of each variable, steepest first: for a unit, and for a deviation."""

    variables: tuple[str, ...]
    per_unit: Floats
    per_deviation: Floats

    def validate(self) -> None:
        shapes(self, {"v": len(self.variables)}, per_unit="v", per_deviation="v")

    def table(self) -> doc.Table:
        columns = (
            doc.Column("variable", "", self.variables, "text"),
            doc.Column("slope", "Per unit", self.per_unit),
            doc.Column("slope_per_sd", "Per std. dev.", self.per_deviation),
        )
        note = (
            "The slope of the prediction, averaged over the rows, for one unit of the variable and "
            "for one standard deviation."
        )
        return doc.Table("slopes", "Average slopes", columns, note, _SHOWN)


def _moved(values: Floats) -> tuple[Floats, Floats]:
    """For each entry, the distinct value of its row a tenth of the ranks above it, and below it."""
    order = np.argsort(values, axis=1)
    ascending = np.take_along_axis(values, order, axis=1)
    new = np.diff(ascending, axis=1, prepend=-np.inf) > 0  # a gap sorts last, and is never new
    seen, counts = ascending[new], new.sum(axis=1, keepdims=True)
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, new.cumsum().reshape(new.shape) - 1, axis=1)
    step, ends = np.maximum(counts // 10, 1), counts.cumsum(axis=0)
    return seen[np.minimum(ranks + step, ends - 1)], seen[np.maximum(ranks - step, ends - counts)]


def _without_wild(values: Floats) -> Floats:
    """Each row with its wild values missing, as one step to such a value outweighs all others."""
    filled = np.where(np.isnan(values), np.nanmedian(values, axis=1, keepdims=True), values)
    low, high = wild_limits(filled.T)
    return np.where((values < low[:, None]) | (values > high[:, None]), np.nan, values)


def average_slopes(
    table: Table,
    variables: Sequence[str],
    varied: Callable[[Sequence[Mapping[str, Column]]], Floats],
) -> Slopes:
    """The slopes of those `variables` that are numbers and vary, steepest first.

    A slope is the change in prediction, summed over the rows, when each value is replaced by the
    one a tenth of the ranks above it rather than below, over the summed change in the value.
    That stays within the data, and means something for step functions such as `knn`'s too.
    `varied` predicts the table after each of some changes.
    """
    columns = {name: table.columns[name] for name in variables}
    names = [name for name, x in columns.items() if isinstance(x, np.ndarray) and x.ndim == 1]
    values = np.array([table.columns[name] for name in names]).reshape(len(names), table.n)
    varying = np.flatnonzero(np.fmin.reduce(values, axis=1) < np.fmax.reduce(values, axis=1))
    names, values = [names[i] for i in varying], values[varying]
    slopes = per_deviation = np.zeros(0)
    if names:
        values = _without_wild(values)
        above, below = _moved(values)
        links = varied([{v: moved[i]} for moved in (above, below) for i, v in enumerate(names)])
        rises = links[: len(names)] - links[len(names) :]
        usable = np.isfinite(rises + values)
        runs = np.sum(above - below, axis=1, where=usable)
        slopes = np.sum(rises, axis=1, where=usable) / np.where(runs, runs, np.inf)
        per_deviation = slopes * np.std(values, axis=1, ddof=1, where=~np.isnan(values))
    order = np.argsort(-np.abs(per_deviation), kind="stable")
    return Slopes(tuple(names[i] for i in order), slopes[order], per_deviation[order])
