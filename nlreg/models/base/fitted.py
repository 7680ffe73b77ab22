"""The Fitted protocol: what a fit is, and the numbers that follow from its predictions.

Summaries, intervals, effects, importance and resampling are functions of a `Fitted`. The class that
users see, `Model`, only holds one.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from nlreg.data.large.opening import open_large
from nlreg.data.large.source import LargeData
from nlreg.data.table import Table, Variable
from nlreg.data.timeline import Timeline
from nlreg.errors import FormulaError, NlregError, collected_warnings, suggest
from nlreg.families import GAUSSIAN, Family, Response
from nlreg.formula.design.design import Design
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.language.lists import formulas_in
from nlreg.formula.sample import Sample
from nlreg.inference.checks import Check
from nlreg.inference.covariance import Averages, Covariance, Gradient
from nlreg.inference.importance import mean_rises, permutation_count
from nlreg.inference.restriction import Restriction
from nlreg.inference.smooth_tests import Test
from nlreg.inference.wald import Times
from nlreg.models.base import checks
from nlreg.models.base.call import Call, clusters_of, prepared
from nlreg.models.base.conformal import GivenFolds, Split, copies_in, sorted_sizes
from nlreg.models.base.digest import RowCounts, check_digest, from_rows, take_digest
from nlreg.models.base.large import needs_memory
from nlreg.models.base.predictive import Predictive
from nlreg.models.base.response import read_response
from nlreg.numerics.distinct import spread_by
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats, Ints, record, require, shapes, within
from nlreg.report.labels import Given, Labels

# GCV divides by (n - edf)², which is noise once edf passes this share of n.
_GCV_LIMIT = 0.9
# Fewer residual df than this are rounding error in the edf, and estimate no dispersion.
LEAST_DF = 1e-3
_LEAST_CHECKED_DF = 10


class Coefficients(NamedTuple):
    names: Sequence[str]
    values: Floats


@record("model")
class Fitted(Predictive):
    """The call, the design that it learned, and the rows that it used. A subclass adds the rest.

    A model that was saved without its rows has a `digest` in place of `training`: the values of its
    `from_rows` properties. One whose `training` is only a sample has both, with the sums over all
    the rows in the digest. `given_folds` are set by `tune`, where its folds say that the rows are
    not independent.
    """

    call: Call
    design: Design
    training: Sample | None
    digest: dict[str, Any] | None = field(default=None, kw_only=True)
    given_folds: GivenFolds | None = field(default=None, kw_only=True)

    # ---- What every model supplies ----

    name: ClassVar[str]  # the fitting function's
    options_type: ClassVar[type]  # the record of its own arguments

    if TYPE_CHECKING:  # fields in some models, computed in others

        @property
        def edf(self) -> float: ...
        @property
        def converged(self) -> bool: ...

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        """Fit the sample with `call.options`."""
        raise NotImplementedError

    @property
    def coefficients(self) -> Coefficients:
        raise NotImplementedError

    def permuted_links(self, names: Sequence[str], count: int) -> Floats:
        """Predictions for `count` copies of `probe_rows`, then with each variable permuted."""
        raise NotImplementedError

    # ---- What a model may change ----

    reading: ClassVar[Mapping[str, Any]] = {}  # how `prepare` reads the formula for this model
    is_step_function: ClassVar[bool] = False  # so that it has no derivatives
    overfits_copies: ClassVar[bool] = False  # so that the bootstrap must not repeat rows

    @property
    def family(self) -> Family:
        return GAUSSIAN

    def mean(self, scope: Scope) -> Floats:
        """The means by which these rows are scored."""
        return self.family.mean(self.link(scope))

    def null_means(self) -> Floats:
        """The fit of the offset and a constant."""
        y, offset = self.response.y, 0.0 if self.sample.offset is None else self.sample.offset
        return np.full(len(y), GAUSSIAN.constant_mean(y - offset, self.response.weights)) + offset

    def row_measures(self) -> dict[str, Floats]:
        """Diagnostics of each row, by their columns in `augment()`."""
        return {}

    def effect_points(self, surface: bool, averaged: bool) -> int:
        """The points along each axis of an effect, which may be `averaged` over other variables."""
        return 40 if surface else 200

    def effect_rows(self, points: int) -> int:
        """The most rows to average over, at each of so many points."""
        raise NotImplementedError

    # ---- What a model with a sampling distribution supplies ----

    is_sum_of_terms: ClassVar[bool] = False

    @property
    def has_standard_errors(self) -> bool:
        return False

    @property
    def covariance(self) -> Covariance | None:
        """That of `coefficients`, which every test and interval uses."""
        return None

    @property
    def restriction(self) -> Restriction | None:
        """The known shapes that intervals and draws must respect, if there are any."""
        return None

    def draws(self, n: int, random: np.random.Generator) -> Floats:
        """Columns of changes in the coefficients, and then in the covariance's `parameters`."""
        assert self.covariance is not None
        changes = self.covariance.joint.draws(n, random)
        return changes if self.restriction is None else self.restriction.draws(changes)

    def reach(self, gradients: Sequence[Gradient], errors: Floats, times: float) -> Times:
        """How many standard errors away the limits of these quantities are: Wald's `times`, unless
        shapes hold them back. The gradients' rows stand end to end."""
        if self.restriction is None or not gradients:
            return times
        return self.restriction.reach_of_gradients(gradients, errors, times)

    @property
    def covariance_name(self) -> str:
        """What `vcov` and `cluster` made of it, or "" if it is the model's own."""
        return ""

    @property
    def has_sandwich(self) -> bool:
        """Whether it holds even if the family's variance is wrong."""
        return False

    @property
    def deviance_is_testable(self) -> bool:
        """If not, nested models are compared by the larger one's covariance."""
        return self.has_independent_rows and not self.has_sandwich

    @property
    def pearson(self) -> float:
        """The sum of squared Pearson residuals."""
        return self.deviance

    @property
    def dispersion(self) -> float:
        """The variance of a row of weight one."""
        if self.family.known_dispersion:
            return 1.0
        return self.pearson / self.df_residual if self.df_residual > LEAST_DF else math.nan

    @property
    def error_df(self) -> float:
        """The degrees of freedom of the dispersion; infinite if it is known."""
        return math.inf if self.family.known_dispersion else self.df_residual

    @property
    def reference_df(self) -> float:
        """tr(2S − S'S) for the influence matrix S: the mean of the deviance that noise explains."""
        return self.edf

    @property
    def is_exact(self) -> bool:
        """Whether the residuals are only rounding error, against which nothing can be tested."""
        if self.family.known_dispersion or self.df_residual <= LEAST_DF:
            return False
        return self.deviance <= self.family.exact_share * self.null_deviance

    @property
    def chose_smoothness(self) -> bool:
        """Whether tests against other fits must allow for that."""
        return False

    @property
    def choice_df(self) -> float:
        """The degrees of freedom that choosing the smoothness cost."""
        return 0.0

    def test_added_terms(self, smaller: "Fitted") -> Test | None:
        """The test of the terms that this adds to `smaller`, if it has one of its own for them."""
        return None

    # ---- What a model with correlated errors supplies ----

    has_independent_rows: ClassVar[bool] = True

    @property
    def timeline(self) -> Timeline | None:
        """Where the training rows lie in time."""
        return None

    def decorrelated(self, residuals: Floats) -> Floats:
        """The training rows' residuals, which have one variance, made independent."""
        return residuals

    def correlated_chances(
        self, new: Any, draws: int, random: np.random.Generator
    ) -> Floats | None:
        """Uniform draws for these rows, as correlated as their errors; None if those are not."""
        return None

    # ---- What a sum of terms supplies ----

    offset_argument_predicts: ClassVar[bool] = True  # in mgcv, offset= is only in the fit

    def predictive(self, exclude: Any = None) -> Predictive:
        """What predicts with the terms in `exclude` at zero."""
        if exclude is not None:
            raise NlregError(
                "exclude= is for additive models such as lm(), glm() and gam(), not for "
                f"{self.name}()."
            )
        return self

    def as_fitted(self, exclude: Any = None) -> Predictive:
        """The same for the training rows, with any offset that is in no prediction."""
        return self.predictive(exclude)

    @property
    def column_means(self) -> Floats:
        """The training mean of each coefficient's column."""
        raise NotImplementedError

    def new_level_variance(self, source: Predictive, scope: Scope) -> Floats | float:
        """What random effects add to the linear predictor's variance at levels that are new."""
        return 0.0

    def predictors_of(self, names: Sequence[str]) -> list[int]:
        """The positions of the linear predictors in which these variables have an effect."""
        raise NotImplementedError

    def term_effect(self, names: Sequence[str], grid: Table) -> Averages:
        """The centred sum of the terms that are the effect of these variables, along the grid."""
        raise NotImplementedError

    def partial_residuals(self, names: Sequence[str], rows: Ints) -> Floats | None:
        """That sum plus the working residual, in these training rows."""
        raise NotImplementedError

    # ---- What tuning asks of a model ----

    # The options along which `predict_grid` shares work; `tune` sends such calls together.
    shared_options: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def family_of(cls, options: Any) -> Family:
        """The family that these options ask for."""
        return GAUSSIAN

    @classmethod
    def family_for(cls, options: Any, sample: Sample) -> Family:
        """The family in which these options fit this sample, where its response has a say."""
        return cls.family_of(options)

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """For calls that differ in options alone: (position, means for `table`, converged).

        Yields in any order. A model overrides this to share work between the calls.
        """
        for position, call in enumerate(calls):
            fit = cls.learn(call, sample)
            yield position, fit.mean(fit.design.scope(table)), fit.converged

    def held_out_scores(self, response: Response, mean: Floats, scope: Scope) -> dict[str, float]:
        """The family's `own_metrics` for new rows, which are predicted by `mean`."""
        return self.family.held_out_scores(response, mean, self.dispersion)

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        """What `tune` searches when it is given no grid."""
        return {}

    @classmethod
    def complexity(cls, options: Any) -> tuple[float, ...]:
        """A key that sorts options from the simplest model up, for the one-standard-error rule."""
        return ()

    # ---- Fitting, copying and saving ----

    @classmethod
    def prepare(cls, call: Call) -> tuple[Call, Sample]:
        """The call, made safe from the caller's later edits, and the rows that it selects."""
        if not cls.is_sum_of_terms and len(formulas_in(call.formula)) > 1:
            raise FormulaError(f"{cls.name}() takes one formula. A list is for gam() and glm().")
        return prepared(call, **cls.reading)

    @classmethod
    def from_call(cls, call: Call) -> Self:
        if call.source is None or (large := open_large(call.source.data)) is None:
            return cls.learn(*cls.prepare(call))
        with large.showing_progress():
            return cls.from_large(call, large)

    @classmethod
    def from_large(cls, call: Call, large: LargeData) -> Self:
        """Fit to data that are read a batch at a time."""
        raise needs_memory(f"Unlike lm(), glm(), gam() and qgam(), {cls.name}()")

    def with_cache(self, **values: Any) -> Self:
        """Itself, with cached properties set to what is already known of them."""
        self.__dict__.update(values)
        return self

    def tuned_on(self, folds: GivenFolds) -> Self:
        """The same fit, with prediction intervals from the held-out residuals of these folds."""
        return replace(self, given_folds=folds).with_cache(**vars(self) | {"given_folds": folds})

    def labelled(self, labels: Given | Labels) -> Self:
        """The same fit, with the user's `labels=` added to its own."""
        if labels is None:
            return self
        call = replace(self.call, labels=self.labels.updated(labels).entries)
        return replace(self, call=call).with_cache(**vars(self) | {"call": call})

    @property
    def labels(self) -> Labels:
        """The words for its variables and levels, in all that is printed or drawn."""
        predictors = tuple(filter(None, self.family.predictor_names))
        response = self.design.response_label or ""
        return Labels(self.call.labels, self.design.level_columns, predictors, response)

    def without_rows(self) -> Self:
        """The fit with a digest in place of its rows. It predicts and reports as before."""
        return replace(self, training=None, given_folds=None, digest=take_digest(self))

    def __getstate__(self) -> dict[str, Any]:
        """The fields and no cache but the fitted means, which rounding would not repeat."""
        names = {"means", *(each.name for each in fields(self))}
        state = {name: value for name, value in vars(self).items() if name in names}
        return state | {"training": self.training and replace(self.training)}

    def validate(self) -> None:
        require(type(self.call.options) is self.options_type, "the options are another model's")
        has_all_rows = self.training is not None and not self.training.drawn
        require(has_all_rows == (self.digest is None), "it needs rows or their digest")
        if self.digest is not None:
            check_digest(self)
            within(self, "nobs", 1, 2**53)
        if self.training is None:
            require(self.given_folds is None, "it has folds but no rows")
            shapes(self, {"v": len(self.variables)}, permutation_rises="v", fold_scores="m")
            return
        sample, source = self.training, self.call.source
        sample.table.validate_against(self.design.variables)
        require(source is not None and len(source.data) == sample.n, "the rows disagree in number")
        require(sample.design.steps == self.design.steps, "it has two kinds of preprocessing")
        require(self.given_folds is None or self.given_folds.n == sample.n, "the folds are others'")
        if sample.y is not None:
            same = self.response.family.classes == self.family.classes
            require(same, "the classes are not the response's")
            require(self.nobs, "no row has any trials")

    @property
    def sizes(self) -> dict[str, int]:
        """For `validate`: p columns in the design and, if the fit has its rows, n of those."""
        return {"p": len(self.design.names)} | ({"n": self.training.n} if self.training else {})

    # ---- The training rows ----

    @property
    def sample(self) -> Sample:
        if self.training is None:
            raise NlregError(
                "This needs the training rows, but the model was saved with data=False. "
                "Save it with its data, or refit it with update(data=...)."
            )
        return self.training

    @cached_property
    def response(self) -> Response:
        return read_response(self.sample, self.family)

    @cached_property
    @single_blas()
    def means(self) -> Floats:
        """The fitted means."""
        return self.mean(self.sample.scope)

    @property
    def residuals(self) -> Floats:
        return self.family.observed(self.response.y) - self.family.expected(self.means)

    @from_rows
    def nobs(self) -> int:
        trials = None if self.sample.y is None else self.response.trials
        return self.sample.n if trials is None else int(np.count_nonzero(trials))

    @from_rows
    def total_weight(self) -> float:
        return float(self.sample.weights.sum())

    @from_rows
    def has_trials(self) -> bool:
        """Whether the response is a proportion of trials, and not a class."""
        if self.sample.y is None or not self.family.is_categorical or self.family.classes:
            return False
        return self.response.trials is not None or bool((self.response.y % 1).any())

    @property
    def event(self) -> str:
        """What a binomial fit gives the probability of, such as "Status = bad" or "wage > 250"."""
        response, classes = self.design.response_label or "", self.family.classes
        label = self.labels.name(response)
        if classes:
            return f"{label} = {self.labels.level(response, classes[-1])}"
        if label.startswith("cbind("):
            return "success"
        if label.startswith("I(") and label.endswith(")"):
            label = label[2:-1]
        kinds = {variable.name: variable.kind for variable in self.design.outcome_variables}
        is_zero_or_one = kinds.get(response, "logical") != "logical" and not self.has_trials
        return f"{label} = 1" if is_zero_or_one else label

    @property
    def is_clustered(self) -> bool:
        source = self.call.source
        return source is not None and (
            source.cluster is not None or "cluster" in source.first_given
        )

    @cached_property
    def clusters(self) -> Ints | None:
        """A number from 0 up for each row's cluster, if the call gave `cluster`."""
        return clusters_of(self.call, self.sample)

    @from_rows
    def row_counts(self) -> RowCounts:
        sample = self.sample
        left_out = sample.n_excluded + sample.n - self.nobs
        return RowCounts(incomplete=sample.n_missing, left_out=left_out, weighted=sample.weighted)

    @from_rows
    def deviance(self) -> float:
        return self.family.deviance(self.response.y, self.means, self.response.weights)

    @from_rows
    def null_deviance(self) -> float:
        return self.family.deviance(self.response.y, self.null_means(), self.response.weights)

    @from_rows
    def loglik(self) -> float:
        # A saturated fit's deviance is rounding error, from which no dispersion follows.
        saturated = self.df_residual <= LEAST_DF and not self.family.known_dispersion
        return self.family.loglik(self.response, self.means, 0 if saturated else self.deviance)

    @property
    def r_squared(self) -> float:
        if not self.family.has_saturated_fit:  # Cox and Snell's, from the likelihood ratio
            return -math.expm1((self.deviance - self.null_deviance) / self.total_weight)
        return 1 - self.deviance / self.null_deviance if self.null_deviance > 0 else math.nan

    @property
    def df_residual(self) -> float:
        return self.nobs - self.edf

    @property
    def gcv(self) -> float:
        left = self.df_residual
        if not self.family.has_saturated_fit:
            return math.nan
        return self.nobs * self.deviance / left**2 if left > LEAST_DF else math.inf

    @property
    def gcv_is_meaningful(self) -> bool:
        return self.edf <= _GCV_LIMIT * self.nobs

    @from_rows
    def checks(self) -> tuple[Check, ...]:
        """The tests of its assumptions."""
        if self.sample.y is None or self.is_exact or self.df_residual < _LEAST_CHECKED_DF:
            return ()
        with np.errstate(all="ignore"):
            return tuple(self.run_checks())

    def run_checks(self) -> list[Check]:
        rows, table = self.spread_rows(checks.ROWS), self.sample.table
        response = replace(self.response.take(rows), family=self.family)
        names = [variable.name for variable in self.variables if not variable.width]
        few = len(names) <= checks.MOST_VARIABLES
        columns = {name: table.columns[name][rows] for name in names} if few else None
        means, allowed_for = self.means[rows], self.has_sandwich
        independent = replace(response, y=self.decorrelated_response[rows])
        found = checks.unequal_variance(independent, means, columns, allowed_for)
        df = self.df_residual * len(rows) / self.sample.n
        return found + checks.counts(response, independent.y, means, df, allowed_for)

    @property
    def decorrelated_response(self) -> Floats:
        """The means plus independent residuals, for checks that assume those."""
        return self.response.y

    # ---- Residuals for prediction intervals ----

    def residuals_in(self, splits: Iterable[Split]) -> Floats:
        """The residuals of each split's held-out rows, from a refit to its training rows."""
        sample, y = self.sample, self.response.y
        residuals = [np.zeros(0)]
        for training, held in splits:
            if len(training):
                with collected_warnings():
                    refit = self.learn(self.call, sample.relearn(training))
                    residuals.append(
                        y[held] - refit.mean(refit.design.scope(sample.held_out(held)))
                    )
        return np.concatenate(residuals)

    @from_rows
    def fold_scores(self) -> Floats | None:
        """The sorted sizes of the residuals in `given_folds`, if there are folds and intervals."""
        if self.given_folds is None or not self.family.has_additive_error:
            return None
        copies = copies_in(self.sample.table, self.response.y)
        return sorted_sizes(self.residuals_in(self.given_folds.splits(copies)))

    @property
    def conformal_scores(self) -> Floats | None:
        """Sorted sizes of held-out residuals, if prediction intervals are to come from those."""
        return None

    @property
    def outlier_scores(self) -> Floats | None:
        """Sorted sizes of the residuals, if the dispersion leaves their tails out."""
        return None

    # ---- The source variables, and the rows on which they are varied ----

    @cached_property
    def variables(self) -> list[Variable]:
        """The predictors: the source variables, less those that only an offset uses."""
        return [v for v in self.design.variables if v.name not in self.design.offset_only]

    def variable(self, name: str) -> Variable:
        by_name = {variable.name: variable for variable in self.variables}
        if name not in by_name:
            raise NlregError(f"{name!r} is not a predictor of this model.{suggest(name, by_name)}")
        return by_name[name]

    def row_keys(self) -> Floats:
        """A number for each row, which is equal only where its response and its fit both are."""
        keys = self.response.y / math.e
        keys += self.means if self.means.ndim == 1 else self.means[:, 0]
        return keys

    @cached_property
    def row_order(self) -> Ints:
        """An order of the rows that does not depend on the order in which they came."""
        return np.argsort(self.row_keys())

    def spread_rows(self, size: int) -> Ints:
        """At most `size` training rows, at even steps through `row_order`."""
        if size not in self._spread_rows:
            self._spread_rows[size] = spread_by(self.row_keys(), size)
        return self._spread_rows[size]

    @cached_property
    def _spread_rows(self) -> dict[int, Ints]:
        return {}

    @property
    def probe_size(self) -> int:
        """The most predictions to spend on varying one variable; fewer where they are many."""
        return min(max(40_000 // max(len(self.variables), 1), 250), 8000)

    @cached_property
    def probe_rows(self) -> Ints:
        """The training rows on which variables are varied."""
        return self.spread_rows(self.probe_size)

    def row_losses(self, link: Floats, rows: Ints) -> Floats:
        """The loss of each of these training rows, where it is predicted by `link`."""
        return self.family.loss(self.response.y[rows], self.family.mean(link))

    @np.errstate(all="ignore")
    def rises(self, names: Sequence[str]) -> Floats:
        """The rise in mean loss when each of these variables is permuted."""
        if not names:
            return np.zeros(0)
        sample, probes = self.sample, self.probe_rows
        count = permutation_count(sample.n, self.probe_size) if len(probes) == sample.n else 1
        links = self.permuted_links(names, count)
        rows = np.tile(probes, count * len(links))
        weights = (sample.weights if sample.y is None else self.response.weights)[rows]
        losses = self.row_losses(links.reshape(-1, *links.shape[2:]), rows)
        return mean_rises((losses * (weights / weights.mean())).reshape(len(links), -1))

    @from_rows
    def permutation_rises(self) -> Floats:
        return self.rises([variable.name for variable in self.variables])
