"""Penalised least squares from cross-products, with a diagonal penalty."""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dlauum, dpotrf, dpotrs, dtrtri

from nlreg.numerics.dense import mirror
from nlreg.numerics.levels.coupling import Coupling
from nlreg.numerics.levels.inverse import level_inverse
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats, record

# The levels' rows of the root are solved for a few columns at a time, which stay in the cache.
_CELLS_AT_ONCE, _FEWEST_COLUMNS = 2**20, 8


@record("cross_products")
class CrossProducts:
    """X'WX, X'Wz (`score`) and z'Wz (`squares`).

    The last columns of X may be the levels of random effects. Their own block is then the
    `diagonal` with any `coupling`, and `gram` has a row for every column but no column for these.

    If there are `constraints` A'β = 0, which only settle what the rows leave open, `gram` has AA'
    added so that it can be factorised. They do not bear on the levels.
    """

    gram: Floats
    diagonal: Floats
    score: Floats
    squares: float
    constraints: Floats | None = None
    coupling: Coupling | None = None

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
        if self.coupling is not None:
            product[self.dense :] += self.coupling.times(tail)
        return product

    def whole_gram(self) -> Floats:
        """`gram` with the columns of the levels."""
        own = np.diag(self.diagonal)
        if self.coupling is not None:
            own += (self.coupling.lower + self.coupling.lower.T).toarray()
        return np.hstack([self.gram, np.vstack([self.gram[self.dense :].T, own])])

    def column_squares(self) -> Floats:
        return np.concatenate([self.gram.diagonal(), self.diagonal])


class Factorisation:
    """V = (X'WX + diag(penalty))⁻¹, and β = V·X'Wz.

    The levels of random effects are eliminated first, so that the cost is linear in their number.
    V is then root·root' plus, among those, `levels`: the inverse of their own block.
    Raises LinAlgError if the matrix is not positive definite.
    """

    def __init__(self, products: CrossProducts, penalty: Floats) -> None:
        p = self.dense = products.dense
        matrix, border = products.gram[:p].copy(), products.gram[p:]
        matrix.ravel()[:: p + 1] += penalty[:p]
        self.levels = level_inverse(products.diagonal + penalty[p:], products.coupling)
        self.logdet, self._eliminated = 0.0, None
        if self.levels.size:
            self.logdet, self._eliminated = self.levels.logdet, self.levels.times(border)
            matrix -= border.T @ self._eliminated
        self._triangle, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the penalised cross-products are singular")
        self.logdet += 2 * np.log(self._triangle.diagonal()).sum()
        self._constraints = products.constraints
        if self._constraints is not None:
            self._directions, self._lengths = np.linalg.qr(
                self._unconstrained_root.T @ self._constraints
            )
            self.logdet += 2 * np.log(np.abs(self._lengths.diagonal())).sum()
        if p and not self.levels.size and self._constraints is None:
            self.beta = dpotrs(self._triangle, products.score, True)[0]
        else:
            self.beta = self.times(products.score)

    @cached_property
    def root(self) -> Floats:
        root = self._unconstrained_root
        if self._constraints is None:
            return root
        return root - root @ self._directions @ self._directions.T

    @cached_property
    def _unconstrained_root(self) -> Floats:
        head = (dtrtri(self._triangle, lower=True)[0] if self.dense else self._triangle).T
        return head if self._eliminated is None else _stacked(head, self._eliminated, -head)

    @cached_property
    def extra(self) -> Floats:
        """What `levels` adds to the diagonal of V."""
        return np.concatenate([np.zeros(self.dense), self.levels.diagonal])

    def times(self, vectors: Floats) -> Floats:
        """V times a vector, or times each row of a matrix."""
        product = vectors @ self.root @ self.root.T
        if self.levels.size:
            own = np.atleast_2d(vectors)[:, self.dense :]
            np.atleast_2d(product)[:, self.dense :] += self.levels.times(own.T).T
        return product

    @cached_property
    def diagonal(self) -> Floats:
        return np.vecdot(self.root, self.root) + self.extra

    @cached_property
    def columns(self) -> Floats:
        """The columns of V, less those of the eliminated levels."""
        top, tail = self.root[: self.dense], self.root[self.dense :]
        if self._constraints is not None or not self.dense:  # the root is then no triangle
            return self.root @ top.T
        head = np.ascontiguousarray(dlauum(top.T, lower=True)[0])
        mirror(head)
        return _stacked(head, tail, top.T) if len(tail) else head

    @cached_property
    def _unconstrained_df(self) -> Floats | float:
        """1 for each coefficient, less its share of any constraint."""
        if self._constraints is None:
            return 1.0
        duals = np.linalg.solve(self._lengths.T, self._constraints.T).T
        return 1 - np.vecdot(self._unconstrained_root @ self._directions, duals)

    def edf(self, penalty: Floats) -> Floats:
        """The diagonal of F = V·X'WX."""
        return self._unconstrained_df - penalty * self.diagonal

    def ref_df(self, penalty: Floats) -> Floats:
        """The diagonal of 2F − F²."""
        return self._unconstrained_df - penalty * self.squared_times(penalty[None])[0]

    def squared_times(self, vectors: Floats) -> Floats:
        """Each row of `vectors`, which are parts of the penalty, times V's squared elements."""
        p, out, tail = self.dense, self._squared_times_dense(vectors), self.root[self.dense :]
        for row, vector in zip(out, vectors[:, p:], strict=True):
            if vector.any():
                scaled = tail * vector[:, None]
                shared = tail @ (tail.T @ scaled) + 2 * self.levels.times(scaled)
                row[p:] += np.einsum("ij,ij->i", shared, tail) + self.levels.squared_times(vector)
        return out

    def squared_forms(self, vectors: Floats, roughly: bool = False) -> Floats:
        """`squared_times(vectors) @ vectors.T`, which takes half the solves.

        With `roughly`, the levels' share is estimated if it is costly. That will guide a search.
        """
        forms, tail = self._squared_times_dense(vectors) @ vectors.T, self.root[self.dense :]
        at = np.flatnonzero(vectors[:, self.dense :].any(axis=1))
        if not len(at):
            return forms
        own, of_levels = vectors[at, self.dense :], self.levels.squared_times
        if roughly and self.levels.is_costly:
            of_levels = self.levels.estimated_squared_times

        def dense_share(vector: Floats) -> Floats:
            used = np.flatnonzero(vector)
            rows = tail.take(used, axis=0)
            rows *= np.sqrt(vector[used, None])
            return (rows.T @ rows).ravel()

        def mixed_share(some: slice) -> Floats:
            return self.levels.scaled_forms(tail[:, some], own)

        spread = map_threads if tail.size > _CELLS_AT_ONCE else map
        squares = np.array(list(spread(dense_share, own)))
        among_levels = np.array(list(spread(of_levels, own))) @ own.T + squares @ squares.T
        width = max(_CELLS_AT_ONCE // len(tail), _FEWEST_COLUMNS)
        among_levels += 2 * sum(spread(mixed_share, blocks(tail.shape[1], width)))
        forms[np.ix_(at, at)] += among_levels
        return forms

    def _squared_times_dense(self, vectors: Floats) -> Floats:
        """The share of `squared_times` from V's elements that are not between two levels."""
        p, squared = self.dense, self.columns**2
        if p == len(squared):
            return vectors @ squared
        return np.hstack([vectors @ squared, vectors[:, :p] @ squared[p:].T])


def _stacked(head: Floats, left: Floats, right: Floats) -> Floats:
    """`head` above left·right, without a copy of that long product."""
    out = np.empty((len(head) + len(left), head.shape[1]))
    out[: len(head)] = head
    np.matmul(left, right, out=out[len(head) :])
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
