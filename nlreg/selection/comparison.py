"""Compare models on the same folds, and on a test set."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from nlreg.data.frames import Frame
from nlreg.data.table import missing_rows
from nlreg.errors import DataError, NlregError, check_flag, check_number, warn
from nlreg.families import GAUSSIAN, Family
from nlreg.formula.language.parser import parse_expression
from nlreg.formula.language.syntax import names_in
from nlreg.formula.rows import chosen_rows
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.model import Model, Result
from nlreg.models.base.response import read_response
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats, Ints
from nlreg.report import document as doc
from nlreg.report.report import Report
from nlreg.selection import resampling
from nlreg.selection.metrics import (
    LABELS,
    Scorer,
    check_comparable,
    in_classes,
    in_prose,
    scorer_for,
    sign,
)
from nlreg.selection.resampling import Folds
from nlreg.selection.search import Search, validation_for
from nlreg.selection.tuning import Tuned, with_search
from nlreg.selection.tuning_report import caution, definition, remarks
from nlreg.selection.validation import Batch, Scores, Validation, mean_and_deviation, message_of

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
    scorer = scorer_for(first.sample, [fit.family for fit in fits.values()])
    metric = scorer.metric(metric)
    tested, test_note = ({}, "") if test is None else _test_scores(fits, scorer, test)

    if tuned and folds is None:
        validation = Validation(len(fits), next(iter(tuned.values())).scores.folds, scorer)
    else:
        # The model with the most variables can best tell duplicate rows from chance ties.
        widest = max(fits.values(), key=lambda fit: len(fit.sample.table.columns))
        validation = validation_for(widest.call, widest.sample, scorer, folds, len(fits))
    batches = []
    for number, (name, fit) in enumerate(fits.items()):
        if nested and name in searched:
            batches += _nested(searched[name], number, validation, n_jobs)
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
        doc.Field("Rows", f"{first.nobs:,}{', weighted' * first.sample.weighted}"),
        doc.Field("Resampling", scores.folds.description),
        *([doc.Field("Test set", test_note)] if tested else []),
    )
    notes = [*problems, *_optimism(searched, scores.folds, nested), *remarks(scores)]
    tables = (
        _main_table(fits, scorer, scores, metric, tested, marks, level),
        _others(fits, scores, metric, tested),
    )
    parts: tuple[doc.Part, ...] = (doc.Fields(head), *tables, *map(doc.Note, notes))
    return Comparison("Comparison of models", parts, tuple(fits), scores, metric)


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


def _nested(tuned: Tuned, number: int, outer: Validation, n_jobs: int | None) -> list[Batch]:
    """In each outer fold, the candidate that a search of its training rows alone chooses."""
    kind, call, sample = type(tuned.fit), tuned.fit.call, tuned.fit.sample
    # The folds are known to be these rows' own, though a saved file keeps only some columns.
    whole, folds = Search(kind, call, tuned.grid), replace(tuned.folds, order=None)
    groups = _groups(tuned)
    for candidate in filter(tuned.scores.finished.__getitem__, whole.errors):
        raise NlregError(  # a saved file keeps only the columns of the chosen formula
            f"The search cannot be repeated with {tuned.grid.describe(candidate)}: "
            f"{whole.errors[candidate]} Tune it again on the whole data."
        )
    wins: dict[int, list[int]] = {}
    for fold in range(len(outer.folds)):
        rows = sample.rows[outer.folds.train(fold)]
        try:
            search = Search(kind, call.changed(subset=rows), tuned.grid)
            inner = search.validation(_inner_folds(folds, rows, groups))
            search.run(inner, n_jobs)
            wins.setdefault(search.choose(inner.scores(), tuned.metric, tuned.rule), []).append(
                fold
            )
        except NlregError as error:
            outer.fail(number, message_of(error), fold)
            return []
    return [
        Batch(kind, whole.prepare(each), {number: tuned.grid.call(call, each)}, won)
        for each, won in wins.items()
    ]


def _groups(tuned: Tuned) -> Ints | None:
    """Each row's group, if the search's folds named a column of groups that its data have."""
    order, source = tuned.scores.folds.order, tuned.fit.call.source
    if order is None or order.key_is_time or source is None or order.key not in source.data:
        return None
    return pd.factorize(source.data[order.key], use_na_sentinel=False)[0]


def _inner_folds(folds: Folds, rows: Ints, groups: Ints | None) -> Folds | None:
    """The search's own folds within `rows`, which keeps groups whole and time in order.

    Where fewer than two of them remain, new ones: rolling if they were, and else the default,
    by any `groups`.
    """
    if len(folds.among(rows).usable()) > 1:
        return folds
    if groups is not None:
        return resampling.default_folds(None, folds.n, rows, None, groups[rows])
    if folds.method != "rolling":
        return None
    assert folds.training is not None
    in_time = pd.unique(np.concatenate([*folds.training, *folds.held]))
    in_time = in_time[np.isin(in_time, rows)]
    return resampling.folds(len(in_time), k=2, method="rolling").onto(in_time, folds.n)


def _test_scores(
    fits: dict[str, Fitted], scorer: Scorer, test: Any
) -> tuple[dict[str, Floats], str]:
    """Each metric of each model, on the test rows that all can predict; and those rows in words."""
    first = next(iter(fits.values()))
    means = [fit.mean(fit.design.scope(fit.design.read(test)[0])) for fit in fits.values()]
    y, weights = first.design.response(test), _test_weights(first, test)
    usable = np.ones(len(y), bool) if weights is None else weights > 0
    for gaps in map(missing_rows, (y, *means)):
        usable &= True if gaps is None else ~gaps
    if not usable.any():
        raise DataError("The test set has no row that is complete for every model.")
    rows = replace(
        first.sample,
        y=in_classes(y[usable], scorer.family),
        weights=np.ones(usable.sum()) if weights is None else weights[usable],
    )
    response = read_response(rows, scorer.family)
    scorer = replace(scorer, y=response.y, weights=response.weights).about(slice(None))
    values = np.array([scorer(mean[usable]) for mean in means])
    words = f"{usable.sum():,} rows"
    if first.sample.weighted:
        words += ", unweighted" if weights is None else ", weighted"
    if not usable.all():
        words += f" ({np.count_nonzero(~usable):,} left out)"
    return dict(zip(scorer.metrics, values.T, strict=True)), words


def _test_weights(fit: Fitted, test: Any) -> Floats | None:
    """The model's weights on the test rows, if they are an expression over columns that it has."""
    source, frame = fit.call.source, Frame(test)
    if source is None or not isinstance(source.weights, str):
        return None
    names = (
        [source.weights]
        if source.weights in source.data
        else names_in(parse_expression(source.weights))
    )
    if any(name in source.data and name not in frame.names for name in names):
        return None
    rows, values = chosen_rows(frame, None, source.weights, source.env or {})
    weights = np.zeros(frame.n)
    weights[slice(None) if rows is None else rows] = values
    return weights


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


def _main_table(
    fits: dict[str, Fitted],
    scorer: Scorer,
    scores: Scores,
    metric: str,
    tested: dict[str, Floats],
    marks: dict[str, str],
    level: float,
) -> doc.Table:
    difference, half = _differences(scores, metric, level)
    loss = scorer.family if "deviance" in scorer.metrics else GAUSSIAN
    gcv = [_gcv(fit, loss) for fit in fits.values()]
    columns = [
        doc.Column("model", "", list(fits), "text"),
        doc.Column("edf", "edf", [fit.edf for fit in fits.values()], "df"),
        doc.Column("gcv", "GCV", gcv),
        doc.Column(metric, LABELS[metric], scores.mean(metric)),
        doc.Column(f"{metric}_se", "SE", scores.standard_error(metric)),
        doc.Column("difference", "Vs. best", difference),
        doc.Column("lower", "Lower", difference - half),
        doc.Column("upper", "Upper", difference + half),
    ]
    if tested:
        columns.append(doc.Column(f"test_{metric}", "Test", tested[metric]))
    words = [[marks.get(name, ""), scores.status(at)] for at, name in enumerate(fits)]
    notes = [", ".join(word for word in pair if word not in ("", "ok")) for pair in words]
    if any(notes):
        columns.append(doc.Column("note", "Note", notes, "text"))
    note = (
        f"Vs. best is the paired difference in {in_prose(metric)}; its {100 * level:g}% limits "
        "allow for the overlap of the folds."
    )
    if any(not isinstance(fit.family, type(loss)) for fit in fits.values()):
        common = "squared error" if loss is GAUSSIAN else f"{loss.name.capitalize()} deviance"
        note += f" Every model's GCV is that of its {common}."
    if np.isnan(gcv).any():
        note += " GCV is blank where edf nears the number of rows."
    return doc.Table("comparison", f"Held-out {in_prose(metric)}", tuple(columns), note)


def _others(
    fits: dict[str, Fitted], scores: Scores, metric: str, tested: dict[str, Floats]
) -> doc.Table:
    others = [name for name in scores.by_fold if name != metric]
    columns = (
        doc.Column("model", "", list(fits), "text"),
        *(doc.Column(name, LABELS[name], scores.mean(name)) for name in others),
        *(doc.Column(f"test_{n}", f"Test {in_prose(n)}", tested[n]) for n in others if tested),
    )
    return doc.Table("metrics", "Other measures", columns, definition(scores))


def _optimism(searched: dict[str, Tuned], folds: Folds, nested: bool) -> list[str]:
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
