"""Shrunken coefficients for classes, with the penalty chosen on rows that the search did not see.

Least squares picks the hinges that best fit the training rows, and often ones that separate the
classes there. So maximum likelihood on them is overconfident, and no criterion that takes the terms
as given can tell by how much.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nlreg.families import Response
from nlreg.models.mars.ridge import Ridge
from nlreg.models.mars.solver import MarsFit, Passes
from nlreg.numerics.threads import map_threads
from nlreg.records import Bools, Floats, Ints

# The penalties tried are the powers of RATIO, from above the number of rows down to LEAST.
_RATIO, _LEAST = 4.0, 4.0**-4
# A lower penalty must save this much deviance in all. Less is no evidence, and would leave a hinge
# that holds a few rows of one class almost unpenalised.
_LEAST_GAIN = 0.5
# The share of the loss that the last Newton step may gain: along the path, and in the final fit.
_ROUGH, _EXACT = 2e-2, 1e-10
# With more values of terms than this in all the resamples, they are computed again when needed.
_KEPT_CELLS = 2**24


class Shrinker:
    """The ridge fits on the terms that one run of the passes chose."""

    def __init__(self, passes: Passes, nprune: int | None, copies: int = 1) -> None:
        self.passes, self.basis = passes, passes.forward.basis.take(passes.terms(nprune))
        self.held = np.flatnonzero(passes.counts == 0)
        self._is_kept = copies * len(self.basis) * passes.problem.x.n <= _KEPT_CELLS
        self._kept: tuple[Ridge, Floats] | None = None
        self.beta = self._ridge()[0].start()

    def _ridge(self) -> tuple[Ridge, Floats]:
        """The problem on its training rows, and the terms' values in the others."""
        if self._kept is not None:
            return self._kept
        values, (rows, response, offset) = (
            self.basis.evaluate(self.passes.problem.x),
            self.passes.rows,
        )
        found = Ridge.of(values.T[:, rows].T, response, offset), values[self.held]
        self._kept = found if self._is_kept else None
        return found

    def held_out_links(self, penalty: float) -> Floats:
        """The linear predictor of the rows left out, from a rough fit that starts at the last."""
        ridge, values = self._ridge()
        self.beta = ridge.solve(penalty, self.beta, _ROUGH)[0]
        return self.basis.linear_predictor(values, ridge.coefficients(self.beta), self._centre)

    @property
    def _centre(self) -> Floats:
        return self.beta[0]

    def fit(self, penalty: float) -> MarsFit:
        ridge = self._ridge()[0]
        self.beta, converged = ridge.solve(penalty, self.beta, _EXACT)
        fit = self.passes.with_coefficients(self.basis, ridge.coefficients(self.beta), self._centre)
        df = ridge.effective_df(penalty, self.beta)
        return replace(fit, converged=converged, ridge=penalty, ridge_df=df)


def averaged(links: Iterable[tuple[Ints, Floats]], shape: tuple[int, ...]) -> tuple[Bools, Floats]:
    """The rows that any of the resamples left out, and the mean of their linear predictors."""
    sums, counts = np.zeros(shape), np.zeros(shape[0])
    for rows, link in links:
        sums[rows] += link
        counts[rows] += 1
    seen = counts > 0
    return seen, (sums[seen].T / counts[seen]).T


def mean_deviance(response: Response, rows: Bools, link: Floats, offset: Floats | None) -> float:
    """That of these rows, whose linear predictor without the offset is `link`."""
    family, weights = response.family, response.weights[rows]
    if not weights.any():
        return math.nan
    mean = family.mean(link if offset is None else link + offset[rows])
    return family.deviance(response.y[rows], mean, weights) / float(weights.sum())


def chosen_penalty(shrinkers: Sequence[Shrinker], total: float) -> float:
    """From above the `total` of the trials, lower the penalty while the held-out deviance falls."""
    penalty, least = _RATIO ** math.ceil(math.log(total, _RATIO) + 1), math.inf
    best = penalty
    while shrinkers and penalty >= _LEAST:
        problem = shrinkers[0].passes.problem
        links = map_threads(partial(Shrinker.held_out_links, penalty=penalty), shrinkers)
        rows, link = averaged(
            zip((s.held for s in shrinkers), links, strict=True), problem.link_shape
        )
        loss = mean_deviance(problem.response, rows, link, problem.sample.offset)
        if not loss < least - _LEAST_GAIN / total:
            break
        best, least, penalty = penalty, loss, penalty / _RATIO
    return best
