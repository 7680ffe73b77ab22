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

    `residuals` is what Q leaves of the response, and `rss` is their sum of squares.
    """

    def __init__(self, response: Floats, most: int) -> None:
        self.columns = np.zeros((min(most + 1, 64), len(response)))
        self.triangle = np.zeros((most, most))
        self.effects = np.zeros(most)
        self.residuals = response
        self.rss = float(response @ response)
        self.size = 0
        self._blocks = blocks(len(response), _BLOCK_ROWS)

    def _project(self, column: Floats, amounts: Floats = _NOTHING) -> Floats:
        """Take Q·`amounts` from `column`, in place, and return Q' times what is left."""
        known = self.columns[: self.size]
        first, *others = map_threads(
            lambda rows: project_out(known, amounts, column, rows.start, rows.stop), self._blocks
        )
        return sum(others, first)

    def add(self, column: Floats, tolerance: float) -> bool:
        """Add `column`, unless no more than `tolerance` of its square is outside the others."""
        k = self.size
        if k + 1 == len(self.columns):
            self.columns = np.concatenate([self.columns, np.zeros_like(self.columns)])
        rest = self.columns[k]
        rest[:] = column
        products = self._project(rest)
        again = self._project(rest, products)
        square = rest @ rest
        if square <= tolerance * (square + products @ products):
            rest[:] = 0.0
            return False
        # Gram-Schmidt twice is orthogonal to rounding error; the knot search relies on that.
        if again @ again > _ORTHOGONAL**2 * square:
            self._project(rest, again)
            products, square = products + again, rest @ rest
        norm = math.sqrt(square)
        rest /= norm
        self.triangle[:k, k], self.triangle[k, k] = products, norm
        self.effects[k] = effect = rest @ self.residuals
        blas.daxpy(rest, self.residuals, a=-effect)
        self.rss = float(self.residuals @ self.residuals)
        self.size += 1
        return True

    def reliance(self, column: Floats) -> float:
        """Σ|t| over the terms but the intercept, up to a factor, were `column` added to them."""
        k, square = self.size, column @ column
        products = self._project(column)
        rest = square - products @ products
        if rest <= COLLINEAR * square:
            return math.inf
        inverse = lapack.dtrtri(self.triangle[:k, :k])[0][1:]
        shift = inverse @ products / math.sqrt(rest)
        effect = column @ self.residuals / math.sqrt(rest)
        variances = np.einsum("ij,ij->i", inverse, inverse) + shift**2
        return float(abs(inverse @ self.effects[:k] - shift * effect) @ variances**-0.5)
