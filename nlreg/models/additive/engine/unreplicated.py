"""What a fit takes from just one row or one cluster, such as that cluster's own intercept.

The residuals then sum to zero whatever their variance, so a sandwich would give it no error at all.
"""

import numpy as np

from nlreg.data.chunks import Chunk
from nlreg.models.additive.engine.scoring import Scored
from nlreg.models.additive.engine.working import fit_at
from nlreg.numerics.rows import times
from nlreg.records import Floats

_ROUNDING = 1e-9


def unreplicated(scored: Scored, root: Floats, meat: Floats) -> Floats:
    """The projection on those directions, in terms of z = root'x. `meat` is singular in them,
    and is in units of the dispersion.

    Give each row or cluster a number at random. A function of the model stays one when it is
    multiplied by those numbers only if it is a sum of such unreplicated functions.
    """
    problem, sizes = scored.problem, np.linalg.eigvalsh(meat)
    if problem.family.is_multivariate or sizes[0] > _ROUNDING * max(sizes[-1], 1):
        return np.zeros_like(meat)
    (raw,) = problem.predictors.expand(scored.step.equations.among_all(root))
    family, fit = problem.family.covariance_family, fit_at(problem, scored.beta)

    def sums(chunk: Chunk) -> tuple[Floats, Floats]:
        members = chunk.extra.get("cluster", np.arange(len(chunk.y)))
        numbers = 1 + np.random.default_rng(0).random(members.max() + 1)[members]
        z, weights = times(chunk.designs[0], raw), family.derivatives(*fit.rows(chunk)[:3])[1]
        return z.T * (weights * numbers) @ z, z.T * (weights * numbers**2) @ z

    first, second = problem.chunks.reduce(sums)
    left, directions = np.linalg.eigh(second - first @ first)
    directions = directions[:, left < _ROUNDING]
    return directions @ directions.T
