"""The radial functions of thin plate splines."""

import math

import numpy as np

from nlreg.numerics.jit import kernel
from nlreg.records import Floats

_LN_2 = math.log(2.0)
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_SERIES = tuple(2 / (2 * power + 1) for power in range(10))


@kernel(reorder=True, inline=True)
def _log(x: float) -> float:
    """log x in plain arithmetic, so that a loop over it vectorises; finite at zero.

    With x = 2ᵏm and m near 1, it is k·ln 2 plus the series of 2·artanh((m − 1)/(m + 1)).
    """
    bits = np.float64(x).view(np.int64)
    k = (bits - _ROOT_HALF) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    s, c = (m - 1) / (m + 1), _SERIES
    z = s * s
    z2 = z * z
    low = (c[0] + c[1] * z) + z2 * (c[2] + c[3] * z)
    middle = (c[4] + c[5] * z) + z2 * (c[6] + c[7] * z)
    return np.int32(k) * _LN_2 + s * (low + z2 * z2 * (middle + z2 * z2 * (c[8] + c[9] * z)))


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
                row[j] *= _log(row[j])
