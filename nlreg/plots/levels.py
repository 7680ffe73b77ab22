"""The effect of a factor: a dot with its interval for each level."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.canvas import literal
from nlreg.plots.drawing import Drawing, panel_legend, zero_line
from nlreg.plots.panels import (
    LABEL_COLUMNS,
    band,
    groups,
    level_titles,
    title_of,
)
from nlreg.records import Floats
from nlreg.report.wrapping import width

# Past this count, their names could not be read, and levels are drawn without them.
_NAMED_LEVELS = 30
_LEVEL_COLUMNS = 32


def draw_levels(ax: Axes, panel: Panel, drawing: Drawing, inches: float) -> None:
    """The levels run along the bottom of a panel so many `inches` wide, if their names fit."""
    levels, names = pd.Index(panel.frame[panel.x].unique()), _level_names(panel)
    named, title = len(names) <= _NAMED_LEVELS, title_of(panel, panel.x)
    if not named:
        means = panel.frame.groupby(panel.x, observed=True)["fit"].mean()
        levels = means.sort_values(kind="stable").index
        title += f" ({len(names)} levels, sorted)"
    columns = None if drawing.is_sideways else _columns_upright(names, inches)
    layout = _Layout(len(names), drawing.limits, upright=not named or columns is not None)
    parts = list(groups(panel))
    step = 0.6 / len(parts)
    handles: dict[object, Artist] = {}
    for position, (level, frame, rows) in enumerate(parts):
        style = canvas.series(drawing.colours[level], linestyle="none")
        shift = (position - (len(parts) - 1) / 2) * step
        at = levels.get_indexer(frame[panel.x]) + shift
        if "lower" in frame:
            _intervals(ax, layout, at, frame, style["color"])
        handles[level] = _estimates(ax, layout, at, frame, style)
        if panel.point and len(rows):
            jitter = np.random.default_rng(0).uniform(-0.4, 0.4, len(rows)) * step
            across = levels.get_indexer(rows[panel.x]) + shift + jitter
            canvas.scatter(ax, *layout.xy(across, rows[panel.point].to_numpy(float)))
    level_axis, effect_axis = layout.xy(ax.xaxis, ax.yaxis)
    effect_axis.set_label_text(literal(panel.label, LABEL_COLUMNS))
    (ax.set_ylim if layout.upright else ax.set_xlim)(drawing.limits)
    level_axis.set_label_text(literal(title, LABEL_COLUMNS))
    if not named:
        ax.set_xticks([])
    elif layout.upright:
        ax.set_xticks(range(len(names)), [literal(name, columns) for name in names])
        ax.set_xlim(-0.6, len(names) - 0.4)
    else:
        canvas.name_rows(ax, names, _LEVEL_COLUMNS)
    zero_line(ax, panel, layout.upright)
    if panel.by is not None and drawing.has_legend:
        panel_legend(ax, panel, handles)


class _Layout(NamedTuple):
    """The effects lie within `limits`. The levels run along the bottom if it is `upright`."""

    level_count: int
    limits: tuple[float, float]
    upright: bool

    def xy(self, level: Any, effect: Any) -> tuple[Any, Any]:
        return (level, effect) if self.upright else (effect, level)


def _intervals(ax: Axes, layout: _Layout, at: Floats, frame: pd.DataFrame, colour: str) -> None:
    _, lower, upper = band(frame)
    ends = np.clip([lower, upper], *layout.limits)
    lines = ax.vlines if layout.upright else ax.hlines
    if layout.level_count > _NAMED_LEVELS:
        alpha = min(0.5, 50 / layout.level_count + 0.02)
        lines(at, *ends, color=colour, linewidth=0.6, alpha=alpha)
        return
    lines(at, *ends, color=colour, linewidth=1.2, alpha=1)
    # Caps show an interval that is no longer than its dot, and which ends are real.
    real = ends == [lower, upper]
    caps = layout.xy(np.array([at, at])[real], ends[real])
    ax.plot(*caps, "_" if layout.upright else "|", color=colour, markersize=7)


def _estimates(
    ax: Axes, layout: _Layout, at: Floats, frame: pd.DataFrame, style: dict[str, Any]
) -> Artist:
    """The dots. An estimate beyond the scale is an arrowhead at its edge."""
    fit, (low, high) = frame["fit"].to_numpy(float), layout.limits
    size = 3.5 if "lower" in frame else 5
    if layout.level_count > _NAMED_LEVELS:
        size = 1.5
    (dots,) = ax.plot(*layout.xy(at, fit), markersize=size, **style)
    down, up = ("v", "^") if layout.upright else ("<", ">")
    for beyond, edge, head in ((fit < low, low, down), (fit > high, high, up)):
        if beyond.any():
            where = layout.xy(at[beyond], np.full(beyond.sum(), edge))
            ax.plot(*where, head, color=style["color"], clip_on=False)
    return dots


def needs_sideways(panel: Panel, inches: float) -> bool:
    """Whether the names of its levels are too long to stand along the bottom."""
    names = _level_names(panel)
    return len(names) <= _NAMED_LEVELS and _columns_upright(names, inches) is None


def sideways_size(panel: Panel, base: tuple[float, float]) -> tuple[float, float]:
    """The size of a panel whose levels run down the side, where others have the size `base`."""
    if len(names := _level_names(panel)) > _NAMED_LEVELS:
        return base
    wide, tall = canvas.rows_size(names, _LEVEL_COLUMNS)
    return base[0] + max(wide - 0.3, 0), max(base[1], tall + 0.7)


def _level_names(panel: Panel) -> list[str]:
    return level_titles(panel, panel.x, panel.frame[panel.x].unique())


def _columns_upright(names: list[str], inches: float) -> int | None:
    """The letters that each name has along the bottom; None if they read better down the side."""
    columns = int((inches - 0.8) / len(names) / canvas.CHARACTER) - 2
    if all(width(name) <= columns for name in names):
        return columns
    fits = all(width(word) <= columns for name in names for word in name.split(" "))
    return columns if fits and all(width(name) <= 1.6 * columns for name in names) else None
