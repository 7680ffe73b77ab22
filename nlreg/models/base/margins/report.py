"""The report that answers a question: its table, its words and its plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from nlreg.inference import wald
from nlreg.inference.multiplicity import ADJUSTMENTS
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_SHOWN = 40
_TITLES = {"prediction": "Average predictions", "slope": "Average slopes"}
_RATIOS = {"logit": "Odds ratio", "cloglog": "Hazard ratio"}


@dataclass(frozen=True)
class Answer:
    """`kind` is "prediction", "slope", "difference", "ratio" or "exponentiated"."""

    kind: str
    keys: pd.DataFrame
    band: wald.Band
    p_values: Floats | None = None
    adjust: str | None = None

    COLUMNS: ClassVar[tuple[str, ...]] = ("estimate", "std_error", "lower", "upper", "p_value")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Margins(Report):
    """A report of average predictions, slopes or comparisons.

    `frame` is its table. `label` says what is estimated, and `null` is its value at no effect.
    """

    frame: pd.DataFrame
    label: str
    null: float | None

    @property
    def table(self) -> pd.DataFrame:
        """The estimates, unrounded. Comparisons also have each `reference` and `value`.

        >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
        >>> list(fit.avg_predictions(at={"age": [30, 50]}).table.columns)
        ['age', 'estimate', 'std_error', 'lower', 'upper']
        """
        return self.frame.copy()

    def plot(self, *, ax: Any = None) -> "Figure":
        """Curves with bands along a numeric variable, or else points with intervals.

        >>> fit = nl.gam("wage ~ s(age) + jobclass", nl.datasets.load("wage"))
        >>> figure = fit.avg_predictions(at={"age": range(20, 80)}, by="jobclass").plot()
        """
        from nlreg.plots.margins import plot_margins

        return plot_margins(self.frame, self.label, self.null, ax=ax)


def margins_report(
    fit: Fitted,
    answer: Answer,
    *,
    scale: str,
    rows: str,
    method: str,
    level: float,
    simultaneous: bool,
    exclude: Any,
) -> Margins:
    band, label = answer.band, _label(fit, answer.kind, scale)
    numbers = {"estimate": band["fit"], "std_error": band["se"]}
    numbers |= {"lower": band["lower"], "upper": band["upper"]}
    if answer.p_values is not None:
        numbers["p_value"] = answer.p_values
    frame = answer.keys.assign(**numbers)
    columns = [
        _key_column(frame[name]) for name in answer.keys if name not in ("reference", "value")
    ]
    columns.append(doc.Column("estimate", "Estimate", band["fit"]))
    if method:
        columns.append(doc.Column("std_error", "Std. Error", band["se"]))
        columns += [doc.Column(end, end.capitalize(), band[end]) for end in ("lower", "upper")]
        if answer.p_values is not None:
            columns.append(doc.Column("p_value", "p", answer.p_values, "p_value"))
    head = [
        doc.Field("Model", f"{fit.name}: {fit.design.formula}"),
        doc.Field("Estimate", label),
        doc.Field("Mean over", rows),
    ]
    if exclude is not None:
        head.append(
            doc.Field("At zero", exclude if isinstance(exclude, str) else ", ".join(exclude))
        )
    note = _note(fit, answer, method, level, simultaneous)
    table = doc.Table("estimates", "", tuple(columns), note, _ROWS_SHOWN)
    nulls = {"slope": 0.0, "difference": 0.0, "ratio": 1.0, "exponentiated": 1.0}
    return Margins(
        _TITLES.get(answer.kind, "Average comparisons"),
        (doc.Fields(tuple(head)), table),
        frame=frame,
        label=label,
        null=nulls.get(answer.kind),
    )


def _key_column(values: pd.Series) -> doc.Column:
    name = str(values.name)
    if values.dtype.kind in "fiu":
        words = [f"{value:.6g}" for value in values]
    else:
        words = values.astype(str).tolist()
    return doc.Column(name, name, words, "text")


def _label(fit: Fitted, kind: str, scale: str) -> str:
    """What is estimated, for a heading or an axis."""
    family, what = fit.family, fit.design.response_label or ""
    if scale == "response" and family.has_class_columns:
        what = "probability"
    elif scale == "link" and family.is_multivariate and not family.classes:
        what = "linear predictor"
    elif scale == "link" and (family.is_multivariate or not family.mean_is_expected):
        what = family.predictor_label(0, what)
    else:
        if family.classes:
            what = f"{what} = {family.classes[1]}"
        if scale == "link" and family.link != "identity":
            what = f"log odds of {what}" if family.link == "logit" else f"{family.link}({what})"
        elif family.is_categorical:
            what = f"probability of {what}"
    if kind == "exponentiated":
        event = what.removeprefix("log odds ") if family.link == "logit" else f"of {_outcome(fit)}"
        return f"{_RATIOS.get(family.link, 'Ratio')} {event}"
    forms = {"prediction": "Mean predicted", "slope": "Slope of", "ratio": "Ratio of mean"}
    return f"{forms.get(kind, 'Difference in')} {what}"


def _outcome(fit: Fitted) -> str:
    """The response, less any logarithm that exponentiating undoes."""
    label = fit.design.response_label or ""
    return label[len("log(") : -1] if fit.family.link == "identity" else label


def _note(fit: Fitted, answer: Answer, method: str, level: float, simultaneous: bool) -> str:
    if not method:
        return f"{fit.name}() has no covariance. For standard errors, pass bootstrap=200."
    reach = "hold for all the rows at once" if simultaneous else "hold for each row alone"
    note = f"Standard errors are {method}. The {100 * level:g}% intervals {reach}."
    if answer.adjust is not None and answer.adjust != "none":
        note += f" The p-values are adjusted by {ADJUSTMENTS[answer.adjust]}."
    if answer.kind == "slope" and fit.is_step_function:
        note += " The fit is a step function, so a slope is taken over a fifth of the values."
    return note
