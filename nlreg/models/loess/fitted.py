"""Local regression (Cleveland and Devlin 1988; Cleveland, Grosse and Shyu 1992)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from nlreg.data.table import Table
from nlreg.formula.design.design import INTERCEPT
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix
from nlreg.models.base.scaling import Scaling
from nlreg.models.loess import solver
from nlreg.models.loess.options import LoessOptions
from nlreg.models.loess.problem import MOST_PREDICTORS, Problem, main_effects
from nlreg.models.loess.robust import pseudo_values
from nlreg.numerics.local.regression import neighbour_count
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats, Ints, positive, record, require, shapes, squarable, within


def _fit_at(smoother: solver.Smoother, points: Floats, *, bridges_gaps: bool) -> Floats:
    return smoother.bridged(points) if bridges_gaps else smoother.at(points)[:, solver.FIT]


@record("loess")
class FittedLoess(FittedMatrix):
    """A local regression. Like any memory-based smoother, it keeps its training values.

    `x` is the `columns` of the design matrix after `scaling`, and the first `metric` of them count
    in a distance. `robustness` is each row's last bisquare weight, or None.

    `span` is the span in use, whether it was given or chosen. With `bridges_gaps`, predictions in a
    wide gap between rows move toward an interpolation of the fits at its ends.
    """

    name = "loess"
    options_type = LoessOptions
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
        require(sizes["d"] <= MOST_PREDICTORS, "it has more than four predictors")
        within(self, "columns", 0, sizes["p"] - 1)
        within(self, "metric", 1, sizes["d"])
        within(self, "robustness", 0, 1)
        squarable(self, "x", "y")
        positive(self, "weights", "span")
        degree = self.call.options.degree
        require(neighbour_count(sizes["n"], self.span) > degree + 1, "the span is too small")

    # ---- Fitting ----

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        problem = Problem(call.options, sample)
        plain, final = problem.smoothers(call.options)
        sample, start = problem.sample, problem.start
        fitted = final.fitted if sample.offset is None else final.fitted + sample.offset
        model = cls(
            call,
            sample.design,
            sample,
            columns=problem.columns,
            metric=problem.metric,
            scaling=problem.scaling,
            x=problem.x,
            y=start.y,
            weights=start.weights,
            robustness=final.robustness,
            span=plain.span,
            bridges_gaps=not start.direct,
        )
        return model.with_cache(_plain=plain, _final=final, means=fitted)

    @cached_property
    def _plain(self) -> solver.Smoother:
        """The fit without robustness weights, which defines the degrees of freedom."""
        options = self.call.options
        return solver.smoother(
            self.x,
            self.y,
            self.weights,
            span=self.span,
            degree=options.degree,
            metric=self.metric,
            direct=options.surface == "direct",
        )

    @cached_property
    def _final(self) -> solver.Smoother:
        """The fit with any robustness weights, which makes the predictions."""
        plain = self._plain
        return plain if self.robustness is None else replace(plain, robustness=self.robustness)

    @cached_property
    def linearised(self) -> solver.Smoother:
        """The linear smoother whose residuals measure the noise: of y, or of pseudo-values."""
        if self._final is self._plain:
            return self._plain
        return replace(self._plain, y=pseudo_values(self._final))

    # ---- Results ----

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

    @property
    def has_slopes(self) -> bool:  # type: ignore[override]
        return self.x.shape[1] > 1

    @property
    def coefficients(self) -> Coefficients:
        """The weighted mean response, about which the smooth varies."""
        mean = np.average(self.linearised.y, weights=self.linearised.weights)
        return Coefficients([INTERCEPT], np.array([mean]))

    def row_measures(self) -> dict[str, Any]:
        plain = self._plain
        measures = {".hat": self.weights * plain.at_rows[plain.group, solver.LEVERAGE]}
        if self.robustness is not None:
            measures[".robustness"] = self.robustness.round(10)
        return super().row_measures() | measures

    # ---- Prediction ----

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
        errors = self.sigma * np.sqrt(variance)
        return errors if offset is None else np.where(np.isfinite(offset), errors, np.nan)

    @property
    def has_standard_errors(self) -> bool:
        """They assume independent rows."""
        return not self.is_clustered

    @from_rows
    def conformal_scores(self) -> Floats | None:
        """For clusters, and for a robust fit, whose σ leaves out the outliers."""
        if self.robustness is None and not self.is_clustered:
            return None
        return FittedMatrix.conformal_scores.function(self)

    @property
    def probe_size(self) -> int:
        """Fewer than usual with several predictors, where each prediction may visit every row."""
        n, d = self.x.shape
        evaluations = math.inf if d == 1 else max(2e7 / n, n / 3)
        return int(np.clip(evaluations / (3 * d + 1), 250, 2000))

    # ---- Tuning ----

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """The rows are arranged once for all spans, and only the held-out ones are fitted."""
        problem = Problem(calls[0].options, sample)
        design = problem.sample.design

        def predict(final: solver.Smoother, matrix: Floats) -> Floats:
            points = problem.scaling.apply(matrix.take(problem.columns, axis=1))
            return _fit_at(replace(final, wanted=points), points, bridges_gaps=not final.direct)

        scope = design.scope(table)
        for position, call in enumerate(calls):
            final = problem.smoothers(call.options)[1]
            yield position, cls.through_matrix(design, scope, partial(predict, final)), True

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        d = len(main_effects(sample).design.names)
        least = 4 * solver.coefficient_count(d, call.options.degree) / sample.n
        spans = [0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.75]
        return {"span": [*(span for span in spans if span >= least), 1.0]}

    @classmethod
    def complexity(cls, options: LoessOptions) -> tuple[float, ...]:
        """The effective df is about proportional to the first entry."""
        span = 1.0 if isinstance(options.span, str) else options.span
        return (options.degree + 1) / span, options.degree
