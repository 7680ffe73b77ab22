"""Compare models on the same folds, and on a test set."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nlreg.data.table import missing_rows
from nlreg.errors import DataError, NlregError, check_flag, check_number, warn
from nlreg.formula.sample import Sample
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.model import Model, Result
from nlreg.models.base.response import read_response
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.report import Report
from nlreg.selection.comparable import Entrant, check_comparable, scorer_for, why_no_log_score
from nlreg.selection.comparison_report import main_table, optimism_notes, other_metrics
from nlreg.selection.metrics import Scorer, in_classes
from nlreg.selection.nesting import nested_batches
from nlreg.selection.scores import Scores
from nlreg.selection.search import validation_for
from nlreg.selection.tasks import Batch
from nlreg.selection.tuning import Tuned, with_search
from nlreg.selection.tuning_report import caution, remarks
from nlreg.selection.validation import Validation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report):
    """A report on the models `names`, whose resampled `scores` were ranked by `metric`."""

    names: tuple[str, ...]
    scores: Scores
    metric: str

    @property
    def fold_results(self) -> pd.DataFrame:
        """The metric in each fold, with a column for each model.

        >>> nl.compare([nl.lm("mpg ~ weight", nl.datasets.load("auto"))]).fold_results.shape
        (10, 1)
        """
        frame = pd.DataFrame(self.scores.by_fold[self.metric].T, columns=self.names, copy=True)
        return frame.rename_axis("fold")

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Each model's resampled error with one standard error, and any test error.

        >>> figure = nl.compare([nl.lm("mpg ~ weight", nl.datasets.load("auto"))]).plot()
        """
        from nlreg.plots.selection import plot_comparison

        return plot_comparison(self.table, metric=self.metric, ax=ax)


@single_blas()
def compare(
    models: Any,
    folds: Any = None,
    test: Any = None,
    *,
    metric: str | None = None,
    nested: bool = False,
    level: float = 0.95,
    n_jobs: int | None = None,
) -> Comparison:
    """Cross-validate fitted or tuned models of one response on the same folds.

    `models` is a dict from name to model, or a list. `folds`, `metric` and `n_jobs` are as in
    `tune`; the default folds are the first tuned model's. `test` holds further rows to score.
    A tuned model's `best` counts as the tuned model.
    With `nested`, a tuned model's whole search is repeated inside each fold, so that its error is
    free of the optimism of having been chosen. Each model's difference from the best has an
    interval at `level` that allows for the overlap of the folds (Nadeau and Bengio 2003).

    >>> auto = nl.datasets.load("auto")
    >>> line, curve = nl.lm("mpg ~ horsepower", auto), nl.gam("mpg ~ s(horsepower)", auto)
    >>> table = nl.compare({"line": line, "curve": curve}).table
    >>> bool(table["lower"][0] > 0), float(table["difference"][1])
    (True, 0.0)
    """
    given, nested = _named(models), check_flag("nested", nested)
    check_number("level", level, above=0, below=1)
    fits = {name: each.fit for name, each in given.items()}
    tuned = {name: each for name, each in given.items() if isinstance(each, Tuned)}
    searched = {name: each for name, each in tuned.items() if each.scores.finished.sum() > 1}
    check_comparable({repr(name): fit.sample for name, fit in fits.items()})
    first = next(iter(fits.values()))
    entrants = [Entrant(type(fit), fit.family) for fit in fits.values()]
    scorer = scorer_for(first.sample, entrants, metric)
    metric = scorer.metric(metric)
    tested, test_note = ({}, "") if test is None else scores_on_test(fits, scorer, test)

    if tuned and folds is None:
        validation = Validation(len(fits), next(iter(tuned.values())).scores.folds, scorer)
    else:
        # The model with the most variables can best tell duplicate rows from chance ties.
        widest = max(fits.values(), key=lambda fit: len(fit.sample.table.columns))
        validation = validation_for(
            widest.call, widest.sample, scorer, folds=folds, count=len(fits)
        )
    batches = []
    for number, (name, fit) in enumerate(fits.items()):
        if nested and name in searched:
            batches += nested_batches(searched[name], number, validation, n_jobs)
        elif not (name in tuned and _reuse(tuned[name], number, validation)):
            batches.append(Batch(type(fit), fit.sample, {number: fit.call}))
    validation.run(batches, n_jobs)
    scores = validation.scores()
    problems = [f"{name!r} failed. {e}" for name, e in zip(fits, scores.errors, strict=True) if e]
    if len(problems) == len(fits):
        raise NlregError(f"No model could be fitted in every fold. {problems[0]}")
    for message in (*problems, *caution(scores)):
        warn(message)

    marks = dict.fromkeys(searched, "nested" if nested else "optimistic")
    head = (
        doc.Field("Response", first.design.response_label),
        doc.Field(
            "Rows", f"{first.nobs:,}, weighted" if first.sample.weighted else f"{first.nobs:,}"
        ),
        doc.Field("Resampling", scores.folds.description),
        *([doc.Field("Test set", test_note)] if tested else []),
    )
    notes = [*problems, *optimism_notes(searched, scores.folds, nested), *remarks(scores)]
    if scorer.by_fit and scorer.metrics[0] == "rmse":
        notes.append(f"{why_no_log_score(entrants, scorer.y)} Only the means are judged.")
    tables = [
        main_table(
            fits, scores, scorer=scorer, metric=metric, tested=tested, marks=marks, level=level
        )
    ]
    if len(scorer.metrics) > 1:
        tables.append(other_metrics(fits, scores, metric, tested))
    parts: tuple[doc.Part, ...] = (doc.Fields(head), *tables, *map(doc.Note, notes))
    return Comparison(
        "Comparison of models", parts, names=tuple(fits), scores=scores, metric=metric
    )


def _named(models: Any) -> dict[str, Model | Tuned]:
    if isinstance(models, list | tuple):
        models = {f"({number})": model for number, model in enumerate(models, 1)}
    if not isinstance(models, Mapping) or not models:
        raise NlregError("compare() takes a dict or a list of models, as in {'a': m1, 'b': m2}.")
    for name, model in models.items():
        if not isinstance(model, Result):
            raise NlregError(f"{name!r} is a {type(model).__name__}, not a fitted or tuned model.")
    return {str(name): with_search(model) for name, model in models.items()}


def _reuse(tuned: Tuned, number: int, validation: Validation) -> bool:
    """Copy the scores that a search already has for these folds, if it has them."""
    scores, metrics = tuned.scores, validation.scorer.metrics
    if (
        scores.folds != validation.folds
        or scores.pooled
        or scores.cautions
        or not set(metrics) <= set(scores.by_fold)
    ):
        return False
    validation.values[number] = np.column_stack([scores.by_fold[m][tuned.chosen] for m in metrics])
    validation.done[number], validation.converged[number] = True, scores.converged[tuned.chosen]
    return True


def scores_on_test(
    fits: dict[str, Fitted], scorer: Scorer, test: Any
) -> tuple[dict[str, Floats], str]:
    """Each metric of each model, on the test rows that all can predict; and those rows in words."""
    first = next(iter(fits.values()))
    tables = [fit.design.read(test)[0] for fit in fits.values()]
    pairs = list(zip(fits.values(), tables, strict=True))
    means = [fit.mean(fit.design.scope(table)) for fit, table in pairs]
    y, weights = first.design.response(test), first.call.new_weights(test)
    usable = np.ones(len(y), bool) if weights is None else weights > 0
    for missing in map(missing_rows, (y, *means)):
        if missing is not None:
            usable &= ~missing
    if not usable.any():
        raise DataError("The test set has no row that is complete for every model.")
    y = in_classes(y[usable], scorer.family)
    kept = np.ones(len(y)) if weights is None else weights[usable]
    samples = [replace(f.sample, table=table.take(usable), y=y, weights=kept) for f, table in pairs]
    response = read_response(samples[0], scorer.family)
    scorer = replace(scorer, y=response.y, weights=response.weights).with_variance_of(slice(None))
    values = np.array(
        [
            _scores_on(rows, fit, mean[usable], scorer)
            for rows, fit, mean in zip(samples, fits.values(), means, strict=True)
        ]
    )
    words = f"{usable.sum():,} rows"
    if first.sample.weighted:
        words += ", unweighted" if weights is None else ", weighted"
    if not usable.all():
        words += f" ({np.count_nonzero(~usable):,} left out)"
    scores = dict(zip(scorer.metrics, values.T, strict=True))
    entrants = [Entrant(type(fit), fit.family) for fit in fits.values()]
    if "log_score" in scores and (obstacle := why_no_log_score(entrants, scorer.y)):
        warn(f"In the test set: {obstacle}")
        scores["log_score"][:] = np.nan
    return scores, words


def _scores_on(rows: Sample, fit: Fitted, mean: Floats, scorer: Scorer) -> list[float]:
    if not scorer.by_fit:
        return scorer(mean)
    return scorer.of_fit(fit, read_response(rows, fit.family), mean, rows.scope)[0]
