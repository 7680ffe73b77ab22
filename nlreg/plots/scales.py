"""The range of an effect's axis, which is set by where the data are."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nlreg.inference.effects import Panel
from nlreg.plots.panels import band, groups, has_levels, numbers, shortened_axis
from nlreg.records import Bools, Floats

# An interval this many times wider than the median one is one that the data leave open.
_UNDETERMINED = 25
# The share of the rows at each end of a curve that is its tail.
_TAIL = 0.01
# A level is rare if it has less than this share of the mean number of rows in a level.
_RARE = 0.1
# A tail is shown whole if it passes the rest by no more than this share of their range.
_NEAR = 0.4
# Terms that span less than this share of a fitted value's standard error have been shrunk to zero.
_SHRUNK = 0.05


def effect_limits(panels: Sequence[Panel]) -> tuple[float, float]:
    """The range of the effects, their bands and the points, less the far tails.

    Where a long tail has few rows, or a level is separated, the interval can be a thousand times
    as wide as the effects, and would flatten them all.
    """
    low, high = _range_among_the_data(panels)
    reach = _NEAR * (high - low)
    least, most = low - reach, high + reach
    for panel in panels:
        fit, lower, upper = band(_in_view(panel))
        if has_levels(panel):
            shown = np.concatenate([fit, lower, upper])
        else:
            shown = np.array([[np.fmin.reduce(v), np.fmax.reduce(v)] for v in (fit, lower, upper)])
        near = shown[(shown >= least) & (shown <= most)]
        low, high = near.min(initial=low), near.max(initial=high)
    if is_shrunk(panels, high - low):
        low, high = -panels[0].typical_error, panels[0].typical_error
    flat = high - low <= 1e-12 * abs(high)
    margin = 0.05 * ((abs(high) or 1) if flat else high - low)
    # The rug needs a little room of its own.
    return low - 1.6 * margin, high + margin


def _in_view(panel: Panel) -> pd.DataFrame:
    if (ends := shortened_axis(panel)) is None:
        return panel.frame
    x = numbers(panel.frame[panel.x])
    return panel.frame[(x >= ends[0]) & (x <= ends[1])]


def is_shrunk(panels: Sequence[Panel], span: float) -> bool:
    """Whether effects that span this much are only what a penalty left of nothing."""
    return span < _SHRUNK * panels[0].typical_error


def _range_among_the_data(panels: Sequence[Panel]) -> tuple[float, float]:
    bands = [band(panel.frame) for panel in panels]
    fit, lower, upper = (np.concatenate(parts) for parts in zip(*bands, strict=True))
    known: Bools = np.isfinite(fit) & np.isfinite(lower) & np.isfinite(upper)
    known &= np.concatenate([_is_among_the_data(panel) for panel in panels])
    spans = upper[known] - lower[known]
    errors = np.repeat([panel.typical_error for panel in panels], [len(b[0]) for b in bands])
    if (sizeable := spans > _SHRUNK * errors[known]).any():
        typical = np.median(spans[sizeable])
        effect_range = np.ptp(fit[known][spans <= typical])
        known[known] = spans <= max(_UNDETERMINED * typical, 4 * effect_range)
    points = [panel.rows[panel.point].to_numpy(float) for panel in panels if panel.point]
    ends = [lower[known], upper[known]] if known.any() else [fit]
    values = np.concatenate([*ends, *points])
    values = values[np.isfinite(values)]
    return (values.min(), values.max()) if len(values) else (0.0, 0.0)


def _is_among_the_data(panel: Panel) -> Bools:
    """For each row of the frame, whether it is neither in a tail nor at a rare level."""
    frame, rows = panel.frame, panel.rows
    if len(rows) == 0:
        return np.ones(len(frame), bool)
    if has_levels(panel):
        counts = rows[panel.x].value_counts()
        common = counts.index[counts >= _RARE * len(rows) / frame[panel.x].nunique()]
        return frame[panel.x].isin(common).to_numpy()
    among = np.zeros(len(frame), bool)
    for _, curve, own in groups(panel):
        seen = numbers((own if len(own) else rows)[panel.x])
        among[frame.index.get_indexer(curve.index)] = _spanning(numbers(curve[panel.x]), seen)
    return among


def _spanning(grid: Floats, seen: Floats) -> Bools:
    """The points of the grid that span all but the tails of the values `seen`."""
    if np.isnan(seen).all():
        return np.zeros(len(grid), bool)
    low, high = np.nanquantile(seen, [_TAIL, 1 - _TAIL])
    first = grid[grid <= low].max(initial=-np.inf)
    last = grid[grid >= high].min(initial=np.inf)
    return (grid >= first) & (grid <= last)
