"""The report that answers a question: its table, its words and its plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from nlreg.families.links import applied
from nlreg.inference import wald
from nlreg.inference.effects import is_discrete
from nlreg.inference.multiplicity import ADJUSTMENTS
from nlreg.models.base import wording
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.keys import as_text
from nlreg.report.labels import Given, Labels, labels_in, named, named_level
from nlreg.report.prose import listed, sentences
from nlreg.report.report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_SHOWN = 40
_TITLES = {"prediction": "Average predictions", "slope": "Average slopes"}
_HEADINGS = {"variable": "Variable", "contrast": "Contrast"}
_NULLS = {"slope": 0.0, "difference": 0.0, "ratio": 1.0, "exponentiated": 1.0}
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

    `frame` is its table. `estimand` says what is estimated, and `null` is its value at no effect.
    `words` has the columns of `frame` that are printed in other words than they hold.
    `discrete` names the variables that have no values between their levels.
    """

    frame: pd.DataFrame
    estimand: str
    null: float | None
    discrete: frozenset[str]
    words: dict[str, list[str]]

    @property
    def label(self) -> str:
        """What is estimated, such as "Odds ratio of Status = bad"."""
        return self.style.labels.filled(self.estimand)

    @property
    def table(self) -> pd.DataFrame:
        """The estimates, unrounded. Comparisons also have each `reference` and `value`.

        >>> fit = nl.lm("wage ~ age", nl.datasets.load("wage"))
        >>> list(fit.avg_predictions(at={"age": [30, 50]}).table.columns)
        ['age', 'estimate', 'std_error', 'lower', 'upper']
        """
        return self.frame.copy()

    def plot(self, *, labels: Given = None, ax: Any = None) -> "Figure":
        """Curves with bands along a numeric variable, or else points with intervals.

        >>> fit = nl.gam("wage ~ s(age) + jobclass", nl.datasets.load("wage"))
        >>> figure = fit.avg_predictions(at={"age": range(20, 80)}, by="jobclass").plot()
        """
        from nlreg.plots.margins import plot_margins

        known = self.style.labels.updated(labels)
        words = {name: list(map(known.filled, texts)) for name, texts in self.words.items()}
        frame, estimand = self.frame.assign(**words), known.filled(self.estimand)
        return plot_margins(frame, estimand, self.null, self.discrete, labels=known, ax=ax)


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
    hidden = {"reference", "value"}
    if "contrast" in frame and (frame["contrast"] == "slope").all():
        hidden.add("contrast")
    discrete = frozenset(each.name for each in fit.design.variables if is_discrete(each))
    words = _levels_in_words(fit, answer, discrete)
    columns = [
        doc.Column(name, _HEADINGS.get(name, name), words.get(name) or as_text(frame[name]), "text")
        for name in answer.keys
        if name not in hidden
    ]
    keys = list(columns)
    columns.append(doc.Column("estimate", "Estimate", band["fit"]))
    if method:
        columns.append(doc.Column("std_error", "Std. Error", band["se"]))
        columns += [doc.Column(end, end.capitalize(), band[end]) for end in ("lower", "upper")]
        if answer.p_values is not None:
            columns.append(doc.Column("p_value", "p", answer.p_values, "p_value"))
    head = [doc.Field("Model", f"{fit.name}: {fit.design.formula}"), doc.Field("Estimate", label)]
    if rows:
        head.append(doc.Field("Mean over", rows))
    terms = []
    if exclude is not None:
        terms = [exclude] if isinstance(exclude, str) else list(exclude)
        terms = ["the random effects" if term == "random" else term for term in terms]
        head.append(doc.Field("Excluded", ", ".join(terms) or "nothing"))
    notes = _notes(fit, answer, scale, method, simultaneous)
    limits = f"{100 * level:g}% confidence limits"
    if simultaneous:
        limits += ", which hold for all the estimates at once"
    opening = f"Standard errors are {method}. Lower and Upper are {limits}."
    if not method:
        opening = f"{fit.name}() has no covariance. For standard errors, pass bootstrap=200."
    table = doc.Table("estimates", "", tuple(columns), sentences(opening, *notes), _ROWS_SHOWN)
    in_paper = sentences(
        f"Estimates are averaged over {rows.replace('training rows', 'observations')}."
        if rows
        else "",
        f"They leave out {listed(map(named, terms))}." if terms else "",
        f"The intervals (CI) are {limits}. Standard errors are {method}." if method else "",
        *notes,
    )
    return Margins(
        _TITLES.get(answer.kind, "Average comparisons"),
        (doc.Fields(tuple(head)), table),
        for_paper=(
            doc.Table(
                "estimates", label, (*keys, *_for_paper(answer, level)), in_paper, data=frame
            ),
        ),
        frame=frame,
        estimand=label,
        null=_NULLS.get(answer.kind),
        discrete=discrete,
        words=words,
    ).styled(labels=_labels(fit, answer.keys.columns))


def _for_paper(answer: Answer, level: float) -> list[doc.Column]:
    """The estimates with their limits beside them, and any p-values."""
    band, is_ratio = answer.band, _NULLS.get(answer.kind) == 1
    estimates = [
        doc.Estimate(value, lower, upper, is_ratio and value > 0)
        for value, lower, upper in zip(band["fit"], band["lower"], band["upper"], strict=True)
    ]
    limits = f"{100 * level:g}% CI"
    columns = [doc.Column("estimate", "Estimate", estimates, "interval", limits=limits)]
    if answer.p_values is not None and np.isfinite(answer.p_values).any():
        columns.append(doc.Column("p_value", "p-value", answer.p_values, "p_value"))
    return columns


def _labels(fit: Fitted, columns: pd.Index) -> Labels:
    """The fit's, and its frame's for any column of by= that is not in the formula."""
    source = fit.call.source
    others = labels_in(source.data if source else None)
    return others.without(others.entries.keys() - set(columns)).updated(fit.labels)


def _levels_in_words(fit: Fitted, answer: Answer, discrete: frozenset[str]) -> dict[str, list[str]]:
    """The classes and the contrasts, whose levels are to be labelled."""
    keys, words = answer.keys, {}
    if fit.family.classes and "class" in keys:
        words["class"] = [wording.response_class(fit, name) for name in keys["class"]]
    if "reference" in keys:
        sign = "/" if _NULLS.get(answer.kind) else "-"
        rows = keys[["variable", "contrast", "value", "reference"]].itertuples(index=False)
        words["contrast"] = [
            f" {sign} ".join(named_level(name, as_text([level])[0]) for level in pair)
            if name in discrete and not pd.isna(pair[0])
            else contrast
            for name, contrast, *pair in rows
        ]
    return words


def _label(fit: Fitted, kind: str, scale: str) -> str:
    """What is estimated, for a heading or an axis."""
    family, what = fit.family, wording.response(fit)
    if scale == "response" and family.has_class_columns:
        what = "probability"
    elif scale == "link" and family.is_multivariate and not family.classes:
        what = "linear predictor"
    elif scale == "link" and (family.is_multivariate or not family.mean_is_expected):
        what = family.predictor_label(0, what)
    else:
        if family.classes:
            what = f"{what} = {wording.response_class(fit, family.classes[1])}"
        if scale == "link" and family.link != "identity":
            what = f"log odds of {what}" if family.link == "logit" else applied(family.link, what)
        elif family.is_categorical:
            what = f"probability of {what}"
    if kind == "exponentiated" and family.is_survival:
        return "Hazard ratio"
    if kind == "exponentiated":
        event = what.removeprefix("log odds ") if family.link == "logit" else f"of {_outcome(fit)}"
        return f"{_RATIOS.get(family.link, 'Ratio')} {event}"
    if kind == "prediction" and what == "linear predictor":
        return "Mean linear predictor"
    if kind == "ratio" and what.startswith("probability"):
        return f"Ratio of {what}"
    forms = {"prediction": "Mean predicted", "slope": "Slope of", "ratio": "Ratio of mean"}
    return f"{forms.get(kind, 'Difference in')} {what}"


def _outcome(fit: Fitted) -> str:
    """The response, less any logarithm that exponentiating undoes."""
    family, label = fit.family, fit.design.response_label or ""
    if not (family.mean_is_expected or family.is_multivariate):  # such as a hurdle's Poisson rate
        return family.predictor_label(0, label).removeprefix("log(").removesuffix(")")
    return named(label[len("log(") : -1] if family.link == "identity" else label)


def _notes(fit: Fitted, answer: Answer, scale: str, method: str, simultaneous: bool) -> list[str]:
    notes = []
    if method and answer.adjust not in (None, "none"):
        notes.append(f"The p-values are adjusted by {ADJUSTMENTS[answer.adjust or '']}.")
    elif simultaneous and answer.p_values is not None:
        notes.append("The p-values are not adjusted.")
    if answer.kind == "slope" and (answer.keys["contrast"] != "slope").any():
        notes.append("For a factor, differences between levels replace the slope.")
    if scale == "link" and fit.family.is_multivariate and not fit.family.classes:
        predictors = [fit.family.predictor_label(at, "") for at in range(fit.family.predictors)]
        notes.append(f"The linear predictors are {', '.join(predictors)}.")
    if answer.kind == "slope" and fit.is_step_function:
        notes.append("The fit is a step function, so a slope is taken over a fifth of the values.")
    if answer.kind != "prediction":
        steps = answer.keys["contrast"].str.fullmatch(r"slope|[+-]\S+")
        moved = set(answer.keys["variable"][steps])
        dates = [each.name for each in fit.variables if each.kind == "date" and each.name in moved]
        if dates:
            notes.append(f"The unit of {' and '.join(map(named, dates))} is a day.")
    if "bootstrap" in method and (np.isnan(answer.band["se"]) > np.isnan(answer.band["fit"])).any():
        notes.append("An estimate that did not vary among the refits has no standard error.")
    if np.isnan(answer.band["fit"]).any():
        notes.append("An estimate is blank where a term is undefined or not estimable.")
    return notes
