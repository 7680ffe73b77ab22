"""Plots of average predictions, slopes and comparisons."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from nlreg.inference.effects import Panel
from nlreg.plots import canvas
from nlreg.plots.effects import panel_sizes, plot_effects

_NUMBERS = {"estimate": "fit", "lower": "lower", "upper": "upper"}
_MOST_PANELS = 12


def plot_margins(table: pd.DataFrame, label: str, null: float | None, *, ax: Any = None) -> Figure:
    """A panel for each variable, on its own scale. A line marks `null`, the value of no effect."""
    keys = list(table.columns[: list(table.columns).index("estimate")])
    if "variable" in keys:
        parts = list(table.groupby("variable", sort=False))
        panels = [_panel(part, keys, label, str(name)) for name, part in parts[:_MOST_PANELS]]
    else:
        panels = [_panel(table, keys, label, None)]
    figure, axes = canvas.new_figure(len(panels), panel_sizes(panels), ax)
    for panel, each in zip(panels, axes, strict=True):
        plot_effects([panel], rug=False, ax=each)
        if null is not None:
            _mark_null(each, panel, null)
    if "variable" in keys and len(parts) > _MOST_PANELS and ax is None:
        figure.suptitle(f"The first {_MOST_PANELS} of {len(parts)} variables", fontsize="medium")
    return figure


def _panel(table: pd.DataFrame, keys: list[str], label: str, variable: str | None) -> Panel:
    """The axis is a numeric column that varies, or else the first that does. Others are curves."""
    columns = {name: table[name] for name in keys if name not in ("variable", "reference", "value")}
    if variable is not None:
        contrasts = columns.pop("contrast")
        if _is_curve(table):
            reference = table["reference"].iloc[0]
            label += f", against {reference:g}" if isinstance(reference, float) else ""
            columns = {variable: table["value"].infer_objects(), **columns}
        elif contrasts.nunique() > 1 or not any(each.nunique() > 1 for each in columns.values()):
            columns = {variable if variable not in columns else "contrast": contrasts, **columns}
        elif contrasts.iloc[0] == "slope":
            label += f" in {variable}"
        else:
            label += f", {variable}: {contrasts.iloc[0]}"
    varying = [name for name, values in columns.items() if values.nunique(dropna=False) > 1]
    numeric = [name for name in varying if columns[name].dtype.kind in "fiuM"]
    if not columns:
        columns = {"": pd.Series("All rows", table.index)}
    x = (
        max(numeric, key=lambda name: columns[name].nunique())
        if numeric
        else [*varying, *columns][0]
    )
    frame = table[list(_NUMBERS)].rename(columns=_NUMBERS).dropna(axis=1, how="all")
    name = f"{x}_" if x in _NUMBERS.values() else x
    frame = frame.reindex(columns=dict.fromkeys(["fit", *frame])).assign(**{name: columns[x]})
    others = [each for each in varying if each != x]
    by = ", ".join(others) or None
    if by is not None:
        by = f"{by}_" if by in frame else by
        words = [columns[each].map(_word).astype(str) for each in others]
        frame[by] = [", ".join(each) for each in zip(*words, strict=True)]
    if x in numeric:
        frame = frame.sort_values(name, kind="stable")
    return Panel(frame, name, label, frame[:0], by=by)


def _word(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _is_curve(table: pd.DataFrame) -> bool:
    """Whether many numeric values are compared with one."""
    if "value" not in table or table["reference"].nunique() != 1:
        return False
    values = table["value"].infer_objects()
    return values.dtype.kind in "fiuM" and values.nunique() > 2


def _mark_null(ax: Axes, panel: Panel, null: float) -> None:
    """Ratios get a logarithmic axis, on which a half and a double are equally far from 1."""
    upright = ax.get_ylabel() == canvas.literal(panel.label, 24) or not ax.get_xlabel().startswith(
        canvas.literal(panel.label, 24)
    )
    axis, limits = (ax.yaxis, ax.get_ylim()) if upright else (ax.xaxis, ax.get_xlim())
    (ax.axhline if upright else ax.axvline)(null, color=canvas.GREY, lw=0.8, ls=":", zorder=0)
    values = panel.frame.reindex(columns=["fit", "lower", "upper"]).to_numpy(float)
    values = values[np.isfinite(values)]
    low, high = min(limits[0], null), max(limits[1], null)
    if null == 1 and values.size and values.min() > 0:
        low, high = min(max(limits[0], values.min()), 1), max(high, 1)
        margin = (high / low) ** 0.05
        low, high = low / margin, high * margin
        if high / low > 3:
            (ax.set_yscale if upright else ax.set_xscale)("log")
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axis.set_minor_formatter(NullFormatter())
    elif not limits[0] < null < limits[1]:
        margin = 0.05 * (high - low)
        low, high = low - margin, high + margin
    (ax.set_ylim if upright else ax.set_xlim)(low, high)
