"""What the kinds of effect panel share: settings, the zero line, legends and colour bars."""

from typing import NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.ticker import MaxNLocator

from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.canvas import GREY, literal
from nlreg.plots.panels import (
    LABEL_COLUMNS,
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


def colour_bar(ax: Axes, panel: Panel, coloured: ScalarMappable) -> None:
    """The key to a surface's or a map's colours, and a title that says what they measure."""
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10])
    bar = ax.figure.colorbar(coloured, cax=ax.inset_axes((1.03, 0, 0.05, 1)), ticks=ticks)
    bar.ax.tick_params(labelsize="small")
    bar.outline.set_visible(False)
    ax.set_title(literal(panel.label, LABEL_COLUMNS), loc="left", fontsize="medium")
