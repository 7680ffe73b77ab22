"""Plots for choosing a model: MARS's pruning path, tuning profiles, and models compared."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from nlreg.errors import NlregError, check_choice
from nlreg.plots import canvas
from nlreg.plots.canvas import COLOURS, GREY, literal
from nlreg.records import Floats
from nlreg.report.rounding import format_number

_METRICS = {"rmse": "RMSE", "mae": "MAE", "r_squared": "R²", "auc": "AUC", "gcv": "GCV"}
_METRICS |= {"aic": "AIC", "bic": "BIC", "brier": "Brier score"}
# More lines than this in a panel cannot be followed.
_MOST_LINES = 8
_MOST_PANELS = 12


def plot_pruning(frame: pd.DataFrame, chosen: int, *, ax: Axes | None = None) -> Figure:
    """Draw `gcv` against `terms` along the backward pass, ringing the `chosen` number of terms."""
    frame = frame[np.isfinite(frame["gcv"])].sort_values("terms")
    figure, ax = canvas.single_panel(ax)
    ax.plot(frame["terms"], frame["gcv"], "o-", color=COLOURS[0], markersize=3.5, linewidth=1.4)
    ring = _ring(ax, *frame.loc[frame["terms"] == chosen, ["terms", "gcv"]].to_numpy().T)
    # The first terms cut GCV manyfold, which on an even scale would hide the minimum.
    if frame["gcv"].max() > 4 * frame["gcv"].min() > 0:
        ax.set_yscale("log")
        _plain_log_ticks(ax, frame["gcv"].max() / frame["gcv"].min())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    ax.set(xlabel="Number of terms", ylabel="GCV")
    canvas.legend_above(ax, [ring], [f"Chosen: {chosen} {'term' if chosen == 1 else 'terms'}"])
    return figure


def plot_tuning(
    results: pd.DataFrame,
    parameters: Sequence[str],
    *,
    metric: str = "rmse",
    chosen: int | None = None,
    ax: Any = None,
) -> Figure:
    """Draw a resampled `metric`, with bars of one standard error, against the tuned parameters.

    The parameter with the most values runs along the axis, the next gives the lines, and the
    others give panels. `chosen` is the position of the row to ring.
    """
    check_choice("metric", metric, list(results.columns))
    if not parameters:
        raise NlregError("No parameter was tuned, so there is no profile to draw.")
    labels = pd.DataFrame({name: [_value(each) for each in results[name]] for name in parameters})
    along, lines, facets = _roles(labels, has_one_panel=isinstance(ax, Axes))
    line_names = np.array([", ".join(row) for row in labels[lines].to_numpy()])
    facet_names = np.array(
        [
            ", ".join(map(" = ".join, zip(facets, row, strict=True)))
            for row in labels[facets].to_numpy()
        ]
    )
    titles, keys = pd.unique(facet_names), pd.unique(line_names)
    figure, axes = canvas.new_figure(
        len(titles), [(3.3, 3.2)] * len(titles) if len(titles) > 1 else [(5.0, 3.8)], ax
    )
    values = results[metric].to_numpy(float)
    errors = results.get(f"{metric}_se", 0 * results[metric]).to_numpy(float)
    for title, panel in zip(titles, axes, strict=True):
        x = _parameter_axis(panel, results[along], labels[along], 60 if len(axes) == 1 else 36)
        handles: dict[str, Artist] = {}
        for position, key in enumerate(keys):
            rows = np.flatnonzero((facet_names == title) & (line_names == key))
            rows = rows[np.argsort(x[rows])]
            style = _line_style(position, len(keys))
            handles[key] = _profile(panel, x[rows], values[rows], errors[rows], style)
        if chosen is not None and facet_names[chosen] == title:
            _ring(panel, x[chosen], values[chosen])
        panel.set_xlabel(literal(along, 34) + (f"\n{literal(title, 34)}" if title else ""))
        panel.set_ylabel(f"{_metric(metric)} ± 1 standard error")
        if panel is not axes[0]:
            if ax is None:
                panel.sharey(axes[0])
        elif lines:
            # Of many lines, a few at even steps are enough to read the scale of colours by.
            listed = keys[np.unique(np.linspace(0, len(keys) - 1, _MOST_LINES).round().astype(int))]
            room = 64 if len(axes) == 1 else 40
            canvas.legend_above(
                panel, [handles[key] for key in listed], listed, ", ".join(lines), room
            )
    if ax is None:
        axes[0].autoscale(axis="y")
    return figure


def _roles(labels: pd.DataFrame, has_one_panel: bool) -> tuple[str, list[str], list[str]]:
    """The parameter along the axis, those that give the lines, and those that give the panels."""
    along, *others = sorted(labels.columns, key=lambda name: -labels[name].nunique())
    others = [name for name in others if labels[name].nunique() > 1]
    if has_one_panel or len(labels[others[1:]].drop_duplicates()) > _MOST_PANELS:
        return along, others, []
    return along, others[:1], others[1:]


def _profile(ax: Axes, x: Floats, values: Floats, errors: Floats, style: dict[str, Any]) -> Artist:
    ax.errorbar(x, values, errors, fmt="none", color=style["color"], lw=0.8, alpha=0.5)
    return ax.plot(x, values, ms=4, linewidth=1.4, **style)[0]


def plot_comparison(frame: pd.DataFrame, *, metric: str = "rmse", ax: Axes | None = None) -> Figure:
    """Draw each `model`'s resampled `metric` with one standard error, and any test error."""
    check_choice("metric", metric, [name.removeprefix("test_") for name in frame.columns])
    names = frame["model"].tolist()
    wide, tall = canvas.rows_size(names)
    figure, ax = canvas.single_panel(ax, (4 + wide, max(1.4 * tall + 1.1, 2)))
    styles = {
        metric: ("Cross-validated", "o", COLOURS[0]),
        f"test_{metric}": ("Test set", "D", COLOURS[1]),
    }
    drawn = [name for name in styles if name in frame and frame[name].notna().any()]
    handles = {}
    for position, name in enumerate(drawn):
        (label, marker, colour), errors = styles[name], frame.get(f"{name}_se")
        rows = np.arange(len(frame)) + 0.24 * (position - (len(drawn) - 1) / 2)
        marks = ax.errorbar(frame[name], rows, xerr=errors, fmt=marker, color=colour, ms=5)
        handles[label if errors is None else f"{label}, ± 1 standard error"] = marks.lines[0]
    canvas.name_rows(ax, names)
    ax.grid(axis="y", color=GREY, alpha=0.2, linewidth=0.6)
    ax.set_xlabel(_metric(metric))
    canvas.legend_above(ax, list(handles.values()), list(handles), room=90)
    return figure


def plot_path(steps: Sequence[str], path: pd.DataFrame, metric: str, ax: Axes | None) -> Figure:
    """Draw the `metric` of a stepwise search after each of its `steps`, from the top down."""
    wide, tall = canvas.rows_size(steps)
    figure, ax = canvas.single_panel(ax, (4 + wide, max(1.1 * tall + 0.9, 2)))
    errors, rows = path.get(f"{metric}_se"), np.arange(len(path))
    ax.errorbar(path[metric], rows, xerr=errors, fmt="o-", color=COLOURS[0], ms=4, elinewidth=0.7)
    canvas.name_rows(ax, steps)
    ax.grid(axis="y", color=GREY, alpha=0.2, linewidth=0.6)
    ax.set_xlabel(_metric(metric) if errors is None else f"{_metric(metric)} ± 1 standard error")
    return figure


def _metric(name: str) -> str:
    return _METRICS.get(name, literal(name.replace("_", " ").capitalize()))


def _value(value: object) -> str:
    return format_number(value, 6) if isinstance(value, float) else str(value)


def _ring(ax: Axes, x: Any, y: Any) -> Artist:
    colour = ax.xaxis.label.get_color()
    return ax.plot(x, y, "o", markersize=11, fillstyle="none", color=colour, mew=1.2, zorder=4)[0]


def _line_style(position: int, count: int) -> dict[str, Any]:
    if count <= len(COLOURS):
        return canvas.series(position)
    return {"color": colormaps["viridis"](0.9 * position / (count - 1)), "marker": "o"}


def _plain_log_ticks(ax: Axes, ratio: float) -> None:
    """Ticks for an axis whose largest value is `ratio` times its smallest."""
    steps: tuple[float, ...] = (1,)
    if ratio < 10:
        steps = (1, 1.5, 2, 3, 4, 6, 8)
    elif ratio < 50:
        steps = (1, 2, 3, 5)
    ax.yaxis.set_major_locator(LogLocator(subs=steps))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: format_number(value)))
    ax.yaxis.set_minor_locator(NullLocator())


def _parameter_axis(ax: Axes, values: pd.Series, labels: pd.Series, room: int) -> np.ndarray:
    """Set the horizontal axis to suit a parameter's values, and return each row's place on it.

    A geometric grid gets a logarithmic axis. One that starts at zero, or is not numeric, gets even
    steps. `room` is the width of the axis in letters.
    """
    if values.dtype.kind in "fiu" and np.isfinite(values).all():
        x = values.to_numpy(float)
        grid, first, ranks = np.unique(x, return_index=True, return_inverse=True)
        steps = np.diff(grid)
        if len(steps) < 2 or grid[0] < 0 or steps.max() < 4 * steps.min() - 1e-12 * steps.max():
            if len(grid) <= 4 or (len(grid) <= 8 and np.allclose(steps, steps[0], atol=0)):
                _ticks(ax, grid, labels.iloc[first].tolist(), room)
            elif (grid % 1 == 0).all():
                ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
            return x
        if grid[0] > 0:
            ax.set_xscale("log")
            ax.xaxis.set_minor_locator(NullLocator())
            _ticks(ax, grid, [format_number(value, 3) for value in grid], room, drawn=np.log(grid))
            return x
        names = labels.iloc[first].tolist()
    else:
        ranks, distinct = pd.factorize(labels)
        names = list(distinct)
    _ticks(ax, np.arange(len(names)), names, room)
    ax.set_xlim(-0.4, len(names) - 0.6)
    return ranks


def _ticks(ax: Axes, at: np.ndarray, names: list[str], room: int, *, drawn: Any = None) -> None:
    """Ticks at as many of the grid's values as can be named without crowding."""
    drawn = at if drawn is None else drawn
    columns = max(room // min(len(names), 5) - 2, 8)
    gap = (min(max(map(len, names)), columns) + 2) / room * (drawn[-1] - drawn[0])
    kept = [0]
    for position in range(1, len(names)):
        if drawn[position] - drawn[kept[-1]] >= gap:
            kept.append(position)
    ax.set_xticks(at[kept], [literal(names[position], columns) for position in kept])
