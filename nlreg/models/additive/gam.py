"""Generalised additive models."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pandas as pd

from nlreg.data.large.source import LargeData
from nlreg.errors import NlregError, check_choice, check_count, check_flag, check_number
from nlreg.families import Family, Response
from nlreg.formula.language.lists import as_text
from nlreg.formula.sample import Sample
from nlreg.models.additive.basis_growth import fit_additive
from nlreg.models.additive.curves import curve
from nlreg.models.additive.engine.smoothness import Method
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.gam_summary import CoxGamSummary, GamSummary
from nlreg.models.additive.knots import check_knots_are_used, read_knots
from nlreg.models.additive.model import AdditiveModel
from nlreg.models.additive.series.fitted import FittedSeries
from nlreg.models.additive.series.model import SeriesModel
from nlreg.models.additive.series.options import SeriesOptions
from nlreg.models.additive.series.summary import SeriesSummary
from nlreg.models.additive.solution import Solution
from nlreg.models.additive.survival.fitted import FittedCox
from nlreg.models.additive.survival.model import CoxModel
from nlreg.models.base.call import Call, Source, prepared
from nlreg.models.base.large import needs_memory
from nlreg.models.base.model import fitter, model_of
from nlreg.models.base.response import read_response
from nlreg.numerics.threads import single_blas
from nlreg.records import (
    Floats,
    record,
)

_METHODS = {"REML": "REML", "ML": "ML", "GCV": "GCV", "fREML": "REML", "GCV.Cp": "GCV"}
_NEAREST_METHODS = {
    "P-REML": "REML",
    "P-ML": "ML",
    "GACV.Cp": "GCV.Cp",
    "NCV": "GCV.Cp",
    "QNCV": "GCV.Cp",
}


@record("gam_options")
class GamOptions(SeriesOptions):
    method: str = "REML"
    select: bool = False
    gamma: float = 1.0
    knots: dict[str, Floats] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "method", _method_name(self.method))
        object.__setattr__(self, "gamma", check_number("gamma", self.gamma, above=0))
        object.__setattr__(self, "knots", read_knots(self.knots))
        object.__setattr__(self, "select", check_flag("select", self.select))
        if self.vcov == "unconditional" and not self.criterion.is_likelihood:
            raise NlregError("vcov='unconditional' needs method='REML' or 'ML'.")

    @property
    def criterion(self) -> Method:
        return Method(self.method, self.gamma)


def _method_name(method: Any) -> str:
    if isinstance(method, str) and method in _NEAREST_METHODS:
        nearest = _NEAREST_METHODS[method]
        raise NlregError(f"method={method!r} is not offered. The nearest is method={nearest!r}.")
    return _METHODS[check_choice("method", method, tuple(_METHODS))]


@record("gam")
class FittedGam(FittedAdditive):
    name = "gam"
    options_type: ClassVar[type] = GamOptions
    reading: ClassVar[Mapping[str, Any]] = {"smooths": True}
    offset_argument_predicts = False

    @classmethod
    def family_of(cls, options: GamOptions) -> Family:
        return options.resolved

    @classmethod
    def prepare(cls, call: Call) -> tuple[Call, Sample]:
        if call.source is not None and call.source.data is not None:
            call.options.check_against(call.source)
        if call.options.resolved.is_survival:
            return FittedCoxGam.prepare_times(call)
        return prepared(call, **cls.reading, required=call.options.timing_columns)

    @classmethod
    def from_large(cls, call: Call, large: LargeData) -> "FittedGam":
        assert call.source is not None
        if call.options.is_correlated or call.options.timing_columns:
            raise needs_memory("A fit with AR(1) errors")
        call.options.check_against(call.source)
        return super().from_large(call, large)

    @classmethod
    def solve(cls, call: Call, sample: Sample, response: Response) -> tuple[Solution, Floats]:
        check_knots_are_used(call, sample.design)
        return fit_additive(
            call, sample, response, call.options.criterion, call.options.select, call.options.knots
        )

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> "FittedGam":
        if call.options.resolved.is_survival:
            return FittedCoxGam.learn_hazard(call, sample)
        if call.options.is_correlated:
            return FittedSeriesGam.learn_series(call, sample)
        solution, means = cls.solve(call, sample, read_response(sample, call.options.resolved))
        return FittedGam(call, sample.design, sample, solution).with_cache(means=means)


@record("cox_gam")
class FittedCoxGam(FittedGam, FittedCox):
    pass


@record("series_gam")
class FittedSeriesGam(FittedGam, FittedSeries):
    pass


class Gam(AdditiveModel, fitted=FittedGam, summary=GamSummary):
    """A generalised additive model (Hastie and Tibshirani 1990; Wood 2017).

    >>> nl.gam("accel ~ s(times)", nl.datasets.load("mcycle")).smooths["term"].tolist()
    ['s(times)']
    """

    @property
    def smooths(self) -> pd.DataFrame:
        """A row for each smooth: `term`, `edf`, `ref_df`, `statistic`, `p_value`, `p_nonlinear`."""
        return self._summary.smooths().frame()

    @property
    @single_blas()
    def variance_components(self) -> pd.DataFrame:
        """The random effects' and the residual's deviations: `term`, `sd`, `lower` and `upper`.

        >>> fit = nl.gam('wage ~ s(age) + s(education, bs="re")', nl.datasets.load("wage"))
        >>> fit.variance_components["sd"].round().tolist()
        [24.0, 35.0]
        """
        if (table := self._summary.variance_components()) is None:
            raise NlregError(f'{self.formula} has no random effect, such as s(g, bs="re").')
        return table.frame()

    @single_blas()
    def concurvity(self) -> pd.DataFrame:
        """How much of each smooth the other terms could reproduce, from 0 to 1.

        `worst` is over all functions in the smooth's basis, and `observed` is for the one fitted.

        >>> fit = nl.gam("mpg ~ s(weight) + s(displacement)", nl.datasets.load("auto"))
        >>> bool((fit.concurvity()["worst"] > 0.9).all())
        True
        """
        fit = self.fit
        first = fit.predictors[0]
        rows = fit.penalised.concurvity(first) if first.smooths else []
        frame = pd.DataFrame(rows, columns=["worst", "observed"], dtype=float)
        frame.insert(0, "term", [label for smooth in first.smooths for label in smooth.labels])
        return frame

    @single_blas()
    def curve(
        self, variable: str, *, derivative: int = 0, simultaneous: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """A variable's centred effect on the link's scale, or its first or second derivative.

        The frame has the variable, the first factor that it interacts with, `fit`, `se`, `lower`
        and `upper`. Any other variable in its terms is averaged over the training rows, and random
        slopes are left out. A `simultaneous` band holds the whole curve with probability `level`.

        >>> fit = nl.gam("wage ~ s(age) + education", nl.datasets.load("wage"))
        >>> slope = fit.curve("age", derivative=1, simultaneous=True)
        >>> bool(slope["lower"].iloc[0] > 0)
        True
        """
        order = check_count("derivative", derivative, least=0, most=2)
        check_number("level", level, above=0, below=1)
        return curve(self.fit, variable, order, check_flag("simultaneous", simultaneous), level)

    def derivatives(
        self, variable: str, order: int = 1, *, simultaneous: bool = False, level: float = 0.95
    ) -> pd.DataFrame:
        """The derivative of a variable's effect, with its band: `curve(derivative=order)`.

        >>> fit = nl.gam("wage ~ s(age) + education", nl.datasets.load("wage"))
        >>> list(fit.derivatives("age").columns)
        ['age', 'fit', 'se', 'lower', 'upper']
        """
        return self.curve(variable, derivative=order, simultaneous=simultaneous, level=level)


class CoxGam(CoxModel, Gam, fitted=FittedCoxGam, summary=CoxGamSummary):
    """A proportional hazards model with smooth terms (Wood, Pya and Säfken 2016)."""


class SeriesGam(SeriesModel, Gam, fitted=FittedSeriesGam, summary=SeriesSummary):
    """A generalised additive model with AR(1) errors."""


@fitter(FittedGam)
def gam(
    formula: str | Sequence[str],
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    preprocess: Any = None,
    env: Mapping[str, Any] | None = None,
    cluster: Any = None,
    vcov: str | None = None,
    family: Any = "gaussian",
    link: Any = None,
    method: str = "REML",
    select: bool = False,
    gamma: float = 1.0,
    knots: Mapping[str, Any] | None = None,
    offset: Any = None,
    rho: float | str | None = None,
    time: str | None = None,
    time_step: Any = None,
    series: Any = None,
    AR_start: Any = None,
    discrete: bool = False,
    nthreads: int = 1,
) -> Gam:
    """Fit a generalised additive model. The first arguments are those of `lm`.

    The formula may hold `s()`, `te()`, `ti()` and `lo()` beside any parametric term.

    - `family`, `link`: as in `glm`, and `"huber"` for a fit that resists outliers.
    - `method`: `"REML"`, `"ML"` or `"GCV"`, which chooses the smoothness of terms with no `df`.
      mgcv's `"fREML"` is `"REML"`, and its `"GCV.Cp"` is `"GCV"`.
    - `gamma`: above 1, it makes those terms smoother, as if there were n / `gamma` rows.
    - `knots`: the knots of each variable's smooths, or their ends: `{"month": [0.5, 12.5]}`.
    - `select`: penalise those terms' linear parts too, so that a term can shrink away.
    - `vcov`: as in `lm`, or `"unconditional"` to allow for the uncertainty of the smoothness.
    - `offset`: an expression or an array. As in mgcv it is in the fit, and is zero in every
      prediction. For predictions that include it, write `offset()` in the formula.
    - `rho`: the correlation of AR(1) errors one time step apart, or `"REML"` to estimate it.
    - `time`, `series`: the column of numbers or dates, and the column or columns that tell
      independent series apart. Without `time`, the rows are taken to be in order.
    - `time_step`: a number, or a duration such as `"7 days"`. By default it is inferred.
    - `AR_start`: for rows in order, True where a series begins, as bam's `AR.start`.
    - `discrete`, `nthreads`: bam's hints on how to compute, which are accepted and change nothing.
      The data are never rounded, and the variable NLREG_THREADS sets the number of threads.

    >>> wage = nl.datasets.load("wage")
    >>> fit = nl.gam("wage ~ s(year, df=4) + s(age, df=5) + education", wage)
    >>> fit.smooths["edf"].round(1).tolist()
    [4.0, 5.0]
    """
    check_flag("discrete", discrete)
    check_count("nthreads", nthreads)
    options = GamOptions(
        family=family,
        link=link,
        method=method,
        select=select,
        gamma=gamma,
        rho=rho,
        time=time,
        time_step=time_step,
        series=series,
        knots=read_knots(knots),
        vcov=vcov,
    )
    source = Source(data, weights, subset, env, cluster, offset=offset, AR_start=AR_start)
    call = Call(as_text(formula), options, na_action, preprocess, source)
    return model_of(FittedGam.from_call(call))
