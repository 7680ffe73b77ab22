"""What local scoring asks of an inner solver."""

from typing import NamedTuple, Protocol

from nlreg.models.additive.engine.equations import Equations
from nlreg.models.additive.engine.given_df import Penalty
from nlreg.records import Floats


class Sampling(NamedTuple):
    """How the kept coefficients vary with the response: the fields of an `Estimate`."""

    root: Floats
    extra: Floats
    edf: Floats
    ref_df: Floats
    response: Floats | None = None


class InnerSolver(Protocol):
    """It keeps nothing between calls. `minimises` says that its solution minimises the penalised
    deviance, so that a step can be judged by that."""

    minimises: bool

    def solve(self, equations: Equations, penalty: Penalty) -> tuple[Floats, int]:
        """The solution, and the number of backfitting sweeps that it took."""

    def sampling(self, equations: Equations, penalty: Penalty) -> Sampling:
        """The covariance of the solution and its degrees of freedom."""
