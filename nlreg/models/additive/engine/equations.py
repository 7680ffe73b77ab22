"""The normal equations of a working problem, in the coefficients that are identified."""

from dataclasses import dataclass, replace

import numpy as np

from nlreg.models.additive.engine.identifiability import Identified
from nlreg.models.additive.engine.predictors import Predictors
from nlreg.models.additive.engine.working import Working
from nlreg.numerics.levels.coupling import Coupling
from nlreg.numerics.penalised import CrossProducts, Solutions
from nlreg.records import Floats


@dataclass(frozen=True)
class Equations:
    """Their solution is the coefficients less `origin`, and the present fit is `now`.

    The unpenalised coefficients are solved for as changes, which keeps a large constant in the
    response from swamping the sums of squares.
    """

    predictors: Predictors
    identified: Identified
    solutions: Solutions
    origin: Floats
    now: Floats

    @property
    def products(self) -> CrossProducts:
        return self.solutions.products

    def among_all(self, values: Floats) -> Floats:
        """Values of the kept coefficients, with zeros for those that are aliased."""
        if len(values) == self.predictors.size:
            return np.ascontiguousarray(values)
        whole = np.zeros((self.predictors.size, *values.shape[1:]))
        whole[self.identified.kept] = values
        return whole

    def step_size(self, solution: Floats) -> float:
        """The squared length of the step to `solution`, in standard errors at dispersion one."""
        return float((solution - self.now) @ self.products.times(solution - self.now))

    def for_whole_smooths(self) -> CrossProducts:
        """The cross-products whose solution has the smooths' coefficients, not changes in them."""
        origin = np.where(self.predictors.parametric[self.identified.kept], 0, self.origin)
        return replace(self.products, score=self.products.score + self.products.times(origin))


def normal_equations(
    predictors: Predictors, identified: Identified, working: Working, gram: Floats, beta: Floats
) -> Equations:
    """`gram` is the working problem's, reduced to the coefficients. It is changed."""
    kept, now = identified.kept, beta * predictors.penalised
    origin, now = (beta - now)[kept], now[kept]
    gradient = predictors.reduce(working.score)[kept]
    gram = definite_gram(predictors, identified, working, gram)
    products = cross_products(identified, working, gram, gradient)
    if predictors.curves:
        fitted = products.times(now)
        squares = working.deviance + float(now @ (2 * gradient + fitted))
        products = replace(products, score=gradient + fitted, squares=squares)
    return Equations(predictors, identified, Solutions(products), origin, now)


def cross_products(
    identified: Identified, working: Working, gram: Floats, score: Floats
) -> CrossProducts:
    """Those of the working problem, given its `definite_gram`."""
    return CrossProducts(
        gram=gram,
        diagonal=working.diagonal,
        score=score,
        squares=working.deviance,
        constraints=identified.constraints,
        coupling=Coupling.of(working.coupling),
    )


def definite_gram(
    predictors: Predictors, identified: Identified, working: Working, gram: Floats
) -> Floats:
    """`gram` less aliased columns, and raised by its rounding error to stay positive definite.

    Least squares without smooths needs no raising, as its columns are checked for aliasing.
    Weights that vanish as the fit goes on, and functions that no row reaches, escape the check.
    """
    kept, dense, weighted = identified.kept, gram.shape[1], not working.family.is_linear
    if weighted or predictors.curves:
        gram.flat[: dense * dense : dense + 1] += predictors.rounding(working.gram, weighted)
    if len(kept) < predictors.size:
        gram = gram[np.ix_(kept, kept[kept < dense])]
    if (constraints := identified.constraints) is not None:
        gram += constraints @ constraints[: gram.shape[1]].T
    return gram
