"""Local regression (Cleveland and Devlin 1988; Cleveland, Grosse and Shyu 1992)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from nlreg.data.table import Table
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
from nlreg.formula.design.design import INTERCEPT, Scope, Term
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix, least_squares_problem
from nlreg.models.base.scaling import Scaling
from nlreg.models.loess import solver as solver
from nlreg.numerics.local.regression import neighbour_count, predictor_scales
from nlreg.numerics.threads import single_blas
from nlreg.numerics.ties import with_exact_ties
from nlreg.records import (
    Floats,
    Ints,
    positive,
    record,
    require,
    shapes,
    squarable,
    within,
)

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
class FittedLoess(FittedMatrix):
    """A local regression. Like any memory-based smoother, it keeps its training values.

    `x` is the `columns` of the design matrix after `scaling`, and the first `metric` of them count
    in a distance. `robustness` is each row's last bisquare weight, or None.

    `span` is the span in use, whether it was given or chosen. With `bridges_gaps`, predictions in a
    wide gap between rows lean on the fits at its ends.
    """

    name = "loess"
    options_type = LoessOptions
    has_standard_errors = True
    shared_options = ("span",)

    columns: Ints
    metric: int
    scaling: Scaling
    x: Floats
    y: Floats
    weights: Floats
    robustness: Floats | None
    span: float
    bridges_gaps: bool = False

    def validate(self) -> None:
        super().validate()
        sizes = shapes(self, self.sizes, columns="d", x="nd", y="n", weights="n", robustness="n")
        shapes(self.scaling, sizes, center="d")
        require(sizes["d"] <= 4, "it has more than four predictors")
        within(self, "columns", 0, sizes["p"] - 1)
        within(self, "metric", 1, sizes["d"])
        within(self, "robustness", 0, 1)
        squarable(self, "x", "y")
        positive(self, "weights", "span")
        degree = self.call.options.degree
        require(neighbour_count(sizes["n"], self.span) > degree + 1, "the span is too small")

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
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
        return model.with_cache(_plain=plain, _final=final, means=fitted)

    @classmethod
    def predict_grid(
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
            yield position, cls.through_matrix(design, scope, partial(predict, final)), True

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
    def linearised(self) -> solver.Smoother:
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
        return self._plain.enp

    @property
    def sigma(self) -> float:
        return math.sqrt(self.dispersion)

    @property
    def converged(self) -> bool:
        """Always true: a robust fit is defined by a fixed number of steps."""
        return True

    @property
    @single_blas()
    def dispersion(self) -> float:
        return self.linearised.dispersion

    @property
    def error_df(self) -> float:
        return self._plain.error_df

    @property
    def reference_df(self) -> float:
        return len(self.y) - self._plain.delta1

    def _points(self, matrix: Floats) -> Floats:
        return self.scaling.apply(matrix.take(self.columns, axis=1))

    def _variance(self, matrix: Floats) -> Floats:
        return self._final.at(self._points(matrix))[:, solver.VARIANCE]

    def predict_matrix(self, x: Floats) -> Floats:
        return _fit_at(self._final, self._points(x), bridges_gaps=self.bridges_gaps)

    def link_se(self, scope: Scope) -> Floats:
        design = replace(self.design, offsets=())
        variance = self.through_matrix(design, scope, self._variance)
        offset = self.design.offset(scope)
        return self.sigma * np.sqrt(variance) + (0 if offset is None else 0 * offset)

    @from_rows
    def conformal_scores(self) -> Floats | None:
        """Limits are by normal theory; but a robust fit's σ leaves out the tails."""
        return None if self.robustness is None else FittedMatrix.conformal_scores.function(self)

    @property
    def has_slopes(self) -> bool:  # type: ignore[override]
        return self.x.shape[1] > 1

    @property
    def coefficients(self) -> Coefficients:
        """The weighted mean response, about which the smooth varies."""
        mean = np.average(self.linearised.y, weights=self.linearised.weights)
        return Coefficients([INTERCEPT], np.array([mean]))

    @property
    def probe_size(self) -> int:
        """Fewer than usual with several predictors, where each prediction may visit every row."""
        n, d = self.x.shape
        evaluations = math.inf if d == 1 else max(2e7 / n, n / 3)
        return int(np.clip(evaluations / (3 * d + 1), 250, 2000))

    def row_measures(self) -> dict[str, Any]:
        plain = self._plain
        measures = {".hat": self.weights * plain.at_rows[plain.group, solver.LEVERAGE]}
        if self.robustness is not None:
            measures[".robustness"] = self.robustness.round(10)
        return super().row_measures() | measures

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        d = len(_main_effects(sample).design.names)
        least = 4 * solver.coefficient_count(d, call.options.degree) / sample.n
        spans = [0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75]
        return {"span": [*(span for span in spans if span >= least), 1.0]}

    @classmethod
    def complexity(cls, options: LoessOptions) -> tuple[float, ...]:
        """The effective df is about proportional to the first entry."""
        span = 1.0 if isinstance(options.span, str) else options.span
        return (options.degree + 1) / span, options.degree
