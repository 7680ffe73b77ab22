"""Where to evaluate the effect of a pair of variables, of which one names a random effect's groups.

Every pair of values would be millions, and nested groups have no meaning in other combinations.
"""

from collections.abc import Sequence

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.data.table import Table, Variable
from nlreg.inference.effects import is_discrete
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats, Ints

# With no more groups than this, each has its name and its band, as the levels of any factor do.
_FEW = 12
_CURVES_DRAWN, _POINTS = 200, 50


def count_groups(fit: Fitted, variables: Sequence[Variable]) -> int:
    """The number of groups, if these are such a pair and the groups are many; or else 0."""
    if len(variables) != 2:
        return 0
    groups = [v.name for v in variables if is_discrete(v) and v.name in fit.design.random_only]
    counts = [_codes(fit.sample.table.columns[name]).max() + 1 for name in groups]
    return int(count) if (count := max(counts, default=0)) > _FEW else 0


def observed_pairs(table: Table, variables: Sequence[Variable]) -> Table:
    """The combinations that occur, of two variables that both have levels."""
    first, second = (_codes(table.columns[variable.name]) for variable in variables)
    known = np.flatnonzero((first >= 0) & (second >= 0))
    rows = known[np.unique((first * (second.max() + 1) + second)[known], return_index=True)[1]]
    return Table({v.name: table.columns[v.name][rows] for v in variables}, len(rows))


def own_ranges(table: Table, variables: Sequence[Variable]) -> Table:
    """For an even spread of the groups, steps over each one's range of the numeric variable."""
    numeric, group = sorted(variables, key=is_discrete)
    x, codes = np.asarray(table.columns[numeric.name]), _codes(table.columns[group.name])
    known = np.flatnonzero((codes >= 0) & ~np.isnan(x))
    order = known[np.argsort(codes[known], kind="stable")]
    starts = np.unique(codes[order], return_index=True)[1]
    drawn = np.unique(np.linspace(0, len(starts) - 1, _CURVES_DRAWN).round().astype(int))
    low, high = (each.reduceat(x[order], starts)[drawn] for each in (np.minimum, np.maximum))
    steps: Floats = np.linspace(low, high, _POINTS, axis=1).ravel()
    groups = table.columns[group.name][order[starts[drawn]].repeat(_POINTS)]
    return Table({numeric.name: steps, group.name: groups}, len(steps))


def _codes(column: Column) -> Ints:
    """The rank of each row's value among those that occur, and -1 where it is missing."""
    values = (
        np.where(column.codes < 0, np.nan, column.codes) if isinstance(column, Factor) else column
    )
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])
