"""A fitted nearest-neighbour model: its predictions and its grid for tuning."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.errors import DataError, FormulaError, NlregError
from nlreg.families import GAUSSIAN
from nlreg.families.base import EPSILON, Family, Response
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.learner import FittedLearner, class_shares
from nlreg.models.base.matrix import least_squares_problem
from nlreg.models.base.outcomes import is_zero_or_one
from nlreg.models.base.scaling import Scaling, check_levels, learn_predictor_scaling, learn_scaling
from nlreg.models.knn.options import NAMED_DISTANCES, KnnOptions
from nlreg.models.knn.solver import Classes, Neighbours, Rule, Smooth, best_k
from nlreg.numerics.changes import Changes
from nlreg.numerics.distinct import ranks_in
from nlreg.numerics.threads import single_blas
from nlreg.records import Floats, Ints, positive, record, require, shapes, squarable, within

_CONFORMAL_ROWS = 10_000
# What importance and slopes may compute: distances or, in few dimensions, searches of a tree.
_PROBE_DISTANCES, _PROBE_SEARCHES = 100_000_000, 10_000


def _class_problem(sample: Sample, response: Response) -> tuple[Floats, Floats, Floats]:
    """The design matrix, the classes, and weights that count trials: those given have mean one."""
    if sample.offset is not None:
        raise FormulaError(
            "knn() takes no offset with classes. Make it a predictor, or use nnet()."
        )
    if not response.weights.all():
        raise DataError(
            f"{np.count_nonzero(response.weights == 0):,} rows of {sample.design.response_label} "
            "have no trials, and so no proportion to average. Leave them out with subset=."
        )
    return sample.design.matrix(sample.scope), response.y, response.weights / sample.weights.mean()


def _indexed(x: Floats, y: Floats, weights: Floats, p: float, family: Family) -> Neighbours:
    if not family.is_categorical:
        return Neighbours(x, y, weights, p)
    shares = class_shares(Response(family, y, weights))
    classes = Classes(family, shares if family.is_multivariate else shares[1:])
    return Neighbours(x, y, weights, p, classes)


@record("knn")
class FittedKnn(FittedLearner):
    """A nearest-neighbour model. `k` is the number in use, whether it was given or chosen.

    It holds the training rows, with `x` on its scaling and `y` less any offset. If k was chosen,
    `candidates` holds those tried and `candidate_rmse` their leave-one-out error; for classes,
    `candidate_log_loss`.
    """

    scaling: Scaling
    x: Floats
    y: Floats
    case_weights: Floats
    k: int
    candidates: Ints | None = None
    candidate_rmse: Floats | None = None
    candidate_log_loss: Floats | None = None

    name = "knn"
    is_step_function = True
    options_type = KnnOptions
    shared_options = ("k",)

    def validate(self) -> None:
        super().validate()
        axes = {"x": "np", "y": "n", "case_weights": "n", "candidates": "c", "candidate_rmse": "c"}
        sizes = shapes(self, self.sizes, **axes, candidate_log_loss="c")
        require(sizes.get("c", 1), "no k was tried")
        shapes(self.scaling, sizes, center="p")
        within(self, "k", 1, sizes["n"])
        squarable(self, "x", "y")
        positive(self, "case_weights")
        require((self.candidates is None) == (self.candidate_errors is None), "a k has no error")
        require(self.family.is_linear or self.family.is_categorical, "it has a family of counts")
        self.call.options.check_used(self.family)
        if self.family.is_categorical:
            within(self, "y", 0, self.class_count - 1)

    # ---- Fitting ----

    @classmethod
    def family_for(cls, options: KnnOptions, sample: Sample) -> Family:
        """Zeros and ones are numbers, and not classes, where their median is asked for."""
        if options.family is None and options.statistic == "median" and is_zero_or_one(sample):
            return GAUSSIAN
        return super().family_for(options, sample)

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        options = call.options
        check_levels(sample)
        response = cls.response_of(options, sample)
        family = response.family
        options.check_used(family)
        if family.is_categorical:
            x, y, weights = _class_problem(sample, response)
        else:
            x, y, weights = least_squares_problem(sample)
        if (options.k or 1) > len(y):
            raise NlregError(f"k={options.k:,} is more than the {len(y):,} rows used. Lower k.")
        # A distance is up to columns^(1/p) times the largest difference.
        if (least := math.log10(max(x.shape[1], 1)) / 150) > options.p:
            raise NlregError(
                f"Distances with p={options.p:g} in {x.shape[1]} columns are too large to hold. "
                f"Use p={math.ceil(1000 * least) / 1000} or more."
            )
        if options.standardize:
            scaling = learn_predictor_scaling(x, weights, sample.design)
        else:
            scaling = learn_scaling(x, weights, standardize=False)
        scaling.apply(x, out=x)
        neighbours = _indexed(x, y, weights, options.p, family)
        k, ks, errors = options.k or 1, None, None
        if options.k is None and len(y) > 1:
            ks, errors = neighbours.cross_validate(options.rule())
            k = best_k(ks, errors)
        model = cls(
            call,
            sample.design,
            sample,
            scaling=scaling,
            x=x,
            y=y,
            case_weights=weights,
            k=k,
            candidates=ks,
            candidate_rmse=None if family.is_categorical else errors,
            candidate_log_loss=errors if family.is_categorical else None,
            learned_family=family if family.is_categorical else None,
        )
        return model.with_cache(_neighbours=neighbours)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return _indexed(self.x, self.y, self.case_weights, self.call.options.p, self.family)

    @property
    def _rule(self) -> Rule:
        return self.call.options.rule(self.k)

    @cached_property
    @single_blas()
    def smooth(self) -> Smooth:
        """The fit at the training rows. It is lazy, as it can cost more than all predictions."""
        return self._neighbours.smooth(self._rule)

    # ---- Results ----

    @cached_property
    def means(self) -> Floats:
        if self.family.is_categorical:
            return self.family.mean(self._links(self.smooth.fitted))
        offset = self.sample.offset
        return self.smooth.fitted if offset is None else self.smooth.fitted + offset

    @property
    def edf(self) -> float:
        """Σ ∂fittedᵢ/∂yᵢ (Stein 1981). For the mean it is the trace of the smoother, about n/k."""
        return self.smooth.trace

    @property
    def converged(self) -> bool:
        """Always true, as nothing is iterated."""
        return True

    @property
    def coefficients(self) -> Coefficients:
        """Each rank's mean share of a fitted value."""
        return Coefficients(
            [f"neighbour {rank + 1}" for rank in range(self.k)], self.smooth.by_rank
        )

    @property
    def candidate_errors(self) -> Floats | None:
        return self.candidate_log_loss if self.family.is_categorical else self.candidate_rmse

    @property
    def path(self) -> pd.DataFrame:
        error = "log_loss" if self.family.is_categorical else "rmse"
        if self.candidates is None:
            return pd.DataFrame(columns=["k", error])
        return pd.DataFrame({"k": self.candidates, error: self.candidate_errors})

    # ---- Prediction ----

    def _links(self, estimates: Floats) -> Floats:
        """The linear predictors of averages, whose classes are along the last axis."""
        if not self.family.is_categorical:
            return estimates
        logs = np.log(estimates.clip(EPSILON))
        if self.family.is_multivariate:
            return logs[..., 1:] - logs[..., :1]
        return logs - np.log((1 - estimates).clip(EPSILON))

    def predict_matrix(self, x: Floats) -> Floats:
        return self._links(self._neighbours.predict(self.scaling.apply(x), self._rule)[:, 0])

    def predict_changed(self, x: Floats, rows: Ints | None, changes: Changes) -> Floats:
        own = rows if len(self.y) > 1 else None
        x, changes = self.scaling.apply(x), self.scaling.apply_to_changes(changes)
        return self._links(self._neighbours.predict_changed(x, changes, self._rule, own))

    @cached_property
    def row_order(self) -> Ints:
        """An order by the predictors, as fitted values have too many ties."""
        return self._neighbours.row_order

    def row_keys(self) -> Floats:
        return ranks_in(self.row_order)

    @property
    def probe_size(self) -> int:
        n, variables = len(self.y), max(len(self.variables), 1)
        # With many rows, the budget is a share of what the fitted values cost.
        if variables > 10 or self.x.shape[1] > 40:
            # A factor's levels lengthen every distance, and add no variable to share the cost.
            distances = _PROBE_DISTANCES // max((self.x.shape[1] - variables) // 100, 1)
            affordable = max(distances // (n * variables), n // (12 * variables))
        else:
            affordable = max(_PROBE_SEARCHES, _PROBE_DISTANCES // n) // variables
        # A search is slower for many neighbours, and for p other than 1, 2 or infinity.
        affordable //= max(self.k // 100, 1 if self.call.options.p in NAMED_DISTANCES else 4)
        return min(max(affordable, 120), super().probe_size)

    def held_out_residuals(self) -> Floats:
        # Preprocessing may have used a row's response, so the rows must be held out of it too.
        if self.call.preprocess is not None or self.is_clustered:
            return super().held_out_residuals()
        return self._neighbours.leave_one_out(self._rule, _CONFORMAL_ROWS)[1][:, 0]

    # ---- Tuning ----

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """One search for every k."""
        groups, alone = defaultdict(list), []
        for position, call in enumerate(calls):
            if call.options.k is None or call.options.k > sample.n:
                alone.append(position)
            else:
                groups[astuple(replace(call.options, k=None))].append(position)
        scope = sample.design.scope(table)
        for positions in groups.values():
            ks = sorted({calls[position].options.k for position in positions})
            means = cls.learn(calls[positions[0]], sample)._predict_each(scope, ks)
            for position in positions:
                yield position, means[:, ks.index(calls[position].options.k)], True
        for position in alone:
            yield position, cls.learn(calls[position], sample).mean(scope), True

    def _predict_each(self, scope: Scope, ks: Sequence[int]) -> Floats:
        """A column of predictions for each of the ascending `ks`."""
        rule = self.call.options.rule(*ks)

        def predict(x: Floats) -> Floats:
            return self._links(self._neighbours.predict(self.scaling.apply(x), rule))

        links = self.through_matrix(self.design, scope, predict, (len(ks), *self.link_shape))
        return np.stack([self.family.mean(link) for link in links.swapaxes(0, 1)], axis=1)

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        ks = [*range(1, 21), 25, 30, 40, 50, 65, 80, 100, 150, 200]
        return {"k": [k for k in ks if k <= max(sample.n // 3, 1)]}

    @classmethod
    def complexity(cls, options: KnnOptions) -> tuple[float, ...]:
        return (-(options.k or 0),)
