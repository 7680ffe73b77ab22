"""Random effects with many groups: a thin curve for each subject, about their mean."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.canvas import GREY, literal
from nlreg.plots.panels import (
    LABEL_COLUMNS,
    band,
    groups,
    label_axis,
    level_titles,
    numbers,
    title_of,
)


def draw_subjects(ax: Axes, panel: Panel, limits: tuple[float, float]) -> None:
    """Each subject's curve spans its own rows. The mean curve, with its band, lies over them."""
    assert panel.by is not None
    curves = [
        np.column_stack([numbers(each[panel.x]), each["fit"]]) for _, each, _ in groups(panel)
    ]
    alpha = float(np.clip(30 / len(curves), 0.3, 0.7))
    # Round ends make a dot of a subject who was seen once.
    lines = LineCollection(curves, colors=GREY, linewidths=0.6, alpha=alpha, capstyle="round")
    ax.add_collection(lines)
    ax.autoscale_view()
    if panel.mean is not None:
        x, (fit, lower, upper) = numbers(panel.mean[panel.x]), band(panel.mean)
        style = canvas.series(0, marker="none")
        ends = np.clip([lower, upper], *limits)
        ax.fill_between(x, *ends, color=style["color"], alpha=0.3, linewidth=0, zorder=3)
        ax.plot(x, fit, linewidth=2, zorder=4, **style)
    ax.set_ylim(limits)
    ax.set_ylabel(literal(panel.label, LABEL_COLUMNS))
    label_axis(ax.xaxis, panel, panel.x)
    count = f"{len(curves)} of {panel.subjects:,}" if len(curves) < panel.subjects else len(curves)
    title = f"{count} levels of {title_of(panel, panel.by)}"
    ax.set_title(literal(title, 40), loc="left", fontsize="small")


def as_one_factor(panel: Panel) -> Panel:
    """Two factors, such as school and class, as one whose levels are the pairs that occur."""
    assert panel.by is not None
    columns = (panel.x, panel.by)
    name = ":".join(title_of(panel, column) for column in columns)

    def joined(frame: pd.DataFrame) -> pd.DataFrame:
        titles = (level_titles(panel, column, frame[column]) for column in columns)
        return frame.assign(**{name: list(map(":".join, zip(*titles, strict=True)))})

    return replace(
        panel, frame=joined(panel.frame), rows=joined(panel.rows), x=name, by=None, subjects=0
    )
