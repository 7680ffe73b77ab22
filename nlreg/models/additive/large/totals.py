"""The deviance and the other measures of a fit, over all its rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nlreg.data.chunks import InMemory
from nlreg.families import Response
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.large.all_rows import AllRows, Batch
from nlreg.models.additive.engine.simple_fits import matrix_problem
from nlreg.models.additive.engine.solvers.direct import Direct
from nlreg.models.additive.engine.steps import Stepper
from nlreg.models.additive.engine.working import shaped
from nlreg.models.additive.large.streamed import score_all_rows
from nlreg.models.additive.linear_predictor import LinearPredictor
from nlreg.models.base.digest import RowCounts
from nlreg.models.base.fitted import LEAST_DF, Fitted
from nlreg.models.base.large import batch_response
from nlreg.numerics.rows import Rows, times, transposed_times
from nlreg.records import Floats

# The null deviance of some rows, and further sums over them and their fitted means.
NullDeviance = Callable[[Scope, Response], float]
MoreSums = Callable[[Response, Floats], tuple[Any, ...]]


def null_deviance_of(
    fit: Fitted, predictors: Sequence[LinearPredictor], has_constant: bool
) -> NullDeviance:
    """The null model is fitted to all the rows, which needs none of the predictors."""
    rows: AllRows = fit.sample.whole
    family, response, scope = fit.family, fit.response, fit.sample.scope
    designs = tuple(each.design for each in predictors)

    def link(scope: Scope) -> Floats:
        return np.column_stack([each.offset(scope) for each in predictors])

    def build(scope: Scope, response: Response) -> InMemory:
        offsets = tuple(design.offset(scope) for design in designs)
        ones = (Rows.of(np.ones((scope.n, 1))),) * len(designs)
        return InMemory(ones, offsets, response.y, response.weights)

    def mean_of(batch: Batch) -> tuple[float, float]:
        own = batch_response(batch.sample, family)
        weight = float(own.weights.sum())
        return weight, weight and weight * (family.constant_mean(own.y, own.weights) or 0)

    alone = shaped(family, link(scope))
    if not has_constant and family.allows(alone, family.mean(alone)):
        levels = np.zeros(len(predictors))
    elif not fit.design.offsets and family.constant_mean(response.y, response.weights) is not None:
        weight, total = rows.reduce(mean_of, predictors=())
        mean = total / weight
        return lambda scope, own: family.deviance(own.y, np.full(scope.n, mean), own.weights)
    else:
        problem = matrix_problem(build(scope, response), family.for_smaller_model())
        null = score_all_rows(rows, build, designs, problem, Stepper(Direct()), False)
        family, levels = null.problem.family, null.beta

    def deviance(scope: Scope, own: Response) -> float:
        means = family.mean(shaped(family, link(scope) + levels))
        return family.deviance(own.y, means, own.weights)

    return deviance


def _link_and_sums(predictor: LinearPredictor, scope: Scope) -> tuple[Floats, Floats]:
    """The linear predictor and the sum of each column, from one evaluation of the bases."""

    def of_chunk(_: slice, parts: Any) -> tuple[Floats, Floats]:
        link = times(parts, predictor.raw_coefficients)
        return link[:, 0], transposed_times(parts, np.ones_like(link))

    links, sums = zip(*predictor.columns.rows(scope).for_one_pass().map(of_chunk), strict=True)
    link = np.concatenate(links) + predictor.offset(scope)
    return link, predictor.layout.reduce(np.sum(sums, axis=0))[:, 0]


def totals(
    fit: Fitted,
    predictors: Sequence[LinearPredictor],
    null_deviance: NullDeviance,
    more: MoreSums,
) -> tuple[dict[str, Any], float, tuple[Any, ...]]:
    """The fit's `from_rows` properties that are sums, its Pearson statistic, and `more`."""
    rows: AllRows = fit.sample.whole
    family, edf = fit.family, fit.edf
    has_pearson = not family.known_dispersion

    def fitted(batch: Batch) -> tuple[Response, Floats, Floats]:
        pairs = [_link_and_sums(each, batch.sample.scope) for each in predictors]
        links, sums = zip(*pairs, strict=True)
        means = family.mean(shaped(family, np.column_stack(links)))
        return batch_response(batch.sample, family), means, np.concatenate(sums)

    def of_batch(batch: Batch) -> tuple[Any, ...]:
        (response, means, sums), sample = fitted(batch), batch.sample
        y, weights, trials = response.y, response.weights, response.trials
        deviance, loglik = family.deviance(y, means, weights), 0.0
        if family.is_least_squares:  # at a variance of 1, which is put right below
            loglik = family.loglik(response, means, sample.n)
        elif family.known_dispersion:
            loglik = family.loglik(response, means, deviance)
        return (
            sample.n if trials is None else int(np.count_nonzero(trials)),
            (float(sample.weights.sum()), float(weights.sum())),
            (deviance, null_deviance(sample.scope, response), loglik),
            family.pearson(y, means, weights, edf) if has_pearson else 0.0,
            sums,
            more(response, means),
        )

    n, (prior_weight, weight), measures, pearson, sums, others = rows.reduce(of_batch)
    deviance, null, loglik = map(float, measures)

    def at_dispersion(batch: Batch) -> float:
        response, means, _ = fitted(batch)
        return family.loglik(response, means, deviance * response.weights.sum() / weight)

    if not family.has_likelihood:
        loglik = math.nan
    elif not family.known_dispersion and (deviance == 0 or n - edf <= LEAST_DF):
        loglik = math.inf
    elif family.is_least_squares:
        loglik -= n * math.log(deviance / n) / 2
    elif not family.known_dispersion:
        loglik = float(rows.reduce(at_dispersion))
    digest = {
        "nobs": n,
        "total_weight": prior_weight,
        "row_counts": RowCounts(
            incomplete=rows.n_missing,
            left_out=rows.n_excluded + rows.n - n,
            weighted=fit.sample.weighted,
            sampled=fit.sample.drawn if fit.sample.drawn < rows.n else 0,
        ),
        "deviance": deviance,
        "null_deviance": null,
        "loglik": loglik,
        "column_means": sums / rows.n,
    }
    return digest, float(pearson) if has_pearson else math.nan, others
