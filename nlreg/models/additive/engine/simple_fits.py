"""Generalised linear models of a plain matrix, which other models fit along the way."""

import numpy as np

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
    scored = fit_matrix(np.ones((len(y), 1)), family.held(), y, weights, offset)
    return family.mean(scored.linear_predictor())
