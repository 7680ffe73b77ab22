"""The journal's table of a model with no coefficients to read: its average comparisons."""

from typing import Any

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.table import Variable
from nlreg.errors import NlregError
from nlreg.inference.effects import axis, is_discrete
from nlreg.models.base import journal, wording
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.journal import Request, Row
from nlreg.models.base.margins import answers
from nlreg.report import document as doc
from nlreg.report.keys import as_text
from nlreg.report.labels import named, named_level
from nlreg.report.report import Report


def average_table(fit: Fitted, request: Request) -> Report:
    """Each level against the first, and high and low values against the median."""
    _check(fit, request)
    wanted = {variable: _compared(fit, variable, request) for variable in fit.variables}
    wanted = {variable: values for variable, values in wanted.items() if len(values) > 1}
    question = answers.Question(
        at=None,
        by=None,
        data=None,
        scale="response",
        exclude=None,
        level=request.level,
        simultaneous=False,
        bootstrap=request.bootstrap,
        cluster=None,
        seed=request.seed,
    )
    given = {
        variable.name: request.per.get(variable.name) or _pair(variable.display(values))
        for variable, values in wanted.items()
    }
    is_ratio = bool(request.exponentiate)
    frame = answers.avg_comparisons(
        fit, given, question, pairwise=False, adjust=None, ratio=is_ratio, exponentiate=False
    ).table
    classes = fit.family.columns("response")
    rows = []
    for variable, values in wanted.items():
        own = frame.loc[frame["variable"] == variable.name, ["estimate", "lower", "upper"]]
        numbers = own.to_numpy().reshape(len(classes) or 1, -1, 3).swapaxes(0, 1).tolist()
        estimates = [
            [doc.Estimate(x, low, high, is_ratio) for x, low, high in row] for row in numbers
        ]
        rows += _rows(fit, variable, values, estimates, request)
    what = f"the mean predicted {wording.response(fit)}"
    if fit.family.has_class_columns:
        what = f"the predicted probability of each class of {wording.response(fit)}"
    elif fit.family.is_categorical:
        what = f"the predicted probability of {wording.event(fit)}"
    heading = "Ratio" if is_ratio else "Difference"
    return journal.journal_report(
        fit,
        request,
        rows,
        title=f"Ratios of {what}" if is_ratio else f"Differences in {what}",
        headings={name: wording.response_class(fit, name) for name in classes} or {"": heading},
        notes=_notes(request, list(wanted)),
        advice="" if request.bootstrap else "For intervals, pass bootstrap=200.",
    )


def _check(fit: Fitted, request: Request) -> None:
    if fit.design.response_label is None or not fit.variables:
        raise NlregError(
            f"{fit.design.formula} has no effect of a predictor on a response to put in a table. "
            "Use summary()."
        )
    if request.intercept or request.test:
        raise NlregError(
            f"The table of {fit.name}() holds average comparisons, with no intercept and no tests. "
            "For the coefficients, use summary()."
        )


def _pair(values: Any) -> tuple[Any, list[Any]]:
    return values[0], list(values[1:])


def _compared(fit: Fitted, variable: Variable, request: Request) -> Any:
    column = fit.sample.table.columns[variable.name]
    if is_discrete(variable):
        return axis(column, 2, variable)
    return journal.compared_values(fit, variable, request) if journal.is_numeric(variable) else ()


def _rows(
    fit: Fitted,
    variable: Variable,
    values: Any,
    estimates: list[list[doc.Estimate]],
    request: Request,
) -> list[Row]:
    name = variable.name
    if name in request.per:
        return [Row(journal.per_unit(variable, request), name, estimates=estimates[0])]
    rows = [Row(named(name), name)]
    if not is_discrete(variable):
        pairs = zip(journal.comparisons_in_words(variable, values), estimates, strict=True)
        return rows + [Row(words, name, words, "level", each) for words, each in pairs]
    levels, column = as_text(variable.display(values)), fit.sample.table.columns[name]
    codes, own = (each.codes if isinstance(each, Factor) else each for each in (column, values))
    positions = np.where(np.isin(codes, own), np.searchsorted(own, codes), -1).astype(np.int32)
    counts = journal.level_counts(fit, Factor(positions, tuple(levels)))
    estimates = [[journal.REFERENCE] * len(estimates[0]), *estimates]
    for level, each, (n, events) in zip(levels, estimates, counts, strict=True):
        rows.append(Row(named_level(name, level), name, level, "level", each, n, events))
    return rows


def _notes(request: Request, variables: list[Variable]) -> list[str]:
    notes = [
        "Each estimate compares the mean predictions with the predictor set to two values in every "
        "observation, and any other predictors as observed."
    ]
    chosen = {*request.at, *request.per}
    if any(journal.is_numeric(each) and each.name not in chosen for each in variables):
        notes.append(journal.PERCENTILES.format("numeric predictor"))
    if request.bootstrap:
        return [*notes, f"Intervals are from {request.bootstrap:,} bootstrap refits."]
    return [*notes, "The model gives no standard errors."]
