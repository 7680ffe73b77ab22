"""The effect of a numeric variable: a curve with its band for each level of `by`."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.canvas import GREY, literal
from nlreg.plots.drawing import NAMED_CURVES, Drawing, panel_legend, zero_line
from nlreg.plots.panels import (
    LABEL_COLUMNS,
    band,
    groups,
    label_axis,
    numbers,
    shortened_axis,
)


def draw_curves(ax: Axes, panel: Panel, drawing: Drawing, rug: bool) -> None:
    parts, limits = list(groups(panel)), drawing.limits
    named = len(parts) <= NAMED_CURVES
    coloured = sum(len(rows) > 0 for _, _, rows in parts) > 1
    handles: dict[object, Artist] = {}
    for level, frame, rows in parts:
        style = canvas.series(drawing.colours[level] if named else 0, marker="none")
        x, seen = numbers(frame[panel.x]), numbers(rows[panel.x])
        fit, lower, upper = band(frame)
        if "lower" in frame and named:
            ends = np.clip([lower, upper], *limits)
            alpha = 0.22 if len(parts) < 3 else 0.12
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
    ax.set_ylabel(literal(panel.label, LABEL_COLUMNS))
    if span := shortened_axis(panel):
        ax.set_xlim(span)
    label_axis(ax.xaxis, panel, panel.x, "tail not shown" if span and drawing.is_users_axes else "")
    zero_line(ax, panel)
    if panel.by is not None and drawing.has_legend:
        panel_legend(ax, panel, handles)
