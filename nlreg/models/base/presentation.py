"""From a fitted model to its plots, and to one file that holds its summary and its plots."""

import io
import math
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import nlreg
from nlreg.errors import NlregError
from nlreg.files import as_path, atomic_write
from nlreg.inference.effects import Panel
from nlreg.inference.quantile_residuals import quantile_residuals
from nlreg.models.base.model import Model
from nlreg.plots import canvas, effects, importance
from nlreg.plots import diagnostics as residual_plots
from nlreg.report import document as doc
from nlreg.report.report import Report
from nlreg.report.style import Settings

_DPI = 200
# Panels in one figure of a report, which must fit on a page.
_PANELS_A_PAGE = 9
# Past this many rows, leverages take longer than the fit and are too small to show in a plot.
_ROWS_WITH_LEVERAGE = 100_000
# Plots that only some models have, with their captions.
_OWN_PLOTS = {
    "plot_pruning": "GCV of the best model of each size in the backward pass.",
    "plot_map": "The self-organising map.",
}


def plot(
    model: Model,
    variables: Any = None,
    *,
    scale: str | None = None,
    residuals: bool = False,
    rug: bool = True,
    ax: Any = None,
) -> Figure:
    """A panel for each effect."""
    panels = _panels(model, variables, scale, residuals)
    if not panels:
        raise NlregError(f"There is no effect to plot: {model.formula} has no predictor to vary.")
    return effects.plot_effects(panels, rug=rug, ax=ax)


def _panels(model: Model, variables: Any, scale: str | None, residuals: bool) -> list[Panel]:
    """The model's panels, in which numbers that only name groups have become categories."""
    groups = {variable.name for variable in model._predictors if variable.grouping}
    panels = [each for one in model._panels(variables, scale, residuals) for each in one.facets()]
    return [
        replace(panel, frame=panel.frame.astype({panel.x: object})) if panel.x in groups else panel
        for panel in panels
    ]


def diagnostics(model: Model) -> pd.DataFrame:
    """The frame behind `plot_diagnostics`: `fitted`, `observed`, `residual` and `standardized`."""
    return _diagnostics(model)[0]


def _diagnostics(model: Model) -> tuple[pd.DataFrame, str]:
    """The frame, and the kind of residual in it. A row of several classes gives a row for each."""
    response, fitted, index = model._response, model._fitted, model._sample.index
    family, y, weights = model._family, response.y, response.weights
    uniform: np.ndarray = np.empty(fitted.shape)
    uniform[model._row_order] = np.random.default_rng(0).random(fitted.shape)
    if fitted.ndim > 1:
        classes = fitted.shape[1]
        y, fitted, uniform = np.eye(classes)[y.astype(int)].ravel(), fitted.ravel(), uniform.ravel()
        index, weights = index.repeat(classes), weights.repeat(classes)
    # Beside a response of zeros and ones, weights count rows; beside shares they count trials.
    single = np.ones_like(y) if np.isin(y, (0, 1)).all() else weights
    trials = single if response.trials is None else response.trials
    residual = standardized = quantile_residuals(family, y, fitted, trials, uniform)
    kind = "Quantile residual"
    if residual is None:
        if family.has_additive_error:
            residual, kind = y - fitted, "Residual"
            weighted = residual * np.sqrt(weights)
        else:
            sizes = np.sqrt(weights * family.unit_deviance(y, fitted))
            residual = weighted = np.sign(y - fitted) * sizes
            kind = "Deviance residual"
        standardized = _standardized(model, weighted)
    columns = {"fitted": fitted, "observed": y, "residual": residual, "standardized": standardized}
    return pd.DataFrame(columns, index)[weights > 0], kind


def _standardized(model: Model, residuals: np.ndarray) -> np.ndarray:
    """The model's own standardized residuals if it has leverages; else scaled to unit size."""
    measures = model._row_measures() if len(residuals) <= _ROWS_WITH_LEVERAGE else {}
    if ".std_resid" in measures:
        return np.asarray(measures[".std_resid"], float)
    return residuals / (math.sqrt(np.mean(residuals**2)) or 1)


def plot_diagnostics(model: Model, *, ax: Any = None) -> Figure:
    """Residuals against fitted, Q-Q, scale-location, and observed against predicted."""
    frame, kind = _diagnostics(model)
    response = "share" if model._family.classes else model.design.response_label or ""
    return residual_plots.plot_diagnostics(frame, response, residual=kind, ax=ax)


def plot_importance(model: Model, *, ax: Axes | None = None) -> Figure:
    """A bar for each of the most important variables."""
    if not model._predictors:
        raise NlregError(f"There is no importance to plot: {model.formula} has no predictor.")
    return importance.plot_importance(model.importance(), ax=ax)


def write_report(model: Model, path: str | PathLike[str], **settings: Unpack[Settings]) -> None:
    """Write the methods, the summary and the plots to one HTML or Word file."""
    target = as_path(path)
    suffix = target.suffix.lower()
    if suffix not in (".html", ".htm", ".docx"):
        raise NlregError(
            f"A report's path must end in .html or .docx, unlike {target.name!r}. For LaTeX or "
            "Markdown, use summary().to_latex() or summary().to_markdown()."
        )
    summary = model.summary().styled(**settings)
    with canvas.detached():
        pictures = [
            _picture(figure, f"Figure {number}. {caption}")
            for number, (figure, caption) in enumerate(_figures(model), 1)
        ]
    parts: tuple[doc.Part, ...] = (
        doc.Heading("Methods"),
        doc.Note(_methods(model)),
        doc.Heading("Results"),
        *summary.parts,
        doc.Heading("Figures" if pictures else ""),
        *pictures,
    )
    report = Report(summary.title, parts, style=summary.style)
    if suffix == ".docx":
        report.to_docx(target)
    else:
        with atomic_write(target) as file:
            file.write(report.to_html(standalone=True).encode("utf-8"))


def _methods(model: Model) -> str:
    sample = model._sample
    rows = f"The formula {model.formula} was fitted to {model.nobs:,} "
    rows += "weighted " * sample.weighted + "observations"
    if sample.n_missing:
        rows += f", after leaving out {sample.n_missing:,} with missing values"
    steps = "; ".join(step.rstrip(".") for step in model.design.preprocessing)
    sentences = [
        model._methods(),
        rows + ".",
        f"Preprocessing: {steps}." if steps else "",
        f"Computations used nlreg {nlreg.__version__}.",
    ]
    return " ".join(filter(None, sentences))


def _figures(model: Model) -> Iterator[tuple[Figure, str]]:
    """Every plot that the model has, with its caption."""
    if getattr(model, "best_params", None):  # a tuned result, whose own plot is its profile
        yield model.plot(), "The resampled performance of each candidate. The chosen one is ringed."
    supervised = model.design.response_label is not None
    panels = _panels(model, None, None, False) if supervised else []
    for start in range(0, len(panels), _PANELS_A_PAGE):
        page = panels[start : start + _PANELS_A_PAGE]
        yield effects.plot_effects(page), _effects_caption(page)
    if len(model._predictors) > 1:
        yield model.plot_importance(), f"Variable importance. {model._importance(None).note}"
    for name, caption in _OWN_PLOTS.items():
        if hasattr(model, name):
            yield getattr(model, name)(), caption
    if supervised:
        caption = (
            "Residual diagnostics. Solid lines join the means of groups of observations with "
            "similar fitted values; dashed lines show what a correct model leads one to expect."
        )
        yield model.plot_diagnostics(), caption


def _effects_caption(panels: list[Panel]) -> str:
    curves = [panel for panel in panels if panel.y is None]
    caption = "The fitted effect of each variable" if len(panels) > 1 else "The fitted effect"
    if curves and not any("se" in panel.frame for panel in curves) and len(panels) > 1:
        caption = "The mean prediction as each variable is varied"
    if any("lower" in panel.frame for panel in curves):
        caption += ", with 95% pointwise confidence intervals"
    if any(panel.point for panel in curves):
        return caption + ". Dots are the observations."
    marks = "Marks along the axis" + " and dots on a surface" * (len(curves) < len(panels))
    return f"{caption}. {marks} show where the observations lie."


def _picture(figure: Figure, caption: str) -> doc.Picture:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    return doc.Picture(png.getvalue(), caption, figure.get_figwidth())
