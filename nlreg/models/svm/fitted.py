"""Support vector regression."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nlreg.data.table import Table
from nlreg.errors import (
    ConvergenceWarning,
    NlregError,
    check_choice,
    check_count,
    check_flag,
    check_number,
    warn,
)
from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.fitted import Coefficients
from nlreg.models.base.matrix import FittedMatrix, least_squares_problem
from nlreg.models.base.scaling import (
    Scaling,
    check_levels,
    learn_predictor_scaling,
    learn_resistant_scaling,
    learn_scaling,
)
from nlreg.models.svm.extension import LinearExtension
from nlreg.models.svm.kernel_functions import Kernel, changed_expansion, default_sigma, expansion
from nlreg.models.svm.solver import Dual, Solution
from nlreg.numerics.changes import Changes
from nlreg.numerics.distinct import radial_order
from nlreg.records import (
    Floats,
    Ints,
    record,
    require,
    shapes,
    within,
)

KERNELS = {
    "rbf": "radial basis",
    "linear": "linear",
    "poly": "polynomial",
    "tanh": "hyperbolic tangent",
}
_KERNLAB_NAMES = {"rbfdot": "rbf", "vanilladot": "linear", "polydot": "poly", "tanhdot": "tanh"}
# The arguments in each kernel's formula.
PARAMETERS = {
    "rbf": ("sigma",),
    "linear": (),
    "poly": ("degree", "scale", "offset"),
    "tanh": ("scale", "offset"),
}
_MAX_DEGREE = 20
# The most kernel arguments that are kept while variables are varied: 67 MB.
_MAX_ARGUMENTS = 1 << 23
# The kernel values that one pass over the variables may cost, unless the fit cost more.
_PROBE_VALUES = 130_000_000


@record("svr_options")
class SvrOptions:
    """The arguments of `svr`. A `degree` or `offset` of None becomes its default."""

    kernel: str = "rbf"
    C: float = 1.0
    epsilon: float = 0.1
    sigma: float | None = None
    degree: int = 2
    scale: float | None = None
    offset: float = 1.0
    standardize: bool = True

    def __post_init__(self) -> None:
        kernel = _KERNLAB_NAMES.get(str(self.kernel), self.kernel)
        degree = SvrOptions.degree if self.degree is None else self.degree
        offset = SvrOptions.offset if self.offset is None else self.offset
        checked = {
            "kernel": check_choice("kernel", kernel, KERNELS),
            "C": check_number("C", self.C, above=0),
            "epsilon": check_number("epsilon", self.epsilon, least=0),
            "sigma": None if self.sigma is None else check_number("sigma", self.sigma, above=0),
            "degree": check_count("degree", degree, most=_MAX_DEGREE),
            "scale": None if self.scale is None else check_number("scale", self.scale, above=0),
            "offset": check_number("offset", offset),
            "standardize": check_flag("standardize", self.standardize),
        }
        self.__dict__.update(checked)

    def check_used(self, given: Mapping[str, Any] | None = None) -> None:
        """Refuse an argument of another kernel, if it was `given` or is not at its default."""
        for field in fields(self):
            kernels = [kernel for kernel, names in PARAMETERS.items() if field.name in names]
            if not kernels or self.kernel in kernels:
                continue
            is_given = given is not None and given.get(field.name) is not None
            if is_given or getattr(self, field.name) != field.default:
                raise NlregError(
                    f"{field.name} has no meaning with kernel={self.kernel!r}. Use "
                    f"kernel={' or '.join(map(repr, kernels))}, or {field.name}=None, its default. "
                    "To tune several kernels, give a list of grids."
                )

    @property
    def extends_linearly(self) -> bool:
        """Whether the fit is a plane beyond the data. With a `scale` given, it is kernlab's."""
        return self.kernel == "poly" and self.degree > 1 and self.scale is None

    def learn_kernel(self, x: Floats, order: Ints) -> Kernel:
        """The kernel, with what was left open chosen from the standardised rows."""
        if self.kernel == "rbf":
            return Kernel("rbf", sigma=self.sigma or default_sigma(x, order))
        if self.kernel == "linear":
            return Kernel("linear")
        scale = self.scale
        if scale is None:
            scale = 1 / (float(np.vecdot(x, x).mean()) or 1.0)
            # tanh's negative eigenvalues grow as n · scale², and must stay small.
            scale /= len(x) ** 0.5 if self.kernel == "tanh" else 1
        degree = self.degree if self.kernel == "poly" else 1
        return Kernel(self.kernel, degree=degree, scale=scale, offset=self.offset)


class _Problem:
    """A sample on the solver's scale, which fits that differ in C and epsilon share."""

    def __init__(self, options: SvrOptions, sample: Sample):
        options.check_used()
        check_levels(sample)
        x, y, weights = least_squares_problem(sample)
        weights = weights / weights.mean()  # or their scale would multiply C
        if options.standardize:
            design, is_plane = sample.design, options.kernel == "linear"
            self.x_scaling = learn_predictor_scaling(x, weights, design, limit=not is_plane)
            self.y_scaling = learn_resistant_scaling(y, weights, design.response_label or "")
        else:
            self.x_scaling = learn_scaling(x, weights, standardize=False)
            self.y_scaling = learn_scaling(y, weights, standardize=False)
        if not options.standardize and options.kernel in ("rbf", "linear"):
            # These fits do not depend on the origin, and keep more digits about the mean.
            self.x_scaling = replace(self.x_scaling, center=x.mean(axis=0))
        self.x, self.y = self.x_scaling.apply(x), self.y_scaling.apply(y)
        order = radial_order(self.x, self.y)
        self.dual = Dual(options.learn_kernel(self.x, order), self.x, self.y, weights, order)
        self._linear_dual = None
        if options.extends_linearly:
            self._centred = self.x - self.x.mean(axis=0)
            self._linear_dual = Dual(Kernel("linear"), self._centred, self.y, weights, order)

    def solve(self, C: float, epsilon: float) -> tuple[Solution, LinearExtension | None]:
        """The optimum, and its continuation beyond the data if it has one."""
        solution = self.dual.solve(C, epsilon)
        if self._linear_dual is None:
            return solution, None
        slopes = self._linear_dual.solve(C, epsilon).beta @ self._centred
        return solution, LinearExtension(self.x.min(axis=0), self.x.max(axis=0), slopes)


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

    @classmethod
    def learn(cls, call: Call, sample: Sample) -> Self:
        model = cls._solve(call, sample, _Problem(call.options, sample))
        if not model.converged:
            warn(model.failure_message(), ConvergenceWarning)
        elif not model.kernel.definite and model.r_squared < -1:
            warn(
                f"The {model.kernel.name} kernel is not positive definite, and with these settings "
                "its fit is far worse than the mean. Lower scale or C, or use kernel='rbf'."
            )
        return model

    @classmethod
    def _solve(cls, call: Call, sample: Sample, problem: _Problem) -> Self:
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
            slopes = (
                self.y_scaling.scale * (self.dual @ self.support_vectors) / self.x_scaling.scale
            )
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

    @cached_property
    def _right(self) -> Floats:
        return self.kernel.right(self.support_vectors)

    def predict_matrix(self, x: Floats) -> Floats:
        x, beyond = self.x_scaling.apply(x), np.zeros(1)
        if self.extension is not None:
            x, beyond = self.extension.split(x)
        sums = expansion(self.kernel.left(x), self._right, self.dual, self.kernel.link)
        return self.y_scaling.restore(self.intercept + sums + beyond)

    def predict_changed(self, x: Floats, rows: Ints | None, changes: Changes) -> Floats:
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
            problem = _Problem(calls[positions[0]].options, sample)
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
            sigma = _Problem(options, sample).dual.kernel.sigma
            return {"sigma": [float(f"{sigma * step:.3g}") for step in (0.25, 1, 4)], "C": costs}
        costs = [4.0**power for power in range(-4 if options.kernel == "linear" else -2, 4)]
        return {"degree": [1, 2, 3], "C": costs} if options.kernel == "poly" else {"C": costs}

    @classmethod
    def complexity(cls, options: SvrOptions) -> tuple[float, ...]:
        return options.degree, options.C, options.sigma or 0, options.scale or 0, -options.epsilon
