"""The base of models that are a function of the design matrix, not a sum of its terms."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from nlreg.data.columns import Column, Factor
from nlreg.data.table import Table, Variable
from nlreg.errors import NlregError
from nlreg.families import GAUSSIAN
from nlreg.formula.design.design import Scope, Term
from nlreg.formula.sample import Sample
from nlreg.inference.effects import Panel, axis, crossed, is_discrete, panel
from nlreg.inference.importance import permuted
from nlreg.inference.slopes import average_slopes
from nlreg.models.base.conformal import copies_in, half_width, random_splits
from nlreg.models.base.model import Model
from nlreg.models.base.response import read_response
from nlreg.numerics.changes import Changes
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats, Ints, record
from nlreg.report import document as doc

# Predictions for a fixed matrix, with the given columns (ints) replaced by the given values.
Replacing = Callable[[Ints, Floats], Floats]

# With more, partial dependence replaces columns in one matrix, not building one for each point.
_MANY_VARIABLES = 100


def least_squares_problem(sample: Sample) -> tuple[Floats, Floats, Floats]:
    """The design matrix, the response less any offset, and the weights."""
    response = read_response(sample, GAUSSIAN)
    y = response.y if sample.offset is None else response.y - sample.offset
    return sample.design.matrix(sample.scope), y, response.weights


def _interpolated(axes: dict[str, Column], fit: Floats, table: Table) -> Floats:
    """`fit`, which is on the crossed `axes`, at the rows of `table`; NaN at a missing value."""
    from scipy.ndimage import map_coordinates

    def numbers(column: Column) -> Floats:
        if isinstance(column, Factor):
            return np.where(column.codes < 0, np.nan, column.codes)
        return column

    positions = [
        np.interp(numbers(table.columns[name]), numbers(ticks), np.arange(len(ticks)))
        for name, ticks in axes.items()
    ]
    surface = fit.reshape([len(ticks) for ticks in axes.values()], order="F")
    values = map_coordinates(surface, np.nan_to_num(positions), order=1, mode="nearest")
    return np.where(np.isnan(positions).any(axis=0), np.nan, values)


@record("matrix_model")
class MatrixModel(Model):
    """Supplies offsets, incomplete rows, partial dependence, slopes and conformal intervals."""

    _reading: ClassVar[Mapping[str, Any]] = {"coding": "indicators"}

    # ---- What a model supplies ----

    def _predict_matrix(self, x: Floats) -> Floats:
        """The linear predictor, without the offset, of one or more complete rows."""
        raise NotImplementedError

    # ---- What a model may do faster ----

    def _replacing(self, x: Floats, rows: Ints | None) -> Replacing:
        """Predictions for `x` with a few columns changed.

        `rows` are the training rows that `x` came from, where a row must not predict itself.
        """

        def predict(columns: Ints, values: Floats) -> Floats:
            changed = x.copy()
            changed[:, columns] = values
            return self._predict_matrix(changed)

        return predict

    def _predict_changed(self, x: Floats, rows: Ints | None, changes: Changes) -> Floats:
        """Those predictions after each of the `changes` in turn."""
        predict = self._replacing(x, rows)
        return np.array([predict(columns, values) for columns, values in changes])

    def _held_out_residuals(self) -> Floats:
        """Residuals of rows predicted by refits that saw neither them nor their copies."""
        copies = copies_in(self._sample.table, self._response.y)
        return self._residuals_in(random_splits(self._row_order, copies))

    # ---- Prediction ----

    @classmethod
    def _through_matrix(
        cls, design: Any, scope: Scope, predict: Callable[[Floats], Floats]
    ) -> Floats:
        """`predict` (one column a row, or several) on the complete rows, plus the offset."""
        x, offset = design.matrix(scope), design.offset(scope)
        complete = np.isfinite(x @ np.zeros(x.shape[1])) if np.isnan(x.sum()) else None
        if complete is None and len(x):
            link = predict(x)
        else:
            known = predict(x[complete]) if complete is not None and complete.any() else np.zeros(0)
            link = np.full((len(x), *known.shape[1:]), np.nan)
            link[complete if len(x) else slice(0)] = known
        return link if offset is None else (link.T + offset).T

    def _link(self, scope: Scope) -> Floats:
        return self._through_matrix(self.design, scope, self._predict_matrix)

    @cached_property
    @single_blas()
    def _conformal_scores(self) -> Floats:
        if self._fold_scores is not None:
            return self._fold_scores
        if self.nobs < 3:
            raise NlregError("Prediction intervals need at least 3 rows to cross-validate.")
        residuals = self._held_out_residuals()
        return np.sort(np.abs(residuals[np.isfinite(residuals)]))

    def _prediction_band(
        self, scope: Scope, link: Floats, error: Floats | None, level: float, weights: Any
    ) -> dict[str, Floats]:
        """Cross-validated conformal limits (Vovk 2015)."""
        if not self._family.is_least_squares:
            raise NlregError(
                f"Prediction intervals need a Gaussian response, not a {self._family.name} one."
            )
        fit, half = self._family.mean(link), half_width(self._conformal_scores, level)
        return {
            "fit": fit,
            "se": np.full_like(fit, np.nan),
            "lower": fit - half,
            "upper": fit + half,
        }

    # ---- Varying the variables ----

    @cached_property
    def _terms_of(self) -> dict[str, list[Term]]:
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
            terms = {term.start: term for name in change for term in self._terms_of[name]}.values()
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
        links = self._predict_changed(x, rows, changed)
        links[changed.owners[entries], undefined] = np.nan
        return links if offset is None else links + offset

    def _permuted_links(self, names: Sequence[str], count: int) -> Floats:
        whole, probes = self._sample.table, self._probe_rows
        changes = [{}, *({name: permuted(whole.columns[name][probes], count)} for name in names)]
        rows = np.tile(probes, count)
        return self._varied_each(whole.take(rows), rows, changes)

    def _slopes(self) -> doc.Table:
        """Each numeric predictor's average slope, for summaries whose coefficients say little."""
        rows = np.unique(self._probe_rows)
        table = self._sample.table.take(rows)
        names = [variable.name for variable in self._predictors if not variable.grouping]
        return average_slopes(table, names, partial(self._varied_each, table, rows))

    def _over_grid(self, table: Table, grid: Table) -> Floats:
        """The linear predictor of every row of `table`, set to each row of `grid` in turn."""
        if len(self.design.variables) > _MANY_VARIABLES and not self.design.offsets:
            points = [grid.take(np.full(table.n, point)).columns for point in range(grid.n)]
            return np.concatenate(self._varied_each(table, None, points))
        links = []
        for block in np.array_split(np.arange(grid.n), -(-grid.n * table.n // 4000)):
            tiled = table.take(np.tile(np.arange(table.n), len(block)))
            for name, column in grid.columns.items():
                tiled = tiled.replace(name, column[np.repeat(block, table.n)])
            links.append(self._link(self.design.scope(tiled)))
        return np.concatenate(links)

    def _panels(self, variables: Any, scale: str | None, residuals: bool) -> list[Panel]:
        panels = super()._panels(variables, scale, residuals)
        if residuals and panels and not any(each.point for each in panels):
            raise NlregError(
                f"With {self._name}(), residuals=True needs a curve on the scale of the response. "
                "Plot one variable at a time with scale='response', or leave out residuals."
            )
        return panels

    def _panel(self, variables: Sequence[Variable], scale: str | None, residuals: bool) -> Panel:
        """Partial dependence (Friedman 2001): the mean prediction with the variables set."""
        whole, alone = self._sample.table, len(variables) == len(self._predictors)
        curve = sum(not is_discrete(variable) for variable in variables) < 2
        points = (200 if curve else 40) if alone else (40 if curve else 15)
        axes = {v.name: axis(whole.columns[v.name], points, v) for v in variables}
        grid = crossed(axes)
        rows = np.sort(self._spread_rows(1 if alone else 100))
        on_link = scale == "link" and self._family.link != "identity"
        link = self._over_grid(whole.take(rows), grid)
        values = link if on_link else self._family.mean(link)
        fit = pd.DataFrame(values.reshape(grid.n, -1)).mean(axis=1).to_numpy(copy=True)
        shown = np.sort(self._spread_rows(2000))
        label = self.design.response_label or ""
        observed = None
        if len(self.design.variables) == 1 and not on_link:
            observed = self._response.y[shown]
        elif residuals and curve and not on_link:
            left = self._response.y[shown] - self._fitted[shown]
            observed = _interpolated(axes, fit, whole.take(shown)) + left
        label = f"{self._family.link}({label})" if on_link else label
        label = label if alone else f"Mean predicted {label}"
        return panel(variables, grid, {"fit": fit}, label, whole.take(shown), observed)
