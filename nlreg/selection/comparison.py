"""Compare models on the same folds, on a test set, or on both."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from nlreg.errors import DataError, NlregError, check_flag, check_number, warn
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.model import Model, Result
from nlreg.models.base.scoring.classes import Classified
from nlreg.models.base.scoring.entrants import Entrant, why_no_log_score
from nlreg.models.base.scoring.estimates import estimates
from nlreg.models.base.scoring.metrics import Scorer, in_prose
from nlreg.models.base.scoring.new_rows import NewRows, read_new_rows
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats
from nlreg.report import document as doc
from nlreg.report.labels import Given, Labels
from nlreg.selection import comparison_report as words
from nlreg.selection.choice import Choice, with_search
from nlreg.selection.comparable import check_comparable, scorer_for
from nlreg.selection.comparison_folds import cross_validated, tuned_with_a_choice
from nlreg.selection.comparison_result import Comparison as Comparison
from nlreg.selection.comparison_result import HeldOut
from nlreg.selection.scores import Scores
from nlreg.selection.stepwise.result import Stepwise
from nlreg.selection.tuning_report import caution, remarks
from nlreg.selection.validation import Validation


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
    labels: Given = None,
) -> Comparison:
    """Cross-validate models of one response on the same folds, and score them on a test set.

    - `models`: a dict from name to model, or a list. The `best` of a tuned or stepwise result
      counts as that result. A stepwise result selects its terms again in each fold.
    - `folds`, `metric`, `n_jobs`: as in `tune`. The default folds are the first tuned model's.
    - `test`: further rows to score. With `folds=False` nothing is refitted, and the models are
      ranked on these rows alone. So they are, by default, if they do not share their training rows.
    - `nested`: repeat a tuned model's whole search inside each fold, so that its error is free of
      the optimism of having been chosen.
    - `level`: that of the interval for each model's difference from the best. It allows for the
      overlap of the folds (Nadeau and Bengio 2003).

    >>> auto = nl.datasets.load("auto")
    >>> line, curve = nl.lm("mpg ~ horsepower", auto), nl.gam("mpg ~ s(horsepower)", auto)
    >>> table = nl.compare({"line": line, "curve": curve}).table
    >>> bool(table["lower"][0] > 0), float(table["difference"][1])
    (True, 0.0)
    """
    given, nested = _named(models), check_flag("nested", nested)
    level = check_number("level", level, above=0, below=1)
    fits = {name: each.fit.labelled(labels) for name, each in given.items()}
    searches = {name: each.in_words() for name, each in given.items() if isinstance(each, Choice)}
    if isinstance(folds, int | np.bool_) and not folds:
        if test is None:
            raise NlregError("With folds=False the models are judged on a test set. Give test=.")
        if nested:
            raise NlregError("nested=True repeats a search in each fold, so it needs folds.")
        return _on_test(fits, searches, test, metric=metric, level=level)
    try:
        check_comparable({repr(name): fit.sample for name, fit in fits.items()})
    except NlregError:
        if test is None or folds is not None or nested:
            raise
        why = (
            "The models were not cross-validated, as that needs them all to hold the same "
            "training rows and weights."
        )
        return _on_test(fits, searches, test, metric=metric, level=level, notes=[why])
    return _on_folds(
        given,
        fits,
        searches,
        folds=folds,
        test=test,
        metric=metric,
        nested=nested,
        level=level,
        n_jobs=n_jobs,
    )


def _on_folds(
    given: dict[str, Model | Choice],
    fits: dict[str, Fitted],
    searches: dict[str, str],
    *,
    folds: Any,
    test: Any,
    metric: str | None,
    nested: bool,
    level: float,
    n_jobs: int | None,
) -> Comparison:
    """Rank the models by cross-validation. `searches` says how any of them was chosen."""
    first = next(iter(fits.values()))
    entrants = [Entrant(type(fit), fit.family) for fit in fits.values()]
    scorer = scorer_for(first.sample, entrants, metric)
    metric = scorer.metric(metric)
    rows = None if test is None else read_new_rows(list(fits.values()), test)
    tested = {} if rows is None else _test_scores(rows, rows.scorer_like(scorer))
    validation = cross_validated(given, scorer, folds, nested, n_jobs)
    scores = validation.scores()
    problems = [f"{name!r} failed. {e}" for name, e in zip(fits, scores.errors, strict=True) if e]
    if len(problems) == len(fits):
        raise NlregError(f"No model could be fitted in every fold. {problems[0]}")
    for message in (*problems, *caution(scores)):
        warn(message)

    searched = tuned_with_a_choice(given)
    selected = [name for name, each in given.items() if isinstance(each, Stepwise)]
    marks = dict.fromkeys(searched, "nested" if nested else "optimistic")
    marks |= dict.fromkeys(selected, "nested")
    weighted = ", weighted" if first.sample.weighted else ""
    head = (
        doc.Field("Rows", f"{first.nobs:,}{weighted}"),
        doc.Field("Resampling", scores.folds.description),
        *([doc.Field("Test set", rows.description)] if rows else []),
    )
    notes = [*problems, *words.optimism_notes(searched, scores.folds, nested)]
    if selected:
        notes.append(
            f"Terms were selected again in each fold for {', '.join(map(repr, selected))}."
        )
    notes += [*remarks(scores), *_means_only(entrants, scorer)]
    tables = [
        words.main_table(
            fits, scores, scorer=scorer, metric=metric, tested=tested, marks=marks, level=level
        )
    ]
    if len(scorer.metrics) > 1:
        tables.append(words.other_metrics(fits, scores, metric, tested))
    held_out = {}
    if scorer.is_for_classes and rows:
        held_out["test"] = _test_predictions(fits, rows, rows.scorer_like(scorer))
    if scorer.is_for_classes:
        held_out["folds"] = _fold_predictions(fits, validation)
    methods = words.methods(
        fits, searches, metric=metric, folds=scores.folds, test=rows, level=level
    )
    return _comparison(
        fits,
        head,
        tables,
        notes,
        scores=scores,
        metric=metric,
        held_out=held_out,
        methods=methods,
        level=level,
    )


def _on_test(
    fits: dict[str, Fitted],
    searches: dict[str, str],
    test: Any,
    *,
    metric: str | None,
    level: float,
    notes: Sequence[str] = (),
) -> Comparison:
    """Rank the models by their scores on the test set, with no refit."""
    rows = read_new_rows(list(fits.values()), test)
    scorer = rows.scorer(metric)
    metric = scorer.metric(metric)
    pairs = zip(fits, rows.models, strict=True)
    found = {name: estimates(model, scorer, rows.clusters) for name, model in pairs}
    if all(np.isnan(each[metric].value) for each in found.values()):
        raise DataError(
            f"The test set gives no {in_prose(metric)}, as its response does not vary enough: it "
            "may have one class, one value or no event. Use another metric, or more rows."
        )
    head = [doc.Field("Test set", rows.description)]
    tables = words.tables_on_test(fits, found, rows=rows, metric=metric, level=level)
    notes = [*notes, *_means_only(rows.entrants, scorer)]
    held_out = {"test": _test_predictions(fits, rows, scorer)} if scorer.is_for_classes else {}
    methods = words.methods(fits, searches, metric=metric, folds=None, test=rows, level=level)
    return _comparison(
        fits,
        head,
        tables,
        notes,
        scores=None,
        metric=metric,
        held_out=held_out,
        methods=methods,
        level=level,
    )


def _comparison(
    fits: dict[str, Fitted],
    head: Sequence[doc.Field],
    tables: list[doc.Table],
    notes: Sequence[str],
    *,
    scores: Scores | None,
    metric: str,
    held_out: dict[str, HeldOut],
    methods: tuple[str, ...],
    level: float,
) -> Comparison:
    response = next(iter(fits.values())).design.response_label
    fields = doc.Fields((doc.Field("Response", response, is_term=True), *head))
    return Comparison(
        "Comparison of models",
        (fields, *tables, *map(doc.Note, notes)),
        names=tuple(fits),
        scores=scores,
        metric=metric,
        response=response or "",
        held_out=held_out,
        for_paper=words.for_paper(tables, level),
        models=words.models_table(fits),
        findings=words.findings(tables[0], metric),
        methods=methods,
    ).styled(labels=_all_labels(fits))


def _named(models: Any) -> dict[str, Model | Choice]:
    if isinstance(models, list | tuple):
        models = {f"({number})": model for number, model in enumerate(models, 1)}
    if not isinstance(models, Mapping) or not models:
        raise NlregError("compare() takes a dict or a list of models, as in {'a': m1, 'b': m2}.")
    for name, model in models.items():
        if not isinstance(model, Result):
            raise NlregError(f"{name!r} is a {type(model).__name__}, not a fitted or tuned model.")
    return {str(name): with_search(model) for name, model in models.items()}


def _test_scores(rows: NewRows, scorer: Scorer) -> dict[str, Floats]:
    """Each metric of each model."""
    found = [model.scores(scorer) for model in rows.models]
    scores = {name: np.array([each[name] for each in found]) for name in scorer.metrics}
    if "log_score" in scores and (obstacle := why_no_log_score(rows.entrants, scorer.y)):
        warn(f"In the test set: {obstacle}")
        scores["log_score"][:] = np.nan
    return scores


def _test_predictions(fits: dict[str, Fitted], rows: NewRows, scorer: Scorer) -> HeldOut:
    pairs = zip(fits, rows.models, strict=True)
    return HeldOut({name: Classified(scorer, model.expected) for name, model in pairs}, 1.0)


def _fold_predictions(fits: dict[str, Fitted], validation: Validation) -> HeldOut:
    held, folds = np.concatenate(validation.folds.held), range(len(validation.folds))
    scorer = validation.scorer.take(held)
    models = {
        name: Classified(scorer, np.concatenate([validation.means[number, at] for at in folds]))
        for number, name in enumerate(fits)
        if number not in validation.errors
    }
    return HeldOut(models, len(held) / validation.tested.sum())


def _means_only(entrants: list[Entrant], scorer: Scorer) -> list[str]:
    if scorer.by_fit and scorer.metrics[0] == "rmse":
        return [f"{why_no_log_score(entrants, scorer.y)} Only the predicted means are compared."]
    return []


def _all_labels(fits: dict[str, Fitted]) -> Labels:
    """Where two models label a variable, the first one's label holds."""
    return reduce(Labels.updated, [fit.labels for fit in reversed(fits.values())])
