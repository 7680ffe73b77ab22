"""Fitting an additive model: build its smooths, and grow any basis that is too small."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nlreg.families import Response
from nlreg.formula.design.design import SmoothCall
from nlreg.formula.sample import Sample
from nlreg.inference.basis_size import is_long_tailed
from nlreg.models.additive.basis_review import Built, Place, Review, review
from nlreg.models.additive.columns import Columns
from nlreg.models.additive.engine.estimate import estimate
from nlreg.models.additive.engine.scoring import Scored, local_scoring
from nlreg.models.additive.engine.smoothness import REML, Method
from nlreg.models.additive.engine.steps import Stepper
from nlreg.models.additive.engine.working import Problem
from nlreg.models.additive.finishing import finish
from nlreg.models.additive.fitting import (
    Fitting,
    Scoring,
    Terms,
    designs_for,
    run_scoring,
    score_independent,
)
from nlreg.models.additive.restart import Restart
from nlreg.models.additive.solution import Solution
from nlreg.models.base.call import Call
from nlreg.models.base.notices import LongTail
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import map_threads
from nlreg.records import Floats
from nlreg.terms.smooth import summed
from nlreg.terms.smooth.linked import build_space
from nlreg.terms.smooth.space import Request
from nlreg.terms.smooth.term import as_term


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


@dataclass
class _Watched:
    """Scoring of independent rows that is reviewed as it nears its end, and is given up there if
    some basis must change. The last iterations would be spent on a fit that is not kept."""

    review: Callable[[Fitting], Review]
    paused: Fitting | None = None
    found: Review | None = None

    def __call__(self, columns: Sequence[Columns], problem: Problem, stepper: Stepper) -> Fitting:
        def gives_up(scored: Scored) -> bool:
            fitting = Fitting(columns, scored, scored.linear_predictor())
            self.found = self.review(fitting)
            self.paused = fitting if self.found.requests else None
            return self.paused is not None

        scored = local_scoring(problem, stepper, gives_up=gives_up)
        return self.paused or Fitting(columns, scored, scored.linear_predictor())

    def verdict(self, fitting: Fitting) -> Review:
        """A pattern that asked for no new basis is looked at again in the finished fit."""
        if self.found is not None and (self.found.requests or not self.found.patterns):
            return self.found
        return self.review(fitting)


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

    The model is fitted again until a `review` of its residuals asks for no new basis.
    """
    designs = designs_for(sample.design, response.family)
    places = [
        Place(own, formula, position)
        for formula, design in enumerate(designs)
        for position, own in enumerate(design.smooths)
    ]
    calls = [place.call for place in places]
    requests = dict(enumerate(start or smooth_requests(sample, calls, knots)))

    asked = list(zip(places, requests.values(), strict=True))

    def build(position: int, request: Request) -> Built:
        own, formula, _ = places[position]
        others = [(place.call.function, each) for place, each in asked if place.formula == formula]
        space, by = build_space(own.function, request, others), own.by(sample.scope)
        if method.name == "ML" and space.ml_transform is not None:
            space = replace(space, transform=space.ml_transform)
        if own.is_summed:
            space = summed.for_sums(request, space, own.inputs(sample.scope), by)
        name = own.label if by is None else f"{own.function}({', '.join(own.input_labels)})"
        smooth = as_term(request, space, places[position].position, name, by, own.by_label, select)
        return Built(request, space, smooth, own)

    def run(terms: dict[int, Built], restart: Restart | None, scoring: Scoring) -> Fitting:
        formulas = []
        for formula, design in enumerate(designs):
            own = [term for at, term in terms.items() if places[at].formula == formula]
            formulas.append(Terms(design, [t.space for t in own], [t.smooth for t in own]))
        return run_scoring(sample, response, formulas, method, scoring, restart)

    is_long = sample.n > CHUNK and not sample.drawn
    spread = map_threads if is_long else map
    terms: dict[int, Built] = {}
    restart = None
    while True:
        terms |= zip(
            requests, spread(lambda item: build(*item), list(requests.items())), strict=True
        )
        rescalable = [position for position in requests if terms[position].space.rescalable]
        if is_long and scoring is score_independent and not rescalable:
            watched = _Watched(partial(review, sample, response, places, terms))
            fitting = run(terms, restart, watched)
            found = watched.verdict(fitting)
            del watched
        else:
            fitting = run(terms, restart, scoring)
            for position in rescalable:
                request = requests[position]
                rescaled = replace(request, raw_distances=not request.raw_distances)
                others = terms | {position: build(position, rescaled)}
                other = run(others, Restart.of(fitting.columns, fitting.plain), scoring)
                if _prediction_error(other, response) < _prediction_error(fitting, response):
                    terms, fitting = others, other
            found = review(sample, response, places, terms, fitting)
        if not (requests := found.requests):
            break
        restart = Restart.of(fitting.columns, fitting.plain)
        del fitting, found  # whose rows would be held beside the next fit's

    notes = [note for term in terms.values() for note in _long_tail(term)]
    solution, means = finish(call, sample, response, fitting, notes, found.checks(terms))
    return solution, means, [term.request for term in terms.values()]


def _prediction_error(fitting: Fitting, response: Response) -> float:
    """The GCV score or, where the family fixes the dispersion, Mallows' Cp."""
    scored, n = fitting.scored, fitting.plain.problem.totals.observations
    family, deviance = fitting.family, fitting.deviance(response)
    edf = float(estimate(scored).edf.sum())
    if family.selection_dispersion:
        return deviance / family.selection_dispersion + 2 * edf
    return deviance / max(n - edf, 1e-8) ** 2


def _long_tail(term: Built) -> list[LongTail]:
    request = term.request
    if not ((term.moved or request.grown) and is_long_tailed(term.space, request.inputs)):
        return []
    positive = bool(np.asarray(request.inputs[0]).min() > 0)
    return [LongTail(request.label, " and ".join(request.names), term.space.k, positive)]
