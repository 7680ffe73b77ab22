"""Support vector regression and classification (Vapnik 1995), by decomposition of the dual.

Each round optimises a working set: the free support vectors and the worst violators of optimality.
Only that set's kernel matrix is held. Pairwise steps come near its solution cheaply, and the
active-set method then reaches it, however large the cost.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nlreg.errors import NlregError
from nlreg.models.svm.block import PIVOT_BATCH, Block, is_free
from nlreg.models.svm.kernel_functions import Kernel, expansion, kernel_matrix
from nlreg.models.svm.kernels import gram
from nlreg.numerics.distinct import run_starts
from nlreg.progress import progress
from nlreg.records import Bools, Floats, Ints

# Tolerances on the largest violation of optimality, in deviations of the response. LOOSE is
# libsvm's and kernlab's. It serves for indefinite kernels, and past MAX_EXACT free support
# vectors, where their Cholesky factor would cost more than all the rest.
EXACT, LOOSE = 1e-9, 1e-3
MAX_EXACT = 2000
ROUGH = 2e-2  # enough for the fits that only calibrate a classifier

WHOLE = 1500  # a problem of up to this many rows is one working set
NEWCOMERS = (256, 1024)  # the fewest and most rows that join the free ones in a round
MAX_WORKING = 4096  # the largest working set, whose kernel matrix takes 134 MB
PROGRESS = 0.35  # a round that is not the last cuts its rows' violation to this share

# Caps on one fit: active-set steps for each row, and rounds for each pass through the rows.
MAX_PIVOTS, MAX_ROUNDS = 100, 50


@dataclass(frozen=True)
class Solution:
    """f(x) = intercept + Σ betaᵢ K(xᵢ, x).

    `free_rows` are the distinct rows whose βᵢ is strictly between its bounds, and `free` is the
    rank of their equations. `violation` is the distance from optimality, in deviations of y.
    """

    beta: Floats
    intercept: float
    fitted: Floats
    free_rows: Ints
    free: int
    violation: float
    converged: bool


class _End(NamedTuple):
    """Where a solve ended, on the scale of the dual. At most `rank` free rows are independent."""

    intercept: float
    rank: int
    violation: float
    converged: bool


class Dual:
    """The dual problem of one kernel, solved for one cost after another from the last solution.

    Rows are taken in `order`, in which equal ones are together. These are merged, as the dual
    cannot tell them apart, and share their coefficient by weight.
    """

    def __init__(self, kernel: Kernel, x: Floats, y: Floats, order: Ints):
        starts = run_starts(x, order, y)
        self._first = first = order[starts[:-1]]
        self.merged = np.empty(len(y), int)
        self.merged[order] = np.repeat(np.arange(len(first)), np.diff(starts))
        self._order, self._starts = order, starts[:-1]
        self.centre, self.scale = float(y.mean()), float(y.std()) or 1.0
        self.y = (y[first] - self.centre) / self.scale

        self.kernel, x = kernel, x[first]
        self.left, self.right = self._factors = kernel.left(x), kernel.right(x)
        # The error of a kernel value in single precision; infinite where that is not to be used.
        # On fewer rows it would save hundredths of a second, and take a second to compile.
        self._single_error = np.inf
        if kernel.name == "rbf" and len(x) > MAX_WORKING:
            self._single_error = 2.0**-23 * (1 + 2 * kernel.sigma * np.vecdot(x, x).max())
        diagonal = np.vecdot(self.left, self.right)
        gram.apply_link(diagonal, kernel.link)
        self.norms = np.sqrt(np.abs(diagonal))
        self._greatest_norm = float(self.norms.max())
        if not self._greatest_norm < 1e50:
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

    def regress(self, costs: Floats, epsilon: float) -> Solution:
        """Minimise ½‖f‖² + Σ costᵢ · max(|yᵢ − f(xᵢ)| − epsilon, 0)."""
        bounds = np.outer([-1, 1], self._merge(costs))
        if (np.abs(self.beta) > bounds[1]).any():
            self._restart()
        return self._solution(costs, bounds, self._solve(bounds, epsilon / self.scale, rough=False))

    def classify(self, costs: Floats) -> Solution:
        """Minimise ½‖f‖² + Σ costᵢ · max(1 − yᵢ f(xᵢ), 0), for y of ±1."""
        bounds = self._merge(costs) * self._sides
        self._move_within(bounds)
        return self._solution(costs, bounds, self._solve(bounds, 0.0, rough=False))

    def rough_decisions(self, costs: Floats) -> Floats:
        """The `fitted` values of `classify`, to a loose tolerance. A row of no cost is held out."""
        bounds = self._merge(costs) * self._sides
        self._move_within(bounds)
        return self._fitted(self._solve(bounds, 0.0, rough=True).intercept)

    @cached_property
    def _sides(self) -> Floats:
        """A classifier's bounds at a cost of 1."""
        return np.array([-1.0 * (self.y < 0), self.y > 0])

    def _merge(self, costs: Floats) -> Floats:
        return np.add.reduceat(costs[self._order], self._starts) / self.scale

    def _restart(self) -> None:
        self.beta, self.residual = np.zeros(len(self.y)), self.y.copy()

    def _move_within(self, bounds: Floats) -> None:
        """Cut β to a classifier's bounds, and restore Σβ = 0 from the rows that need it least."""
        beta = self.beta.clip(*bounds)
        if np.array_equal(beta, self.beta):
            return
        side = np.sign(excess := beta.sum())
        rows = np.flatnonzero(side * beta > 0)
        rows = rows[np.argsort(side * self.residual[rows], kind="stable")]
        beta[rows] = side * np.clip(np.abs(beta[rows]).cumsum() - abs(excess), 0, side * beta[rows])
        if len(self._rows) == len(beta):
            self._accept(self._rows, beta)
        else:
            rows = np.flatnonzero(beta != self.beta)
            self.residual -= self._expansion(rows, (beta - self.beta)[rows])
            self.beta = beta

    def _solve(self, bounds: Floats, epsilon: float, *, rough: bool) -> _End:
        """Optimise `beta`. The arguments are on the scale of the dual."""
        n, loose = len(self.y), ROUGH if rough else LOOSE
        # With an indefinite kernel, the start would decide which local minimum is found.
        if not self.kernel.definite:
            self._restart()
        beta, residual = self.beta, self.residual
        newcomers = min(max(n // 40, NEWCOMERS[0]), NEWCOMERS[1])
        rounds_left = MAX_ROUNDS * (2 + n // newcomers)
        pivots_left = MAX_PIVOTS * (n + 100.0)
        rank = n
        single, reached = self._single_error < LOOSE, True
        self._use(np.float32 if single else np.float64)
        with progress(None, "solver rounds", is_brief=n <= WHOLE) as bar:
            while True:
                rise, fall = _rates(beta, residual, bounds, epsilon)
                violation, free = rise.max() - fall.min(), is_free(beta, bounds)
                exact = self.kernel.definite and not rough and free.sum() <= MAX_EXACT
                rounding = 4e-15 * math.sqrt(beta**2 @ self.norms**2) * self._greatest_norm
                tolerance = max(EXACT if exact else loose, rounding)
                gave_up = rounds_left <= 0 or pivots_left <= 0 or rounding > 1
                done = violation <= tolerance or gave_up
                near_end = n <= WHOLE or violation < 10 * loose
                # Early rounds may use single precision. Convergence is always judged in double.
                within_rounding = single and violation < self._single_error * np.linalg.norm(beta)
                must_judge = (done and not rough) or (near_end and exact)
                if single and (must_judge or within_rounding or not reached):
                    single = False
                    self._use(np.float64)
                    support = np.flatnonzero(beta)
                    residual[:] = self.y - self._expansion(support, beta[support])
                    continue
                if done:
                    break
                rows = _working_set(rise, fall, free, newcomers=newcomers, seed=rounds_left)
                block = Block(
                    self._kernel_matrix(rows),
                    beta=beta[rows],
                    residual=residual[rows],
                    bounds=bounds.take(rows, axis=1),
                    epsilon=epsilon,
                )
                # A loose tolerance is enough while the other rows are far from optimal.
                target = loose / 2 if near_end else violation * PROGRESS
                reached, rank = block.optimise_pairs(target, self._rank_bound), n
                finish = not reached or (near_end and not rough and block.free <= MAX_EXACT)
                if finish and self.kernel.definite and not single:
                    spent, rank = block.pivot(
                        max(EXACT, rounding) / 2, pivots_left, self._factor_space
                    )
                    pivots_left -= spent
                self._accept(rows, block.beta)
                rounds_left -= 1
                bar.update()
        return _End(
            intercept=(rise.max() + fall.min()) / 2,
            rank=rank if exact else n,
            violation=float(max(violation, rounding)),
            converged=bool(violation <= tolerance <= loose),
        )

    def _solution(self, costs: Floats, bounds: Floats, end: _End) -> Solution:
        """`costs` are those of the rows as given."""
        # With tied data a coefficient can end within rounding of its bound, and is not free.
        sizes = np.abs(self.beta)
        room = np.minimum(sizes, np.abs(bounds).max(axis=0) - sizes)
        free = room * (1 + self.norms) > 1e-12 * np.max(sizes * (1 + self.norms))
        totals = self._merge(costs)[self.merged]
        return Solution(
            beta=self.beta[self.merged] * costs / np.where(totals > 0, totals, 1),
            intercept=float(self.centre + self.scale * end.intercept),
            fitted=self._fitted(end.intercept),
            free_rows=self._first[free],
            # More rows than the kernel has dimensions can lie on the tube's edge if y is tied.
            free=min(int(free.sum()), end.rank),
            violation=end.violation,
            converged=end.converged,
        )

    def _fitted(self, intercept: float) -> Floats:
        return self.centre + self.scale * (self.y - self.residual + intercept)[self.merged]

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


def _rates(beta: Floats, residual: Floats, bounds: Floats, epsilon: float) -> tuple[Floats, Floats]:
    """What raising each βᵢ would gain, and what lowering it would cost."""
    rise = np.where(beta < bounds[1], residual + np.where(beta < 0, epsilon, -epsilon), -np.inf)
    fall = np.where(beta > bounds[0], residual - np.where(beta > 0, epsilon, -epsilon), np.inf)
    return rise, fall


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
