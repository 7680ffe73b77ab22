"""Effect plots: curves with bands, levels with intervals, and surfaces as contours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.canvas import GREY, literal
from nlreg.plots.maps import draw_map, draw_outline, is_map
from nlreg.plots.panels import (
    LABEL_COLUMNS,
    band,
    groups,
    has_levels,
    label_axis,
    level_titles,
    numbers,
    shortened_axis,
    title_of,
)
from nlreg.plots.scales import effect_limits
from nlreg.plots.subjects import as_one_factor, draw_subjects
from nlreg.plots.surfaces import draw_surface
from nlreg.report.prose import listed
from nlreg.report.wrapping import width

# Past these counts, names could not be read, and levels or curves are drawn without them.
_NAMED_LEVELS, _NAMED_CURVES = 30, 12
_LEVEL_COLUMNS = 32


class _Drawing(NamedTuple):
    """What a figure settles for one panel. `colours` numbers the levels of its `by`.

    The user's own axes get no footnote. Levels run down the side in all panels if they do in any.
    """

    limits: tuple[float, float]
    colours: dict[object, int]
    has_legend: bool
    is_users: bool
    is_sideways: bool


def plot_effects(
    panels: Sequence[Panel],
    *,
    rug: bool = True,
    same_scale: bool = True,
    among: Sequence[Panel] = (),
    note: str = "",
    ax: Any = None,
) -> Figure:
    """Draw the panels. On the same scale, the sizes of their effects can be compared.

    Where they are some `among` several figures' panels, the scale is that of all those.
    """
    panels = [_as_curves(panel) for panel in panels]
    common = _common_by(panels) if ax is None else None
    figure, axes = canvas.new_figure(len(panels), panel_sizes(panels, common), ax)
    scales = [panel.parameter if same_scale else at for at, panel in enumerate(panels)]
    sharing: dict[object, list[Panel]] = {}
    for at, panel in enumerate(list(map(_as_curves, among)) or panels):
        if panel.y is None and not is_map(panel):
            sharing.setdefault(panel.parameter if same_scale else at, []).append(panel)
    limits = {scale: effect_limits(own) for scale, own in sharing.items()}
    for panel, scale, each in zip(panels, scales, axes, strict=True):
        if panel.frame["fit"].isna().all():
            _not_estimable(each, panel)
        elif panel.y is not None:
            draw_surface(each, panel, rug, np.abs(limits.get(scale, 0)).max())
            if panel.polygons:
                draw_outline(each, panel)
        elif is_map(panel):
            draw_map(each, panel)
        else:
            drawing = _Drawing(
                limits=limits[scale],
                colours=_colours(panels, panel.by),
                has_legend=panel.by != common,
                is_users=ax is not None,
                is_sideways=_is_sideways(panels),
            )
            if has_levels(panel):
                _levels(each, panel, drawing, _base_size(panels)[0])
            elif panel.subjects:
                draw_subjects(each, panel, drawing.limits)
            else:
                _curves(each, panel, drawing, rug)
    if ax is None:
        _label_each_row_once(axes)
    if common is not None:
        _common_legend(figure, panels, common)
    if ax is None and (note := f"{_shortened_axes(panels)} {note}".strip()):
        canvas.footnote(figure, note)
    return figure


def _shortened_axes(panels: Sequence[Panel]) -> str:
    names = dict.fromkeys(title_of(panel, panel.x) for panel in panels if shortened_axis(panel))
    return f"Not shown: the most extreme 1% of values of {listed(names)}." if names else ""


def _is_sideways(panels: Sequence[Panel]) -> bool:
    """Whether the names of some panel's levels are too long to stand along the bottom."""
    named = (_level_names(panel) for panel in panels if has_levels(panel) and not is_map(panel))
    return any(
        len(names) <= _NAMED_LEVELS and _columns_upright(names, _base_size(panels)[0]) is None
        for names in named
    )


def _label_each_row_once(axes: Sequence[Any]) -> None:
    """Take away a vertical axis's label where the panel on its left has the same."""
    labels = [each.get_ylabel() for each in axes]
    for each, label, left in zip(axes[1:], labels[1:], labels, strict=False):
        if label == left and not each.get_subplotspec().is_first_col():
            each.set_ylabel("")


def _common_by(panels: Sequence[Panel]) -> str | None:
    """The factor that colours several panels, if no other colours any. It has one legend."""
    names = [panel.by for panel in panels if panel.by is not None]
    if len(names) < 2 or len(set(names)) > 1:
        return None
    return names[0] if len(_colours(panels, names[0])) <= _NAMED_CURVES else None


def _colours(panels: Sequence[Panel], by: str | None) -> dict[object, int]:
    """A number for each level that is drawn, which is the same in every panel.

    A class has its place among all the classes, so it keeps its colour from figure to figure.
    """
    if by is None:
        return {None: 0}
    own = [panel for panel in panels if panel.by == by]
    levels = dict.fromkeys(level for panel in own for level in panel.frame[by].unique())
    order = list(dict.fromkeys([*own[0].classes, *levels]))
    return {level: at for at, level in enumerate(order) if level in levels}


def _common_legend(figure: Figure, panels: Sequence[Panel], by: str) -> None:
    colours, kinds = _colours(panels, by), {has_levels(p) for p in panels if p.by == by}
    unused = {} if True in kinds else {"marker": "none"}
    if False not in kinds:
        unused["linestyle"] = "none"
    handles = [
        Line2D([], [], markersize=4, **canvas.series(at, **unused)) for at in colours.values()
    ]
    first = next(panel for panel in panels if panel.by == by)
    canvas.legend_over_all(figure, handles, level_titles(first, by, colours), title_of(first, by))


def _base_size(panels: Sequence[Panel]) -> tuple[float, float]:
    return canvas.SINGLE if len(panels) == 1 else canvas.PANEL


def panel_sizes(panels: Sequence[Panel], common: str | None = None) -> list[tuple[float, float]]:
    """A legend or a long label takes its room from every panel in its row.

    The factor `common` has its legend over the whole figure, and takes none.
    """
    extra = max(_extra_lines(panel, common) for panel in panels) * canvas.LINE
    sideways = _is_sideways(panels)
    sizes = (_size(panel, _base_size(panels), sideways) for panel in panels)
    return [(across, down + extra) for across, down in sizes]


def _not_estimable(ax: Axes, panel: Panel) -> None:
    ax.text(0.5, 0.5, "Not estimable", color=GREY, ha="center", va="center", transform=ax.transAxes)
    names = (title_of(panel, name) for name in (panel.x, panel.y, panel.by) if name)
    ax.set(xticks=[], yticks=[], xlabel=literal(" and ".join(names), LABEL_COLUMNS))


def _as_curves(panel: Panel) -> Panel:
    """A surface over a variable with two values is two curves, which can have bands."""
    if panel.subjects and has_levels(panel):
        return as_one_factor(panel)
    if panel.y is not None:
        for x, by in ((panel.x, panel.y), (panel.y, panel.x)):
            if panel.frame[by].nunique() <= 2:
                return replace(panel, x=x, y=None, by=by)
    return panel


def _level_names(panel: Panel) -> list[str]:
    return level_titles(panel, panel.x, panel.frame[panel.x].unique())


def _columns_upright(names: list[str], inches: float) -> int | None:
    """The letters that each name has along the bottom; None if they read better down the side."""
    columns = int((inches - 0.8) / len(names) / canvas.CHARACTER) - 2
    if all(width(name) <= columns for name in names):
        return columns
    fits = all(width(word) <= columns for name in names for word in name.split(" "))
    return columns if fits and all(width(name) <= 1.6 * columns for name in names) else None


def _size(panel: Panel, base: tuple[float, float], sideways: bool) -> tuple[float, float]:
    across, down = base
    if panel.y is not None or is_map(panel):
        return across + 0.5, down + 0.2
    if has_levels(panel):
        names = _level_names(panel)
        if len(names) <= _NAMED_LEVELS and sideways:
            wide, tall = canvas.rows_size(names, _LEVEL_COLUMNS)
            across, down = across + max(wide - 0.3, 0), max(down, tall + 0.7)
    return across, down


def _extra_lines(panel: Panel, common: str | None) -> float:
    """Lines of small type above and below the panel, beyond one for its axis label."""
    titles = (title_of(panel, panel.x), panel.label)
    lines = 1.2 * max(literal(title, LABEL_COLUMNS).count("\n") for title in titles)
    if panel.by is None or panel.by == common:
        return lines
    if len(levels := panel.frame[panel.by].unique()) > _NAMED_CURVES:
        return lines
    return lines + 1.5 + 1.2 * canvas.legend_lines(level_titles(panel, panel.by, levels))


def _zero_line(ax: Axes, panel: Panel, upright: bool = True) -> None:
    """Mark "no effect" behind a centred term. A curve through the data has no such line."""
    fit = panel.frame["fit"]
    if "se" in panel.frame and not panel.point and fit.min() <= 0 <= fit.max():
        (ax.axhline if upright else ax.axvline)(0, color=GREY, lw=0.6, linestyle=":", zorder=0)


def _legend(ax: Axes, panel: Panel, handles: dict[object, Artist]) -> None:
    assert panel.by is not None
    if len(handles) > _NAMED_CURVES:
        title = f"{len(handles)} levels of {title_of(panel, panel.by)}"
        ax.set_title(literal(title, 40), loc="left", fontsize="small")
    else:
        names = level_titles(panel, panel.by, handles)
        canvas.legend_above(ax, list(handles.values()), names, title_of(panel, panel.by))


def _curves(ax: Axes, panel: Panel, drawing: _Drawing, rug: bool) -> None:
    parts, limits = list(groups(panel)), drawing.limits
    named = len(parts) <= _NAMED_CURVES
    coloured = sum(len(rows) > 0 for _, _, rows in parts) > 1
    handles: dict[object, Artist] = {}
    for level, frame, rows in parts:
        style = canvas.series(drawing.colours[level] if named else 0, marker="none")
        x, seen = numbers(frame[panel.x]), numbers(rows[panel.x])
        fit, lower, upper = band(frame)
        if "lower" in frame and named:
            ends = np.clip([lower, upper], *limits)
            alpha = 0.22 if len(parts) < 3 else 0.12
            ax.fill_between(x, *ends, color=style["color"], alpha=alpha, linewidth=0, zorder=2)
        (handles[level],) = ax.plot(x, fit, linewidth=1.8 if named else 0.6, zorder=3, **style)
        colour = style["color"] if coloured else GREY
        if panel.point:
            canvas.scatter(ax, seen, rows[panel.point].to_numpy(float), colour)
        elif rug:
            marks = np.unique(seen)
            alpha = float(np.clip(150 / max(len(marks), 1), 0.2, 1))
            floor = ax.get_xaxis_transform()
            ax.vlines(marks, 0, 0.03, transform=floor, color=colour, linewidth=0.7, alpha=alpha)
    ax.set_ylim(limits)
    ax.set_ylabel(literal(panel.label, LABEL_COLUMNS))
    if ends := shortened_axis(panel):
        ax.set_xlim(ends)
    label_axis(ax.xaxis, panel, panel.x, "tail not shown" if ends and drawing.is_users else "")
    _zero_line(ax, panel)
    if panel.by is not None and drawing.has_legend:
        _legend(ax, panel, handles)


def _levels(ax: Axes, panel: Panel, drawing: _Drawing, inches: float) -> None:
    limits = drawing.limits
    levels, names = pd.Index(panel.frame[panel.x].unique()), _level_names(panel)
    named = len(names) <= _NAMED_LEVELS
    if not named:
        means = panel.frame.groupby(panel.x, observed=True)["fit"].mean()
        levels = means.sort_values(kind="stable").index
    columns = None if drawing.is_sideways else _columns_upright(names, inches)
    upright = not named or columns is not None
    # Indexing (level, effect) by this gives (x, y): the levels run along the bottom if `upright`.
    as_xy = slice(None, None, 1 if upright else -1)
    parts = list(groups(panel))
    step = 0.6 / len(parts)
    handles: dict[object, Artist] = {}
    for position, (level, frame, rows) in enumerate(parts):
        style = canvas.series(drawing.colours[level], linestyle="none")
        shift = (position - (len(parts) - 1) / 2) * step
        at = levels.get_indexer(frame[panel.x]) + shift
        fit, lower, upper = band(frame)
        if "lower" in frame:
            ends = np.clip([lower, upper], *limits)
            alpha = 1 if named else min(0.5, 50 / len(names) + 0.02)
            lines = ax.vlines if upright else ax.hlines
            lines(at, *ends, color=style["color"], linewidth=1.2 if named else 0.6, alpha=alpha)
            if named:
                # Caps show an interval that is no longer than its dot, and which ends are real.
                real = ends == [lower, upper]
                caps = (np.array([at, at])[real], ends[real])[as_xy]
                ax.plot(*caps, "_" if upright else "|", color=style["color"], markersize=7)
        size = 3.5 if "lower" in frame else 5
        if not named:
            size = 1.5
        (handles[level],) = ax.plot(*(at, fit)[as_xy], markersize=size, **style)
        # An estimate beyond the scale is an arrowhead at its edge.
        for beyond, edge, heads in zip(
            (fit < limits[0], fit > limits[1]), limits, ("v<", "^>"), strict=True
        ):
            if beyond.any():
                where = (at[beyond], np.full(beyond.sum(), edge))[as_xy]
                ax.plot(
                    *where, heads[0] if upright else heads[1], color=style["color"], clip_on=False
                )
        if panel.point and len(rows):
            jitter = np.random.default_rng(0).uniform(-0.4, 0.4, len(rows)) * step
            across = levels.get_indexer(rows[panel.x]) + shift + jitter
            canvas.scatter(ax, *(across, rows[panel.point].to_numpy(float))[as_xy])
    level_axis, effect_axis = [ax.xaxis, ax.yaxis][as_xy]
    effect_axis.set_label_text(literal(panel.label, LABEL_COLUMNS))
    (ax.set_ylim if upright else ax.set_xlim)(limits)
    title = title_of(panel, panel.x)
    if not named:
        title += f" ({len(names)} levels, sorted)"
    level_axis.set_label_text(literal(title, LABEL_COLUMNS))
    if not named:
        ax.set_xticks([])
    elif upright:
        ax.set_xticks(range(len(names)), [literal(name, columns) for name in names])
        ax.set_xlim(-0.6, len(names) - 0.4)
    else:
        canvas.name_rows(ax, names, _LEVEL_COLUMNS)
    _zero_line(ax, panel, upright)
    if panel.by is not None and drawing.has_legend:
        _legend(ax, panel, handles)
