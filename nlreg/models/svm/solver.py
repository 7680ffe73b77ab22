"""Epsilon-insensitive support vector regression (Vapnik 1995), by decomposition of its dual.

Each round optimises a working set: the free support vectors and the worst violators of optimality.
Only that set's kernel matrix is held. Pairwise steps come near its solution cheaply, and the
active-set method then reaches it, however large the cost.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpstrf

from nlreg.errors import NlregError
from nlreg.models.svm.kernel_functions import Kernel, expansion, kernel_matrix
from nlreg.models.svm.kernels import gram, smo
from nlreg.numerics.distinct import run_starts
from nlreg.progress import progress
from nlreg.records import Bools, Floats, Ints

# Tolerances on the largest violation of optimality, in deviations of the response. LOOSE is
# libsvm's and kernlab's. It serves for indefinite kernels, and past MAX_EXACT free support
# vectors, where their Cholesky factor would cost more than all the rest.
EXACT, LOOSE = 1e-9, 1e-3
MAX_EXACT = 2000

WHOLE = 1500  # a problem of up to this many rows is one working set
NEWCOMERS = (256, 1024)  # the fewest and most rows that join the free ones in a round
MAX_WORKING = 4096  # the largest working set, whose kernel matrix takes 134 MB
PROGRESS = 0.35  # a round that is not the last cuts its rows' violation to this share
PIVOT_BATCH = 32  # active-set steps between returns to Python

# Caps on one fit: active-set steps for each row, and rounds for each pass through the rows.
MAX_PIVOTS, MAX_ROUNDS = 100, 50


@dataclass(frozen=True)
class Solution:
    """f(x) = intercept + Σ betaᵢ K(xᵢ, x).

    `free` counts the distinct rows whose βᵢ is strictly between its bounds, and `violation` is
    the distance from optimality, in deviations of the response.
    """

    beta: Floats
    intercept: float
    fitted: Floats
    free: int
    violation: float
    converged: bool


class Dual:
    """The dual problem of one kernel, solved for one cost after another from the last solution.

    Rows are taken in `order`, in which equal ones are together. These are merged, as the dual
    cannot tell them apart, and share their coefficient by weight.
    """

    def __init__(self, kernel: Kernel, x: Floats, y: Floats, weights: Floats, order: Ints):
        starts = run_starts(x, order, y)
        first = order[starts[:-1]]
        self.merged = np.empty(len(y), int)
        self.merged[order] = np.repeat(np.arange(len(first)), np.diff(starts))
        self.weights = np.add.reduceat(weights[order], starts[:-1])
        self.shares = weights / self.weights[self.merged]
        self.centre, self.scale = float(y.mean()), float(y.std()) or 1.0
        self.y = (y[first] - self.centre) / self.scale

        self.kernel, x = kernel, x[first]
        self.left, self.right = self._factors = kernel.left(x), kernel.right(x)
        # The error of a kernel value in single precision; infinite where that is not to be used.
        self._single_error = np.inf
        if kernel.name == "rbf" and len(x) > WHOLE:
            self._single_error = 2.0**-23 * (1 + 2 * kernel.sigma * np.vecdot(x, x).max())
        diagonal = np.vecdot(self.left, self.right)
        gram.apply_link(diagonal, kernel.link)
        self.norms = np.sqrt(np.abs(diagonal))
        if not self.norms.max() < 1e50:
            raise NlregError(
                "The kernel's values overflow. Lower degree or scale, or use standardize=True."
            )
        self.beta, self.residual = np.zeros(len(x)), self.y.copy()
        # One allocation serves every solve, as page faults can take a third of a small fit's time.
        working, factored = min(len(x), MAX_WORKING), min(len(x), WHOLE) + PIVOT_BATCH
        space = np.empty(working**2 + factored**2)
        self._gram_space, self._factor_space = np.split(space, [working**2])
        self._rows: Ints = np.empty(0, int)
        self._gram = np.empty((0, 0))

    def solve(self, C: float, epsilon: float) -> Solution:
        """Minimise ½‖f‖² + C Σ weightᵢ · max(|yᵢ − f(xᵢ)| − epsilon, 0)."""
        n = len(self.y)
        cost, epsilon = C / self.scale * self.weights, epsilon / self.scale
        # With an indefinite kernel, the start would decide which local minimum is found.
        if not self.kernel.definite or (np.abs(self.beta) > cost).any():
            self.beta, self.residual = np.zeros(n), self.y.copy()
        beta, residual = self.beta, self.residual
        newcomers = int(np.clip(n // 40, *NEWCOMERS))
        rounds_left = MAX_ROUNDS * (2 + n // newcomers)
        pivots_left = MAX_PIVOTS * (n + 100.0)
        rank = n
        single, reached = self._single_error < LOOSE, True
        self._use(np.float32 if single else np.float64)
        with progress(None, "svr rounds") as bar:
            while True:
                rise, fall = _rates(beta, residual, cost, epsilon)
                violation, free = rise.max() - fall.min(), _free(beta, cost)
                exact = self.kernel.definite and free.sum() <= MAX_EXACT
                rounding = 4e-15 * float(np.linalg.norm(beta * self.norms) * self.norms.max())
                tolerance = max(EXACT if exact else LOOSE, rounding)
                gave_up = rounds_left <= 0 or pivots_left <= 0 or rounding > 1
                done = violation <= tolerance or gave_up
                near_end = n <= WHOLE or violation < 10 * LOOSE
                # Early rounds may use single precision. Convergence is always judged in double.
                within_rounding = single and violation < self._single_error * np.linalg.norm(beta)
                if single and (done or within_rounding or not reached or (near_end and exact)):
                    single = False
                    self._use(np.float64)
                    support = np.flatnonzero(beta)
                    residual[:] = self.y - self._expansion(support, beta[support])
                    continue
                if done:
                    break
                rows = _working_set(rise, fall, free, newcomers=newcomers, seed=rounds_left)
                block = _Block(
                    self._kernel_matrix(rows),
                    beta=beta[rows],
                    residual=residual[rows],
                    cost=cost[rows],
                    epsilon=epsilon,
                )
                # A loose tolerance is enough while the other rows are far from optimal.
                target = LOOSE / 2 if near_end else violation * PROGRESS
                reached, rank = block.optimise_pairs(target, self._rank_bound), n
                finish = not reached or (near_end and block.free <= MAX_EXACT)
                if finish and self.kernel.definite and not single:
                    spent, rank = block.pivot(
                        max(EXACT, rounding) / 2, pivots_left, self._factor_space
                    )
                    pivots_left -= spent
                self._accept(rows, block.beta)
                rounds_left -= 1
                bar.update()
        intercept = (rise.max() + fall.min()) / 2
        # With tied data a coefficient can end within rounding of its bound, and is not free.
        room = np.minimum(np.abs(beta), cost - np.abs(beta))
        free &= room * (1 + self.norms) > 1e-12 * np.max(np.abs(beta) * (1 + self.norms))
        return Solution(
            beta=self.scale * beta[self.merged] * self.shares,
            intercept=float(self.centre + self.scale * intercept),
            fitted=self.centre + self.scale * (self.y - residual + intercept)[self.merged],
            # More rows than the kernel has dimensions can lie on the tube's edge if y is tied.
            free=min(int(free.sum()), rank if exact else n),
            violation=float(max(violation, rounding)),
            converged=bool(violation <= tolerance <= LOOSE),
        )

    @property
    def _rank_bound(self) -> int:
        return self.left.shape[1] if self.kernel.link == 1 else len(self.y)

    def _use(self, precision: type) -> None:
        """Compute kernel values in this precision from now on."""
        if self.left.dtype != precision:
            self.left, self.right = (each.astype(precision, copy=False) for each in self._factors)
            self._rows = self._rows[:0]

    def _expansion(self, rows: Ints, coefficients: Floats) -> Floats:
        return expansion(self.left, self.right[rows], coefficients, self.kernel.link)

    def _kernel_matrix(self, rows: Ints) -> Floats:
        if not np.array_equal(rows, self._rows):
            taken = slice(None) if len(rows) == len(self.y) else rows
            left, right = self.left[taken], self.right[taken]
            self._gram = kernel_matrix(left, right, self.kernel.link, self._gram_space)
            self._rows = rows
        return self._gram

    def _accept(self, rows: Ints, beta: Floats) -> None:
        """Set the working set's coefficients, and bring every row's residual up to date."""
        steps = beta - self.beta[rows]
        self.beta[rows] = beta
        if len(rows) == len(self.y):
            self.residual[:] = self.y - self._gram @ beta
        else:
            moved = steps != 0
            self.residual -= self._expansion(rows[moved], steps[moved])


def _rates(beta: Floats, residual: Floats, cost: Floats, epsilon: float) -> tuple[Floats, Floats]:
    """What raising each βᵢ would gain, and what lowering it would cost."""
    rise = np.where(beta < cost, residual + np.where(beta < 0, epsilon, -epsilon), -np.inf)
    fall = np.where(beta > -cost, residual - np.where(beta > 0, epsilon, -epsilon), np.inf)
    return rise, fall


def _free(beta: Floats, cost: Floats) -> Bools:
    """The support vectors that are strictly between their bounds."""
    return (beta != 0) & (np.abs(beta) < cost)


def _working_set(rise: Floats, fall: Floats, free: Bools, newcomers: int, seed: int) -> Ints:
    """The free rows, or as many as there is room for, and the worst violators on each side.

    Free rows are dropped at random: keeping the worst violators alone makes the rounds zigzag.
    """
    if len(free) <= WHOLE:
        return np.arange(len(free))
    chosen, half = free.copy(), newcomers // 2
    if (excess := int(free.sum()) + newcomers - MAX_WORKING) > 0:
        dropped = np.random.default_rng(seed).choice(np.flatnonzero(free), excess, replace=False)
        chosen[dropped] = False
    for rates in (-rise, fall):
        chosen[np.argpartition(np.where(chosen, np.inf, rates), half)[:half]] = True
    return np.flatnonzero(chosen)


@dataclass(frozen=True)
class _Block:
    """The dual over a working set, with the other coefficients fixed.

    Its methods update `beta` and `residual` in place.
    """

    matrix: Floats
    beta: Floats
    residual: Floats
    cost: Floats
    epsilon: float

    @property
    def free(self) -> int:
        return int(_free(self.beta, self.cost).sum())

    def optimise_pairs(self, tolerance: float, rank: int) -> bool:
        """Pairwise steps, until they have cost about what the active-set method would."""
        sweeps = 0
        while not smo.optimise_pairs(
            gram=self.matrix,
            beta=self.beta,
            residual=self.residual,
            cost=self.cost,
            epsilon=self.epsilon,
            tolerance=tolerance,
            steps=10 * len(self.beta),
        ):
            sweeps += 10
            if 10 * sweeps >= min(self.free, rank):
                return False
        return True

    def pivot(self, tolerance: float, limit: float, space: Floats) -> tuple[float, int]:
        """Active-set steps, up to about `limit`. Returns their number and the basis's size.

        A step on a large basis counts as several, so that the limit bounds the time.
        """
        n = len(self.beta)
        # Adding a constant to the kernel changes nothing while Σβ = 0, and can make it definite.
        constant = float(np.partition(self.matrix.diagonal(), n // 2)[n // 2]) or 1.0
        rows, factor = self._factorise(np.flatnonzero(_free(self.beta, self.cost)), constant, space)
        size, steps, optimal = len(rows), 0.0, False
        basis, side = np.zeros(n + 1, np.int64), np.zeros(n + 1)
        basis[:size], side[:size] = rows, np.sign(self.beta[rows])
        while not optimal and steps < limit:
            if size + PIVOT_BATCH > len(factor):
                grown = np.empty((size + 4 * PIVOT_BATCH,) * 2)
                grown[:size, :size] = factor[:size, :size]
                factor = grown
            size, optimal = smo.pivot(
                gram=self.matrix,
                beta=self.beta,
                residual=self.residual,
                cost=self.cost,
                epsilon=self.epsilon,
                tolerance=tolerance,
                steps=PIVOT_BATCH,
                constant=constant,
                factor=factor,
                basis=basis,
                side=side,
                size=size,
            )
            steps += PIVOT_BATCH * max(1.0, size * n / 2e5)
        return steps, size

    def _factorise(self, rows: Ints, constant: float, space: Floats) -> tuple[Ints, Floats]:
        """As many of `rows` as are independent, and the upper Cholesky factor of their block."""
        size, room = len(rows), len(rows) + PIVOT_BATCH
        if room**2 > len(space):
            space = np.empty(room**2)
        block = space[: room**2].reshape(room, room)
        block[:, size:] = 0.0
        np.fill_diagonal(block[size:, size:], 1.0)
        smo.copy_block(self.matrix, rows, constant, block)
        least = 100 * smo.RIDGE * block.diagonal()[:size]
        lower, failed = dpotrf(block.T, lower=1, clean=0, overwrite_a=1)
        if not failed and (lower.diagonal()[:size] ** 2 > least).all():
            return rows, lower.T
        block = np.zeros((size, size))
        smo.copy_block(self.matrix, rows, constant, block)
        lower, order, rank, _ = dpstrf(block.T, tol=least.max(), lower=1, overwrite_a=1)
        return rows[order[:rank] - 1], lower.T
