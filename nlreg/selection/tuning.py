"""Choose a model's settings by resampling."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nlreg.errors import NlregError, check_choice, warn
from nlreg.models.base.model import Model, model_of, summary_of
from nlreg.models.base.scoring.entrants import Entrant
from nlreg.numerics.threads import single_blas
from nlreg.records import record, require, shapes, within
from nlreg.report import document as doc
from nlreg.report.labels import Given, Labels
from nlreg.report.report import Report
from nlreg.selection import tuning_report
from nlreg.selection.choice import Choice, with_folds
from nlreg.selection.comparable import scorer_for
from nlreg.selection.grid import Grid, default_grid, read_call, read_grid
from nlreg.selection.resampling import Folds
from nlreg.selection.scores import Scores
from nlreg.selection.search import Search
from nlreg.selection.tasks import Batch, message_of
from nlreg.selection.validation import Validation
from nlreg.selection.widening import beyond_edges, widen

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@record("tuned")
class Tuned(Choice):
    """A finished search. `best` is candidate number `chosen`, fitted to all the rows.

    Other attributes and methods, such as `predict`, `coef` and `importance`, are those of `best`.
    `edges` names the settings along which a wider grid might do better.
    """

    best: Model
    grid: Grid
    scores: Scores
    chosen: int
    metric: str
    rule: str
    edges: tuple[str, ...] = ()

    def validate(self) -> None:
        scores, count, sample = self.scores, len(self.grid.candidates), self.fit.training
        require(
            scores.folds.n == (sample.n if sample else 0), "the folds are not those of the rows"
        )
        require(len(scores.errors) == count, "the scores are not those of the candidates")
        shapes(scores, {"c": count}, converged="c", finished="c")
        for values in scores.by_fold.values():
            require(values.shape == (count, len(scores.folds)), "the scores have the wrong shape")
        within(self, "chosen", 0, count - 1)
        # This reads every candidate's values and every metric's name.
        self._search_parts()

    def _search_parts(self) -> list[doc.Part]:
        parts = tuning_report.parts(
            self.grid, self.scores, chosen=self.chosen, metric=self.metric, rule=self.rule
        )
        notes = tuning_report.edges(self.grid, self.scores, self.metric, self.edges)
        return [*parts, *map(doc.Note, notes)]

    def __repr__(self) -> str:
        settings = f"; {self.grid.describe(self.chosen)}" if self.grid.names else ""
        return f"<tuned {self.fit.name}: {self.best.formula}{settings}>"

    @property
    def best_params(self) -> dict[str, Any]:
        """The chosen values, by name.

        >>> nl.tune(nl.knn, "accel ~ times", nl.datasets.load("mcycle"), {"k": [7, 70]}).best_params
        {'k': 7}
        """
        return dict(self.grid.candidates[self.chosen])

    @property
    def folds(self) -> Folds:
        """The folds, as positions in the data. Rows that the fit dropped are in none.

        >>> nl.tune(nl.lm, "mpg ~ weight", nl.datasets.load("auto"), folds=5).folds
        <folds of 392 rows: 5-fold cross-validation>
        """
        sample, folds = self.fit.training, self.scores.folds
        return folds if sample is None else folds.onto(sample.rows, len(sample.labels.index))

    @property
    def results(self) -> pd.DataFrame:
        """A row for each candidate: its values, each metric with its standard error, and `status`.

        That is "ok", "not converged", "failed" (see `message`) or, after Ctrl-C, "not run".

        >>> list(nl.tune(nl.knn, "accel ~ times", nl.datasets.load("mcycle")).results.columns[:4])
        ['k', 'rmse', 'rmse_se', 'mae']
        """
        scores, columns = self.scores, self._grid_columns()
        for metric in scores.by_fold:
            columns[metric] = scores.mean(metric)
            columns[f"{metric}_se"] = scores.standard_error(metric)
        columns["status"] = list(map(scores.status, range(len(scores.errors))))
        return pd.DataFrame(columns | {"message": list(scores.errors)})

    def _grid_columns(self) -> dict[str, Any]:
        columns = {name: [each[name] for each in self.grid.candidates] for name in self.grid.names}
        # Among numbers, pandas would turn None into NaN.
        return {n: pd.Series(v, dtype=object if None in v else None) for n, v in columns.items()}

    @property
    def fold_results(self) -> pd.DataFrame:
        """A row for each candidate in each `fold`, with the metrics.

        >>> nl.tune(nl.lm, "mpg ~ weight", nl.datasets.load("auto"), folds=5).fold_results.shape
        (5, 4)
        """
        count, folds = len(self.grid.candidates), len(self.scores.folds)
        frame = pd.DataFrame(self._grid_columns(), range(count)).take(
            np.arange(count).repeat(folds)
        )
        metrics = {name: values.ravel() for name, values in self.scores.by_fold.items()}
        return frame.assign(fold=np.tile(np.arange(folds), count), **metrics).reset_index(drop=True)

    @property
    def predictions(self) -> pd.DataFrame:
        """The chosen candidate's held-out predictions: `row`, `fold`, `observed` and `predicted`.

        They are computed when first asked for, so that a search need keep none. For several
        classes, each has a column `predicted_<class>`.

        >>> nl.tune(nl.lm, "mpg ~ weight", nl.datasets.load("auto")).predictions.shape
        (392, 4)
        """
        return self._predictions.copy()

    @cached_property
    def _predictions(self) -> pd.DataFrame:
        best, sample, folds = self.fit, self.fit.sample, self.scores.folds
        family = best.family_for(best.call.options, sample)
        scorer = scorer_for(sample, [Entrant(type(best), family)])
        validation = Validation(1, folds, scorer)
        validation.run([Batch(type(best), sample, {0: best.call})], None, keep_means=True)
        if validation.errors:
            raise NlregError(validation.errors[0][1])
        held, numbers = np.concatenate(folds.held), range(len(folds))
        means = np.concatenate([validation.means[0, fold] for fold in numbers])
        observed = scorer.y[held]
        columns = {
            "row": sample.rows[held],
            "fold": np.repeat(numbers, list(map(len, folds))),
            "observed": observed if observed.ndim == 1 else observed[:, 0],
        }
        if best.family.has_class_columns:
            columns["observed"] = pd.Categorical.from_codes(
                observed.astype(int), best.family.classes
            )
        names = [f"predicted_{each}" for each in best.family.columns("response")] or ["predicted"]
        columns |= zip(names, means.reshape(len(held), -1).T, strict=True)
        return pd.DataFrame(columns, sample.index[held]).sort_values("row", kind="stable")

    def summary(self, *, labels: Given = None) -> Report:
        """The search, and then the summary of the chosen model.

        >>> report = nl.tune(nl.knn, "accel ~ times", nl.datasets.load("mcycle")).summary()
        >>> list(report.tables)[:2]
        ['tuning', 'slopes']
        """
        model = self.best.summary(labels=labels)
        if self.grid.names:
            title, heading = f"{model.title}, tuned", "The chosen model, on all the rows"
        else:
            title, heading = f"{model.title}, resampled", "The model, on all the rows"
        parts = (*self._search_parts(), doc.Heading(heading), *model.parts)
        return Report(title, parts, style=model.style)

    def plot(
        self,
        variables: Any = None,
        *,
        metric: str | None = None,
        labels: Given = None,
        **settings: Any,
    ) -> "Figure":
        """The resampled `metric` along the grid. Given `variables`, or with no grid, effects.

        >>> figure = nl.tune(nl.knn, "accel ~ times", nl.datasets.load("mcycle")).plot()
        """
        if variables is not None or not self.grid.names or settings.keys() - {"ax"}:
            return self.best.plot(variables, labels=labels, **settings)
        from nlreg.plots.selection import plot_tuning

        metric = check_choice("metric", metric or self.metric, self.scores.by_fold)
        return plot_tuning(
            self.results, self.grid.names, metric=metric, chosen=self.chosen, **settings
        )

    def in_words(self) -> str:
        """The search, for a paper.

        >>> nl.tune(nl.lm, "mpg ~ weight", nl.datasets.load("auto")).in_words()[:27]
        'By 10-fold cross-validation'
        """
        return tuning_report.methods(
            self.grid, self.scores, chosen=self.chosen, metric=self.metric, rule=self.rule
        )

    def sections(self, labels: Given | Labels = None) -> Report:
        """Methods and Results for the search and the chosen model, which `report` writes.

        >>> nl.tune(nl.knn, "accel ~ times", nl.datasets.load("mcycle")).report("tuned.html")
        """
        from nlreg.models.base.presentation import fit_sections
        from nlreg.plots import canvas

        shown = "@search and @search-plot give" if self.grid.names else "@search gives"
        before: list[Any] = [
            f"{shown} the held-out performance.",
            (Report("", tuple(self._search_parts())), "", "search"),
        ]
        if self.grid.names:
            caption = "The resampled performance of each candidate. The chosen one is ringed."
            with canvas.detached():
                before.append((self.plot(), caption, "search-plot"))
        return fit_sections(summary_of(self.fit.labelled(labels)), self.in_words(), before)


@single_blas()
def tune(
    fitter: Any,
    formula: str,
    data: Any,
    grid: Any = None,
    folds: Any = None,
    rule: str = "best",
    *,
    metric: str | None = None,
    n_jobs: int | None = None,
    **fixed: Any,
) -> Tuned:
    """Cross-validate each candidate of a grid, and fit the best to all the rows.

    - `grid`: a dict from names to the values to try, a list of such dicts, or a frame of
      candidates. A name is an argument of `fitter` or a name in the formula. By default the model
      supplies a grid, which is widened while the best is at its edge, or is only cross-validated.
    - `folds`: from `nl.folds`, a number, or a list of arrays of held-out row positions.
    - `rule`: "best", or "one_se" for the simplest candidate within a standard error of the best.
    - `metric`: "rmse", "mae", "r_squared", "deviance" or "log_score"; for classes also
      "log_loss", "brier", "accuracy" or "auc"; for survival, "partial_log_score" or "concordance";
      for quantiles, "pinball". The default is RMSE for a Gaussian response, the deviance for the
      other classic families, and else the log score.
    - `n_jobs`: the number of threads. `joblib.parallel_config` chooses processes or Dask instead.
    - Other arguments go to `fitter`.

    Everything that a fit learns, preprocessing included, is learned again in each fold.

    >>> auto = nl.datasets.load("auto")
    >>> tuned = nl.tune(nl.lm, "mpg ~ poly(horsepower, d)", auto, {"d": range(1, 6)}, rule="one_se")
    >>> tuned.best_params, len(tuned.coef)
    ({'d': 2}, 3)
    """
    check_choice("rule", rule, ("best", "one_se"))
    own = ("grid", "folds", "rule", "metric", "n_jobs")
    kind, call, given = read_call(fitter, formula, data, fixed, own)
    is_default = grid is None
    grid = default_grid(kind, call, given) if is_default else grid
    search = Search(kind, call, read_grid(grid, call, given), metric)
    metric, validation = search.scorer.metric(metric), search.validation(folds)
    if rule == "one_se" and len(validation.folds) < 2:
        raise NlregError("rule='one_se' needs a standard error, and so at least two folds.")
    closed: set[str] = set()
    try:
        search.run(validation, n_jobs)
        if is_default:
            for wider in widen(search, validation, metric=metric, n_jobs=n_jobs, closed=closed):
                search, validation = wider
    except KeyboardInterrupt:
        scores = validation.scores()
        if not scores.finished.any():
            raise
        warn(
            f"The search was interrupted. The choice is among the {scores.finished.sum():,} of "
            f"{len(scores.finished):,} candidates that had finished, by {scores.folds.description}."
        )
    while True:
        scores = validation.scores()
        chosen = search.choose(scores, metric, rule)
        try:
            best = search.fit(chosen)
            break
        except NlregError as error:
            validation.fail(chosen, f"On all the rows: {message_of(error)}")
    for message in (*tuning_report.failures(search.grid, scores), *tuning_report.caution(scores)):
        warn(message)
    edges = tuple(name for name in beyond_edges(search, scores, metric) if name not in closed)
    return Tuned(
        best=model_of(with_folds(best, validation.folds)),
        grid=search.grid,
        scores=scores,
        chosen=chosen,
        metric=metric,
        rule=rule,
        edges=edges,
    )
