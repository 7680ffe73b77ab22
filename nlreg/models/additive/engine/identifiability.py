"""Which coefficients the rows can tell apart, and what is done about the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nlreg.models.additive.engine.predictors import Predictors
from nlreg.numerics.aliasing import ALIASED, unexplained_shares
from nlreg.records import Floats, Ints

# A Schur complement keeps fewer digits than the cross-products do.
_DEPENDENT = 1e-9


class IllConditioned(Exception):
    """The parametric columns are too nearly dependent to be solved from cross-products."""


@dataclass(frozen=True)
class Identified:
    """The coefficients that are `kept`; the others are aliased with earlier ones, and are zero.

    Each column a of `constraints` says that a'β = 0. In s(x) + s(x, by=g) the levels' slopes and
    the common one are aliased. To drop the last level's would make every test depend on the order
    of the levels, so they sum to zero instead. A curve may also bring constraints of its own.
    """

    kept: Ints
    constraints: Floats | None = None


def identify(
    gram: Floats, errors: Floats, predictors: Predictors, centres: Sequence[Floats] = ()
) -> Identified:
    """Only unpenalised coefficients can be aliased. `errors` are those of rounding in the diagonal.

    `centres` are what was subtracted from each linear predictor's first raw columns. If they are
    given, this raises IllConditioned when one of those is nearly aliased.
    """
    free = np.flatnonzero(~predictors.penalised)
    block = gram.copy(order="K") if len(free) == len(gram) else gram[np.ix_(free, free)]
    # A function that is summed over matrix columns can cancel in every row, and leave rounding.
    cancelled = block.diagonal() <= errors[free]
    block[cancelled] = block[:, cancelled] = 0
    shares = unexplained_shares(block)
    for centre, layout, span in zip(centres, predictors.layouts, predictors.spans, strict=False):
        dense = span.start + np.flatnonzero(layout.parametric < len(centre))
        rounding = (ALIASED * centre) ** 2 * gram.diagonal()[dense[:1]]
        if ((shares[free.searchsorted(dense)] < 1e-6) | (gram.diagonal()[dense] < rounding)).any():
            raise IllConditioned
    constraints = []
    for group in reversed(_level_columns(predictors)):
        if (shares <= ALIASED).any() and (
            constraint := _sum_to_zero(block, free.searchsorted(group))
        ) is not None:
            block += np.outer(constraint, constraint)
            shares = unexplained_shares(block)
            constraints.append(constraint)
    kept = np.delete(np.arange(predictors.size), free[shares <= ALIASED])
    columns = np.zeros((predictors.size, len(constraints)))
    columns[free] = np.reshape(constraints, (len(constraints), len(free))).T
    for curve, _, at in predictors.curves:
        if curve.constraints is not None:
            own = np.zeros((predictors.size, curve.constraints.shape[1]))
            sizes = np.sqrt(gram.diagonal()[at] @ curve.constraints**2)
            own[at] = curve.constraints * np.where(sizes > 0, sizes, 1)
            columns = np.hstack([columns, own])
    return Identified(kept, columns[kept] if columns.size else None)


def _level_columns(predictors: Predictors) -> list[Ints]:
    """For each unpenalised function of a smooth with a factor `by`, its coefficients."""
    groups = []
    for layout, whole in zip(predictors.layouts, predictors.spans, strict=True):
        for curves in layout.terms:
            starts = whole.start + np.array([layout.spans[i].start for i in curves])
            if len(curves) > 1:
                groups += [starts + j for j in np.flatnonzero(~layout.curves[curves[0]].wiggly)]
    return groups


def _sum_to_zero(gram: Floats, group: Ints) -> Floats | None:
    """The constraint, if the other columns determine the sum of these columns but not each."""
    others = np.delete(np.arange(len(gram)), group)
    others = others[unexplained_shares(gram[np.ix_(others, others)]) > ALIASED]
    cross, own = gram[np.ix_(others, group)], gram[np.ix_(group, group)]
    left = own - cross.T @ np.linalg.solve(gram[np.ix_(others, others)], cross)
    distinct = left.diagonal() > _DEPENDENT * own.diagonal()
    if distinct.sum() < 2 or left.sum() > _DEPENDENT * own.trace():
        return None
    constraint = np.zeros(len(gram))
    constraint[group[distinct]] = np.sqrt(own.diagonal().mean())
    return constraint
