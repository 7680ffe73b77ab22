"""The dual over one working set, whose kernel matrix is at hand."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpstrf

from nlreg.models.svm.kernels import smo
from nlreg.records import Bools, Floats, Ints

PIVOT_BATCH = 32  # active-set steps between returns to Python


def is_free(beta: Floats, bounds: Floats) -> Bools:
    """The support vectors that are strictly between their bounds."""
    return (beta != 0) & (bounds[0] < beta) & (beta < bounds[1])


@dataclass(frozen=True)
class Block:
    """The dual over a working set, with the other coefficients fixed.

    Its methods update `beta` and `residual` in place.
    """

    matrix: Floats
    beta: Floats
    residual: Floats
    bounds: Floats
    epsilon: float

    @property
    def free(self) -> int:
        return int(is_free(self.beta, self.bounds).sum())

    def optimise_pairs(self, tolerance: float, rank: int) -> bool:
        """Pairwise steps, until they have cost about what the active-set method would."""
        sweeps, moved = 0, np.empty(smo.MOST_MOVED + 2, np.int64)
        while not smo.optimise_pairs(
            gram=self.matrix,
            beta=self.beta,
            residual=self.residual,
            bounds=self.bounds,
            epsilon=self.epsilon,
            tolerance=tolerance,
            steps=10 * len(self.beta),
            scratch=np.zeros((5, len(self.beta) + len(moved))),
            moved=moved,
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
        rows, factor = self._factorise(
            np.flatnonzero(is_free(self.beta, self.bounds)), constant, space
        )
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
                bounds=self.bounds,
                epsilon=self.epsilon,
                tolerance=tolerance,
                steps=PIVOT_BATCH,
                constant=constant,
                factor=factor,
                basis=basis,
                side=side,
                size=size,
                scratch=np.ones((4, n)),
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
