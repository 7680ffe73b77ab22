"""The choice of smoothness by REML, ML or GCV (Wood 2011).

Every penalty is diagonal, a row of `penalties`, and is multiplied by λ = exp(ρ).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular

from nlreg.models.additive.engine.constrained_prior import ConstrainedPrior
from nlreg.numerics.dense import median
from nlreg.numerics.penalised import CrossProducts, Factorisation, Solutions
from nlreg.records import Bools, Floats

# ρ stays within these distances of its start. Beyond them a term is unpenalised, or is gone.
RHO_BELOW, RHO_ABOVE = 22.0, 26.0
_MAX_STEP, _TRUSTED_FALL, _MAX_ITERATIONS = 4.0, 2.0, 100
# In units of twice a log-likelihood, so far below anything that the data can tell apart.
_GRADIENT, _FLAT = 1e-4, 1e-3
# The search of a provisional criterion ends after a Newton step that is shorter than this.
_SHORT_STEP = 0.5
_MANY_LEVELS, _LEVELS_PER_COLUMN = 5000, 20


@dataclass(frozen=True)
class Method:
    """The criterion's `name`: "REML", "ML" or "GCV". A row counts as 1/`gamma` of a row."""

    name: str = "REML"
    gamma: float = 1.0

    @property
    def is_likelihood(self) -> bool:
        return self.name != "GCV"


REML, GCV = Method("REML"), Method("GCV")


def starting_rho(criterion: "Criterion") -> Floats:
    """For each penalty, a ρ that shrinks about half of its columns."""
    squares, penalties = criterion.products.column_squares(), criterion.penalties
    squares += 1e-12 * squares.max()
    rows = zip(penalties, penalties > 0, strict=True)
    return np.array([median(np.log(squares[at] / penalty[at])) for penalty, at in rows])


@dataclass(frozen=True)
class Criterion:
    """What is minimised over ρ.

    `fixed` is the penalty of terms whose df is given. `dispersion` is None where it is not known.
    `determinant_gradient` is the derivative of log|X'WX + S| by the coefficients, through W, which
    turns the REML of the working model into the Laplace approximation.
    """

    method: Method
    solutions: Solutions
    penalties: Floats
    fixed: Floats
    n: float
    dispersion: float | None
    determinant_gradient: Floats | None = None

    @property
    def products(self) -> CrossProducts:
        return self.solutions.products

    @property
    def is_provisional(self) -> bool:
        """Whether its minimum is not worth finding exactly. With coupled random effects each look
        is costly, and the next working model moves the minimum by a good part of the last move."""
        return self.determinant_gradient is not None and self.products.coupling is not None

    def total(self, rho: Floats) -> Floats:
        """The whole penalty at ρ."""
        return self.fixed + np.exp(rho) @ self.penalties

    def at(self, rho: Floats) -> "_Point":
        """The value at ρ, in units of twice a log-likelihood, and a way to its derivatives."""
        scaled, total = self.penalties * np.exp(rho)[:, None], self.total(rho)
        try:
            solution = self.solutions.at(total)
        except np.linalg.LinAlgError:
            return _Point(rho, np.inf, None)
        score = self._marginal if self.method.is_likelihood else self._gcv
        return _Point(rho, *score(solution, scaled, total))

    def without_levels(self, rho: Floats) -> tuple[Bools, "Criterion"] | None:
        """Which penalties bear on no level, and their criterion, up to a constant, with the others
        held at ρ. None unless the levels are so many that a look at it costs next to nothing."""
        products, p = self.products, self.products.dense
        if len(products.diagonal) < max(_MANY_LEVELS, _LEVELS_PER_COLUMN * p):
            return None
        own, total = np.count_nonzero(self.penalties[:, p:], axis=1) == 0, self.total(rho)
        if not (own.any() and total[p:].all()):
            return None
        try:
            eliminated = self.solutions.eliminated(total)
        except np.linalg.LinAlgError:
            return None
        slopes = self.determinant_gradient
        return own, replace(
            self,
            solutions=Solutions(products.without_levels(eliminated)),
            penalties=self.penalties[own, :p],
            fixed=self.fixed[:p] + np.exp(rho[~own]) @ self.penalties[~own, :p],
            determinant_gradient=(
                None if slopes is None else slopes[:p] - eliminated.passed_on(slopes[p:])
            ),
        )

    def _misfit(self, squares: float, df: float) -> tuple[float, float, float]:
        """A sum of squares as a deviance, with its first two derivatives."""
        if self.dispersion:
            return squares / self.dispersion, 1 / self.dispersion, 0.0
        # An exact fit leaves only rounding error, which must not steer the search.
        squares = max(squares, 0) + 1e-13 * abs(self.products.squares) + 1e-140
        return df * math.log(squares), df / squares, -df / squares / squares

    def _marginal(self, solution: Factorisation, scaled: Floats, total: Floats) -> "_Scored":
        """REML integrates all the coefficients out of the likelihood, and ML the penalised ones."""
        beta, penalised, gamma = solution.beta, total > 0, self.method.gamma
        squares = self.products.squares - float(beta @ self.products.score)
        free, divisor = (
            self.products.rank - int(np.count_nonzero(penalised)),
            np.where(penalised, total, 1),
        )
        value, held = solution.logdet - np.log(divisor).sum(), None
        if (prior := ConstrainedPrior.of(self.products, total)) is not None:
            value, free = value + prior.logdet, free + prior.count
        if self.method.name == "ML" and free:
            held, free = _Unpenalised(solution, self.products, penalised), 0
            value += held.logdet
        df = max(self.n - gamma * free, 1)
        misfit, slope, curve = (each / gamma for each in self._misfit(squares, df))
        value += misfit

        def derivatives() -> tuple[Floats, Floats]:
            penalty_gradients = scaled * beta
            moves, rises = solution.times(penalty_gradients), penalty_gradients @ beta
            shares, (traces, products) = scaled / divisor, solution.traces(scaled, roughly=True)
            gradient = slope * rises + traces - shares.sum(axis=1)
            hessian = curve * rises * rises[:, None] - 2 * slope * moves @ penalty_gradients.T
            hessian += shares @ shares.T - products
            for part in (held, prior):
                if part is not None:
                    first, second = part.derivatives(scaled)
                    gradient, hessian = gradient + first, hessian + second
            if self.determinant_gradient is not None:
                gradient -= moves @ self.determinant_gradient
                mixed = (scaled * solution.times(self.determinant_gradient)) @ moves.T
                hessian += mixed + mixed.T
            return gradient, hessian + np.diag(gradient)

        return value + (
            0 if self.determinant_gradient is None else self.determinant_gradient @ beta
        ), derivatives

    def _gcv(self, solution: Factorisation, scaled: Floats, total: Floats) -> "_Scored":
        """n·log(GCV) or, where the dispersion is known, Mallows' Cp."""
        beta, n, gamma = solution.beta, self.n, self.method.gamma
        squares = self.products.squares - float(beta @ (self.products.score + total * beta))
        misfit, slope, curve = self._misfit(squares, n)
        trace = self.products.rank - float(total @ solution.diagonal)
        left = max(n - gamma * trace, 1e-8)
        cost, price, bend = (
            (2 * gamma * trace, 2 * gamma, 0.0)
            if self.dispersion
            else (-2 * n * np.log(left), 2 * n * gamma / left, 2 * n * (gamma / left) ** 2)
        )

        def derivatives() -> tuple[Floats, Floats]:
            penalty_gradients, v = scaled * beta, solution.among_dense
            moves, bias = solution.times(penalty_gradients), solution.times(total * beta)
            rises = 2 * penalty_gradients @ bias
            mixed = (scaled * bias) @ moves.T
            second = 2 * (moves @ penalty_gradients.T - (moves * total) @ moves.T - mixed - mixed.T)
            sampling = v - (v * total) @ v
            falls = -scaled @ np.diag(sampling)
            gradient = slope * rises + price * falls
            hessian = slope * second + 2 * price * scaled @ (v * sampling) @ scaled.T
            hessian += curve * np.outer(rises, rises) + bend * np.outer(falls, falls)
            return gradient, hessian + np.diag(gradient)

        return misfit + cost, derivatives


class _Unpenalised:
    """log|U|, where U is the unpenalised coefficients' block of V = (X'WX + S)⁻¹.

    Added to log|X'WX + S|, it gives the log-determinant of the penalised coefficients' own block.
    """

    def __init__(self, solution: Factorisation, products: CrossProducts, penalised: Bools) -> None:
        at = np.flatnonzero(~penalised)
        units = np.zeros((len(at), len(penalised)))
        units[np.arange(len(at)), at] = 1
        rows = solution.times(units)
        block = rows[:, at]
        if products.constraints is not None:  # along which V is zero
            directions = products.constraints[at] / np.square(products.constraints).sum(axis=0)
            block += directions @ directions.T
        triangle = np.linalg.cholesky(block)
        self.logdet = 2 * float(np.log(triangle.diagonal()).sum())
        self._solution, self._root = solution, solve_triangular(triangle, rows, lower=True)

    def derivatives(self, scaled: Floats) -> tuple[Floats, Floats]:
        """By ρ: the gradient, and the Hessian less the gradient on its diagonal."""
        rows = [self._root * penalty for penalty in scaled]
        blocks = np.array([(each @ self._root.T).ravel() for each in rows])
        moved = np.array([self._solution.times(each).ravel() for each in rows])
        hessian = 2 * np.array([moved @ each.ravel() for each in rows]) - blocks @ blocks.T
        return -scaled @ np.square(self._root).sum(axis=0), hessian


_Derivatives = Callable[[], tuple[Floats, Floats]]
_Scored = tuple[float, _Derivatives]


@dataclass(frozen=True)
class _Point:
    rho: Floats
    value: float
    derivatives: _Derivatives | None


@dataclass(frozen=True)
class Choice:
    """The `rho` that minimises a criterion within bounds set by `start`, and its Hessian there."""

    criterion: Criterion
    start: Floats
    rho: Floats
    hessian: Floats
    converged: bool


def _from_the_flat(
    criterion: Criterion, point: _Point, start: Floats, returning: Bools
) -> _Point | None:
    """A better point, if there is one, with these ρ brought back from near λ = ∞.

    An early working model can remove a term that a later one wants, and there the slope is too
    slight for Newton's method to find the way back.
    """
    for distance in (_MAX_STEP, 2 * _MAX_STEP):
        rho = np.where(returning, np.minimum(point.rho, start + distance), point.rho)
        if (trial := criterion.at(rho)).value < point.value - _GRADIENT:
            return trial
    return None


def choose_rho(criterion: Criterion, last: Choice | None, shifts: Floats | None = None) -> Choice:
    """Minimise by Newton's method, from the `last` choice if there is one. If not, a likelihood
    is searched from the starting values plus any `shifts`."""
    start, warm = (last.start, last.rho) if last else (starting_rho(criterion), None)
    low, high = start - RHO_BELOW, start + RHO_ABOVE
    if warm is not None:
        # The working model holds only near the last fit, and would promise a far rougher one gains
        # that are not there.
        low = np.maximum(low, np.minimum(warm, start) - _TRUSTED_FALL)
    first = start if warm is None else warm
    if warm is None and shifts is not None and criterion.method.is_likelihood:
        first = start + np.minimum(shifts, _MAX_STEP)  # further up, the slope may be too slight
    if warm is None and not criterion.method.is_likelihood and len(start) == 1:
        # GCV often has several minima, and with one λ it is cheap to begin in the best.
        first = min((start + by for by in range(-8, 20, 2)), key=lambda at: criterion.at(at).value)
    return _search(criterion, first, start, low, high, is_warm=warm is not None)


def _search(
    criterion: Criterion, first: Floats, start: Floats, low: Floats, high: Floats, is_warm: bool
) -> Choice:
    def look(rho: Floats) -> _Point:
        """With many levels each look is costly, so the other penalties first go to their best."""
        if (part := criterion.without_levels(rho)) is not None:
            (own, reduced), rho = part, rho.copy()
            rho[own] = _search(reduced, rho[own], start[own], low[own], high[own], True).rho
        return criterion.at(rho)

    point, hessian = look(first), np.zeros((len(start), len(start)))
    for iteration in range(_MAX_ITERATIONS):
        if point.derivatives is None:
            point = criterion.at(np.minimum(point.rho + _MAX_STEP, high))
            continue
        rho, (gradient, hessian) = point.rho, point.derivatives()
        point = replace(point, derivatives=None)  # which hold a factorisation
        sizes, curvatures = np.abs(gradient), hessian.diagonal()
        if is_warm and iteration == 0:
            returning = (gradient > 0) & (np.abs(curvatures) < _FLAT) & (rho > start + _MAX_STEP)
            if returning.any() and (back := _from_the_flat(criterion, point, start, returning)):
                point = back
                continue
        free = ~((rho >= high) & (gradient < 0) | (rho <= low) & (gradient > 0))
        # A term that has gone flat would only blur the others' step.
        free &= sizes + np.abs(curvatures) > _GRADIENT / 10
        if sizes[free].max(initial=0) < _GRADIENT:
            return Choice(criterion, start, rho, hessian, converged=True)
        values, vectors = np.linalg.eigh(hessian[free][:, free])
        step = np.zeros(len(rho))
        step[free] = -vectors @ (gradient[free] @ vectors / np.maximum(np.abs(values), 1e-7))
        if -step @ gradient < _GRADIENT**2:  # thousands of levels make the criterion that steep
            return Choice(criterion, start, rho, hessian, converged=True)
        # On the way to λ = ∞ the criterion decays like exp(−ρ), where Newton moves by only 1.
        step[(step > 0.9) & (np.abs(gradient + curvatures) < 0.1 * sizes)] *= 3
        clipped = step.clip(-_MAX_STEP, _MAX_STEP)
        step = clipped if clipped @ gradient < 0 else step * (_MAX_STEP / np.abs(step).max())
        is_last = criterion.is_provisional and np.abs(step).max() < _SHORT_STEP
        for _ in range(12):
            trial = look((rho + step).clip(low, high))
            if trial.value < point.value:
                break
            step /= 2
        else:  # no descent is left above rounding error
            return Choice(criterion, start, rho, hessian, converged=True)
        if is_last:
            return Choice(criterion, start, trial.rho, hessian, converged=True)
        point = trial
    return Choice(criterion, start, point.rho, hessian, converged=False)
