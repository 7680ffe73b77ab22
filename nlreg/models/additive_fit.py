"""Fitting an additive model with given smooths: run local scoring, and gather the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nlreg.errors import ConvergenceWarning, FormulaError, first_few, warn
from nlreg.formula.sample import Sample
from nlreg.models.additive_rows import Columns
from nlreg.models.response import Response
from nlreg.records import Floats, record
from nlreg.solvers.additive import AdditiveSolver, Estimate, IllConditioned, null_means
from nlreg.solvers.families import Family
from nlreg.solvers.huber import huber_dispersion
from nlreg.solvers.layout import Layout
from nlreg.solvers.penalised import CrossProducts
from nlreg.solvers.rows import Rows
from nlreg.solvers.scoring import Problem, Scored, local_scoring
from nlreg.solvers.shape import retuning
from nlreg.terms.columns import Factor
from nlreg.terms.smooth.space import Space
from nlreg.terms.smooth.term import Smooth

# A random effect with more levels than this is eliminated before the rest is factorised.
_MANY_LEVELS = 100
# The cross-products of more columns than this would take gigabytes.
_MAX_COLUMNS = 12_000
_IGNORED = 1e-9  # a robustness weight that only the floor under Huber's threshold gives
_UNSTABLE = (
    "The fit of {} is unstable: these rows cannot tell its lo() terms from the others, so it "
    "magnifies the noise. Raise the spans, drop a term, or use s()."
)
_NO_SCALE = (
    "Beside the largest residual, the robust scale is zero. If that is because most rows lie "
    "exactly on the fit, the others count for nothing and the standard errors mean nothing."
)


@record("additive_fit")
class AdditiveFit:
    """A fitted sum of terms. Coefficients are the design's, then those of each of `smooths`.

    `pearson` is the sum of squared Pearson residuals. The penalised cross-products, `products` and
    `penalty`, are kept where there are smooths to test; chosen smoothness is REML's there.
    """

    family: Family
    smooths: tuple[Smooth, ...]
    estimate: Estimate
    pearson: float
    products: CrossProducts | None
    penalty: Floats
    iterations: int
    sweeps: int
    converged: bool
    separated: bool
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fitting:
    """One run of local scoring, with what it ran on."""

    columns: Columns
    solver: AdditiveSolver
    scored: Scored


def fit_matrix(x: Floats, response: Response, offset: Floats | None) -> tuple[Scored, Estimate]:
    """A GLM on a well-conditioned matrix whose first column is the constant."""
    family = response.family
    problem = Problem(Rows.of(x), response.y, response.weights, offset, family, 0, retuning(family))
    solver = AdditiveSolver(problem, Layout(np.arange(x.shape[1]), True), "REML")
    scored = local_scoring(problem, solver)
    return scored, solver.estimate(scored.beta)


def run_scoring(
    sample: Sample,
    response: Response,
    spaces: Sequence[Space],
    smooths: Sequence[Smooth],
    method: str,
) -> Fitting:
    family = response.family
    local = any(space.smoother for space in spaces)
    if local and family.distribution == "multinomial":
        raise FormulaError("lo() does not go with the multinomial family. Use s() in its place.")
    if len(family.classes) > 2 and sample.offset is not None:
        raise FormulaError(
            "An offset cannot say to which of the multinomial family's classes it belongs. "
            "Make its variable an ordinary term."
        )
    levels = 0
    effects = [s for s in smooths if s.transform is None and len(s.labels) == 1]
    if effects and method == "REML" and not local and family.distribution != "multinomial":
        largest = max(effects, key=lambda smooth: smooth.raw_size)
        if largest.raw_size > _MANY_LEVELS:
            smooths, levels = [*(s for s in smooths if s is not largest), largest], largest.raw_size

    def run(columns: Columns) -> Fitting:
        rows, y, weights = columns.rows(sample.scope), response.y, response.weights
        problem = Problem(rows, y, weights, sample.offset, family, levels, retuning(family))
        if (width := (rows.size - levels) * problem.outputs) > _MAX_COLUMNS:
            raise FormulaError(
                f"The terms have {width:,} columns in all, and the limit is {_MAX_COLUMNS:,}. Use "
                'fewer levels or a smaller k; one bs="re" term fitted by REML does not count.'
            )
        guard = columns.centre if columns.whitening is None else None
        solver = AdditiveSolver(problem, columns.layout(spaces), method, guard)
        return Fitting(columns, solver, local_scoring(problem, solver))

    columns = Columns(sample.design, smooths)
    if not (sample.design.names or smooths):
        raise FormulaError("The formula has no terms and no intercept, so there is nothing to fit.")
    try:
        return run(columns.centred(sample.scope))
    except IllConditioned:
        return run(columns.whitened(sample.scope))


def finish(
    sample: Sample, response: Response, fitting: Fitting, notes: list[str]
) -> tuple[AdditiveFit, Floats]:
    """Gather the covariance and the dispersion, and say what went wrong."""
    solver, scored, columns = fitting.solver, fitting.scored, fitting.columns
    family, y, weights = scored.family, response.y, response.weights
    mean = family.mean(scored.eta)
    if family.distribution == "huber":
        trust = family.trust(y - mean, weights)
        solver.unweigh(scored.beta, float(trust.sum()) / len(y))
    estimate = solver.estimate(scored.beta)
    if family.distribution == "huber":
        pearson = huber_dispersion(family, y, mean, weights, estimate.edf.sum())
        if trust.min() < _IGNORED:
            notes = [*notes, _NO_SCALE]
    else:
        pearson = family.pearson(y, mean, weights)
    outputs = solver.problem.outputs
    restore = partial(columns.restore, outputs=outputs)
    estimate = replace(
        estimate, coefficients=restore(estimate.coefficients), root=restore(estimate.root)
    )
    if estimate.response is not None:
        estimate = replace(estimate, response=restore(restore(estimate.response).T))
    converged = scored.converged and solver.smoothness_found
    if scored.drift is not None:
        notes = [separation_message(sample, scored), *notes]
        warn(notes[0])
    elif not converged:
        warn(_unconverged_message(sample, scored), ConvergenceWarning)
    elif estimate.response is not None and _overshoots(response, family, mean, estimate, sample):
        notes = [_UNSTABLE.format(sample.design.response_label), *notes]
        warn(notes[0])
    products, penalty = solver.for_tests() if columns.smooths else (None, solver.penalty)
    fit = AdditiveFit(
        family,
        tuple(columns.smooths),
        estimate,
        pearson,
        products,
        penalty,
        scored.iterations,
        solver.sweeps,
        converged,
        scored.drift is not None,
        tuple(notes),
    )
    return fit, mean


def _overshoots(
    response: Response, family: Family, mean: Floats, estimate: Estimate, sample: Sample
) -> bool:
    """Whether a fit with local terms does worse than a constant, or would on average with noise."""
    y, weights = response.y, response.weights
    if estimate.ref_df.sum() < 1:
        return True
    if not sample.design.intercept or family.distribution == "huber":
        return False
    null = family.deviance(y, null_means(family, y, weights, sample.offset), weights)
    return family.deviance(y, mean, weights) > 1.001 * null + 1e-20 * float(weights @ y**2)


def _unconverged_message(sample: Sample, scored: Scored) -> str:
    response, family = sample.design.response_label, scored.family
    if scored.converged:
        return f"The search for the smoothness of {response} did not converge. Give the terms df=."
    cure = "Use fewer or smoother terms."
    if family.can_overstep:
        cure = (
            f"The {family.link} link lets means leave their range; try link={family.safe_link!r}."
        )
    if family.distribution == "huber":
        cure = "Most rows may lie exactly on the fit, which leaves no scale; try least squares."
    return f"The fit of {response} did not converge in {scored.iterations} iterations. {cure}"


def separation_message(sample: Sample, scored: Scored) -> str:
    """Name the levels, or else the variables, along which the linear predictor runs away."""
    assert scored.drift is not None
    running, causes = scored.drift > 0.05, []
    for variable in sample.design.variables if not running.all() else ():
        column = sample.table.columns[variable.name]
        if isinstance(column, Factor):
            codes, levels = column.codes, column.levels
        elif len(values := np.unique(column)) == 2:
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
    response = sample.design.response_label
    several = len(scored.family.classes) > 2
    what = "has a class that is ruled out" if several else "is predicted exactly"
    if causes:
        cause, cure = f"{what} where {first_few(causes)}", "Merge or leave out these levels"
    else:
        names = [variable.name for variable in sample.design.variables]
        listed = ", ".join(names[:8]) + ", ..." * (len(names) > 8) or "the constant"
        cause = f"{what} in {running.sum():,} rows by {listed}"
        cure = "Use fewer or smoother terms"
    return (
        f"Separation: {response} {cause}, so some coefficients are infinite in theory and their "
        f"standard errors mean nothing. Predictions stand. {cure}."
    )
