"""D⁻¹, where D is the penalised cross-products of the levels. It is never formed, as it is dense.

With D = LL', a `half` is L⁻¹x, whose squared length is x'D⁻¹x. Vectors are columns throughout.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf, dpotri

from nlreg.numerics.levels import kernels
from nlreg.numerics.levels.coupling import Coupling
from nlreg.numerics.threads import blocks
from nlreg.records import Floats, Ints

# The relative change in the penalty from which a derivative is found.
_STEP = 1e-5
# The size of a dense part that makes an estimate of that derivative worth having, and its draws.
_COSTLY, _PROBES = 400, 16
_CELLS_AT_ONCE, _CACHED_CELLS = 2**22, 2**14
# Past this many entries in a row, a solve is quicker than a look at each pair of them.
_WIDE = 1000


class LevelInverse:
    """That of a diagonal matrix, as one random effect alone has."""

    is_costly = False  # whether a factorisation takes far longer than a few solves
    # The rows of a half are the levels in this `order`, and `position` maps them back.
    order: Ints | slice = slice(None)
    position: Ints | slice = slice(None)

    def __init__(self, pivots: Floats) -> None:
        self.pivots, self.size = pivots, len(pivots)

    @cached_property
    def logdet(self) -> float:
        """log|D|."""
        return float(np.log(self.pivots).sum())

    @cached_property
    def diagonal(self) -> Floats:
        return 1 / self.pivots

    def forward(self, x: Floats) -> None:
        """Replace x by L⁻¹x. Its rows are in `order`."""
        x /= np.sqrt(self.pivots)[:, None]

    def backward(self, x: Floats) -> None:
        """Replace it by L'⁻¹x."""
        self.forward(x)

    def half(self, vectors: Floats) -> Floats:
        return vectors / np.sqrt(self.pivots)[:, None]

    def times(self, vectors: Floats) -> Floats:
        return vectors / self.pivots[:, None]

    def scaled_forms(self, vectors: Floats, scales: Floats) -> Floats:
        """tr(X'·diag(a)·D⁻¹·diag(b)·X) for the `vectors` X, and each pair of rows of `scales`.

        Both have the levels in `order`.
        """
        return scales * (np.vecdot(vectors, vectors) / self.pivots) @ scales.T

    def from_noise(self, noise: Floats) -> Floats:
        """L'⁻¹ times standard normal draws, which then have the covariance D⁻¹."""
        return self.half(noise)

    def quadratic_forms(self, rows: sparse.csr_array) -> Floats:
        """x'D⁻¹x for each row x."""
        return rows.power(2) @ self.diagonal

    def squared_times(self, penalty: Floats) -> Floats:
        """The diagonal of D⁻¹·diag(penalty)·D⁻¹, for some part of the penalty that D holds."""
        return penalty * self.diagonal**2

    def estimated_squared_times(self, penalty: Floats) -> Floats:
        """The same by a few solves. With O the rest of D⁻¹ than its diagonal, and random signs z,
        the square of O·(√penalty·z) has O's share as its mean (Hutchinson 1989)."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (self.size, _PROBES))
        probes = np.sqrt(penalty)[:, None] * signs
        others = self.times(probes) - self.diagonal[:, None] * probes
        return penalty * self.diagonal**2 + np.square(others).mean(axis=1)


class SparseInverse(LevelInverse):
    """That of a matrix with `coupling`, and with `pivots` on its diagonal.

    Raises LinAlgError if it is not positive definite.
    """

    def __init__(self, pivots: Floats, coupling: Coupling) -> None:
        super().__init__(pivots)
        self.coupling, self._ordering = coupling, (ordering := coupling.ordering)
        self._pattern, self._count = (ordering.starts, ordering.rows), self.size - ordering.dense
        self.is_costly = ordering.dense > _COSTLY
        self.order, self.position = ordering.order, ordering.position
        self._factor = np.zeros(len(ordering.rows) + ordering.dense**2)
        self._factor[ordering.diagonal], self._factor[ordering.entries] = pivots, coupling.values
        square = self._square(self._factor)
        is_definite = kernels.eliminate(*self._pattern, self._factor, square)
        if is_definite and ordering.dense:
            is_definite = not dpotrf(square.T, lower=True, clean=False, overwrite_a=True)[1]
        if not is_definite:
            raise np.linalg.LinAlgError("the penalised cross-products are singular")

    def _square(self, values: Floats) -> Floats:
        dense = self._ordering.dense
        return values[len(self._ordering.rows) :].reshape(dense, dense)

    @cached_property
    def logdet(self) -> float:
        return 2 * float(np.log(self._factor[self._ordering.diagonal]).sum())

    @cached_property
    def _entries(self) -> Floats:
        """Those of D⁻¹ at which L has entries."""
        entries = np.zeros(len(self._factor))
        square = self._square(entries)
        if len(square):
            square[:] = self._square(self._factor)
            dpotri(square.T, lower=True, overwrite_c=True)
        kernels.invert(*self._pattern, self._factor, entries, square)
        return entries

    @cached_property
    def diagonal(self) -> Floats:
        return self._entries[self._ordering.diagonal]

    def times(self, vectors: Floats) -> Floats:
        return self._completed(self.half(vectors))

    def half(self, vectors: Floats) -> Floats:
        x = np.ascontiguousarray(vectors.take(self._ordering.order, axis=0))
        self.forward(x)
        return x

    def scaled_forms(self, vectors: Floats, scales: Floats) -> Floats:
        halves = np.einsum("ki,ij->kij", scales, vectors, order="C")
        for x in halves:
            self.forward(x)
        halves, forms = halves.reshape(len(scales), -1), np.zeros((len(scales),) * 2)
        for some in blocks(halves.shape[1], _CACHED_CELLS):
            forms += np.vecdot(halves[:, None, some], halves[:, some])
        return forms

    def from_noise(self, noise: Floats) -> Floats:
        return self._completed(noise.copy())

    def forward(self, x: Floats) -> None:
        kernels.substitute(*self._pattern, self._factor, x, False)
        self._substitute_dense(x, backward=False)

    def backward(self, x: Floats) -> None:
        self._substitute_dense(x, backward=True)
        kernels.substitute(*self._pattern, self._factor, x, True)

    def _completed(self, x: Floats) -> Floats:
        self.backward(x)
        return x.take(self._ordering.position, axis=0)

    def _substitute_dense(self, x: Floats, backward: bool) -> None:
        if (own := x[self._count :]).size:
            triangle = self._square(self._factor).T
            own[:] = dtrsm(1.0, triangle, own.T, side=1, lower=True, trans_a=not backward).T

    def quadratic_forms(self, rows: sparse.csr_array) -> Floats:
        """The levels that share a training row have their entries of D⁻¹ at hand. Others need a
        solve."""
        columns = self._ordering.position[rows.indices]
        placed = sparse.csr_array((rows.data.copy(), columns, rows.indptr.copy()), rows.shape)
        is_wide = np.diff(rows.indptr) > _WIDE
        placed.data[np.repeat(is_wide, np.diff(rows.indptr))] = 0
        placed.eliminate_zeros()
        placed.sum_duplicates()
        forms, square = np.empty(rows.shape[0]), self._square(self._entries)
        indices = placed.indptr.astype(np.int64), placed.indices.astype(np.int64)
        kernels.quadratic_forms(*self._pattern, self._entries, square, *indices, placed.data, forms)
        unknown = np.flatnonzero(is_wide | (forms < 0))
        for some in blocks(len(unknown), max(_CELLS_AT_ONCE // self.size, 8)):
            halves = self.half(rows[unknown[some]].T.toarray(order="C"))
            forms[unknown[some]] = np.einsum("ij,ij->j", halves, halves)
        return forms

    def squared_times(self, penalty: Floats) -> Floats:
        """It is the rate at which the diagonal of D⁻¹ falls as the penalty grows.

        The difference is taken in the reciprocals, which are linear in the penalty where that
        outweighs the data, and where the sums that use it would magnify any error.
        """
        moved = SparseInverse(self.pivots + _STEP * penalty, self.coupling).diagonal
        return self.diagonal * (self.diagonal / moved - 1) / _STEP


def level_inverse(pivots: Floats, coupling: Coupling | None) -> LevelInverse:
    return LevelInverse(pivots) if coupling is None else SparseInverse(pivots, coupling)
