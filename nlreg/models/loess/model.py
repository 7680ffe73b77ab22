"""Local regression (Cleveland and Devlin 1988; Cleveland, Grosse and Shyu 1992)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from nlreg.data.table import Table, Variable
from nlreg.errors import (
    DataError,
    FormulaError,
    NlregError,
    check_choice,
    check_count,
    check_flag,
    check_number,
    suggest,
    warn,
)
from nlreg.formula.design.design import Scope, Term
from nlreg.formula.sample import Sample
from nlreg.inference.effects import Panel, is_discrete
from nlreg.models.base.call import Call, fitter
from nlreg.models.base.matrix import MatrixModel, least_squares_problem
from nlreg.models.base.model import Model
from nlreg.models.base.scaling import Scaling
from nlreg.models.loess import solver as solver
from nlreg.models.loess import summary as loess_report
from nlreg.numerics.local.regression import neighbour_count, predictor_scales
from nlreg.numerics.threads import single_blas
from nlreg.numerics.ties import with_exact_ties
from nlreg.records import Floats, Ints, record
from nlreg.report import document as doc

_MOST_PREDICTORS = 4
_DEGREES = ("constant", "linear", "quadratic")


@record("loess_options")
class LoessOptions:
    span: float | str
    degree: int
    family: str
    parametric: tuple[str, ...]
    normalize: bool
    surface: str

    def __post_init__(self) -> None:
        span, names = self.span, self.parametric or ()
        if not isinstance(names, str | list | tuple) or not all(isinstance(n, str) for n in names):
            raise NlregError(f"parametric must be the names of predictors, not {names!r}.")
        if isinstance(span, str) and span.upper() != "GCV":
            raise NlregError(f"span must be a number above 0 or 'GCV', not {span!r}.")
        checked = {
            "span": "GCV" if isinstance(span, str) else check_number("span", span, above=0),
            "degree": check_count("degree", self.degree, least=0, most=2),
            "family": check_choice("family", self.family, ("gaussian", "symmetric")),
            "parametric": (names,) if isinstance(names, str) else tuple(names),
            "normalize": check_flag("normalize", self.normalize),
            "surface": check_choice("surface", self.surface, ("interpolate", "direct")),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if names and self.degree == 0:
            raise NlregError("With degree=0 a parametric predictor has no effect. Use 1 or 2.")


def _main_effects(sample: Sample) -> Sample:
    """The sample with a term for each predictor: as in R, x * z and x:z both mean x and z."""
    design = sample.design
    inputs = {each.label: each for term in design.terms for each in term.inputs}
    if factors := [label for label, each in inputs.items() if each.levels is not None]:
        raise FormulaError(
            f"loess() needs numeric predictors, but {factors[0]} is a factor. Put it beside a "
            "local smooth with gam(), as in y ~ lo(x) + g, or fit each level with subset=."
        )
    if all(len(term.inputs) == 1 for term in design.terms):
        return sample
    terms = []
    for start, (label, each) in enumerate(inputs.items()):
        if np.asarray(each.value(sample.scope)).size > sample.n:
            raise FormulaError(f"loess() fits all interactions itself: join {label} with a +.")
        sources = next(term.variables for term in design.terms if label in term.parts)
        own = tuple(name for name in sources if name in each.variables) or sources
        terms.append(Term(label, (label,), own, start, (each,), ("",)))
    return replace(sample, design=replace(design, terms=tuple(terms)))


def _with_ties(matrix: Floats) -> Floats:
    """The matrix, in whose columns values that differ only by rounding error are equal."""
    tied = np.empty_like(matrix)
    for j, column in enumerate(matrix.T):
        tied[:, j] = with_exact_ties(column)
    return tied


def _arrange(names: Sequence[str], x: Floats, parametric: Sequence[str]) -> tuple[Ints, int]:
    """The columns to use, with the parametric ones last, and how many of them are not."""
    if not 1 <= len(names) <= _MOST_PREDICTORS:
        raise FormulaError(
            f"loess() takes 1 to {_MOST_PREDICTORS} predictors, not {len(names)}."
            + " For more, use gam() with lo() or s() terms, or mars()." * bool(names)
        )
    for name in parametric:
        if name not in names:
            hint = suggest(name, names) or f" They are {', '.join(names)}."
            raise NlregError(f"parametric names {name!r}, which is not a predictor.{hint}")
    local = [j for j, name in enumerate(names) if name not in parametric]
    if not local:
        raise NlregError("Every predictor is parametric, so nothing is local. Use lm().")
    constant = [j for j, column in enumerate(x.T) if (column == column[0]).all()]
    for j in constant:
        warn(f"{names[j]} is constant, so the fit does not depend on it. Remove it.")
    # By name, so that which aliased monomial is dropped does not depend on the formula's order.
    order = sorted(range(len(names)), key=lambda j: names[j])
    first = [j for j in order if j in local and j not in constant] or local[:1]
    last = [j for j in order if j not in local and j not in constant]
    return np.array(first + last), len(first)


def _check_span(n: int, d: int, span: float, degree: int) -> None:
    """The farthest neighbour has no weight, so a fit needs one more than its coefficients."""
    needed = solver.coefficient_count(d, degree) + 1
    fit = f"A local {_DEGREES[degree]} in {d} predictor{'s' * (d > 1)} needs {needed} rows"
    if n < needed:
        raise DataError(f"{fit}, but there are {n}.{' Lower the degree.' * (degree > 0)}")
    if (count := neighbour_count(n, span)) < needed:
        least = math.ceil(1e4 * needed / n) / 1e4
        raise NlregError(
            f"{fit}, but span={span:g} takes {count}. Use a span of {least:g} or more."
        )


def _fit_at(smoother: solver.Smoother, points: Floats, *, bridges_gaps: bool) -> Floats:
    return smoother.bridged(points) if bridges_gaps else smoother.at(points)[:, solver.FIT]


class _Problem:
    """A sample, scaled and arranged for local fits of any span."""

    def __init__(self, options: LoessOptions, sample: Sample) -> None:
        self.sample = sample = _main_effects(sample)
        matrix, y, weights = least_squares_problem(sample)
        matrix = _with_ties(matrix)
        self.columns, self.metric = _arrange(sample.design.names, matrix, options.parametric)
        x = matrix.take(self.columns, axis=1)
        if options.normalize and x.shape[1] > 1:
            scales = predictor_scales(x)
        else:  # any common scale gives the same fit
            scales = np.full(x.shape[1], np.ptp(x[:, 0]) or 1.0)
        self.scaling = Scaling(np.partition(x, len(x) // 2, axis=0)[len(x) // 2].copy(), scales)
        self.x, direct = self.scaling.apply(x), options.surface == "direct"
        self.start = solver.smoother(self.x, y, weights, 1.0, options.degree, self.metric, direct)

    def smoothers(self, options: LoessOptions) -> tuple[solver.Smoother, solver.Smoother]:
        """The plain fit with the options' span, and the robust one if they ask for it."""
        span, symmetric = options.span, options.family == "symmetric"
        n, d = self.x.shape
        _check_span(n, d, 1.0 if isinstance(span, str) else span, options.degree)
        span = solver.choose_span(self.start, symmetric) if isinstance(span, str) else span
        plain = replace(self.start, span=span)
        return plain, solver.robust(plain) if symmetric else plain


@record("loess")
class Loess(MatrixModel):
    """A local regression. Like any memory-based smoother, it keeps its training values.

    `x` is the `columns` of the design matrix after `scaling`, and the first `metric` of them count
    in a distance. `robustness` is each row's last bisquare weight, or None.

    `span` is the span in use, whether it was given or chosen. With `bridges_gaps`, predictions in a
    wide gap between rows lean on the fits at its ends.

    >>> fit = nl.loess("accel ~ times", nl.datasets.load("mcycle"), span=0.3)
    >>> print(f"{fit.span} {fit.enp:.0f} {fit.sigma:.0f}", fit.smooths["term"][0])
    0.3 11 23 lo(times)
    """

    _name = "loess"
    _title = "Local regression"
    _shared_options = ("span",)

    columns: Ints
    metric: int
    scaling: Scaling
    x: Floats
    y: Floats
    weights: Floats
    robustness: Floats | None
    span: float
    bridges_gaps: bool = False

    @classmethod
    def _fit(cls, call: Call, sample: Sample) -> Self:
        problem = _Problem(call.options, sample)
        plain, final = problem.smoothers(call.options)
        sample, start = problem.sample, problem.start
        fitted = final.fitted if sample.offset is None else final.fitted + sample.offset
        rows = problem.columns, problem.metric, problem.scaling, problem.x, start.y, start.weights
        model = cls(
            call,
            sample.design,
            sample,
            *rows,
            robustness=final.robustness,
            span=plain.span,
            bridges_gaps=not start.direct,
        )
        return model._knowing(_plain=plain, _final=final, _fitted=fitted)

    @classmethod
    def _predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """The rows are arranged once for all spans, and only the held-out ones are fitted."""
        problem = _Problem(calls[0].options, sample)
        design = problem.sample.design

        def predict(final: solver.Smoother, matrix: Floats) -> Floats:
            points = problem.scaling.apply(matrix.take(problem.columns, axis=1))
            return _fit_at(replace(final, wanted=points), points, bridges_gaps=not final.direct)

        scope = design.scope(table)
        for position, call in enumerate(calls):
            final = problem.smoothers(call.options)[1]
            yield position, cls._through_matrix(design, scope, partial(predict, final)), True

    # ---- The smoother, and its statistics ----

    @cached_property
    def _plain(self) -> solver.Smoother:
        """The fit without robustness weights, which defines the degrees of freedom."""
        degree, direct = self.call.options.degree, self.call.options.surface == "direct"
        return solver.smoother(self.x, self.y, self.weights, self.span, degree, self.metric, direct)

    @cached_property
    def _final(self) -> solver.Smoother:
        plain = self._plain
        return plain if self.robustness is None else replace(plain, robustness=self.robustness)

    @cached_property
    def _linearised(self) -> solver.Smoother:
        """The linear smoother whose residuals measure the noise: of y, or of pseudo-values."""
        plain = self._plain
        return (
            plain if self._final is plain else replace(plain, y=solver.pseudo_values(self._final))
        )

    @property
    @single_blas()
    def edf(self) -> float:
        """The trace of the smoother matrix: R's `trace.hat`."""
        return self._plain.trace

    @property
    @single_blas()
    def enp(self) -> float:
        """The equivalent number of parameters that R prints, tr SS′."""
        return self._plain.enp

    @property
    def sigma(self) -> float:
        """The residual standard error, √(RSS/δ₁); NaN if the fit interpolates."""
        return math.sqrt(self._dispersion)

    @property
    def converged(self) -> bool:
        """Always true: a robust fit is defined by a fixed number of steps."""
        return True

    @property
    @single_blas()
    def _dispersion(self) -> float:
        return self._linearised.dispersion

    @property
    def _error_df(self) -> float:
        return self._plain.error_df

    @property
    def _reference_df(self) -> float:
        return len(self.y) - self._plain.delta1

    # ---- Prediction ----

    def _points(self, matrix: Floats) -> Floats:
        return self.scaling.apply(matrix.take(self.columns, axis=1))

    def _variance(self, matrix: Floats) -> Floats:
        return self._final.at(self._points(matrix))[:, solver.VARIANCE]

    def _predict_matrix(self, x: Floats) -> Floats:
        return _fit_at(self._final, self._points(x), bridges_gaps=self.bridges_gaps)

    def _link_se(self, scope: Scope) -> Floats:
        design = replace(self.design, offsets=())
        variance = self._through_matrix(design, scope, self._variance)
        offset = self.design.offset(scope)
        return self.sigma * np.sqrt(variance) + (0 if offset is None else 0 * offset)

    def _prediction_band(
        self, scope: Scope, link: Floats, error: Floats | None, level: float, weights: Any
    ) -> dict[str, Floats]:
        """Normal theory; but a robust fit's σ leaves out the tails, so it gets conformal limits."""
        if self.robustness is None:
            return Model._prediction_band(self, scope, link, error, level, weights)
        band = super()._prediction_band(scope, link, error, level, weights)
        return band | {"se": self._link_se(scope) if error is None else error}

    @property
    def _probe_size(self) -> int:
        """Fewer than usual with several predictors, where each prediction may visit every row."""
        n, d = self.x.shape
        evaluations = math.inf if d == 1 else max(2e7 / n, n / 3)
        return int(np.clip(evaluations / (3 * d + 1), 250, 2000))

    def _panel(self, variables: Sequence[Variable], scale: str | None, residuals: bool) -> Panel:
        """Partial dependence or, where these are all the variables, the fit with its band."""
        panel = super()._panel(variables, scale, residuals)
        if len(variables) < len(self.design.variables):
            return panel
        names = [variable.name for variable in sorted(variables, key=is_discrete)]
        grid = panel.frame.iloc[:, : len(names)].set_axis(names, axis=1)
        return replace(panel, frame=panel.frame.assign(**self.predict(grid, interval="confidence")))

    # ---- Reports ----

    def _settings(self) -> list[doc.Field]:
        options, count = self.call.options, neighbour_count(len(self.y), self.span)
        chosen = ", chosen by GCV" * (options.span == "GCV")
        fields = [
            doc.Field("Span", f"{self.span:.4g} ({count:,} neighbours){chosen}"),
            doc.Field("Local fit", f"{_DEGREES[options.degree]}, tricube weights"),
        ]
        if options.parametric:
            fields.append(doc.Field("Parametric in", ", ".join(options.parametric)))
        if self.robustness is not None:
            low = int(np.sum(self.robustness < 0.1))
            rows = f"{low:,} row{'s' * (low != 1)}"
            fields.append(doc.Field("Family", f"symmetric (bisquare; {rows} of weight below 0.1)"))
        return fields

    def _coefficients(self) -> doc.Table:
        return loess_report.intercept_table(self._linearised, robust=self.robustness is not None)

    def _smooth_table(self) -> doc.Table:
        chosen = self.call.options.span == "GCV"
        return loess_report.smooth_table(self._linearised, self.x, self.design.names, chosen)

    @property
    @single_blas()
    def smooths(self) -> pd.DataFrame:
        """The smooth's `edf`, and its tests against a constant and a linear fit, in one row."""
        return pd.DataFrame({column.name: column.values for column in self._smooth_table().columns})

    @classmethod
    def _compare(cls, models: Sequence[Self]) -> doc.Table:
        """The table of `anova` for several fits to the same rows."""
        return loess_report.anova_table([model._linearised for model in models])

    def _body(self) -> list[doc.Part]:
        slopes = [self._slopes()] if self.x.shape[1] > 1 else []
        return [self._coefficients(), self._smooth_table(), *slopes]

    def _statistics(self) -> dict[str, doc.Field]:
        return super()._statistics() | {
            "sigma": doc.Field("Residual std. error", self.sigma, "number"),
            "enp": doc.Field("Equivalent parameters", self.enp, "df"),
        }

    def _row_measures(self) -> dict[str, Any]:
        plain = self._plain
        measures = {".hat": self.weights * plain.at_rows[plain.group, solver.LEVERAGE]}
        if self.robustness is not None:
            measures[".robustness"] = self.robustness.round(10)
        return super()._row_measures() | measures

    def _methods(self) -> str:
        options = self.call.options
        text = (
            f"A local {_DEGREES[options.degree]} regression (loess; Cleveland and Devlin 1988) was "
            f"fitted with tricube weights and a span of {self.span:.3g}"
        )
        text += ", chosen by generalised cross-validation." if options.span == "GCV" else "."
        if options.parametric:
            text += f" The fit was conditionally parametric in {', '.join(options.parametric)}."
        if self.robustness is not None:
            text += f" Outliers were down-weighted by {solver.ROBUST_STEPS} bisquare refits."
        return text

    # ---- Tuning ----

    @classmethod
    def _default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        d = len(_main_effects(sample).design.names)
        least = 4 * solver.coefficient_count(d, call.options.degree) / sample.n
        spans = [0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75]
        return {"span": [*(span for span in spans if span >= least), 1.0]}

    @classmethod
    def _complexity(cls, options: LoessOptions) -> tuple[float, ...]:
        """The effective df is about proportional to the first entry."""
        span = 1.0 if isinstance(options.span, str) else options.span
        return (options.degree + 1) / span, options.degree


@fitter(Loess)
def loess(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Any = None,
    span: float | str = 0.75,
    degree: int = 2,
    family: str = "gaussian",
    parametric: str | Sequence[str] = (),
    normalize: bool = True,
    surface: str = "interpolate",
) -> Loess:
    """Local regression on one to four numeric predictors.

    At each point a polynomial of this `degree` is fitted to the nearest floor(n · `span`) rows,
    with tricube weights. `span="GCV"` chooses the span, and `family="symmetric"` resists outliers.
    Predictors named in `parametric` do not count in distances; `normalize=False` measures distance
    in the predictors' own units. Unless `surface="direct"`, the surface is interpolated on many
    rows, to within 0.5% of its standard deviation, and a curve is interpolated across wide gaps.

    >>> fit = nl.loess("accel ~ times", nl.datasets.load("mcycle"), span=0.3)
    >>> round(fit.edf, 1)
    12.5
    >>> fit.predict({"times": [20]}, interval="confidence").round(1)
         fit   se  lower  upper
    0 -110.2  6.9 -124.0  -96.5
    """
    options = LoessOptions(span, degree, family, parametric, normalize, surface)  # type: ignore[arg-type]
    return Loess._run(options, locals())
