"""The fit of a Cox model."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from nlreg.errors import DataError, FormulaError
from nlreg.families import Response
from nlreg.families.cox import Events
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.inference.checks import Check
from nlreg.models.additive import effects
from nlreg.models.additive.fitted import FittedAdditive
from nlreg.models.additive.smooth_checks import smooth_checks
from nlreg.models.additive.solution import Solution
from nlreg.models.additive.survival.baseline import Baseline
from nlreg.models.additive.survival.follow_up import FollowUp
from nlreg.models.additive.survival.intercept import without_intercept
from nlreg.models.additive.survival.residuals import proportional_hazards
from nlreg.models.additive.survival.spelling import with_surv
from nlreg.models.base.call import Call, prepared
from nlreg.models.base.digest import from_rows
from nlreg.models.base.response import read_response
from nlreg.numerics.risk_sets import concordance
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats, Ints, record, require, shapes


@record("cox_model")
class FittedCox(FittedAdditive):
    """hazard(t) = baseline(t, stratum) · exp(offset + the sum of the terms).

    Its `means` are the training rows' cumulative hazards at their own times.
    """

    @classmethod
    def solve(cls, call: Call, sample: Sample, response: Response) -> tuple[Solution, Floats]:
        """The fit with an intercept, and its linear predictor."""
        raise NotImplementedError

    @classmethod
    def prepare_times(cls, call: Call) -> tuple[Call, Sample]:
        call, sample = prepared(with_surv(call), **cls.reading, survival=True)
        assert call.source is not None
        has_zero_weights = sample.n_excluded and call.source.subset is None
        if has_zero_weights and np.asarray(sample.y)[:, 1].all():
            raise DataError(
                f"Every censored row has weight zero. With {sample.design.response_label}, weights "
                "are case weights, not the status, so leave weights= out."
            )
        return call, sample

    @classmethod
    def learn_hazard(cls, call: Call, sample: Sample) -> Self:
        events = read_response(sample, family := call.options.resolved)
        assert isinstance(events, Events)
        if not events.y.any():
            raise DataError(
                f"Every row of {sample.design.response_label} is censored, so there is nothing to "
                "fit. The status must be 1 or TRUE for an event."
            )
        if any(smooth.function == "lo" for smooth in sample.design.smooths):
            raise FormulaError(f"lo() cannot be used with {family.title}. Use s() in its place.")
        response = Response(events.likelihood, events.y, events.weights)
        design, solution = without_intercept(
            sample.design, cls.solve(call, sample, response)[0], family
        )
        return cls(call, design, sample, solution).with_cache(response=events)

    def validate(self) -> None:
        require(self.family.is_survival, "its family is not for times to an event")
        super().validate()
        strata = len(self.follow_up.strata) or 1
        if self.digest is not None:
            shapes(self.baseline, {"p": len(self.coefficients.names)}, columns="jp")
            require(self.baseline.strata.max() < strata, "the baseline has other strata")

    @cached_property
    def follow_up(self) -> FollowUp:
        return FollowUp(self.design)

    @property
    def events(self) -> Events:
        assert isinstance(self.response, Events)
        return self.response

    @cached_property
    @single_blas()
    def links(self) -> Floats:
        """The training rows' linear predictor."""
        return self.predictors[0].link(self.sample.scope)

    @cached_property
    def means(self) -> Floats:
        return self.events.likelihood.hazards(self.links, self.events.weights).expected

    @from_rows
    def baseline(self) -> Baseline:
        return Baseline.of(self.events, self.predictors[0], self.sample.scope)

    def mean(self, scope: Scope) -> Floats:
        """The hazard relative to that of the average training row."""
        change = self.sum.estimability.changes_to_shortest(scope)[0]
        if self.training is None:
            centre = self.column_means @ self.solution.estimate.coefficients
        else:
            centre = self.links.mean()
        return self.family.mean(self.predictors[0].link(scope) + change - centre)

    # ---- Measures of fit ----

    def _deviance_at(self, link: Floats) -> float:
        return self.events.likelihood.deviance(self.events.y, link, self.events.weights)

    @from_rows
    def deviance(self) -> float:
        """−2 times the log partial likelihood."""
        return self._deviance_at(self.links)

    @from_rows
    def null_deviance(self) -> float:
        return self._deviance_at(self.predictors[0].offset(self.sample.scope))

    @from_rows
    def loglik(self) -> float:
        return -self.deviance / 2

    @from_rows
    def has_constant(self) -> bool:
        return False

    @from_rows
    def event_count(self) -> int:
        return int(np.count_nonzero(self.events.y))

    @from_rows
    def concordance(self) -> float:
        events = self.events
        return concordance(events.likelihood.sets, events.y, self.links, events.weights)

    @property
    def bic(self) -> float:
        """The information grows with the events, not with the rows (Volinsky and Raftery 2000)."""
        return math.log(self.event_count) * self.parameter_count - 2 * self.loglik

    # ---- Residuals, importance and checks ----

    @property
    def residuals(self) -> Floats:
        """Martingale residuals: the events observed less those expected."""
        return self.events.y - self.means

    @property
    def deviance_residuals(self) -> Floats:
        """As in R, they take no account of the weights."""
        return self.family.deviance_residuals(self.events.y, self.means, np.ones(self.sample.n))

    def row_measures(self) -> dict[str, Floats]:
        return {".link": self.links, ".deviance": self.deviance_residuals}

    def row_keys(self) -> Floats:
        # A row that is censored before any event has a mean of zero, whatever its predictors.
        return super().row_keys() + (self.links - self.links.mean()) / math.pi

    def partial_residuals(self, names: Sequence[str], rows: Ints) -> Floats | None:
        """With the martingale residual, as an early event's working residual is enormous."""
        predictor, scope = self.predictors[0], self.design.scope(self.sample.table.take(rows))
        if not (terms := effects.terms_of_effect(predictor, names)):
            return None
        return predictor.partial(terms, scope, self.column_means) + self.residuals[rows]

    def row_losses(self, link: Floats, rows: Ints) -> Floats:
        """The baseline hazard is held where it is."""
        expected = self.means[rows] * np.exp(link - self.links[rows])
        return self.family.unit_deviance(self.events.y[rows], expected)

    def run_checks(self) -> list[Check]:
        predictor, scope, found = self.predictors[0], self.sample.scope, []
        if terms := [term for term in predictor.terms if not term.is_random]:
            values = np.array([predictor.partial([term], scope) for term in terms]).T
            labels = [term.label for term in terms]
            events = self.events
            if self.has_sandwich:  # the weights are then not counts of rows
                events = replace(events, weights=events.weights / events.weights.mean())
            found = proportional_hazards(events, self.links, values, labels)
        if self.solution.smooths:
            found += smooth_checks(self, predictor, self.solution, self.penalised)
        return found

    def with_intercept(self) -> FittedAdditive:
        """The fit as it was solved, whose family is the partial likelihood of these rows."""
        sample, events = self.sample, self.events
        response = Response(events.likelihood, events.y, events.weights)
        solution, links = self.solve(self.call, sample, response)
        return FittedAdditive(self.call, sample.design, sample, solution).with_cache(means=links)
