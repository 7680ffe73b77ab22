"""bs(): the B-spline basis of a regression spline (de Boor 1978, A Practical Guide to Splines)."""

import numpy as np

from nlreg.errors import FormulaError
from nlreg.numerics.rows import CHUNK
from nlreg.numerics.threads import blocks, map_threads
from nlreg.records import Floats, record, shapes, within
from nlreg.terms.base import MAX_DEGREE, Basis, check_size, term
from nlreg.terms.knots import boundary, interior_knots, observed
from nlreg.terms.parametric.bs_kernel import fill_bsplines
from nlreg.terms.settings import count, flag


@record("bs")
class BSplines:
    """B-splines on `knots`. Beyond `boundary` the outer polynomial pieces continue, as in R."""

    knots: Floats
    boundary: tuple[float, float]
    degree: int
    intercept: bool

    def validate(self) -> None:
        shapes(self, knots="k")
        within(self, "degree", 0, MAX_DEGREE)
        within(self, "knots", *self.boundary)

    @property
    def size(self) -> int:
        """The number of columns. Without an intercept, the first B-spline is left out."""
        count = len(self.knots) + self.degree
        return count + 1 if self.intercept else count

    def __call__(self, x: Floats) -> Basis:
        return Basis.numbered(self.derivative(x, 0))

    def derivative(self, x: Floats, order: int) -> Floats:
        """That derivative of each basis function at x."""
        low, high = ([end] * (self.degree + 1) for end in self.boundary)
        knots = np.array([*low, *self.knots.tolist(), *high], float)
        width, skip = self.size, 0 if self.intercept else 1
        check_size(len(x), width)
        x, out = np.require(x, np.float64, ["C", "W"]), np.zeros((len(x), width))
        map_threads(
            lambda rows: fill_bsplines(x[rows], knots, self.degree, order, skip, out[rows]),
            blocks(len(x), CHUNK),
        )
        return out


@term("bs")
def bs(
    x: Floats,
    df: object = None,
    knots: object = None,
    degree: object = 3,
    intercept: object = False,
    boundary_knots: object = None,
) -> BSplines:
    """R's bs(), except that a bare whole number of `knots` is a count of knots at quantiles.

    Degree 0, which R lacks, gives indicators of the intervals, closed on the left.
    """
    x, order = observed(x), count("degree", degree, least=0, most=MAX_DEGREE)
    has_intercept, ends = flag("intercept", intercept), boundary(x, boundary_knots)

    def basis(places: Floats, values: Floats) -> Floats:
        return BSplines(places, ends, order, intercept=True)(values).values

    inner = interior_knots(
        x,
        knots,
        ends=ends,
        base_df=order + 1 if has_intercept else order,
        df=df,
        intercept=has_intercept,
        basis=basis,
    )
    if order == 0 and not len(inner):
        raise FormulaError("It has degree 0 and no knots inside the range, so it is a constant.")
    return BSplines(inner, ends, order, has_intercept)
