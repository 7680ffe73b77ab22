"""The change of basis that makes a penalty diagonal."""

import numpy as np

from nlreg.numerics.dense import orthonormal
from nlreg.records import Floats


def diagonalised(
    *, null: Floats, root: Floats, span: Floats | None = None
) -> tuple[Floats, Floats]:
    """Orthonormal columns in which the penalty root'·root is diagonal, and that diagonal.

    The first columns span `null`, the penalty's null space. With the rest, smoothest first, they
    span `span` too, or every vector if that is None.
    """
    free = null.shape[1]
    if span is None:
        columns = orthonormal(null, len(null)) if free else np.eye(len(null))
    else:
        given = np.hstack([null, span])
        columns = orthonormal(given, min(given.shape))
    columns[:, :free] *= np.copysign(1, (columns[:, :free].T @ null).diagonal())
    penalty, penalised = np.zeros(columns.shape[1]), columns[:, free:]
    if penalised.size:
        # The root's SVD keeps twice the digits that the penalty's eigenvalues would.
        _, values, vectors = np.linalg.svd(root @ penalised, full_matrices=False)
        columns[:, free:] = with_fixed_signs(penalised @ vectors[::-1].T)
        penalty[free:] = np.maximum(values[::-1], 1e-17 * values[0]) ** 2
    return np.ascontiguousarray(columns), penalty


def with_fixed_signs(vectors: Floats) -> Floats:
    """Eigenvectors with signs that are the same on every machine, as LAPACK's are not."""
    return vectors * np.copysign(1, np.cos(np.arange(len(vectors))) @ vectors)


def with_constant_first(null: Floats, root: Floats) -> tuple[Floats, Floats]:
    """As `diagonalised`, for coefficients that are all 1 in the constant function.

    A penalty of order zero has no null space. The constant then still comes first, and the other
    columns are uncorrelated with it in the penalty.
    """
    if null.shape[1]:
        return diagonalised(null=null, root=root)
    constant = np.full(len(null), len(null) ** -0.5)
    others = orthonormal((root.T @ (root @ constant))[:, None], len(null))[:, 1:]
    columns, penalty = diagonalised(null=null, root=root, span=others)
    return np.column_stack([constant, columns]), np.append(np.sum((root @ constant) ** 2), penalty)


def jointly_diagonalised(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """Combinations of columns in which the penalties of both these roots are diagonal, and the two
    diagonals. The second must be positive definite."""
    inverse = np.linalg.inv(np.linalg.qr(second, mode="r"))
    _, values, vectors = np.linalg.svd(first @ inverse)
    values = np.pad(values, (0, len(vectors) - len(values)))[::-1]
    values[values < 1e-13 * values[-1]] = 0
    columns = with_fixed_signs(inverse @ vectors[::-1].T)
    lengths = np.linalg.norm(columns, axis=0)
    return columns / lengths, np.array([values**2, np.ones(len(values))]) / lengths**2
