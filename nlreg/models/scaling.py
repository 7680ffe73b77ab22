"""Standardising, for models that measure distance or penalise the size of weights."""

import numpy as np

from nlreg.formula.design import Design
from nlreg.records import Floats, Ints, record


@record("scaling")
class Scaling:
    """(x − center) / scale."""

    center: Floats
    scale: Floats

    def apply(self, x: Floats) -> Floats:
        scaled = x - self.center
        scaled /= self.scale
        return scaled

    def restore(self, scaled: Floats) -> Floats:
        return scaled * self.scale + self.center

    def of(self, columns: Ints) -> "Scaling":
        """The scaling of some of the columns."""
        return Scaling(self.center[columns], self.scale[columns])


def learn_scaling(
    x: Floats, weights: Floats, design: Design | None = None, standardize: bool = True
) -> Scaling:
    """Weighted means and n − 1 deviations of a matrix's columns, or (as length 1) of a vector.

    The indicators of one factor of the `design` share a scale, at which together they vary as
    much as one number. A constant column is centred to exactly zero and keeps the scale 1.
    """
    x = x.reshape(len(x), -1)
    n, p = x.shape
    if not standardize:
        return Scaling(np.zeros(p), np.ones(p))
    shares = weights / weights.sum()
    deviations = x - x[0]
    shift = shares @ deviations
    deviations -= shift
    variances = shares @ np.square(deviations, out=deviations) * (n / max(n - 1, 1))
    for term in design.terms if design else ():
        if term.is_indicator:
            variances[term.span] = variances[term.span].sum()
    return Scaling(x[0] + shift, np.where(variances > 0, np.sqrt(variances), 1.0))
