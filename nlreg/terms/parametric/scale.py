"""scale(): a variable centred and scaled by its training values."""

import math

from nlreg.records import Floats, record
from nlreg.terms.base import term
from nlreg.terms.knots import observed
from nlreg.terms.settings import number, single


@record("scale")
class Standardized:
    """(x − center) / scale."""

    center: float
    scale: float

    def __call__(self, x: Floats) -> Floats:
        return (x - self.center) / self.scale


@term("scale")
def scale(x: Floats, center: object = True, scale: object = True) -> Standardized:
    """R's scale(), except that a constant variable becomes zeros and not NaN."""
    x, center, scale = observed(x), single(center), single(scale)
    if isinstance(center, bool):
        middle = float(x[0] + (x - x[0]).mean()) if center else 0.0
    else:
        middle = number("center", center)
    if isinstance(scale, bool):
        deviation = math.sqrt(((x - middle) ** 2).sum() / max(len(x) - 1, 1)) if scale else 1.0
        return Standardized(middle, deviation or 1.0)
    return Standardized(middle, number("scale", scale, above=0))
