"""The base of models that are a function of the design matrix, not a sum of its terms."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from nlreg.data.columns import Column
from nlreg.data.table import Table
from nlreg.errors import NlregError
from nlreg.families import GAUSSIAN
from nlreg.formula.design.design import Term
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.inference.covariance import Averages
from nlreg.inference.importance import permuted
from nlreg.inference.slopes import Slopes, average_slopes
from nlreg.models.base.clusters import leaders
from nlreg.models.base.conformal import copies_in, random_splits, sorted_sizes
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.response import constant_fit, read_response
from nlreg.numerics.changes import Changes
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks
from nlreg.records import (
    Floats,
    Ints,
    record,
    shapes,
)

# Predictions for a fixed matrix, with the given columns (ints) replaced by the given values.
# Here and below, predictions are linear predictors: a vector or, if the family is multivariate, a
# matrix with a column for each.
Replacing = Callable[[Ints, Floats], Floats]

# With more, partial dependence replaces columns in one matrix, not building one for each point.
_MANY_VARIABLES = 100
# A panel's predictions, as a multiple of `probe_size`; and the fewest rows that it averages over.
_PROBES_A_PANEL, _FEWEST_ROWS = 5, 100
# The most pairs of a row and a setting that are predicted at once.
_BLOCK_PAIRS = CHUNK


def least_squares_problem(sample: Sample) -> tuple[Floats, Floats, Floats]:
    """The design matrix, the response less any offset, and the weights."""
    response = read_response(sample, GAUSSIAN)
    y = response.y if sample.offset is None else response.y - sample.offset
    return sample.design.matrix(sample.scope), y, response.weights


@record("matrix_model")
class FittedMatrix(Fitted):
    """Supplies offsets, incomplete rows, partial dependence, slopes and conformal intervals.

    A subclass may have any `family` whose linear predictors share one formula.
    """

    reading: ClassVar[Mapping[str, Any]] = {"coding": "indicators"}

    def validate(self) -> None:
        super().validate()
        if self.digest is not None and "conformal_scores" in self.digest:
            shapes(self, conformal_scores="m")

    @from_rows
    def rmse(self) -> float:
        return math.sqrt(self.deviance / self.response.weights.sum())

    @from_rows
    def pearson(self) -> float:
        family = self.family
        if family.is_least_squares:
            return self.deviance
        return family.pearson(self.response.y, self.means, self.response.weights, self.edf)

    def null_means(self) -> Floats:
        if self.family.is_linear:
            return super().null_means()
        return constant_fit(self.response, self.sample.offset)

    # ---- What a model supplies ----

    def predict_matrix(self, x: Floats) -> Floats:
        """The linear predictor, without the offset, of one or more complete rows."""
        raise NotImplementedError

    # ---- What a model may do faster ----

    def replacing(self, x: Floats, rows: Ints | None) -> Replacing:
        """Predictions for `x` with a few columns changed.

        `rows` are the training rows that `x` came from, where a row must not predict itself.
        """

        def predict(columns: Ints, values: Floats) -> Floats:
            changed = x.copy()
            changed[:, columns] = values
            return self.predict_matrix(changed)

        return predict

    def predict_changed(self, x: Floats, rows: Ints | None, changes: Changes) -> Floats:
        """Those predictions after each of the `changes` in turn."""
        predict = self.replacing(x, rows)
        return np.array([predict(columns, values) for columns, values in changes])

    def held_out_residuals(self) -> Floats:
        """Residuals from refits that saw neither the rows nor their copies or clusters."""
        if self.clusters is None:
            together = copies_in(self.sample.table, self.response.y)
        else:
            together = leaders(self.clusters, self.row_order)
        return self.residuals_in(random_splits(self.row_order, together))

    # ---- Prediction ----

    @classmethod
    def through_matrix(
        cls,
        design: Any,
        scope: Scope,
        predict: Callable[[Floats], Floats],
        shape: tuple[int, ...] = (),
    ) -> Floats:
        """`predict` on the complete rows, plus the offset.

        `shape` is that of one row's prediction, for when no row is complete.
        """
        x, offset = design.matrix(scope), design.offset(scope)
        complete = np.isfinite(x @ np.zeros(x.shape[1])) if np.isnan(x.sum()) else None
        if complete is None and len(x):
            link = predict(x)
        else:
            known = np.zeros((0, *shape))
            if complete is not None and complete.any():
                known = predict(x[complete])
            link = np.full((len(x), *known.shape[1:]), np.nan)
            link[complete if len(x) else slice(0)] = known
        return link if offset is None else (link.T + offset).T

    @property
    def link_shape(self) -> tuple[int, ...]:
        """That of one row's linear predictors."""
        return (self.family.predictors,) if self.family.is_multivariate else ()

    def link(self, scope: Scope) -> Floats:
        return self.through_matrix(self.design, scope, self.predict_matrix, self.link_shape)

    @from_rows
    def conformal_scores(self) -> Floats | None:
        """Those of cross-validated conformal limits (Vovk 2015)."""
        if not self.family.has_additive_error:
            return None
        if self.fold_scores is not None:
            return self.fold_scores
        if self.nobs < 3:
            raise NlregError("Prediction intervals need at least 3 rows to cross-validate.")
        return sorted_sizes(self.held_out_residuals())

    # ---- Varying the variables ----

    @cached_property
    def terms_of(self) -> dict[str, list[Term]]:
        terms = defaultdict(list)
        for term in self.design.terms:
            for name in term.variables:
                terms[name].append(term)
        return terms

    def _changed_columns(self, table: Table, changes: Sequence[Mapping[str, Column]]) -> Changes:
        """What each change of the variables in `table` does to its design matrix."""
        starts, values = [0], [np.zeros((0, table.n))]
        columns: list[int] = []
        for change in changes:
            terms = {term.start: term for name in change for term in self.terms_of[name]}.values()
            # Preprocessing may read every variable, but a term reads only its own.
            read = table.columns if self.design.steps else (v for t in terms for v in t.variables)
            changed = {name: change.get(name, table.columns[name]) for name in read}
            scope = self.design.scope(Table(changed, table.n, table.held_out))
            for term in terms:
                columns += range(term.start, term.start + len(term.names))
                values.append(term.columns(scope).T)
            starts.append(len(columns))
        values_by_column = np.concatenate(values, out=np.empty((len(columns), table.n)))
        return Changes(np.array(starts), np.array(columns, np.intp), values_by_column)

    def _varied_each(
        self, table: Table, rows: Ints | None, changes: Sequence[Mapping[str, Column]]
    ) -> Floats:
        """Predictions for `table`, which is these training `rows`, after each change in turn."""
        scope = self.design.scope(table)
        x, offset = self.design.matrix(scope), self.design.offset(scope)
        changed = self._changed_columns(table, changes)
        entries, undefined = np.nonzero(~np.isfinite(changed.values))
        changed.values[entries, undefined] = x[undefined, changed.columns[entries]]
        links = self.predict_changed(x, rows, changed)
        links[changed.owners[entries], undefined] = np.nan
        return links if offset is None else (links.T + offset[:, None]).T

    def permuted_links(self, names: Sequence[str], count: int) -> Floats:
        whole, probes = self.sample.table, self.probe_rows
        changes = [{}, *({name: permuted(whole.columns[name][probes], count)} for name in names)]
        rows = np.tile(probes, count)
        return self._varied_each(whole.take(rows), rows, changes)

    # Whether its summary shows average slopes, as its coefficients say little.
    has_slopes: ClassVar[bool] = True

    @from_rows
    def slopes(self) -> Slopes | None:
        """Each numeric predictor's average slope on the response's scale, if that is one column."""
        if not self.has_slopes or self.family.has_class_columns:
            return None
        return self._slopes_by_column(1)[0]

    @from_rows
    def class_slopes(self) -> tuple[Slopes, ...]:
        """Those of each class's probability, if there is a column for each."""
        if not (self.has_slopes and self.family.has_class_columns):
            return ()
        return self._slopes_by_column(len(self.family.classes))

    def _slopes_by_column(self, count: int) -> tuple[Slopes, ...]:
        rows = np.unique(self.probe_rows)
        table = self.sample.table.take(rows)
        names = [variable.name for variable in self.variables if not variable.grouping]
        means: list[Floats] = []

        def varied(column: int, changes: Sequence[Mapping[str, Column]]) -> Floats:
            if not means:  # every column asks for the same changes
                links = self._varied_each(table, rows, changes)
                flat = self.family.expected_at(links.reshape(len(changes) * table.n, -1))
                means.extend(flat.T.reshape(count, len(changes), table.n))
            return means[column]

        return tuple(average_slopes(table, names, partial(varied, at)) for at in range(count))

    def _over_grid(self, table: Table, grid: Table) -> Floats:
        """The linear predictor of every row of `table`, set to each row of `grid` in turn."""
        if len(self.design.variables) > _MANY_VARIABLES and not self.design.offsets:
            points = [grid.take(np.full(table.n, point)).columns for point in range(grid.n)]
            return np.concatenate(self._varied_each(table, None, points))
        links = []
        for block in np.array_split(np.arange(grid.n), min(-(-grid.n * table.n // 4000), grid.n)):
            tiled = table.take(np.tile(np.arange(table.n), len(block)))
            for name, column in grid.columns.items():
                tiled = tiled.replace(name, column[np.repeat(block, table.n)])
            links.append(self.link(self.design.scope(tiled)))
        return np.concatenate(links)

    def effect_points(self, surface: bool, averaged: bool) -> int:
        if averaged:
            return 15 if surface else 40
        return super().effect_points(surface, averaged)

    def effect_rows(self, points: int) -> int:
        return max(_PROBES_A_PANEL * self.probe_size // points, _FEWEST_ROWS)

    def averages(
        self, rows: Table, weights: Floats, grid: Table, scale: str, most: int | None = None
    ) -> Averages:
        """A row that cannot be predicted at some setting does not count there."""
        if rows.columns.keys() <= grid.columns.keys():  # every row has the same prediction
            rows, weights = rows.take(slice(0, 1)), np.ones(1)
        elif most is not None and self.training is not None and rows is self.training.table:
            chosen = np.sort(self.spread_rows(most))
            rows, weights = rows.take(chosen), weights[chosen]
        sums, totals = np.zeros((2, grid.n, len(self.family.columns(scale)) or 1))
        for block in blocks(rows.n, CHUNK):
            some = rows.take(block)
            for at in blocks(grid.n, _BLOCK_PAIRS // some.n):
                values = self._values_over_grid(some, grid.take(at), scale)
                sums[at] += np.nan_to_num(values, posinf=np.inf, neginf=-np.inf) @ weights[block]
                totals[at] += ~np.isnan(values) @ weights[block]
        return Averages(sums / np.where(totals > 0, totals, np.nan))

    @property
    def has_group_averages(self) -> bool:
        return True

    def group_averages(
        self, rows: Table, weights: Floats, codes: Ints, grid: Table, scale: str
    ) -> Averages:
        firsts, estimates = np.flatnonzero(np.diff(codes, prepend=-1)), []
        for at in blocks(grid.n, _BLOCK_PAIRS // rows.n):
            values = self._values_over_grid(rows, grid.take(at), scale)
            counted = np.where(np.isnan(values), 0, values) * weights, ~np.isnan(values) * weights
            sums, totals = (np.add.reduceat(each, firsts, axis=2) for each in counted)
            means = sums / np.where(totals > 0, totals, np.nan)
            estimates.append(means.swapaxes(1, 2).reshape(-1, means.shape[1]))
        return Averages(np.vstack(estimates))

    def _values_over_grid(self, rows: Table, grid: Table, scale: str) -> Floats:
        """The predictions: settings × columns × rows."""
        link = self._over_grid(rows, grid).reshape(-1, self.family.predictors)
        values = self.family.expected_at(link) if scale == "response" else link
        return values.reshape(grid.n, rows.n, -1).swapaxes(1, 2)
