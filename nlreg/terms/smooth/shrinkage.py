"""bs="cs" and bs="ts": splines whose one penalty also reaches the line (Marra and Wood 2011).

mgcv raises the penalty's zero eigenvalues to a small multiple of its least positive one. Those
eigenvalues depend on how it writes each basis, so they are found here in the same form.
"""

from dataclasses import replace

import numpy as np

from nlreg.records import Floats
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.space import Space

SHRINKING = ("cs", "ts")

_THIN_PLATE_MULTIPLE = 0.1
# mgcv gives 0.1 and 0.01 to two null vectors that rounding error picks. This is their mean.
_CUBIC_MULTIPLE = 0.055


def shrunk(space: Space, shrinkage: Floats) -> Space:
    """The space with these penalties on its null space, if there are any."""
    return replace(space, shrinkage=shrinkage) if shrinkage.any() else space


def shrunk_cubic(spline: cubic.Margin) -> cubic.Margin:
    """A natural spline as bs="cs", whose coefficients are its values at the knots."""
    free = spline.penalty == 0
    least = 1.0 if free.all() else spline.penalty[~free].min()
    return replace(spline, shrinkage=np.where(free, _CUBIC_MULTIPLE * least, 0))


def shrunk_thin_plate(spline: cubic.Margin, distinct: Floats) -> cubic.Margin:
    """A thin plate spline as bs="ts", whose functions have a mean square of 1."""
    k = len(spline.penalty)
    kernel, line, masses = cubic.thin_plate_kernel(distinct, spline.basis.breaks)
    shares, least = masses**2 / len(distinct), 1.0
    if k > 2:
        weights, penalty = cubic.leading_weights(kernel, line, masses, k)
        sizes = np.sqrt(shares @ (kernel @ weights) ** 2)
        # The kernel |x − x'|³ makes ∫f''² twelve times its quadratic form.
        least = 12 * np.abs(np.linalg.eigvalsh(penalty / np.outer(sizes, sizes))).min()
    constant, slope = spline.values[:, :2].T
    shrinkage = np.zeros(k)
    shrinkage[:2] = shares @ constant**2, shares @ (slope - shares @ slope) ** 2
    return replace(spline, shrinkage=_THIN_PLATE_MULTIPLE * least * shrinkage)
