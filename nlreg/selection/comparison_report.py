"""The tables and notes of a comparison."""

import math

import numpy as np
from scipy.special import stdtrit

from nlreg.families import GAUSSIAN, Family
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.selection.metrics import (
    LABELS,
    Scorer,
    in_prose,
    sign,
)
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
