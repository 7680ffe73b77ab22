"""What R's functions do differently when they are given dates."""

from dataclasses import replace

import numpy as np

from nlreg.data.levels import Levels, number_in
from nlreg.data.table import Variable
from nlreg.formula.language.registry import described
from nlreg.records import Floats
from nlreg.terms.parametric.cut import Intervals, cut
from nlreg.terms.settings import positions, single


def named_by_date(levels: Levels, variable: Variable) -> Levels:
    """The levels of factor(date) as dates, and not as numbers of days."""
    if levels.levels != levels.sources:
        return levels
    names = _date_labels(np.array([number_in(level) for level in levels.levels]), variable)
    return replace(levels, levels=names) if len(set(names)) == len(names) else levels


def _date_labels(days: Floats, variable: Variable) -> tuple[str, ...]:
    return tuple(variable.display(days).astype(str))


def _cut_dates(
    x: Floats,
    breaks: object,
    labels: object = None,
    *,
    right: object = False,
    include_lowest: object = False,
    ordered_result: object = False,
) -> Intervals:
    """R's cut.Date: the intervals are closed on the left, and named by their first date."""
    intervals = cut(
        x, breaks, labels, include_lowest=include_lowest, right=right, ordered_result=ordered_result
    )
    if labels is not None:
        return intervals
    if isinstance(single(breaks), float):
        starts = np.array([np.nanmin(x), *intervals.knots])
        dates = np.unique(x[~np.isnan(x)])
        starts = dates[np.searchsorted(dates, starts)]
    else:
        starts = np.unique(positions("breaks", breaks, finite=False))[:-1]
    if not np.isfinite(starts).all() or len(np.unique(starts)) < len(starts):
        return intervals
    return replace(intervals, levels=_date_labels(starts, Variable("", "date")))


DATE_METHODS = {"cut": described(_cut_dates, "term")}
