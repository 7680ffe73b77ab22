"""A self-organising map, as hexagons coloured by a value for each unit."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nlreg.errors import NlregError
from nlreg.plots.canvas import GREY, literal, new_figure
from nlreg.report.labels import Labels

_MOST_PANELS = 36
_MOST_NUMBERED = 12  # units across, beyond which their numbers do not fit
_ANGLES = np.pi / 6 + np.pi / 3 * np.arange(6)
_CORNERS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) / np.sqrt(3)


def plot_map(
    units: pd.DataFrame,
    panels: Sequence[pd.Series],
    own: Collection[str],
    response: str,
    labels: Labels,
    *,
    ax: Any = None,
) -> Figure:
    """A panel for each series, over the centres `x` and `y` of `units`.

    The first series under each name in `own` is that column of `units`; the others are codes.
    The first panel carries the units' numbers, where they fit.
    """
    if not 1 <= len(panels) <= _MOST_PANELS:
        raise NlregError(f"A map's plot has 1 to {_MOST_PANELS} panels, not {len(panels)}.")
    looks = {
        "fit": (f"Predicted {labels.name(response)}", "viridis"),
        "count": ("Rows in the unit", "Blues"),
        "distance": ("Distance to neighbours", "Greys"),
    }
    looks = {name: look for name, look in looks.items() if name in own}
    centres = units[["x", "y"]].to_numpy()
    across, up = np.ptp(centres, axis=0) + np.array([1, 1.2])
    width = 4.4 if len(panels) == 1 else 2.9
    size = (width, np.clip((width - 0.7) * up / across, 1.0, 1.3 * width) + 0.75)
    figure, axes = new_figure(len(panels), [size] * len(panels), ax)
    for panel, values in zip(axes, panels, strict=True):
        title, colours = looks.pop(str(values.name), (labels.name(str(values.name)), "cividis"))
        cells = PolyCollection(
            list(centres[:, None] + _CORNERS),
            array=values.to_numpy(float),
            cmap=colours,
            edgecolors=GREY,
            linewidths=min(4 / max(across, up), 0.4),
        )
        panel.add_collection(cells)
        panel.set(xlim=(-0.55, across - 0.45), ylim=(-0.62, up - 0.58), aspect="equal")
        panel.set_axis_off()
        panel.set_title(literal(title, 28, 2), fontsize="medium")
        height = max(0.35 * across / up, 0.9)  # of the colour bar, which a flat map must not squash
        scale = panel.inset_axes((1.04, (1 - height) / 2, 0.05 * max(up / across, 1), height))
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10], integer=values.dtype.kind == "i")
        bar = figure.colorbar(cells, cax=scale, ticks=ticks)
        bar.ax.tick_params(labelsize="small")
        bar.outline.set_linewidth(0.4)
        if panel is axes[0] and max(across, up) <= _MOST_NUMBERED * width / 2.9:
            lightness = np.asarray(cells.to_rgba(values.to_numpy(float)))[:, :3] @ (0.3, 0.6, 0.1)
            points = min(36 * width / 2.9 / max(across, up) + 2, 9)
            for number, (x, y), light in zip(units.index, centres, lightness, strict=True):
                colour = "black" if light > 0.5 else "white"
                panel.text(x, y, number, ha="center", va="center", color=colour, fontsize=points)
    return figure
