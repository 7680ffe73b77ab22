"""Several quantiles, fitted one by one, as the linear predictors of one fit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from nlreg.errors import NlregError
from nlreg.families import Family
from nlreg.inference.covariance import Covariance
from nlreg.inference.smooth_tests import Noise
from nlreg.models.additive.engine.estimate import Estimate, Smoothness
from nlreg.models.additive.engine.sandwich import Adjusted
from nlreg.models.additive.large.clusters import Clusters
from nlreg.models.additive.qgam.blocks import Block, sum_over, sum_over_all_rows
from nlreg.models.additive.qgam.calibration import OneQuantile, matrix_power
from nlreg.models.additive.solution import Solution
from nlreg.models.base.call import Call, clusters_of
from nlreg.numerics.penalised import CrossProducts
from nlreg.records import Floats

# The joint covariance of more coefficients than this would take gigabytes.
_MOST_COEFFICIENTS = 8000


def check_size(first: OneQuantile, count: int) -> None:
    size = len(first.solution.estimate.coefficients)
    if count > 1 and size * count > _MOST_COEFFICIENTS:
        raise NlregError(
            f"{count} quantiles of {size:,} coefficients each are more than the limit of "
            f"{_MOST_COEFFICIENTS:,} in all. Fit each quantile by its own call."
        )


def joined(fits: Sequence[OneQuantile], family: Family, call: Call) -> Solution:
    """Each quantile keeps its own covariance. Their scores give the correlations between them."""
    parts = [fit.solution for fit in fits]
    if len(parts) == 1:
        return replace(parts[0], family=family)
    correlation, estimates = _correlation_root(fits, call), [each.estimate for each in parts]
    starts = accumulate((len(each.coefficients) for each in estimates), initial=0)
    responses = [each.response for each in estimates if each.response is not None]
    estimate = Estimate(
        coefficients=np.concatenate([each.coefficients for each in estimates]),
        kept=np.concatenate([each.kept + at for each, at in zip(estimates, starts, strict=False)]),
        covariance=_correlated([each.covariance for each in estimates], estimates, correlation),
        edf=np.concatenate([each.edf for each in estimates]),
        ref_df=np.concatenate([each.ref_df for each in estimates]),
        response=_blocks(responses),
    )
    adjusted = None
    if own := [each.adjusted for each in parts if each.adjusted]:
        adjusted = Adjusted(
            kind=own[0].kind,
            covariance=_correlated([each.covariance for each in own], estimates, correlation),
            noise=_noise(parts),
            clusters=own[0].clusters,
        )
    names = family.predictor_names
    return Solution(
        family=family,
        predictors=tuple(
            replace(each.predictors[0], name=name) for each, name in zip(parts, names, strict=True)
        ),
        estimate=estimate,
        pearson=np.nan,
        smoothness=_smoothness([each.smoothness for each in parts if each.smoothness]),
        iterations=max(each.iterations for each in parts),
        sweeps=max(each.sweeps for each in parts),
        converged=all(each.converged for each in parts),
        separated=False,
        notes=tuple({note.sentence: note for each in parts for note in each.notes}.values()),
        checks=tuple(check for each in parts for check in each.checks),
        adjusted=adjusted,
    )


def _blocks(matrices: Sequence[Floats]) -> Floats | None:
    return block_diag(*matrices) if matrices else None


def _noise(parts: Sequence[Solution]) -> Noise | None:
    """Tests are within one quantile. An eliminated random effect's levels have no part in them."""
    roots, concentrations = [], []
    for each in parts:
        if each.adjusted is None or (noise := each.adjusted.noise) is None:
            return None
        levels = len(each.estimate.kept) - len(noise.root)
        roots.append(np.pad(noise.root, ((0, levels), (0, 0))))
        concentrations.append(np.pad(noise.concentration, (0, levels)))
    return Noise(block_diag(*roots), block_diag(*concentrations))


def _correlation_root(fits: Sequence[OneQuantile], call: Call) -> Floats:
    """A root of the correlations in the joint sandwich, in terms of each fit's z."""
    penalty = block_diag(*(fit.penalty for fit in fits))
    meat = penalty + _joint_meat(fits, call)
    edges = accumulate((len(fit.penalty) for fit in fits), initial=0)
    spans = [slice(*pair) for pair in pairwise(edges)]
    scaling = block_diag(*(matrix_power(meat[at, at], -0.5) for at in spans))
    correlation = scaling @ meat @ scaling
    for at in spans:
        correlation[at, at] = np.eye(at.stop - at.start)
    return matrix_power(correlation, 0.5)


def _joint_meat(fits: Sequence[OneQuantile], call: Call) -> Floats:
    """The sum of uu' over the rows or the clusters, whose scores for all the quantiles are u."""
    sample, everywhere = fits[0].sample, None
    clusters = clusters_of(call, sample)
    count = 0 if clusters is None else int(clusters.max()) + 1
    if count and sample.whole is not None:
        assert call.source is not None
        everywhere = Clusters.find(sample.whole, call.source.cluster)
        count = everywhere.count

    def sums(*blocks: Block) -> Floats:
        scores = np.hstack([each.z * each.derivatives[0][:, None] for each in blocks])
        if not count:
            return scores.T @ scores
        adding = (np.ones(len(scores)), (blocks[0].clusters, np.arange(len(scores))))
        return sparse.csr_array(adding, (count, len(scores))) @ scores

    if sample.whole is None:
        totals = sum_over(sums, [fit.blocks(clusters) for fit in fits])
    else:
        totals = sum_over_all_rows(sums, [fit.curve for fit in fits], sample.whole, everywhere)
    return totals.T @ totals if count else totals


def _correlated(
    covariances: Sequence[Covariance], estimates: Sequence[Estimate], correlation: Floats
) -> Covariance:
    """The covariance that has these on its diagonal."""
    shared, own = [], []
    for covariance, estimate in zip(covariances, estimates, strict=True):
        # Its root is turned to be R times a symmetric matrix, so that its columns are those of z.
        model = estimate.covariance.root
        sizes = np.linalg.norm(model, axis=1, keepdims=True).clip(1e-300)
        left, _, right = np.linalg.svd(np.linalg.lstsq(model / sizes, covariance.root / sizes)[0])
        turned = covariance.root @ right.T
        shared.append(turned[:, : len(left)] @ left.T)
        own.append(turned[:, len(left) :])
    of_levels = [c.extra_root(sparse.eye_array(len(c.extra), format="csr")) for c in covariances]
    root = np.hstack([block_diag(*shared) @ correlation, block_diag(*own), block_diag(*of_levels)])
    return Covariance(root, np.zeros(len(root)))


def _smoothness(parts: Sequence[Smoothness]) -> Smoothness | None:
    """The problems side by side, so that a test within one quantile is that quantile's own."""
    if not parts:
        return None
    products = [each.products for each in parts]
    constraints = block_diag(
        *(np.zeros((len(p.score), 0)) if p.constraints is None else p.constraints for p in products)
    )
    rho = [each.rho for each in parts if each.rho is not None]
    return Smoothness(
        products=CrossProducts(
            gram=block_diag(*map(CrossProducts.whole_gram, products)),
            diagonal=np.zeros(0),
            score=np.concatenate([each.score for each in products]),
            squares=sum(each.squares for each in products),
            constraints=constraints if constraints.size else None,
        ),
        penalty=np.concatenate([each.penalty for each in parts]),
        rho=np.concatenate(rho) if rho else None,
        hessian=_blocks([each.hessian for each in parts if each.hessian is not None]),
    )
