"""The summary of a search: its table of candidates, its notes and its methods sentence."""

import numpy as np

from nlreg.errors import counted
from nlreg.models.base.scoring.metrics import AMONG_ROWS, DEFINITIONS, LABELS, in_prose, sign
from nlreg.report import document as doc
from nlreg.report.rounding import format_number
from nlreg.selection.grid import Grid, shown
from nlreg.selection.scores import Scores

_CANDIDATES_SHOWN = 15


def parts(grid: Grid, scores: Scores, *, chosen: int, metric: str, rule: str) -> list[doc.Part]:
    """How the candidates were judged, a table of them, and what went wrong."""
    fields = [doc.Field("Resampling", scores.folds.description)]
    if grid.names:
        fields.append(
            doc.Field("Chosen", f"{grid.describe(chosen)}: {_reason(scores, metric, rule)}")
        )
    notes = [*failures(grid, scores), *remarks(scores)]
    if unconverged := int(np.sum(scores.finished & ~scores.converged)):
        notes.append(
            f"{_how_many(unconverged, scores)} did not converge in every fold. Such a fit is "
            "scored at its last iteration, and may be chosen."
        )
    if scores.finished.sum() > 1:
        notes.append(
            f"The chosen {in_prose(metric)} is optimistic, as the same folds chose it. "
            "compare(..., nested=True) allows for that."
        )
    return [doc.Fields(tuple(fields)), _table(grid, scores, chosen, metric), *map(doc.Note, notes)]


def _reason(scores: Scores, metric: str, rule: str) -> str:
    best = f"the {'least' if sign(metric) > 0 else 'greatest'} {in_prose(metric)}"
    if rule == "one_se":
        best = f"the simplest within one standard error of {best}"
    count = int(scores.finished.sum())
    return f"{best} of {count:,} {'candidates' if count > 1 else 'candidate'}"


def _how_many(count: int, scores: Scores) -> str:
    total = len(scores.errors)
    return "The model" if total == 1 else f"{count:,} of the {total:,} candidates"


def _table(grid: Grid, scores: Scores, chosen: int, metric: str) -> doc.Table:
    """In the grid's order if it fits on a page, and otherwise the chosen and then the best."""
    order, title = np.arange(len(grid.candidates)), "Candidates" if grid.names else "Held-out error"
    if len(order) > _CANDIDATES_SHOWN:
        order = np.lexsort((sign(metric) * scores.mean(metric), order != chosen))
        title += ", from the best"
    columns = [
        doc.Column(name, name, [shown(grid.candidates[each][name]) for each in order], "text")
        for name in grid.names
    ]
    for name in (metric, *(other for other in scores.by_fold if other != metric)):
        columns.append(doc.Column(name, LABELS[name], scores.mean(name)[order]))
        if name == metric:
            columns.append(
                doc.Column(f"{name}_se", "Std. error", scores.standard_error(name)[order])
            )
    if grid.names:
        marks = [scores.remark(each, "chosen" if each == chosen else "") for each in order.tolist()]
        columns.append(doc.Column("note", "Note", marks, "text"))
    return doc.Table("tuning", title, tuple(columns), definition(scores), _CANDIDATES_SHOWN)


def definition(scores: Scores) -> str:
    """The line under a table of resampled metrics."""
    note = "Over all held-out rows together." if scores.pooled else "Means over the folds."
    for name in scores.by_fold:
        if name in DEFINITIONS:
            note += f" {DEFINITIONS[name]}"
        if scores.pooled and name in AMONG_ROWS:
            note += f" {LABELS[name]} needs larger folds."
    has_auc = "auc" in scores.by_fold and not scores.pooled
    if has_auc and (count := int(np.isnan(scores.by_fold["auc"]).all(axis=0).sum())):
        note += f" AUC leaves out {counted(count, 'fold')} with held-out rows of one class."
    return note


def failures(grid: Grid, scores: Scores) -> list[str]:
    """A sentence on the candidates that failed, if any did."""
    failed = [candidate for candidate, error in enumerate(scores.errors) if error]
    if not failed:
        return []
    return [
        f"{_how_many(len(failed), scores)} failed; results has each one's message. With "
        f"{grid.describe(failed[0])}: {scores.errors[failed[0]]}"
    ]


def edges(grid: Grid, scores: Scores, metric: str, names: tuple[str, ...]) -> list[str]:
    """A sentence on the settings of which the best value is the least or greatest tried."""
    if not names:
        return []
    best = grid.candidates[int(np.nanargmin(sign(metric) * scores.mean(metric)))]
    values = " and ".join(f"{name} = {shown(best[name])}" for name in names)
    return [
        f"The best {in_prose(metric)} is at the edge of the grid, with {values}. A wider grid may "
        "do better."
    ]


def caution(scores: Scores) -> list[str]:
    """One warning on the held-out rows that were predicted by a stand-in, if any were."""
    if len(scores.cautions) > 1:
        return [f"{scores.cautions[0]} The summary lists other such rows."]
    return list(scores.cautions)


def remarks(scores: Scores) -> list[str]:
    """What the folds had to work around, and what their fits warned of."""
    return [*scores.cautions, *(f"In a fold: {note}" for note in scores.notes)]


def methods(grid: Grid, scores: Scores, *, chosen: int, metric: str, rule: str) -> str:
    """The search in a sentence or two, for a paper."""
    error = f"{in_prose(metric)} was {format_number(scores.mean(metric)[chosen])}"
    if not grid.names:
        return f"By {scores.folds.description}, the held-out {error}."
    return (
        f"The settings ({grid.describe(chosen)}) were chosen by {scores.folds.description}, as "
        f"giving {_reason(scores, metric, rule)}; their held-out {error}."
    )
