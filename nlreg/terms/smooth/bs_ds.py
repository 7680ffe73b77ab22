"""bs="ds": Duchon's (1977) splines, which allow a low order of penalty in many dimensions."""

from typing import Any

from nlreg.records import Floats
from nlreg.terms.smooth.arguments import numbers_in, whole
from nlreg.terms.smooth.radial import MAX_ORDER, Duchon, Radial
from nlreg.terms.smooth.registry import BasisType, basis_type
from nlreg.terms.smooth.space import Request
from nlreg.terms.smooth.surface import Isotropic


@basis_type("ds")
class DuchonSpline(Isotropic):
    """The penalty is on derivatives of this `order`, with frequencies weighted by the power 2s."""

    def __init__(self, order: int = 2, s: float = 0, dimension: int = 1) -> None:
        super().__init__(order, dimension, penalised=(10, 30, 100))
        self.order, self.s = order, s
        self.description = f"Duchon spline, m = {order}, s = {s:g}"

    def configured(
        self, request: Request, m: Any = None, xt: Any = None, dimension: int = 1
    ) -> BasisType:
        self.read_extras(request, xt)
        first, s = numbers_in(request, "m", m, most=2)
        order, half = whole(request, "m[1]", first, 2, range(1, MAX_ORDER + 1)), dimension / 2
        least = max(half - order, -half) + 0.5  # below which the functions are not continuous
        s = max(least, 0.0) if s is None else s
        if not (least <= s < half and (2 * s).is_integer()):
            request.fail(f"m[2] must be a multiple of 0.5 from {least:g} to {half - 0.5:g}.")
        kind = DuchonSpline(order, s, dimension)
        kind.at_quantiles = "cr" if m is None and xt is None else None
        return kind

    def radial(self, points: Floats, unit: float) -> Radial:
        return Duchon(self.order, round(2 * (self.order + self.s)) - points.shape[1])
