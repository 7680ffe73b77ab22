"""Which smooths of a fit need another basis, judged by the patterns in its residuals."""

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
from nlreg.models.additive.engine.working import RowScores
from nlreg.models.additive.fitting import Fitting
from nlreg.models.additive.large.patterns import pooled
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import map_threads
from nlreg.records import Floats
from nlreg.terms.smooth.space import Request, Space
from nlreg.terms.smooth.term import Smooth

_MOST_CODES, _ROWS_PER_CODE = 100, 10


class Place(NamedTuple):
    """A smooth's call, the formula that it is in, and its position among that formula's."""

    call: SmoothCall
    formula: int
    position: int


@dataclass(frozen=True)
class Built:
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


class Review(NamedTuple):
    """By the smooths' positions: the `patterns` in the residuals, the `requests` for new bases,
    and the bases that are `too_small`, whether or not they can grow."""

    patterns: dict[int, list[Residuals]]
    requests: dict[int, Request]
    too_small: set[int]

    def checks(self, terms: Mapping[int, Built]) -> list[Check]:
        """Those that fail for the patterns, if they matter."""
        failed = []
        for position, found in self.patterns.items():
            request = terms[position].request
            label, along = request.label, " and ".join(request.names)
            if position in self.too_small:
                failed.append(Check("basis size", along, math.nan, math.nan, True, label))
            elif correlations := [r for each in found if (r := each.correlation())]:
                failed.append(Check("correlation", along, max(correlations), math.nan, True, label))
        return failed


def review(
    sample: Sample,
    response: Response,
    places: Sequence[Place],
    terms: Mapping[int, Built],
    fitting: Fitting,
) -> Review:
    """A smooth whose residuals have a pattern is to have its knots at quantiles if its variable is
    long-tailed, and to be larger if the pattern is a curve and not correlated noise."""
    patterns = _patterns(sample, fitting, [term.space for term in terms.values()], places)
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
    return Review(patterns, requests, too_small)


def sizes_needed(sample: Sample, fitting: Fitting, spaces: Sequence[Space]) -> dict[int, int]:
    """For each smooth whose basis is ours to size and that misses a curve, a larger size."""
    places = [Place(call, 0, at) for at, call in enumerate(sample.design.smooths)]
    patterns = _patterns(sample, fitting, spaces, places)
    sizes = {position: _size_needed(found, is_curve=False) for position, found in patterns.items()}
    return {position: size for position, size in sizes.items() if size}


def _patterns(
    sample: Sample, fitting: Fitting, spaces: Sequence[Space], places: Sequence[Place]
) -> dict[int, list[Residuals]]:
    """For each smooth whose basis is ours to size, the linear predictors' residuals that follow it.

    Smooths that no residuals follow are left out.
    """
    growing = [i for i, space in enumerate(spaces) if space.most]
    scored = fitting.scored
    if not growing or scored.runaway is not None or not (scored.converged or scored.is_paused):
        return {}
    is_shared, count = fitting.columns[0] is fitting.columns[-1], fitting.family.predictors
    watched = [
        (position, predictor)
        for position in growing
        for predictor in (range(count) if is_shared else [places[position].formula])
    ]

    def along(scope: Scope, rows: RowScores) -> list[Residuals]:
        """One for each of `watched`."""
        return [
            Residuals(
                space=spaces[position],
                inputs=[np.asarray(x) for x in places[position].call.inputs(scope)],
                by=places[position].call.by(scope),
                scores=rows.scores[predictor],
                weights=rows.weights[predictor],
                by_distance=spaces[position].at_quantiles is not None,
            )
            for position, predictor in watched
        ]

    rows = fitting.row_scores()
    if np.linalg.norm(rows.scores) <= 1e-13 * np.linalg.norm(rows.weights * fitting.eta.T):
        return {}  # only rounding is left
    seen = along(sample.scope, rows)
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


def _is_lookup_table(term: Built, y: Floats) -> bool:
    """Whether the term's variable is a code of few values, each of which has just one response."""
    inputs = term.request.inputs
    if len(inputs) > 1 or term.space.most > min(_MOST_CODES, len(y) / _ROWS_PER_CODE):
        return False
    _, first, code = np.unique(np.asarray(inputs[0]), return_index=True, return_inverse=True)
    return np.array_equal(y, y[first[code]])
