"""The pass over the rows that local scoring repeats: weighted least squares at some fit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nlreg.data.chunks import Chunk, Chunks
from nlreg.errors import DataError
from nlreg.families.base import Family, Fit, FittedRows, Totals
from nlreg.families.coupled import Coupled
from nlreg.models.additive.engine import coupled
from nlreg.models.additive.engine.predictors import Predictors
from nlreg.numerics.dense import mirror
from nlreg.numerics.levels.coupling import LowerSums, level_products
from nlreg.numerics.rows import cross_products, lower_gram, transposed_times
from nlreg.records import Floats


@dataclass(frozen=True)
class Problem:
    """What is to be fitted."""

    chunks: Chunks
    predictors: Predictors
    family: Family
    totals: Totals

    @classmethod
    def of(cls, chunks: Chunks, predictors: Predictors, family: Family) -> "Problem":
        if isinstance(family, Coupled):  # whose Hessian is diagonal in no random effect's levels
            chunks, predictors = coupled.as_one_chunk(chunks), replace(predictors, eliminated=0)
        return cls(chunks, predictors, family, Totals(*chunks.without_designs().reduce(_totals)))


def _totals(chunk: Chunk) -> Totals:
    y, weights = chunk.y, chunk.weights
    observed = weights if weights.all() else weights[weights > 0]
    return Totals(
        rows=len(y),
        observations=len(observed),
        weight=float(weights.sum()),
        inverse_weight=float((1 / observed).sum()),
        positive_rows=int(np.count_nonzero(y > 0)),
        positive_y=float(np.maximum(y, 0).sum()),
    )


@dataclass(frozen=True)
class Working:
    """The weighted least-squares problem at some coefficients, in the raw columns.

    `gram[k][l]` is X'WX for the linear predictors k ≥ l, less the columns of eliminated random
    effects, whose own block is `diagonal` and `coupling`. `score[k]` is X'Wr for the working
    residuals r.
    `deviance` is infinite if some mean is impossible. `former_deviance` is the same fit's, under
    the family's former parameters. `fit` gives any chunk's means.
    """

    family: Family
    fit: Fit
    deviance: float
    former_deviance: float
    rows_at_edge: int
    eta_squares: float
    score: Sequence[Floats]
    diagonal: Floats
    gram: Sequence[Sequence[Floats]]
    coupling: LowerSums = 0.0

    @property
    def rounding(self) -> float:
        """The size of a step that is lost in the rounding error of the fit, or of the deviance."""
        family, weight = self.family, float(self.gram[0][0][0, 0])
        squares = weight * self.eta_squares / self.fit.chunks.n / family.predictors
        if family.known_dispersion or family.has_additive_error:
            return 1e-26 * squares
        # The other deviances are differences of logarithms, and near an exact fit keep no digits.
        return 1e-15 * (weight if family.link in ("log", "logit") else squares)

    def row_weights(self) -> Floats:
        """Every row's working weight, which a local regression needs to build its smoother."""

        def of_chunk(chunk: Chunk) -> Floats:
            rows = self.fit.rows(chunk)
            return self.family.derivatives(rows.y, rows.mean, rows.weights)[1]

        return self.fit.chunks.gather(of_chunk)


def combination(workings: Sequence[Working], shares: Sequence[float]) -> Working:
    """The problem of one linear predictor whose sums are these `shares` of those of `workings`."""

    def total(of: Callable[[Working], Any]) -> Any:
        return sum(share * of(each) for share, each in zip(shares, workings, strict=True))

    return replace(
        workings[0],
        deviance=total(lambda each: each.deviance),
        eta_squares=total(lambda each: each.eta_squares),
        score=[total(lambda each: each.score[0])],
        diagonal=total(lambda each: each.diagonal),
        gram=[[total(lambda each: each.gram[0][0])]],
        coupling=total(lambda each: each.coupling),
    )


class RowScores(NamedTuple):
    """The weighted working residuals and their weights, with a row for each linear predictor."""

    scores: Floats
    weights: Floats

    @classmethod
    def of(cls, problem: Problem, eta: Floats, move: Floats | None) -> "RowScores":
        """At the linear predictor `eta`, or to first order a further `move` from it."""
        family, count = problem.family, problem.family.predictors
        rows = {"eta": eta} if move is None else {"eta": eta, "move": move}

        def of_chunk(chunk: Chunk) -> Floats:
            mean = family.mean(chunk.extra["eta"])
            score, information = family.derivatives(chunk.y, mean, chunk.weights)
            score, information = score.reshape(-1, count), information.reshape(-1, count, count)
            if move is not None:
                score = score - np.einsum("ikl,il->ik", information, chunk.extra["move"])
            return np.vstack([score.T, np.einsum("ikk->ki", information)])

        both = np.hstack(list(problem.chunks.without_designs().with_extra(**rows).map(of_chunk)))
        return cls(both[:count], both[count:])


def linear_predictor(family: Family, coefficients: Sequence[Floats], chunk: Chunk) -> Floats:
    """A chunk's linear predictor, offsets included, in the shape that the family takes."""
    return shaped(family, chunk.with_offsets(chunk.product(coefficients)))


def shaped(family: Family, columns: Floats) -> Floats:
    return columns if family.is_multivariate else columns[:, 0]


def constant_predictor(levels: Floats, chunk: Chunk) -> Floats:
    """A column for each linear predictor: its level plus its offset."""
    return chunk.with_offsets(np.full((len(chunk.y), len(levels)), levels))


def fit_at(problem: Problem, beta: Floats) -> Fit:
    family, coefficients = problem.family, problem.predictors.expand(beta)

    def rows(chunk: Chunk) -> FittedRows:
        mean = family.mean(linear_predictor(family, coefficients, chunk))
        return FittedRows(chunk.y, mean, chunk.weights)

    return Fit(problem.chunks, rows)


def weigh(problem: Problem, beta: Floats, former: Family | None = None) -> Working | None:
    """The working problem at `beta`, or None if some mean is impossible there."""
    sums = problem.chunks.reduce(partial(_sums, problem, problem.predictors.expand(beta), former))
    return _working(problem, fit_at(problem, beta), sums) if math.isfinite(sums[0]) else None


def deviance_at(problem: Problem, beta: Floats, former: Family | None = None) -> float:
    """The `former_deviance` of that problem alone, which takes a fraction of the time."""
    family, coefficients = problem.family, problem.predictors.expand(beta)

    def of_chunk(chunk: Chunk) -> float:
        with np.errstate(all="ignore"):
            eta = linear_predictor(family, coefficients, chunk)
            return _deviance(former or family, chunk, eta, family.mean(eta))

    return problem.chunks.reduce(of_chunk)


def weigh_start(problem: Problem, constant: Floats) -> Working:
    """The first working problem. There is no fit yet, so the weights are those of starting means.

    Its residuals are from the coefficients `constant`, and its deviance is their sum of squares.
    """
    family = problem.family
    if isinstance(family, Coupled):  # it has no working response, so it begins at the constant
        if (working := weigh(problem, constant)) is None:
            raise DataError(
                "The offset varies so much that the likelihood cannot be computed. Check that it "
                "is on the scale of the link, as in offset(log(exposure))."
            )
        return working
    levels = constant[[span.start for span in problem.predictors.spans]]

    def rows(chunk: Chunk) -> FittedRows:
        mean = family.start(chunk.y, chunk.weights, problem.totals)
        return FittedRows(chunk.y, mean, chunk.weights)

    def quietly(chunk: Chunk) -> tuple:
        with np.errstate(over="ignore", invalid="ignore"):  # as a decorator it would not pickle
            return sums(chunk)

    def sums(chunk: Chunk) -> tuple:
        start = rows(chunk).mean
        weights, residuals = family.working(chunk.y, start, chunk.weights)
        eta = family.linear_predictor(start)
        residuals += eta - shaped(family, constant_predictor(levels, chunk))
        if family.is_multivariate:
            score = np.einsum("ikl,il->ik", weights, residuals)
        else:
            score = weights * residuals
        squares = float(np.vdot(score, residuals))
        return squares, squares, 0, 0.0, *_products(problem, chunk, score, weights)

    return _working(problem, Fit(problem.chunks, rows), problem.chunks.reduce(quietly))


@np.errstate(all="ignore")  # a step so wild is refused for its deviance
def _sums(
    problem: Problem, coefficients: Sequence[Floats], former: Family | None, chunk: Chunk
) -> tuple:
    """A chunk's share of the fields of `Working`, from `deviance` on."""
    family, y, weights = problem.family, chunk.y, chunk.weights
    eta = linear_predictor(family, coefficients, chunk)
    mean = family.mean(eta)
    deviance = _deviance(family, chunk, eta, mean)
    former_deviance = deviance if former is None else _deviance(former, chunk, eta, mean)
    score, information = family.derivatives(y, mean, weights)
    if isinstance(family, Coupled):
        products = coupled.products(family, chunk, mean, score, information)
    else:
        products = _products(problem, chunk, score, information)
    rows_at_edge = int(np.count_nonzero(family.at_edge(mean)))
    return deviance, former_deviance, rows_at_edge, float(np.vdot(eta, eta)), *products


def _deviance(family: Family, chunk: Chunk, eta: Floats, mean: Floats) -> float:
    if not family.allows(eta, mean):
        return math.inf
    clipped = family.clipped_deviance(chunk.y, eta, chunk.weights)
    return family.deviance(chunk.y, mean, chunk.weights) + clipped


def _products(problem: Problem, chunk: Chunk, score: Floats, information: Floats) -> tuple:
    """The fields of `Working` from `score` on, from the derivatives of each row."""
    designs, levels = chunk.designs, problem.predictors.eliminated
    score = score.reshape(-1, len(designs))
    information = information.reshape(-1, len(designs), len(designs))

    def block(high: int, low: int) -> Floats:
        weights = np.ascontiguousarray(information[:, high, low])
        if designs[high] is designs[low]:
            return lower_gram(designs[high], weights, without=levels)
        return cross_products(designs[high], designs[low], weights)

    diagonal, coupling = level_products(designs[0], levels, information[:, 0, 0])
    return (
        tuple(
            transposed_times(parts, np.ascontiguousarray(score[:, k, None]))[:, 0]
            for k, parts in enumerate(designs)
        ),
        diagonal,
        tuple(tuple(block(high, low) for low in range(high + 1)) for high in range(len(designs))),
        coupling,
    )


def _working(problem: Problem, fit: Fit, sums: tuple) -> Working:
    working, layouts = Working(problem.family, fit, *sums), problem.predictors.layouts
    for high, row in enumerate(working.gram):
        for low, block in enumerate(row):
            if layouts[high] is layouts[low]:
                mirror(block)
    return working
