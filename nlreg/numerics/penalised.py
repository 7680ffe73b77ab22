"""Penalised least squares from cross-products, with a diagonal penalty."""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dlauum, dpotrf, dpotrs, dtrtri

from nlreg.numerics.matrix_kernels import mirror
from nlreg.records import Floats, record


@record("cross_products")
class CrossProducts:
    """X'WX, X'Wz (`score`) and z'Wz (`squares`).

    The last columns of X may be the levels of a random effect. Their own block is then the
    `diagonal`, and `gram` has a row for every column but no column for these.

    If there are `constraints` A'β = 0, which only settle what the rows leave open, `gram` has AA'
    added so that it can be factorised.
    """

    gram: Floats
    diagonal: Floats
    score: Floats
    squares: float
    constraints: Floats | None = None

    @property
    def rank(self) -> int:
        """The number of coefficients that are free to vary."""
        return len(self.gram) - (0 if self.constraints is None else self.constraints.shape[1])

    @property
    def dense(self) -> int:
        return self.gram.shape[1]

    @property
    def plain_gram(self) -> Floats:
        """X'WX alone, without the constraints."""
        if self.constraints is None:
            return self.gram
        return self.gram - self.constraints @ self.constraints[: self.dense].T

    def times(self, beta: Floats) -> Floats:
        """X'WXβ."""
        head, tail = beta[: self.dense], beta[self.dense :]
        product = self.gram @ head
        if len(tail):
            product[: self.dense] += tail @ self.gram[self.dense :]
            product[self.dense :] += self.diagonal * tail
        return product

    def column_squares(self) -> Floats:
        return np.concatenate([self.gram.diagonal(), self.diagonal])


class Factorisation:
    """V = (X'WX + diag(penalty))⁻¹, held as root·root' + diag(extra), and β = V·X'Wz.

    A random effect's levels are eliminated first, so that the cost is linear in their number.
    Raises LinAlgError if the matrix is not positive definite.
    """

    def __init__(self, products: CrossProducts, penalty: Floats) -> None:
        p = self.dense = products.dense
        matrix, self.extra, self.logdet = products.gram[:p].copy(), np.zeros(len(penalty)), 0.0
        matrix.ravel()[:: p + 1] += penalty[:p]
        if levels := len(products.diagonal):
            border, pivots = products.gram[p:], products.diagonal + penalty[p:]
            eliminated = border / pivots[:, None]
            matrix -= border.T @ eliminated
            self.extra[p:], self.logdet = 1 / pivots, np.log(pivots).sum()
        triangle, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the penalised cross-products are singular")
        self.logdet += 2 * np.log(triangle.diagonal()).sum()
        self._constraints = products.constraints
        self._triangle, self._eliminated = triangle, eliminated if levels else None
        solved = p and not levels
        self.beta = (
            dpotrs(triangle, products.score, True)[0] if solved else self.times(products.score)
        )

    @cached_property
    def root(self) -> Floats:
        root = self._unconstrained_root
        if self._constraints is None:
            return root
        directions = root.T @ self._constraints  # orthonormal, as nothing else bears on them
        return root - root @ directions @ directions.T

    @cached_property
    def _unconstrained_root(self) -> Floats:
        head = (dtrtri(self._triangle, lower=True)[0] if self.dense else self._triangle).T
        return head if self._eliminated is None else np.vstack([head, -self._eliminated @ head])

    def times(self, vectors: Floats) -> Floats:
        """V times a vector, or times each row of a matrix."""
        return vectors @ self.root @ self.root.T + vectors * self.extra

    @cached_property
    def diagonal(self) -> Floats:
        return np.vecdot(self.root, self.root) + self.extra

    @cached_property
    def columns(self) -> Floats:
        """The columns of V, less those of the eliminated levels."""
        top, tail = self.root[: self.dense], self.root[self.dense :]
        if self._constraints is not None:  # the root is then not triangular
            return self.root @ top.T
        head = np.ascontiguousarray(dlauum(top.T, lower=True)[0])
        mirror(head[None, None])
        return np.vstack([head, tail @ top.T]) if len(tail) else head

    @cached_property
    def _unconstrained_df(self) -> Floats | float:
        """1 for each coefficient, less its share of any constraint."""
        if self._constraints is None:
            return 1.0
        root = self._unconstrained_root
        return 1 - np.vecdot(root @ (root.T @ self._constraints), self._constraints)

    def edf(self, penalty: Floats) -> Floats:
        """The diagonal of F = V·X'WX."""
        return self._unconstrained_df - penalty * self.diagonal

    def ref_df(self, penalty: Floats) -> Floats:
        """The diagonal of 2F − F²."""
        return self._unconstrained_df - penalty * self.squared_times(penalty[None])[0]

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


class Solutions:
    """Factorisations of one problem. The last is kept, as a search ends where it last looked."""

    def __init__(self, products: CrossProducts) -> None:
        self.products = products
        self._last: tuple[bytes, Factorisation] | None = None

    def at(self, penalty: Floats) -> Factorisation:
        key = penalty.tobytes()
        if self._last is None or self._last[0] != key:
            self._last = key, Factorisation(self.products, penalty)
        return self._last[1]
