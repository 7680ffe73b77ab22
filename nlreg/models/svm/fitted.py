"""A fitted support vector regression: its predictions and its grid for tuning."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from nlreg.data.columns import Factor
from nlreg.data.table import Table
from nlreg.errors import (
    ConvergenceWarning,
    DataError,
    first_few,
    warn,
)
from nlreg.families import GAUSSIAN, Family
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.outcomes import is_zero_or_one
from nlreg.models.base.scaling import (
    Scaling,
)
from nlreg.models.svm.extension import LinearExtension
from nlreg.models.svm.kernel_functions import changed_expansion, expansion
from nlreg.models.svm.options import SvrOptions
from nlreg.models.svm.problem import Problem
from nlreg.models.svm.support import MANY_COLUMNS, MAX_ARGUMENTS, FittedSupport
from nlreg.numerics.changes import Changes
from nlreg.records import Floats, Ints, record, require, shapes


@record("svr")
class FittedSvr(FittedSupport):
    """intercept + Σ dualᵢ · kernel(support_vectorsᵢ, x), with x and y on their scalings.

    An `extension` takes over beyond the range of the training data.
    """

    y_scaling: Scaling
    intercept: float
    extension: LinearExtension | None = None

    name = "svr"
    options_type = SvrOptions
    shared_options = ("C", "epsilon")

    def validate(self) -> None:
        super().validate()
        require(self.learned_family is None, "it has a family")
        shapes(self, support_rows="m", dual="m")
        shapes(self.y_scaling, center="1")
        if self.extension is not None:
            shapes(self.extension, self.sizes, slopes="p")

    # ---- Fitting ----

    @classmethod
    def family_for(cls, options: SvrOptions, sample: Sample) -> Family:
        return GAUSSIAN

    @classmethod
    def checked(cls, options: SvrOptions, sample: Sample) -> Sample:
        label = sample.design.response_label
        if isinstance(sample.y, Factor):
            raise DataError(
                f"The response {label} holds classes ({first_few(sample.y.levels, 3)}), but this "
                "model needs numbers. Use svm()."
            )
        return sample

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

    @from_rows
    def has_binary_response(self) -> bool:
        return self.training is not None and is_zero_or_one(self.training)

    @property
    def coefficients(self) -> Coefficients:
        """The plane of the linear kernel, in the units of the data; else the dual coefficients."""
        if self.kernel.name == "linear":
            plane = self.dual @ self.support_vectors
            slopes = self.y_scaling.scale * plane / self.x_scaling.scale
            at_centre = self.y_scaling.restore(np.array([self.intercept]))
            values = np.concatenate([at_centre - slopes @ self.x_scaling.center, slopes])
            return Coefficients(["(Intercept)", *self.design.names], values)
        names = ["(Intercept)", *self.support_names]
        return Coefficients(names, np.append(self.intercept, self.dual))

    def failure_message(self) -> str:
        return (
            f"svr() did not converge with C={self.call.options.C:g}: it stopped "
            f"{self.violation:.2g} standard deviations of the response from optimality. "
            f"{self.advice}."
        )

    def without_rows(self) -> Self:
        """A plane needs only the weighted sum of its support vectors."""
        bare = super().without_rows()
        if self.kernel.name != "linear":
            return bare
        plane = (self.dual @ self.support_vectors)[None]
        return replace(bare, support_vectors=plane, dual=np.ones(1), support_rows=np.zeros(1, int))

    # ---- Prediction ----

    def predict_matrix(self, x: Floats) -> Floats:
        x, beyond = self.x_scaling.apply(x), np.zeros(1)
        if self.extension is not None:
            x, beyond = self.extension.split(x)
        sums = expansion(self.kernel.left(x), self.right_factor, self.dual, self.kernel.link)
        return self.y_scaling.restore(self.intercept + sums + beyond)

    def predict_changed(self, x: Floats, rows: Ints | None, changes: Changes) -> Floats:
        if len(x) * len(self.dual) > MAX_ARGUMENTS or x.shape[1] < MANY_COLUMNS:
            return super().predict_changed(x, rows, changes)
        x, changes = self.x_scaling.apply(x), self.x_scaling.apply_to_changes(changes)
        beyond = np.zeros(1)
        if self.extension is not None:
            x, changes, beyond = self.extension.split_changed(x, changes)
        sums = changed_expansion(self.kernel, x, changes, self.right_factor, self.dual)
        return self.y_scaling.restore(self.intercept + sums + beyond)

    # ---- Tuning ----

    @classmethod
    def predict_grid(
        cls, calls: Sequence[Call], sample: Sample, table: Table
    ) -> Iterator[tuple[int, Floats, bool]]:
        """One kernel matrix for every C and epsilon, each solve starting from the last."""
        scope = sample.design.scope(table)
        for positions in cls.sharing_kernels(calls):
            problem = Problem(calls[positions[0]].options, sample)
            for position in positions:
                model = cls._solve(calls[position], sample, problem)
                yield position, model.mean(scope), model.converged

    @classmethod
    def default_sigma(cls, options: SvrOptions, sample: Sample) -> float:
        return Problem(options, sample).dual.kernel.sigma

    @classmethod
    def complexity(cls, options: Any) -> tuple[float, ...]:
        return *super().complexity(options), -options.epsilon
