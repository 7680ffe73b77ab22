"""Penalised least squares from cross-products, with a diagonal penalty."""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dlauum, dpotrf, dpotrs, dtrtri

from nlreg.numerics.dense import mirror
from nlreg.numerics.levels.coupling import Coupling
from nlreg.numerics.levels.elimination import Elimination
from nlreg.numerics.levels.inverse import level_inverse
from nlreg.records import Floats, record

# A search's Hessian may be rough in a part that is less than this share of the information.
_SLIGHT = 0.05
_NO_LEVELS = level_inverse(np.zeros(0), None)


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

    def eliminate(self, penalty: Floats) -> Elimination:
        """`penalty` is that of the levels alone."""
        levels = level_inverse(self.diagonal + penalty, self.coupling)
        return Elimination(levels, self.gram[self.dense :])

    def without_levels(self, eliminated: Elimination) -> "CrossProducts":
        """Those of the other coefficients, if the levels are always at their best."""
        p, own = self.dense, self.score[self.dense :]
        return CrossProducts(
            gram=self.gram[:p] - eliminated.absorbed,
            diagonal=np.zeros(0),
            score=self.score[:p] - eliminated.passed_on(own),
            squares=self.squares - float(np.square(eliminated.levels.half(own[:, None])).sum()),
            constraints=None if self.constraints is None else self.constraints[:p],
        )


class Factorisation:
    """V = (X'WX + diag(penalty))⁻¹, and β = V·X'Wz.

    The levels of random effects are eliminated first, so that the cost is linear in their number.
    V is then root·root' plus, among those, `levels`: the inverse of their own block.
    Raises LinAlgError if the matrix is not positive definite.
    """

    def __init__(
        self, products: CrossProducts, penalty: Floats, eliminated: Elimination | None = None
    ) -> None:
        p = self.dense = products.dense
        matrix = products.gram[:p].copy()
        matrix.ravel()[:: p + 1] += penalty[:p]
        self._of_levels, self._eliminated, self.logdet = penalty[p:], None, 0.0
        if len(self._of_levels):
            self._eliminated = eliminated or products.eliminate(self._of_levels)
            self.logdet = self._eliminated.levels.logdet
            matrix -= self._eliminated.absorbed
        self.levels = self._eliminated.levels if self._eliminated else _NO_LEVELS
        self._triangle, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("the penalised cross-products are singular")
        self.logdet += 2 * np.log(self._triangle.diagonal()).sum()
        self._constraints = products.constraints
        if self._constraints is not None:
            self._directions, self._lengths = np.linalg.qr(
                self._unconstrained_head.T @ self._constraints[:p]
            )
            self.logdet += 2 * np.log(np.abs(self._lengths.diagonal())).sum()
        if p and not self.levels.size and self._constraints is None:
            self.beta = dpotrs(self._triangle, products.score, True)[0]
        else:
            self.beta = self.times(products.score)

    @cached_property
    def _unconstrained_head(self) -> Floats:
        return (dtrtri(self._triangle, lower=True)[0] if self.dense else self._triangle).T

    @cached_property
    def _head(self) -> Floats:
        """The rows of the root that are not those of levels."""
        head = self._unconstrained_head
        if self._constraints is None:
            return head
        return head - head @ self._directions @ self._directions.T

    def _with_levels(self, head: Floats) -> Floats:
        return head if self._eliminated is None else self._eliminated.extended(head)

    @cached_property
    def root(self) -> Floats:
        return self._with_levels(self._head)

    @cached_property
    def extra(self) -> Floats:
        """What `levels` adds to the diagonal of V."""
        return np.concatenate([np.zeros(self.dense), self.levels.diagonal])

    def times(self, vectors: Floats) -> Floats:
        """V times a vector, or times each row of a matrix."""
        if self._eliminated is None:
            return vectors @ self._head @ self._head.T
        rows = np.atleast_2d(vectors)
        own = rows[:, self.dense :]
        left = rows[:, : self.dense] - self._eliminated.passed_on(own)
        product = self._with_levels(self._head @ (left @ self._head).T)
        product[self.dense :] += self.levels.times(own.T)
        return product.T.reshape(vectors.shape)

    @cached_property
    def diagonal(self) -> Floats:
        return np.vecdot(self.root, self.root) + self.extra

    def columns(self, at: slice) -> Floats:
        """Some columns of V, which are not those of eliminated levels."""
        return self._with_levels(self.among_dense[:, at])

    @property
    def column_blocks(self) -> list[slice]:
        """All such columns, in blocks that take little memory however many the levels are."""
        assert self._eliminated is not None
        return self._eliminated.column_blocks

    @cached_property
    def among_dense(self) -> Floats:
        """V without the rows and columns of eliminated levels."""
        if self._constraints is not None or not self.dense:  # the root is then no triangle
            return self._head @ self._head.T
        block = np.ascontiguousarray(dlauum(self._head.T, lower=True)[0])
        mirror(block)
        return block

    @cached_property
    def _unconstrained_df(self) -> Floats | float:
        """1 for each coefficient, less its share of any constraint."""
        if self._constraints is None:
            return 1.0
        duals = np.linalg.solve(self._lengths.T, self._constraints.T).T
        return 1 - np.vecdot(self._with_levels(self._unconstrained_head @ self._directions), duals)

    def edf(self, penalty: Floats) -> Floats:
        """The diagonal of F = V·X'WX."""
        return self._unconstrained_df - penalty * self.diagonal

    def ref_df(self, penalty: Floats) -> Floats:
        """The diagonal of 2F − F²."""
        return self._unconstrained_df - penalty * self.squared_times(penalty[None])[0]

    def squared_times(self, vectors: Floats) -> Floats:
        """Each row of `vectors`, which are parts of the penalty, times V's squared elements."""
        p = self.dense
        out = vectors[:, :p] @ self.among_dense**2
        if self._eliminated is None:
            return out
        head = self._head
        # Among the levels, V is D⁻¹ + TT'; between them and the others it is −T·head'.
        squares = self._eliminated.squares(head, vectors[:, p:])
        of_levels = np.empty((len(vectors), self.levels.size))
        for row, vector, square in zip(of_levels, vectors, squares, strict=True):
            row[:] = self._eliminated.row_forms(head, head.T * vector[:p] @ head + square)
            if (own := vector[p:]).any():
                row += 2 * self._eliminated.solved_forms(head, own) + self.levels.squared_times(own)
        return np.hstack([out + np.vecdot(head @ squares, head), of_levels])

    def traces(self, vectors: Floats, roughly: bool = False) -> tuple[Floats, Floats]:
        """tr(VA) and tr(VAVB), where A and B are diagonal and are each row of `vectors`.

        With `roughly`, what is costly in the second may be estimated. That will guide a search.
        """
        dense, own = vectors[:, : self.dense], vectors[:, self.dense :]
        first = dense @ self.among_dense.diagonal()
        second = dense @ self.among_dense**2 @ dense.T
        if self._eliminated is None or not len(at := np.flatnonzero(own.any(axis=1))):
            return first, second
        own, of_levels = own[at], self.levels.squared_times
        if roughly and self.levels.is_costly:
            of_levels = self.levels.estimated_squared_times
        # Among the levels, V is D⁻¹ + TT'. These are the parts of the traces from each.
        alone = np.array(list(self._eliminated.spread(of_levels, own))) @ own.T
        squares = self._eliminated.squares(self._head, own)
        sizes, shared = np.einsum("kii->k", squares), np.einsum("kij,lij->kl", squares, squares)
        if roughly and self._is_slight(sizes, own, alone):
            mixed = np.diag(sizes) - shared  # as it is where the groups are balanced
        else:
            mixed = self._eliminated.forms(self._head, own)
        first[at] += own @ self.levels.diagonal + sizes
        across = np.vecdot(self._head @ squares, self._head) @ dense.T
        second[at] += across
        second[:, at] += across.T
        second[np.ix_(at, at)] += alone + shared + 2 * mixed
        return first, second

    def _is_slight(self, sizes: Floats, own: Floats, alone: Floats) -> bool:
        """Whether twice these `sizes`, which bound the error of an estimate, are slight beside the
        information on the variances that the levels would hold if all else were known."""
        shares = own / np.maximum(self._of_levels, 1e-300)
        information = (shares - 2 * own * self.levels.diagonal) @ shares.T + alone
        return bool(np.linalg.eigvalsh(_SLIGHT * information - np.diag(2 * sizes)).min() > 0)


class Solutions:
    """Factorisations of one problem. The last is kept, as a search ends where it last looked."""

    def __init__(self, products: CrossProducts) -> None:
        self.products = products
        self._last: tuple[bytes, Factorisation] | None = None
        self._eliminated: tuple[bytes, Elimination] | None = None

    def at(self, penalty: Floats) -> Factorisation:
        key = penalty.tobytes()
        if self._last is None or self._last[0] != key:
            eliminated = self.eliminated(penalty) if len(self.products.diagonal) else None
            self._last = key, Factorisation(self.products, penalty, eliminated)
        return self._last[1]

    def eliminated(self, penalty: Floats) -> Elimination:
        """It depends on the penalty of the levels alone."""
        own = penalty[self.products.dense :]
        if self._eliminated is None or self._eliminated[0] != own.tobytes():
            self._eliminated = self._last = None  # so that two are not held at once
            self._eliminated = own.tobytes(), self.products.eliminate(own)
        return self._eliminated[1]
