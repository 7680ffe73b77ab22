"""What a fit of svr() and a fit of svm() share: support vectors, a kernel, and the solver's end."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from nlreg.formula.sample import Sample
from nlreg.models.base.call import Call
from nlreg.models.base.digest import from_rows
from nlreg.models.base.learner import FittedLearner
from nlreg.models.base.scaling import Scaling
from nlreg.models.svm.kernel_functions import Kernel
from nlreg.models.svm.options import KernelOptions
from nlreg.records import Floats, Ints, record, require, shapes, within

# The most kernel arguments to hold for permutation importance and slopes: 67 MB.
MAX_ARGUMENTS = 1 << 23
# From this many columns, updating the kernel's arguments is quicker than computing them.
MANY_COLUMNS = 30
# The kernel values that those may compute, unless the fit itself computed more.
_PROBE_VALUES = 130_000_000


@record("support_vector_model")
class FittedSupport(FittedLearner):
    """A sum of kernels about the `support_vectors`, which are on `x_scaling`, weighted by `dual`.

    `support_rows` are positions among the rows used, and `violation` is how far the solver
    stopped from optimality.
    """

    x_scaling: Scaling
    kernel: Kernel
    support_vectors: Floats
    support_rows: Ints
    dual: Floats
    edf: float
    violation: float
    converged: bool

    def validate(self) -> None:
        super().validate()
        sizes = shapes(self, self.sizes, support_vectors="mp", support_rows="m")
        shapes(self.x_scaling, sizes, center="p")
        within(self, "edf", 0, self.nobs)
        within(self, "support_rows", 0, self.nobs - 1)
        require(self.kernel.name == self.call.options.kernel, "the kernel is not that of the call")
        within(self.kernel, "degree", 1, self.call.options.degree)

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
    def support_names(self) -> list[str]:
        """The names of their coefficients."""
        labels = self.support_rows if self.training is None else self.support
        return [f"row {label}" for label in labels]

    @property
    def advice(self) -> str:
        """What to change if the solver did not converge."""
        advice = "Lower C or degree" if self.kernel.degree > 1 else "Lower C"
        return advice if self.call.options.standardize else f"{advice}, or use standardize=True"

    def failure_message(self) -> str:
        raise NotImplementedError

    @cached_property
    def right_factor(self) -> Floats:
        """The support vectors' factor of the kernel's arguments."""
        return self.kernel.right(self.support_vectors)

    @property
    def probe_size(self) -> int:
        evaluations = max(_PROBE_VALUES // max(len(self.dual), 1), self.nobs // 2)
        return min(max(evaluations // max(len(self.variables), 1), 120), super().probe_size)

    # ---- Tuning ----

    @classmethod
    def sharing_kernels(cls, calls: Sequence[Call]) -> list[list[int]]:
        """The positions of the calls that share each kernel matrix, from the least C up."""
        groups, same = defaultdict(list), dict.fromkeys(cls.shared_options, 1.0)
        for position in sorted(range(len(calls)), key=lambda at: calls[at].options.C):
            groups[repr(vars(replace(calls[position].options, **same)))].append(position)
        return list(groups.values())

    @classmethod
    def default_sigma(cls, options: Any, sample: Sample) -> float:
        raise NotImplementedError

    @classmethod
    def default_grid(cls, call: Call, sample: Sample) -> dict[str, list[Any]]:
        options = call.options
        if options.kernel == "rbf":
            costs = [2.0**power for power in range(-2, 9)]
            if options.sigma:
                return {"C": costs}
            sigma = cls.default_sigma(options, sample)
            return {"sigma": [float(f"{sigma * step:.3g}") for step in (0.25, 1, 4)], "C": costs}
        lowest = -4 if options.kernel == "linear" else -2
        costs = [4.0**power for power in range(lowest, 4)]
        if options.kernel == "poly":
            return {"degree": [1, 2, 3], "C": costs}
        return {"C": costs}

    @classmethod
    def complexity(cls, options: KernelOptions) -> tuple[float, ...]:
        return options.degree, options.C, options.sigma or 0, options.scale or 0
