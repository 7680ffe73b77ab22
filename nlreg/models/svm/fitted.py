"""A fitted support vector regression: its predictions and its grid for tuning."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.errors import (
    ConvergenceWarning,
    warn,
)
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix
from nlreg.models.base.scaling import (
    Scaling,
)
from nlreg.models.svm.extension import LinearExtension
from nlreg.models.svm.kernel_functions import Kernel, changed_expansion, expansion
from nlreg.models.svm.options import SvrOptions
from nlreg.models.svm.problem import Problem
from nlreg.numerics.changes import Changes
from nlreg.records import Floats, Ints, record, require, shapes, within

# The most kernel arguments to hold for permutation importance and slopes: 67 MB.
_MAX_ARGUMENTS = 1 << 23
# The kernel values that those may compute, unless the fit itself computed more.
_PROBE_VALUES = 130_000_000


@record("svr")
class FittedSvr(FittedMatrix):
    """intercept + Σ dualᵢ · kernel(support_vectorsᵢ, x), with x and y on their scalings.

    `support_rows` are positions among the rows used, and `violation` is how far the solver
    stopped from optimality. An `extension` takes over beyond the range of the training data.
    """

    x_scaling: Scaling
    y_scaling: Scaling
    kernel: Kernel
    support_vectors: Floats
    support_rows: Ints
    dual: Floats
    intercept: float
    edf: float
    violation: float
    converged: bool
    extension: LinearExtension | None = None

    name = "svr"
    options_type = SvrOptions
    shared_options = ("C", "epsilon")

    def validate(self) -> None:
        super().validate()
        sizes = shapes(self, self.sizes, support_vectors="mp", support_rows="m", dual="m")
        shapes(self.x_scaling, sizes, center="p")
        shapes(self.y_scaling, center="1")
        if self.extension is not None:
            shapes(self.extension, sizes, slopes="p")
        within(self, "edf", 0, self.nobs)
        within(self, "support_rows", 0, self.nobs - 1)
        require(self.kernel.name == self.call.options.kernel, "the kernel is not that of the call")
        within(self.kernel, "degree", 1, self.call.options.degree)

    # ---- Fitting ----

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        model = cls._solve(call, sample, Problem(call.options, sample))
        if not model.converged:
            warn(model.failure_message(), ConvergenceWarning)
        elif not model.kernel.definite and model.r_squared < -1:
            warn(
                f"The {model.kernel.name} kernel is not positive definite, and with these settings "
                "its fit is far worse than the mean. Lower scale or C, or use kernel='rbf'."
            )
        return model

    @classmethod
    def _solve(cls, call: Call, sample: Sample, problem: Problem) -> Self:
        solution, extension = problem.solve(call.options.C, call.options.epsilon)
        support = np.flatnonzero(solution.beta)
        fitted = problem.y_scaling.restore(solution.fitted)
        return cls(
            call,
            sample.design,
            sample,
            x_scaling=problem.x_scaling,
            y_scaling=problem.y_scaling,
            kernel=problem.dual.kernel,
            support_vectors=problem.x[support],
            support_rows=support,
            dual=solution.beta[support],
            intercept=solution.intercept,
            edf=float(solution.free),
            violation=solution.violation,
            converged=solution.converged,
            extension=extension,
        ).with_cache(means=fitted if sample.offset is None else fitted + sample.offset)

    # ---- Results ----

    @property
    def sigma(self) -> float | None:
        return self.kernel.sigma if self.kernel.name == "rbf" else None

    @property
    def support(self) -> pd.Index:
        return self.sample.index[self.support_rows]

    @from_rows
    def support_count(self) -> int:
        return len(self.dual)

    @property
    def coefficients(self) -> Coefficients:
        """The plane of the linear kernel, in the units of the data; else the dual coefficients."""
        if self.kernel.name == "linear":
            plane = self.dual @ self.support_vectors
            slopes = self.y_scaling.scale * plane / self.x_scaling.scale
            at_centre = self.y_scaling.restore(np.array([self.intercept]))
            values = np.concatenate([at_centre - slopes @ self.x_scaling.center, slopes])
            return Coefficients(["(Intercept)", *self.design.names], values)
        labels = self.support_rows if self.training is None else self.support
        names = ["(Intercept)", *(f"row {label}" for label in labels)]
        return Coefficients(names, np.append(self.intercept, self.dual))

    def failure_message(self) -> str:
        options = self.call.options
        advice = "Lower C or degree" if self.kernel.degree > 1 else "Lower C"
        if not options.standardize:
            advice += ", or use standardize=True"
        return (
            f"svr() did not converge with C={options.C:g}: it stopped {self.violation:.2g} "
            f"standard deviations of the response from optimality. {advice}."
        )

    def without_rows(self) -> Self:
        """A plane needs only the weighted sum of its support vectors."""
        bare = super().without_rows()
        if self.kernel.name != "linear":
            return bare
        plane = (self.dual @ self.support_vectors)[None]
        return replace(bare, support_vectors=plane, dual=np.ones(1), support_rows=np.zeros(1, int))

    # ---- Prediction ----

    @cached_property
    def _right(self) -> Floats:
        """The support vectors' factor of the kernel's arguments."""
        return self.kernel.right(self.support_vectors)

    def predict_matrix(self, x: Floats) -> Floats:
        x, beyond = self.x_scaling.apply(x), np.zeros(1)
        if self.extension is not None:
            x, beyond = self.extension.split(x)
        sums = expansion(self.kernel.left(x), self._right, self.dual, self.kernel.link)
        return self.y_scaling.restore(self.intercept + sums + beyond)

    def predict_changed(self, x: Floats, rows: Ints | None, changes: Changes) -> Floats:
        """With many columns, updating the kernel's arguments is quicker than computing them."""
        if len(x) * len(self.dual) > _MAX_ARGUMENTS or x.shape[1] < 30:
            return super().predict_changed(x, rows, changes)
        x, changes = self.x_scaling.apply(x), self.x_scaling.apply_to_changes(changes)
        beyond = np.zeros(1)
        if self.extension is not None:
            x, changes, beyond = self.extension.split_changed(x, changes)
        sums = changed_expansion(self.kernel, x, changes, self._right, self.dual)
        return self.y_scaling.restore(self.intercept + sums + beyond)

    @property
    def probe_size(self) -> int:
        evaluations = max(_PROBE_VALUES // max(len(self.dual), 1), self.nobs // 2)
        return min(max(evaluations // max(len(self.variables), 1), 120), super().probe_size)

    # ---- Tuning ----

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """One kernel matrix for every C and epsilon, each solve starting from the last."""
        groups = defaultdict(list)
        for position, call in enumerate(calls):
            groups[astuple(replace(call.options, C=1.0, epsilon=0.0))].append(position)
        scope = sample.design.scope(table)
        for positions in groups.values():
            problem = Problem(calls[positions[0]].options, sample)
            for position in sorted(positions, key=lambda position: calls[position].options.C):
                model = cls._solve(calls[position], sample, problem)
                yield position, model.mean(scope), model.converged

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        options = call.options
        if options.kernel == "rbf":
            costs = [2.0**power for power in range(-2, 9)]
            if options.sigma:
                return {"C": costs}
            sigma = Problem(options, sample).dual.kernel.sigma
            return {"sigma": [float(f"{sigma * step:.3g}") for step in (0.25, 1, 4)], "C": costs}
        lowest = -4 if options.kernel == "linear" else -2
        costs = [4.0**power for power in range(lowest, 4)]
        if options.kernel == "poly":
            return {"degree": [1, 2, 3], "C": costs}
        return {"C": costs}

    @classmethod
    def complexity(cls, options: SvrOptions) -> tuple[float, ...]:
        return options.degree, options.C, options.sigma or 0, options.scale or 0, -options.epsilon
