"""From a fit to its plots, and their captions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nlreg.errors import NlregError, check_flag, first_few
from nlreg.inference.effects import Panel
from nlreg.models.base.diagnostics import DEVIANCE_RESIDUAL, diagnostics
from nlreg.models.base.effects import panels
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.scoring.importance import importance_on
from nlreg.models.base.summary import Summary
from nlreg.plots import diagnostics as residual_plots
from nlreg.plots import effects, importance
from nlreg.plots.panels import has_levels, variable_name
from nlreg.report.prose import capitalised, listed, sentences

# Panels in one figure of a report, which must fit on a page.
_PANELS_A_PAGE = 12


def plot_effects(
    summary: Summary,
    variables: Any,
    *,
    scale: str | None,
    residuals: bool,
    rug: bool,
    same_scale: bool,
    ax: Any,
) -> Figure:
    """A panel for each effect."""
    check_flag("same_scale", same_scale)
    if not (drawn := _drawn_panels(summary, variables, scale, residuals)):
        formula = summary.fit.design.formula
        raise NlregError(f"There is no effect to plot: {formula} has no predictor to vary.")
    note = _left_out(summary, drawn) if variables is None else ""
    return effects.plot_effects(drawn, rug=rug, same_scale=same_scale, note=note, ax=ax)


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


def _left_out(summary: Summary, drawn: Sequence[Panel]) -> str:
    """A sentence that names the effects which the panels do not show, if there are any."""
    shown = [
        {variable_name(name) for name in (each.x, each.y, each.by, *each.times)} for each in drawn
    ]
    absent = [
        " by ".join(map(summary.fit.labels.name, group))
        for group in summary.effect_variables()
        if not any(names.issuperset(group) for names in shown)
    ]
    if absent:
        return f"Only the most important effects are drawn. Left out: {first_few(absent, 6)}."
    fit, anywhere = summary.fit, set().union(*shown)
    thirds = [v.name for v in fit.variables if v.name not in anywhere and not v.width]
    if not (fit.is_sum_of_terms and thirds):
        return ""
    return f"The effects are averaged over {first_few(list(map(fit.labels.name, thirds)), 6)}."


def plot_diagnostics(fit: Fitted, *, ax: Any = None) -> Figure:
    """Residuals against fitted, Q-Q, scale-location, and observed against predicted."""
    family, (frame, kind) = fit.family, diagnostics(fit)
    predicted = observed = fit.labels.name(fit.design.response_label or "")
    if family.has_class_columns and family.is_multivariate:
        predicted, observed = "probability of the likeliest class", "share in that class"
    elif family.has_class_columns:
        predicted = observed = "class number"
    elif family.is_categorical:
        predicted, observed = f"probability of {fit.event}", "share"
    residuals = residual_plots.Residuals(
        kind,
        are_normal=kind != DEVIANCE_RESIDUAL and not family.is_robust,
        are_standardised=family.has_additive_error or kind == DEVIANCE_RESIDUAL,
    )
    return residual_plots.plot_diagnostics(
        frame, f"Predicted {predicted}", f"Observed {observed}", residuals, ax=ax
    )


def plot_importance(summary: Summary, data: Any = None, *, ax: Axes | None = None) -> Figure:
    """A bar for each of the most important variables."""
    if not summary.fit.variables:
        formula = summary.fit.design.formula
        raise NlregError(f"There is no importance to plot: {formula} has no predictor.")
    frame = (summary.importance() if data is None else importance_on(summary, data, None)).frame()
    frame["variable"] = frame["variable"].map(summary.fit.labels.name)
    return importance.plot_importance(frame, ax=ax)


def effect_figures(summary: Summary) -> Iterator[tuple[Figure, str]]:
    """The effects, a page at a time, with their captions."""
    fit = summary.fit
    supervised = fit.design.response_label is not None
    drawn = _drawn_panels(summary, None, None, residuals=False) if supervised else []
    if not drawn:
        return
    pages = math.ceil(len(drawn) / _PANELS_A_PAGE)
    size = 3 * math.ceil(len(drawn) / (3 * pages))  # whole rows of three, shared evenly
    for start in range(0, len(drawn), size):
        page, is_last = drawn[start : start + size], start + size >= len(drawn)
        note = _left_out(summary, drawn) if is_last else ""
        yield (
            effects.plot_effects(page, among=drawn, note=note),
            _effects_caption(page, is_first=not start),
        )


def diagnostic_figures(fit: Fitted) -> Iterator[tuple[Figure, str]]:
    """The residual plots, with their caption. A survival model has its own."""
    if fit.design.response_label is not None and not fit.family.is_survival:
        caption = (
            "Residual diagnostics. Solid lines join the means of groups of observations with "
            "similar fitted values; dashed lines show what a correct model leads one to expect. "
            "Any shaded envelope holds all the points of 95% of samples from a correct model."
        )
        yield plot_diagnostics(fit), caption


def _effects_caption(drawn: list[Panel], is_first: bool) -> str:
    flat = [panel for panel in drawn if panel.y is None]
    curves = [panel for panel in flat if not has_levels(panel)]
    caption = "The fitted effect of each variable" if len(drawn) > 1 else "The fitted effect"
    if flat and not any("se" in panel.frame for panel in flat) and len(drawn) > 1:
        caption = "The mean prediction as each variable is varied"
    if not is_first:
        caption += " (continued)"
    if any("lower" in panel.frame for panel in flat):
        caption += f", with 95% {'pointwise ' if curves else ''}confidence intervals"
    marks = ["marks along the axis"] if any(not panel.subjects for panel in curves) else []
    if len(flat) < len(drawn):
        marks.append("dots on a surface")
    where = f"{capitalised(listed(marks))} show where the observations lie." if marks else ""
    return sentences(
        f"{caption}.",
        "Each is centred on its mean over the observations." if drawn[0].is_centred else "",
        "Dots are the observations." if any(panel.point for panel in flat) else where,
    )
