"""Plots of average predictions, slopes and comparisons."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nlreg.inference.effects import Panel
from nlreg.plots import canvas, ticks
from nlreg.plots.effects import plot_effects
from nlreg.report.keys import as_text
from nlreg.report.labels import Labels

_NUMBERS = {"estimate": "fit", "lower": "lower", "upper": "upper"}
_MOST_PANELS = 12
# Ratios that span more than this factor get a logarithmic axis.
_WIDE_RATIO = 3


def plot_margins(
    table: pd.DataFrame,
    label: str,
    null: float | None,
    discrete: Collection[str],
    *,
    labels: Labels | None = None,
    ax: Any = None,
) -> Figure:
    """A panel for each variable, on its own scale. A line marks `null`, the value of no effect."""
    parts = list(_parts(table, label))
    panels = [
        _panel(part, title, discrete, labels or Labels()) for part, title in parts[:_MOST_PANELS]
    ]
    note = ""
    if len(parts) > _MOST_PANELS:
        note = f"The first {_MOST_PANELS} of {len(parts)} panels."
    figure = plot_effects(panels, rug=False, same_scale=False, note=note, ax=ax)
    axes = figure.axes if ax is None else np.ravel(ax)[: len(panels)].tolist()
    for panel, each in zip(panels, axes, strict=True):
        if null is not None and panel.frame["fit"].notna().any():
            _mark_null(each, panel, null)
    return figure


def _keys(table: pd.DataFrame) -> list[str]:
    """The columns that tell a variable's estimates apart."""
    names = table.columns[: list(table.columns).index("estimate")]
    return [name for name in names if name not in ("variable", "reference", "value")]


def _varying(table: pd.DataFrame) -> list[str]:
    return [name for name in _keys(table) if table[name].nunique(dropna=False) > 1]


def _parts(table: pd.DataFrame, label: str) -> Iterator[tuple[pd.DataFrame, str]]:
    """Each panel's rows and label. Parameters have their own units, and so their own panels.
    Classes and quantiles have theirs if another column needs the colours."""
    by_variable = table.groupby("variable", sort=False) if "variable" in table else [(None, table)]
    for _, part in by_variable:
        facets = ["parameter", "class", "quantile"] if len(_varying(part)) > 2 else ["parameter"]
        facet = next((name for name in facets if name in part), None)
        if facet is None:
            yield part, label
            continue
        for level, own in part.groupby(facet, sort=False, observed=True, dropna=False):
            yield own, f"{level}: {label}"


def _panel(table: pd.DataFrame, label: str, discrete: Collection[str], labels: Labels) -> Panel:
    """The axis is the numeric column with the most values, or else the first column that varies.
    Any others that vary have a curve or a colour for each combination."""
    varying = _varying(table)
    columns = {name: table[name] for name in varying or _keys(table)[:1]}
    continuous = [name for name in varying if name not in discrete]
    if "variable" in table:
        variable, contrast = table["variable"].iloc[0], table["contrast"].iloc[0]
        if contrast != "slope":  # among slopes, a factor has differences
            label = re.sub(r"(^|: )Slope of ", r"\1Difference in ", label, count=1)
        if "contrast" not in columns:
            name = labels.name(variable)
            label += f" in {name}" if contrast == "slope" else f", {name}: {contrast}"
        else:
            name = "contrast" if variable in columns else variable
            values = columns.pop("contrast")
            if variable not in discrete and _is_curve(table):
                values = table["value"].infer_objects()
                label += f", against {as_text(table['reference'].infer_objects())[0]}"
                continuous.append(name)
            columns = {name: values, **columns}
    if not columns:
        columns = {"": pd.Series("All rows", table.index)}
    numeric = [n for n in columns if n in continuous and columns[n].dtype.kind in "fiuM"]
    x = max(numeric, key=lambda name: columns[name].nunique()) if numeric else next(iter(columns))
    frame = table[list(_NUMBERS)].rename(columns=_NUMBERS)
    if frame["lower"].isna().all():
        frame = frame[["fit"]]

    def levels(name: str) -> list[str]:
        return [labels.level(name, each) for each in as_text(columns[name])]

    along = f"{x}_" if x in (*_NUMBERS.values(), "se") else x
    frame = frame.assign(**{along: columns[x] if numeric else levels(x)})
    titles = {along: labels.name(x)}
    others, by = [name for name in columns if name != x], None
    if others:
        by = ", ".join(others)
        by = f"{by}_" if by in (*frame, "se") else by
        frame[by] = [", ".join(each) for each in zip(*map(levels, others), strict=True)]
        titles[by] = ", ".join(map(labels.name, others))
    if numeric:
        frame = frame.dropna(subset=along).sort_values(along, kind="stable")
    return Panel(frame, along, label, frame[:0], by=by, labels=Labels().updated(titles))


def _is_curve(table: pd.DataFrame) -> bool:
    """Whether many numeric values are compared with one."""
    if "value" not in table or table["reference"].nunique() != 1:
        return False
    values = table["value"].infer_objects()
    return values.dtype.kind in "fiuM" and values.nunique() > 2


def _mark_null(ax: Axes, panel: Panel, null: float) -> None:
    """Ratios get a logarithmic axis, on which a half and a double are equally far from 1."""
    # Levels with long names run down the side, which inverts that axis.
    upright = not ax.yaxis_inverted()
    axis, (low, high) = (ax.yaxis, ax.get_ylim()) if upright else (ax.xaxis, ax.get_xlim())
    (ax.axhline if upright else ax.axvline)(null, color=canvas.GREY, lw=0.8, ls=":", zorder=0)
    values = panel.frame.reindex(columns=["fit", "lower", "upper"]).to_numpy(float)
    values = values[np.isfinite(values)]
    least, most = min(max(low, values.min(initial=null)), null), max(high, null)
    if null == 1 and least > 0 and _WIDE_RATIO < most / least < 1e100:
        margin = (most / least) ** 0.04
        low, high = least / margin, most * margin
        ticks.logarithmic(axis)
    else:
        margin = 0.05 * (max(high, null) - min(low, null))
        low, high = min(low, null - margin), max(high, null + margin)
    (ax.set_ylim if upright else ax.set_xlim)(low, high)
