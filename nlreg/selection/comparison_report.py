"""The tables and notes of a comparison."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from nlreg.families import GAUSSIAN, Family
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.methods import software
from nlreg.models.base.model import summary_of
from nlreg.models.base.scoring.estimates import Estimate
from nlreg.models.base.scoring.metrics import (
    DEFINITIONS,
    LABELS,
    Scorer,
    in_prose,
    sign,
)
from nlreg.models.base.scoring.new_rows import NewRows
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.labels import named
from nlreg.report.prose import capitalised, in_words, listed, sentences
from nlreg.report.rounding import format_estimates
from nlreg.report.style import Style
from nlreg.selection.resampling import Folds
from nlreg.selection.scores import Scores, mean_and_deviation
from nlreg.selection.tuning import Tuned
from nlreg.selection.tuning_report import definition


def _differences(scores: Scores, metric: str, level: float) -> tuple[Floats, Floats]:
    """Each model's mean paired difference from the best, and the half-width of its interval.

    Folds share training rows, so the variance of the mean of J differences is not s²/J but about
    s²(1/J + held-out rows / training rows) (Nadeau and Bengio 2003, Machine Learning 52:239).
    """
    values = scores.by_fold[metric]
    best = np.nan_to_num(sign(metric) * scores.mean(metric), nan=np.inf).argmin()
    with np.errstate(all="ignore"):
        differences = values - values[best]
        mean, deviation = mean_and_deviation(differences)
        count = np.count_nonzero(~np.isnan(differences), axis=1)
        half = stdtrit(count - 1, (1 + level) / 2) * deviation * np.sqrt(1 / count + scores.ratio)
    half[best] = np.nan
    return mean, half


def _gcv(fit: Fitted, loss: Family) -> float:
    """GCV on a deviance that all the models share: Huber's, say, is less than the squared error."""
    if not fit.gcv_is_meaningful:
        return math.nan
    deviance = loss.deviance(fit.response.y, fit.means, fit.response.weights)
    return fit.nobs * deviance / fit.df_residual**2


def _gcv_column(fits: dict[str, Fitted], scorer: Scorer) -> tuple[list[doc.Column], str]:
    """The column, and what the table's note must add about it."""
    loss = scorer.family if "deviance" in scorer.metrics else GAUSSIAN
    gcv, note = [_gcv(fit, loss) for fit in fits.values()], ""
    if any(not isinstance(fit.family, type(loss)) for fit in fits.values()):
        common = "squared error" if loss is GAUSSIAN else f"{loss.name.capitalize()} deviance"
        note += f" Every model's GCV is that of its {common}."
    if np.isnan(gcv).any():
        note += " GCV is blank where edf nears the number of rows."
    return [doc.Column("gcv", "GCV", gcv)], note


def main_table(
    fits: dict[str, Fitted],
    scores: Scores,
    *,
    scorer: Scorer,
    metric: str,
    tested: dict[str, Floats],
    marks: dict[str, str],
    level: float,
) -> doc.Table:
    """Each model's `metric`. `tested` has the test set's metrics, and `marks` a note by model."""
    difference, half = _differences(scores, metric, level)
    gcv, gcv_note = ([], "") if scorer.by_fit else _gcv_column(fits, scorer)
    columns = [
        doc.Column("model", "", list(fits), "text"),
        doc.Column("edf", "edf", [fit.edf for fit in fits.values()], "df"),
        *gcv,
        doc.Column(metric, LABELS[metric], scores.mean(metric)),
        doc.Column(f"{metric}_se", "SE", scores.standard_error(metric)),
        doc.Column("difference", "Vs. best", difference),
        doc.Column("lower", "Lower", difference - half),
        doc.Column("upper", "Upper", difference + half),
    ]
    if tested:
        columns.append(doc.Column(f"test_{metric}", "Test", tested[metric]))
    notes = [scores.remark(at, marks.get(name, "")) for at, name in enumerate(fits)]
    if any(notes):
        columns.append(doc.Column("note", "Note", notes, "text"))
    note = (
        f"Vs. best is the paired difference in {in_prose(metric)}; its {100 * level:g}% limits "
        f"allow for the overlap of the folds.{gcv_note}"
    )
    return doc.Table("comparison", f"Held-out {in_prose(metric)}", tuple(columns), note)


def other_metrics(
    fits: dict[str, Fitted], scores: Scores, metric: str, tested: dict[str, Floats]
) -> doc.Table:
    """The table of every metric but the one that ranks the models."""
    others = [name for name in scores.by_fold if name != metric]
    columns = (
        doc.Column("model", "", list(fits), "text"),
        *(doc.Column(name, LABELS[name], scores.mean(name)) for name in others),
        *(doc.Column(f"test_{n}", f"Test {in_prose(n)}", tested[n]) for n in others if tested),
    )
    return doc.Table("metrics", "Other measures", columns, definition(scores))


def tables_on_test(
    fits: dict[str, Fitted],
    found: dict[str, dict[str, Estimate]],
    *,
    rows: NewRows,
    metric: str,
    level: float,
) -> list[doc.Table]:
    """The models on a test set alone, from the best by `metric`. `found` is by model and metric."""
    losses = np.nan_to_num([sign(metric) * found[name][metric].value for name in fits], nan=np.inf)
    names = [list(fits)[at] for at in np.argsort(losses, kind="stable")]
    own, clusters = [found[name][metric] for name in names], rows.clusters
    gaps = [each.minus(own[0]) for each in own]
    difference = np.array([each.value for each in gaps])
    units = len(rows.rows) if clusters is None else clusters.max() + 1
    errors = [math.nan, *(each.std_error(clusters) for each in gaps[1:])]
    half = stdtrit(units - 1, (1 + level) / 2) * np.array(errors)
    model = doc.Column("model", "", names, "text")
    columns = (
        model,
        doc.Column("edf", "edf", [fits[name].edf for name in names], "df"),
        doc.Column(f"test_{metric}", LABELS[metric], [each.value for each in own]),
        doc.Column(f"test_{metric}_se", "SE", [each.std_error(clusters) for each in own]),
        doc.Column("difference", "Vs. best", difference),
        doc.Column("lower", "Lower", difference - half),
        doc.Column("upper", "Upper", difference + half),
    )
    note = (
        f"Vs. best is the paired difference in {in_prose(metric)}, with {100 * level:g}% limits. "
        "They allow for the choice of the test rows, but not of the training rows."
    )
    tables = [doc.Table("comparison", f"Test {in_prose(metric)}, from the best", columns, note)]
    metrics = list(found[names[0]])
    others = [
        doc.Column(f"test_{each}", LABELS[each], [found[name][each].value for name in names])
        for each in metrics
        if each != metric
    ]
    if others:
        note = " ".join(DEFINITIONS[each] for each in metrics if each in DEFINITIONS)
        tables.append(doc.Table("metrics", "Other measures", (model, *others), note))
    return tables


def methods(
    fits: dict[str, Fitted],
    searches: dict[str, str],
    *,
    metric: str,
    folds: Folds | None,
    test: NewRows | None,
    level: float,
) -> tuple[str, ...]:
    """The comparison's paragraphs for a paper: how it was done, and then each model.

    `searches` describes the search behind each tuned or stepwise model.
    """
    first = next(iter(fits.values()))
    response = named(first.design.response_label or "")
    subject = f"{capitalised(in_words(len(fits)))} models of {response} (@models) were compared"
    limits = f"Paired differences from the best model have {100 * level:g}% confidence intervals"
    if len(fits) == 1:
        subject, limits = f"A model of {response} (@models) was judged", ""
    if folds is None:
        assert test is not None
        design = sentences(
            f"{subject} by {in_prose(metric)} on a test set of {test.description}.",
            f"{limits}." if limits else "",
        )
    else:
        overlap = "allow for the overlap of the folds (Nadeau and Bengio 2003)"
        design = sentences(
            f"{subject} by held-out {in_prose(metric)}, on {first.nobs:,} observations, using "
            f"{folds.description} (Stone 1974).",
            "All preprocessing and fitting were repeated within each fold.",
            f"{limits} that {overlap}." if limits else "",
            f"The final fits were scored on a test set of {test.description}." if test else "",
        )
    outcome = summary_of(first).response_in_words() if first.family.is_categorical else ""
    models = [sentences(_model(name, fit), searches.get(name, "")) for name, fit in fits.items()]
    return sentences(design, outcome, software()), *models


def _model(name: str, fit: Fitted) -> str:
    summary = summary_of(fit)
    return sentences(f"Model “{name}”.", summary.methods(), summary.smoothness_in_words())


def findings(table: doc.Table, metric: str) -> str:
    """What the main table shows, in a few sentences."""
    frame = table.frame().set_index("model")
    column = metric if metric in frame else f"test_{metric}"
    best = (sign(metric) * frame[column]).idxmin()
    value, error = format_estimates([frame[column][best]], [frame[f"{column}_se"][best]], Style(3))
    measure = f"{'held-out' if column == metric else 'test'} {in_prose(metric)}"
    lead = f"The model “{best}” had the best {measure}, {value}"
    if len(frame) == 1:
        lead = f"The {measure} was {value}"
    others = frame.dropna(subset="lower")
    is_worse = others["lower"] * others["upper"] > 0
    worse = listed(f"“{name}”" for name in others.index[is_worse])
    close = listed(f"“{name}”" for name in others.index[~is_worse])
    return sentences(
        f"{lead} (standard error {error}; @comparison and @errors).",
        f"It did better than {worse}: the limits of the difference excluded zero." if worse else "",
        f"The intervals for its differences from {close} included zero." if close else "",
    )


def for_paper(tables: Sequence[doc.Table], level: float) -> tuple[doc.Table, ...]:
    """The tables as a journal has them: the main one with each difference beside its limits."""
    main, *others = tables
    numbers = main.frame()[["difference", "lower", "upper"]].to_numpy(float).tolist()
    estimates = [
        doc.Estimate(gap, low, high, words="Best" if gap == 0 and math.isnan(low) else "")
        for gap, low, high in numbers
    ]
    gaps = doc.Column(
        "difference", "Vs. best", estimates, "interval", limits=f"{100 * level:g}% CI"
    )
    columns = [
        gaps if each.name == "difference" else each
        for each in main.columns
        if each.name not in ("lower", "upper")
    ]
    gcv = "GCV, generalised cross-validation score; " if "gcv" in main.frame() else ""
    note = (
        f"{main.note} CI, confidence interval; edf, effective degrees of freedom; {gcv}SE, "
        "standard error."
    )
    main = replace(main, columns=tuple(columns), note=note, data=main.frame())
    return tuple(
        replace(each, columns=(replace(each.columns[0], label="Model"), *each.columns[1:]))
        for each in (main, *others)
    )


def models_table(fits: dict[str, Fitted]) -> doc.Table:
    """What each model is."""
    columns = (
        doc.Column("model", "Model", list(fits), "text"),
        doc.Column("method", "Method", [summary_of(fit).title for fit in fits.values()], "text"),
        doc.Column("formula", "Formula", [fit.design.formula for fit in fits.values()], "text"),
    )
    return doc.Table("models", "The models", columns)


def optimism_notes(searched: dict[str, Tuned], folds: Folds, nested: bool) -> list[str]:
    """Whether the errors of the `searched` models allow for their having been chosen."""
    if not searched:
        return []
    names = ", ".join(map(repr, searched))
    if nested:
        return [f"Nested: the search was repeated inside each fold for {names}."]
    same = all(each.scores.folds == folds for each in searched.values())
    return [
        f"Optimistic: the same {'folds' if same else 'rows'} chose the settings of "
        f"{names}, so the resampled error is too low. A test set is free of this, "
        "and so is nested=True, which repeats each search inside each fold."
    ]
