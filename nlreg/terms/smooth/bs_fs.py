"""s(x, g, bs="fs"): a random curve for each level, all of one smoothness."""

import numpy as np
from scipy.linalg import solve_triangular

from nlreg.data.columns import Factor
from nlreg.records import Floats
from nlreg.terms.smooth.level_curves import level_curves, mean_products, one_curve
from nlreg.terms.smooth.registry import BasisType, basis_type
from nlreg.terms.smooth.space import Request, Space


@basis_type("fs")
class FactorSmooth(BasisType):
    description = "random curves"
    takes_factors = is_random = True

    def with_factors(self, request: Request) -> Space:
        """Each function that the curve's penalty leaves free has a variance of its own.

        Those are the constant and then the line, each orthogonal over the rows to what comes before
        it, as the penalised functions are to both. Each penalty is scaled so that its variance is
        the mean square over the rows of that part of a random curve.
        """
        names = [
            n for n, x in zip(request.names, request.inputs, strict=True) if isinstance(x, Factor)
        ]
        if len(names) > 1:
            request.fail(f"it takes one factor. Write interaction({', '.join(names)}).")
        curve = one_curve(request)
        assert curve.transform is not None
        penalty, is_free = curve.penalties[0], curve.penalties[0] == 0
        products = mean_products(curve.basis, curve.transform, request)
        try:
            change = _orthogonal_to_free(products, is_free)
        except np.linalg.LinAlgError:
            request.fail("its variables are collinear, so a curve's slopes cannot be told apart.")
        penalties = np.eye(len(penalty))[is_free]
        components = ["intercept", "linear"][: len(penalties)]
        if len(penalties) > 2:
            components[1:] = [f"trend {at}" for at in range(1, len(penalties))]
        if not is_free.all():
            squares = (change.T @ products @ change).diagonal()
            mean_square = (squares[~is_free] / penalty[~is_free]).sum()
            penalties = np.vstack([penalties, mean_square * penalty])
            components.append("nonlinear")
        basis = level_curves(request, curve.basis, curve.transform @ change)
        return Space(
            basis=basis,
            transform=None,
            penalties=np.tile(penalties, basis.groups),
            description=f"{self.description}, {basis.groups:,} levels; {curve.description}",
            has_constant=False,
            components=tuple(components),
        )


def _orthogonal_to_free(products: Floats, is_free: np.ndarray) -> Floats:
    """Combinations in which the free functions are orthonormal, and orthogonal to the others."""
    change, free = np.eye(len(products)), np.flatnonzero(is_free)
    if len(free):
        triangle = np.linalg.cholesky(products[np.ix_(free, free)])
        orthonormal = change[:, free] @ solve_triangular(triangle, np.eye(len(free)), lower=True).T
        change -= orthonormal @ (orthonormal.T @ products)
        change[:, free] = orthonormal
    return change
