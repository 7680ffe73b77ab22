"""Effect plots: curves with bands, levels with intervals, and surfaces as contours."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.canvas import GREY, literal
from nlreg.records import Bools, Floats
from nlreg.report.wrapping import width

# Past these counts, names could not be read, and levels or curves are drawn without them.
_NAMED_LEVELS, _NAMED_CURVES = 30, 12
_LEVEL_COLUMNS, _LABEL_COLUMNS = 32, 24
# An interval this many times wider than the median one does not set the scale of the axis.
_UNDETERMINED = 25


def plot_effects(panels: Sequence[Panel], *, rug: bool = True, ax: Any = None) -> Figure:
    """Draw the panels on one scale, so that the sizes of the effects can be compared."""
    panels = [_as_curves(panel) for panel in panels]
    figure, axes = canvas.new_figure(len(panels), panel_sizes(panels), ax)
    scales = {
        name: _limits([panel for panel in panels if panel.y is None and panel.parameter == name])
        for name in {panel.parameter for panel in panels}
    }
    for panel, each in zip(panels, axes, strict=True):
        limits = scales[panel.parameter]
        if panel.frame["fit"].isna().all():
            _not_estimable(each, panel)
        elif panel.y is not None:
            _surface(each, panel, rug)
        elif _has_levels(panel):
            _levels(each, panel, limits, _base_size(panels)[0])
        else:
            _curves(each, panel, limits, rug)
    return figure


def _base_size(panels: Sequence[Panel]) -> tuple[float, float]:
    return canvas.SINGLE if len(panels) == 1 else canvas.PANEL


def panel_sizes(panels: Sequence[Panel]) -> list[tuple[float, float]]:
    """A legend or a long label takes its room from every panel in its row."""
    extra = max(map(_extra_lines, panels)) * canvas.LINE
    sizes = (_size(panel, _base_size(panels)) for panel in panels)
    return [(across, down + extra) for across, down in sizes]


def _not_estimable(ax: Axes, panel: Panel) -> None:
    ax.text(0.5, 0.5, "Not estimable", color=GREY, ha="center", va="center", transform=ax.transAxes)
    names = (_variable_name(name) for name in (panel.x, panel.y, panel.by) if name)
    ax.set(xticks=[], yticks=[], xlabel=literal(" and ".join(names), _LABEL_COLUMNS))


def _as_curves(panel: Panel) -> Panel:
    """A surface over a variable with two values is two curves, which can have bands."""
    if panel.y is not None:
        for x, by in ((panel.x, panel.y), (panel.y, panel.x)):
            if panel.frame[by].nunique() <= 2:
                return replace(panel, x=x, y=None, by=by)
    return panel


def _variable_name(column: object) -> str:
    """The variable's own name: the column of a variable called `fit`, say, is `fit_`."""
    return re.sub(r"^(fit|se|lower|upper|point)_$", r"\1", str(column))


def _has_levels(panel: Panel) -> bool:
    x = panel.frame[panel.x]
    return x.dtype.kind not in "fiuM" or x.nunique() <= 2


def _level_names(panel: Panel) -> list[str]:
    levels = panel.frame[panel.x].unique()
    return [f"{level:.10g}" if isinstance(level, float) else str(level) for level in levels]


def _columns_upright(names: list[str], inches: float) -> int | None:
    """The letters that each name has along the bottom; None if they read better down the side."""
    columns = int((inches - 0.8) / len(names) / canvas.CHARACTER) - 2
    if all(width(name) <= columns for name in names):
        return columns
    fits = all(width(word) <= columns for name in names for word in name.split(" "))
    return columns if fits and all(width(name) <= 1.6 * columns for name in names) else None


def _size(panel: Panel, base: tuple[float, float]) -> tuple[float, float]:
    across, down = base
    if panel.y is not None:
        return across + 0.5, down + 0.2
    if _has_levels(panel):
        names = _level_names(panel)
        if len(names) <= _NAMED_LEVELS and _columns_upright(names, across) is None:
            wide, tall = canvas.rows_size(names, _LEVEL_COLUMNS)
            across, down = across + max(wide - 0.3, 0), max(down, tall + 0.7)
    return across, down


def _extra_lines(panel: Panel) -> float:
    """Lines of small type above and below the panel, beyond one for its axis label."""
    lines = 1.2 * max(literal(name, _LABEL_COLUMNS).count("\n") for name in (panel.x, panel.label))
    if panel.by is None or len(levels := panel.frame[panel.by].unique()) > _NAMED_CURVES:
        return lines
    return lines + 1.5 + 1.2 * canvas.legend_lines(levels)


def _band(frame: pd.DataFrame) -> tuple[Floats, Floats, Floats]:
    fit = frame["fit"].to_numpy(float)
    lower, upper = (frame.get(end, frame["fit"]).to_numpy(float) for end in ("lower", "upper"))
    return fit, lower, upper


def _limits(panels: list[Panel]) -> tuple[float, float]:
    """The range of the effects, their bands and the points, less any very wide intervals.

    Under separation one level's interval is thousands wide, and would flatten all the rest.
    """
    if not panels:
        return 0, 1
    bands = [_band(panel.frame) for panel in panels]
    fit, lower, upper = (np.concatenate(parts) for parts in zip(*bands, strict=True))
    known: Bools = np.isfinite(fit) & np.isfinite(lower) & np.isfinite(upper)
    spans = upper[known] - lower[known]
    if (spans > 0).any():
        typical = np.median(spans[spans > 0])
        effect_range = np.ptp(fit[known][spans <= typical])
        known[known] = spans <= max(_UNDETERMINED * typical, 4 * effect_range)
    points = [panel.rows[panel.point].to_numpy(float) for panel in panels if panel.point]
    values = np.concatenate(
        [lower[known], upper[known], *points] if known.any() else [fit, *points]
    )
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
    # An estimate with a very wide interval is still shown if it is near the others.
    near = fit[(fit >= low - (high - low)) & (fit <= high + (high - low))]
    low, high = near.min(initial=low), near.max(initial=high)
    flat = high - low <= 1e-12 * abs(high)
    margin = 0.05 * ((abs(high) or 1) if flat else high - low)
    # The rug needs a little room of its own.
    return low - 1.6 * margin, high + margin


def _groups(panel: Panel) -> Iterator[tuple[object, pd.DataFrame, pd.DataFrame]]:
    """Each level of `by`, with its part of the frame and of the rows."""
    if panel.by is None:
        yield None, panel.frame, panel.rows
        return
    rows = panel.rows
    parts = dict(iter(rows.groupby(panel.by, observed=True))) if panel.by in rows else {}
    for at, (level, frame) in enumerate(panel.frame.groupby(panel.by, observed=True, sort=False)):
        shared = panel.by not in rows and at == 0
        yield level, frame, rows if shared else parts.get(level, rows[:0])


def _numbers(values: pd.Series) -> Floats:
    if values.dtype.kind == "M":
        return dates.date2num(values.dt.tz_localize(None).to_numpy())
    return values.to_numpy(float)


def _label_axis(axis: Axis, values: pd.Series) -> None:
    axis.set_label_text(literal(_variable_name(values.name), _LABEL_COLUMNS))
    if values.dtype.kind == "M":
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))


def _zero_line(ax: Axes, panel: Panel, upright: bool = True) -> None:
    """Mark "no effect" behind a centred term. A curve through the data has no such line."""
    fit = panel.frame["fit"]
    if "se" in panel.frame and not panel.point and fit.min() <= 0 <= fit.max():
        (ax.axhline if upright else ax.axvline)(0, color=GREY, lw=0.6, linestyle=":", zorder=0)


def _legend(ax: Axes, panel: Panel, handles: dict[object, Artist]) -> None:
    if panel.by is None:
        return
    if len(handles) > _NAMED_CURVES:
        title = f"{len(handles)} levels of {_variable_name(panel.by)}"
        ax.set_title(literal(title, 40), loc="left", fontsize="small")
    else:
        names = [f"{level:.10g}" if isinstance(level, float) else level for level in handles]
        canvas.legend_above(ax, list(handles.values()), names, _variable_name(panel.by))


def _curves(ax: Axes, panel: Panel, limits: tuple[float, float], rug: bool) -> None:
    groups = list(_groups(panel))
    named = len(groups) <= _NAMED_CURVES
    coloured = sum(len(rows) > 0 for _, _, rows in groups) > 1
    handles: dict[object, Artist] = {}
    for position, (level, frame, rows) in enumerate(groups):
        style = canvas.series(position if named else 0, marker="none")
        x, seen = _numbers(frame[panel.x]), _numbers(rows[panel.x])
        fit, lower, upper = _band(frame)
        if "lower" in frame and named:
            ends = np.clip([lower, upper], *limits)
            alpha = 0.22 if len(groups) < 3 else 0.12
            ax.fill_between(x, *ends, color=style["color"], alpha=alpha, linewidth=0, zorder=2)
        (handles[level],) = ax.plot(x, fit, linewidth=1.8 if named else 0.6, zorder=3, **style)
        colour = style["color"] if coloured else GREY
        if panel.point:
            canvas.scatter(ax, seen, rows[panel.point].to_numpy(float), colour)
        elif rug:
            marks = np.unique(seen)
            alpha = float(np.clip(150 / max(len(marks), 1), 0.2, 1))
            floor = ax.get_xaxis_transform()
            ax.vlines(marks, 0, 0.03, transform=floor, color=colour, linewidth=0.7, alpha=alpha)
    ax.set_ylim(limits)
    ax.set_ylabel(literal(panel.label, _LABEL_COLUMNS))
    _label_axis(ax.xaxis, panel.frame[panel.x])
    _zero_line(ax, panel)
    _legend(ax, panel, handles)


def _levels(ax: Axes, panel: Panel, limits: tuple[float, float], inches: float) -> None:
    levels, names = pd.Index(panel.frame[panel.x].unique()), _level_names(panel)
    named = len(names) <= _NAMED_LEVELS
    if not named:
        means = panel.frame.groupby(panel.x, observed=True)["fit"].mean()
        levels = means.sort_values(kind="stable").index
    columns = _columns_upright(names, inches)
    upright = not named or columns is not None
    # Indexing (level, effect) by this gives (x, y): the levels run along the bottom if `upright`.
    as_xy = slice(None, None, 1 if upright else -1)
    groups = list(_groups(panel))
    step = 0.6 / len(groups)
    handles: dict[object, Artist] = {}
    for position, (level, frame, rows) in enumerate(groups):
        style = canvas.series(position, linestyle="none")
        shift = (position - (len(groups) - 1) / 2) * step
        at = levels.get_indexer(frame[panel.x]) + shift
        fit, lower, upper = _band(frame)
        if "lower" in frame:
            ends = np.clip([lower, upper], *limits)
            alpha = 1 if named else min(0.5, 50 / len(names) + 0.02)
            lines = ax.vlines if upright else ax.hlines
            lines(at, *ends, color=style["color"], linewidth=1.2 if named else 0.6, alpha=alpha)
            if named:
                # Caps show an interval that is no longer than its dot, and which ends are real.
                real = ends == [lower, upper]
                caps = (np.array([at, at])[real], ends[real])[as_xy]
                ax.plot(*caps, "_" if upright else "|", color=style["color"], markersize=7)
        size = 3.5 if "lower" in frame else 5
        if not named:
            size = 1.5
        (handles[level],) = ax.plot(*(at, fit)[as_xy], markersize=size, **style)
        # An estimate beyond the scale is an arrowhead at its edge.
        for beyond, edge, heads in zip(
            (fit < limits[0], fit > limits[1]), limits, ("v<", "^>"), strict=True
        ):
            if beyond.any():
                where = (at[beyond], np.full(beyond.sum(), edge))[as_xy]
                ax.plot(
                    *where, heads[0] if upright else heads[1], color=style["color"], clip_on=False
                )
        if panel.point and len(rows):
            jitter = np.random.default_rng(0).uniform(-0.4, 0.4, len(rows)) * step
            across = levels.get_indexer(rows[panel.x]) + shift + jitter
            canvas.scatter(ax, *(across, rows[panel.point].to_numpy(float))[as_xy])
    level_axis, effect_axis = [ax.xaxis, ax.yaxis][as_xy]
    effect_axis.set_label_text(literal(panel.label, _LABEL_COLUMNS))
    (ax.set_ylim if upright else ax.set_xlim)(limits)
    title = (
        _variable_name(panel.x)
        if named
        else f"{_variable_name(panel.x)} ({len(names)} levels, sorted)"
    )
    level_axis.set_label_text(literal(title, _LABEL_COLUMNS))
    if not named:
        ax.set_xticks([])
    elif upright:
        ax.set_xticks(range(len(names)), [literal(name, columns) for name in names])
        ax.set_xlim(-0.6, len(names) - 0.4)
    else:
        canvas.name_rows(ax, names, _LEVEL_COLUMNS)
    _zero_line(ax, panel, upright)
    _legend(ax, panel, handles)


def _surface(ax: Axes, panel: Panel, rug: bool) -> None:
    assert panel.y is not None
    x, column = np.unique(_numbers(panel.frame[panel.x]), return_inverse=True)
    y, row = np.unique(_numbers(panel.frame[panel.y]), return_inverse=True)
    heights = np.full((len(y), len(x)), np.nan)
    heights[row, column] = panel.frame["fit"]
    colours: dict[str, Any] = {"cmap": "viridis"}
    if np.nanmin(heights) < 0 < np.nanmax(heights):
        colours = {"cmap": "RdBu_r", "norm": CenteredNorm(0, 1.2 * np.nanmax(np.abs(heights)))}
    levels = MaxNLocator(10, steps=[1, 2, 2.5, 5, 10])
    filled = ax.contourf(x, y, heights, locator=levels, **colours)
    if np.nanmax(heights) > np.nanmin(heights):
        ax.contour(filled, colors="black", linewidths=0.4, alpha=0.4, linestyles="solid")
    if rug:
        seen = np.unique([_numbers(panel.rows[name]) for name in (panel.x, panel.y)], axis=1)
        faint = 0.5 if seen.shape[1] < 500 else 0.25
        ax.plot(*seen, ".", color="black", ms=2.5, mew=0, alpha=faint, scalex=False, scaley=False)
    bar = ax.figure.colorbar(filled, cax=ax.inset_axes((1.03, 0, 0.05, 1)))
    ax.set_title(literal(panel.label, _LABEL_COLUMNS), loc="left", fontsize="medium")
    bar.ax.tick_params(labelsize="small")
    bar.outline.set_visible(False)
    _label_axis(ax.xaxis, panel.frame[panel.x])
    _label_axis(ax.yaxis, panel.frame[panel.y])
