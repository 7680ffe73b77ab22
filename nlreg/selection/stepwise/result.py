"""stepwise(), and what it returns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from nlreg.errors import counted, first_few, warn
from nlreg.models.base.call import Call
from nlreg.models.base.model import model_of, summary_of
from nlreg.models.base.scoring.metrics import in_prose
from nlreg.numerics.threads import single_blas
from nlreg.records import record, require
from nlreg.report import document as doc
from nlreg.report.labels import Given, Labels, named
from nlreg.report.prose import listed, sentences
from nlreg.report.report import Report
from nlreg.selection.choice import Choice, with_folds
from nlreg.selection.grid import read_call
from nlreg.selection.resampling import Folds
from nlreg.selection.stepwise.path import Path, path_of
from nlreg.selection.stepwise.search import Selection, StepwiseOptions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DIRECTIONS = {
    "forward": "forward selection",
    "backward": "backward elimination",
    "both": "stepwise selection in both directions",
}
_OWN_ARGUMENTS = ("direction", "criterion", "keep", "start", "steps", "folds", "metric", "n_jobs")


@record("stepwise")
class Stepwise(Choice):
    """A finished stepwise search. `best` is the model that it ended at.

    `selected` and `left_out` are the labels of the formula's terms. Other attributes and methods,
    such as `predict`, `coef`, `score` and `plot`, are those of `best`.
    """

    call: Call  # with every term
    options: StepwiseOptions
    folds: Folds | None
    visited: Path
    selected: tuple[str, ...]
    left_out: tuple[str, ...]
    kept: tuple[str, ...]
    notes: tuple[str, ...]
    resampling: str = ""

    def validate(self) -> None:
        require(type(self.call.options) is self.fit.options_type, "the options are another model's")
        if self.folds is not None:
            require(self.folds.n == self.fit.sample.n, "the folds are not those of the rows")

    def __repr__(self) -> str:
        return f"<stepwise {self.fit.name}: {self.best.formula}>"

    @property
    def path(self) -> pd.DataFrame:
        """A row for the start and for each step: its `action`, `term`, criterion and `formula`.

        >>> found = nl.stepwise(nl.lm, "mpg ~ . - name", nl.datasets.load("auto"))
        >>> found.path[["action", "term", "bic"]].round(1)
          action    term     bic
        0  start          2734.3
        1    add  weight  2277.9
        2    add    year  2099.0
        3    add  origin  2085.5
        """
        return self.visited.table().frame().assign(formula=self.visited.formulas)

    @property
    def _method(self) -> str:
        criterion = self.options.criterion
        if criterion == "CV":
            criterion = f"held-out {in_prose(self.visited.measure)} in {self.resampling}"
        return f"{_DIRECTIONS[self.options.direction]}, by {criterion}"

    def summary(self, *, labels: Given = None) -> Report:
        """The path, and then the summary of the chosen model.

        >>> report = nl.stepwise(nl.lm, "mpg ~ . - name", nl.datasets.load("auto")).summary()
        >>> list(report.tables)[:2]
        ['path', 'coefficients']
        """
        model, name = self.best.summary(labels=labels), self.fit.labelled(labels).labels.name
        total = len(self.selected) + len(self.left_out)
        fields = [
            doc.Field("Method", self._method),
            doc.Field("Selected", f"{len(self.selected):,} of {counted(total, 'term')}"),
        ]
        for title, terms in {"Always in": self.kept, "Left out": self.left_out}.items():
            if terms:
                fields.append(doc.Field(title, first_few(list(map(name, terms)), 15)))
        caveat = (
            "The same rows chose the terms and fitted them, so p-values after selection are too "
            "small, intervals too narrow, and measures of fit too good. For a fair error, use "
            "compare(), which selects again in each fold, or score() on a test set."
        )
        parts = (
            doc.Fields(tuple(fields)),
            self.visited.table(),
            *map(doc.Note, (caveat, *self.notes)),
            doc.Heading("The chosen model"),
            *model.parts,
        )
        return Report(f"{model.title}, with selected terms", parts, style=model.style)

    def journal_table(self, **arguments: Any) -> Report:
        """The chosen model's table, with a footnote on the selection.

        >>> found = nl.stepwise(nl.lm, "mpg ~ weight + year", nl.datasets.load("auto"))
        >>> "selection" in str(found.journal_table())
        True
        """
        report = self.best.journal_table(**arguments)
        caveat = f"The terms were chosen by {self._method}; p-values after selection are too small."
        parts = [
            replace(part, note=sentences(part.note, caveat))
            if isinstance(part, doc.Table)
            else part
            for part in report.parts
        ]
        return replace(report, parts=tuple(parts))

    def plot_path(self, *, labels: Given = None, ax: "Axes | None" = None) -> "Figure":
        """The criterion after each step.

        >>> figure = nl.stepwise(nl.lm, "mpg ~ . - name", nl.datasets.load("auto")).plot_path()
        """
        from nlreg.plots.selection import plot_path

        name, visited = self.fit.labelled(labels).labels.name, self.visited
        signs = {"start": "Start", "add": "+ ", "drop": "− "}
        steps = [signs[a] + name(t) for a, t in zip(visited.actions, visited.terms, strict=True)]
        return plot_path(steps, self.path, visited.measure, ax)

    def in_words(self) -> str:
        """The search, for a paper.

        >>> "BIC" in nl.stepwise(nl.lm, "mpg ~ weight", nl.datasets.load("auto")).in_words()
        True
        """
        terms = (*self.selected, *self.left_out)
        return sentences(
            f"The terms were chosen by {self._method}, from {listed(map(named, terms), 20)}.",
            f"The search always kept {listed(map(named, self.kept), 20)}." if self.kept else "",
            "Tests and intervals do not allow for this selection, so p-values are too small.",
        )

    def sections(self, labels: Given | Labels = None) -> Report:
        """Methods and Results for the search and the chosen model, which `report` writes.

        >>> nl.stepwise(nl.lm, "mpg ~ weight + year", nl.datasets.load("auto")).report("fit.html")
        """
        from nlreg.models.base.presentation import fit_sections

        fit, terms = self.fit.labelled(labels), (*self.selected, *self.left_out)
        found = (
            f"The selection kept {len(self.selected):,} of {counted(len(terms), 'term')} (@path)."
        )
        table = replace(self.visited.table(), title="Steps of the selection")
        return fit_sections(
            summary_of(fit), self.in_words(), [doc.Note(found), (table, "", "path")]
        )


@single_blas()
def stepwise(
    fitter: Any,
    formula: str | Sequence[str],
    data: Any,
    direction: str = "forward",
    criterion: str = "BIC",
    *,
    keep: Any = None,
    start: Any = None,
    steps: int | None = None,
    folds: Any = None,
    metric: str | None = None,
    n_jobs: int | None = None,
    **fixed: Any,
) -> Stepwise:
    """Select among the terms of `formula`, adding or dropping one at a time, as R's step does.

    - `direction`: "forward" starts with no terms and adds them. "backward" starts with all and
      drops them. "both" starts with all, and may do either.
    - `criterion`: "AIC" or "BIC" for `lm`, `glm` and `gam`; "CV" for any `fitter`, with `folds`,
      `metric` and `n_jobs` as in `tune`.
    - `keep`: terms that stay in, as a list or a formula. `start`: the terms to start with.
    - `steps`: the most steps to take.
    - Other arguments go to `fitter`.

    An interaction is in the model only with its margins. Every model is fitted to the rows that
    are complete for the whole formula.

    >>> auto = nl.datasets.load("auto")
    >>> found = nl.stepwise(nl.lm, "mpg ~ . - name", auto, direction="forward", criterion="BIC")
    >>> found.formula
    'mpg ~ weight + year + origin'
    """
    options = StepwiseOptions(direction, criterion, keep, start, steps, metric)
    kind, call, _ = read_call(fitter, formula, data, fixed, _OWN_ARGUMENTS)
    selection = Selection(kind, call, options)
    judge, candidates = selection.judge(folds, n_jobs), selection.candidates
    path = selection.run(judge)
    chosen, labels, sample = path[-1].terms, candidates.labels, candidates.sample
    best, notes = candidates.fit(chosen), list(judge.cautions)
    if failed := list(selection.passed_over):
        notes.append(
            f"The search passed over {counted(len(failed), 'move')} whose model could not be "
            f"judged, such as to {failed[0]}. {selection.passed_over[failed[0]]}"
        )
    for message in notes:
        warn(message)
    if incomplete := candidates.counts["n_missing"]:
        notes.append(
            f"Every model leaves out the {counted(incomplete, 'row')} with a missing value in any "
            "candidate term, so that all are judged on the same rows."
        )
    used = judge.folds
    return Stepwise(
        best=model_of(best if used is None else with_folds(best, used)),
        call=candidates.call,
        options=options,
        folds=None if used is None else used.onto(sample.rows, len(sample.labels.index)),
        visited=path_of(path, candidates, judge.name),
        selected=tuple(labels[term] for term in chosen),
        left_out=tuple(label for term, label in enumerate(labels) if term not in chosen),
        kept=tuple(labels[term] for term in selection.kept),
        notes=tuple(notes),
        resampling="" if used is None else used.description,
    )
