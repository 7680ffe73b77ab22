"""pw(): a piecewise polynomial, as smooth at its knots as one asks."""

from nlreg.errors import FormulaError
from nlreg.records import Floats
from nlreg.terms.base import MAX_DEGREE, term
from nlreg.terms.parametric.tp import TruncatedPowers, learn_powers
from nlreg.terms.settings import count


@term("pw")
def pw(
    x: Floats,
    knots: object = None,
    degree: object = 3,
    continuity: object = None,
    df: object = None,
) -> TruncatedPowers:
    """Pieces that jump at the knots, or that meet there with `continuity` equal derivatives."""
    order = count("degree", degree, least=0, most=MAX_DEGREE)
    lowest = 0 if continuity is None else count("continuity", continuity, least=0) + 1
    if lowest > order:
        raise FormulaError(
            f"continuity must be below the degree, {order}, or the pieces are one polynomial."
        )
    return learn_powers(x, knots=knots, df=df, degree=order, lowest=lowest)
