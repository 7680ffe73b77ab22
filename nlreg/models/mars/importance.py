"""Variable importance from the pruning pass, as earth's `evimp` defines it."""

import numpy as np

from nlreg.models.mars.pruning import Pruning
from nlreg.records import Bools, Floats


def gcv_importance(pruning: Pruning, size: int, uses: Bools) -> Floats:
    """Each variable's fall in GCV.

    From each subset to the next larger, up to `size` terms, the fall is credited to every variable
    in the larger. uses[term, variable] says which variables each forward term has.
    """
    present = pruning.subsets[1:size].astype(float) @ uses > 0
    falls = -np.diff(pruning.gcv[:size])
    return np.maximum(falls @ present, 0.0)
