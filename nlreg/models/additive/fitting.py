"""Fitting an additive model whose smooths are built: run local scoring, and say what went wrong."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np

from nlreg.data.chunks import InMemory
from nlreg.data.columns import Factor
from nlreg.errors import ConvergenceWarning, FormulaError, NlregError, warn
from nlreg.families import Family, Response
from nlreg.families.distributional import Distributional
from nlreg.formula.design.design import Design, RightSide
from nlreg.formula.language.evaluate import Scope
from nlreg.formula.sample import Sample
from nlreg.inference.checks import Check
from nlreg.inference.covariance import Covariance
from nlreg.models.additive.columns import Columns
from nlreg.models.additive.engine.curvature import exact_hessian
from nlreg.models.additive.engine.estimate import (
    Estimate,
    Smoothness,
    estimate,
    for_inference,
    smoothness,
)
from nlreg.models.additive.engine.identifiability import IllConditioned
from nlreg.models.additive.engine.joint import joint_covariance
from nlreg.models.additive.engine.nondegenerate import nondegenerate_covariance
from nlreg.models.additive.engine.predictors import Predictors
from nlreg.models.additive.engine.sandwich import Adjusted, sandwich, unconditional
from nlreg.models.additive.engine.scoring import Scored, local_scoring
from nlreg.models.additive.engine.simple_fits import null_means
from nlreg.models.additive.engine.smoothness import Method
from nlreg.models.additive.engine.solvers.backfitting import Backfitting
from nlreg.models.additive.engine.solvers.base import InnerSolver
from nlreg.models.additive.engine.solvers.constrained import Constrained
from nlreg.models.additive.engine.solvers.direct import Direct
from nlreg.models.additive.engine.solvers.local import Local
from nlreg.models.additive.engine.steps import Stepper
from nlreg.models.additive.engine.working import Problem
from nlreg.models.additive.large.clusters import Clusters
from nlreg.models.additive.large.streamed import Streamed, score_all_rows, total
from nlreg.models.additive.solution import Predictor, Solution
from nlreg.models.base.call import Call, clusters_of
from nlreg.models.base.fitted import LEAST_DF
from nlreg.models.base.notices import HeldByPrior, NoScale, Notice, Separation, Unstable
from nlreg.records import Floats
from nlreg.terms.smooth.space import Space
from nlreg.terms.smooth.term import Smooth

# Random effects with more coefficients than this are eliminated before the rest is factorised.
_MANY_LEVELS = 100
# The cross-products of more columns than this would take gigabytes.
_MAX_COLUMNS = 12_000
_IGNORED = 1e-9  # a robustness weight that only the floor under Huber's threshold gives


class Terms(NamedTuple):
    """One formula's design, with the spaces and the smooths that were built for it."""

    design: Design
    spaces: Sequence[Space] = ()
    smooths: Sequence[Smooth] = ()


@dataclass(frozen=True)
class Fitting:
    """One run of local scoring, with the `columns` of each linear predictor and where it ended."""

    columns: Sequence[Columns]
    scored: Scored
    eta: Floats

    def restore(self, coefficients: Floats) -> Floats:
        """Rows that belong to the fitted columns, as rows that belong to the user's."""
        pairs = zip(self.columns, self.scored.problem.predictors.spans, strict=True)
        return np.concatenate([columns.restore(coefficients[span]) for columns, span in pairs])

    # A fit with correlated errors scores decorrelated rows, and replaces what follows.

    @property
    def plain(self) -> Scored:
        """The fit of the rows as they are, with their own family."""
        return self.scored

    @property
    def family(self) -> Family:
        return self.plain.problem.family

    def working(self, response: Response) -> tuple[Floats, Floats]:
        """The working weights, and working residuals that are independent."""
        return self.family.working(response.y, self.family.mean(self.eta), response.weights)

    def deviance(self, response: Response) -> float:
        return self.family.deviance(response.y, self.family.mean(self.eta), response.weights)

    def pearson(self, response: Response, mean: Floats, edf: float) -> float:
        return self.family.pearson(response.y, mean, response.weights, edf)

    def with_errors(self, solution: Solution, vcov: str | None) -> Solution:
        """The solution, with what is known of the errors' correlation."""
        return solution


@dataclass(frozen=True)
class _LargeFitting(Fitting):
    """`scored` is of all the rows. `eta` and `in_sample` are that same fit in the sample's."""

    in_sample: Scored

    @property
    def plain(self) -> Scored:
        return self.in_sample

    def deviance(self, response: Response) -> float:
        return total(self.scored, self.family.deviance)


Scoring = Callable[[Sequence[Columns], Problem, Stepper], Fitting]


def score_independent(columns: Sequence[Columns], problem: Problem, stepper: Stepper) -> Fitting:
    scored = local_scoring(problem, stepper)
    return Fitting(columns, scored, scored.linear_predictor())


def designs_for(design: Design, family: Family) -> list[Design]:
    """One design that all the linear predictors share, or one for each.

    A parameter that has no formula is a constant.
    """
    count, given = family.predictors, len(design.sides)
    if given > count or (family.shares_formula and given not in (0, count)):
        wanted = (
            "one formula" if count == 1 else f"{count}, for {', '.join(family.columns('link'))}"
        )
        raise FormulaError(f"The list has {given} formulas, but {family.title} takes {wanted}.")
    if not given and family.shares_formula and count > 1 and design.offsets:
        raise FormulaError(
            f"An offset is ambiguous with the {family.name} family, which has a linear predictor "
            "for each class. Make its variable an ordinary term, or give a formula for each class."
        )
    if count == 1 or (family.shares_formula and not given):
        return [design]
    designs = list(map(design.of_side, design.sides)) or [design]
    return designs + [design.of_side(RightSide(True, (), (), ()))] * (count - len(designs))


def run_scoring(
    sample: Sample,
    response: Response,
    formulas: Sequence[Terms],
    method: Method,
    scoring: Scoring = score_independent,
) -> Fitting:
    """`formulas` are as `designs_for` gives them."""
    family, first = response.family, formulas[0]
    local = any(space.smoother for each in formulas for space in each.spaces)
    if local and family.is_multivariate:
        raise FormulaError(f"lo() cannot be used with {family.title}. Use s() in its place.")
    if not all(each.design.names or each.smooths for each in formulas):
        raise FormulaError("The formula has no terms and no intercept, so there is nothing to fit.")
    levels = 0
    if method.is_likelihood and not local and not family.is_multivariate:
        large = [s for s in first.smooths if s.transform is None and s.raw_size > _MANY_LEVELS]
        if large:
            others = [smooth for smooth in first.smooths if smooth not in large]
            formulas = [first._replace(smooths=[*others, *large])]
            levels = sum(smooth.raw_size for smooth in large)

    def run(columns: list[Columns]) -> Fitting:
        copies, rows = family.predictors // len(columns), [c.rows(sample.scope) for c in columns]
        size = sum(each.size for each in rows) * copies
        if (width := size - levels) > _MAX_COLUMNS:
            raise FormulaError(
                f"The terms have {width:,} columns in all, and the limit is {_MAX_COLUMNS:,}. Use "
                "fewer levels or a smaller k. Random effects do not count if REML or ML fits them "
                "in a family of one linear predictor, without lo()."
            )

        def chunks_of(scope: Scope, response: Response) -> InMemory:
            designs = tuple(each.rows(scope).for_sums(width * size) for each in columns)
            offsets = tuple(each.design.offset(scope) for each in columns)
            return InMemory(designs * copies, offsets * copies, response.y, response.weights)

        layouts = [c.layout(each.spaces) for c, each in zip(columns, formulas, strict=True)]
        predictors = Predictors(layouts * copies, eliminated=levels)
        centre = columns[0].centre if columns[0].whitening is None else None
        stepper = Stepper(_inner_solver(predictors), method, centre)
        problem = Problem.of(chunks_of(sample.scope, response), predictors, family)
        if sample.whole is None:
            return scoring(columns * copies, problem, stepper)
        designs = tuple(each.design for each in columns) * copies
        scored = score_all_rows(sample.whole, chunks_of, designs, problem, stepper)
        in_sample = scored.on(problem.chunks)
        return _LargeFitting(columns * copies, scored, in_sample.linear_predictor(), in_sample)

    columns = [Columns(each.design, each.smooths) for each in formulas]
    if len(columns) == 1:  # the conditioning of only one design is watched
        with suppress(IllConditioned):
            return run([columns[0].centred(sample.scope)])
    return run([each.whitened(sample.scope, sample.whole) for each in columns])


def _inner_solver(predictors: Predictors) -> InnerSolver:
    is_local = any(placed.curve.smoother for placed in predictors.curves)
    if predictors.cone is not None:
        return Constrained(Local() if is_local else Direct())
    if is_local:
        return Local()
    if predictors.curves and not len(predictors.chosen_penalties):
        return Backfitting()
    return Direct()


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
