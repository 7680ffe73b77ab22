"""Covariances that do not take the family's variance, or the chosen smoothness, on trust.

With V = RR' the model's covariance at dispersion 1, each is R·A·R' for a small matrix A. The sums
over the rows are of z = R'x, which are well conditioned however the columns are scaled.
"""

import math
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from nlreg.data.chunks import Chunk
from nlreg.errors import NlregError
from nlreg.families.coupled import Coupled
from nlreg.families.entangled import Entangled
from nlreg.inference.covariance import Covariance
from nlreg.inference.smooth_tests import Noise
from nlreg.inference.smoothness_df import PRIOR_PRECISION, rho_covariance
from nlreg.models.additive.engine.estimate import Estimate, Smoothness
from nlreg.models.additive.engine.joint import joint_root
from nlreg.models.additive.engine.laplace import variance_of_levels
from nlreg.models.additive.engine.scoring import Scored
from nlreg.models.additive.engine.unreplicated import unreplicated
from nlreg.models.additive.engine.working import fit_at
from nlreg.numerics.penalised import Factorisation
from nlreg.numerics.rows import times
from nlreg.records import Floats, record, within

SANDWICHES = ("HC0", "HC1", "HC2", "HC3")
AVERAGED = "averaged"  # the kind of covariance that allows for the estimate of an AR(1) correlation
# The power of one less the leverage by which each kind divides a score.
_POWERS = {"HC2": 0.5, "HC3": 1.0}
_MOST_CLUSTER_CELLS = 10**8


@record("adjusted_covariance")
class Adjusted:
    """The `covariance` that tests and intervals use in place of the model's, and its `kind`.

    For a sandwich, `noise` describes the kept coefficients in the problem by which smooths are
    tested. `clusters` is their number, or 0 if there are none.
    """

    kind: str
    covariance: Covariance
    noise: Noise | None = None
    clusters: int = 0

    def validate(self) -> None:
        within(self, "clusters", 0, 2**53)


def sandwich(
    scored: Scored,
    estimate: Estimate,
    tested: Smoothness | None,
    dispersion: float,
    kind: str,
    clusters: int,
) -> Adjusted:
    """White's (1980) covariance in MacKinnon and White's (1985) forms or, for `clusters` in the
    chunks' column "cluster", Liang and Zeger's (1986). Penalised terms keep the allowance for their
    bias that the Bayesian covariance makes."""
    problem, equations, penalty = scored.problem, scored.step.equations, scored.step.kept_penalty
    solution, n = equations.solutions.at(penalty), problem.totals.observations
    root = solution.root
    # The scores X'u are this matrix times z'u.
    to_scores = np.column_stack([equations.products.times(each) for each in root.T])
    to_scores += penalty[:, None] * root
    root, parameters = joint_root(problem, scored.step, scored.beta, root)
    to_scores = np.pad(to_scores, ((0, 0), (0, root.shape[1] - to_scores.shape[1])))
    kept, to_tested = equations.identified.kept, np.zeros((0, root.shape[1]))
    if tested is not None:
        at_test = Factorisation(tested.products, tested.penalty[kept])
        to_tested = at_test.times(to_scores.T).T[: at_test.dense]
    meat, curvature, fourth = _meat(scored, solution, root, parameters, kind, clusters, to_tested)
    concentration = _concentration(fourth, np.vecdot(to_tested @ meat, to_tested))
    if kind == "HC1":
        meat *= (n - 1 if clusters else n) / max(n - estimate.edf.sum(), 1e-300)
    if clusters and kind not in _POWERS:
        meat *= clusters / (clusters - 1)
    prior = root.T * penalty @ root
    if problem.family.is_robust:  # its curvature is not that of the least-squares covariance
        share = np.trace(curvature) / max(np.trace(np.eye(len(prior)) - prior), 1e-300)
        bread = np.linalg.pinv(curvature + share * prior, hermitian=True)
        meat = bread @ meat @ bread
    if not isinstance(problem.family, Coupled):
        # Where the residuals can say nothing, the model's variance must serve.
        block = np.s_[: solution.root.shape[1], : solution.root.shape[1]]
        seen = (meat / (dispersion or 1) + prior)[block]
        meat[block] += dispersion * unreplicated(scored, solution.root, seen)
    if estimate.response is None:
        inner = _square_root(meat + dispersion * prior)
        whole, parameters = root @ inner, None if parameters is None else parameters @ inner
    else:
        parameters = None
        moves, own = (
            estimate.response[np.ix_(kept, kept)] @ to_scores,
            estimate.covariance.root[kept],
        )
        change = meat - dispersion * (np.eye(len(prior)) - prior)
        whole = _square_root(dispersion * own @ own.T + moves @ change @ moves.T)
    extra = dispersion * estimate.covariance.extra
    covariance = replace(
        estimate.covariance, root=equations.among_all(whole), extra=extra, parameters=parameters
    )
    if tested is None:
        return Adjusted(kind, covariance, clusters=clusters)
    return Adjusted(
        kind, covariance, Noise(to_tested @ _square_root(meat), concentration), clusters
    )


def _concentration(fourth: Floats, variances: Floats) -> Floats:
    sizes = np.maximum(variances, 1e-150)
    return fourth / sizes / sizes[:, None]


def _meat(
    scored: Scored,
    solution: Factorisation,
    root: Floats,
    parameters: Floats | None,
    kind: str,
    clusters: int,
    to_tested: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Sums over rows or clusters, whose scores in terms of z are u: of uu'; for a robust loss, of
    zz' times its second derivative; and of vv', where v is the square of `to_tested` times u.

    `root` and `parameters` are as `joint_root` gives them.
    """
    problem, size = scored.problem, root.shape[1]
    family, power, fit = problem.family, _POWERS.get(kind, 0), fit_at(problem, scored.beta)
    roots = problem.predictors.expand(scored.step.equations.among_all(root))
    _check_offered(scored, kind, clusters * size**2)

    def moments(scores: Floats) -> tuple[Floats, Floats]:
        squares = np.square(scores @ to_tested.T)
        return scores.T @ scores, squares.T @ squares

    def sums(chunk: Chunk) -> tuple[Any, Floats, Floats]:
        y, mean, weights = fit.rows(chunk)[:3]
        z = list(map(times, chunk.designs, roots))
        if isinstance(family, Coupled):
            scores = family.row_scores(y, mean, weights, z[0])
        else:
            score = family.derivatives(y, mean, weights)[0].reshape(len(y), -1)
            pairs = zip(z, score.T, strict=True)
            scores = reduce(add, (each * column[:, None] for each, column in pairs))
        if parameters is not None:
            assert isinstance(family, Entangled)
            scores += family.parameter_derivatives(fit.rows(chunk)).scores @ parameters
        information = family.covariance_family.derivatives(y, mean, weights)[1]
        curvature = blocks = np.zeros(0)
        if family.is_robust:
            inside = family.robustness_weights(y - mean, weights) == 1
            curvature = z[0].T * (weights * inside) @ z[0]
        if clusters:
            members = chunk.extra["cluster"]
            if power:
                blocks = _cluster_blocks(z[0] * np.sqrt(information)[:, None], members, clusters)
            adding = (np.ones(len(y)), (members, np.arange(len(y))))
            return sparse.csr_array(adding, (clusters, len(y))) @ scores, curvature, blocks
        if power:
            own = np.vecdot(z[0], z[0]) + variance_of_levels(chunk, solution.levels)
            scores *= _inflation(information * own, power)[:, None]
        return moments(scores), curvature, blocks

    scores, curvature, blocks = problem.chunks.reduce(sums)
    if not clusters:
        return scores[0], curvature, scores[1]
    if power:  # Bell and McCaffrey (2002), in terms of z
        leverages, vectors = np.linalg.eigh(blocks)
        inflated = np.einsum("gij,gi->gj", vectors, scores) * _inflation(leverages, power)
        scores = np.einsum("gij,gj->gi", vectors, inflated)
    meat, fourth = moments(scores)
    return meat, curvature, fourth


def _check_offered(scored: Scored, kind: str, cluster_cells: int) -> None:
    if kind not in _POWERS:
        return
    family = scored.problem.family
    if family.is_multivariate or isinstance(family, Coupled | Entangled):
        raise NlregError(
            f"{kind} needs leverages, which the {family.name} family lacks. Use 'HC1'."
        )
    if cluster_cells > _MOST_CLUSTER_CELLS:
        raise NlregError(
            f"{kind} needs a matrix for each cluster, and these would hold {cluster_cells:,} "
            f"numbers; the limit is {_MOST_CLUSTER_CELLS:,}. Use vcov='HC1'."
        )


def _inflation(leverages: Floats, power: float) -> Floats:
    """A row of leverage 1 has no residual, and so says nothing of its variance."""
    left = 1 - leverages
    return np.where(left > 1e-9, np.maximum(left, 1e-9) ** -power, 0.0)


def _cluster_blocks(z: Floats, members: np.ndarray, clusters: int) -> Floats:
    """Z'Z for each cluster."""
    blocks, order = np.zeros((clusters, z.shape[1], z.shape[1])), np.argsort(members, kind="stable")
    present, starts = np.unique(members[order], return_index=True)
    for cluster, rows in zip(present, np.split(z[order], starts[1:]), strict=True):
        blocks[cluster] = rows.T @ rows
    return blocks


def unconditional(scored: Scored, estimate: Estimate, dispersion: float) -> Adjusted:
    """The Bayesian covariance, widened for the uncertainty of the chosen smoothness (Wood, Pya and
    Säfken 2016): the coefficients move with log λ, and so does their covariance."""
    step, model = scored.step, estimate.covariance.times(dispersion)
    if step.choice is None:
        return Adjusted("unconditional", model)
    if estimate.response is not None:
        raise NlregError("vcov='unconditional' cannot be used with lo(). Use s() in its place.")
    kept, hessian = step.equations.identified.kept, step.choice.hessian
    solution = step.equations.solutions.at(step.kept_penalty)
    chosen = scored.problem.predictors.chosen_penalties[:, kept] * np.exp(step.choice.rho)[:, None]
    root = solution.root
    moves = solution.times(chosen * scored.beta[kept]).T @ _square_root(rho_covariance(hessian))
    inner = np.eye(root.shape[1])
    for penalty in _square_root(rho_covariance(hessian, PRIOR_PRECISION)).T @ chosen:
        change = root.T * penalty @ root / 2
        inner += change @ change
    whole = np.hstack([root @ _square_root(inner), moves / math.sqrt(dispersion)])
    return Adjusted("unconditional", replace(model, root=step.equations.among_all(whole)))


def _square_root(matrix: Floats) -> Floats:
    """L with LL' = `matrix`, which is symmetric. Negative eigenvalues are rounding error."""
    scale = np.sqrt(np.maximum(matrix.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(np.nan_to_num(matrix / scale / scale[:, None]))
    return scale[:, None] * vectors * np.sqrt(values.clip(0))
