"""A fitted support vector classifier (Cortes and Vapnik 1995), with calibrated probabilities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np

from nlreg.data.table import Table
from nlreg.errors import ConvergenceWarning, FormulaError, warn
from nlreg.families import Binomial, Family, Multinomial
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call, clusters_of
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.outcomes import default_family, numbers_as_classes
from nlreg.models.svm.calibration import Calibration, fit_scale
from nlreg.models.svm.kernel_functions import changed_expansion, expansion
from nlreg.models.svm.options import SvmOptions
from nlreg.models.svm.pairs import Machine, Pairs
from nlreg.models.svm.support import MANY_COLUMNS, MAX_ARGUMENTS, FittedSupport
from nlreg.numerics.changes import Changes
from nlreg.numerics.threads import blocks
from nlreg.records import Floats, Ints, finite, record, require, shapes, within

# The most decision values that are held at once.
_BLOCK_VALUES = 1 << 21


@record("svm")
class FittedSvm(FittedSupport):
    """A machine for each pair of classes.

    `dual[i, k]` is the multiplier α of support vector i in the machine of its own class against
    class k. The decision value of class a against b is `intercepts[a, b]`, plus Σ α · kernel over
    the support vectors of a, less that over those of b. The `cv_` scores are those of the held-out
    decision values, and `rare_classes` were too rare to be both held out and fitted.
    """

    support_classes: Ints
    intercepts: Floats
    calibration: Calibration
    cv_log_loss: float
    cv_accuracy: float
    rare_classes: Ints

    name = "svm"
    options_type = SvmOptions
    shared_options = ("C",)

    def validate(self) -> None:
        super().validate()
        require(self.family.is_categorical, "it has no classes")
        sizes = {"m": len(self.support_rows), "k": self.class_count}
        shapes(self, sizes, dual="mk", support_classes="m", intercepts="kk", rare_classes="r")
        shapes(self.calibration, sizes, slopes="kk")
        finite(self, "dual", "intercepts")
        within(self, "support_classes", 0, self.class_count - 1)
        within(self, "rare_classes", 0, self.class_count - 1)

    # ---- Fitting ----

    @classmethod
    def family_for(cls, options: SvmOptions, sample: Sample) -> Family:
        if isinstance(sample.y, np.ndarray):
            return Binomial() if np.isin(sample.y, (0, 1)).all() else Multinomial()
        return default_family(sample)

    @classmethod
    def checked(cls, options: SvmOptions, sample: Sample) -> Sample:
        if sample.design.offsets:
            raise FormulaError("svm() takes no offset. Make it a predictor, or use nnet().")
        return numbers_as_classes(sample, "Use svr() for those")

    @classmethod
    def _pairs(cls, call: Call, sample: Sample) -> Pairs:
        response = cls.response_of(call.options, sample)
        return Pairs(call.options, sample, response, clusters_of(call, sample))

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        pairs = cls._pairs(call, sample)
        model = cls._joined(call, sample, pairs, pairs.machines([call.options.C])[0])
        if not model.converged:
            warn(model.failure_message(), ConvergenceWarning)
        return model

    @classmethod
    def _joined(cls, call: Call, sample: Sample, pairs: Pairs, machines: Sequence[Machine]) -> Self:
        count, classes = pairs.count, pairs.classes
        # Each row's multiplier, and its held-out decision value, against each other class.
        dual, held_out = np.zeros((2, sample.n, count))
        intercepts, slopes, shifts = np.zeros((3, count, count))
        for each in machines:
            is_first, pair = classes[each.rows] == each.first, (each.first, each.second)
            against = each.rows, np.where(is_first, each.second, each.first)
            dual[against] = np.abs(each.solution.beta)
            held_out[against] = np.where(is_first, each.held_out, -each.held_out)
            intercepts[pair], slopes[pair] = each.solution.intercept, each.slope
            shifts[pair] = each.shift
        support, solutions = np.flatnonzero(dual.any(axis=1)), [each.solution for each in machines]
        free = np.unique(np.concatenate([each.rows[each.solution.free_rows] for each in machines]))
        model = cls(
            call,
            sample.design,
            sample,
            learned_family=pairs.family,
            x_scaling=pairs.scaling,
            kernel=pairs.kernel,
            support_vectors=pairs.x[support],
            support_rows=support,
            support_classes=classes[support],
            dual=dual[support],
            intercepts=intercepts - intercepts.T,
            calibration=Calibration(slopes + slopes.T, shifts - shifts.T, 1.0, np.zeros(count)),
            edf=float(min(len(free), sum(each.free for each in solutions))),
            violation=max(each.violation for each in solutions),
            converged=all(each.converged for each in solutions),
            cv_log_loss=np.nan,
            cv_accuracy=np.nan,
            rare_classes=pairs.rare_classes,
        )
        return model._cross_validated(pairs, held_out)

    def _cross_validated(self, pairs: Pairs, held_out: Floats) -> Self:
        """The fit with its last step of calibration, and its scores."""
        calibration, count = self.calibration, pairs.count
        scores = np.empty(held_out.shape)
        for rows in blocks(len(scores), self._block_rows):
            size = rows.stop - rows.start
            # The machines of two other classes never saw a row, so they serve as they are.
            decisions = self._decisions(pairs.x[rows]) if count > 2 else np.zeros((size, 2, 2))
            decisions[np.arange(size), pairs.classes[rows], :] = held_out[rows]
            decisions[np.arange(size), :, pairs.classes[rows]] = -held_out[rows]
            scores[rows] = calibration.scores(decisions)
        if count > 2:
            sharpness, class_shifts = fit_scale(scores, pairs.classes, pairs.weights)
            calibration = replace(calibration, sharpness=sharpness, class_shifts=class_shifts)
        logs, shares = calibration.sharpened(scores), pairs.weights / pairs.weights.sum()
        return replace(
            self,
            calibration=calibration,
            cv_log_loss=-float(shares @ logs[np.arange(len(logs)), pairs.classes]),
            cv_accuracy=float(shares @ (logs.argmax(axis=1) == pairs.classes)),
        )

    # ---- Prediction ----

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The classes of each decision value, that which it favours first. These are libsvm's."""
        return [(1, 0)] if self.class_count == 2 else list(combinations(range(self.class_count), 2))

    @property
    def pair_names(self) -> list[str]:
        labels = self.family.classes or ("0", "1")
        return [f"{labels[first]}/{labels[second]}" for first, second in self.pairs]

    @property
    def _block_rows(self) -> int:
        return _BLOCK_VALUES // self.class_count**2

    @cached_property
    def _by_class(self) -> list[tuple[Ints, Floats, Floats]]:
        """For each class: the others, its support vectors' factor, and their multipliers."""
        found: list[tuple[Ints, Floats, Floats]] = []
        for own in range(self.class_count):
            others, rows = np.delete(np.arange(self.class_count), own), self.support_classes == own
            found.append((others, self.right_factor[rows], self.dual[rows][:, others]))
        return found

    def _from_sums(self, count: int, sums_of: Callable[[Floats, Floats], Floats]) -> Floats:
        """The decision values of `count` rows, from the kernel's sums over each class."""
        sums = np.zeros((count, self.class_count, self.class_count))
        for own, (others, right, dual) in enumerate(self._by_class):
            sums[:, own, others] = sums_of(right, dual)
        return sums - sums.swapaxes(1, 2) + self.intercepts

    def _decisions(self, scaled: Floats) -> Floats:
        """Rows × classes × classes: the decision value of each class against each other."""
        left, link = self.kernel.left(scaled), self.kernel.link
        return self._from_sums(len(left), lambda right, dual: expansion(left, right, dual, link))

    def _links(self, decisions: Floats) -> Floats:
        logs = self.calibration.sharpened(self.calibration.scores(decisions))
        return (logs[:, 1:] - logs[:, :1]).reshape(len(logs), *self.link_shape)

    def _in_blocks(self, x: Floats, finish: Callable[[Floats], Floats]) -> Floats:
        parts = (self.x_scaling.apply(x[rows]) for rows in blocks(len(x), self._block_rows))
        return np.concatenate([finish(self._decisions(part)) for part in parts])

    def predict_matrix(self, x: Floats) -> Floats:
        return self._in_blocks(x, self._links)

    def decision_values(self, scope: Scope) -> Floats:
        """A column for each of `pairs`; NaN in incomplete rows."""
        first, second = np.transpose(self.pairs)

        def predict(x: Floats) -> Floats:
            return self._in_blocks(x, lambda decisions: decisions[:, first, second])

        return self.through_matrix(self.design, scope, predict, first.shape)

    def predict_changed(self, x: Floats, rows: Ints | None, changes: Changes) -> Floats:
        count = len(changes) * len(x)
        is_large = len(x) * len(self.dual) > MAX_ARGUMENTS or count > self._block_rows
        if is_large or x.shape[1] < MANY_COLUMNS * (self.class_count - 1):
            return super().predict_changed(x, rows, changes)
        x, changes = self.x_scaling.apply(x), self.x_scaling.apply_to_changes(changes)

        def sums_of(right: Floats, dual: Floats) -> Floats:
            each = (changed_expansion(self.kernel, x, changes, right, a.copy()) for a in dual.T)
            return np.column_stack([sums.ravel() for sums in each])

        links = self._links(self._from_sums(count, sums_of))
        return links.reshape(len(changes), len(x), *self.link_shape)

    # ---- Results ----

    @property
    def coefficients(self) -> Coefficients:
        """Those of each decision value: its plane in the units of the data, if the kernel is
        linear, and else the signed multipliers."""
        names, values, is_plane = [], [], self.kernel.name == "linear"
        rows, classes = np.array([] if is_plane else self.support_names), self.support_classes
        for (first, second), pair in zip(self.pairs, self.pair_names, strict=True):
            beta = self.dual[:, second] * (classes == first)
            beta -= self.dual[:, first] * (classes == second)
            intercept = self.intercepts[first, second]
            if is_plane:
                slopes = beta @ self.support_vectors / self.x_scaling.scale
                values += [intercept - slopes @ self.x_scaling.center, *slopes]
                own = ["(Intercept)", *self.design.names]
            else:
                values += [intercept, *beta[beta != 0]]
                own = ["(Intercept)", *rows[beta != 0].tolist()]
            names += own if self.class_count == 2 else [f"{pair}:{name}" for name in own]
        return Coefficients(names, np.array(values))

    def failure_message(self) -> str:
        return (
            f"svm() did not converge with C={self.call.options.C:g}: it stopped "
            f"{self.violation:.2g} margins from optimality. {self.advice}."
        )

    def without_rows(self) -> Self:
        """A plane needs only the weighted sum of its support vectors, which the first class of the
        pair is given as its one."""
        bare = super().without_rows()
        if self.kernel.name != "linear":
            return bare
        first, second = np.transpose(self.pairs)
        slopes = self.coefficients.values.reshape(len(first), -1)[:, 1:]
        return replace(
            bare,
            support_vectors=slopes * self.x_scaling.scale,
            support_rows=np.zeros(len(first), np.int64),
            support_classes=first.copy(),
            dual=np.eye(self.class_count)[second],
        )

    # ---- Tuning ----

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """One kernel matrix for every C and every inner fold."""
        scope = sample.design.scope(table)
        for positions in cls.sharing_kernels(calls):
            pairs = cls._pairs(calls[positions[0]], sample)
            found = pairs.machines([calls[position].options.C for position in positions])
            for position, machines in zip(positions, found, strict=True):
                model = cls._joined(calls[position], sample, pairs, machines)
                yield position, model.mean(scope), model.converged

    @classmethod
    def default_sigma(cls, options: SvmOptions, sample: Sample) -> float:
        return Pairs(options, sample, cls.response_of(options, sample), None).kernel.sigma
