"""Permutation importance for a sum of terms, of which a variable changes only a few."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nlreg.formula.design.design import Scope
from nlreg.inference.importance import expected_rise, permuted
from nlreg.models.additive.linear_predictor import Addend, Sum
from nlreg.records import Floats, Ints

if TYPE_CHECKING:
    from nlreg.models.additive.model import AdditiveModel

# Exact importance takes every row, up to this many rows times terms.
_EXACT_CELLS = 100_000


def _terms(total: Sum, name: str) -> tuple[list[Addend], bool]:
    """The terms that use a variable, and whether they use no other."""
    terms = [total.terms[i] for i in total.terms_of.get(name, ())]
    return terms, all(term.variables == (name,) for term in terms)


def _probes(model: "AdditiveModel") -> tuple[Scope, Ints | slice]:
    """A scope that holds the probe rows, and where they are in it."""
    sample, rows = model._sample, model._probe_rows
    if len(rows) == sample.n:
        return sample.scope, rows
    return model.design.scope(sample.table.take(rows)), slice(None)


def exact_rises(model: "AdditiveModel", names: Sequence[str]) -> dict[str, float]:
    """The rise in squared error over all permutations, for variables with terms of their own."""
    total, scope, rows = model._sum, model._sample.scope, np.s_[:]
    if scope.n > max(_EXACT_CELLS // max(len(total.terms), 1), 2000):
        rows = model._spread_rows(max(model._probe_size, 2000))  # type: ignore[assignment]
        scope = model.design.scope(model._sample.table.take(rows))
    residuals, weights = (
        model._response.y[rows] - model._fitted[rows],
        model._response.weights[rows],
    )
    rises = {}
    for name in names:
        terms, alone = _terms(total, name)
        if alone:
            effect = total.partial(terms, scope)[0][:, 0] if terms else 0 * residuals
            rises[name] = expected_rise(effect, residuals, weights)
    return rises


def permuted_links(model: "AdditiveModel", names: Sequence[str], count: int) -> Floats:
    """Predictions for `count` copies of the probe rows, then with each variable permuted."""
    total, design, whole, probes = model._sum, model.design, model._sample.table, model._probe_rows
    scope, at = _probes(model)
    before = {term: total.partial([term], scope)[0][at] for term in total.terms}
    zeros, offset = np.zeros((len(probes), total.outputs)), design.offset(scope)
    link = sum(before.values(), zeros + total.coefficients[0] * design.intercept)
    links = np.empty((1 + len(names), count, *link.shape))
    links[:] = link if offset is None else link + offset[at, None]
    tiled = None
    for link, name in zip(links[1:], names, strict=True):
        terms, alone = _terms(total, name)
        effect = sum((before[term] for term in terms), zeros)
        if alone and total.outputs == 1:  # to permute its effect is to permute the variable
            after = permuted(effect[:, 0], count)
        elif terms:
            tiled = tiled or whole.take(np.tile(probes, count))
            changed = tiled.replace(name, permuted(whole.columns[name][probes], count))
            after = total.partial(terms, design.scope(changed))[0]
        else:
            continue
        link += np.asarray(after).reshape(link.shape) - effect
    return links.reshape(len(links), -1, *[total.outputs] * total.has_classes)
