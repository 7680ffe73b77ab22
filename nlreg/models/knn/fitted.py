"""Nearest-neighbour regression."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.errors import NlregError, check_choice, check_count, check_flag, check_number
from nlreg.formula.design.design import Scope
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix, least_squares_problem
from nlreg.models.base.scaling import Scaling, check_levels, learn_predictor_scaling, learn_scaling
from nlreg.models.knn.kernels.neighbourhoods import SHAPES
from nlreg.models.knn.solver import Neighbours, Rule, Smooth, best_k
from nlreg.numerics.changes import Changes
from nlreg.numerics.threads import single_blas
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

_DISTANCES = {1.0: "Manhattan", 2.0: "Euclidean", math.inf: "Chebyshev"}
_CONFORMAL_ROWS = 10_000
# What varying the variables may cost: distances or, in few dimensions, searches of a tree.
_PROBE_DISTANCES, _PROBE_SEARCHES = 100_000_000, 10_000


@record("knn_options")
class KnnOptions:
    k: int | None = None
    p: float = 2.0
    kernel: str = "uniform"
    statistic: str = "mean"
    standardize: bool = True

    def __post_init__(self) -> None:
        checked = {
            "k": None if self.k is None else check_count("k", self.k),
            "p": math.inf if self.p == math.inf else check_number("p", self.p, above=0),
            "kernel": check_choice("kernel", self.kernel, SHAPES),
            "statistic": check_choice("statistic", self.statistic, ("mean", "median")),
            "standardize": check_flag("standardize", self.standardize),
        }
        self.__dict__.update(checked)

    def rule(self, *ks: int) -> Rule:
        return Rule(ks, self.kernel, self.statistic)


@record("knn")
class FittedKnn(FittedMatrix):
    """A nearest-neighbour regression. `k` is the number in use, whether it was given or chosen.

    It holds the training rows, with `x` on its scaling and `y` less any offset. If k was chosen,
    `candidates` holds those tried and `candidate_rmse` their leave-one-out error.
    """

    scaling: Scaling
    x: Floats
    y: Floats
    case_weights: Floats
    k: int
    candidates: Ints | None = None
    candidate_rmse: Floats | None = None

    name = "knn"
    options_type = KnnOptions
    shared_options = ("k",)

    def validate(self) -> None:
        super().validate()
        axes = {"x": "np", "y": "n", "case_weights": "n", "candidates": "c", "candidate_rmse": "c"}
        sizes = shapes(self, self.sizes, **axes)
        require(sizes.get("c", 1), "no k was tried")
        shapes(self.scaling, sizes, center="p")
        within(self, "k", 1, sizes["n"])
        squarable(self, "x", "y")
        positive(self, "case_weights")

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        options = call.options
        check_levels(sample)
        x, y, weights = least_squares_problem(sample)
        if (options.k or 1) > sample.n:
            raise NlregError(f"k={options.k:,} is more than the {sample.n:,} rows used. Lower k.")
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
        neighbours = Neighbours(x, y, weights, options.p)
        k, ks, errors = options.k or 1, None, None
        if options.k is None and sample.n > 1:
            ks, errors = neighbours.cross_validate(options.rule())
            k = best_k(ks, errors)
        model = cls(call, sample.design, sample, scaling, x, y, weights, k, ks, errors)
        return model.with_cache(_neighbours=neighbours)

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.x, self.y, self.case_weights, self.call.options.p)

    @property
    def _rule(self) -> Rule:
        return self.call.options.rule(self.k)

    @cached_property
    @single_blas()
    def smooth(self) -> Smooth:
        """Deferred, as searching for every training row can cost more than all predictions."""
        return self._neighbours.smooth(self._rule)

    @cached_property
    def means(self) -> Floats:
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
    def path(self) -> pd.DataFrame:
        columns = {"k": self.candidates, "rmse": self.candidate_rmse}
        return pd.DataFrame(None if self.candidates is None else columns, columns=list(columns))

    def predict_matrix(self, x: Floats) -> Floats:
        return self._neighbours.predict(self.scaling.apply(x), self._rule)[:, 0]

    def predict_changed(self, x: Floats, rows: Ints | None, changes: Changes) -> Floats:
        own, scaling = rows if len(self.y) > 1 else None, self.scaling
        changes = scaling.apply_to_changes(changes)
        return self._neighbours.predict_changed(scaling.apply(x), changes, self._rule, own)

    @cached_property
    def row_order(self) -> Ints:
        """Fitted values tie too often here to order the rows."""
        return self._neighbours.row_order

    @property
    def probe_size(self) -> int:
        n, variables = len(self.y), max(len(self.variables), 1)
        # Many rows afford a share of what their fitted values cost.
        if variables > 10 or self.x.shape[1] > 40:
            # A factor's levels lengthen every distance, and add no variable to share the cost.
            distances = _PROBE_DISTANCES // max((self.x.shape[1] - variables) // 100, 1)
            affordable = max(distances // (n * variables), n // (12 * variables))
        else:
            affordable = max(_PROBE_SEARCHES, _PROBE_DISTANCES // n) // variables
        # Many neighbours, and powers other than the plain ones, make each search dearer.
        affordable //= max(self.k // 100, 1 if self.call.options.p in _DISTANCES else 4)
        return min(max(affordable, 120), super().probe_size)

    @property
    def coefficients(self) -> Coefficients:
        """Each rank's mean share of a fitted value."""
        return Coefficients(
            [f"neighbour {rank + 1}" for rank in range(self.k)], self.smooth.by_rank
        )

    def held_out_residuals(self) -> Floats:
        # Leaving a row out of the search does not undo what its response taught the screening.
        if self.call.preprocess is not None:
            return super().held_out_residuals()
        return self._neighbours.leave_one_out(self._rule, _CONFORMAL_ROWS)[1][:, 0]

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
        means = self.through_matrix(
            self.design, scope, lambda x: self._neighbours.predict(self.scaling.apply(x), rule)
        )
        return means if means.ndim == 2 else np.full((len(means), len(ks)), np.nan)

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        ks = [*range(1, 21), 25, 30, 40, 50, 65, 80, 100, 150, 200]
        return {"k": [k for k in ks if k <= max(sample.n // 3, 1)]}

    @classmethod
    def complexity(cls, options: KnnOptions) -> tuple[float, ...]:
        return (-(options.k or 0),)
