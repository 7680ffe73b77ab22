"""How far the limits of predictions lie from them, where smooths have known shapes."""

from functools import partial

import numpy as np

from nlreg.formula.language.evaluate import Scope
from nlreg.inference.wald import Reach, Times
from nlreg.models.base.fitted import Fitted
from nlreg.models.base.predictive import Predictive
from nlreg.numerics.threads import blocks
from nlreg.records import Floats

_CELLS_AT_ONCE = 2_000_000


def reach_of_rows(
    fit: Fitted,
    source: Predictive,
    scope: Scope,
    errors: Floats,
    times: float,
    by_links: Floats | None = None,
    by_parameters: Floats | None = None,
) -> Times:
    """For each row's linear predictors. For functions of those and of the family's parameters, give
    their derivatives: rows × functions × predictors, and rows × functions × parameters."""
    if (restriction := fit.restriction) is None:
        return times

    def changes(rows: slice, matrix: Floats) -> Floats:
        moves = source.link_changes(scope.take(rows), matrix).transpose(0, 2, 1)
        if by_links is not None:
            moves = by_links[rows] @ moves
        if by_parameters is not None:
            moves += by_parameters[rows] @ matrix[len(fit.coefficients.values) :]
        return moves.reshape(-1, matrix.shape[1])

    parts = [
        restriction.reach(partial(changes, rows), errors[rows].ravel(), times)
        for rows in blocks(scope.n, _CELLS_AT_ONCE // restriction.size + 1)
    ]
    return Reach(*np.hstack(parts).reshape(2, *errors.shape)) if parts else times


def reach_of_term(
    fit: Fitted, source: Predictive, scope: Scope, span: slice, errors: Floats, times: float
) -> Times:
    """For the term whose coefficients are `span`, less its training mean."""
    if (restriction := fit.restriction) is None:
        return times
    shared = np.zeros(len(fit.column_means))
    shared[span] = -fit.column_means[span]

    def changes(rows: slice, matrix: Floats) -> Floats:
        own = np.zeros_like(matrix)
        own[span] = matrix[span]
        return source.link_changes(scope.take(rows), own).sum(axis=2)

    parts = [
        restriction.reach(partial(changes, rows), errors[rows], times, shared)
        for rows in blocks(scope.n, _CELLS_AT_ONCE // restriction.size + 1)
    ]
    return Reach(*np.hstack(parts)) if parts else times
