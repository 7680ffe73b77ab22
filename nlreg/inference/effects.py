"""Effects: a model's answer along a grid of one or two variables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.table import Table, Variable
from nlreg.records import Floats


@dataclass(frozen=True)
class Panel:
    """One panel of an effect plot.

    `frame` has the column `x`, then `fit` and perhaps `se`, `lower` and `upper`. A surface also
    has the column `y`; a curve for each level has the column `by`. `rows` is a bounded sample of
    the training rows, for a rug: the same variables and, in `point`, the observed response or
    partial residual where one is to be drawn. Each level of the column `facet` is drawn apart.
    Panels share a scale if they are of the same `parameter` of the distribution.
    """

    frame: pd.DataFrame
    x: str
    label: str
    rows: pd.DataFrame
    y: str | None = None
    by: str | None = None
    point: str | None = None
    facet: str | None = None
    parameter: str | None = None

    def facets(self) -> "list[Panel]":
        """The panels to draw."""
        if self.facet is None:
            return [self]
        return [
            replace(self, frame=frame, label=f"{level}: {self.label}", facet=None)
            for level, frame in self.frame.groupby(self.facet, observed=True, sort=False)
        ]


def is_discrete(variable: Variable) -> bool:
    return variable.kind in ("factor", "logical") or variable.grouping


def axis(column: Column, points: int, variable: Variable) -> Column:
    """Where to evaluate a variable: at even steps or, if it has few values, at those.

    Keeping to the values seen serves `factor(k)`, which has no meaning between them.
    """
    if isinstance(column, Factor):
        return Factor(np.unique(column.codes[column.codes >= 0]), column.levels, column.ordered)
    low, high = np.nanmin(column), np.nanmax(column)
    if is_discrete(variable) or not ((column > low) & (column < high)).any():
        return np.unique(column[~np.isnan(column)])
    return np.linspace(low, high, points)


def crossed(axes: dict[str, Column]) -> Table:
    """Every combination of the axes' values, the first changing fastest."""
    sizes = [len(values) for values in axes.values()]
    positions = np.unravel_index(np.arange(np.prod(sizes)), sizes, order="F")
    columns = {name: axes[name][at] for name, at in zip(axes, positions, strict=True)}
    return Table(columns, len(positions[0]))


def panel(
    variables: Sequence[Variable],
    grid: Table,
    values: dict[str, Floats],
    label: str,
    rows: Table,
    points: Floats | None = None,
) -> Panel:
    """Lay out `values` on `grid`, in the user's terms. A variable named `fit` becomes `fit_`."""
    variables = sorted(variables, key=is_discrete)
    names = [f"{v.name}_" if v.name in (*values, "point") else v.name for v in variables]

    def displayed(table: Table) -> dict[str, object]:
        columns = (variable.display(table.columns[variable.name]) for variable in variables)
        return dict(zip(names, columns, strict=True))

    drawn = {} if points is None else {"point": points}
    second = {"by" if is_discrete(variables[-1]) else "y": names[1]} if len(names) > 1 else {}
    frame, sampled = pd.DataFrame(displayed(grid) | values), pd.DataFrame(displayed(rows) | drawn)
    return Panel(frame, names[0], label, sampled, point="point" if drawn else None, **second)
