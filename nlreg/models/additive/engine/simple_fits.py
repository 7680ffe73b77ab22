"""Generalised linear models of a plain matrix, which other models fit along the way."""

import numpy as np
from scipy.special import expit

from nlreg.data.chunks import InMemory
from nlreg.families.base import Family
from nlreg.models.additive.engine.layout import Layout
from nlreg.models.additive.engine.predictors import Predictors
from nlreg.models.additive.engine.scoring import Scored, local_scoring
from nlreg.models.additive.engine.solvers.direct import Direct
from nlreg.models.additive.engine.steps import Stepper
from nlreg.models.additive.engine.working import Problem
from nlreg.numerics.rows import Rows
from nlreg.records import Floats

_GROUPS = 1500

# That of every linear predictor, or one for each.
Offsets = Floats | tuple[Floats | None, ...] | None


def fit_matrix(x: Floats, family: Family, y: Floats, weights: Floats, offset: Offsets) -> Scored:
    """A GLM on a well-conditioned matrix whose first column is the constant."""
    count = family.predictors
    chunks = InMemory(
        (Rows.of(x),) * count,
        offset if isinstance(offset, tuple) else (offset,) * count,
        y,
        weights,
    )
    return local_scoring(matrix_problem(chunks, family), Stepper(Direct()))


def matrix_problem(chunks: InMemory, family: Family) -> Problem:
    """For chunks in which every linear predictor has the same such matrix."""
    layout = Layout(np.arange(chunks.designs[0].size), intercept=True)
    return Problem.of(chunks, Predictors([layout] * family.predictors), family)


def null_means(family: Family, y: Floats, weights: Floats, offset: Offsets) -> Floats:
    """The fitted means of the model that has only a constant and the offset."""
    if offset is None and (mean := family.null_mean(y, weights)) is not None:
        return np.full(len(y), mean)
    return constant_fit(family.held(), y, weights, offset)[1]


def constant_fit(
    family: Family, y: Floats, weights: Floats, offset: Offsets
) -> tuple[Family, Floats]:
    """That model's family, with any parameters that it estimates, and its means."""
    is_condensed = offset is None and len(y) > 2 * _GROUPS and y.ndim == 1 and not family.is_robust
    values, totals = _condensed(y, weights, family.is_discrete) if is_condensed else (y, weights)
    scored = fit_matrix(np.ones((len(values), 1)), family, values, totals, offset)
    family = scored.problem.family
    means = family.mean(scored.linear_predictor())
    return family, np.repeat(means[:1], len(y), axis=0) if is_condensed else means


def _condensed(y: Floats, weights: Floats, is_discrete: bool) -> tuple[Floats, Floats]:
    """The distinct responses and their total weights, which are all that a constant's fit needs.

    Many values of a continuous response are averaged in narrow groups, of one row in the tails.
    That moves the constants in about their sixth digit, and the deviance at them in its tenth.
    """
    order = y.argsort()
    y, weights = y[order], weights[order]
    starts = np.flatnonzero(np.diff(y, prepend=-np.inf))
    if is_discrete or len(starts) <= _GROUPS:
        return y[starts], np.add.reduceat(weights, starts)
    reach = np.log(len(y))
    places = len(y) * expit(np.linspace(-reach, reach, _GROUPS))
    starts = np.unique(starts[starts.searchsorted(places, "right") - 1])
    totals = np.add.reduceat(weights, starts)
    used = totals > 0
    return np.add.reduceat(weights * y, starts)[used] / totals[used], totals[used]
