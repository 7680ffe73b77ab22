"""The four residual plots."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nlreg.inference.envelope import Envelope, normal_envelope, normal_scores
from nlreg.numerics.distinct import spread
from nlreg.plots import canvas
from nlreg.plots.canvas import COLOURS, GREY, literal
from nlreg.records import Floats, Ints

# More points than these would overlap. The most extreme residuals at each end are always drawn.
_DOTS, _OUTERMOST = 4000, 25
_LEAST_FOR_ENVELOPE = 5


class Residuals(NamedTuple):
    """Their kind, whether a correct model makes them normal, and whether the fit scaled them."""

    kind: str = "Residual"
    are_normal: bool = True
    are_standardised: bool = True

    @property
    def label(self) -> str:
        """For an axis of the column `standardized`."""
        return "Standardised residual" if self.are_standardised else self.kind


def plot_diagnostics(
    frame: pd.DataFrame,
    predicted: str,
    observed_label: str,
    residuals: Residuals | None = None,
    *,
    ax: Any = None,
) -> Figure:
    """Draw a frame of `fitted`, `observed`, `residual` and `standardized`.

    `predicted` and `observed_label` name the axes of the first two. The lines join means over all
    rows, in groups of about equal size along the fitted values.
    """
    residuals = residuals or Residuals()
    fitted, observed, raw, standardized = (
        frame[name].to_numpy(float) for name in ("fitted", "observed", "residual", "standardized")
    )
    figure, (scatter, quantiles, scale, match) = canvas.new_figure(4, [(3.3, 2.8)] * 4, ax)
    order = np.argsort(standardized)[: np.isfinite(standardized).sum()]
    shown, groups = order[_thinned(len(order))], _groups(fitted)
    for panel, values, title, label in (
        (scatter, raw, "Residuals against fitted", residuals.kind),
        (scale, np.sqrt(np.abs(standardized)), "Scale-location", f"√|{residuals.label}|"),
        (match, observed, "Observed against predicted", observed_label),
    ):
        canvas.scatter(panel, fitted[shown], values[shown])
        _trend(panel, fitted[order], values[order], groups[order])
        across = predicted if panel is match else "Fitted value"
        _label(panel, title, across, label)
    _zero_line(scatter)
    _diagonal(match, float(np.median(fitted)))
    draw_normal_quantiles(quantiles, standardized, residuals)
    if len(shown) < len(order) and ax is None:
        note = (
            f"Dots: {len(shown):,} of {len(order):,} rows, including the most extreme. Lines use "
            "all rows."
        )
        canvas.footnote(figure, note)
    return figure


def draw_normal_quantiles(ax: Axes, values: Floats, residuals: Residuals) -> None:
    """A Q-Q plot. If the residuals should be normal, it has an envelope that should hold them."""
    ordered = np.sort(values[np.isfinite(values)])
    ranks = _thinned(n := len(ordered))
    canvas.scatter(ax, normal_scores(ranks, n), ordered[ranks], GREY)
    title = "Normal Q-Q"
    if residuals.are_normal and n >= _LEAST_FOR_ENVELOPE:
        _draw_envelope(ax, normal_envelope(n, residuals.are_standardised), n)
        title += ", 95% envelope"
    _diagonal(ax, 0.0)
    _label(ax, title, "Normal quantile", residuals.label)


def _draw_envelope(ax: Axes, envelope: Envelope, n: int) -> None:
    limits = normal_scores(envelope.ranks, n), envelope.lower, envelope.upper
    ax.fill_between(*limits, color=COLOURS[0], alpha=0.18, linewidth=0, zorder=0)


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
