"""The effect of two numeric variables, as filled contours."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator
from scipy.spatial import KDTree

from nlreg.inference.effects import Panel
from nlreg.plots.drawing import colour_bar
from nlreg.plots.panels import label_axis, numbers
from nlreg.plots.scales import is_shrunk
from nlreg.records import Bools

# The surface is left blank further than this from every row, with the panel as the unit square.
_TOO_FAR = 0.1


def draw_surface(ax: Axes, panel: Panel, rug: bool, largest: float = 0.0) -> None:
    """A centred effect's colours are deepest at its own largest size, or at `largest`."""
    assert panel.y is not None
    x, column = np.unique(numbers(panel.frame[panel.x]), return_inverse=True)
    y, row = np.unique(numbers(panel.frame[panel.y]), return_inverse=True)
    heights = np.full((len(y), len(x)), np.nan)
    heights[row, column] = panel.frame["fit"].where(_is_near_the_data(panel))
    low, high = np.nanmin(heights), np.nanmax(heights)
    levels: Any = MaxNLocator(10, steps=[1, 2, 2.5, 5, 10])
    colours: dict[str, Any] = {"cmap": "viridis"}
    if flat := is_shrunk([panel], high - low):
        low, high = -panel.typical_error, panel.typical_error
        levels = np.linspace(low, high, 8)  # so that zero is inside a band, and not between two
    if low < 0 < high:
        colours = {"cmap": "RdBu_r", "norm": CenteredNorm(0, 1.2 * max(-low, high, largest))}
    filled = ax.contourf(x, y, heights, **colours, **{"levels" if flat else "locator": levels})
    if high > low and not flat:
        ax.contour(filled, colors="black", linewidths=0.4, alpha=0.4, linestyles="solid")
    if rug:
        seen = np.unique([numbers(panel.rows[name]) for name in (panel.x, panel.y)], axis=1)
        faint = 0.5 if seen.shape[1] < 500 else 0.25
        ax.plot(*seen, ".", color="black", ms=2.5, mew=0, alpha=faint, scalex=False, scaley=False)
    colour_bar(ax, panel, filled)
    label_axis(ax.xaxis, panel, panel.x)
    label_axis(ax.yaxis, panel, panel.y)
    ax.set(xlim=x[[0, -1]], ylim=y[[0, -1]])


def _is_near_the_data(panel: Panel) -> Bools:
    """For each row of the frame. All are near if that would leave nothing to draw."""
    grid, seen = [], []
    for name in filter(None, (panel.x, panel.y)):
        at, rows = numbers(panel.frame[name]), numbers(panel.rows[name])
        if name in panel.log_shifts:
            at, rows = (np.log(each + panel.log_shifts[name]) for each in (at, rows))
        span, values = np.ptp(at), np.unique(rows[np.isfinite(rows)])
        # A variable with few values, such as a lag, leaves no gap in the data between them.
        if 0 < len(values) <= 1 / _TOO_FAR:
            at = values[np.abs(at[:, None] - values).argmin(axis=1)]
        grid.append(at / span)
        seen.append(rows / span)
    complete = np.column_stack(seen)[np.isfinite(seen).all(axis=0)]
    near = KDTree(complete).query(np.column_stack(grid))[0] <= _TOO_FAR
    return near if panel.frame["fit"][near].notna().any() else np.ones(len(near), bool)
