"""Fitting an additive model: build its smooths, and grow any basis that is too small."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nlreg.families import Response
from nlreg.formula.design.design import SmoothCall
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.inference.basis_size import Residuals, is_long_tailed
from nlreg.inference.checks import Check
from nlreg.models.additive.engine.estimate import estimate
from nlreg.models.additive.engine.smoothness import REML, Method
from nlreg.models.additive.finishing import finish
from nlreg.models.additive.fitting import (
    Fitting,
    Scoring,
    Terms,
    designs_for,
    run_scoring,
    score_independent,
)
from nlreg.models.additive.large.patterns import pooled
from nlreg.models.additive.restart import Restart
from nlreg.models.additive.solution import Solution
from nlreg.models.base.call import Call
from nlreg.models.base.notices import LongTail
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import map_threads
from nlreg.records import Floats
from nlreg.terms.smooth import summed
from nlreg.terms.smooth.linked import build_space
from nlreg.terms.smooth.space import Request, Space
from nlreg.terms.smooth.term import Smooth, as_term

_MOST_CODES, _ROWS_PER_CODE = 100, 10


def smooth_requests(
    sample: Sample, calls: Sequence[SmoothCall], knots: Mapping[str, Floats] | None = None
) -> list[Request]:
    requests = []
    for call in calls:
        inputs = call.inputs(sample.scope)
        request = Request(call.label, call.input_labels, inputs, call.options, call.positional)
        requests.append(
            summed.of_entries(replace(request, knots=knots or {}, all_rows=sample.whole))
        )
    return requests


class _Place(NamedTuple):
    """A smooth's call, the formula that it is in, and its position among that formula's."""

    call: SmoothCall
    formula: int
    position: int


@dataclass(frozen=True)
class _Term:
    """A smooth as it was asked for, and as it was built."""

    request: Request
    space: Space
    smooth: Smooth
    call: SmoothCall

    @property
    def moved(self) -> bool:
        """Whether its knots have been moved to quantiles."""
        return self.request.options.get("bs") != self.call.options.get("bs")

    @property
    def can_grow(self) -> bool:
        return max(self.space.k, self.request.grown) < self.space.most


def fit_additive(
    call: Call,
    sample: Sample,
    response: Response,
    method: Method = REML,
    select: bool = False,
    knots: Mapping[str, Floats] | None = None,
) -> tuple[Solution, Floats]:
    """The fit and its means."""
    return fit_growing(call, sample, response, method, select, start=(), knots=knots)[:2]


def fit_growing(
    call: Call,
    sample: Sample,
    response: Response,
    method: Method,
    select: bool,
    start: Sequence[Request],
    scoring: Scoring = score_independent,
    knots: Mapping[str, Floats] | None = None,
) -> tuple[Solution, Floats, list[Request]]:
    """The fit, its means, and the smooths' last requests, from which a later fit may `start`.

    After each fit, a smooth whose residuals have a pattern is rebuilt: with its knots at quantiles
    if its variable is long-tailed, and larger if the pattern is a curve and not correlated noise.
    """
    designs = designs_for(sample.design, response.family)
    places = [
        _Place(own, formula, position)
        for formula, design in enumerate(designs)
        for position, own in enumerate(design.smooths)
    ]
    calls = [place.call for place in places]
    requests = dict(enumerate(start or smooth_requests(sample, calls, knots)))

    asked = list(zip(places, requests.values(), strict=True))

    def build(position: int, request: Request) -> _Term:
        own, formula, _ = places[position]
        others = [(place.call.function, each) for place, each in asked if place.formula == formula]
        space, by = build_space(own.function, request, others), own.by(sample.scope)
        if method.name == "ML" and space.ml_transform is not None:
            space = replace(space, transform=space.ml_transform)
        if own.is_summed:
            space = summed.for_sums(request, space, own.inputs(sample.scope), by)
        name = own.label if by is None else f"{own.function}({', '.join(own.input_labels)})"
        smooth = as_term(request, space, places[position].position, name, by, own.by_label, select)
        return _Term(request, space, smooth, own)

    def run(terms: dict[int, _Term], restart: Restart | None) -> Fitting:
        formulas = []
        for formula, design in enumerate(designs):
            own = [term for at, term in terms.items() if places[at].formula == formula]
            formulas.append(Terms(design, [t.space for t in own], [t.smooth for t in own]))
        return run_scoring(sample, response, formulas, method, scoring, restart)

    spread = map_threads if sample.n > CHUNK and not sample.drawn else map
    terms: dict[int, _Term] = {}
    restart = None
    while True:
        terms |= zip(
            requests, spread(lambda item: build(*item), list(requests.items())), strict=True
        )
        fitting = run(terms, restart)
        for position, request in requests.items():
            if terms[position].space.rescalable:
                rescaled = replace(request, raw_distances=not request.raw_distances)
                others = terms | {position: build(position, rescaled)}
                other = run(others, Restart.of(fitting.columns, fitting.plain))
                if _prediction_error(other, response) < _prediction_error(fitting, response):
                    terms, fitting = others, other

        spaces = [term.space for term in terms.values()]
        patterns = _patterns(sample, response, fitting, spaces, places)
        requests, too_small = {}, set()
        for position, found in patterns.items():
            term = terms[position]
            if term.space.at_quantiles and is_long_tailed(term.space, term.request.inputs):
                options = {**term.request.options, "bs": term.space.at_quantiles}
                requests[position] = replace(term.request, options=options)
                continue
            is_curve = term.request.grown > 0 or _is_lookup_table(term, response.y)
            if size := _size_needed(found, is_curve):
                too_small.add(position)
                if term.can_grow:
                    size = min(max(size, 2 * term.request.grown), term.space.most)
                    requests[position] = replace(term.request, grown=size)
        if not requests:
            break
        restart = Restart.of(fitting.columns, fitting.plain)
        del fitting, patterns  # whose rows would be held beside the next fit's

    notes = [note for term in terms.values() for note in _long_tail(term)]
    checks = [
        check
        for position, found in patterns.items()
        for check in _checks(terms[position], found, too_small=position in too_small)
    ]
    solution, means = finish(call, sample, response, fitting, notes, checks)
    return solution, means, [term.request for term in terms.values()]


def sizes_needed(
    sample: Sample, response: Response, fitting: Fitting, spaces: Sequence[Space]
) -> dict[int, int]:
    """For each smooth whose basis is ours to size and that misses a curve, a larger size."""
    places = [_Place(call, 0, at) for at, call in enumerate(sample.design.smooths)]
    patterns = _patterns(sample, response, fitting, spaces, places)
    sizes = {position: _size_needed(found, is_curve=False) for position, found in patterns.items()}
    return {position: size for position, size in sizes.items() if size}


def _patterns(
    sample: Sample,
    response: Response,
    fitting: Fitting,
    spaces: Sequence[Space],
    places: Sequence[_Place],
) -> dict[int, list[Residuals]]:
    """For each smooth whose basis is ours to size, the linear predictors' residuals that follow it.

    Smooths that no residuals follow are left out.
    """
    growing = [i for i, space in enumerate(spaces) if space.most]
    scored = fitting.scored
    if not growing or scored.runaway is not None or not scored.converged:
        return {}
    is_shared, count = fitting.columns[0] is fitting.columns[-1], fitting.family.predictors
    watched = [
        (position, predictor)
        for position in growing
        for predictor in (range(count) if is_shared else [places[position].formula])
    ]

    def along(scope: Scope, weights: Floats, residuals: Floats) -> list[Residuals]:
        """One for each of `watched`."""
        if residuals.ndim > 1:
            scores = np.einsum("ikl,il->ki", weights, residuals)
            weights = np.einsum("ikk->ki", weights)
        else:
            scores, weights = np.multiply(weights, residuals, out=residuals)[None], weights[None]
        return [
            Residuals(
                space=spaces[position],
                inputs=[np.asarray(x) for x in places[position].call.inputs(scope)],
                by=places[position].call.by(scope),
                scores=scores[predictor],
                weights=weights[predictor],
                by_distance=spaces[position].at_quantiles is not None,
            )
            for position, predictor in watched
        ]

    weights, residuals = fitting.working(response)
    # No basis can follow what a shape forbids.
    residuals = residuals - (fitting.plain if sample.drawn else scored).held_back()
    if np.linalg.norm(residuals) <= 1e-13 * np.linalg.norm(fitting.eta):  # only rounding is left
        return {}
    seen = along(sample.scope, weights, residuals)
    if sample.drawn:
        seen = pooled(scored, along, seen, [places[at].call.input_labels for at, _ in watched])
    verdicts = (map_threads if sample.n > CHUNK else map)(lambda each: each.has_pattern, seen)
    found: dict[int, list[Residuals]] = {}
    for (position, _), each, has_pattern in zip(watched, seen, verdicts, strict=True):
        if has_pattern:
            found.setdefault(position, []).append(each)
    return found


def _size_needed(patterns: Sequence[Residuals], is_curve: bool) -> int:
    """The larger size of basis that follows those patterns that are curves, or 0 if none is.

    If the smooth `is_curve` already, what is left of its pattern need not prove so again.
    """
    needed = 0
    for each in patterns:
        size, k = each.functions_needed(), each.space.k
        if (is_curve and size > k) or each.is_missed_curve():
            needed = max(needed, size, 2 * k)
    return needed


def _is_lookup_table(term: _Term, y: Floats) -> bool:
    """Whether the term's variable is a code of few values, each of which has just one response."""
    inputs = term.request.inputs
    if len(inputs) > 1 or term.space.most > min(_MOST_CODES, len(y) / _ROWS_PER_CODE):
        return False
    _, first, code = np.unique(np.asarray(inputs[0]), return_index=True, return_inverse=True)
    return np.array_equal(y, y[first[code]])


def _prediction_error(fitting: Fitting, response: Response) -> float:
    """The GCV score or, where the family fixes the dispersion, Mallows' Cp."""
    scored, n = fitting.scored, fitting.plain.problem.totals.observations
    family, deviance = fitting.family, fitting.deviance(response)
    edf = float(estimate(scored).edf.sum())
    if family.selection_dispersion:
        return deviance / family.selection_dispersion + 2 * edf
    return deviance / max(n - edf, 1e-8) ** 2


def _checks(term: _Term, patterns: Sequence[Residuals], too_small: bool) -> list[Check]:
    """The check that fails for the patterns that are left, if they matter."""
    label, along = term.request.label, " and ".join(term.request.names)
    if too_small:
        return [Check("basis size", along, math.nan, math.nan, True, label)]
    if correlations := [r for each in patterns if (r := each.correlation())]:
        return [Check("correlation", along, max(correlations), math.nan, True, label)]
    return []


def _long_tail(term: _Term) -> list[LongTail]:
    request = term.request
    if not ((term.moved or request.grown) and is_long_tailed(term.space, request.inputs)):
        return []
    positive = bool(np.asarray(request.inputs[0]).min() > 0)
    return [LongTail(request.label, " and ".join(request.names), term.space.k, positive)]
