"""Linear algebra for inner loops, where numpy's wrappers would take longer than the work."""

import numpy as np
from scipy.linalg.lapack import dgeqrf, dgesv, dorgqr, dsygv

from nlreg.numerics.threads import blocks
from nlreg.records import Floats


def solve(matrix: Floats, right: Floats) -> Floats:
    """matrix⁻¹·right. Raises LinAlgError if the matrix is singular."""
    if not len(matrix):
        return right.copy()
    *_, solution, failed = dgesv(matrix, right)
    if failed:
        raise np.linalg.LinAlgError("the matrix is singular")
    return solution


def orthonormal(columns: Floats, count: int) -> Floats:
    """The first `count` columns of Q in Householder's factorisation QR of `columns`."""
    packed, factors, *_ = dgeqrf(columns, lwork=64 * columns.shape[1])
    padded = np.zeros((len(columns), count), order="F")
    padded[:, : len(factors)] = packed[:, : len(factors)]
    return dorgqr(padded, factors, lwork=64 * count, overwrite_a=True)[0]


def relative_eigenvalues(matrix: Floats, definite: Floats) -> Floats:
    """The eigenvalues of definite⁻¹·matrix, both symmetric. Raises LinAlgError if it is not so."""
    values, _, failed = dsygv(matrix, definite, jobz="N", lwork=64 * len(matrix))
    if failed:
        raise np.linalg.LinAlgError("the matrix is not positive definite")
    return values


def mirror(matrix: Floats) -> None:
    """Copy what lies below the diagonal of its leading square to its place above."""
    square = matrix[: matrix.shape[1]]
    for band in blocks(len(square), 256):
        corner = square[band, band]
        np.copyto(corner.T, corner.copy(), where=np.tri(len(corner), k=-1, dtype=bool))
        square[band, band.stop :] = square[band.stop :, band].T


def median(values: Floats) -> float:
    """The median of values that hold no NaN. It reorders them."""
    values.partition(half := len(values) // 2)
    return float(values[half] if len(values) % 2 else (values[:half].max() + values[half]) / 2)
