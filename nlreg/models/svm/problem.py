"""From a sample to the dual problem of support vector regression."""

from dataclasses import replace

import numpy as np

from nlreg.formula.sample import Sample
from nlreg.models.base.matrix import least_squares_problem
from nlreg.models.base.scaling import (
    Scaling,
    check_levels,
    learn_predictor_scaling,
    learn_resistant_scaling,
    learn_scaling,
)
from nlreg.models.svm.extension import LinearExtension
from nlreg.models.svm.kernel_functions import Kernel, default_sigma
from nlreg.models.svm.options import KernelOptions, SvrOptions
from nlreg.models.svm.solver import Dual, Solution
from nlreg.numerics.distinct import radial_order
from nlreg.records import Floats, Ints


def predictor_scaling(
    options: KernelOptions, sample: Sample, x: Floats, weights: Floats
) -> Scaling:
    if options.standardize:
        return learn_predictor_scaling(x, weights, sample.design, limit=options.kernel != "linear")
    scaling = learn_scaling(x, weights, standardize=False)
    if options.kernel in ("rbf", "linear"):
        # These fits do not depend on the origin, and centring reduces rounding error.
        return replace(scaling, center=x.mean(axis=0))
    return scaling


def learn_kernel(options: KernelOptions, x: Floats, order: Ints) -> Kernel:
    """The kernel, with any parameter that was not given chosen from the standardised rows."""
    if options.kernel == "rbf":
        return Kernel("rbf", sigma=options.sigma or default_sigma(x, order))
    if options.kernel == "linear":
        return Kernel("linear")
    scale = 1 / (float(np.vecdot(x, x).mean()) or 1.0)
    if options.kernel == "poly":
        return Kernel(
            "poly", degree=options.degree, scale=options.scale or scale, offset=options.offset
        )
    # tanh's negative eigenvalues grow as n · scale², and must stay small.
    return Kernel("tanh", scale=options.scale or scale / len(x) ** 0.5, offset=options.offset)


class Problem:
    """A sample on the solver's scale. Fits that differ only in C and epsilon can share it."""

    def __init__(self, options: SvrOptions, sample: Sample):
        options.check_used()
        check_levels(sample)
        x, y, weights = least_squares_problem(sample)
        weights = weights / weights.mean()  # otherwise their scale would multiply C
        self.x_scaling = predictor_scaling(options, sample, x, weights)
        if options.standardize:
            self.y_scaling = learn_resistant_scaling(y, weights, sample.design.response_label or "")
        else:
            self.y_scaling = learn_scaling(y, weights, standardize=False)
        self.x, self.y = self.x_scaling.apply(x), self.y_scaling.apply(y)
        order = radial_order(self.x, self.y)
        kernel = learn_kernel(options, self.x, order)
        self.dual = Dual(kernel, self.x, self.y, order)
        self.weights = weights
        self._linear_dual = None
        if options.extends_linearly:
            self._centred = self.x - self.x.mean(axis=0)
            self._linear_dual = Dual(Kernel("linear"), self._centred, self.y, order)

    def solve(self, C: float, epsilon: float) -> tuple[Solution, LinearExtension | None]:
        """The optimum, and its continuation beyond the data if it has one."""
        solution = self.dual.regress(C * self.weights, epsilon)
        if self._linear_dual is None:
            return solution, None
        slopes = self._linear_dual.regress(C * self.weights, epsilon).beta @ self._centred
        return solution, LinearExtension(self.x.min(axis=0), self.x.max(axis=0), slopes)
