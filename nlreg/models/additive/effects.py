"""Which terms make up the effect of a variable, and their centred columns."""

from collections.abc import Sequence

import numpy as np

from nlreg.data.table import Table
from nlreg.inference.covariance import Gradient
from nlreg.models.additive.averages import average_columns
from nlreg.models.additive.linear_predictor import Addend, LinearPredictor
from nlreg.records import Floats


def _is_pure(term: Addend) -> bool:
    return term.call is not None and term.call.function == "ti"


def variable_groups(terms: Sequence[Addend]) -> list[tuple[str, ...]]:
    """A panel for each variable or pair.

    A pair takes in its main effects, unless it is a ti() or a random effect.
    """
    groups: dict[frozenset[str], tuple[str, ...]] = {}
    covered: set[str] = set()
    for term in sorted(terms, key=lambda term: (term.is_random, term.call is None)):
        if len(term.variables) > 3:  # such as a principal component
            groups |= {frozenset([name]): (name,) for name in term.variables}
        elif term.variables:
            groups.setdefault(frozenset(term.variables[:2]), term.variables[:2])
            if len(term.variables) == 2 and not (_is_pure(term) or term.is_random):
                covered.update(term.variables)
    return [group for group in groups.values() if len(group) == 2 or group[0] not in covered]


def terms_of_effect(predictor: LinearPredictor, names: Sequence[str]) -> list[Addend]:
    """The terms whose sum is the effect of these variables.

    A random effect that varies by some other variable too, such as a slope for each group, is left
    at its mean of zero if there is any other term.
    """
    touched = {term for name in names for term in predictor.terms_of.get(name, ())}
    terms = sorted(touched, key=lambda term: term.span.start)
    terms = [t for t in terms if not t.is_random or set(t.variables) <= set(names)] or terms
    pure = [term for term in terms if _is_pure(term) and set(term.variables) == set(names)]
    within = [term for term in terms if set(term.variables) <= set(names)]
    if pure and len(names) == 2:
        return pure
    return within if within and any(map(_is_pure, terms)) else terms


def centred_columns(
    predictor: LinearPredictor,
    terms: Sequence[Addend],
    means: Floats,
    rows: Table,
    weights: Floats,
    grid: Table,
    most: int,
) -> Gradient:
    """The columns of these terms along the grid, less their `means`.

    Any other variable that a term holds is averaged over the `rows`.
    """
    shared = np.zeros_like(means)
    for term in terms:
        shared[term.span] = -means[term.span]
    return Gradient(average_columns(predictor, terms, rows, weights, grid, most=most), shared)
