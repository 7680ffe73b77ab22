"""The QR factorisation of the forward pass's terms, which grows by a column at a time."""

import math

import numpy as np
from scipy.linalg import blas, lapack

from nlreg.models.mars.kernels.search import COLLINEAR, project_out
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats

_BLOCK_ROWS = 2**17
# Columns count as orthogonal if their cosines are this small, which is about what rounding leaves.
_ORTHOGONAL = 1e-14
_NOTHING = np.empty(0)


class Factorisation:
    """The first `size` rows of `columns` are Q, `triangle` is R, and `effects` is Q'y.

    `effects` has a column for each response, and `residuals` a row: those on the terms so far.
    `rss` is the sum of all their squares.
    """

    def __init__(self, responses: Floats, max_terms: int) -> None:
        self.columns = np.zeros((min(max_terms + 1, 64), responses.shape[1]))
        self.triangle = np.zeros((max_terms, max_terms))
        self.effects = np.zeros((max_terms + 1, len(responses)))
        self.residuals = responses
        self.rss = float(np.vdot(responses, responses))
        self.size = 0
        self._blocks = blocks(responses.shape[1], _BLOCK_ROWS)

    def _project(self, column: Floats, amounts: Floats = _NOTHING) -> Floats:
        """Subtract Q·`amounts` from `column`, in place, and return Q' times the result."""
        q = self.columns[: self.size]
        first, *others = map_threads(
            lambda rows: project_out(q, amounts, column, rows.start, rows.stop), self._blocks
        )
        return sum(others, first)

    def add(self, column: Floats, tolerance: float) -> bool:
        """Add `column`, unless the others explain all but `tolerance` of its sum of squares."""
        k = self.size
        if k + 1 == len(self.columns):
            self.columns = np.concatenate([self.columns, np.zeros_like(self.columns)])
        rest = self.columns[k]
        rest[:] = column
        products = self._project(rest)
        correction = self._project(rest, products)
        square = rest @ rest
        if square <= tolerance * (square + products @ products):
            rest[:] = 0.0
            return False
        # Gram-Schmidt twice is orthogonal to rounding error; the knot search relies on that.
        if correction @ correction > _ORTHOGONAL**2 * square:
            self._project(rest, correction)
            products, square = products + correction, rest @ rest
        norm = math.sqrt(square)
        rest /= norm
        self.triangle[:k, k], self.triangle[k, k] = products, norm
        for r, residuals in enumerate(self.residuals):
            self.effects[k, r] = effect = rest @ residuals
            blas.daxpy(rest, residuals, a=-effect)
        self.rss = float(np.vdot(self.residuals, self.residuals))
        self.size += 1
        return True

    def sum_of_t(self, column: Floats) -> float:
        """Σ|t| of the present terms, without the intercept, if `column` were added to them.

        The residual standard deviation is taken as 1.
        """
        k, square = self.size, column @ column
        products = self._project(column)
        rest = square - products @ products
        if rest <= COLLINEAR * square:
            return math.inf
        inverse = lapack.dtrtri(self.triangle[:k, :k])[0][1:]
        shift = inverse @ products / math.sqrt(rest)
        effect = self.residuals @ column / math.sqrt(rest)
        variances = np.einsum("ij,ij->i", inverse, inverse) + shift**2
        coefficients = inverse @ self.effects[:k] - np.outer(shift, effect)
        return float(np.hypot.reduce(abs(coefficients), axis=1) @ variances**-0.5)
