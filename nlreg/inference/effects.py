"""Effects: a model's answer along a grid of one or two variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.table import Table, Variable
from nlreg.records import Floats
from nlreg.report.labels import Labels

# The share of the rows that is a tail, and the fewest rows in which that is more than one or two.
_TAIL, _LEAST_ROWS = 0.01, 300
# A tail is long if it is more than this share of the range of the other rows.
_LONG = 0.7


@dataclass(frozen=True)
class Panel:
    """One panel of an effect plot.

    `frame` has the column `x`, then `fit` and perhaps `se`, `lower` and `upper`. A surface also
    has the column `y`; a curve for each level has the column `by`. `rows` is a bounded sample of
    the training rows, for a rug: the same variables and, in `point`, the observed response or
    partial residual where one is to be drawn. Each level of the column `facet` is drawn apart.
    Panels share a scale if they are of the same `parameter` of the distribution.

    `log_shifts` has the c of each variable whose axis is to be spaced by log(x + c). Where `by` is
    the class, `classes` has all of those in order. A term that `is_centred` may be negligible
    beside `typical_error`, the standard error of a fitted value. `polygons` has the loops of each
    level of `x`, or of the areas in which a surface lies. Where a random effect has many groups,
    `subjects` is their number, and `mean` is the frame of their mean curve.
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
    log_shifts: Mapping[str, float] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    is_centred: bool = False
    typical_error: float = 0.0
    subjects: int = 0
    mean: pd.DataFrame | None = None
    labels: Labels = field(default_factory=Labels)
    times: tuple[str, ...] = ()  # the variables of which it is the coefficient
    polygons: Mapping[str, Sequence[Floats]] = field(default_factory=dict)

    def facets(self) -> "list[Panel]":
        """The panels to draw."""
        if self.facet is None:
            return [self]
        return [
            replace(
                self,
                frame=frame,
                label=f"{self.labels.level(self.facet, level)}: {self.label}",
                facet=None,
            )
            for level, frame in self.frame.groupby(self.facet, observed=True, sort=False)
        ]


def setting(labels: Labels, variable: str, value: object) -> str:
    """The value at which a curve holds a variable, such as "age = 40"."""
    shown = labels.level(variable, f"{value:.4g}" if isinstance(value, float) else value)
    return f"{labels.name(variable)} = {shown}"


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


def bulk(values: Floats, grid: Floats) -> tuple[float, float] | None:
    """The range of the `grid` less its tails, if a few rows there take much of it."""
    values = values[~np.isnan(values)]
    if len(values) < _LEAST_ROWS:
        return None
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    least, most, longest = grid.min(), grid.max(), _LONG * (high - low)
    ends = (low if low - least > longest else least, high if most - high > longest else most)
    return None if low == high or ends == (least, most) else ends


def axis_for_plot(
    column: Column, points: int, variable: Variable, log_shift: float | None
) -> Column:
    """The `axis`, spaced by any log(x + log_shift), or else closer within its `bulk`."""
    even = axis(column, points, variable)
    if isinstance(even, Factor) or isinstance(column, Factor) or is_discrete(variable):
        return even
    if len(even) < points:
        return even
    if log_shift is not None:
        spaced = np.geomspace(even[0] + log_shift, even[-1] + log_shift, points) - log_shift
        spaced[[0, -1]] = even[[0, -1]]
        return spaced
    if (ends := bulk(column, even)) is None:
        return even
    whole = np.linspace(even[0], even[-1], points // 4)
    tails = whole[(whole < ends[0]) | (whole > ends[1])]
    return np.sort(np.append(tails, np.linspace(*ends, points - len(tails))))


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
    second = names[1] if len(names) > 1 else None
    y, by = (None, second) if is_discrete(variables[-1]) else (second, None)
    frame, sampled = pd.DataFrame(displayed(grid) | values), pd.DataFrame(displayed(rows) | drawn)
    return Panel(frame, names[0], label, sampled, y=y, by=by, point="point" if drawn else None)
