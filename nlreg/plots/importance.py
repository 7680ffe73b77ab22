"""Variable importance as bars."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nlreg.plots import canvas

_SHOWN = 20


def plot_importance(frame: pd.DataFrame, *, top: int = _SHOWN, ax: Axes | None = None) -> Figure:
    """Draw the first `top` rows of a frame of `variable` and `importance`, largest first."""
    names = frame["variable"].iloc[:top].tolist()
    wide, tall = canvas.rows_size(names)
    figure, ax = canvas.single_panel(ax, (3.8 + wide, max(tall + 0.8, 1.6)))
    ax.barh(range(len(names)), frame["importance"].iloc[:top], 0.7, color=canvas.COLOURS[0])
    canvas.name_rows(ax, names)
    cut = f"; the top {top} of {len(frame)}" if len(frame) > top else ""
    ax.set(xlim=(0, 102), xlabel=f"Importance (largest = 100{cut})")
    return figure
