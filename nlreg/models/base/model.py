"""The interface that every fitted model shares.

A model is a record that subclasses `Model` and fills in the methods under "What a model supplies",
here and in the classes that it is made of.
"""

import math
from collections.abc import Iterator, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.formula.sample import Sample, snapshot
from nlreg.models.base.call import Call
from nlreg.models.base.explanation import Explanation
from nlreg.models.base.held_out import HeldOut
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats, record
from nlreg.report import document as doc
from nlreg.report.equation import Equation, Name, Summand
from nlreg.report.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@record("model")
class Model(HeldOut, Explanation):
    """A fitted model. It never changes: `update` returns a new one.

    `edf` is its effective degrees of freedom, and `converged` whether its solver met its tolerance.

    >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
    >>> fit.formula, fit.nobs, round(fit.edf), round(fit.df_residual), fit.converged
    ('mpg ~ weight', 392, 2, 390, True)
    >>> fit.coef.round(4).to_dict()
    {'(Intercept)': 46.2165, 'weight': -0.0076}
    >>> print(f"{fit.fitted[0]:.1f} {fit.residuals[0]:.1f}")
    19.4 -1.4
    >>> print(f"{fit.deviance:.0f} {fit.null_deviance:.0f} {fit.r_squared:.3f} {fit.gcv:.2f}")
    7321 23819 0.693 18.87
    """

    # ---- What a model supplies ----
    _title: ClassVar[str]

    def _coefficients(self) -> doc.Table:
        """The whole table of coefficients, which begins with `term` and `estimate`."""
        raise NotImplementedError

    def _methods(self) -> str:
        """What was fitted and how, in a few sentences for a paper."""
        raise NotImplementedError

    # ---- What a model may change ----

    def _settings(self) -> list[doc.Field]:
        """Lines of the summary between the formula and the rows used."""
        return []

    def _body(self) -> list[doc.Part]:
        """The summary's tables, importance aside."""
        return [self._coefficients()]

    def _statistics(self) -> dict[str, doc.Field]:
        """The summary's measures of fit, keyed by their columns in `glance()`."""
        explained = "R²" if self._family.is_least_squares else "Deviance explained"
        measures = {
            "edf": doc.Field("Effective df", self.edf, "df"),
            "df_residual": doc.Field("Residual df", self.df_residual, "df"),
            "gcv": doc.Field("GCV", self.gcv, "number"),
            "deviance": doc.Field("Deviance", self.deviance, "number"),
            "r_squared": doc.Field(explained, self.r_squared, "percent"),
        }
        if self._family.is_least_squares:
            rmse = math.sqrt(self.deviance / self._response.weights.sum())
            measures["rmse"] = doc.Field("Training RMSE", rmse, "number")
        return measures

    def _ending(self) -> str:
        """How the solver stopped, or "" if there is nothing to say."""
        return "" if self.converged else "The fit did not converge."

    # The options along which `_predict_grid` shares work; `tune` sends such calls together.
    _shared_options: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def _predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """For calls that differ in options alone: (position, means for `table`, converged).

        Yields in any order. A model overrides this to share work between the calls.
        """
        for position, call in enumerate(calls):
            model = cls._fit(call, sample)
            yield position, model._mean(model.design.scope(table)), model.converged

    @classmethod
    def _default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        """What `tune` searches when it is given no grid."""
        return {}

    @classmethod
    def _complexity(cls, options: Any) -> tuple[float, ...]:
        """A key that sorts options from the simplest model up, for the one-standard-error rule."""
        return ()

    # ---- Reports, plots and files ----

    @property
    def coef(self) -> pd.Series:
        """The coefficients, by name."""
        term, estimate = self._coefficients().columns[:2]
        return pd.Series(estimate.values, pd.Index(term.values), float, "estimate", copy=True)

    def _rows_used(self) -> str:
        sample = self._sample
        dropped = {
            "incomplete": sample.n_missing,
            "left out": sample.n_excluded + sample.n - self.nobs,
        }
        reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.items() if count)
        return f"{self.nobs} used{', weighted' * sample.weighted}" + f" ({reasons})" * bool(reasons)

    @single_blas()
    def summary(self) -> Report:
        """Coefficients, effective df, GCV and variable importance, as a report.

        >>> report = nl.lm("mpg ~ weight", nl.datasets.load("auto")).summary()
        >>> "Variable importance" in str(report)
        True
        """
        head = [doc.Field("Formula", self.formula), *self._settings()]
        head.append(doc.Field("Rows", self._rows_used()))
        head += [doc.Field("Preprocessing", step) for step in self.design.preprocessing]
        statistics, notes = self._statistics(), [self._ending()]
        if "gcv" in statistics and not self._gcv_is_meaningful:
            statistics["gcv"] = doc.Field("GCV", "not meaningful")
            notes.append("The effective df is near the number of rows, where GCV means nothing.")
        parts = [doc.Fields(tuple(head)), *self._body()]
        if self._predictors:
            parts.append(self._importance(None).table())
        parts.append(doc.Fields(tuple(statistics.values()), "Fit", compact=True))
        return Report(self._title, (*parts, *(doc.Note(note) for note in notes if note)))

    @single_blas()
    def tidy(self) -> pd.DataFrame:
        """A row for each coefficient: `term`, `estimate` and, where they exist, its test.

        >>> list(nl.lm("mpg ~ weight", nl.datasets.load("auto")).tidy().columns)
        ['term', 'estimate', 'std_error', 'statistic', 'p_value']
        """
        return pd.DataFrame({column.name: column.values for column in self._coefficients().columns})

    @single_blas()
    def glance(self) -> pd.DataFrame:
        """The measures of fit, in one row.

        >>> int(nl.lm("mpg ~ weight", nl.datasets.load("auto")).glance()["nobs"][0])
        392
        """
        values = {name: each.value for name, each in self._statistics().items()}
        return pd.DataFrame([{"nobs": self.nobs, **values, "converged": self.converged}])

    def _row_measures(self) -> dict[str, Any]:
        """The columns that `augment()` adds to the training rows."""
        return {".fitted": self.fitted, ".resid": self.residuals}

    @single_blas()
    def augment(self, newdata: Any = None) -> pd.DataFrame:
        """The rows used with `.fitted`, `.resid` and any diagnostics; or `newdata` with `.fitted`.

        >>> ".resid" in nl.lm("mpg ~ weight", nl.datasets.load("auto")).augment()
        True
        """
        if newdata is not None:
            frame, added = snapshot(newdata), {".fitted": self.predict(newdata)}
        else:
            added, source = self._row_measures(), self.call.source
            assert source is not None  # a model has its source whenever it has its rows
            frame = source.data.iloc[self._sample.rows]
        columns: dict[str, Any] = {}
        for name, values in added.items():
            if isinstance(values, pd.DataFrame):
                columns |= {f"{name}_{key}": values[key].to_numpy() for key in values}
            else:
                columns[name] = np.asarray(values)
        return frame.assign(**columns)

    def equation(self) -> Equation:
        """The fitted equation, as text and LaTeX.

        >>> "weight" in str(nl.lm("mpg ~ weight", nl.datasets.load("auto")).equation())
        True
        """
        names = ", ".join(variable.name for variable in self._predictors)
        summand = Summand(None, (Name(f"f({names})"),))
        return Equation(self.design.response_label or "", (summand,), note=self._methods())

    def plot(
        self,
        variables: Any = None,
        *,
        scale: str | None = None,
        residuals: bool = False,
        rug: bool = True,
        ax: Any = None,
    ) -> "Figure":
        """A panel for each effect; with one predictor, the data and the curve.

        >>> figure = nl.gam("accel ~ s(times)", nl.datasets.load("mcycle")).plot()
        """
        from nlreg.models.base import presentation

        return presentation.plot(self, variables, scale=scale, residuals=residuals, rug=rug, ax=ax)

    def diagnostics(self) -> pd.DataFrame:
        """The frame behind `plot_diagnostics()`.

        >>> len(nl.lm("mpg ~ weight", nl.datasets.load("auto")).diagnostics())
        392
        """
        from nlreg.models.base import presentation

        return presentation.diagnostics(self)

    def plot_diagnostics(self, *, ax: Any = None) -> "Figure":
        """Residuals against fitted, Q-Q, scale-location, and observed against predicted.

        >>> figure = nl.lm("mpg ~ weight", nl.datasets.load("auto")).plot_diagnostics()
        """
        from nlreg.models.base import presentation

        return presentation.plot_diagnostics(self, ax=ax)

    def plot_importance(self, *, ax: "Axes | None" = None) -> "Figure":
        """A bar for each of the most important variables.

        >>> figure = nl.lm("mpg ~ weight + year", nl.datasets.load("auto")).plot_importance()
        """
        from nlreg.models.base import presentation

        return presentation.plot_importance(self, ax=ax)

    def report(self, path: str | PathLike[str], **settings: Any) -> None:
        """Write the summary, the plots and a methods paragraph to one .html or .docx file.

        >>> nl.lm("mpg ~ weight", nl.datasets.load("auto")).report("fit.html")
        """
        from nlreg.models.base import presentation

        presentation.write_report(self, path, **settings)

    def save(self, path: str | PathLike[str], *, data: bool = True) -> None:
        """Write the model to a file that `nl.load` opens, in this and every later release.

        The file holds only the rows and columns that were used. With `data=False` it holds none,
        except those that prediction needs: every row for `knn` and `loess`, the support vectors
        of a nonlinear `svr`, and the donors of "impute_knn". Such a model still predicts and
        reports, but has no residuals or effect plots.

        >>> nl.lm("mpg ~ weight", nl.datasets.load("auto")).save("fit.nlreg", data=False)
        >>> nl.load("fit.nlreg").predict({"weight": [3000]}).round(1).tolist()
        [23.3]
        """
        from nlreg.storage import save

        save(self, path, data=data)

    def __repr__(self) -> str:
        return f"<{self._name}: {self.formula}>"
