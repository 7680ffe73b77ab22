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
        fit = equations.origin + self.solve(equations, penalty)[0]
        face = Face(equations, diagonal[equations.identified.kept], fit)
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
    """The face of the cone on which the kept coefficients `beta` lie, at a kept `penalty`."""

    def __init__(self, equations: Equations, penalty: Floats, beta: Floats) -> None:
        self.solution = equations.solutions.at(penalty)
        self.projection = projection(equations, penalty)
        self.binding = self.projection.binding(beta)
        self.lost_root = self.projection.lost_root(self.binding)

    def holds(self, beta: Floats) -> bool:
        return bool(self.projection.binding(beta)[self.binding].all())

    def times(self, vectors: Floats) -> Floats:
        """As the solution's own `times`, for moves within the face."""
        return self.solution.times(vectors) - vectors @ self.lost_root @ self.lost_root.T


def projection(equations: Equations, penalty: Floats) -> Projection:
    """Onto the cone, among the kept coefficients."""
    cone, identified = equations.predictors.cone, equations.identified
    assert cone is not None
    kept, constraints = identified.kept, identified.constraints
    at = kept.searchsorted(cone.at).clip(max=len(kept) - 1)
    if (kept[at] != cone.at).any() or (constraints is not None and constraints[at].any()):
        raise FormulaError(
            "The slope of a monotone smooth cannot be told from the other terms, so its shape "
            "would mean nothing. Drop any other term that holds the same line, as x or s(x) does "
            "beside s(x, shape=). With by=, each level needs 2 values of the variable; with "
            "fx=TRUE, lower k."
        )
    cone = cone if len(kept) == equations.predictors.size else replace(cone, at=at)
    return Projection(cone, equations.solutions.at(penalty).times(cone.matrix(len(kept))).T)


def within_shapes(equations: Equations, penalty: Floats, solution: Floats) -> Floats:
    """The nearest `solution` of the equations in which every smooth has its shape."""
    if equations.predictors.cone is None:
        return solution
    return projection(equations, penalty).nearest(equations.origin + solution) - equations.origin
