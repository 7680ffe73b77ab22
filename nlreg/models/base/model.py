"""The class that users see. It holds a `Fitted`, and hands each request to a function of that."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import FrozenInstanceError
from os import PathLike
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar

import pandas as pd

from nlreg.data.frames import snapshot
from nlreg.errors import check_flag, check_number
from nlreg.formula.language.lists import updated
from nlreg.models.base import diagnostics, effects, prediction
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.journal import Request
from nlreg.models.base.large import by_batch, for_each_row, needs_memory
from nlreg.models.base.methods import methods_section
from nlreg.models.base.not_offered import OF_PREDICT, advising, check_names
from nlreg.models.base.questions import Names, Questions
from nlreg.models.base.scoring.importance import importance_on
from nlreg.models.base.scoring.report import Score, score
from nlreg.models.base.summary import Summary
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats
from nlreg.report.equation import Equation
from nlreg.report.labels import Given, Labels
from nlreg.report.paper import HasSections
from nlreg.report.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

P = ParamSpec("P")
R = TypeVar("R")


class Result(HasSections):
    """What holds a fit: a model, or a search with the model that it chose."""

    fit: Fitted


# For each kind of fit, the class that users see and the class that describes it.
MODELS: dict[type[Fitted], tuple[type["Model"], type[Summary]]] = {}
# The kind of fit that each public fitting function makes.
FITTERS: dict[Callable[..., Any], type[Fitted]] = {}


def model_of(fit: Fitted) -> Any:
    return MODELS[type(fit)][0](fit)


def summary_of(fit: Fitted) -> Any:
    return MODELS[type(fit)][1](fit)


def fitter(kind: type[Fitted]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Mark a public fitting function, and tell `tune` which kind of fit it makes."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        known = list(inspect.signature(function).parameters)

        @functools.wraps(function)
        def fit(*args: P.args, **kwargs: P.kwargs) -> R:
            check_names(kwargs, known)
            with single_blas():
                return function(*args, **kwargs)

        FITTERS[fit] = kind
        return fit

    return decorate


class Model(Result, Questions):
    """A fitted model. It never changes: `update` returns a new one.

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

    def __init__(self, fit: Fitted) -> None:
        vars(self)["fit"] = fit

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(
            f"A model cannot be changed, so {name} cannot be set. Use update()."
        )

    def __init_subclass__(
        cls, fitted: type[Fitted] | None = None, summary: type[Summary] = Summary
    ) -> None:
        if fitted is not None:
            MODELS[fitted] = cls, summary

    def __repr__(self) -> str:
        return f"<{self.fit.name}: {self.formula}>"

    @property
    def _summary(self) -> Any:
        return summary_of(self.fit)

    def _labelled_summary(self, labels: Given) -> Any:
        return summary_of(self.fit.labelled(labels))

    def _by_row(self, values: Floats, name: str, scale: str = "response") -> Any:
        return prediction.labelled(self.fit.family, values, self.fit.sample.index, name, scale)

    # ---- Numbers ----

    @property
    def formula(self) -> str:
        """The formula, as it was given."""
        return self.fit.design.formula

    @property
    def coef(self) -> pd.Series:
        """The coefficients, by name."""
        names, values = self.fit.coefficients
        return pd.Series(values, pd.Index(names), float, "estimate", copy=True)

    @property
    @for_each_row
    def fitted(self) -> pd.Series:
        """The fitted means, with the index of the rows used."""
        return self._by_row(self.fit.family.expected(self.fit.means), "fitted")

    @property
    @for_each_row
    def residuals(self) -> pd.Series:
        """The response less the fitted means."""
        return self._by_row(self.fit.residuals, "residual")

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self.fit.nobs

    @property
    def edf(self) -> float:
        """The effective degrees of freedom. Each model's page defines them."""
        return self.fit.edf

    @property
    def df_residual(self) -> float:
        """The number of rows less the effective degrees of freedom."""
        return self.fit.df_residual

    @property
    def deviance(self) -> float:
        """The deviance: for a Gaussian model, the weighted sum of squared residuals."""
        return self.fit.deviance

    @property
    def null_deviance(self) -> float:
        """The deviance of the offset and a constant, if the model spans one; else of the offset."""
        return self.fit.null_deviance

    @property
    def r_squared(self) -> float:
        """The share of the null deviance that the model explains."""
        return self.fit.r_squared

    @property
    def gcv(self) -> float:
        """Generalised cross-validation: n · deviance / (n − edf)²."""
        return self.fit.gcv

    @property
    def converged(self) -> bool:
        """Whether the solver met its tolerance."""
        return self.fit.converged

    # ---- Predicting and refitting ----

    @advising(OF_PREDICT)
    @single_blas()
    def predict(
        self,
        newdata: Any = None,
        type: str = "response",
        se: bool = False,
        interval: str | None = None,
        level: float = 0.95,
        *,
        exclude: Names = None,
        q: Any = None,
    ) -> Any:
        """Predict `newdata`, or the training rows. An incomplete or inestimable row gives NaN.

        Returns a Series with `newdata`'s index or, with `se` or an `interval` ("confidence" or
        "prediction"), a frame of `fit`, `se`, `lower` and `upper`. `exclude` names terms to hold
        at zero, or is "random". Parquet files and lazy frames give a result that is computed on
        demand. `type` is one of:

        - "response" or "link";
        - "parameters", a frame of the distribution's parameters in their natural units;
        - "class", for a categorical response;
        - "terms", a frame of the centred terms;
        - "lpmatrix", the frame that times `coef` gives the linear predictor, less any offset;
        - "quantile", the quantiles `q` of the fitted distribution;
        - "cdf", the probability of a response no greater than the row's own.

        >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
        >>> fit.predict({"weight": [3000]}, interval="prediction").round(1)
            fit   se  lower  upper
        0  23.3  0.2   14.7   31.8
        """
        request = functools.partial(
            prediction.predict,
            type=type,
            se=se,
            interval=interval,
            level=level,
            exclude=exclude,
            q=q,
        )
        if newdata is None and self.fit.sample.drawn:
            return by_batch(self, lambda part: request(part.fit, None))
        return request(self.fit, newdata)

    @single_blas()
    def update(self, formula: Any = None, **changes: Any) -> Self:
        """Refit with another formula, in which `.` is the old side, or with other arguments.

        >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
        >>> list(fit.update(". ~ . + year").coef.index)
        ['(Intercept)', 'weight', 'year']
        """
        fit = self.fit
        if formula is not None:
            changes["formula"] = updated(fit.design.expanded, formula)
        if "family" in changes and "link" in fit.call.argument_names:
            changes.setdefault("link", None)  # as in R, where the link is part of the family
        if "data" not in changes and fit.training is not None and fit.training.drawn:
            changes["data"] = fit.training.whole.data
        return model_of(fit.from_call(fit.call.changed(**changes)))

    def with_labels(self, labels: Given) -> Self:
        """The same model, which prints and draws these words for its variables and levels.

        A model also takes them from its frame's ``attrs["labels"]``, and they are saved with it.

        >>> fit = nl.lm("mpg ~ weight", nl.datasets.load("auto"))
        >>> "Weight (lb)" in str(fit.with_labels({"weight": "Weight (lb)"}).summary())
        True
        """
        return model_of(self.fit.labelled(labels))

    # ---- Tables ----

    @single_blas()
    def summary(self, *, labels: Given = None) -> Report:
        """Coefficients, effective df, GCV and variable importance, as a report.

        >>> report = nl.lm("mpg ~ weight", nl.datasets.load("auto")).summary()
        >>> "Variable importance" in str(report)
        True
        """
        return summary_of(self.fit.labelled(labels)).report()

    @single_blas()
    def journal_table(
        self,
        *,
        labels: Given = None,
        exponentiate: bool | None = None,
        level: float = 0.95,
        per: Mapping[str, float] | None = None,
        at: Mapping[str, Any] | None = None,
        intercept: bool = False,
        test: str | None = None,
        bootstrap: int | None = None,
        seed: int = 0,
    ) -> Report:
        """The table that a paper prints: each variable with its levels, estimates and p-value.

        - `exponentiate`: by default, give odds, rate or hazard ratios wherever the link has them.
        - `per`: the rise for which to give a slope, as in ``{"age": 10}``.
        - `at`: a reference and the values to compare with it, as in ``{"age": [40, 20, 60]}``. By
          default a curve has its 10th and 90th percentiles compared with its median.
        - `intercept`: show it too.
        - `test`: "Wald", in place of a generalised linear model's likelihood-ratio tests.

        A model with no coefficients to interpret, such as `mars` or `nnet`, has its average
        comparisons, and `bootstrap=200` gives them intervals.

        >>> wage = nl.datasets.load("wage")
        >>> fit = nl.glm("I(wage > 150) ~ age + jobclass", wage, family="binomial")
        >>> fit.journal_table(per={"age": 10}).table[["label", "n", "estimate"]].round(2)
                    label       n  estimate
        0     age, per 10     NaN      1.26
        1        jobclass     NaN       NaN
        2   1. Industrial  1544.0       NaN
        3  2. Information  1456.0      2.39
        """
        request = Request(
            exponentiate=exponentiate,
            level=level,
            per={} if per is None else per,
            at={} if at is None else at,
            intercept=intercept,
            test=test,
            bootstrap=bootstrap,
            seed=seed,
        )
        request.check(self.fit)
        return self._labelled_summary(labels).journal_table(request)

    def methods(self, *, labels: Given = None) -> Report:
        """The paragraphs of a paper's Methods, and the works that they cite.

        >>> fit = nl.gam("accel ~ s(times)", nl.datasets.load("mcycle"))
        >>> "(Wood 2011)" in fit.methods().to_html()
        True
        """
        summary = self._labelled_summary(labels)
        return Report("", tuple(methods_section(summary))).styled(labels=summary.fit.labels)

    @single_blas()
    def tidy(
        self, conf_int: bool = False, exponentiate: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """A row for each coefficient: `term`, `estimate` and, where they exist, its test.

        `conf_int` adds `lower` and `upper`. `exponentiate` turns those and `estimate` into odds,
        rate or hazard ratios; as in broom, `std_error` stays on the link's scale.

        >>> list(nl.lm("mpg ~ weight", nl.datasets.load("auto")).tidy().columns)
        ['term', 'estimate', 'std_error', 'statistic', 'p_value']
        """
        return self._summary.tidy(
            conf_int=check_flag("conf_int", conf_int),
            exponentiate=check_flag("exponentiate", exponentiate),
            level=check_number("level", level, above=0, below=1),
        )

    @single_blas()
    def glance(self) -> pd.DataFrame:
        """The measures of fit, in one row.

        >>> int(nl.lm("mpg ~ weight", nl.datasets.load("auto")).glance()["nobs"][0])
        392
        """
        values = {name: each.value for name, each in self._summary.statistics().items()}
        return pd.DataFrame([{"nobs": self.nobs, **values, "converged": self.converged}])

    @single_blas()
    def augment(self, newdata: Any = None) -> pd.DataFrame:
        """The rows used with `.fitted`, `.resid` and any diagnostics; or `newdata` with `.fitted`.

        >>> ".resid" in nl.lm("mpg ~ weight", nl.datasets.load("auto")).augment()
        True
        """
        if newdata is not None:
            return diagnostics.augmented(snapshot(newdata), {".fitted": self.predict(newdata)})
        if self.fit.sample.drawn:
            raise needs_memory("Unlike fitted, residuals and predict(), augment()")
        added = {".fitted": self.fitted, ".resid": self.residuals, **self.fit.row_measures()}
        source = self.fit.call.source
        assert source is not None  # a fit has its source whenever it has its rows
        return diagnostics.augmented(source.data.iloc[self.fit.sample.rows], added)

    @single_blas()
    def score(self, test: Any, threshold: float | None = None, *, labels: Given = None) -> Score:
        """How well the model predicts the rows of `test`, as a report with a `table` and `plot()`.

        Numbers get RMSE, MAE and R². Classes get AUC, accuracy, log loss, the Brier score and a
        confusion matrix; of two, the event is predicted above `threshold`, by default 0.5.

        >>> credit = nl.datasets.load("credit")
        >>> fit = nl.glm("Status ~ Seniority + Records + Amount", credit[:3000], family="binomial")
        >>> fit.score(credit[3000:]).table[["metric", "value"]].head(2).round(2)
             metric  value
        0       auc   0.76
        1  accuracy   0.75
        """
        return score(self.fit.labelled(labels), test, threshold)

    @single_blas()
    def importance(self, method: str | None = None, *, data: Any = None) -> pd.DataFrame:
        """Each variable's `importance` (the top is 100) and the raw measure, largest first.

        With `data`, such as a test set, it is the permutation importance on those rows.

        >>> nl.lm("mpg ~ weight + year", nl.datasets.load("auto")).importance()["variable"][0]
        'weight'
        """
        if data is not None:
            return importance_on(self._summary, data, method).frame()
        return self._summary.importance(method).frame()

    def effects(self, variable: str | Sequence[str], scale: str | None = None) -> pd.DataFrame:
        """The frame behind the effect plot of a variable, or of a pair of them.

        With `scale="response"`, `fit` is the mean prediction over the training rows, with the
        variable set to each value in turn.

        >>> fit = nl.gam("wage ~ s(age, 4) + education", nl.datasets.load("wage"))
        >>> list(fit.effects("age").columns)
        ['age', 'fit', 'se', 'lower', 'upper']
        """
        return effects.effect_frame(self._summary, variable, scale)

    def diagnostics(self) -> pd.DataFrame:
        """The frame behind `plot_diagnostics()`.

        >>> len(nl.lm("mpg ~ weight", nl.datasets.load("auto")).diagnostics())
        392
        """
        return diagnostics.diagnostics(self.fit)[0]

    def equation(self) -> Equation:
        """The fitted equation, as text and LaTeX. If that is too long to read, only its form.

        >>> nl.lm("mpg ~ year", nl.datasets.load("auto")).equation().styled(digits=3)
        mpg = -70 + 1.23 * year
        """
        return self._summary.equation()

    # ---- Plots and files. matplotlib is imported only when one is asked for. ----

    def plot(
        self,
        variables: Any = None,
        *,
        scale: str | None = None,
        residuals: bool = False,
        rug: bool = True,
        same_scale: bool = True,
        labels: Given = None,
        ax: Any = None,
    ) -> "Figure":
        """A panel for each effect; with one predictor, the data and the curve.

        The panels share one scale, unless `same_scale` is False.

        >>> figure = nl.gam("accel ~ s(times)", nl.datasets.load("mcycle")).plot()
        """
        from nlreg.models.base.figures import plot_effects

        return plot_effects(
            self._labelled_summary(labels),
            variables,
            scale=scale,
            residuals=residuals,
            rug=rug,
            same_scale=same_scale,
            ax=ax,
        )

    def plot_diagnostics(self, *, labels: Given = None, ax: Any = None) -> "Figure":
        """Residuals against fitted, Q-Q, scale-location, and observed against predicted.

        >>> figure = nl.lm("mpg ~ weight", nl.datasets.load("auto")).plot_diagnostics()
        """
        from nlreg.models.base.figures import plot_diagnostics

        return plot_diagnostics(self.fit.labelled(labels), ax=ax)

    def plot_centiles(
        self,
        variable: str | None = None,
        q: Any = None,
        ax: "Axes | None" = None,
        *,
        at: Mapping[str, Any] | None = None,
        labels: Given = None,
    ) -> "Figure":
        """Quantiles of the response against a numeric variable, drawn over the data.

        `q` is by default the centiles of a growth chart, from the 3rd to the 97th, or else the
        quantiles that were fitted. Other variables are held at the values in `at`, or else at
        their median or commonest level; only the rows at those levels are drawn.

        >>> data = nl.datasets.load("mcycle")
        >>> fit = nl.gam(["accel ~ s(times)", "~ s(times)"], data, family="gaulss")
        >>> figure = fit.plot_centiles(q=[0.1, 0.5, 0.9])
        """
        from nlreg.models.base.centiles import plot_centiles

        return plot_centiles(self.fit.labelled(labels), self.predict, variable, q, at or {}, ax)

    def plot_importance(
        self, *, data: Any = None, labels: Given = None, ax: "Axes | None" = None
    ) -> "Figure":
        """A bar for each of the most important variables. `data` is as for `importance`.

        >>> figure = nl.lm("mpg ~ weight + year", nl.datasets.load("auto")).plot_importance()
        """
        from nlreg.models.base.figures import plot_importance

        return plot_importance(self._labelled_summary(labels), data, ax=ax)

    @single_blas()
    def sections(self, labels: Given | Labels = None) -> Report:
        """Its Methods and Results, as the document that `report` writes.

        >>> "Table 1" in str(nl.lm("mpg ~ weight", nl.datasets.load("auto")).sections())
        True
        """
        from nlreg.models.base.presentation import fit_sections

        return fit_sections(summary_of(self.fit.labelled(labels)))

    def save(self, path: str | PathLike[str], *, data: bool = True) -> None:
        """Write the model to a file that `nl.load` opens, in this and every later release.

        The file holds only the rows and columns that were used. With `data=False` it holds none,
        except those that prediction needs: every row for `knn` and `loess`, the support vectors
        of a nonlinear `svr`, the donors of "impute_knn", and a Cox model's times of events and
        running means of its predictors. Such a model still predicts and reports, but has no
        residuals or effect plots.

        >>> nl.lm("mpg ~ weight", nl.datasets.load("auto")).save("fit.nlreg", data=False)
        >>> nl.load("fit.nlreg").predict({"weight": [3000]}).round(1).tolist()
        [23.3]
        """
        from nlreg.storage import save

        save(self, path, data=data)
