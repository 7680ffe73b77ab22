"""Survival curves: for each row with its interval, and averaged over rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from nlreg.data.table import Table
from nlreg.families import Family
from nlreg.families.base import EPSILON
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.inference import wald
from nlreg.inference.covariance import Averages, Covariance, Gradient
from nlreg.models.additive.survival.fitted import FittedCox
from nlreg.models.additive.term_sum import TermSum
from nlreg.models.base.call import Call
from nlreg.models.base.predictive import Predictive
from nlreg.numerics.rows import Part, transposed_times
from nlreg.records import Floats, Ints


class SurvivalProbability(Family):
    """The scale of the intervals, log(−log S), which keeps them between 0 and 1."""

    name = "cox.ph"
    links = ("cloglog",)
    mean_range = (0, 1)

    @np.errstate(over="ignore")
    def mean(self, eta: Floats) -> Floats:
        return np.exp(-np.exp(eta))

    def linear_predictor(self, mean: Floats) -> Floats:
        return np.log(-np.log(mean.clip(1e-300, 1 - EPSILON)))

    def slope(self, mean: Floats) -> Floats:
        mean = mean.clip(1e-300, 1 - EPSILON)
        return mean * np.log(mean)


def survival(
    fit: FittedCox, source: TermSum, scope: Scope, times: Floats, stratum: Ints, level: float | None
) -> wald.Band:
    """Each row's probability of surviving past each column of `times`, which has a row for each
    row or one for all. Given a `level`, it comes with its standard error and limits."""
    baseline, link = fit.baseline, source.link(scope)
    at = baseline.positions(times, stratum[:, None])
    hazard = baseline.cumulative_hazard(link[:, None], at)
    hazard[np.isnan(times) | (stratum < 0)[:, None]] = np.nan
    if level is None:
        return {"fit": np.exp(-hazard)}
    # The variance of the log cumulative hazard is the baseline's own, and the coefficients'.
    root, variance = fit.covariance.root, baseline.variance[at] / baseline.hazard[at] ** 2
    own = source.link_changes(scope, root)[:, :, 0]
    for column, positions in zip(variance.T, at.T, strict=True):
        used, places = np.unique(positions, return_inverse=True)
        changes = own - (baseline.columns[used] @ root)[places]
        column += fit.covariance.scale * np.vecdot(changes, changes)
    errors = np.sqrt(variance)
    with np.errstate(over="ignore"):
        below, above = np.exp(
            np.minimum(_reach(fit, source, scope, at, errors, level) * errors, 300)
        )
        return {
            "fit": np.exp(-hazard),
            "se": np.exp(-hazard) * hazard * errors,
            "lower": np.exp(-hazard * above),
            "upper": np.exp(-hazard / below),
        }


def _reach(
    fit: FittedCox, source: TermSum, scope: Scope, at: Ints, errors: Floats, level: float
) -> Floats:
    """The standard errors from each log cumulative hazard down to its limit, and up."""
    times = wald.multiplier(level, fit.error_df)
    if (restriction := fit.restriction) is None:
        return np.full((2, 1, 1), times)

    def changes(positions: Ints, matrix: Floats) -> Floats:
        return (
            source.link_changes(scope, matrix)[:, :, 0] - fit.baseline.columns[positions] @ matrix
        )

    pairs = zip(at.T, errors.T, strict=True)
    return np.stack([restriction.reach(partial(changes, p), e, times) for p, e in pairs], axis=2)


class MeanSurvival(Predictive):
    """Means of the rows' survival probabilities, each at its own time and in its own stratum.

    Gradients are by the coefficients, and then by the steps of the baseline hazard.
    """

    def __init__(self, fit: "OverTime", source: TermSum) -> None:
        self._fit, self._source = fit.cox, source
        follow_up = fit.cox.follow_up
        needed = (*source.design.variables, *follow_up.time_variables, *follow_up.stratum_variables)
        names = {each.name for each in needed}
        variables = tuple(each for each in fit.design.variables if each.name in names)
        self.design = replace(source.design, variables=variables)

    def link(self, scope: Scope) -> Floats:
        time, stratum = self._fit.follow_up.time(scope.raw), self._fit.follow_up.stratum(scope.raw)
        return np.where(np.isnan(time) | (stratum < 0), np.nan, self._source.link(scope))

    def averages(
        self, rows: Table, weights: Floats, grid: Table, scale: str, most: int | None = None
    ) -> Averages:
        follow_up = self._fit.follow_up

        def at_setting(setting: int) -> tuple[float, Floats]:
            changes = grid.take(np.full(rows.n, setting)).columns
            table = Table(rows.columns | changes, rows.n, rows.held_out)
            at = self._fit.baseline.positions(follow_up.time(table), follow_up.stratum(table))
            return self._averager(table, weights)(at)

        return _stacked(map(at_setting, range(grid.n)))

    def at_times(self, rows: Table, weights: Floats, stratum: int, times: Floats) -> Averages:
        """The mean curve of rows that are in one stratum."""
        average = self._averager(rows, weights)
        positions = self._fit.baseline.positions(times, np.full(len(times), stratum))
        return _stacked(average(np.full(rows.n, at)) for at in positions)

    def _averager(self, rows: Table, weights: Floats) -> Callable[[Ints], tuple[float, Floats]]:
        scope = self.design.scope(rows)
        parts = self._source.predictors[0].columns.parts(scope)
        return partial(self._average, self._source.link(scope), parts, weights / weights.sum())

    def _average(
        self, link: Floats, parts: Sequence[Part], shares: Floats, at: Ints
    ) -> tuple[float, Floats]:
        """The mean and its gradient, where the rows' times are at these entries of the baseline."""
        baseline, predictor = self._fit.baseline, self._source.predictors[0]
        hazard = baseline.cumulative_hazard(link, at)
        slopes = -shares * np.exp(-hazard) * hazard  # by each row's log cumulative hazard
        by_entry = np.bincount(at + 1, slopes, len(baseline.times) + 1)[1:]
        raw = transposed_times(parts, slopes[:, None])
        of_columns = predictor.layout.reduce(raw)[:, 0] * predictor.included
        # A step of the baseline raises the cumulative hazard at all its stratum's later times.
        of_steps = baseline.later_sums(by_entry / baseline.hazard)
        gradient = np.concatenate([of_columns - by_entry @ baseline.columns, of_steps])
        return float(shares @ np.exp(-hazard)), gradient


def _stacked(averages: Iterable[tuple[float, Floats]]) -> Averages:
    estimates, gradients = [], []
    for estimate, gradient in averages:
        estimates.append([estimate])
        gradients.append(sparse.csr_array(gradient[None]))
    varying = sparse.vstack(gradients, format="csr")
    return Averages(np.array(estimates), [Gradient(varying, np.zeros(varying.shape[1]))])


class OverTime(FittedCox):
    """A fit as questions on the response's scale see it.

    Its time and its strata are variables that can be set, and its parameters include the steps of
    the baseline hazard, which are independent given the coefficients.
    """

    cox: FittedCox

    @classmethod
    def of(cls, fit: FittedCox, label: str = "survival") -> Self:
        """`label` says what is predicted."""
        design, follow_up, sample = fit.design, fit.follow_up, fit.training
        assert design.outcome is not None
        known = {each.name for each in design.variables}
        wanted = dict.fromkeys((*follow_up.time_variables, *follow_up.stratum_variables))
        added = tuple(each for each in wanted if each.name not in known)
        design = replace(
            design,
            variables=(*design.variables, *added),
            offset_only=(*design.offset_only, *(each.name for each in added)),
            outcome=replace(design.outcome, label=label),
        )
        if sample is not None and added:
            assert fit.call.source is not None
            more = follow_up.read(fit.call.source.data.iloc[sample.rows], added)
            sample = replace(
                sample,
                design=replace(sample.design, variables=design.variables),
                table=Table(sample.table.columns | more.columns, sample.n),
            )
        view = cls(fit.call, design, sample, fit.solution, digest=fit.digest)
        if sample is not None:
            view.with_cache(response=fit.response, means=fit.means, links=fit.links)
        return view.with_cache(cox=fit, name=fit.name)

    def learn(self, call: Call, sample: Sample) -> Self:  # type: ignore[override]
        return self.of(self.cox.learn(call, sample))

    @property
    def family(self) -> Family:
        return SurvivalProbability()

    @cached_property
    def covariance(self) -> Covariance:
        own, steps = self.cox.covariance, self.cox.baseline.step_variances
        root = np.pad(own.root, ((0, len(steps)), (0, 0)))
        return Covariance(root, np.concatenate([own.extra, steps / own.scale]), own.scale)

    def predictive(self, exclude: Any = None) -> MeanSurvival:  # type: ignore[override]
        return MeanSurvival(self, self.cox.predictive(exclude))

    def averages(
        self, rows: Table, weights: Floats, grid: Table, scale: str, most: int | None = None
    ) -> Averages:
        return self.predictive().averages(rows, weights, grid, scale)
