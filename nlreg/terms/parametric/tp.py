"""tp(): the truncated power basis of a regression spline."""

from itertools import product

import numpy as np

from nlreg.errors import FormulaError
from nlreg.records import Floats, record, require, shapes, within
from nlreg.terms.base import MAX_DEGREE, Basis, check_size, term
from nlreg.terms.knots import boundary, interior_knots, observed, place_labels
from nlreg.terms.parametric.poly import powers
from nlreg.terms.settings import count

DEFAULT_KNOTS = 3.0
# Further from zero than this many ranges, the powers of x are too alike to be told apart.
FAR_FROM_ZERO = 5


@record("truncated_powers")
class TruncatedPowers:
    """(x − origin)ʲ for j = 1..degree, then (x − knot)₊ʲ for j = lowest..degree at each knot."""

    knots: Floats
    origin: float
    degree: int
    lowest: int
    names: tuple[str, ...]

    def validate(self) -> None:
        within(self, "degree", 0, MAX_DEGREE)
        within(self, "lowest", 0, self.degree + 1)
        pieces = shapes(self, knots="k")["k"] * (self.degree + 1 - self.lowest)
        require(len(self.names) == self.degree + pieces, "the names are not those of the columns")

    def __call__(self, x: Floats) -> Basis:
        check_size(len(x), len(self.names))
        out = np.empty((len(x), len(self.names)))
        out[:, : self.degree] = powers(x - self.origin, self.degree)
        pieces = product(self.knots, range(self.lowest, self.degree + 1))
        for column, (knot, j) in enumerate(pieces, self.degree):
            out[:, column] = np.maximum(x - knot, 0) ** j if j else np.heaviside(x - knot, 1)
        return Basis(out, self.names)


def _minus(number: str) -> str:
    return f"x-{number}".replace("--", "+")


def _raised(base: str, exponent: int) -> str:
    return base if exponent == 1 else f"{base}^{exponent}"


def learn_powers(
    x: Floats, *, knots: object, df: object, degree: int, lowest: int
) -> TruncatedPowers:
    """Place the knots, and the origin: zero, or the least x if x lies far from zero."""
    x = observed(x)
    low, high = boundary(x, None)
    knots = DEFAULT_KNOTS if knots is None and df is None else knots
    inner = interior_knots(
        x, knots, ends=(low, high), base_df=degree, df_per_knot=degree + 1 - lowest, df=df
    )
    far = min(abs(low), abs(high)) > FAR_FROM_ZERO * (high - low)
    base = f"({_minus(f'{low:.15g}')})" if far else "x"
    names = [_raised(base, j) for j in range(1, degree + 1)]
    for label, j in product(place_labels(inner, x), range(lowest, degree + 1)):
        names.append(_raised(f"({_minus(label)})+", j) if j else f"x>={label}")
    if not names:
        raise FormulaError("It has degree 0 and no knots inside the range, so it is a constant.")
    suffixes = tuple(f"[{name}]" for name in names)
    return TruncatedPowers(
        knots=inner, origin=low if far else 0.0, degree=degree, lowest=lowest, names=suffixes
    )


@term("tp")
def tp(x: Floats, knots: object = None, degree: object = 3, df: object = None) -> TruncatedPowers:
    """x, ..., x^degree and (x − knot)₊^degree for each knot: the same splines as bs() spans."""
    order = count("degree", degree, most=MAX_DEGREE)
    return learn_powers(x, knots=knots, df=df, degree=order, lowest=order)
