"""Penalised least squares from cross-products, with a diagonal penalty."""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dlauum, dpotrf, dtrtri

from nlreg.records import Floats, record


@record("cross_products")
class CrossProducts:
    """X'WX, X'Wz (`score`) and z'Wz (`squares`).

    The last columns of X may be the levels of a random effect. Their own block is then the
    `diagonal`, and `gram` has a row for every column but no column for these.
    """

    gram: Floats
    diagonal: Floats
    score: Floats
    squares: float

    @property
    def dense(self) -> int:
        return self.gram.shape[1]

    def times(self, beta: Floats) -> Floats:
        """X'WXβ."""
        head, tail = beta[: self.dense], beta[self.dense :]
        product = self.gram @ head
        if len(tail):
            product[: self.dense] += tail @ self.gram[self.dense :]
            product[self.dense :] += self.diagonal * tail
        return product

    def column_squares(self) -> Floats:
        return np.concatenate([np.diag(self.gram), self.diagonal])


class Factorisation:
    """V = (X'WX + diag(penalty))⁻¹, held as root·root' + diag(extra), and β = V·X'Wz.

    A random effect's levels are eliminated first, so that the cost is linear in their number.
    Raises LinAlgError if the matrix is not positive definite.
    """

    def __init__(self, products: CrossProducts, penalty: Floats) -> None:
        p = self.dense = products.dense
        matrix, border = products.gram[:p] + np.diag(penalty[:p]), products.gram[p:]
        pivots = products.diagonal + penalty[p:]
        eliminated = border / pivots[:, None]
        if len(pivots):
            matrix -= border.T @ eliminated
        triangle, failed = dpotrf(matrix.T, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the penalised cross-products are singular")
        self.logdet = 2 * np.log(np.diag(triangle)).sum() + np.log(pivots).sum()
        self._head = dtrtri(triangle, overwrite_c=True)[0] if p else triangle
        self.root = np.vstack([self._head, -eliminated @ self._head]) if len(pivots) else self._head
        self.extra = np.concatenate([np.zeros(p), 1 / pivots])
        self.beta = self.times(products.score)

    def times(self, vectors: Floats) -> Floats:
        """V times a vector, or times each row of a matrix."""
        return vectors @ self.root @ self.root.T + vectors * self.extra

    @cached_property
    def diagonal(self) -> Floats:
        return np.einsum("ij,ij->i", self.root, self.root) + self.extra

    @cached_property
    def columns(self) -> Floats:
        """The columns of V, less those of the eliminated levels."""
        upper = dlauum(self._head)[0]
        head = upper + upper.T
        head.flat[:: self.dense + 1] /= 2
        tail = self.root[self.dense :]
        return np.vstack([head, tail @ self._head.T]) if len(tail) else head

    def squared_times(self, vectors: Floats) -> Floats:
        """Each row of `vectors` times the matrix of V's squared elements."""
        p, squared = self.dense, self.columns**2
        if p == len(squared):
            return vectors @ squared
        out = np.hstack([vectors @ squared, vectors[:, :p] @ squared[p:].T])
        tail, extra = self.root[p:], self.extra[p:]
        for row, vector in zip(out, vectors[:, p:], strict=True):
            if vector.any():
                low_rank = np.einsum("ij,ij->i", tail @ ((tail.T * vector) @ tail), tail)
                row[p:] += low_rank + vector * extra * (2 * self.diagonal[p:] - extra)
        return out
