"""The constraint that tells a smooth from the intercept: a mean of zero, or zero at a point."""

import numpy as np

from nlreg.data.columns import Column, Factor
from nlreg.records import Bools, Floats
from nlreg.terms.smooth.diagonal import diagonalised, jointly_diagonalised
from nlreg.terms.smooth.space import Request, Space, as_dense


def constrained(
    request: Request, space: Space, by: Column | None
) -> tuple[Floats | None, Floats, Bools]:
    """The transform and the penalties of the functions that meet the constraint, and which of
    them the test of nonlinearity is about."""
    transform, penalties = space.transform, space.penalties
    nonlinear = np.count_nonzero(penalties, axis=0) > 0
    reaches_constant = penalties[:, 0].any()
    if transform is None or not space.frees_lines:  # there is no line to be tested against
        nonlinear[:] = False
    if space.shrinkage is not None:
        penalties = penalties + space.shrinkage
    if transform is None or not space.has_constant:
        return transform, penalties, nonlinear
    if space.zero_at is not None:
        values = as_dense(space.basis.evaluate(list(np.array(space.zero_at)[:, None])))[0]
    elif space.is_always_centred or _repeats_intercept(by):
        values = request.means(space.basis)
    else:
        return transform, penalties, nonlinear
    values = values @ transform
    constants = values[1:] / values[0]  # how much of the constant each other function gives up
    transform = transform[:, 1:] - np.outer(transform[:, 0], constants)
    if not reaches_constant or len(penalties) > 2:
        return transform, penalties[:, 1:], nonlinear[1:]
    columns, penalties = _diagonal_again(penalties, constants)
    return transform @ columns, np.ascontiguousarray(penalties), nonlinear[1:]


def _repeats_intercept(by: Column | None) -> bool:
    """Whether the term's constant is an intercept, and not a varying coefficient's mean slope."""
    if by is None or isinstance(by, Factor):
        return True
    if by.ndim == 1:
        return False
    return bool(np.ptp(by.sum(axis=1)) <= 1e-10 * np.abs(by).sum(axis=1).max())


def _diagonal_again(penalties: Floats, constants: Floats) -> tuple[Floats, Floats]:
    """Where a penalty reaches the constant, as one of order zero does, the constraint mixes it."""
    kept = np.vstack([-constants, np.eye(len(constants))])
    order = np.argsort(penalties[:, 0])
    roots = [np.sqrt(penalty)[:, None] * kept for penalty in penalties[order]]
    if len(roots) == 1:
        free = np.eye(len(constants))[:, penalties[0, 1:] == 0]
        columns, penalty = diagonalised(null=free, root=roots[0])
        return columns, penalty[None]
    columns, both = jointly_diagonalised(*roots)
    return columns, both[order]
