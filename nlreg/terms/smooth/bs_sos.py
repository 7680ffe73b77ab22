"""bs="sos": splines on the sphere, of latitude and longitude in degrees (Wahba 1981)."""

from typing import Any

import numpy as np

from nlreg.records import Floats, record, within
from nlreg.terms.smooth.arguments import numbers_in, whole
from nlreg.terms.smooth.radial import Radial
from nlreg.terms.smooth.registry import BasisType, basis_type
from nlreg.terms.smooth.space import Request
from nlreg.terms.smooth.surface import Isotropic

# Wahba's q is log(1 + 1/√w)·a(w) + 2√w·b(w) + c(w), where √w is half the chord. These are the
# coefficients of a, b and c, from the highest power down.
_PSEUDO_SPLINES = {
    1: ((2, 0), (-1,), (1,)),
    2: ((12, -4, 0), (-6, 0), (6, 1)),
    3: ((60, -36, 0, 0), (-30, 8, 0), (30, -3, 1)),
    4: ((840, -720, 72, 0, 0), (-420, 220, 0, 0), (420, -150, -4, 3)),
}


@record("spherical_radial")
class Spherical(Radial):
    """The reproducing kernel for mgcv's `m`, up to a positive factor and a constant."""

    m: int
    order: int = 1

    def validate(self) -> None:
        within(self, "order", 1, 1)
        within(self, "m", -2, 4)

    def coordinates(self, x: Floats) -> Floats:
        latitude, longitude = np.radians(x).T
        across = np.cos(latitude)
        return np.column_stack(
            [across * np.cos(longitude), across * np.sin(longitude), np.sin(latitude)]
        )

    def __call__(self, distances: Floats) -> Floats:
        if self.m < 0:
            return -distances
        half = np.clip(distances / 2, 1e-150, 1)
        w = half * half
        if self.m == 0:  # Wendelberger's (1981) spline of second order is a dilogarithm
            from scipy.special import spence

            return spence(w) - 1
        a, b, c = (np.polyval(each, w) for each in _PSEUDO_SPLINES[self.m])
        mean = _PSEUDO_SPLINES[self.m][2][-1] * self.m / (self.m + 1)
        return np.log1p(1 / half) * a + 2 * half * b + c - mean


@basis_type("sos")
class SplineOnSphere(Isotropic):
    description = "spline on the sphere"
    has_any_unit = False

    def __init__(self, m: int = 0) -> None:
        super().__init__(1, 2, penalised=(49, 49, 49))
        self.m = m

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> BasisType:
        self.read_extras(request, xt)
        if dimension != 2:
            request.fail('bs="sos" takes two variables: latitude and then longitude, in degrees.')
        order = whole(request, "m", numbers_in(request, "m", m, 1)[0], 0, range(-2, 5))
        if order == -1:
            request.fail(
                "m=-1 is not offered. The default, m=0, also penalises second derivatives."
            )
        return SplineOnSphere(order)

    def radial(self, points: Floats, unit: float) -> Radial:
        return Spherical(self.m)

    def frame(self, request: Request, x: Floats) -> tuple[Floats, Floats]:
        if np.abs(x[:, 0]).max() > 90:
            request.fail(
                f"{request.names[0]} goes beyond 90 degrees, so it cannot be a latitude. Write the "
                "latitude first, and then the longitude."
            )
        return np.zeros(2), np.ones(2)
