"""Plots of predictions for rows that a model did not see: ROC, calibration, observed values."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nlreg.plots import canvas
from nlreg.plots.canvas import COLOURS, GREY, literal
from nlreg.records import Floats

_SIDE, _ROOM = 3.4, 50
# More curves than this would be hidden by their intervals.
_MOST_WITH_LIMITS = 3
_MOST_POINTS = 5000


def plot_classes(
    roc: pd.DataFrame,
    calibration: pd.DataFrame,
    *,
    areas: Mapping[str, float],
    names: Mapping[str, str],
    response: str,
    ax: Any = None,
) -> Figure:
    """One model's ROC and calibration curves, a line for each class that `names` labels."""
    labels = [_with_area(names[each], areas[each]) for each in names]
    figure, (left, right) = canvas.new_figure(2, [_size(labels)] * 2, ax)
    _draw_roc(left, [roc[roc["class"] == each] for each in names])
    curves = [calibration[calibration["class"] == each] for each in names]
    handles = _draw_calibration(right, curves, _event(response, *names.values()))
    canvas.legend_above(left, handles, labels, response, _ROOM)
    return figure


def plot_roc(
    roc: pd.DataFrame,
    *,
    areas: Mapping[str, Mapping[str, float]],
    names: Mapping[str, str],
    response: str,
    ax: Any = None,
) -> Figure:
    """Each model's ROC curve, in a panel for each class. `areas` are by model and by class."""
    labels = {n: [_with_area(model, each[n]) for model, each in areas.items()] for n in names}
    figure, axes = canvas.new_figure(len(names), [_size(each) for each in labels.values()], ax)
    for name, panel in zip(names, axes, strict=True):
        own = roc[roc["class"] == name]
        handles = _draw_roc(panel, [own[own["model"] == model] for model in areas])
        canvas.legend_above(panel, handles, labels[name], _event(response, names[name]), _ROOM)
    return figure


def plot_calibration(
    calibration: pd.DataFrame, *, names: Mapping[str, str], response: str, ax: Any = None
) -> Figure:
    """Each model's calibration curve, in a panel for each class."""
    models = list(calibration["model"].unique())
    figure, axes = canvas.new_figure(len(names), [_size(models)] * len(names), ax)
    for name, panel in zip(names, axes, strict=True):
        own = calibration[calibration["class"] == name]
        curves = [own[own["model"] == model] for model in models]
        handles = _draw_calibration(panel, curves, _event(response, names[name]))
    canvas.legend_above(axes[0], handles, models, room=_ROOM)
    return figure


def plot_predicted(
    predicted: Floats, observed: Floats, response: str, *, ax: Axes | None = None
) -> Figure:
    """The observed values against their predictions, about the line on which they are equal."""
    figure, ax = canvas.single_panel(ax, (4.0, 3.8))
    shown = np.argsort(predicted)[:: math.ceil(len(predicted) / _MOST_POINTS)]
    canvas.scatter(ax, predicted[shown], observed[shown], COLOURS[0])
    middle = float(np.median(predicted))
    ax.axline((middle, middle), slope=1, color=GREY, linestyle="--", linewidth=0.9)
    ax.set(xlabel=literal(f"Predicted {response}", 44), ylabel=literal(f"Observed {response}", 40))
    return figure


def _event(response: str, *classes: str) -> str:
    return f"{response} = {classes[0]}" if len(classes) == 1 else "the class"


def _with_area(name: str, area: float) -> str:
    return name if np.isnan(area) else f"{name}, AUC {area:.3f}"


def _size(labels: list[str]) -> tuple[float, float]:
    return _SIDE, _SIDE + (canvas.legend_lines(labels, _ROOM) + 1) * canvas.LINE


def _unit_square(ax: Axes, top: float = 1.0) -> None:
    ax.plot([0, top], [0, top], color=GREY, linestyle=":", linewidth=0.9, zorder=1)
    ax.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top))


def _draw_roc(ax: Axes, curves: list[pd.DataFrame]) -> list[Artist]:
    _unit_square(ax)
    handles: list[Artist] = []
    for position, curve in enumerate(curves):
        x, y = curve["false_positive_rate"], curve["true_positive_rate"]
        handles += ax.plot(x, y, linewidth=1.3, **canvas.series(position, marker=""))
    if all(curve.empty for curve in curves):
        ax.text(0.5, 0.75, "A ROC curve needs\nrows of two classes", ha="center", fontsize="small")
    ax.set(
        xlabel="False positive rate (1 − specificity)", ylabel="True positive rate (sensitivity)"
    )
    return handles


def _draw_calibration(ax: Axes, curves: list[pd.DataFrame], event: str) -> list[Artist]:
    # The probabilities of a rare event would otherwise be crowded into a corner.
    _unit_square(ax, min(1.1 * max(each[["predicted", "upper"]].max().max() for each in curves), 1))
    handles: list[Artist] = []
    for position, curve in enumerate(curves):
        style, x = canvas.series(position), curve["predicted"]
        if len(curves) <= _MOST_WITH_LIMITS:
            ax.vlines(x, curve["lower"], curve["upper"], style["color"], linewidth=0.8, alpha=0.6)
        handles += ax.plot(x, curve["observed"], markersize=3.5, linewidth=1.3, **style)
    ax.set(xlabel=literal(f"Predicted probability of {event}", 40), ylabel="Observed share")
    return handles
