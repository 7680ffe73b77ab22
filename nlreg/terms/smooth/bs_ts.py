"""bs="ts": a thin plate spline whose penalty also reaches the line (Marra and Wood 2011).

mgcv raises the penalty's zero eigenvalues to a small multiple of its least positive one, where each
function of the basis has a mean square of 1. So the eigenvalues are found here in that form.
"""

from dataclasses import replace

import numpy as np

from nlreg.records import Floats
from nlreg.terms.smooth.bs_tp import ThinPlateSpline, thin_plate, thin_plate_kernel
from nlreg.terms.smooth.registry import Margin, basis_type
from nlreg.terms.smooth.surface import SHRINKAGE, leading_weights


@basis_type("ts")
class ThinPlateShrinkageSpline(ThinPlateSpline):
    twin_at_quantiles = "cs"
    shrinks = True
    takes_shape = False

    def margin(self, distinct: Floats, k: int) -> Margin:
        if not self.is_cubic:
            return super().margin(distinct, k)
        spline = thin_plate(distinct, k)
        size = len(spline.penalty)
        kernel, line, root_counts = thin_plate_kernel(distinct, spline.basis.breaks)
        shares, least = root_counts**2 / len(distinct), 1.0
        if size > 2:
            weights, penalty = leading_weights(kernel, line, root_counts, size)
            norms = np.sqrt(shares @ (kernel @ weights) ** 2)
            # The kernel |x − x'|³ makes ∫f''² twelve times its quadratic form.
            least = 12 * np.abs(np.linalg.eigvalsh(penalty / np.outer(norms, norms))).min()
        constant, slope = spline.values[:, :2].T
        shrinkage = np.zeros(size)
        shrinkage[:2] = shares @ constant**2, shares @ (slope - shares @ slope) ** 2
        return replace(spline, shrinkage=SHRINKAGE * least * shrinkage)
