"""The table that a paper prints: a row for each variable, with its levels under it.

A model supplies the rows. Here are what users ask for, the counts, and the table itself.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nlreg.data.columns import Factor
from nlreg.data.table import Variable
from nlreg.errors import NlregError, check_choice, check_flag, check_number
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.margins.population import read_values
from nlreg.models.base.wording import event, is_binary
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.keys import as_text
from nlreg.report.labels import named
from nlreg.report.prose import sentences
from nlreg.report.report import Report
from nlreg.report.style import Style

REFERENCE = doc.Estimate(words="Reference")
NOT_ESTIMABLE = doc.Estimate(words="Not estimable")
PERCENTILES = "For each {}, the 10th and 90th percentiles are compared with the median."
_ROWS_SHOWN = 100


@dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `journal_table`."""

    exponentiate: bool | None = None
    level: float = 0.95
    at: Mapping[str, Any] = field(default_factory=dict)
    per: Mapping[str, float] = field(default_factory=dict)
    intercept: bool = False
    test: str | None = None
    bootstrap: int | None = None
    seed: int = 0

    def check(self, fit: Fitted) -> None:
        if self.exponentiate is not None:
            check_flag("exponentiate", self.exponentiate)
        check_flag("intercept", self.intercept)
        check_number("level", self.level, above=0, below=1)
        check_choice("test", self.test or "Wald", ["Wald"])
        for argument, given in (("at", self.at), ("per", self.per)):
            if not isinstance(given, Mapping):
                raise NlregError(f"{argument} must be a dict by variable, not {given!r:.60}.")
            for name in given:
                if not is_numeric(fit.variable(name)):
                    raise NlregError(
                        f"{argument}= is for numeric predictors, and {name} is not one."
                    )
        for name, size in self.per.items():
            check_number(f"per[{name!r}]", size, above=0)
            if name in self.at:
                raise NlregError(f"{name} is in both at= and per=. Leave it out of one of them.")

    @property
    def limits(self) -> str:
        return f"{100 * self.level:g}% CI"


@dataclass(frozen=True)
class Row:
    """`text` is printed; `term` and `level` are its names in the frame.

    `estimates` has one for each column, or none.
    """

    text: str
    term: str = ""
    level: str = ""
    rank: doc.Rank = "row"
    estimates: Sequence[doc.Estimate] = ()
    n: float = math.nan
    events: float = math.nan
    edf: float = math.nan
    p_value: float = math.nan
    section: str = ""


def is_numeric(variable: Variable) -> bool:
    return variable.kind in ("number", "date") and not variable.grouping


def has_all_rows(fit: Fitted) -> bool:
    return fit.training is not None and fit.training.n >= fit.nobs


def compared_values(fit: Fitted, variable: Variable, request: Request) -> Floats:
    """The reference and then the values to compare with it; none if the rows were not kept.

    By default they are the median, and the 10th and 90th percentiles, all rounded.
    """
    known = fit.training.table.columns[variable.name] if fit.training else None
    if variable.name in request.at:
        values = np.asarray(read_values(variable, request.at[variable.name], known))
        if len(values) < 2:
            raise NlregError(
                f"at[{variable.name!r}] needs a reference value and then those to compare with it, "
                "as in [40, 20, 60]."
            )
        return values
    if known is None:
        return np.zeros(0)
    values = np.nanquantile(np.asarray(known), [0.5, 0.1, 0.9, 0, 1], method="inverted_cdf")
    if np.isin(np.asarray(known), values[3:]).all():  # such as 0 and 1
        return pd.unique(values[3:])
    values = values[[0, 3, 4]] if values[1] == values[2] else values[:3]
    if variable.kind == "number" and (span := np.ptp(values)):
        sizes = np.where(values == 0, span, np.minimum(np.abs(values), 10 * span))
        decimals = np.maximum(2 - np.floor(np.log10(sizes)), 0).astype(int)
        values = np.array([round(float(x), int(n)) for x, n in zip(values, decimals, strict=True)])
    return pd.unique(values)


def comparisons_in_words(variable: Variable, values: Floats) -> list[str]:
    reference, *others = as_text(variable.display(values))
    return [f"{each} vs {reference}" for each in others]


def _trials_and_events(fit: Fitted) -> tuple[Floats, Floats | None]:
    """What each row adds to N, and to the events if the response has any."""
    family, response = fit.family, fit.response
    trials = np.ones(len(response.y))
    if fit.has_trials:
        trials = response.weights if response.trials is None else response.trials
    if is_binary(fit) or family.is_survival:
        events = trials * response.y
        if np.allclose(events, events.round()):  # shares of unknown totals count nothing
            return trials, events.round()
    return np.ones(len(trials)), None


def level_counts(fit: Fitted, factor: Factor) -> Floats:
    """A row of N and events for each level of a column of the training rows; NaN if unknown."""
    counts = np.full((len(factor.levels), 2), np.nan)
    kept = factor.codes >= 0
    for at, each in enumerate(_trials_and_events(fit) if has_all_rows(fit) else ()):
        if each is not None:
            counts[:, at] = np.bincount(factor.codes[kept], each[kept], len(counts))
    return counts


def totals(fit: Fitted) -> tuple[int, int | None]:
    """N, and the number of events if there are any and the rows were kept."""
    if not has_all_rows(fit):
        return fit.nobs, None
    trials, events = _trials_and_events(fit)
    return round(trials.sum()), None if events is None else round(events.sum())


def _size_note(fit: Fitted) -> str:
    n, events = totals(fit)
    size = f"N = {n:,}" if n == fit.nobs else f"N = {n:,} trials in {fit.nobs:,} rows"
    if fit.row_counts.weighted and n == fit.nobs:
        size += " (counts are unweighted)"
    if events is None:
        return f"{size}."
    return f"{size}; {events:,} events" + ("." if fit.family.is_survival else f" ({event(fit)}).")


def journal_report(
    fit: Fitted,
    request: Request,
    rows: Sequence[Row],
    *,
    title: str,
    headings: Mapping[str, str],
    notes: Sequence[str],
    advice: str = "",
) -> Report:
    """`headings` has that of each column of estimates, by its class or by "" if there is one."""

    def column(name: str, label: str, kind: doc.Kind) -> list[doc.Column]:
        values = np.array([getattr(row, name) for row in rows], float)
        return [] if np.isnan(values).all() else [doc.Column(name, label, values, kind)]

    cells = [row.estimates or [doc.Estimate()] * len(headings) for row in rows]
    has_limits = any(not math.isnan(each.lower) for row in cells for each in row)
    limits = request.limits
    if len(headings) > 1 and has_limits:  # the classes need the room
        title, limits = f"{title} ({limits})", ""
    estimates = [
        doc.Column("estimate", label, [each[at] for each in cells], "interval", limits=limits)
        for at, label in enumerate(headings.values())
        if any(row.estimates for row in rows)
    ]
    columns = (
        doc.Column("text", "Predictor", [row.text for row in rows], "text"),
        *column("n", "N", "total"),
        *column("events", "Events", "total"),
        *estimates,
        *column("edf", "edf", "statistic"),
        *column("p_value", "p-value", "p_value"),
    )
    meanings = []
    if has_limits:
        meanings.append("CI, confidence interval")
    if any(each.name == "edf" for each in columns):
        meanings.append("edf, effective degrees of freedom")
    note = sentences(_size_note(fit), *notes, "; ".join(meanings) + "." if meanings else "")
    table = doc.Table(
        "journal",
        title,
        columns,
        note,
        shown=_ROWS_SHOWN,
        advice=advice,
        ranks=[row.rank for row in rows],
        data=_frame(fit, rows, list(headings)),
    )
    return Report("", (table,), style=Style().for_journal()).styled(labels=fit.labels)


def _frame(fit: Fitted, rows: Sequence[Row], classes: list[str]) -> pd.DataFrame:
    """A row for each printed one but the sections' headings, and for each class of several."""
    records = [
        {
            "section": row.section,
            fit.family.column_kind: name,
            "term": row.term,
            "level": row.level,
            "label": fit.labels.filled(row.text),
            "reference": estimate is REFERENCE,
            "n": row.n,
            "events": row.events,
            "estimate": estimate.value,
            "lower": estimate.lower,
            "upper": estimate.upper,
            "edf": row.edf,
            "p_value": row.p_value,
        }
        for at, name in enumerate(classes)
        for row in rows
        if row.rank != "section"
        for estimate in [row.estimates[at] if row.estimates else doc.Estimate()]
    ]
    frame = pd.DataFrame(records)
    unused = [name for name in ("section", fit.family.column_kind) if not frame[name].any()]
    return frame.drop(columns=unused)


def per_unit(variable: Variable, request: Request) -> str:
    """The name of a variable whose estimate is for a rise of some size."""
    size, name = request.per.get(variable.name, 1), named(variable.name)
    if variable.kind == "date":
        return f"{name}, per day" if size == 1 else f"{name}, per {size:,g} days"
    return name if size == 1 else f"{name}, per {size:,.15g}"
