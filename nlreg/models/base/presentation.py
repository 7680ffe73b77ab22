"""From a fit to its plots, and to one file that holds its summary and its plots."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from os import PathLike
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

import nlreg
from nlreg.errors import NlregError
from nlreg.files import as_path, atomic_write
from nlreg.inference.effects import Panel
from nlreg.models.base.diagnostics import diagnostics
from nlreg.models.base.effects import panels
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.summary import Summary
from nlreg.plots import canvas, effects, importance
from nlreg.plots import diagnostics as residual_plots
from nlreg.report import document as doc
from nlreg.report.report import Report

_DPI = 200
# Panels in one figure of a report, which must fit on a page.
_PANELS_A_PAGE = 9


def plot_effects(
    summary: Summary, variables: Any, *, scale: str | None, residuals: bool, rug: bool, ax: Any
) -> Figure:
    """A panel for each effect."""
    if not (drawn := _drawn_panels(summary, variables, scale, residuals)):
        formula = summary.fit.design.formula
        raise NlregError(f"There is no effect to plot: {formula} has no predictor to vary.")
    return effects.plot_effects(drawn, rug=rug, ax=ax)


def _drawn_panels(
    summary: Summary, variables: Any, scale: str | None, residuals: bool
) -> list[Panel]:
    """The fit's panels, in which numbers that only name groups have become categories."""
    groups = {variable.name for variable in summary.fit.variables if variable.grouping}
    found = [each for one in panels(summary, variables, scale, residuals) for each in one.facets()]
    return [
        replace(panel, frame=panel.frame.astype({panel.x: object})) if panel.x in groups else panel
        for panel in found
    ]


def plot_diagnostics(fit: Fitted, *, ax: Any = None) -> Figure:
    """Residuals against fitted, Q-Q, scale-location, and observed against predicted."""
    frame, kind = diagnostics(fit)
    response = "share" if fit.family.classes else fit.design.response_label or ""
    if fit.family.has_class_columns and not fit.family.is_multivariate:
        response = "class number"
    return residual_plots.plot_diagnostics(frame, response, residual=kind, ax=ax)


def plot_importance(summary: Summary, *, ax: Axes | None = None) -> Figure:
    """A bar for each of the most important variables."""
    if not summary.fit.variables:
        formula = summary.fit.design.formula
        raise NlregError(f"There is no importance to plot: {formula} has no predictor.")
    return importance.plot_importance(summary.importance().frame(), ax=ax)


def write_report(
    path: str | PathLike[str],
    results: Report,
    methods: str,
    figures: Callable[[], Iterable[tuple[Figure, str]]],
) -> None:
    """Write these to one HTML or Word file. `figures` draws the plots, and gives their captions."""
    target = as_path(path)
    suffix = target.suffix.lower()
    if suffix not in (".html", ".htm", ".docx"):
        raise NlregError(
            f"A report's path must end in .html or .docx, unlike {target.name!r}. For LaTeX or "
            "Markdown, use summary().to_latex() or summary().to_markdown()."
        )
    with canvas.detached():
        pictures = [
            _picture(figure, f"Figure {number}. {caption}")
            for number, (figure, caption) in enumerate(figures(), 1)
        ]
    parts: tuple[doc.Part, ...] = (
        doc.Heading("Methods"),
        doc.Note(methods),
        doc.Heading("Results"),
        *results.parts,
        doc.Heading("Figures" if pictures else ""),
        *pictures,
    )
    report = Report(results.title, parts, style=results.style)
    if suffix == ".docx":
        report.to_docx(target)
    else:
        with atomic_write(target) as file:
            file.write(report.to_html(standalone=True).encode("utf-8"))


def methods_paragraph(fit: Fitted, opening: str) -> str:
    """`opening`, and then the rows, the preprocessing and the software."""
    counts = fit.row_counts
    kind = "weighted observations" if counts.weighted else "observations"
    rows = f"The formula {fit.design.formula} was fitted to {fit.nobs:,} {kind}"
    if counts.incomplete:
        rows += f", after leaving out {counts.incomplete:,} with missing values"
    steps = "; ".join(step.rstrip(".") for step in fit.design.preprocessing)
    sentences = [
        opening,
        rows + ".",
        f"Preprocessing: {steps}." if steps else "",
        f"Computations used nlreg {nlreg.__version__}.",
    ]
    return " ".join(filter(None, sentences))


def figures(summary: Summary) -> Iterator[tuple[Figure, str]]:
    """Every plot that the fit has, with its caption."""
    fit = summary.fit
    supervised = fit.design.response_label is not None
    drawn = _drawn_panels(summary, None, None, residuals=False) if supervised else []
    for start in range(0, len(drawn), _PANELS_A_PAGE):
        page = drawn[start : start + _PANELS_A_PAGE]
        yield effects.plot_effects(page), _effects_caption(page)
    if len(fit.variables) > 1:
        yield plot_importance(summary), f"Variable importance. {summary.importance().note}"
    yield from summary.own_figures()
    if supervised and not fit.family.is_survival:  # which has residual plots of its own
        caption = (
            "Residual diagnostics. Solid lines join the means of groups of observations with "
            "similar fitted values; dashed lines show what a correct model leads one to expect."
        )
        yield plot_diagnostics(fit), caption


def _effects_caption(drawn: list[Panel]) -> str:
    curves = [panel for panel in drawn if panel.y is None]
    caption = "The fitted effect of each variable" if len(drawn) > 1 else "The fitted effect"
    if curves and not any("se" in panel.frame for panel in curves) and len(drawn) > 1:
        caption = "The mean prediction as each variable is varied"
    if any("lower" in panel.frame for panel in curves):
        caption += ", with 95% pointwise confidence intervals"
    if any(panel.point for panel in curves):
        return caption + ". Dots are the observations."
    marks = "Marks along the axis"
    if len(curves) < len(drawn):
        marks += " and dots on a surface"
    return f"{caption}. {marks} show where the observations lie."


def _picture(figure: Figure, caption: str) -> doc.Picture:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI)
    return doc.Picture(png.getvalue(), caption, figure.get_figwidth())
