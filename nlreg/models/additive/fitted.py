"""The fit of a sum of terms: lm, glm, rlm, gam and smooth_spline."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy.linalg import block_diag

from nlreg.data.large.source import LargeData
from nlreg.data.table import Table
from nlreg.families import Family
from nlreg.formula.design.summed import unsummed_smooths
from nlreg.formula.language.evaluate import Scope
from nlreg.inference.checks import Check
from nlreg.inference.covariance import Averages, Covariance, Gradient
from nlreg.inference.restriction import Restriction
from nlreg.inference.smooth_tests import Test
from nlreg.models.additive import effects, importance
from nlreg.models.additive.engine.sandwich import SANDWICHES
from nlreg.models.additive.engine.simple_fits import constant_fit, null_means
from nlreg.models.additive.influence import Influence
from nlreg.models.additive.large.totals import null_deviance_of, totals
from nlreg.models.additive.linear_predictor import LinearPredictor, linear_predictors
from nlreg.models.additive.null_space import NullSpace
from nlreg.models.additive.shaped_fit import ShapedFit, cone_of, shaped_curves
from nlreg.models.additive.smooth_checks import smooth_checks
from nlreg.models.additive.solution import Solution
from nlreg.models.additive.span import Span
from nlreg.models.additive.summed import unsummed_columns
from nlreg.models.additive.term_sum import TermSum
from nlreg.models.additive.tests import PenalisedFit, added_coefficients
from nlreg.models.additive.wald_tests import restrictions, wald_test
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import LEAST_DF, Coefficients, Fitted
from nlreg.models.base.large import prepared_large
from nlreg.models.base.predictive import Predictive
from nlreg.numerics.distinct import spread
from nlreg.numerics.threads import single_blas
from nlreg.records import Bools, Floats, Ints, record, require, shapes

# The residuals that a robust fit keeps for its prediction intervals.
_MOST_SCORES = 5000
# The pairs of a row and a point of the grid that one panel may evaluate, without and with a costly
# basis in the model; and the fewest and the most rows that it averages over.
_PAIRS, _COSTLY_PAIRS = 2_000_000, 200_000
_FEWEST_ROWS, _MOST_ROWS = 100, 5000


@record("additive_model")
class FittedAdditive(Fitted):
    """For each linear predictor, g(mean) = offset + the sum of its terms."""

    solution: Solution

    is_sum_of_terms = True
    reads_large_data: ClassVar[bool] = True

    def validate(self) -> None:
        known = {*self.design.terms, *self.design.smooths, *self.design.offsets}
        known.update(term for side in self.design.sides for term in side.terms)
        for each in self.solution.predictors:
            own = {*each.terms, *each.calls, *each.offsets}
            require(own <= known, "a linear predictor's terms are not the formula's")
        super().validate()
        if self.digest is not None:
            size = len(self.solution.estimate.coefficients)
            shapes(self, {"p": size}, column_means="p", outlier_scores="m")
            require(self.outlier_scores is None or len(self.outlier_scores), "it has no residuals")
            for predictor, space in zip(self.predictors, self.null_spaces, strict=True):
                if space is not None:
                    shapes(space, {"p": predictor.layout.size}, vectors="pa")

    @property
    def family(self) -> Family:
        return self.solution.family

    @property
    def edf(self) -> float:
        """The trace of the influence matrix; without smooths, the rank."""
        return float(self.solution.estimate.edf.sum())

    @property
    def converged(self) -> bool:
        return self.solution.converged

    @cached_property
    def predictors(self) -> list[LinearPredictor]:
        return linear_predictors(self.solution, self.design, omitted={})

    @property
    def predictors_by_formula(self) -> list[list[LinearPredictor]]:
        if self.family.shares_formula and not self.design.sides:
            return [self.predictors]
        return [[each] for each in self.predictors]

    @property
    def sum(self) -> TermSum:
        return TermSum(self, self.solution, self.design, self.predictors, self.null_spaces)

    @cached_property
    def coefficients(self) -> Coefficients:
        """NaN where aliased."""
        estimate = self.solution.estimate
        values = np.full(len(estimate.coefficients), np.nan)
        values[estimate.kept] = estimate.coefficients[estimate.kept]
        names = [each.qualified(name) for each in self.predictors for name in each.column_names]
        return Coefficients(names, values)

    # ---- Data that are larger than memory ----

    @classmethod
    def from_large(cls, call: Call, large: LargeData) -> Self:
        if not cls.reads_large_data:
            return super().from_large(call, large)
        prepared = prepared_large(call, large, cls.family_of(call.options), **cls.reading)
        return cls.learn(*prepared).with_totals()

    def with_totals(self) -> Self:
        """The fit with its measures over all the rows, and not over the sample."""
        null_deviance = null_deviance_of(self, self.predictors, self.has_constant)
        family = self.family
        digest, pearson, (noted,) = totals(
            self, self.predictors, null_deviance, lambda own, _: (family.noted_rows(own.y),)
        )
        solution = replace(self.solution, family=family.with_noted_rows(noted), pearson=pearson)
        return replace(self, digest=digest, solution=solution)

    # ---- What the columns span ----

    def _span(self, predictor: LinearPredictor) -> Span:
        kept = self.solution.estimate.kept - predictor.span.start
        return Span(predictor, kept, self.sample.scope, self.response.weights)

    @from_rows
    def has_constant(self) -> bool:
        """Whether a constant is among the functions that the model can fit."""
        first = self.predictors[0]
        return first.design.intercept or self._span(first).has_constant()

    @from_rows
    def null_spaces(self) -> tuple[NullSpace | None, ...]:
        """For each linear predictor; None if it has no aliased column, or there are no rows."""
        aliased = np.isnan(self.coefficients.values) & (self.training is not None)
        return tuple(
            self._span(each).null_space() if aliased[each.span].any() else None
            for each in self.predictors
        )

    def null_means(self) -> Floats:
        """As in R, the fit of the offset alone, if the model cannot fit a constant."""
        family, response = self.family, self.response
        offsets = tuple(each.design.offset(self.sample.scope) for each in self.predictors)
        if not self.has_constant:
            link = self.sum.shaped([each.offset(self.sample.scope) for each in self.predictors])
            # Some links, such as the inverse, have no mean at zero; they keep the constant.
            if family.allows(link, means := family.mean(link)):
                return means
        return null_means(
            family, response.y, response.weights, offsets if self.design.offsets else None
        )

    @from_rows
    def null_deviance(self) -> float:
        """Parameters such as cut points are estimated again with the constant."""
        family, y, weights = self.family, self.response.y, self.response.weights
        if family.has_orthogonal_parameters or not self.has_constant:
            return family.deviance(y, self.null_means(), weights)
        family, means = constant_fit(family, y, weights, self.sample.offset)
        return family.deviance(y, means, weights)

    # ---- Prediction ----

    def predictive(self, exclude: Any = None) -> TermSum:
        if self.offset_argument_predicts or not self.call.offset_text:
            return self.as_fitted(exclude)
        source = self.sum.without_last_offset()
        return source if exclude is None else source.without(exclude)

    def as_fitted(self, exclude: Any = None) -> TermSum:
        return self.sum if exclude is None else self.sum.without(exclude)

    def link(self, scope: Scope) -> Floats:
        return self.sum.link(scope)

    def mean(self, scope: Scope) -> Floats:
        """A held-out row that is not estimable still needs a mean, so that models can be ranked."""
        changes = self.sum.estimability.changes_to_shortest(scope)
        links = [each.link(scope) + by for each, by in zip(self.predictors, changes, strict=True)]
        return self.family.mean(self.sum.shaped(links))

    def link_se(self, scope: Scope) -> Floats:
        return self.sum.link_se(scope)

    def new_level_variance(self, source: Predictive, scope: Scope) -> Floats:
        assert isinstance(source, TermSum)
        return source.new_level_variance(scope)

    @from_rows
    def column_means(self) -> Floats:
        """The training mean of each coefficient's column, by which terms are centred."""
        return np.concatenate([each.centres(self.sample.scope) for each in self.predictors])

    # ---- Effects and importance ----

    @property
    def _is_costly(self) -> bool:
        is_summed = any(call.is_summed for call in self.design.smooths)
        return is_summed or any(smooth.basis.is_costly for smooth in self.solution.smooths)

    def effect_rows(self, points: int) -> int:
        pairs = _COSTLY_PAIRS if self._is_costly else _PAIRS
        return min(max(pairs // points, _FEWEST_ROWS), _MOST_ROWS)

    def averages(
        self, rows: Table, weights: Floats, grid: Table, scale: str, most: int | None = None
    ) -> Averages:
        return self.predictive().averages(rows, weights, grid, scale, most)

    @cached_property
    def _centring_means(self) -> Floats:
        """What effects are centred by. Separated rows are left out: their errors are infinite."""
        if not self.solution.separated or (edge := self.family.at_edge(self.means)).all():
            return self.column_means
        scope = self.design.scope(self.sample.table.take(~edge))
        return np.concatenate([each.centres(scope) for each in self.predictors])

    def centred_columns(self, names: Sequence[str], grid: Table) -> list[Gradient]:
        """For each linear predictor, the gradient of `term_effect`."""
        rows, weights, most = self.sample.table, self.response.weights, self.effect_rows(grid.n)
        gradients = []
        unsummed = unsummed_smooths(self.design, names)
        for each in self.predictors:
            terms, means = effects.terms_of_effect(each, names), self._centring_means[each.span]
            if unsummed:
                columns = unsummed_columns(each, unsummed, rows, grid, most)
            else:
                columns = effects.centred_columns(each, terms, means, rows, weights, grid, most)
            gradients.append(columns.placed(each.span, self.predictors[-1].span.stop))
        return gradients

    def inestimable_points(self, grid: Table) -> Ints:
        """The rows of `grid` at which the mean prediction is not estimable, with a warning."""
        if any(each.name in grid.columns for each in self.design.matrices if each.is_positions):
            return np.zeros(0, int)  # the effect is then of the smooth, and no mean prediction
        return self.sum.estimability.refused_points(self.sample.table, self.response.weights, grid)

    def predictors_of(self, names: Sequence[str]) -> list[int]:
        return [
            at for at, each in enumerate(self.predictors) if effects.terms_of_effect(each, names)
        ]

    def term_effect(self, names: Sequence[str], grid: Table) -> Averages:
        beta, gradients = self.solution.estimate.coefficients, self.centred_columns(names, grid)
        estimate = np.column_stack([gradient.times(beta) for gradient in gradients])
        estimate[self.inestimable_points(grid)] = np.nan
        return Averages(estimate, gradients)

    def partial_residuals(self, names: Sequence[str], rows: Ints) -> Floats | None:
        if self.family.is_multivariate:
            return None
        predictor, scope = self.predictors[0], self.design.scope(self.sample.table.take(rows))
        if not (terms := effects.terms_of_effect(predictor, names)):
            return None
        own = predictor.partial(terms, scope, self._centring_means)
        return own + self.influence.residuals("working")[rows]

    @property
    def probe_size(self) -> int:
        return min(super().probe_size, 2000) if self._is_costly else super().probe_size

    def rises(self, names: Sequence[str]) -> Floats:
        exact = self.family.is_linear
        rises = importance.exact_rises(self, self.predictors[0], names) if exact else {}
        others = [name for name in names if name not in rises]
        rises |= zip(others, super().rises(others), strict=True)
        return np.array([rises[name] for name in names])

    def permuted_links(self, names: Sequence[str], count: int) -> Floats:
        links = [importance.permuted_links(self, each, names, count) for each in self.predictors]
        return np.stack(links, axis=2) if self.family.is_multivariate else links[0]

    # ---- Inference ----

    @property
    def has_standard_errors(self) -> bool:
        return True

    @property
    def pearson(self) -> float:
        return self.solution.pearson

    @property
    def reference_df(self) -> float:
        return float(self.solution.estimate.ref_df.sum())

    @cached_property
    def covariance(self) -> Covariance:
        """For penalised terms it is the Bayesian one, which allows for their bias."""
        if (adjusted := self.solution.adjusted) is not None:
            return adjusted.covariance
        return self.solution.estimate.covariance.times(self.dispersion)

    @property
    def covariance_name(self) -> str:
        if (adjusted := self.solution.adjusted) is None:
            return ""
        if not self.has_sandwich:
            return "unconditional on the smoothness"
        clusters = f", {adjusted.clusters:,} clusters" if adjusted.clusters else ""
        return f"sandwich ({adjusted.kind}{clusters})"

    @property
    def has_sandwich(self) -> bool:
        return self.solution.adjusted is not None and self.solution.adjusted.kind in SANDWICHES

    @property
    def error_df(self) -> float:
        """With clusters, one less than their number."""
        adjusted = self.solution.adjusted
        return adjusted.clusters - 1 if adjusted and adjusted.clusters else super().error_df

    @cached_property
    def standard_errors(self) -> Floats:
        """NaN where aliased."""
        return np.sqrt(self.covariance.variances()) + 0 * self.coefficients.values

    @cached_property
    @single_blas()
    def penalised(self) -> PenalisedFit:
        kind = ShapedFit if shaped_curves(self.predictors) else PenalisedFit
        return kind(self.predictors, self.solution)

    @cached_property
    def restriction(self) -> Restriction | None:
        if not ((curves := shaped_curves(self.predictors)) and self.covariance.scale > 0):
            return None
        return Restriction(cone_of(curves), self.solution.estimate.coefficients, self.covariance)

    @property
    def chose_smoothness(self) -> bool:
        return not all(smooth.fixed for smooth in self.solution.smooths)

    @cached_property
    @single_blas()
    def choice_df(self) -> float:
        return self.penalised.choice_df(self.dispersion) if self.chose_smoothness else 0.0

    def test(self, tested: Bools) -> Test:
        """The test that these coefficients of a fit with smooths are zero, given all the others."""
        return self._test_by(self.penalised, self.pearson, tested)

    def _test_by(self, penalised: PenalisedFit, pearson: float, tested: Bools) -> Test:
        known, adjusted = self.family.known_dispersion, self.solution.adjusted
        error_df = math.inf if known else self.nobs - self.reference_df
        if error_df <= LEAST_DF or self.is_exact:
            return Test()
        if adjusted and adjusted.noise is not None and not penalised.has_random(tested):
            error_df = self.error_df if adjusted.clusters else error_df
            return penalised.test(tested, 1.0, error_df, adjusted.noise)
        scale = self.family.test_inflation(self.edf, self.nobs) if known else pearson / error_df
        test = penalised.test(tested, scale, error_df)
        # Beside the F ratios of clustered tests, a random effect's chi-squared would be misread.
        return Test(p_value=test.p_value) if known and math.isfinite(self.error_df) else test

    @cached_property
    @single_blas()
    def smooth_tests(self) -> list[tuple[Test, Test]]:
        """For each curve, the tests that it is zero and that it is a line."""
        tests = []
        for span in self.penalised.spans if self.solution.smooths else ():
            own = np.zeros(len(self.penalised.nonlinear), bool)
            own[span] = True
            tests.append((self.test(own), self.test(own & self.penalised.nonlinear)))
        return tests

    def test_added_terms(self, smaller: Fitted) -> Test | None:
        if not (self.deviance_is_testable or self.solution.smooths):
            assert isinstance(smaller, FittedAdditive)
            pairs = zip(self.predictors, smaller.predictors, strict=True)
            blocks = [restrictions(self, own, smaller, other) for own, other in pairs]
            return wald_test(self, block_diag(*blocks))
        if (self.deviance_is_testable and not self.chose_smoothness) or not smaller.is_sum_of_terms:
            return None
        assert isinstance(smaller, FittedAdditive)
        pairs = zip(self.predictors, smaller.predictors, strict=True)
        added = [added_coefficients(own, other.design) for own, other in pairs]
        if len(found := [each for each in added if each is not None]) < len(added):
            return None
        tested = np.concatenate(found)
        if self.deviance_is_testable and not self.penalised.has_chosen(tested):
            return None
        return self.test(tested)

    @property
    def parameter_count(self) -> float:
        """For AIC: the edf, what choosing the smoothness cost, and all else that was estimated."""
        return self.edf + self.choice_df + self.family.estimated_count

    @property
    def aic(self) -> float:
        return 2 * self.parameter_count - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.nobs) * self.parameter_count - 2 * self.loglik

    # ---- Diagnostics ----

    def run_checks(self) -> list[Check]:
        found = super().run_checks()
        if self.solution.smooths:
            found += smooth_checks(self, self.predictors[0], self.solution, self.penalised)
        return found

    @cached_property
    def influence(self) -> Influence:
        return Influence(self, self.predictors[0], self.solution.estimate)

    def row_measures(self) -> dict[str, Floats]:
        if self.family.is_multivariate or not self.family.mean_is_expected:
            return {}
        return {
            ".hat": self.influence.leverage,
            ".cooksd": self.influence.cooks_distance(),
            ".std_resid": self.influence.residuals("standardized"),
        }

    def robustness_weights(self) -> Floats:
        response = self.response
        if not self.family.is_robust:
            return np.ones(len(response.y))
        return self.family.robustness_weights(self.residuals, response.weights)

    @from_rows
    def down_weighted_count(self) -> int:
        return int(np.count_nonzero(self.robustness_weights() < 1))

    @from_rows
    def outlier_scores(self) -> Floats | None:
        if not self.family.is_robust or self.training is None:
            return None
        scores = np.abs(self.influence.residuals("standardized")) * math.sqrt(self.dispersion)
        scores = scores[np.isfinite(scores)]
        return scores[spread(np.argsort(scores), _MOST_SCORES)] if len(scores) else None
