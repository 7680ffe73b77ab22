"""A fit as sections of a paper: its Methods, and its Results with their tables and figures."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nlreg.models.base import journal, wording
from nlreg.models.base.figures import figures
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


def fit_sections(summary: Summary, selection: str = "", before: Sequence[Any] = ()) -> Paper:
    """For a model that was chosen, `selection` says how, and `before` opens the Results."""
    fit, title = summary.fit, summary.name_in_words()
    if fit.design.response_label is not None:
        title += f" of {summary.outcome_in_words()}"
    items = ["# Methods", *methods_section(summary, selection), "# Results", *before]
    return paper([*items, *results(summary)], title, fit.labels)


def results(summary: Summary) -> Iterator[Any]:
    """The items of a paper that give what a fit found."""
    fit = summary.fit
    tables = summary.paper_tables()
    has_estimates = fit.design.response_label is not None and bool(fit.variables)
    has_estimates &= fit.covariance is not None or fit.training is not None
    with canvas.detached():
        drawn = list(figures(summary)) if fit.training is not None else []
    estimates = ""
    if has_estimates:
        estimates = "@estimates gives the estimates for each predictor"
        estimates += ", and @figure-1 shows the fitted effects." if drawn else "."
    yield doc.Note(sentences(_sample(fit), _explained(summary), estimates, _important(summary)))
    if checks := sentences(_checks(fit), summary.cautions()):
        yield doc.Note(checks)
    if has_estimates:
        yield summary.journal_table(journal.Request()), "", "estimates"
    yield from tables
    yield _measures(summary), "", "measures"
    for number, (figure, caption) in enumerate(drawn, 1):
        yield figure, caption, f"figure-{number}"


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
    text = f"The model had {size} effective degrees of freedom"
    if share and fit.family.has_saturated_fit and not fit.family.own_metrics and fit.r_squared > 0:
        what = "variance" if fit.family.is_least_squares else "deviance"
        text += f" and explained {fit.r_squared:.1%} of the {what} in these data"
    return f"{text} (@measures)."


def _important(summary: Summary) -> str:
    if len(summary.fit.variables) <= _MOST_IMPORTANT:
        return ""
    importance = summary.importance()
    count = min(int(np.sum(importance.measure > 0)), _MOST_IMPORTANT)
    if count < 2:
        return ""
    names = listed(map(named, importance.ranked[:count]))
    return f"The most important predictors were, in order, {names}."


def _checks(fit: Fitted) -> str:
    """What the checks of assumptions found. What to do about it is for the analyst's summary."""
    failed: dict[str, list[str]] = {}
    for check in fit.checks:
        if check.failed:
            failed.setdefault(check.name, []).extend(filter(None, [check.term]))
    passed = [name for name in dict.fromkeys(c.name for c in fit.checks) if name not in failed]
    found = [
        f"{_FAULTS.get(name, name)}" + (f" in {listed(map(named, terms), 8)}" if terms else "")
        for name, terms in failed.items()
    ]
    absent = listed(_FAULTS.get(name, name) for name in passed).replace(" and ", " or ")
    if not found:
        return f"Checks of the model found no sign of {absent}." if passed else ""
    return sentences(
        f"Checks of the model found {'; '.join(found)}.",
        f"They found no sign of {absent}." if passed else "",
    )


# What is wrong if a check fails, where its name does not say.
_FAULTS = {
    "basis size": "too small a basis",
    "correlation": "correlated residuals",
    "concurvity": "high concurvity",
    "calibration": "miscalibrated quantiles",
    "proportional hazards": "non-proportional hazards",
}


def _measures(summary: Summary) -> Report:
    """The measures of fit, each rounded as its kind is."""
    fit, fields = summary.fit, summary.statistics()
    if "gcv" in fields and not fit.gcv_is_meaningful:
        del fields["gcv"]
    shown = [doc.Field("Observations", fit.nobs, "total"), *fields.values()]
    columns = (
        doc.Column("measure", "Measure", [each.label for each in shown], "text"),
        doc.Column("value", "Value", shown, "fields"),
    )
    meanings = [text for name, text in _ABBREVIATIONS.items() if name in fields]
    note = f"{'; '.join(meanings)}." if meanings else ""
    return Report("", (doc.Table("fit", "Measures of fit", columns, note),)).styled(digits=4)


_ABBREVIATIONS = {
    "edf": "df, degrees of freedom",
    "gcv": "GCV, generalised cross-validation score",
    "rmse": "RMSE, root mean squared error",
    "aic": "AIC, Akaike's information criterion",
    "bic": "BIC, Bayesian information criterion",
}
