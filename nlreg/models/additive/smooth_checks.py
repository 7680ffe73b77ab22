"""The checks of a GAM's smooths: basis size, correlation along their variables, and concurvity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nlreg.data.columns import Factor
from nlreg.formula.design.regions import maps_in
from nlreg.inference import checks
from nlreg.inference.checks import LEVEL, Check
from nlreg.inference.residual_pattern import is_missed_curve
from nlreg.models.additive.linear_predictor import Addend, LinearPredictor
from nlreg.models.additive.shaped_fit import ShapedFit
from nlreg.models.additive.solution import Solution
from nlreg.models.additive.tests import PenalisedFit
from nlreg.models.base.checks import ROWS
from nlreg.models.base.fitted import Fitted
from nlreg.records import Floats, Ints

# The least departures that fail: chi-squared over its df, a correlation, and a share reproduced.
_MISFIT, _CORRELATED, _CONCURVE = 1.5, 0.1, 0.9
# The share of a basis's functions at which the penalty has no say.
_FULL = 0.9
# Smooths times rows that the checks of a summary may cost.
_BUDGET = 8 * ROWS


@dataclass(frozen=True)
class _Rows:
    """Some training rows as one smooth sees them: its inputs, their scores and their variances."""

    inputs: list[Floats]
    levels: Ints
    scores: Floats
    variances: Floats


def smooth_checks(
    fit: Fitted, predictor: LinearPredictor, solution: Solution, penalised: PenalisedFit
) -> list[Check]:
    """What the search for the size of a basis found stands, as it saw all the rows."""
    smooths = [term for term in predictor.terms if term.smooth and not term.is_random]
    terms = [term for term in smooths if term.smooth and not term.smooth.basis.level_names]
    found = {(each.name, each.term): each for each in solution.checks}
    results: list[Check] = []
    curves = [term for term in terms if _orders_rows(term)]
    if not fit.family.is_multivariate and curves:
        rows = fit.spread_rows(max(min(ROWS, _BUDGET // len(curves)), 1000))
        seen = _seen(fit, curves, rows)
        for term in curves:
            own = _pattern_checks(fit, solution, term, seen[term], len(curves))
            known = [found.pop(key) for key in list(found) if key[1] == term.label]
            if known:  # it tells a missed curve from correlated noise, so the other does not fail
                own = [_overruled(fit, each, known[0]) for each in own] or known
            results += own
    shares = penalised.reproduced_shares(_apart(predictor, terms))
    results += [
        Check("concurvity", "", share, math.nan, share > _CONCURVE, term.label)
        for term, share in shares.items()
    ]
    results += found.values()
    if isinstance(penalised, ShapedFit) and fit.covariance is not None and not fit.is_exact:
        return penalised.with_shape_checks(results, fit.covariance)
    return results


def _orders_rows(term: Addend) -> bool:
    """Whether residuals can be followed along it, as they cannot along a matrix or a map."""
    assert term.call is not None
    return not term.call.is_summed and not any(maps_in(term.call.options))


def _overruled(fit: Fitted, check: Check, known: Check) -> Check:
    if check.name != known.name:
        return replace(check, failed=False)
    size = check.size if math.isnan(known.size) else known.size
    return replace(check, size=size, failed=known.name != "correlation" or not fit.is_clustered)


def _seen(fit: Fitted, terms: Sequence[Addend], rows: Ints) -> dict[Addend, _Rows]:
    response, table = fit.response, fit.sample.table
    if not fit.design.steps:  # which may read any column
        names = {name for term in terms for name in term.variables}
        table = replace(table, columns={name: table.columns[name] for name in names})
    scope = fit.design.scope(table.take(rows))
    scores, information = fit.family.derivatives(
        fit.decorrelated_response[rows], fit.means[rows], response.weights[rows]
    )
    scale = fit.family.selection_dispersion or fit.dispersion
    seen = {}
    for term in terms:
        assert term.call is not None
        by, levels, factor = term.call.by(scope), np.zeros(len(rows), int), np.ones(len(rows))
        if isinstance(by, Factor):
            levels = by.codes.astype(int)
        elif by is not None:
            factor = by
        used = information * factor**2 > 0
        seen[term] = _Rows(
            inputs=[np.asarray(x)[used] for x in term.call.inputs(scope)],
            levels=levels[used],
            scores=(scores * factor)[used],
            variances=(scale * information * factor**2)[used],
        )
    return seen


def _pattern_checks(
    fit: Fitted, solution: Solution, term: Addend, rows: _Rows, count: int
) -> list[Check]:
    """A pattern in the residuals fails one check: that of the basis if it is a smooth curve."""
    assert term.call is not None and term.smooth is not None
    if len(rows.scores) < 20:
        return []
    along, edf = " and ".join(term.call.input_labels), solution.estimate.edf[term.span].sum()
    curves = len(term.smooth.labels)
    functions = math.ceil(edf / curves) + 3 if term.smooth.fixed else len(term.smooth.nonlinear) + 1
    cells = checks.cells_of(rows.inputs, min(functions, len(rows.scores) // (12 * curves) + 1))
    misfit = checks.lack_of_fit(
        cells + (cells.max() + 1) * rows.levels, rows.scores, rows.variances, edf
    )
    near = rows if fit.sample.n <= 2 * len(rows.scores) else _neighbours(fit, term, rows)
    path = checks.path(near.inputs, near.levels)
    correlation = checks.correlation_along(path, near.scores / np.sqrt(near.variances))
    misfits = misfit.p_value * count < LEVEL and misfit.size > _MISFIT
    correlated = correlation.p_value * count < LEVEL and correlation.size > _CORRELATED
    # A missed surface is hard to tell from spatial noise. If its basis is used up, k comes first.
    is_full = len(rows.inputs) > 1 and not term.smooth.fixed and edf > _FULL * curves * functions
    is_curve = (misfits or correlated) and (
        not correlated or is_full or _is_curve(rows, edf / curves)
    )
    p_values = (min(each.p_value * count, 1.0) for each in (misfit, correlation))
    noise = correlated and not is_curve and not fit.is_clustered
    return [
        Check("basis size", along, misfit.size, next(p_values), bool(is_curve), term.label),
        Check("correlation", along, correlation.size, next(p_values), bool(noise), term.label),
    ]


def _neighbours(fit: Fitted, term: Addend, spread: _Rows) -> _Rows:
    """Rows in the middle of the first variable, since a thin sample has no neighbours."""
    column = fit.sample.table.columns[term.variables[0]]
    if isinstance(column, Factor) or len(spread.inputs) > 1:
        return spread
    share, ascending = len(spread.scores) / len(column), np.sort(column[fit.spread_rows(ROWS)])
    ranks = np.arange(np.count_nonzero(~np.isnan(ascending)))
    middle = (len(ranks) - 1) * np.array([0.5 - share / 2, 0.5 + share / 2])
    low, high = np.interp(middle, ranks, ascending[: len(ranks)])
    rows = np.flatnonzero((column >= low) & (column <= high))
    return _seen(fit, [term], rows)[term] if 20 <= len(rows) <= 4 * ROWS else spread


def _is_curve(rows: _Rows, edf: float) -> bool:
    own = rows.levels == np.bincount(rows.levels).argmax()
    inputs = [x[own] for x in rows.inputs]
    skip = math.ceil(edf) + 1
    return is_missed_curve(
        inputs, rows.scores[own], rows.variances[own], skip=skip, long_tailed=False
    )


def _apart(predictor: LinearPredictor, terms: Sequence[Addend]) -> list[Addend]:
    """The smooths that share no variable with another term. Those that do overlap by design."""

    def is_alone(name: str) -> bool:
        return sum(not other.is_random for other in predictor.terms_of[name]) == 1

    others = sum(not term.is_random for term in predictor.terms) > 1
    return [term for term in terms if others and all(map(is_alone, term.variables))]
