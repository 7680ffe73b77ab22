"""From the end of local scoring to a `Solution`: its covariance, and what went wrong."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap

import numpy as np

from nlreg.data.columns import Factor
from nlreg.errors import ConvergenceWarning, NlregError, warn
from nlreg.families import Family, Response
from nlreg.families.distributional import Distributional
from nlreg.formula.sample import Sample
from nlreg.inference.checks import Check
from nlreg.inference.covariance import Covariance
from nlreg.models.additive.engine.curvature import exact_hessian
from nlreg.models.additive.engine.estimate import (
    Estimate,
    Smoothness,
    estimate,
    for_inference,
    smoothness,
)
from nlreg.models.additive.engine.joint import joint_covariance
from nlreg.models.additive.engine.nondegenerate import nondegenerate_covariance
from nlreg.models.additive.engine.sandwich import Adjusted, sandwich, unconditional
from nlreg.models.additive.engine.scoring import Scored
from nlreg.models.additive.engine.simple_fits import null_means
from nlreg.models.additive.engine.solvers.direct import Direct
from nlreg.models.additive.fitting import Fitting
from nlreg.models.additive.large.clusters import Clusters
from nlreg.models.additive.large.streamed import Streamed, total
from nlreg.models.additive.solution import Predictor, Solution
from nlreg.models.base.call import Call, clusters_of
from nlreg.models.base.fitted import LEAST_DF
from nlreg.models.base.notices import HeldByPrior, NoScale, Notice, Separation, Unstable
from nlreg.records import Floats

_IGNORED = 1e-9  # a robustness weight that only the floor under Huber's threshold gives


def finish(
    call: Call,
    sample: Sample,
    response: Response,
    fitting: Fitting,
    notes: Sequence[Notice] = (),
    checks: Sequence[Check] = (),
) -> tuple[Solution, Floats]:
    """Gather the covariance and the dispersion, and say what went wrong."""
    scored, restore = for_inference(fitting.scored), fitting.restore
    family, y, weights = fitting.family, response.y, response.weights
    mean, found = family.mean(fitting.eta), estimate(scored)
    if family.is_robust and family.robustness_weights(y - mean, weights).min() < _IGNORED:
        notes = [*notes, NoScale()]
    if isinstance(family, Distributional):
        for held in starmap(HeldByPrior, family.held_by_prior(fitting.eta)):
            held = replace(held, rows=round(held.rows * scored.problem.totals.rows / sample.n))
            notes = [*notes, held]
            if held.vanished:
                warn(held.sentence)
    pearson = fitting.pearson(response, mean, found.edf.sum())
    tested = smoothness(scored) if scored.problem.predictors.curves else None
    adjusted = None
    if not sample.scope.in_fold:  # where a refit only predicts
        if tested is not None and tested.hessian is not None and not family.is_robust:
            tested = replace(tested, hessian=exact_hessian(scored, tested.hessian))
        adjusted = _adjusted(
            call, sample, scored, found, family=family, tested=tested, pearson=pearson
        )

    def completed(covariance: Covariance) -> Covariance:
        covariance = joint_covariance(scored.problem, scored.step, scored.beta, covariance)
        return replace(covariance, root=restore(covariance.root))

    if adjusted is not None:
        adjusted = replace(adjusted, covariance=completed(adjusted.covariance))
    covariance = completed(found.covariance)
    found = replace(found, coefficients=restore(found.coefficients), covariance=covariance)
    if found.response is not None:
        found = replace(found, response=restore(restore(found.response).T))
    choice = scored.step.choice
    converged = scored.converged and (choice is None or choice.converged)
    if scored.runaway is not None:
        notes = [separation(sample, fitting.plain), *notes]
        warn(notes[0].sentence)
    elif not converged:
        warn(_unconverged_message(sample, fitting.plain), ConvergenceWarning)
    elif found.response is not None and _overshoots(response, family, mean, found, sample):
        notes = [Unstable(sample.design.response_label or ""), *notes]
        warn(notes[0].sentence)
    fit = Solution(
        family=family,
        predictors=tuple(
            Predictor.of(name, columns.design, tuple(columns.smooths))
            for name, columns in zip(family.predictor_names, fitting.columns, strict=True)
        ),
        estimate=found,
        pearson=pearson,
        smoothness=tested,
        iterations=scored.iterations,
        sweeps=scored.step.sweeps,
        converged=converged,
        separated=scored.runaway is not None,
        notes=tuple(notes),
        checks=tuple(checks),
        adjusted=adjusted,
    )
    return fitting.with_errors(fit, call.options.vcov), mean


def _adjusted(
    call: Call,
    sample: Sample,
    scored: Scored,
    found: Estimate,
    family: Family,
    tested: Smoothness | None,
    pearson: float,
) -> Adjusted | None:
    """The covariance that `vcov` and `cluster` ask for. The default for clusters is vcovCL's."""
    kind, clusters, problem = call.options.vcov, clusters_of(call, sample), scored.problem
    if kind in (None, "conditional") and clusters is None:
        if kind is None and _needs_wider_bands(scored):
            # The first linear predictor's smooths are treated as in any other family.
            later = problem.predictors.chosen_penalties[:, problem.predictors.spans[0].stop :]
            return Adjusted(
                "unconditional",
                nondegenerate_covariance(scored.step, np.asarray(later.any(axis=1))),
            )
        return None
    df = problem.totals.observations - found.edf.sum()
    if df <= LEAST_DF:
        raise NlregError("vcov= and cluster= need residuals, and this fit has no residual df.")
    if sample.drawn and not family.known_dispersion:  # so far it is only the sample's
        pearson = total(scored, partial(family.pearson, edf=found.edf.sum()))
    dispersion = 1.0 if family.known_dispersion else pearson / df
    if kind in ("conditional", "unconditional"):
        if clusters is not None:
            raise NlregError(
                f"vcov={kind!r} assumes independent rows. Leave out either vcov= or cluster=."
            )
        return unconditional(scored, found, dispersion)
    if clusters is None:
        return sandwich(scored, found, tested, dispersion, kind, clusters=0)
    if isinstance(chunks := problem.chunks, Streamed):
        assert call.source is not None
        everywhere = Clusters.find(chunks.rows, call.source.cluster)
        chunks, count = chunks.with_clusters(everywhere), everywhere.count
    else:
        chunks, count = chunks.with_extra(cluster=clusters), int(clusters.max()) + 1
    scored = scored.on(chunks)
    kind = kind or ("HC1" if family.is_linear else "HC0")
    return sandwich(scored, found, tested, dispersion, kind, count)


def _needs_wider_bands(scored: Scored) -> bool:
    """Whether a marginal likelihood chose the smoothness of a spread or a shape."""
    predictors, stepper = scored.problem.predictors, scored.stepper
    if not isinstance(scored.problem.family, Distributional) or scored.step.choice is None:
        return False
    is_chosen = predictors.chosen_penalties[:, predictors.spans[0].stop :].any()
    return bool(is_chosen) and stepper.method.is_likelihood and isinstance(stepper.solver, Direct)


def _overshoots(
    response: Response, family: Family, mean: Floats, estimate: Estimate, sample: Sample
) -> bool:
    """Whether a fit with local terms does worse than a constant, or would on average with noise."""
    y, weights = response.y, response.weights
    if estimate.ref_df.sum() < 1:
        return True
    if not sample.design.intercept or family.is_robust:
        return False
    null = family.deviance(y, null_means(family, y, weights, sample.offset), weights)
    return family.deviance(y, mean, weights) > 1.001 * null + 1e-20 * float(np.sum(weights @ y**2))


def _unconverged_message(sample: Sample, scored: Scored) -> str:
    response, family = sample.design.response_label, scored.problem.family
    if scored.converged:
        return f"The search for the smoothness of {response} did not converge. Give the terms df=."
    cure = "Use fewer or smoother terms."
    if family.can_overstep:
        cure = (
            f"The {family.link} link can give means that the family cannot have; try "
            f"link={family.safe_link!r}."
        )
    if family.is_robust:
        cure = (
            "Most rows may lie exactly on the fit, which makes the robust scale zero; try least "
            "squares."
        )
    return f"The fit of {response} did not converge in {scored.iterations} iterations. {cure}"


def separation(sample: Sample, scored: Scored) -> Separation:
    """Name the levels, or else the variables, along which the linear predictor runs away."""
    running, causes = scored.drift() > 0.05, []
    for variable in sample.design.variables if not running.all() else ():
        column = sample.table.columns[variable.name]
        if isinstance(column, Factor):
            codes, levels = column.codes, column.levels
        elif not variable.width and len(values := np.unique(column)) == 2:
            codes, levels = (
                np.searchsorted(values, column),
                tuple(variable.display(values).tolist()),
            )
        else:
            continue
        seen, steady = (
            np.bincount(c[c >= 0], minlength=len(levels)) for c in (codes, codes[~running])
        )
        causes += [f"{variable.name} = {levels[i]!r}" for i in np.flatnonzero(seen * (steady == 0))]
    return Separation(
        response=sample.design.response_label or "",
        several_classes=scored.problem.family.has_class_columns,
        levels=tuple(causes),
        variables=tuple(variable.name for variable in sample.design.variables),
        rows=round(running.sum() * scored.problem.totals.rows / sample.n),
    )
