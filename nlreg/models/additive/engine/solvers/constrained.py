"""The penalised normal equations, subject to the shapes of smooths.

The solution is the point of the shapes' cone that is nearest to the free solution, in the metric
of the equations (Meyer 2012).
"""

from dataclasses import replace

import numpy as np

from nlreg.errors import FormulaError
from nlreg.models.additive.engine.equations import Equations
from nlreg.models.additive.engine.given_df import Penalty
from nlreg.models.additive.engine.solvers.base import InnerSolver, Sampling
from nlreg.numerics.cone import Projection
from nlreg.records import Floats


class Constrained:
    """The solver where some smooth has a shape. `free` solves the equations without the shapes."""

    def __init__(self, free: InnerSolver) -> None:
        self.free, self.minimises = free, free.minimises

    def solve(self, equations: Equations, penalty: Penalty) -> tuple[Floats, int]:
        solution, sweeps = self.free.solve(equations, penalty)
        return within_shapes(
            equations, penalty.diagonal[equations.identified.kept], solution
        ), sweeps

    def sampling(self, equations: Equations, penalty: Penalty) -> Sampling:
        """The degrees of freedom are those of the face of the cone on which the fit lies (Meyer and
        Woodroofe 2000). The covariance is the free one: that of the face would be zero wherever
        the fit is flat, and the truth need not be."""
        free, diagonal = self.free.sampling(equations, penalty), penalty.diagonal
        solution = self.free.solve(equations, penalty)[0]
        face = Face(equations, diagonal[equations.identified.kept], solution)
        if not face.binding.any():
            return free
        # The influence matrix F = VG loses UW', where W = GU.
        times_gram, lost = equations.products.times, face.lost_root
        scores = np.column_stack([times_gram(each) for each in lost.T])
        moved = face.solution.times(scores.T).T
        moved_scores = np.column_stack([times_gram(each) for each in moved.T])
        fall = np.vecdot(lost, scores)
        fall_of_square = np.vecdot(moved, scores)
        fall_of_square += np.vecdot(lost, moved_scores - scores @ (lost.T @ scores))
        edf, ref_df = free.edf - fall, free.ref_df - 2 * fall + fall_of_square
        cone = face.projection.cone
        edges = np.cumsum(cone.sizes)[:-1]
        for at, binding in zip(
            np.split(cone.at, edges), np.split(face.binding, edges), strict=True
        ):
            if binding.all():
                edf[at] = ref_df[at] = 0
        return free._replace(edf=edf, ref_df=ref_df)


class Face:
    """The face of the cone that is nearest to the `free` solution, at a kept `penalty`."""

    def __init__(self, equations: Equations, penalty: Floats, free: Floats) -> None:
        self.solution = equations.solutions.at(penalty)
        self.projection = projection(equations, penalty)
        self.free = equations.origin + free
        self.binding = self.projection.binding(self.free)
        self.lost_root = self.projection.lost_root(self.binding)

    def holds(self, beta: Floats) -> bool:
        """Whether these kept coefficients lie on it, to within rounding error."""
        cone, deviations = self.projection.cone, self.projection.deviations
        own, free = (np.abs(cone.slack(each) / deviations) for each in (beta, self.free))
        return bool((own[self.binding] <= 1e-9 * free.max()).all())

    def times(self, vectors: Floats) -> Floats:
        """As the solution's own `times`, for moves within the face."""
        return self.solution.times(vectors) - vectors @ self.lost_root @ self.lost_root.T


def projection(equations: Equations, penalty: Floats) -> Projection:
    """Onto the cone, among the kept coefficients."""
    cone, kept = equations.predictors.cone, equations.identified.kept
    assert cone is not None
    if len(kept) < equations.predictors.size or equations.identified.constraints is not None:
        _check_identified(equations)
        cone = replace(cone, at=kept.searchsorted(cone.at))
    return Projection(cone, equations.solutions.at(penalty).times(cone.matrix(len(kept))).T)


def _check_identified(equations: Equations) -> None:
    identified, is_own = equations.identified, np.zeros(equations.predictors.size, bool)
    constraints = identified.constraints
    is_own[identified.kept] = True if constraints is None else ~constraints.any(axis=1)
    for curve, _, at in equations.predictors.curves:
        if curve.shape is not None and not is_own[curve.shape.on(at)[0]].all():
            cure = "Lower k, or drop fx=TRUE."
            if curve.wiggly.any():
                cure = (
                    "Drop any other term that is linear in its variable, and any level of by= "
                    "that has only one value of it."
                )
            raise FormulaError(
                f"The slope of {curve.shape.term} is collinear with other terms, so its shape "
                f"cannot be imposed. {cure}"
            )


def within_shapes(equations: Equations, penalty: Floats, solution: Floats) -> Floats:
    """The nearest `solution` of the equations in which every smooth has its shape."""
    if equations.predictors.cone is None:
        return solution
    return projection(equations, penalty).nearest(equations.origin + solution) - equations.origin
