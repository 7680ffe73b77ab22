"""The fit of an additive model with AR(1) errors."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from nlreg.data.timeline import Clock, Timeline, repeated_times
from nlreg.errors import DataError, FormulaError, NlregError
from nlreg.families import Response
from nlreg.formula.sample import Sample
from nlreg.inference.autocorrelation import Autocorrelation, portmanteau
from nlreg.inference.checks import LEVEL, Check
from nlreg.inference.smooth_tests import Test
from nlreg.models.additive.basis_growth import fit_growing
from nlreg.models.additive.engine.sandwich import AVERAGED
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.influence import Influence
from nlreg.models.additive.knots import check_knots_are_used
from nlreg.models.additive.series.influence import SeriesInfluence
from nlreg.models.additive.series.new_rows import lags_of_new_rows
from nlreg.models.additive.series.scoring import score_series
from nlreg.models.additive.solution import Alternative
from nlreg.models.additive.tests import PenalisedFit
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.response import read_response
from nlreg.numerics.lags import Lags
from nlreg.records import Bools, Floats, record, require

# The lags whose autocorrelations are checked, and the least of them that fails.
_LAGS_CHECKED, _CORRELATED = 12, 0.1
# Residuals whose squares are a smaller share of the null deviance are rounding error.
_EXACT = 1e-18


@record("series_model")
class FittedSeries(FittedAdditive):
    """Errors h time steps apart in one series have correlation ρ^h.

    The dispersion is that of the errors themselves, and not of their innovations.
    """

    has_independent_rows = False

    @classmethod
    def learn_series(cls, call: Call, sample: Sample) -> Self:
        options = call.options
        if any(smooth.function == "lo" for smooth in sample.design.smooths):
            raise FormulaError("lo() cannot be used with rho=. Use s() in its place.")
        check_knots_are_used(call, sample.design)
        response = read_response(sample, options.resolved)
        lags = _lags(call, sample, response)
        _check_estimable(lags, options.rho)
        scoring = partial(score_series, lags.sorted(), options.rho)
        is_sorted = (np.diff(lags.order) > 0).all()
        solution, in_order, _ = fit_growing(
            call,
            sample if is_sorted else sample.take(lags.order),
            response if is_sorted else response.take(lags.order),
            options.criterion,
            options.select,
            start=(),
            scoring=scoring,
            knots=options.knots,
        )
        means = np.empty_like(in_order)
        means[lags.order] = in_order
        fit = cls(call, sample.design, sample, solution).with_cache(means=means, lags=lags)
        if fit.rho_is_estimated and fit.family.is_least_squares and _has_no_errors(fit):
            raise DataError(
                f"The terms fit {sample.design.response_label} exactly, so there are no errors "
                "from which to estimate rho. Leave rho= out."
            )
        return fit

    def validate(self) -> None:
        require(self.solution.autocorrelation is not None, "it has no correlation")
        require(self.call.options.is_correlated, "its options have no correlation")
        super().validate()

    @property
    def autocorrelation(self) -> Autocorrelation:
        assert self.solution.autocorrelation is not None
        return self.solution.autocorrelation

    @property
    def rho_is_estimated(self) -> bool:
        return isinstance(self.call.options.rho, str)

    @cached_property
    def timeline(self) -> Timeline:
        return _timeline(self.call, self.sample)

    @cached_property
    def lags(self) -> Lags:
        return _lags(self.call, self.sample, self.response)

    @from_rows
    def clock(self) -> Clock:
        return self.timeline.clock

    @from_rows
    def series_count(self) -> int:
        return len(np.unique(self.timeline.series))

    # ---- The likelihood ----

    @from_rows
    def loglik(self) -> float:
        """Only Gaussian errors have a joint distribution."""
        if not self.family.is_least_squares:
            return math.nan
        independent = self.family.loglik(self.response, self.means, self.pearson)
        return independent - self.lags.log_determinant(self.autocorrelation.rho) / 2

    @property
    def gcv(self) -> float:
        """It assumes independent rows."""
        return math.nan

    @property
    def parameter_count(self) -> float:
        return super().parameter_count + self.rho_is_estimated

    # ---- Tests ----

    @property
    def is_averaged(self) -> bool:
        """Whether its covariance and tests allow for the estimate of ρ."""
        return self.solution.adjusted is not None and self.solution.adjusted.kind == AVERAGED

    @property
    def covariance_name(self) -> str:
        return "" if self.is_averaged else super().covariance_name

    @cached_property
    def _alternatives(self) -> list[tuple[Alternative, PenalisedFit]]:
        kind, solution = type(self.penalised), self.solution
        return [
            (each, kind(self.predictors, replace(solution, smoothness=each.smoothness)))
            for each in solution.alternatives
        ]

    def test(self, tested: Bools) -> Test:
        """The statistic is at the estimate of ρ, and the p-value is a mean over its values."""
        statistic, p_value = super().test(tested)
        p_value *= 1 - sum(each.weight for each in self.solution.alternatives)
        for each, penalised in self._alternatives:
            p_value += each.weight * self._test_by(penalised, each.pearson, tested).p_value
        return Test(statistic, p_value)

    # ---- Residuals ----

    def decorrelated(self, residuals: Floats) -> Floats:
        return self.lags.decorrelated(residuals, self.autocorrelation.rho)

    @cached_property
    def decorrelated_response(self) -> Floats:
        # The roots of the precisions, which give all the residuals one variance.
        roots = np.sqrt(self.response.weights / self.family.response_variance(self.means))
        innovations = self.decorrelated(roots * self.residuals)
        return self.means + innovations / np.where(roots > 0, roots, 1)

    @cached_property
    def influence(self) -> Influence:
        return SeriesInfluence(
            self, self.predictors[0], self.solution.estimate, self.lags, self.autocorrelation.rho
        )

    def autocorrelations(self, most: int) -> pd.DataFrame:
        """Those of the Pearson residuals and of their innovations, at 1 to `most` steps."""
        residuals = self.influence.residuals("pearson")
        before, pairs = self.lags.autocorrelations(residuals, most)
        after, _ = self.lags.autocorrelations(self.decorrelated(residuals), most)
        columns = {"pearson": before, "normalized": after, "pairs": pairs}
        return pd.DataFrame({"lag": np.arange(1, most + 1), **columns})

    def run_checks(self) -> list[Check]:
        residuals = self.influence.residuals("normalized")
        found = self.lags.autocorrelations(residuals, _LAGS_CHECKED)
        lag, (size, p_value) = portmanteau(*found, estimated=self.rho_is_estimated)
        others = super().run_checks()
        if math.isnan(p_value):
            return others
        failed = p_value < LEVEL and abs(size) > _CORRELATED and not self.is_clustered
        if failed:  # and would be reported again along each smooth of the time
            others = [replace(c, failed=False) if c.name == "correlation" else c for c in others]
        return [*others, Check("autocorrelation", f"lag {lag}", size, p_value, failed)]

    # ---- New responses ----

    def correlated_chances(
        self, new: object, draws: int, random: np.random.Generator
    ) -> Floats | None:
        lags = self.lags if new is None else lags_of_new_rows(self.call.options, self.clock, new)
        _check_sign(lags, self.autocorrelation.rho)
        innovations = random.standard_normal((len(lags.order), draws))
        return ndtr(lags.correlated(innovations, self.autocorrelation.rho))


def _timeline(call: Call, sample: Sample) -> Timeline:
    timeline = call.timeline()
    assert timeline is not None
    return timeline.take(sample.rows)


def _lags(call: Call, sample: Sample, response: Response) -> Lags:
    """A row that resampling has repeated is in another copy of its series, and a row with no trials
    in a series of its own."""
    assert call.source is not None
    options, rows = call.options, sample.rows
    timeline = _timeline(call, sample)
    series = timeline.series
    if np.bincount(rows).max() > 1:
        copies = pd.Series(rows).groupby(rows).cumcount().to_numpy()
        series = series * (copies.max() + 1) + copies
    series = np.where(response.weights > 0, series, -1 - np.arange(len(rows)))
    lags = Lags.of(timeline.times, series)
    if len(repeats := lags.order[lags.gaps == 0]):
        raise repeated_times(call.source.data, options.time, rows[repeats], bool(options.series))
    return lags


def _has_no_errors(fit: FittedSeries) -> bool:
    return not np.ptp(fit.response.y) or fit.deviance <= _EXACT * fit.null_deviance


def _check_estimable(lags: Lags, rho: float | str) -> None:
    if not isinstance(rho, str):
        _check_sign(lags, rho)
    elif np.isinf(lags.gaps).all():
        raise DataError("No series has two rows, so rho cannot be estimated. Check series=.")


def _check_sign(lags: Lags, rho: float) -> None:
    if rho < 0 and not lags.are_whole:
        raise NlregError(
            f"A negative rho ({rho:.3g}) needs times that are a whole number of steps apart. Round "
            "the times, or give time_step=."
        )
