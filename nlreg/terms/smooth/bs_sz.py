"""s(x, g, bs="sz"): each level's departure from the main effect. They sum to zero at every x."""

import math
from functools import reduce

import numpy as np
from scipy.linalg import helmert, null_space

from nlreg.data.columns import Factor
from nlreg.terms.smooth.level_curves import level_curves, one_curve
from nlreg.terms.smooth.registry import BasisType, basis_type
from nlreg.terms.smooth.space import MAX_FUNCTIONS, Request, Space


@basis_type("sz")
class SumToZeroSmooth(BasisType):
    description = "curves that sum to zero"
    takes_factors = True

    def with_factors(self, request: Request) -> Space:
        """With several factors, the curves sum to zero over the levels of each.

        The coefficients are orthonormal contrasts of the levels' curves. But without an id each
        curve has its own penalty, which is diagonal only in its own coefficients. So the penalised
        functions then keep those, under constraints.
        """
        curve = one_curve(request)
        assert curve.transform is not None
        counts = [len(column.levels) for column in request.inputs if isinstance(column, Factor)]
        penalty, groups = curve.penalties[0], math.prod(counts)
        if min(counts) < 2:
            request.fail("a factor has one level, so no curve can differ from the main effect.")
        if (size := groups * len(penalty)) > MAX_FUNCTIONS:
            request.fail(
                f"it would have {size:,} functions, and the limit is {MAX_FUNCTIONS:,}. Give a "
                'smaller k, or use bs="fs", which takes any number of levels.'
            )
        contrasts = reduce(np.kron, [helmert(count).T for count in counts])
        functions, is_free = np.eye(len(penalty)), penalty == 0
        lines, wiggly = np.kron(contrasts, functions[:, is_free]), functions[:, ~is_free]
        constraints = None
        if request.id is None and wiggly.size:
            bends = np.kron(contrasts @ contrasts.T, wiggly)
            penalties = np.kron(np.eye(groups), penalty[~is_free])
            sums = np.kron(null_space(contrasts.T), np.eye(wiggly.shape[1]))
            constraints = np.pad(sums, ((lines.shape[1], 0), (0, 0)))
        else:
            bends = np.kron(contrasts, wiggly)
            penalties = np.tile(penalty[~is_free], (1, contrasts.shape[1]))
        return Space(
            basis=level_curves(request, curve.basis, curve.transform),
            transform=np.hstack([lines, bends]),
            penalties=np.pad(penalties, ((0, 0), (lines.shape[1], 0))),
            description=f"{self.description}, {groups:,} levels; {curve.description}",
            has_constant=False,
            constraints=constraints,
        )
