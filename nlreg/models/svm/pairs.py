"""A machine for each pair of classes, and its decision values for rows that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from nlreg.errors import NlregError, suggest
from nlreg.families import Response
from nlreg.formula.sample import Sample
from nlreg.models.base.clusters import leaders
from nlreg.models.base.scaling import check_levels
from nlreg.models.svm.calibration import fit_scale
from nlreg.models.svm.options import SvmOptions
from nlreg.models.svm.problem import learn_kernel, predictor_scaling
from nlreg.models.svm.solver import Dual, Solution
from nlreg.numerics.copies import first_class_copies
from nlreg.numerics.distinct import leading_rows, radial_order
from nlreg.numerics.threads import map_threads
from nlreg.records import Floats, Ints

FOLDS = 5
# With no more rows in a pair its fit is mostly Python, and threads would only wait for each other.
_FEW_ROWS = 300


@dataclass(frozen=True)
class Machine:
    """The `solution` for the `rows` of two classes, which is positive for the class `first`.

    `held_out` are those rows' cross-validated decision values. The log odds of `first` are `slope`
    times a decision value, plus `shift`.
    """

    first: int
    second: int
    rows: Ints
    solution: Solution
    held_out: Floats
    slope: float
    shift: float


class Pairs:
    """A sample of classes on the solver's scale, with the folds that calibrate it."""

    def __init__(
        self, options: SvmOptions, sample: Sample, response: Response, clusters: Ints | None
    ) -> None:
        options.check_used()
        check_levels(sample)
        self.family, self.classes = response.family, response.y.astype(np.int64)
        labels = self.family.classes or ("0", "1")
        self.count, self.weights = len(labels), response.weights / response.weights.mean()
        x = sample.design.matrix(sample.scope)
        self.scaling = predictor_scaling(options, sample, x, self.weights)
        self.x = self.scaling.apply(x)
        self.order = radial_order(self.x, response.y)
        self.kernel = learn_kernel(options, self.x, self.order)
        totals = np.bincount(self.classes, self.weights, self.count).astype(float)
        self.costs = self.weights * _class_costs(options, labels, totals)[self.classes]
        if clusters is None:
            copies = first_class_copies(leading_rows(self.x), response.y)
            self.folds = _deal(leaders(_numbered(copies), self.order), self.classes, self.order)
        else:
            self.folds = _deal(leaders(clusters, self.order), 0 * self.classes, self.order)

    @property
    def rare_classes(self) -> Ints:
        """The classes that are all in one fold, whose machine therefore never saw them."""
        cells = np.unique(self.classes * FOLDS + self.folds)
        return np.flatnonzero(np.bincount(cells // FOLDS, minlength=self.count) == 1)

    def machines(self, costs: Sequence[float]) -> list[tuple[Machine, ...]]:
        """For each of the ascending values of C, the machine of each pair."""
        pairs = combinations(range(self.count), 2)
        spread = map_threads if 2 * len(self.x) > _FEW_ROWS * self.count else map
        return list(
            zip(*spread(lambda pair: self._fit(pair[0], pair[1], costs), pairs), strict=True)
        )

    def _fit(self, first: int, second: int, costs: Sequence[float]) -> list[Machine]:
        """All the fits of a pair share one kernel matrix, and each starts from the last."""
        in_order = self.classes[self.order]
        rows = self.order[(in_order == first) | (in_order == second)]
        is_first = self.classes[rows] == first
        y, folds = np.where(is_first, 1.0, -1.0), self.folds[rows]
        # It is made when first needed, as a pair that lacks a class has none.
        dual = cache(lambda: Dual(self.kernel, self.x[rows], y, np.arange(len(y))))
        machines = []
        for C in costs:
            row_costs, held_out = C * self.costs[rows], np.empty(len(y))
            solution = _of_one_class(y, row_costs) or dual().classify(row_costs)
            for fold in np.unique(folds):
                held = folds == fold
                others = np.where(held, 0, row_costs)
                lone = _of_one_class(y, others)
                held_out[held] = (lone.fitted if lone else dual().rough_decisions(others))[held]
            scores = np.column_stack([np.zeros(len(y)), held_out])
            slope, shifts = fit_scale(scores, is_first.astype(np.int64), self.weights[rows])
            machines.append(Machine(first, second, rows, solution, held_out, slope, shifts[1]))
        return machines


def _of_one_class(y: Floats, costs: Floats) -> Solution | None:
    """The optimum, unless both classes have a cost. It puts every row on the one class's margin."""
    if len(seen := set(y[costs > 0].tolist())) == 2:
        return None
    margin, none = float(sum(seen)), np.zeros(0, np.int64)
    return Solution(0 * y, margin, 0 * y + margin, none, 0, violation=0.0, converged=True)


def _numbered(values: Ints) -> Ints:
    return np.unique_inverse(values).inverse_indices


def _deal(units: Ints, strata: Ints, order: Ints) -> Ints:
    """Each row's fold. `units` are the rows that lead each row's copies or cluster.

    The units of each stratum are dealt out in `order`, so no seed or order of the rows matters.
    """
    firsts = order[units[order] == order]
    folds = np.empty(len(units), np.int64)
    for stratum in np.unique(strata):
        own = firsts[strata[firsts] == stratum]
        folds[own] = np.arange(len(own)) % FOLDS
    return folds[units]


def _class_costs(options: SvmOptions, labels: Sequence[str], totals: Floats) -> Floats:
    """What `class_weights` multiplies C by in each class."""
    given = options.class_weights
    if isinstance(given, str):
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
    for name in given or ():
        if name not in labels:
            hint = suggest(name, labels) or f" The classes are {', '.join(labels)}."
            raise NlregError(f"class_weights names {name!r}, which is not a class.{hint}")
    return np.array([(given or {}).get(name, 1.0) for name in labels])
