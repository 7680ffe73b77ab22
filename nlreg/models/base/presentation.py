"""A fit as sections of a paper: its Methods, and its Results with their tables and figures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nlreg.models.base import figures, journal, wording
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.methods import methods_section
from nlreg.models.base.summary import Summary
from nlreg.plots import canvas
from nlreg.report import document as doc
from nlreg.report.labels import named
from nlreg.report.paper import Paper, paper
from nlreg.report.prose import listed, sentences
from nlreg.report.report import Report

_MOST_IMPORTANT = 3
# What is wrong if a check fails, where its name does not say.
_FAULTS = {
    "basis size": "an inadequate basis dimension",
    "correlation": "correlated residuals",
    "concurvity": "high concurvity",
    "calibration": "miscalibrated quantiles",
    "proportional hazards": "non-proportional hazards",
}
_ABBREVIATIONS = {
    "edf": "df, degrees of freedom",
    "gcv": "GCV, generalised cross-validation score",
    "rmse": "RMSE, root mean squared error",
    "aic": "AIC, Akaike's information criterion",
    "bic": "BIC, Bayesian information criterion",
}


def fit_sections(summary: Summary, selection: str = "", before: Sequence[Any] = ()) -> Paper:
    """For a model that was chosen, `selection` says how, and `before` opens the Results."""
    fit, title = summary.fit, summary.name_in_words()
    if fit.design.response_label is not None:
        title += f" of {summary.response_name()}"
    items = ["# Methods", *methods_section(summary, selection), "# Results", *before]
    with canvas.detached():
        return paper([*items, *_results(summary)], title, fit.labels)


def _results(summary: Summary) -> Iterator[Any]:
    """The text, which mentions each table and figure in its turn, and then those."""
    fit, has_rows = summary.fit, summary.fit.training is not None
    estimates, effects, importance, own, residuals = [], [], [], [], []
    if fit.design.response_label and fit.variables and (fit.covariance is not None or has_rows):
        estimates = [(summary.journal_table(journal.Request()), "", "estimates")]
    tables = [(table, "", table.name) for table in summary.paper_tables()]
    if has_rows:
        effects = _keyed(figures.effect_figures(summary), "effects")
        own = _keyed(summary.own_figures(), "own")
        residuals = _keyed(figures.diagnostic_figures(fit), "residuals")
    if len(fit.variables) > 1:
        caption = f"The predictors, ranked. {summary.importance().note}"
        importance = [(figures.plot_importance(summary), caption, "importance")]
    yield doc.Note(
        sentences(
            _sample(fit),
            "@estimates gives the estimates for each predictor." if estimates else "",
            f"The fitted effects are drawn in {_mentions(effects)}." if effects else "",
            summary.findings(),
            _important(summary) if importance else "",
            f"Further details of the fit are in {_mentions(own)}." if own else "",
        )
    )
    plots = f"The residuals are plotted in {_mentions(residuals)}." if residuals else ""
    yield doc.Note(sentences(_explained(summary), plots, _checks(fit), summary.cautions()))
    yield from (*estimates, *effects, *tables, *importance, *own)
    yield from ((_measures(summary), "", "measures"), *residuals)


def _keyed(drawn: Iterable[tuple[Any, str]], key: str) -> list[tuple[Any, str, str]]:
    return [(figure, caption, f"{key}-{at}") for at, (figure, caption) in enumerate(drawn)]


def _mentions(items: Sequence[tuple[Any, str, str]]) -> str:
    return listed(f"@{key}" for _, _, key in items)


def _sample(fit: Fitted) -> str:
    n, events = journal.totals(fit) if fit.design.response_label else (fit.nobs, None)
    text = f"The analysis included {n:,} {'observations' if n == fit.nobs else 'trials'}"
    if events is None:
        return f"{text}."
    what = "the event" if fit.family.is_survival else wording.event(fit)
    return f"{text}, of which {events:,} ({events / n:.1%}) had {what}."


def _explained(summary: Summary) -> str:
    fit, share = summary.fit, summary.statistics().get("r_squared")
    size = f"{fit.edf:,.1f}".removesuffix(".0")
    text = f"The model had {size} effective {'degree' if size == '1' else 'degrees'} of freedom"
    if share and fit.family.has_saturated_fit and not fit.family.own_metrics and fit.r_squared > 0:
        what = "variance" if fit.family.is_least_squares else "deviance"
        text += f" and explained {fit.r_squared:.1%} of the {what} in these data"
    return f"{text} (@measures)."


def _important(summary: Summary) -> str:
    importance = summary.importance()
    count = min(int(np.sum(importance.measure > 0)), _MOST_IMPORTANT, len(importance.measure) - 1)
    names = listed(map(named, importance.ranked[:count]))
    if count > 1:
        return f"The most important predictors were, in order, {names} (@importance)."
    if count:
        return f"The most important predictor was {names} (@importance)."
    return "No predictor improved the fit (@importance)."


def _checks(fit: Fitted) -> str:
    """What the checks of assumptions found. What to do about it is for the analyst's summary."""
    failed: dict[str, list[str]] = {}
    for check in fit.checks:
        if check.failed:
            failed.setdefault(check.name, []).extend(filter(None, [check.term]))
    passed = [name for name in dict.fromkeys(c.name for c in fit.checks) if name not in failed]
    found = [
        _FAULTS.get(name, name) + (f" in {listed(map(named, terms), 8)}" if terms else "")
        for name, terms in failed.items()
    ]
    absent = listed(_FAULTS.get(name, name) for name in passed).replace(" and ", " or ")
    if not found:
        return f"Checks of the model found no sign of {absent}." if passed else ""
    return sentences(
        f"Checks of the model found evidence of {listed(found)}.",
        f"They found no sign of {absent}." if passed else "",
    )


def _measures(summary: Summary) -> Report:
    """The measures of fit, each rounded as its kind is."""
    fit, fields = summary.fit, summary.statistics()
    if "gcv" in fields and not fit.gcv_is_meaningful:
        del fields["gcv"]
    if "p_value" in fields:
        fields["p_value"] = replace(fields["p_value"], label="Its p-value")
    shown = [doc.Field("Observations", fit.nobs, "total"), *fields.values()]
    columns = (
        doc.Column("measure", "Measure", [each.label for each in shown], "text"),
        doc.Column("value", "Value", shown, "fields"),
    )
    meanings = [text for name, text in _ABBREVIATIONS.items() if name in fields]
    note = sentences(summary.measures_note(), f"{'; '.join(meanings)}." if meanings else "")
    return Report("", (doc.Table("fit", "Measures of fit", columns, note),))
