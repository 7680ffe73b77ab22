"""The penalised normal equations, by Cholesky's factorisation."""

from nlreg.models.additive.engine.equations import Equations
from nlreg.models.additive.engine.given_df import Penalty
from nlreg.models.additive.engine.solvers.base import Sampling
from nlreg.records import Floats


class Direct:
    """The solver where smoothness is chosen, as the search has already factorised the equations."""

    minimises = True

    def solve(self, equations: Equations, penalty: Penalty) -> tuple[Floats, int]:
        return equations.solutions.at(penalty.diagonal[equations.identified.kept]).beta, 0

    def sampling(self, equations: Equations, penalty: Penalty) -> Sampling:
        """The covariance is Bayesian in the penalised terms."""
        diagonal = penalty.diagonal[equations.identified.kept]
        solution = equations.solutions.at(diagonal)
        edf = solution.edf(diagonal)
        ref_df = solution.ref_df(diagonal) if diagonal.any() else edf
        return Sampling(solution.root, solution.extra, edf, ref_df)
