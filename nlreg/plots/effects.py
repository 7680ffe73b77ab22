"""A figure of effects: the sizes, scales, colours and legend that its panels share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.canvas import GREY, literal
from nlreg.plots.curves import draw_curves
from nlreg.plots.drawing import NAMED_CURVES, Drawing
from nlreg.plots.levels import draw_levels, needs_sideways, sideways_size
from nlreg.plots.maps import draw_map, draw_outline, is_map
from nlreg.plots.panels import (
    LABEL_COLUMNS,
    has_levels,
    level_titles,
    shortened_axis,
    title_of,
)
from nlreg.plots.scales import effect_limits
from nlreg.plots.subjects import as_one_factor, draw_subjects
from nlreg.plots.surfaces import draw_surface
from nlreg.report.prose import listed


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
    figure, axes = canvas.new_figure(len(panels), _panel_sizes(panels, common), ax)
    scales = [panel.parameter if same_scale else at for at, panel in enumerate(panels)]
    sharing: dict[object, list[Panel]] = {}
    for at, panel in enumerate(list(map(_as_curves, among)) or panels):
        if panel.y is None and not is_map(panel):
            sharing.setdefault(panel.parameter if same_scale else at, []).append(panel)
    limits = {scale: effect_limits(own) for scale, own in sharing.items()}
    is_sideways = _is_sideways(panels)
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
            drawing = Drawing(
                limits=limits[scale],
                colours=_colours(panels, panel.by),
                has_legend=panel.by != common,
                is_users_axes=ax is not None,
                is_sideways=is_sideways,
            )
            if has_levels(panel):
                draw_levels(each, panel, drawing, _base_size(panels)[0])
            elif panel.subjects:
                draw_subjects(each, panel, drawing.limits)
            else:
                draw_curves(each, panel, drawing, rug)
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
    inches = _base_size(panels)[0]
    return any(
        needs_sideways(each, inches) for each in panels if has_levels(each) and not is_map(each)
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
    return names[0] if len(_colours(panels, names[0])) <= NAMED_CURVES else None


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
    colours, own = _colours(panels, by), [panel for panel in panels if panel.by == by]
    unused = {}
    if not any(map(has_levels, own)):
        unused["marker"] = "none"
    if all(map(has_levels, own)):
        unused["linestyle"] = "none"
    handles = [
        Line2D([], [], markersize=4, **canvas.series(at, **unused)) for at in colours.values()
    ]
    first = own[0]
    canvas.legend_over_all(figure, handles, level_titles(first, by, colours), title_of(first, by))


def _base_size(panels: Sequence[Panel]) -> tuple[float, float]:
    return canvas.SINGLE if len(panels) == 1 else canvas.PANEL


def _panel_sizes(panels: Sequence[Panel], common: str | None = None) -> list[tuple[float, float]]:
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


def _size(panel: Panel, base: tuple[float, float], sideways: bool) -> tuple[float, float]:
    across, down = base
    if panel.y is not None or is_map(panel):
        return across + 0.5, down + 0.2
    return sideways_size(panel, base) if sideways and has_levels(panel) else base


def _extra_lines(panel: Panel, common: str | None) -> float:
    """Lines of small type above and below the panel, beyond one for its axis label."""
    titles = (title_of(panel, panel.x), panel.label)
    lines = 1.2 * max(literal(title, LABEL_COLUMNS).count("\n") for title in titles)
    if panel.by is None or panel.by == common:
        return lines
    if len(levels := panel.frame[panel.by].unique()) > NAMED_CURVES:
        return lines
    return lines + 1.5 + 1.2 * canvas.legend_lines(level_titles(panel, panel.by, levels))
