"""Permutation importance for a sum of terms, of which a variable changes only a few."""

from collections.abc import Sequence

import numpy as np

from nlreg.inference.importance import expected_rise, permuted
from nlreg.models.additive.linear_predictor import Addend, LinearPredictor
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats, Ints

# Exact importance takes every row, up to this many rows times terms.
_EXACT_CELLS = 100_000


def _terms(predictor: LinearPredictor, name: str) -> tuple[list[Addend], bool]:
    """The terms that use a variable, and whether they use no other."""
    terms = predictor.terms_of.get(name, [])
    return terms, all(term.variables == (name,) for term in terms)


def exact_rises(fit: Fitted, predictor: LinearPredictor, names: Sequence[str]) -> dict[str, float]:
    """The rise in squared error over all permutations, for variables with terms of their own."""
    scope = fit.sample.scope
    rows: Ints | slice = slice(None)
    if scope.n > max(_EXACT_CELLS // max(len(predictor.terms), 1), 2000):
        rows = fit.spread_rows(max(fit.probe_size, 2000))
        scope = fit.design.scope(fit.sample.table.take(rows))
    residuals, weights = fit.response.y[rows] - fit.means[rows], fit.response.weights[rows]
    rises = {}
    for name in names:
        terms, alone = _terms(predictor, name)
        if alone:
            rises[name] = expected_rise(predictor.partial(terms, scope), residuals, weights)
    return rises


def permuted_links(
    fit: Fitted, predictor: LinearPredictor, names: Sequence[str], count: int
) -> Floats:
    """Predictions for `count` copies of the probe rows, then with each variable permuted."""
    sample, probes = fit.sample, fit.probe_rows
    scope = sample.scope
    at: Ints | slice = probes
    if len(probes) < sample.n:
        scope, at = fit.design.scope(sample.table.take(probes)), slice(None)
    before = {term: predictor.partial([term], scope)[at] for term in predictor.terms}
    links = np.empty((1 + len(names), count, len(probes)))
    links[:] = sum(before.values(), predictor.intercept + predictor.offset(scope)[at])
    tiled = None
    for link, name in zip(links[1:], names, strict=True):
        terms, alone = _terms(predictor, name)
        if not terms:
            continue
        effect = sum(before[term] for term in terms)
        if alone and not fit.family.is_multivariate:  # so its effect can be permuted in its place
            after = permuted(np.asarray(effect), count)
        else:
            tiled = tiled or sample.table.take(np.tile(probes, count))
            changed = tiled.replace(name, permuted(sample.table.columns[name][probes], count))
            after = predictor.partial(terms, fit.design.scope(changed))
        link += np.asarray(after).reshape(link.shape) - effect
    return links.reshape(len(links), -1)
