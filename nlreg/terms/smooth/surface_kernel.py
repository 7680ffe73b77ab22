"""The radial functions of thin plate splines."""

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.numerics.shared import log
from nlreg.records import Floats


@kernel(reorder=True)
def fill_radial(x: Floats, centres: Floats, out: Floats) -> None:
    """r³ in three dimensions and otherwise r² log r², from each row to each column of `centres`."""
    for i in range(len(x)):
        row = out[i]
        for j in range(len(row)):
            row[j] = (x[i, 0] - centres[0, j]) ** 2 + (x[i, 1] - centres[1, j]) ** 2
        for axis in range(2, len(centres)):
            for j in range(len(row)):
                row[j] += (x[i, axis] - centres[axis, j]) ** 2
        if len(centres) == 3:
            for j in range(len(row)):
                row[j] *= np.sqrt(row[j])
        else:
            for j in range(len(row)):
                row[j] *= log(row[j])
