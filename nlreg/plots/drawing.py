"""What panels of curves and of levels share: their settings, zero line and legend."""

from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes

from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.canvas import GREY, literal
from nlreg.plots.panels import (
    level_titles,
    title_of,
)

# Past this count, their names could not be read, and curves are drawn without them.
NAMED_CURVES = 12


class Drawing(NamedTuple):
    """What a figure settles for one panel. `colours` numbers the levels of its `by`.

    The user's own axes get no footnote. Levels run down the side in all panels if they do in any.
    """

    limits: tuple[float, float]
    colours: dict[object, int]
    has_legend: bool
    is_users_axes: bool
    is_sideways: bool


def zero_line(ax: Axes, panel: Panel, upright: bool = True) -> None:
    """Mark "no effect" behind a centred term. A curve through the data has no such line."""
    fit = panel.frame["fit"]
    if "se" in panel.frame and not panel.point and fit.min() <= 0 <= fit.max():
        (ax.axhline if upright else ax.axvline)(0, color=GREY, lw=0.6, linestyle=":", zorder=0)


def panel_legend(ax: Axes, panel: Panel, handles: dict[object, Artist]) -> None:
    assert panel.by is not None
    if len(handles) > NAMED_CURVES:
        title = f"{len(handles)} levels of {title_of(panel, panel.by)}"
        ax.set_title(literal(title, 40), loc="left", fontsize="small")
    else:
        names = level_titles(panel, panel.by, handles)
        canvas.legend_above(ax, list(handles.values()), names, title_of(panel, panel.by))
