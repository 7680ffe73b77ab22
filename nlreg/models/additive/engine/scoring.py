"""Local scoring (Hastie and Tibshirani 1990): iteratively reweighted fits with step halving.

It stops when a step, measured in standard errors, is below a tolerance, and the family's own
parameters have settled.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nlreg.data.chunks import Chunk, Chunks
from nlreg.errors import DataError
from nlreg.families.base import Family, Fit
from nlreg.families.coupled import Coupled
from nlreg.families.parameters import WithParameters
from nlreg.models.additive.engine.adaptation import adapted
from nlreg.models.additive.engine.joint import JointStep, is_joint
from nlreg.models.additive.engine.steps import Step, Stepper
from nlreg.models.additive.engine.working import (
    Problem,
    Working,
    constant_predictor,
    deviance_at,
    linear_predictor,
    shaped,
    weigh,
    weigh_start,
)
from nlreg.records import Floats

MAX_ITERATIONS = 200
_MAX_HALVINGS = 25
# Smoothness that is chosen anew at each iteration can cycle, so after this many it is held.
_LAST_CHOICE = 40
# Some fits only creep, as along the flat valleys of a sum of absolute values, or when a separated
# smooth's penalty shrinks with its weights. After this many iterations the tolerances are looser.
_PATIENCE = 60
# A step that leaves the deviance as it is, yet moves a linear predictor this far, is a coefficient
# on its way to infinity.
_SEPARATED_MOVE = 0.2
# A family's own exact method is tried at the start, and again this often.
_RETRY = 20
# A step that would gain less than this share of the deviance is near the end.
_NEAR = 0.01
# After a step of this squared length in standard errors, the working model's residuals show the
# same patterns as the fit's. A bound that grew with the rows would not do: a few rows in a long
# tail can hold the whole step.
_CLOSE = 100.0
# Parameters that are chosen with the smoothness are known to no more digits than it is.
_SETTLED = 2e-5


@dataclass(frozen=True)
class Scored:
    """Where local scoring ended. `problem` has the family with its parameters as estimated.

    If the data are separated, `runaway` is the direction in which the coefficients were going.
    A fit that `is_paused` is near its end, but has not taken its `step`.
    """

    problem: Problem
    stepper: Stepper
    step: Step
    beta: Floats
    iterations: int
    converged: bool
    runaway: Floats | None = None
    is_paused: bool = False

    def on(self, chunks: Chunks) -> "Scored":
        """The same fit, with passes over these chunks."""
        return replace(self, problem=replace(self.problem, chunks=chunks))

    def linear_predictor(self) -> Floats:
        """Every row's."""
        coefficients = self.problem.predictors.expand(self.beta)
        return self.problem.chunks.gather(
            partial(linear_predictor, self.problem.family, coefficients)
        )

    def shortfall(self) -> Floats | None:
        """How much further each row's linear predictors would go, if the fit were neither paused
        nor held back by the shapes of smooths. No basis can follow what a shape forbids."""
        if self.step.face is None and not self.is_paused:
            return None
        untaken = self.step.proposal - self.beta if self.is_paused else 0
        move = self.problem.predictors.expand(untaken + self.step.held_back())
        return self.problem.chunks.gather(partial(_product, move))

    def drift(self) -> Floats:
        """How far the step `runaway` moves each row's linear predictor."""
        assert self.runaway is not None
        moves = self.problem.predictors.expand(self.runaway)
        return self.problem.chunks.gather(partial(_moves, moves))


def local_scoring(
    problem: Problem,
    stepper: Stepper,
    start: Floats | None = None,
    gives_up: Callable[[Scored], bool] | None = None,
) -> Scored:
    """Fit by Fisher scoring, halving any step that is impossible or makes the fit worse.

    It begins at the coefficients `start`, or the stepper's guess, unless some row is astray there.
    Near its end it may pause once, and ends there if the caller then `gives_up`.
    """
    levels = _starting_levels(problem)
    constant = problem.predictors.constant(levels)
    if problem.family.is_linear:
        return _least_squares(problem, stepper, constant)
    null_deviance = _constant_deviance(problem, levels)
    worst = _worst_deviance(problem, constant, null_deviance)
    taken, start = None, stepper.guess.beta if start is None else start
    if start is not None and (at_start := weigh(problem, start)) and at_start.deviance <= worst:
        taken = start, at_start
    beta, first = taken or (constant, weigh_start(problem, constant))
    step = stepper.step(problem, first, beta, None, choose=True)
    scored = Scored(problem, stepper, step, step.proposal, iterations=1, converged=True)
    if exact := _exact(scored):
        return exact
    taken = taken or _first_step(problem, constant, step.proposal, worst)
    if taken is None:
        raise DataError(
            f"No coefficients were found that keep every mean valid for the {problem.family.name} "
            f"family with the {problem.family.link} link. Add an intercept, or use the log link."
        )
    scored = _iterate(scored, taken, null_deviance, worst, gives_up)
    problem, is_settled = scored.problem, scored.converged and scored.runaway is None
    if is_settled and (predictors := adapted(problem.predictors, scored.step)):
        problem = replace(problem, predictors=predictors)
        if working := weigh(problem, scored.beta):
            again = _iterate(
                replace(scored, problem=problem), (scored.beta, working), null_deviance, worst
            )
            return replace(again, iterations=scored.iterations + again.iterations)
    return scored


def _least_squares(problem: Problem, stepper: Stepper, constant: Floats) -> Scored:
    """The weights do not depend on the fit, so one working problem is all."""
    working = weigh_start(problem, constant)
    step = stepper.step(problem, working, constant, None, choose=True)
    if predictors := adapted(problem.predictors, step):
        problem = replace(problem, predictors=predictors)
        step = stepper.step(problem, working, constant, None, choose=True)
    return Scored(problem, stepper, step, step.proposal, iterations=1, converged=True)


def _worst_deviance(problem: Problem, constant: Floats, null_deviance: float) -> float:
    """A fit far past the constant's deviance has sent some row astray."""
    family = problem.family
    if not constant.any():
        return math.inf
    if not family.has_saturated_fit:
        return null_deviance + 0.01 * problem.totals.weight
    return 1.1 * null_deviance if null_deviance > 0 and not family.is_multivariate else math.inf


def _iterate(
    scored: Scored,
    first: tuple[Floats, Working],
    null_deviance: float,
    worst: float,
    gives_up: Callable[[Scored], bool] | None = None,
) -> Scored:
    """Go on from the step that was `scored`, which led to the `first` fit. No fit's deviance may be
    above `worst`."""
    problem, stepper, step = scored.problem, scored.stepper, scored.step
    taken: tuple[Floats, Working] | None = first
    estimates: list[Family] = []  # of its own parameters, since they were last extrapolated
    joint: JointStep | None = None
    settled = False
    for iteration in range(1, MAX_ITERATIONS):
        assert taken is not None
        beta, working = taken
        step = stepper.step(problem, working, beta, step, choose=iteration <= _LAST_CHOICE)
        scored = Scored(problem, stepper, step, beta, iteration, converged=True)
        negligible, stalled = _tolerances(scored, working, null_deviance)
        family = problem.family
        # With many rows a step is negligible before a few separated ones have reached the edge.
        is_suspect = working.rows_at_edge or (family.has_edge and step.size > stalled)
        if step.size <= max(stalled, negligible) and is_suspect and runs_away(scored):
            if working.rows_at_edge:
                return replace(scored, runaway=step.proposal - beta)
            negligible = stalled
        if is_joint(family):
            joint = JointStep.of(problem, stepper, step, beta, working.deviance, joint)
        close = _CLOSE * _dispersion(problem, working.deviance)
        if gives_up and negligible < (joint or step).size <= close and _can_pause(scored):
            if gives_up(paused := replace(scored, converged=False, is_paused=True)):
                return paused
            gives_up = None
        if joint is not None:
            if joint.size <= negligible + working.rounding:
                return scored
            taken = joint.take(problem, working.deviance, partial(stepper.roughness, step))
            if taken is None:
                return replace(scored, converged=joint.size <= 1e-6)
            problem = replace(problem, family=taken[1].family)
            continue
        is_negligible = step.size <= negligible + working.rounding
        # A likelihood's parameters, once settled, wait for the coefficients and are then checked.
        waits = settled and isinstance(family, WithParameters) and iteration < _PATIENCE
        if family.estimated and (is_negligible or not waits):
            latest = family.reestimate(_fit_for_parameters(scored, working))
            problem = replace(problem, family=latest.extrapolate(estimates))
            estimates = [*estimates, latest] if problem.family is latest else []
        settled = _has_settled(problem, family) or iteration >= _PATIENCE
        if settled and is_negligible:
            return scored
        if iteration % _RETRY == 0 and (exact := _exact(scored)):
            return exact
        ceiling = math.inf if family.estimated else worst
        if (taken := _next_step(problem, scored, working, ceiling)) is None:
            return replace(
                scored, converged=step.size <= 1e-6 * _dispersion(problem, working.deviance)
            )
    return replace(scored, iterations=MAX_ITERATIONS, converged=False)


def _can_pause(scored: Scored) -> bool:
    """A shape would move the penalties again, and the working weights of a coupled family are only
    part of its curvature."""
    problem = scored.problem
    is_plain = problem.predictors.cone is None and not isinstance(problem.family, Coupled)
    return is_plain and not scored.step.is_approach


def _fit_for_parameters(scored: Scored, working: Working) -> Fit:
    """Near the end that is the step's proposal, or the parameters would lag a step behind."""
    problem, step, beta = scored.problem, scored.step, scored.beta
    family = problem.family
    is_near = step.size <= _NEAR * family.deviance_size(working.deviance, problem.totals)
    if is_near and isinstance(family, WithParameters) and not family.can_overstep:
        beta = step.proposal
    return scored.stepper.fit_for_parameters(problem, step, beta, working.deviance)


def _has_settled(problem: Problem, before: Family) -> bool:
    """Whether the family's own parameters are where they were `before`."""
    family = problem.family
    if not family.has_moved(before):
        return True
    if not isinstance(family, WithParameters) or not isinstance(before, WithParameters):
        return False
    change = np.abs(family.coordinates - before.coordinates).max()
    return bool(len(problem.predictors.chosen_penalties) and change < _SETTLED)


def _dispersion(problem: Problem, deviance: float) -> float:
    """The unit of a step's size. Where the family fixes it, tiny weights must not loosen it."""
    totals = problem.totals
    if problem.family.known_dispersion:
        return min(totals.weight / totals.observations, 1.0)
    return abs(deviance) / totals.rows


def _tolerances(scored: Scored, working: Working, null_deviance: float) -> tuple[float, float]:
    """The size of a step that is negligible, and of one that leaves the deviance as it is.

    An estimated dispersion can fall to zero with the steps, so the constant's sets a floor.
    """
    problem = scored.problem
    dispersion = _dispersion(problem, working.deviance)
    null = _dispersion(problem, null_deviance) if math.isfinite(null_deviance) else dispersion
    # Chosen smoothness is itself known to only a few digits.
    relative = 1e-7 if len(problem.predictors.chosen_penalties) else 1e-13
    negligible = relative * dispersion * (1 + problem.totals.rows / 1000)
    if scored.iterations < _PATIENCE:
        return negligible, 1e-7 * max(dispersion, null)
    return max(negligible, 1e-5 * max(dispersion, 1e-6 * null)), max(dispersion, null)


def _product(coefficients: list[Floats], chunk: Chunk) -> Floats:
    return chunk.product(coefficients)


def _moves(direction: list[Floats], chunk: Chunk) -> Floats:
    return np.abs(chunk.product(direction)).max(axis=1)


def runs_away(scored: Scored) -> bool:
    direction = scored.problem.predictors.expand(scored.step.proposal - scored.beta)
    return bool(
        scored.problem.chunks.reduce(
            lambda chunk: np.count_nonzero(_moves(direction, chunk) > _SEPARATED_MOVE)
        )
    )


def _exact(scored: Scored) -> Scored | None:
    """The fit by the family's own method, which is for parametric terms alone."""
    problem, predictors = scored.problem, scored.problem.predictors
    if predictors.curves or problem.family.is_multivariate:
        return None
    free = predictors.layouts[0].parametric[scored.step.equations.identified.kept]
    found = problem.family.exact_fit(problem.chunks, predictors.expand(scored.beta)[0], free)
    return found and replace(
        scored,
        problem=replace(problem, family=found.family),
        beta=predictors.reduce([found.coefficients]),
        iterations=scored.iterations + found.steps,
    )


def _starting_levels(problem: Problem) -> Floats:
    """For each linear predictor, the constant that suits the mean of the starting means."""
    family, totals = problem.family, problem.totals

    def sums(chunk: Chunk) -> tuple[Floats, Floats]:
        offsets = [0.0 if offset is None else offset.sum() for offset in chunk.offsets]
        return chunk.weights @ family.start(chunk.y, chunk.weights, totals), np.array(offsets)

    means, offsets = problem.chunks.without_designs().reduce(sums)
    return family.linear_predictor(np.array([means / totals.weight]))[0] - offsets / totals.rows


def _constant_deviance(problem: Problem, levels: Floats) -> float:
    family = problem.family

    def of_chunk(chunk: Chunk) -> float:
        eta = shaped(family, constant_predictor(levels, chunk))
        mean = family.mean(eta)
        return (
            family.deviance(chunk.y, mean, chunk.weights) if family.allows(eta, mean) else math.inf
        )

    return problem.chunks.without_designs().reduce(of_chunk)


def _first_step(
    problem: Problem, beta: Floats, proposal: Floats, worst: float
) -> tuple[Floats, Working] | None:
    """The proposal, moved toward `beta` until it is valid and its deviance is at most `worst`."""
    for _ in range(_MAX_HALVINGS):
        if (trial := weigh(problem, proposal)) and trial.deviance <= worst:
            return proposal, trial
        proposal = (beta + proposal) / 2
    return None


def _next_step(
    problem: Problem, scored: Scored, at: Working, worst: float
) -> tuple[Floats, Working] | None:
    """The step's proposal, moved back until it is valid and no worse than the fit `at`."""
    step, beta, proposal = scored.step, scored.beta, scored.step.proposal
    roughness, direction = partial(scored.stepper.roughness, step), proposal - beta
    raw_direction = problem.predictors.expand(direction)

    def gain(working: Working) -> float:
        """Half the rate at which the deviance falls along the step."""
        return float(sum(map(np.vdot, raw_direction, working.score)))

    def descent(working: Working, where: Floats) -> float:
        return gain(working) - roughness(where, direction)

    rounding = (
        1e-11 * abs(at.deviance) + math.sqrt(abs(at.deviance) * at.rounding) / 100 + at.rounding
    )
    level = at.deviance + rounding
    worst_penalised = level + roughness(beta, beta) * (1 + 1e-11)
    # A penalty that has just grown makes `beta` look so rough that any step would pass. So the
    # deviance may also rise by little more than the working model predicts.
    predicted_rise = max(step.size - 2 * gain(at), 0)
    worst = min(max(worst, level), level + predicted_rise + step.size / 2)
    # The step goes downhill for the family's parameters that proposed it, not always for new ones.
    former = at.family if at.family.estimated else None
    # With a non-canonical link Fisher's step can swing past the minimum for ever, by less than
    # the deviance can show. The slope shows it.
    can_swing = former is None and at.family.link != at.family.canonical_link

    def is_worse(deviance: float, at: Floats) -> bool:
        return deviance > worst or deviance + roughness(at, at) > worst_penalised

    for halvings in range(_MAX_HALVINGS):
        # Most steps are taken whole, but one that was too long is often so again.
        is_hopeless = halvings > 0 and is_worse(deviance_at(problem, proposal, former), proposal)
        if not is_hopeless and (trial := weigh(problem, proposal, former)):
            swings = (
                can_swing and halvings < 3 and descent(trial, proposal) < -0.6 * descent(at, beta)
            )
            if not (is_worse(trial.former_deviance, proposal) or swings):
                return proposal, trial
        proposal = (beta + proposal) / 2
    return None
