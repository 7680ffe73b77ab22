"""Figures, colours and labels that every plot shares.

Nothing here sets matplotlib's rcParams or back end. Type sizes are relative and text takes the
style's colour, so the user's own style holds.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from nlreg.errors import NlregError
from nlreg.plots import ticks
from nlreg.report.wrapping import printable, width, wrap

# Okabe and Ito's colours, which stay distinct under every common kind of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")
GREY = "#808080"
PANEL = (2.6, 2.4)
SINGLE = (5.0, 3.5)
# Inches taken by a line of small type, and by one of its characters.
LINE, CHARACTER = 0.145, 0.068

_MARKERS = "osD^vPX"
_DASHES = ("-", "--", "-.", ":")
_detached = ContextVar("detached", default=False)


def _shown_once(figure: Figure) -> Figure:
    """Have a notebook show the figure once, whether or not it is the value of its cell."""
    figure._repr_mimebundle_ = partial(_close_if_inline, figure)  # type: ignore[attr-defined]
    return figure


def _close_if_inline(figure: Figure, **_: object) -> dict[str, object]:
    # The inline back end shows every open figure when a cell ends, so one that is being displayed
    # must close. Returning no formats leaves the drawing to that back end.
    if "inline" in matplotlib.get_backend():
        from matplotlib import pyplot

        pyplot.close(figure)
    return {}


@contextmanager
def detached() -> Iterator[None]:
    """Make figures that pyplot does not know of, and so never shows, for writing to a file."""
    token = _detached.set(True)
    try:
        yield
    finally:
        _detached.reset(token)


def new_figure(
    panels: int, sizes: Sequence[tuple[float, float]] | None = None, ax: Any = None
) -> tuple[Figure, list[Axes]]:
    """A figure with up to three panels a row, of `sizes` in inches; or the user's own axes."""
    if ax is not None:
        return _users_axes(ax, panels)
    sizes = sizes or [SINGLE if panels == 1 else PANEL] * panels
    columns = 2 if panels == 4 else min(panels, 3)
    widths = [max(size[0] for size in sizes[at::columns]) for at in range(columns)]
    heights = [
        max(size[1] for size in sizes[at : at + columns]) for at in range(0, panels, columns)
    ]
    settings: dict[str, Any] = {
        "figsize": (sum(widths), sum(heights)),
        "layout": ConstrainedLayoutEngine(w_pad=0.08, h_pad=0.06),
    }
    if _detached.get():
        figure = Figure(**settings)
    else:
        from matplotlib import pyplot

        figure = _shown_once(pyplot.figure(**settings))
    # The ratios are those of the panels without their labels.
    grid = figure.add_gridspec(len(heights), columns, height_ratios=np.subtract(heights, 0.7))
    axes = [figure.add_subplot(grid[divmod(at, columns)]) for at in range(panels)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize="small")
        for axis in (panel.xaxis, panel.yaxis):
            ticks.linear(axis)
            axis.get_offset_text().set_fontsize("small")
    return figure, axes


def single_panel(ax: Axes | None, size: tuple[float, float] = SINGLE) -> tuple[Figure, Axes]:
    """The user's axes, or else a new figure of one panel."""
    figure, axes = new_figure(1, [size], ax)
    return figure, axes[0]


def _users_axes(ax: Any, panels: int) -> tuple[Figure, list[Axes]]:
    axes = np.ravel(np.asarray(ax, object)).tolist()
    if not all(isinstance(each, Axes) for each in axes):
        raise NlregError(f"ax must be a matplotlib Axes, or several, not {type(ax).__name__}.")
    if len(axes) < panels:
        raise NlregError(
            f"This plot has {panels} panels, but ax holds {len(axes)}. Pass {panels} axes, or name "
            "the one variable to draw, as in plot('x', ax=ax)."
        )
    return _shown_once(axes[0].figure.figure), axes[:panels]


def literal(text: object, columns: int | None = None, lines: int = 3) -> str:
    """Text that matplotlib draws as typed, wrapped to `columns` if they are given.

    Past that many `lines`, the middle is left out, since names tend to differ at their ends.
    """
    typed = printable(str(text))
    if columns and width(typed) > columns:
        pieces = wrap(typed, columns)
        if len(pieces) > lines:
            half = (columns - 1) // 2
            pieces[lines - 1 :] = [pieces[lines - 1][:half] + "…" + typed[-half:]]
        typed = "\n".join(pieces)
    # Two dollar signs would enclose mathematics, and a backslash before one would vanish.
    return typed.replace("$", r"\$") if typed.count("$") > 1 or r"\$" in typed else typed


def series(position: int, **changes: str) -> dict[str, Any]:
    """The colour, dashes and marker of one of several lines: it can be told apart in grey too."""
    return {
        "color": COLOURS[position % len(COLOURS)],
        "linestyle": _DASHES[position % len(_DASHES)],
        "marker": _MARKERS[position % len(_MARKERS)],
        **changes,
    }


def name_rows(ax: Axes, names: Sequence[object], columns: int = 32) -> None:
    """Label the positions 0, 1, ... down the vertical axis."""
    ax.set_yticks(range(len(names)), [literal(name, columns) for name in names])
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def rows_size(names: Sequence[object], columns: int = 32) -> tuple[float, float]:
    """The inches that `name_rows` needs, across and down."""
    labels = [literal(name, columns).split("\n") for name in names] or [[""]]
    across = max(width(line) for label in labels for line in label) * CHARACTER
    return across, len(names) * (max(map(len, labels)) * LINE + 0.05)


def _legend_layout(labels: Sequence[object], room: int) -> tuple[list[str], int]:
    texts = [literal(label, room - 6, 2) for label in labels]
    longest = max(width(line) for text in texts for line in text.split("\n"))
    return texts, max(room // (longest + 7), 1)


def legend_lines(labels: Sequence[object], room: int = 32) -> int:
    """The lines that `legend_above` takes, its title aside."""
    texts, columns = _legend_layout(labels, room)
    return math.ceil(sum(text.count("\n") + 1 for text in texts) / columns)


def legend_above(
    ax: Axes, handles: Sequence[Artist], labels: Sequence[object], title: str = "", room: int = 32
) -> None:
    """A legend over the panel, where it covers no data. `room` is the panel's width in letters."""
    _legend(
        ax, handles, labels, title, room, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0
    )


def legend_over_all(
    figure: Figure, handles: Sequence[Artist], labels: Sequence[object], title: str = ""
) -> None:
    """One legend for all the panels, for which the figure grows."""
    room = _letters_across(figure)
    _grow(figure, 2 + 1.2 * legend_lines(labels, room))
    _legend(figure, handles, labels, title, room, loc="outside upper left")


def footnote(figure: Figure, text: str) -> None:
    """Small type under the panels, for which the figure grows."""
    text = literal(text, _letters_across(figure))
    _grow(figure, 1.2 * text.count("\n") + 1.8)
    figure.supxlabel(text, fontsize="small")


def _letters_across(figure: Figure) -> int:
    return int((figure.get_figwidth() - 0.3) / CHARACTER)


def _grow(figure: Figure, lines: float) -> None:
    figure.set_figheight(figure.get_figheight() + lines * LINE)


def _legend(
    owner: Axes | Figure,
    handles: Sequence[Artist],
    labels: Sequence[object],
    title: str,
    room: int,
    **place: Any,
) -> None:
    texts, columns = _legend_layout(labels, room)
    legend = owner.legend(
        handles,
        [" "] * len(texts),
        title=literal(title, room) or None,
        ncols=columns,
        frameon=False,
        fontsize="small",
        title_fontsize="small",
        alignment="left",
        columnspacing=1.2,
        handletextpad=0.5,
        labelspacing=0.25,
        **place,
    )
    # Set afterwards, because matplotlib drops a label that begins with an underscore.
    for drawn, text in zip(legend.get_texts(), texts, strict=True):
        drawn.set_text(text)


def scatter(ax: Axes, x: Any, y: Any, colour: str = GREY) -> None:
    """Rows as dots behind the lines, smaller and fainter the more there are."""
    crowding = max(len(x) / 150, 1)
    ax.plot(
        x,
        y,
        linestyle="none",
        marker="o",
        markersize=max(3.6 / crowding**0.2, 2),
        markeredgewidth=0,
        color=colour,
        alpha=max(0.7 / crowding**0.3, 0.25),
        zorder=1,
    )
