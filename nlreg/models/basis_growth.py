"""Fitting an additive model: build its smooths, and grow any basis that is too small."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nlreg.formula.sample import Sample
from nlreg.inference.basis_size import functions_needed
from nlreg.kernels.threads import map_threads
from nlreg.models.additive_fit import AdditiveFit, finish, run_scoring
from nlreg.models.response import Response
from nlreg.records import Floats
from nlreg.solvers.rows import CHUNK
from nlreg.solvers.scoring import Scored
from nlreg.terms.smooth import BUILDERS
from nlreg.terms.smooth.space import Request, Space
from nlreg.terms.smooth.term import Smooth, as_term


def smooth_requests(sample: Sample) -> list[Request]:
    return [
        Request(
            call.label, call.input_labels, call.inputs(sample.scope), call.options, call.positional
        )
        for call in sample.design.smooths
    ]


def fit_additive(
    sample: Sample, response: Response, method: str = "REML", select: bool = False
) -> tuple[AdditiveFit, Floats]:
    """The fit and its means."""
    calls, requests = sample.design.smooths, smooth_requests(sample)
    spread = map_threads if sample.n > CHUNK else map
    built: dict[int, tuple[Space, Smooth]] = {}

    def build(position: int) -> tuple[Space, Smooth]:
        call, request = calls[position], requests[position]
        space, by = BUILDERS[call.function](request), call.by(sample.scope)
        name = call.label if by is None else f"{call.function}({', '.join(call.input_labels)})"
        return space, as_term(request, space, position, name, by, call.by_label, select)

    stale = list(range(len(calls)))
    while True:
        built |= zip(stale, spread(build, stale), strict=True)
        spaces, smooths = ([built[i][part] for i in range(len(calls))] for part in (0, 1))
        fitting = run_scoring(sample, response, spaces, smooths, method)  # type: ignore[arg-type]
        needed = sizes_needed(sample, response, fitting.scored, spaces)  # type: ignore[arg-type]
        stale = [
            position
            for position, size in needed.items()
            if max(built[position][0].k, requests[position].grown) < built[position][0].most
        ]
        if not stale:
            break
        for position in stale:
            grown = max(needed[position], 2 * requests[position].grown)
            requests[position] = replace(
                requests[position], grown=min(grown, built[position][0].most)
            )
    notes = [
        f"{calls[position].label} may need a larger basis than its {built[position][0].k} "
        "functions: the residuals still follow it. Set k= to try."
        for position in needed
    ]
    return finish(sample, response, fitting, notes)


def sizes_needed(
    sample: Sample, response: Response, scored: Scored, spaces: Sequence[Space]
) -> dict[int, int]:
    """For each smooth whose basis is ours to size and that the residuals follow, a larger size."""
    growing = [i for i, space in enumerate(spaces) if space.most]
    if not growing or scored.drift is not None or not scored.converged:
        return {}
    family, scope = scored.family, sample.scope
    weights, residuals = family.working(response.y, family.mean(scored.eta), response.weights)
    if np.linalg.norm(residuals) <= 1e-13 * np.linalg.norm(scored.eta):  # only rounding is left
        return {}
    if family.distribution == "multinomial":
        pulls, weights = np.einsum("ikl,il->ki", weights, residuals), np.einsum("ikk->ki", weights)
    else:
        pulls, weights = np.multiply(weights, residuals, out=residuals)[None], weights[None]

    def needed(position: int) -> int:
        call = sample.design.smooths[position]
        inputs, by = call.inputs(scope), call.by(scope)
        return max(
            functions_needed(spaces[position], inputs, by, pull, weight)  # type: ignore[arg-type]
            for pull, weight in zip(pulls, weights, strict=True)
        )

    sizes = (map_threads if sample.n > CHUNK else map)(needed, growing)
    return {i: size for i, size in zip(growing, sizes, strict=True) if size > spaces[i].k}
