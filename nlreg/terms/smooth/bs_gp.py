"""bs="gp": a Gaussian process of low rank, which is kriging (Kammann and Wand 2003)."""

from typing import Any

import numpy as np

from nlreg.numerics.threads import blocks
from nlreg.records import Floats, positive, record, within
from nlreg.terms.smooth.arguments import numbers_in, whole
from nlreg.terms.smooth.radial import Duchon, Radial
from nlreg.terms.smooth.registry import BasisType, basis_type
from nlreg.terms.smooth.space import Request
from nlreg.terms.smooth.surface import Isotropic

_SPHERICAL, _POWER_EXPONENTIAL = 1, 2
_NAMES = ("spherical", "power exponential", "Matern 1.5", "Matern 2.5", "Matern 3.5")
# Each Matérn correlation is exp(−u) times a polynomial in u, whose coefficients these are.
_MATERN = {3: (1, 1), 4: (1 / 3, 1, 1), 5: (1 / 15, 2 / 5, 1, 1)}


@record("correlation_radial")
class Correlation(Radial):
    """The correlation function that mgcv gives this `number`, of the distance over the `range`."""

    order: int
    number: int
    range: float
    power: float

    is_conditional = False

    def validate(self) -> None:
        within(self, "order", 1, 2)
        within(self, "number", 1, len(_NAMES))
        positive(self, "range", "power")

    def __call__(self, distances: Floats) -> Floats:
        u = distances / self.range
        if self.number == _SPHERICAL:
            u = np.minimum(u, 1)
            return 1 - u * (1.5 - 0.5 * u * u)
        if self.number == _POWER_EXPONENTIAL:
            return np.exp(-(u**self.power))
        return np.exp(-u) * np.polyval(_MATERN[self.number], u)


def _diameter(points: Floats) -> float:
    """The greatest distance between two points. Only those far from their mean can have it."""
    radii = np.linalg.norm(points - points.mean(axis=0), axis=1)
    reached = np.linalg.norm(points - points[radii.argmax()], axis=1).max()
    outer, distance = points[radii >= (reached - radii.max()) * (1 - 1e-9)], Duchon(1, 1)
    return max(-distance.between(outer[at], outer).min() for at in blocks(len(outer), 256)).item()


@basis_type("gp")
class GaussianProcess(Isotropic):
    """A `number` below zero means that there is no linear trend. The `range` is in the user's
    units, and by default is the greatest distance in the data."""

    def __init__(
        self, number: int = 3, range: float | None = None, power: float = 1.0, dimension: int = 1
    ) -> None:
        super().__init__(2, dimension, penalised=(10, 30, 100))
        self.number, self.range, self.power = number, range, power
        self.description = f"Gaussian process, {_NAMES[abs(number) - 1]} correlation"
        if range is not None:
            self.description += f", range {range:g}"
        if number < 0:
            self.free, self.least_k, self.least_distinct = 1, 2, 2
            self.frees_lines = False
            self.description += ", stationary"

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> BasisType:
        self.read_extras(request, xt)
        first, reach, power = numbers_in(request, "m", m, most=3)
        number = whole(request, "m[1]", first, 3, range(-len(_NAMES), len(_NAMES) + 1))
        if not number:
            request.fail("m[1] names the correlation: 1 to 5, or -1 to -5 for no linear trend.")
        if power is not None and not 0 < power <= 2:
            request.fail(f"m[3], the power, must be above 0 and at most 2, not {power:g}.")
        return GaussianProcess(
            number, reach if reach and reach > 0 else None, power or 1.0, dimension
        )

    def radial(self, points: Floats, unit: float) -> Radial:
        reach = _diameter(points) if self.range is None else self.range / unit
        return Correlation(2 if self.number > 0 else 1, abs(self.number), reach, self.power)
