"""Centile curves over the data, as on a growth chart."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from nlreg.plots import canvas
from nlreg.records import Floats

# The least distance between two labels, as a share of the panel's height.
_LABEL_GAP = 0.045


def plot_centiles(
    curves: pd.DataFrame, x: Any, y: Floats, *, response: str, title: str, ax: Axes | None = None
) -> Figure:
    """`curves` has a column for each quantile, in rising order, and the variable as its index."""
    figure, panel = canvas.single_panel(ax)
    canvas.scatter(panel, x, y)
    colour = canvas.COLOURS[0]
    for q in curves:
        panel.plot(curves.index, curves[q], color=colour, linewidth=2 if q == 0.5 else 1)
    if isinstance(curves.index, pd.DatetimeIndex):
        locator = AutoDateLocator(maxticks=7)
        panel.xaxis.set_major_locator(locator)
        panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    ends = _apart(curves.ffill().iloc[-1].to_numpy(), _LABEL_GAP * np.ptp(panel.get_ylim()))
    for q, end in zip(curves, ends, strict=True):
        panel.annotate(
            f"{100 * q:g}%",
            (curves.index[-1], end),
            xytext=(4, 0),
            textcoords="offset points",
            verticalalignment="center",
            fontsize="small",
            color=colour,
            annotation_clip=False,
        )
    panel.set_xlabel(canvas.literal(curves.index.name, 60))
    panel.set_ylabel(canvas.literal(response, 40))
    panel.set_title(canvas.literal(title, 60), fontsize="medium")
    return figure


def _apart(heights: Floats, gap: float) -> Floats:
    """The rising `heights`, moved to be at least `gap` apart."""
    room = gap * np.arange(len(heights))
    pushed_up = np.fmax.accumulate(heights - room)
    pushed_down = np.fmin.accumulate((heights - room)[::-1])[::-1]
    return room + (pushed_up + pushed_down) / 2
