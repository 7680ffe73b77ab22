"""Several models in one table, a column each, as journals print them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from nlreg.errors import NlregError, suggest
from nlreg.models.base import wording
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.model import Result, summary_of
from nlreg.numerics.threads import single_blas
from nlreg.report import document as doc
from nlreg.report.labels import Given, Labels, named
from nlreg.report.report import Report
from nlreg.report.style import R_CODES, Style

# The measures of fit under the rule, unless others are asked for.
_STATISTICS = ("nobs", "edf", "r_squared", "gcv", "aic")


class _Estimate(NamedTuple):
    value: float = math.nan
    std_error: float = math.nan
    p_value: float = math.nan


@single_blas()
def table(
    models: Mapping[str, Any] | Sequence[Any],
    *,
    terms: Sequence[str] | Mapping[str, str] | None = None,
    statistics: Sequence[str] | None = None,
    labels: Given = None,
) -> Report:
    """Set models side by side: estimates over their standard errors, then measures of fit.

    `models` is a dict from column heading to fitted or tuned model, or a list of them. `terms`
    lists the rows to show, in order; as a dict it also renames them. `statistics` lists columns
    of `glance()`. A smooth term's row holds its effective df. `labels` has the words for
    variables and levels.

    >>> wage = nl.datasets.load("wage")
    >>> fits = {"(1)": nl.lm("wage ~ age", wage), "(2)": nl.lm("wage ~ age + year", wage)}
    >>> print(nl.table(fits, terms={"age": "Age", "year": "Year"}, statistics=["nobs"]))
    Models of wage:
                        (1)             (2)
    --------------------------------------------
    Age               0.7073 ***      0.6992 ***
                     (0.0648)        (0.0647)
    Year                              1.197 **
                                     (0.369)
    --------------------------------------------
    Observations   3000            3000
    Standard errors are in parentheses.
    Signif. codes: *** p < 0.001, ** p < 0.01, * p < 0.05
    """
    fits = _named(models)
    estimates = {name: _estimates(fit) for name, fit in fits.items()}
    smooths = {name: _smooths(fit) for name, fit in fits.items()}
    known = [term for group in (estimates, smooths) for rows in group.values() for term in rows]
    rows_wanted = _chosen("term", terms, list(dict.fromkeys(known)))
    smooth_terms = {term for rows in smooths.values() for term in rows}
    if not isinstance(terms, Mapping):
        rows_wanted = {term: named(term) for term in rows_wanted}
    printed = [
        f"{text}, edf" if term in smooth_terms else text for term, text in rows_wanted.items()
    ]
    columns = [doc.Column("term", "", printed, "text")]
    for name in fits:
        rows = estimates[name] | smooths[name]
        cells = [rows.get(term, _Estimate()) for term in rows_wanted]
        values, errors, p_values = ([cell[part] for cell in cells] for part in range(3))
        columns.append(doc.Column(name, name, values, std_errors=errors, p_values=p_values))
    notes = []
    if any(error >= 0 for column in columns[1:] for error in column.std_errors or ()):
        notes.append("Standard errors are in parentheses.")
    if smooth_terms & rows_wanted.keys():
        notes.append("A smooth term shows its effective df, marked by its test of no effect.")
    hidden = [name for name, fit in fits.items() if not summary_of(fit).has_comparable_coefficients]
    if hidden:
        notes.append(f"The weights of {', '.join(hidden)} are not shown.")
    responses = {wording.response(fit) for fit in fits.values()}
    title = f"Models of {next(iter(responses))}" if len(responses) == 1 else "Models"
    footer = (*_differences(list(fits.values())), *_measures(list(fits.values()), statistics))
    models_table = doc.Table("models", title, tuple(columns), " ".join(notes), footer=footer)
    own_labels = [fit.labels for fit in fits.values()]
    # R's code for p < 0.1 is a full stop, which beside an estimate would read as part of it.
    style = Style(stars=R_CODES[:3], labels=reduce(Labels.updated, own_labels))
    return Report("", (models_table,), style=style).styled(labels=labels)


def _named(models: Any) -> dict[str, Fitted]:
    if isinstance(models, list | tuple):
        models = {f"({number})": model for number, model in enumerate(models, 1)}
    if not isinstance(models, Mapping) or not models:
        raise NlregError("table() takes a dict or a list of models, as in {'(1)': m1, '(2)': m2}.")
    fits = {}
    for name, model in models.items():
        if not isinstance(model, Result):
            raise NlregError(f"{name!r} is a {type(model).__name__}, not a fitted model.")
        fits[str(name)] = model.fit
    if "term" in fits:
        raise NlregError("The table's first column is 'term'; give that model another name.")
    return fits


def _chosen(what: str, wanted: Any, known: list[str]) -> dict[str, str]:
    """The rows asked for, or else all, each with its label."""
    if isinstance(wanted, str):
        wanted = [wanted]
    names = known if wanted is None else list(wanted)
    for name in names:
        if name not in known:
            hint = suggest(name, known) or f" They have {', '.join(known[:20])}."
            raise NlregError(f"None of the models has the {what} {name!r}.{hint}")
    return {name: str(wanted[name]) if isinstance(wanted, Mapping) else name for name in names}


def _estimates(fit: Fitted) -> dict[str, _Estimate]:
    """The coefficients that the summary prints, which leaves out those of a smooth's basis."""
    summary = summary_of(fit)
    if not summary.has_comparable_coefficients:
        return {}
    printed = Report("", tuple(summary.body())).tables.get("coefficients")
    if printed is None:
        return {}
    frame = printed.reindex(columns=["term", "estimate", "std_error", "p_value"])
    return {term: _Estimate(*numbers) for term, *numbers in frame.itertuples(index=False)}


def _smooths(fit: Fitted) -> dict[str, _Estimate]:
    if (smooths := summary_of(fit).smooths()) is None:
        return {}
    frame = smooths.frame().reindex(columns=["term", "edf", "p_value"])
    return {term: _Estimate(edf, p_value=p) for term, edf, p in frame.itertuples(index=False)}


def _differences(fits: list[Fitted]) -> list[doc.Column]:
    """Rows for what the models do not share, without which the columns would mislead."""
    families = [f"{fit.family.name}, {fit.family.link}" for fit in fits]
    rows = (
        doc.Column("response", "Response", list(map(wording.response, fits)), "text"),
        doc.Column("method", "Method", [fit.name for fit in fits], "text"),
        doc.Column("family", "Family, link", families, "text"),
    )
    differing = [row for row in rows if len(set(row.values)) > 1]
    if any(fit.covariance_name for fit in fits):
        kinds = [fit.covariance_name or "the model's" for fit in fits]
        differing.append(doc.Column("covariance", "Covariance", kinds, "text"))
    return differing


def _measures(fits: list[Fitted], wanted: Sequence[str] | None) -> list[doc.Column]:
    fields = [
        {"nobs": doc.Field("Observations", fit.nobs, "count"), **summary_of(fit).statistics()}
        for fit in fits
    ]
    for fit, own in zip(fits, fields, strict=True):
        if "gcv" in own and not fit.gcv_is_meaningful:
            own["gcv"] = replace(own["gcv"], value=math.nan)
    known = list(dict.fromkeys(name for own in fields for name in own))
    default = [name for name in _STATISTICS if name in known]
    rows = []
    for name in _chosen("statistic", default if wanted is None else wanted, known):
        present = [own[name] for own in fields if name in own]
        label = " or ".join(dict.fromkeys(field.label for field in present))
        values = [own[name].value if name in own else math.nan for own in fields]
        rows.append(doc.Column(name, label, values, present[0].kind))
    return rows
