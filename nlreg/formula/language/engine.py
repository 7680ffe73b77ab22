"""The one module that imports formulaic: its operators on terms, and its contrast matrices.

formulaic sees only opaque factors, named by number, so it never parses or evaluates a user's text.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import TypeAlias

import numpy as np
from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, OrderedSet, Term
from formulaic.transforms.contrasts import HelmertContrasts, PolyContrasts, SumContrasts

from nlreg.records import Floats

Terms: TypeAlias = OrderedSet[Term]

_OPERATORS = {each.symbol: each for each in DefaultOperatorResolver().operators if each.arity == 2}
_CONTRASTS = {"sum": SumContrasts, "helmert": HelmertContrasts, "poly": PolyContrasts}


def main_effects(positions: Iterable[int] = ()) -> Terms:
    """A term for each of these expressions."""
    return OrderedSet(Term([Factor(str(position))]) for position in positions)


def positions(terms: Terms) -> list[tuple[int, ...]]:
    """The expressions that each term multiplies, in increasing order."""
    return [tuple(sorted(int(factor.expr) for factor in term.factors)) for term in terms]


def union(sets: Iterable[Terms]) -> Terms:
    """a + b + ..., at once, where pair by pair would take quadratic time."""
    return OrderedSet(chain.from_iterable(sets))


def combine(left: Terms, sign: str, right: Terms) -> Terms:
    """left `sign` right, for + - * / : and %in%."""
    if sign == "%in%":  # formulaic's `in` keeps the right side's own terms; R's does not
        whole = Term(factor for term in right for factor in term.factors)
        sign, right = ":", OrderedSet([whole])
    return OrderedSet(_OPERATORS[sign].to_terms(left, right))


@lru_cache(maxsize=32)
def contrast_matrix(coding: str, levels: int) -> Floats:
    """A row for each level, for the codings that are not indicators."""
    matrix = _CONTRASTS[coding]().get_coding_matrix(range(levels)).to_numpy(np.float64)
    if coding == "poly":
        # Past 40 levels or so, the recurrence loses orthogonality and then rank; this restores it.
        q, r = np.linalg.qr(np.column_stack([np.ones(levels), matrix]))
        matrix = (q * np.where(np.diag(r) < 0, -1, 1))[:, 1:]
        matrix[np.abs(matrix) < 1e-15] = 0
    return np.ascontiguousarray(matrix)
