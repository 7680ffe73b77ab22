"""The four residual plots."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from nlreg.numerics.distinct import spread
from nlreg.plots import canvas
from nlreg.plots.canvas import COLOURS, GREY, literal
from nlreg.records import Floats, Ints

# More points than these would overlap. The most extreme residuals at each end are always drawn.
_DOTS, _OUTERMOST = 4000, 25


def plot_diagnostics(
    frame: pd.DataFrame, response: str, *, residual: str = "Residual", ax: Any = None
) -> Figure:
    """Draw a frame of `fitted`, `observed`, `residual` and `standardized`.

    `residual` names the kind of residual. The lines join means over all rows, in groups of about
    equal size along the fitted values.
    """
    fitted, observed, raw, standardized = (
        frame[name].to_numpy(float) for name in ("fitted", "observed", "residual", "standardized")
    )
    figure, (scatter, quantiles, scale, match) = canvas.new_figure(4, [(3.3, 2.8)] * 4, ax)
    order = np.argsort(standardized)[: np.isfinite(standardized).sum()]
    shown, groups = order[_thinned(len(order))], _groups(fitted)
    for panel, values, title, label in (
        (scatter, raw, "Residuals against fitted", residual),
        (scale, np.sqrt(np.abs(standardized)), "Scale-location", "√|Standardised residual|"),
        (match, observed, "Observed against predicted", f"Observed {response}"),
    ):
        canvas.scatter(panel, fitted[shown], values[shown])
        _trend(panel, fitted[order], values[order], groups[order])
        across = f"Predicted {response}" if panel is match else "Fitted value"
        _label(panel, title, across, label)
    _zero_line(scatter)
    _diagonal(match, float(np.median(fitted)))
    draw_normal_quantiles(quantiles, standardized, "Standardised residual")
    if len(shown) < len(order) and ax is None:
        note = f"Dots: {len(shown):,} of {len(order):,} rows, the outermost among them. Lines: all."
        figure.supxlabel(note, fontsize="small")
    return figure


def draw_normal_quantiles(ax: Axes, residuals: Floats, label: str) -> None:
    """A Q-Q plot, at Blom's plotting positions."""
    ordered = np.sort(residuals[np.isfinite(residuals)])
    ranks = _thinned(len(ordered))
    canvas.scatter(ax, ndtri((ranks + 0.625) / (len(ordered) + 0.25)), ordered[ranks], GREY)
    _diagonal(ax, 0.0)
    _label(ax, "Normal Q-Q", "Normal quantile", label)


def draw_residuals(
    ax: Axes, x: Floats, residuals: Floats, title: str, across: str, down: str
) -> None:
    """Residuals whose mean should be zero all along `x`."""
    shown = np.argsort(residuals)[_thinned(len(x))]
    canvas.scatter(ax, x[shown], residuals[shown])
    _trend(ax, x, residuals, _groups(x))
    _zero_line(ax)
    _label(ax, title, across, down)


def _zero_line(ax: Axes) -> None:
    ax.axhline(0, color=COLOURS[1], linewidth=1, linestyle="--", zorder=2)


def _thinned(count: int) -> Ints:
    ranks = np.arange(count)
    if count <= _DOTS + 2 * _OUTERMOST:
        return ranks
    return np.unique([*ranks[:_OUTERMOST], *spread(ranks, _DOTS), *ranks[-_OUTERMOST:]])


def _groups(fitted: Floats) -> Ints:
    """Group numbers that rise with the fitted value. Tied rows stay together."""
    count = int(np.clip(np.sqrt(len(fitted)) / 2.5, 2, 20))
    return np.searchsorted(np.quantile(fitted, np.arange(1, count) / count), fitted)


def _trend(ax: Axes, x: Floats, y: Floats, groups: Ints) -> None:
    sizes = np.bincount(groups)
    means = [np.bincount(groups, values)[sizes > 0] / sizes[sizes > 0] for values in (x, y)]
    ax.plot(*means, color=COLOURS[0], linewidth=1.6, zorder=3)


def _diagonal(ax: Axes, through: float) -> None:
    ax.axline((through, through), slope=1, color=COLOURS[1], linewidth=1, linestyle="--", zorder=2)


def _label(ax: Axes, title: str, across: str, down: str) -> None:
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.set(xlabel=literal(across, 34), ylabel=literal(down, 28))
