"""bs="cs": a cubic regression spline whose penalty also reaches the line (Marra and Wood 2011).

mgcv raises the penalty's zero eigenvalues to a small multiple of its least positive one, where the
coefficients are the spline's values at the knots.
"""

from dataclasses import replace

import numpy as np

from nlreg.records import Floats
from nlreg.terms.smooth.bs_cr import CubicRegressionSpline
from nlreg.terms.smooth.registry import Margin, basis_type

# mgcv gives 0.1 and 0.01 to two null vectors that rounding error picks. This is their mean.
_MULTIPLE = 0.055


@basis_type("cs")
class CubicShrinkageSpline(CubicRegressionSpline):
    shrinks = True
    takes_shape = False

    def margin_on_knots(self, knots: Floats) -> Margin:
        spline = super().margin_on_knots(knots)
        free = spline.penalty == 0
        least = 1.0 if free.all() else spline.penalty[~free].min()
        return replace(spline, shrinkage=np.where(free, _MULTIPLE * least, 0))
