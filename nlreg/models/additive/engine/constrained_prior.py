"""What constraints among penalised coefficients, as in bs="sz", do to the marginal likelihood."""

import numpy as np

from nlreg.numerics.penalised import CrossProducts
from nlreg.records import Floats


class ConstrainedPrior:
    """−log|A'S⁻¹A|, for the `count` constraints A'β = 0 that a diagonal penalty S sees.

    Added to −log|S|, it gives that of S among the coefficients that meet the constraints.
    """

    def __init__(self, constraints: Floats, penalty: Floats) -> None:
        self.count, self._at = constraints.shape[1], np.flatnonzero(constraints.any(axis=1))
        self._penalty = penalty[self._at]
        scaled = constraints[self._at] / np.sqrt(self._penalty)[:, None]
        self._directions, lengths = np.linalg.qr(scaled)
        self.logdet = -2 * float(np.log(np.abs(lengths.diagonal())).sum())

    @classmethod
    def of(cls, products: CrossProducts, penalty: Floats) -> "ConstrainedPrior | None":
        if (constraints := products.constraints) is None:
            return None
        seen = constraints[:, constraints[penalty > 0].any(axis=0)]
        return cls(seen, penalty) if seen.size else None

    def derivatives(self, scaled: Floats) -> tuple[Floats, Floats]:
        """By ρ: the gradient, and the Hessian less the gradient on its diagonal."""
        shares = scaled[:, self._at] / self._penalty
        projection = self._directions @ self._directions.T
        own = shares * projection.diagonal()
        return own.sum(axis=1), (shares @ projection**2 - 2 * own) @ shares.T
