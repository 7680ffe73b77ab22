"""The protocol of a likelihood that is not a sum over the rows."""

from collections.abc import Sequence

from nlreg.families.base import Family
from nlreg.numerics.rows import Part
from nlreg.records import Floats


class Coupled(Family):
    """Its methods see all the rows at once, in the order for which it was made.

    The likelihood does not change when a constant is added to the linear predictor. `derivatives`
    gives its slope by each row's linear predictor, and weights W such that its Hessian by the
    coefficients is X'WX less `coupling`.
    """

    def coupling(self, mean: Floats, weights: Floats, parts: Sequence[Part]) -> Floats:
        """What X'WX has in excess of the Hessian, for the model matrix that has these `parts`."""
        raise NotImplementedError

    def row_scores(self, y: Floats, mean: Floats, weights: Floats, x: Floats) -> Floats:
        """Nearly independent shares of the score of the columns `x`, a row for each row."""
        raise NotImplementedError

    def determinant_slopes(self, mean: Floats, weights: Floats, z: Floats) -> Floats:
        """The slope, by each row's linear predictor, of the trace of the Hessian of columns `z`."""
        raise NotImplementedError
