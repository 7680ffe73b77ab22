"""The cubic smoothing spline in one variable, on the code of s()."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from nlreg.errors import FormulaError, NlregError, check_choice, check_number
from nlreg.families import GAUSSIAN
from nlreg.formula.design.design import SmoothCall
from nlreg.formula.sample import Sample
from nlreg.models.additive.basis_review import sizes_needed
from nlreg.models.additive.engine.estimate import estimate, smoothness
from nlreg.models.additive.engine.leave_one_out import leave_one_out_lambda
from nlreg.models.additive.engine.smoothness import GCV
from nlreg.models.additive.finishing import finish
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.fitting import Fitting, Terms, run_scoring
from nlreg.models.additive.gam import Gam
from nlreg.models.additive.gam_summary import GamSummary
from nlreg.models.additive.options import CovarianceOptions
from nlreg.models.base.call import Call, Source
from nlreg.models.base.digest import from_rows
from nlreg.models.base.model import fitter, model_of
from nlreg.models.base.response import read_response
from nlreg.numerics.ties import distinct_values
from nlreg.records import (
    record,
)
from nlreg.report import document as doc
from nlreg.report.labels import named
from nlreg.report.rounding import format_number
from nlreg.terms.smooth.cubic import fine_bins
from nlreg.terms.smooth.s import KNOTS_PER_DF, check_df, distinct_inputs, smoothing_spline
from nlreg.terms.smooth.space import Request, Space
from nlreg.terms.smooth.term import as_term

# Up to this many distinct values each is a knot. With more, knots are added as the df calls for.
_ALL_KNOTS, _FIRST_KNOTS, _MOST_KNOTS = 100, 60, 1000
# GCV takes repeated rows for signal and would use any number of knots to interpolate them. So past
# about as many as R uses, only a pattern in the residuals adds more.
_CHOSEN_KNOTS = 120
# The share of the possible nonlinear df about which the leave-one-out error is searched.
_STARTING_SHARE = 0.05


@record("smooth_spline_options")
class SmoothSplineOptions(CovarianceOptions):
    df: float | None = None
    lam: float | None = None
    criterion: str = "GCV"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("criterion", self.criterion, ("GCV", "LOOCV"))
        if self.vcov == "unconditional":
            raise NlregError("vcov='unconditional' needs REML. Use gam() with s().")
        if self.df is not None and self.lam is not None:
            raise NlregError("Give df or lam, not both: each fixes the other.")
        if self.df is not None:
            object.__setattr__(self, "df", check_number("df", self.df, least=2, most=_MOST_KNOTS))
        if self.lam is not None:
            object.__setattr__(self, "lam", check_number("lam", self.lam, least=0))


def _as_smooth(sample: Sample) -> Sample:
    """The sample with its one term turned into s() of that term."""
    design = sample.design
    if design.sides or [term.codings for term in design.terms] != [("",)] or len(design.names) != 2:
        raise FormulaError(
            f"smooth_spline() takes one numeric predictor, as in y ~ x, not {design.formula}. "
            "For several, use gam()."
        )
    (term,) = design.terms
    call = SmoothCall("s", f"s({term.label})", {}, (), term.variables, term.inputs, None)
    return replace(sample, design=replace(design, terms=(), smooths=(call,)))


@record("smooth_spline")
class FittedSmoothSpline(FittedAdditive):
    """`lam` is λ, whether it was given or found."""

    lam: float

    name = "smooth_spline"
    reads_large_data = False
    options_type = SmoothSplineOptions

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        options, smooth = call.options, _as_smooth(sample)
        response, term = read_response(sample, GAUSSIAN), smooth.design.smooths[0]
        request = Request("smooth_spline()", term.input_labels, term.inputs(sample.scope))
        distinct, unit = distinct_inputs(request, 1)[0], response.weights.mean()
        vars(smooth)["scope"] = sample.scope
        df = None if options.df is None else check_df(request, options.df, distinct, 0) - 1

        def run(space: Space) -> Fitting:
            built = as_term(request, space, 0, term.label, None, None, False)
            return run_scoring(smooth, response, [Terms(smooth.design, [space], [built])], GCV)

        chosen = options.df is None and options.lam is None
        knots = len(distinct) if len(distinct) <= _ALL_KNOTS else _FIRST_KNOTS
        wanted = KNOTS_PER_DF * (df or 0)
        while True:
            knots = min(max(knots, math.ceil(wanted)), _MOST_KNOTS)
            lam = None if options.lam is None else options.lam * unit
            space = replace(smoothing_spline(distinct, df, knots), lam=lam)
            fitting = first = run(space)
            if chosen and options.criterion == "LOOCV" and space.penalties.any():
                start = first
                if knots >= len(distinct):
                    # GCV's fit may all but interpolate. Near it, leverages are 1 to within
                    # rounding error, and the leave-one-out error would seem to vanish.
                    start = run(replace(space, df=1 + _STARTING_SHARE * (len(distinct) - 2)))
                best = _lambda(start) * leave_one_out_lambda(start.scored)
                fitting = run(replace(space, lam=best))
            if knots >= min(len(distinct), _MOST_KNOTS) or df is not None:
                break
            wanted = KNOTS_PER_DF * estimate(fitting.scored).edf.sum()
            if lam is None:
                wanted = min(wanted, _CHOSEN_KNOTS)
                bins = fine_bins([distinct], knots // 2)
                check = replace(space, k=knots // 2, most=_MOST_KNOTS, bins=bins)
                wanted = max(wanted, 2 * sizes_needed(smooth, fitting, [check]).get(0, 0))
            if wanted <= knots:
                break
            knots *= 2
        solution, means = finish(call, smooth, response, fitting)
        if fitting is not first:  # the final fit was given its λ, but the data chose that
            (predictor,) = solution.predictors
            smooths = (replace(predictor.smooths[0], fixed=False),)
            solution = replace(
                solution,
                predictors=(replace(predictor, smooths=smooths),),
                smoothness=smoothness(first.scored),
            )
        fit = cls(call, smooth.design, sample, solution, lam=_lambda(fitting) / unit)
        return fit.with_cache(means=means)

    @from_rows
    def loocv(self) -> float:
        errors = self.residuals / np.maximum(1 - self.influence.leverage, 1e-12)
        return float(np.average(errors**2, weights=self.response.weights))

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        x = _as_smooth(sample).design.smooths[0].inputs(sample.scope)[0]
        most = max(2, len(distinct_values(np.asarray(x))) * 3 // 4)
        return {"df": [df for df in (2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 30) if df <= most]}

    @classmethod
    def complexity(cls, options: Any) -> tuple[float, ...]:
        return (options.df or 0, -(options.lam or 0))


def _lambda(fitting: Fitting) -> float:
    penalties = fitting.columns[0].smooths[0].penalties
    return (
        float(fitting.scored.step.penalty.diagonal[-1] / penalties[0, -1])
        if len(penalties)
        else math.inf
    )


class SmoothSplineSummary(GamSummary[FittedSmoothSpline]):
    title = "Smoothing spline"

    @property
    def chosen_by(self) -> str:
        return self.fit.call.options.criterion if self.fit.chose_smoothness else ""

    def settings(self) -> list[doc.Field]:
        how = f"chosen by {self.chosen_by}" if self.chosen_by else "given"
        return [doc.Field("Smoothness", f"lambda = {format_number(self.fit.lam)}, {how}")]

    def statistics(self) -> dict[str, doc.Field]:
        fields, fit = super().statistics(), self.fit
        if fit.call.options.criterion == "LOOCV" and (fit.digest is None or "loocv" in fit.digest):
            fields["loocv"] = doc.Field("Leave-one-out MSE", fit.loocv, "number")
        return fields

    def methods(self) -> str:
        return (
            "A cubic smoothing spline (Green and Silverman 1994) was fitted with "
            f"{self.fit.edf:.2f} degrees of freedom."
        )

    def terms_in_words(self) -> str:
        return f"The predictor was {named(self.fit.variables[0].name)}."

    def smoothness_in_words(self) -> str:
        kind = "leave-one-out" if self.chosen_by == "LOOCV" else "generalised"
        how = "REML (Wood 2011)" if self.chosen_by == "REML" else f"{kind} cross-validation"
        return f"The smoothing parameter was chosen by {how}." if self.chosen_by else ""


class SmoothSpline(Gam, fitted=FittedSmoothSpline, summary=SmoothSplineSummary):
    """The f that minimises Σw(y − f(x))² + λ∫f''², with x scaled to [0, 1] and w to mean 1.

    >>> fit = nl.smooth_spline("wage ~ age", nl.datasets.load("wage"), criterion="LOOCV")
    >>> print(f"{fit.df:.1f} {fit.lam:.2f} {fit.loocv:.0f}")
    6.8 0.03 1593
    """

    fit: FittedSmoothSpline

    @property
    def lam(self) -> float:
        """λ, whether it was given or found."""
        return self.fit.lam

    @property
    def df(self) -> float:
        """The trace of the smoother, which is `edf`."""
        return self.edf

    @property
    def loocv(self) -> float:
        """The weighted mean squared error of predicting each row from all the others."""
        return self.fit.loocv


@fitter(FittedSmoothSpline)
def smooth_spline(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    vcov: str | None = None,
    df: float | None = None,
    lam: float | None = None,
    criterion: str = "GCV",
) -> SmoothSpline:
    """Fit a cubic smoothing spline of one predictor. The first arguments are those of `lm`.

    - `df`: the trace of the smoother, as in R's `smooth.spline`; 2 is a straight line.
    - `lam`: R's lambda, which does not depend on the units of x.
    - `criterion`: `"GCV"` or `"LOOCV"`, which chooses lambda if neither is given. The summary
      reports it in any case.

    >>> fit = nl.smooth_spline("wage ~ age", nl.datasets.load("wage"), criterion="LOOCV")
    >>> round(fit.edf, 1)
    6.8
    """
    options = SmoothSplineOptions(df=df, lam=lam, criterion=criterion, vcov=vcov)
    source = Source(data, weights, subset, env, cluster)
    call = Call(formula, options, na_action, preprocess, source)
    return model_of(FittedSmoothSpline.from_call(call))
