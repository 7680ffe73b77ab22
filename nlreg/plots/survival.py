"""Survival curves, and the residual plots of a Cox model."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from nlreg.plots import canvas
from nlreg.plots.diagnostics import Residuals, draw_normal_quantiles, draw_residuals


def plot_curves(frame: pd.DataFrame, time: str, *, ax: Any = None) -> Figure:
    """Draw a frame of `curve`, `time`, `fit`, `lower` and `upper` as steps with bands."""
    figure, panel = canvas.single_panel(ax)
    lines, names = [], []
    for position, (name, rows) in enumerate(frame.groupby("curve", sort=False)):
        curve, style = rows.sort_values("time"), canvas.series(position, marker="")
        limits = curve["time"], curve["lower"], curve["upper"]
        panel.fill_between(*limits, step="post", color=style["color"], alpha=0.15, linewidth=0)
        lines += panel.step(curve["time"], curve["fit"], where="post", **style)
        names.append(name)
    panel.set(xlabel=canvas.literal(time, 34), ylabel="Probability of no event", ylim=(0, 1.02))
    if len(lines) > 1:
        canvas.legend_above(panel, lines, names, room=64)
    return figure


def plot_diagnostics(frame: pd.DataFrame, time: str, *, ax: Any = None) -> Figure:
    """Draw a frame of `fitted`, `time`, `residual`, `standardized` and `schoenfeld`."""
    fitted, times, martingale, standardized, schoenfeld = (
        frame[name].to_numpy(float)
        for name in ("fitted", "time", "residual", "standardized", "schoenfeld")
    )
    figure, (first, second, third, fourth) = canvas.new_figure(4, [(3.3, 2.8)] * 4, ax)
    across, events = "Log relative hazard", np.isfinite(schoenfeld)
    draw_residuals(first, fitted, martingale, "Martingale residuals", across, "Residual")
    draw_normal_quantiles(
        second, standardized, Residuals("Quantile residual", are_standardised=False)
    )
    draw_residuals(third, fitted, standardized, "Quantile residuals", across, "Residual")
    draw_residuals(
        fourth,
        times[events],
        schoenfeld[events],
        "Proportional hazards",
        time,
        "Schoenfeld residual",
    )
    return figure
