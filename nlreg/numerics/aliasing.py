"""Which columns add nothing to those before them. As in R, it is the later column that goes."""

import numpy as np
from scipy.linalg.lapack import dpotrf

from nlreg.records import Bools, Floats

# Cross-products hold about 15 digits, so a smaller unexplained share is rounding error.
ALIASED = 1e-11
# Data often come in single precision or with seven digits, so a column of them is aliased if the
# others leave this share of its length, as in R; but never if they leave this share of its spread.
_STORED, _OF_SPREAD = 1e-7, 1e-4


def unexplained_shares(gram: Floats) -> Floats:
    """For each column, the share of its squares that the unaliased columns before it leave."""
    squares = gram.diagonal()
    root, failed = dpotrf(gram, lower=True)
    if not failed and (shares := root.diagonal() ** 2 / squares).min(initial=1) > ALIASED:
        return shares
    shares, root, rank = np.zeros(len(gram)), np.zeros_like(gram), 0
    for j in np.flatnonzero(squares > 0):
        column = gram[j:, j] - root[j:, :rank] @ root[j, :rank]
        shares[j] = column[0] / squares[j]
        if shares[j] > ALIASED:
            root[j:, rank] = column / np.sqrt(column[0])
            rank += 1
    return shares


def independent_columns(triangle: Floats, norms: Floats, stored: Bools) -> Bools:
    """The same question of a QR factor, which holds twice the digits of the cross-products.

    `norms` are the lengths of the columns before any centring, which set their rounding error.
    `stored` marks the columns that are data as given, not computed from them as powers are.
    """
    rounding = np.minimum(_STORED * norms, _OF_SPREAD * np.linalg.norm(triangle, axis=0))
    least = np.maximum(ALIASED * norms, np.where(stored, rounding, 0))
    if len(triangle) == len(norms) and (np.abs(np.diag(triangle)) > least).all():
        return np.ones(len(norms), bool)
    kept, basis, rank = np.zeros(len(norms), bool), np.zeros((len(triangle),) * 2), 0
    for j, column in enumerate(triangle.T):
        for _ in range(2):  # Gram-Schmidt needs a second sweep to stay orthogonal
            column = column - (basis[:rank] @ column) @ basis[:rank]
        length = np.linalg.norm(column)
        if length > least[j] and rank < len(basis):
            kept[j], basis[rank] = True, column / length
            rank += 1
    return kept
