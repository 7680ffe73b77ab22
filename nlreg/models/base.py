"""The interface that every fitted model shares.

A model is a record that subclasses `Model` and fills in the methods under "What a model supplies".
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import field, fields, replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from nlreg.errors import NlregError, check_choice, check_number, suggest
from nlreg.formula.design import Design, Scope
from nlreg.formula.sample import Sample, prepare, snapshot, update_formula
from nlreg.formula.table import Table, Variable
from nlreg.inference.effects import Panel
from nlreg.inference.importance import Importance, Varied, rise_in_loss, spread_rows
from nlreg.kernels.threads import single_blas
from nlreg.models.call import Call, Source
from nlreg.models.digest import Digest
from nlreg.models.response import Response, read_response
from nlreg.records import Floats, Ints, record
from nlreg.report import document as doc
from nlreg.report.equation import Equation, Name, Summand
from nlreg.report.report import Report
from nlreg.solvers.additive import null_means
from nlreg.solvers.families import GAUSSIAN, Family

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# GCV divides by (n - edf)², which is noise once edf passes this share of n.
_GCV_LIMIT = 0.9
# Fewer residual df than this are rounding error in the edf, and estimate no dispersion.
LEAST_DF = 1e-3


@record("model")
class Model:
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

    call: Call
    design: Design
    training: Sample | None
    digest: Digest | None = field(default=None, kw_only=True)  # if saved without its rows

    # ---- What a model supplies ----

    _name: ClassVar[str]  # the fitting function's
    _title: ClassVar[str]
    _reading: ClassVar[Mapping[str, Any]] = {}  # how `prepare` reads the formula for this model

    if TYPE_CHECKING:  # fields in some models, computed in others

        @property
        def edf(self) -> float: ...
        @property
        def converged(self) -> bool: ...

    @classmethod
    def _fit(cls, call: Call, sample: Sample) -> Self:
        """Fit the sample with `call.options`."""
        raise NotImplementedError

    def _link(self, scope: Scope) -> Floats:
        """The linear predictor, offset included; NaN in incomplete rows."""
        raise NotImplementedError

    def _coefficients(self) -> doc.Table:
        """The whole table of coefficients, which begins with `term` and `estimate`."""
        raise NotImplementedError

    def _methods(self) -> str:
        """What was fitted and how, in a few sentences for a paper."""
        raise NotImplementedError

    def _panel(self, variables: Sequence[Variable], scale: str | None, residuals: bool) -> Panel:
        """The effect of one variable, or of two together."""
        raise NotImplementedError

    # ---- What a model may change ----

    @property
    def _family(self) -> Family:
        return GAUSSIAN

    @property
    def _has_constant(self) -> bool:
        return True

    def _settings(self) -> list[doc.Field]:
        """Lines of the summary between the formula and the rows used."""
        return []

    def _body(self) -> list[doc.Part]:
        """The summary's tables, importance aside."""
        return [self._coefficients()]

    def _statistics(self) -> dict[str, doc.Field]:
        """The summary's measures of fit, keyed by their columns in `glance()`."""
        explained = "R²" if self._family.distribution == "gaussian" else "Deviance explained"
        measures = {
            "edf": doc.Field("Effective df", self.edf, "df"),
            "df_residual": doc.Field("Residual df", self.df_residual, "df"),
            "gcv": doc.Field("GCV", self.gcv, "number"),
            "deviance": doc.Field("Deviance", self.deviance, "number"),
            "r_squared": doc.Field(explained, self.r_squared, "percent"),
        }
        if self._family.distribution == "gaussian":
            rmse = math.sqrt(self.deviance / self._response.weights.sum())
            measures["rmse"] = doc.Field("Training RMSE", rmse, "number")
        return measures

    def _ending(self) -> str:
        """How the solver stopped, or "" if there is nothing to say."""
        return "" if self.converged else "The fit did not converge."

    def _link_se(self, scope: Scope) -> Floats:
        raise NlregError(
            f"{self._name}() has no sampling model for its parameters, so it has no standard errors "
            "or confidence intervals. Use interval='prediction', from out-of-sample residuals."
        )

    def _varied(self, table: Table, rows: Ints) -> Varied:
        """Predictions for `table`, which is these training `rows`, with one variable replaced."""
        return lambda name, column: self._link(self.design.scope(table.replace(name, column)))

    def _importance(self, method: str | None) -> Importance:
        check_choice("method", method or "permutation", ["permutation"])
        return self._permutation_importance

    def _panel_variables(self) -> list[list[Variable]]:
        """What `plot()` draws by default."""
        return [[self._variable(name)] for name in self.importance()["variable"][:9]]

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

    # ---- Fitting ----

    @classmethod
    def _run(cls, options: Any, arguments: Mapping[str, Any]) -> Self:
        """Fit from a fitting function's own `locals()`."""
        source = Source(*(arguments[name] for name in ("data", "weights", "subset", "env")))
        formula, na_action = arguments["formula"], arguments["na_action"]
        return cls._fit(
            *cls._prepare(Call(formula, options, na_action, arguments["preprocess"], source))
        )

    @classmethod
    def _prepare(cls, call: Call) -> tuple[Call, Sample]:
        """The call, made safe from the caller's later edits, and the rows that it selects."""
        if call.source is None or call.source.data is None:
            raise NlregError("There are no data to fit. Pass data=.")
        source = call.source
        kept = replace(
            source,
            data=snapshot(source.data),
            weights=copy(source.weights),
            subset=copy(source.subset),
            env=copy(source.env),
        )
        sample = prepare(
            call.formula,
            kept.data,
            weights=source.weights,
            subset=source.subset,
            na_action=call.na_action,
            preprocess=call.preprocess,
            env=source.env,
            **cls._reading,
        )
        return replace(call, source=kept), sample

    def _knowing(self, **cached: Any) -> Self:
        """Seed cached properties with what the solver has already computed."""
        self.__dict__.update(cached)
        return self

    @single_blas()
    def update(self, formula: str | None = None, **changes: Any) -> Self:
        """Refit with another formula, in which `.` is the old side, or with other arguments.

        >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
        >>> list(fit.update(". ~ . + year").coef.index)
        ['(Intercept)', 'weight', 'year']
        """
        if formula is not None:
            changes["formula"] = update_formula(self.design.expanded, formula)
        return self._fit(*self._prepare(self.call.changed(**changes)))

    # ---- Saving ----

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

    def __post_init__(self) -> None:
        if self.digest is not None:
            self._knowing(**self.digest.members())

    def __getstate__(self) -> dict[str, Any]:
        """The fields and no cache but the fitted means, which rounding would not repeat."""
        names = {"_fitted", *(each.name for each in fields(self))}
        state = {name: value for name, value in vars(self).items() if name in names}
        return state | {"training": self.training and replace(self.training)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._knowing(**state).__post_init__()

    # ---- The training rows ----

    @property
    def _sample(self) -> Sample:
        if self.training is None:
            raise NlregError(
                "This needs the training rows, but the model was saved with data=False. "
                "Save it with its data, or refit it with update(data=...)."
            )
        return self.training

    @cached_property
    def _response(self) -> Response:
        return read_response(self._sample, self._family)

    def _mean(self, scope: Scope) -> Floats:
        return self._family.mean(self._link(scope))

    @cached_property
    @single_blas()
    def _fitted(self) -> Floats:
        return self._mean(self._sample.scope)

    @cached_property
    def _row_order(self) -> Ints:
        """An order of the rows that does not depend on the order in which they came."""
        fitted = self._fitted if self._fitted.ndim == 1 else self._fitted[:, 0]
        return np.argsort(fitted + self._response.y / math.e)

    def _labelled(self, values: Floats, index: pd.Index, name: str) -> Any:
        """A Series, or a frame where there is a column for each class."""
        if values.ndim == 1:
            return pd.Series(values, index, name=name, copy=True)
        return pd.DataFrame(values, index, self._family.classes[-values.shape[1] :], copy=True)

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self.design.formula

    @property
    def coef(self) -> pd.Series:
        """The coefficients, by name."""
        term, estimate = self._coefficients().columns[:2]
        return pd.Series(estimate.values, pd.Index(term.values), float, "estimate", copy=True)

    @property
    def fitted(self) -> pd.Series:
        """The fitted means, with the index of the rows used."""
        return self._labelled(self._fitted, self._sample.index, "fitted")

    @property
    def residuals(self) -> pd.Series:
        """The response less the fitted means."""
        residuals = self._family.residuals(self._response.y, self._fitted)
        return self._labelled(residuals, self._sample.index, "residual")

    @cached_property
    def nobs(self) -> int:
        """The number of rows used."""
        trials = None if self._sample.y is None else self._response.trials
        return self._sample.n if trials is None else int(np.count_nonzero(trials))

    @cached_property
    def deviance(self) -> float:
        """The deviance: for a Gaussian model, the weighted sum of squared residuals."""
        return self._family.deviance(self._response.y, self._fitted, self._response.weights)

    @cached_property
    def null_deviance(self) -> float:
        """The deviance of the offset and a constant; as in R, of the offset alone after `- 1`."""
        response, offset = self._response, self._sample.offset
        if not self._has_constant:
            link = 0 * self._link(self._sample.scope)
            link = link if offset is None else (link.T + offset).T
            # Some links, such as the inverse, have no mean at zero; they keep the constant.
            if self._family.allows(link, means := self._family.mean(link)):
                return self._family.deviance(response.y, means, response.weights)
        means = null_means(self._family, response.y, response.weights, offset)
        return self._family.deviance(response.y, means, response.weights)

    @property
    def r_squared(self) -> float:
        """The share of the null deviance that the model explains."""
        return 1 - self.deviance / self.null_deviance if self.null_deviance > 0 else math.nan

    @property
    def df_residual(self) -> float:
        """The number of rows less the effective degrees of freedom."""
        return self.nobs - self.edf

    @property
    def gcv(self) -> float:
        """Generalised cross-validation: n · deviance / (n − edf)²."""
        left = self.nobs - self.edf
        return self.nobs * self.deviance / left**2 if left > LEAST_DF else math.inf

    @property
    def _gcv_is_meaningful(self) -> bool:
        return self.edf <= _GCV_LIMIT * self.nobs

    # ---- Prediction ----

    @single_blas()
    def predict(
        self,
        newdata: Any = None,
        type: str = "response",
        se: bool = False,
        interval: str | None = None,
        level: float = 0.95,
    ) -> Any:
        """Predict `newdata`, or the training rows. An incomplete row gives NaN.

        Returns a Series with `newdata`'s index or, with `se` or an `interval` ("confidence" or
        "prediction"), a frame of `fit`, `se`, `lower` and `upper`. `type` is "response", "link",
        "terms" (a frame of centred terms) or, for a categorical response, "class".

        >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
        >>> fit.predict({"weight": [3000]}, interval="prediction").round(1)
            fit   se  lower  upper
        0  23.3  0.2   14.7   31.8
        """
        check_choice("type", type, ("response", "link", "terms", "class"))
        check_number("level", level, above=0, below=1)
        if interval is not None:
            check_choice("interval", interval, ("confidence", "prediction"))
        if newdata is None:
            scope, index = self._sample.scope, self._sample.index
        else:
            table, index = self.design.read(newdata)
            scope = self.design.scope(table)
        if type == "terms":
            return self._term_frame(scope, index, bool(se or interval), level)
        if type == "class":
            return self._classify(self._mean(scope), index)
        link = self._link(scope)
        if not (se or interval):
            return self._labelled(link if type == "link" else self._family.mean(link), index, "fit")
        error = self._link_se(scope) if se or interval == "confidence" else None
        if interval == "prediction":
            weights = self._response.weights if newdata is None else 1.0
            columns = self._prediction_band(scope, link, error, level, weights)
        else:
            assert error is not None
            columns = self._band(link, error, level, on_response=type == "response")
        return pd.DataFrame(columns, index)

    def _quantile(self, level: float) -> float:
        upper = (1 + level) / 2
        return ndtri(upper) if self._family.known_dispersion else stdtrit(self._error_df, upper)

    @property
    def _error_df(self) -> float:
        """The degrees of freedom of the estimated dispersion."""
        return self.df_residual

    @property
    def _dispersion(self) -> float:
        """The variance of a row of weight one, for models that have standard errors."""
        if self._family.known_dispersion:
            return 1.0
        return self._pearson / self.df_residual if self.df_residual > LEAST_DF else math.nan

    @property
    def _pearson(self) -> float:
        """The sum of squared Pearson residuals."""
        return self.deviance

    @property
    def _reference_df(self) -> float:
        """tr(2S − S'S) for the influence matrix S: the mean of the deviance that noise explains."""
        return self.edf

    def _band(
        self, link: Floats, error: Floats, level: float, on_response: bool = False
    ) -> dict[str, Floats]:
        """Wald limits, formed on the scale of the link so that they keep to the mean's range."""
        half = self._quantile(level) * error
        if not on_response or self._family.link == "identity":
            return {"fit": link, "se": error, "lower": link - half, "upper": link + half}
        mean = self._family.mean(link)
        lower, upper = self._family.mean_limits(link - half, link + half)
        error = error * np.abs(self._family.slope(mean))
        return {"fit": mean, "se": error, "lower": lower, "upper": upper}

    def _prediction_band(
        self, scope: Scope, link: Floats, error: Floats | None, level: float, weights: Any
    ) -> dict[str, Floats]:
        """Limits for a new response, of which `weights` divide the variance."""
        band = self._band(link, self._link_se(scope) if error is None else error, level, True)
        if self._family.distribution not in ("gaussian", "huber"):
            raise NlregError(
                f"Prediction intervals need a Gaussian response, not a {self._family.name} one. "
                "Use interval='confidence' for the mean."
            )
        half = self._quantile(level) * np.sqrt(band["se"] ** 2 + self._dispersion / weights)
        return band | {"lower": band["fit"] - half, "upper": band["fit"] + half}

    def _term_frame(self, scope: Scope, index: pd.Index, se: bool, level: float) -> pd.DataFrame:
        raise NlregError(
            f"type='terms' is for sums of terms, which {self._name}() does not fit. Use effects()."
        )

    def _classify(self, mean: Floats, index: pd.Index) -> pd.Series:
        if self._family.distribution not in ("binomial", "multinomial"):
            raise NlregError("type='class' needs the binomial or the multinomial family.")
        chances = np.column_stack([1 - mean, mean]) if mean.ndim == 1 else mean
        codes = np.where(np.isnan(chances[:, 0]), -1, chances.argmax(axis=1))
        labels = pd.Categorical.from_codes(codes, pd.Index(self._family.classes or (0, 1)))
        return pd.Series(labels, index, name="class")

    # ---- Importance and effects ----

    @cached_property
    def _predictors(self) -> list[Variable]:
        """The source variables, less those that only an offset uses."""
        return [v for v in self.design.variables if v.name not in self.design.offset_only]

    def _variable(self, name: str) -> Variable:
        by_name = {variable.name: variable for variable in self._predictors}
        if name not in by_name:
            raise NlregError(f"{name!r} is not a predictor of this model.{suggest(name, by_name)}")
        return by_name[name]

    @cached_property
    def _probe_rows(self) -> Ints:
        """The training rows on which variables are varied; fewer where the variables are many."""
        size = np.clip(40_000 // max(len(self._predictors), 1), 250, 8000)
        return spread_rows(self._row_order, int(size))

    def _rises(self, names: Sequence[str]) -> Floats:
        """The rise in mean loss when each of these variables is permuted."""
        rows, family = self._probe_rows, self._family
        table = self._sample.table.take(rows)
        y, weights = self._response.y[rows], self._response.weights[rows]
        weights = weights / weights.mean()
        return rise_in_loss(
            table,
            names,
            self._varied(table, rows),
            lambda link: weights * family.unit_deviance(y, family.mean(link)),
        )

    @cached_property
    def _permutation_importance(self) -> Importance:
        names, family = [variable.name for variable in self._predictors], self._family
        rises = self._rises(names)
        loss = "squared error" if family.distribution == "gaussian" else "deviance"
        note = f"The rise in mean {loss} when the variable is permuted; the largest is 100."
        return Importance(names, rises, "loss_increase", "Rise in loss", note)

    @single_blas()
    def importance(self, method: str | None = None) -> pd.DataFrame:
        """Each variable's `importance` (the top is 100) and the raw measure, largest first.

        >>> nl.lm("mpg ~ weight + year", nl.datasets.load("auto")).importance()["variable"][0]
        'weight'
        """
        return self._importance(method).frame()

    def _panels(self, variables: Any, scale: str | None, residuals: bool) -> list[Panel]:
        """Panels for the given names or pairs of names; by default, for the whole model."""
        if scale is not None:
            check_choice("scale", scale, ("link", "response"))
        if variables is None:
            groups = self._panel_variables()
        else:
            names = [variables] if isinstance(variables, str) else variables
            groups = [[self._variable(n) for n in np.atleast_1d(group).tolist()] for group in names]
        if any(len(group) not in (1, 2) for group in groups):
            raise NlregError("An effect is of one variable, or of two together.")
        with single_blas():
            return [self._panel(group, scale, residuals) for group in groups]

    def effects(self, variable: str | Sequence[str], scale: str | None = None) -> pd.DataFrame:
        """The frame behind the effect plot of a variable, or of a pair of them.

        >>> fit = nl.gam("wage ~ s(age, 4) + education", nl.datasets.load("wage"))
        >>> list(fit.effects("age").columns)
        ['age', 'fit', 'se', 'lower', 'upper']
        """
        return self._panels([variable], scale, False)[0].frame

    # ---- Reports ----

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
        from nlreg.models import presentation

        return presentation.plot(self, variables, scale=scale, residuals=residuals, rug=rug, ax=ax)

    def diagnostics(self) -> pd.DataFrame:
        """The frame behind `plot_diagnostics()`.

        >>> len(nl.lm("mpg ~ weight", nl.datasets.load("auto")).diagnostics())
        392
        """
        from nlreg.models import presentation

        return presentation.diagnostics(self)

    def plot_diagnostics(self, *, ax: Any = None) -> "Figure":
        """Residuals against fitted, Q-Q, scale-location, and observed against predicted.

        >>> figure = nl.lm("mpg ~ weight", nl.datasets.load("auto")).plot_diagnostics()
        """
        from nlreg.models import presentation

        return presentation.plot_diagnostics(self, ax=ax)

    def plot_importance(self, *, ax: "Axes | None" = None) -> "Figure":
        """A bar for each of the most important variables.

        >>> figure = nl.lm("mpg ~ weight + year", nl.datasets.load("auto")).plot_importance()
        """
        from nlreg.models import presentation

        return presentation.plot_importance(self, ax=ax)

    def report(self, path: str | PathLike[str], **settings: Any) -> None:
        """Write the summary, the plots and a methods paragraph to one .html or .docx file.

        >>> nl.lm("mpg ~ weight", nl.datasets.load("auto")).report("fit.html")
        """
        from nlreg.models import presentation

        presentation.write_report(self, path, **settings)

    def __repr__(self) -> str:
        return f"<{self._name}: {self.formula}>"
