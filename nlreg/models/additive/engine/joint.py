"""Coefficients and a family's own parameters together, where their errors are correlated.

Let V be the coefficients' covariance at known parameters, C the information that they share with
the parameters, and I the parameters' own. Once the coefficients are profiled out, the parameters
have the information I − C'VC = (LL')⁻¹. An error Lz in them moves the coefficients by −VCLz.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeGuard

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.families import Family
from nlreg.families.entangled import Entangled
from nlreg.inference.covariance import Covariance
from nlreg.models.additive.engine.solvers.constrained import Face
from nlreg.models.additive.engine.steps import Step, Stepper
from nlreg.models.additive.engine.working import Problem, Working, fit_at, weigh
from nlreg.numerics.penalised import Factorisation
from nlreg.numerics.rows import transposed_times
from nlreg.records import Bools, Floats

# With a smaller share of its information left, the coefficients can stand in for a parameter.
_ALIASED = 1e-7
_LARGEST_MOVE, _MOST_OVERSHOOT = 1.0, 10.0
_MAX_HALVINGS = 25


class _Profile(NamedTuple):
    """The parameters' score, and C, VC and I."""

    score: Floats
    shared: Floats
    moves: Floats
    information: Floats

    def root(self, free: Bools) -> Floats:
        """L, if only the `free` parameters are estimated."""
        scale = free / np.sqrt(np.maximum(self.information.diagonal(), 1e-300))
        left = self.information - self.shared.T @ self.moves
        values, vectors = np.linalg.eigh(left * scale * scale[:, None])
        known = values > _ALIASED
        return scale[:, None] * vectors[:, known] / np.sqrt(values[known])


def is_joint(family: Family) -> TypeGuard[Entangled]:
    return family.estimated and not family.has_orthogonal_parameters


def _profile(
    family: Entangled, problem: Problem, step: Step, beta: Floats, inverse: Factorisation | Face
) -> _Profile:
    equations, fit = step.equations, fit_at(problem, beta)

    def sums(chunk: Chunk) -> tuple[Floats, Floats, Floats]:
        found = family.parameter_derivatives(fit.rows(chunk))
        shared = transposed_times(chunk.designs[0], np.ascontiguousarray(found.shared))
        return np.ones(len(chunk.y)) @ found.scores, shared, found.information

    score, raw, information = problem.chunks.reduce(sums)
    shared = problem.predictors.reduce([raw])[equations.identified.kept]
    moves = inverse.times(shared.T).T
    return _Profile(score, shared, moves, information)


@dataclass(frozen=True)
class JointStep:
    """Newton's step from `beta` and the `family`. Estimated in turn, the two would take dozens.

    `size` is its squared length in standard errors. `allowance` is how far it lowers the
    log-determinant of the marginal likelihood, and so how far it may raise the deviance. `whole` is
    the parameters' step before it was shortened.
    """

    family: Entangled
    beta: Floats
    of_coefficients: Floats
    of_parameters: Floats
    whole: Floats
    size: float
    allowance: float

    @classmethod
    def of(
        cls,
        problem: Problem,
        stepper: Stepper,
        step: Step,
        beta: Floats,
        deviance: float,
        last: "JointStep | None",
    ) -> "JointStep":
        """`step` is the one at known parameters."""
        family, equations, alone = problem.family, step.equations, step.proposal - beta
        assert is_joint(family)
        profile = _profile(family, problem, step, beta, step.inverse)
        slope = family.determinant_slope(stepper.fit_for_parameters(problem, step, beta, deviance))
        # With tiny weights the determinant would outweigh the likelihood.
        slope *= min(problem.totals.weight / problem.totals.observations, 1)
        gradient = profile.score - slope / 2 - alone[equations.identified.kept] @ profile.shared

        def newton(free: Bools) -> Floats:
            root = profile.root(free)
            return root @ (gradient @ root)

        whole = move = family.unpressed_move(newton, np.ones(len(gradient), bool))
        if last is not None and slope.any():
            move = move / last.overshoot(family, move)
        reach = np.minimum(family.room(move), _LARGEST_MOVE)
        move = move / float((np.abs(move) / reach.clip(1e-300)).max(initial=1))
        return cls(
            family=family,
            beta=beta,
            of_coefficients=step.with_shapes(
                step.proposal - equations.among_all(profile.moves @ move)
            )
            - beta,
            of_parameters=move,
            whole=whole,
            size=step.size + float(gradient @ whole),
            allowance=-float(slope @ move),
        )

    def overshoot(self, reached: Entangled, following: Floats) -> float:
        """How many times too long it was, by the secant to the `following` step.

        The information lacks the determinant's curvature, which matters where the data say little.
        """
        taken = reached.coordinates - self.family.coordinates
        ratio = (self.whole - following) @ taken / (taken @ taken + 1e-300)
        return float(np.clip(ratio, 1, _MOST_OVERSHOOT))

    def take(
        self, problem: Problem, deviance: float, roughness: Callable[[Floats, Floats], float]
    ) -> tuple[Floats, Working] | None:
        """The step, halved until the penalised deviance does not rise."""
        level = deviance + roughness(self.beta, self.beta) + 1e-11 * abs(deviance)
        for share in 0.5 ** np.arange(_MAX_HALVINGS):
            family = self.family.at(self.family.coordinates + share * self.of_parameters)
            beta = self.beta + share * self.of_coefficients
            trial = weigh(replace(problem, family=family), beta)
            # The roughness is NaN for a solver that minimises nothing, and any step then passes.
            worst = level + share * self.allowance - roughness(beta, beta)
            if trial and not trial.deviance > worst:
                return beta, trial
        return None


def joint_root(
    problem: Problem, step: Step, beta: Floats, root: Floats
) -> tuple[Floats, Floats | None]:
    """`root`, of the kept coefficients' covariance, with columns for the error in the family's
    parameters; and the rows that those parameters add to it, unless they are taken as known."""
    if not is_joint(family := problem.family):
        return root, None
    profile = _profile(family, problem, step, beta, step.equations.solutions.at(step.kept_penalty))
    own = profile.root(family.is_free)
    return np.hstack([root, -profile.moves @ own]), np.pad(own, ((0, 0), (root.shape[1], 0)))


def joint_covariance(
    problem: Problem, step: Step, beta: Floats, covariance: Covariance
) -> Covariance:
    """The covariance of all the coefficients, allowing for that error if it does not already."""
    if not is_joint(problem.family) or covariance.parameters is not None:
        return covariance
    root, own = joint_root(problem, step, beta, covariance.root[step.equations.identified.kept])
    return replace(covariance, root=step.equations.among_all(root), parameters=own)
