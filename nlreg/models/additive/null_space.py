"""The directions in which the training rows leave a model's coefficients undetermined."""

from collections.abc import Sequence

import numpy as np

from nlreg.errors import first_few
from nlreg.records import (
    Bools,
    Floats,
    finite,
    record,
    shapes,
)

# The rounding error of a sum, as a share of the sum of its terms' sizes, with room to spare.
_ROUNDING = 1e-10


@record("null_space")
class NullSpace:
    """`vectors` has a column v for each aliased coefficient, with |x·v| within `slack` in training.

    Adding `vectors @ shortest` to the coefficients, which leaves the fitted values as they are,
    gives the solution of least length on standardised columns.
    """

    vectors: Floats
    slack: Floats
    shortest: Floats

    def validate(self) -> None:
        shapes(self, vectors="pa", slack="a", shortest="a1")
        finite(self, "vectors", "slack", "shortest")

    def broken(self, products: Floats, sizes: Floats) -> Bools:
        """For each row x and vector v, whether x·v is not zero, given x·v and |x|·|v|."""
        return np.abs(products) > self.slack + _ROUNDING * sizes

    def involved(self, broken: Bools) -> Bools:
        """The coefficients in the relations that some row breaks."""
        return np.asarray(self.vectors[:, broken.any(axis=0)].any(axis=1))

    def cause(self, broken: Bools, names: Sequence[str]) -> str:
        """Why those rows are not estimable, naming the columns from the last, which is aliased."""
        involved = [names[at] for at in np.flatnonzero(self.involved(broken))[::-1]]
        if len(involved) == 1:
            return f"the column {involved[0]} is zero in every training row"
        return f"the columns {first_few(involved, 8)} are collinear in the training rows"
