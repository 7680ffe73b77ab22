"""Small functions that kernels in several files call."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nlreg.numerics.jit import kernel
from nlreg.numerics.lanes import recast
from nlreg.records import Floats

_LOG2_E = math.log2(math.e)
_LN_2 = math.log(2.0)
_TAYLOR = tuple(1.0 / math.factorial(power) for power in range(13))
_TAYLOR_32 = tuple(np.float32(term) for term in _TAYLOR[:8])
_ARTANH = tuple(2 / (2 * term + 1) for term in range(10))
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_CACHE_LINE = 64  # bytes


@kernel(allocates=True)
def aligned(size: int, dtype: Any) -> NDArray[Any]:
    """`np.empty(size, dtype)`, starting on a cache line, where vectors load twice as fast."""
    room = np.empty(size + _CACHE_LINE, dtype)
    start = -np.int64(room.ctypes.data) % _CACHE_LINE // room.itemsize
    return room[start : start + size]


@kernel(reorder=True, inner=True)
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel(reorder=True, inner=True)
def add_multiple(out: Floats, times: float, values: Floats) -> None:
    for i in range(len(out)):
        out[i] += times * values[i]


@kernel(reorder=True, inner=True)
def exp(x: float) -> float:
    """eˣ in plain arithmetic, so that a loop over it vectorises, which one over libm's does not.

    With x = k·ln 2 + r, eˣ is 2ᵏ times a Taylor polynomial in r. The relative error is about
    2⁻⁵² (1 + |x|). The result stays finite and normal: x is held within ±700. NaN gives NaN.
    """
    x = -700.0 if x < -700.0 else x
    x = 700.0 if x > 700.0 else x
    k = np.rint(x * _LOG2_E)
    r = x - k * _LN_2
    # Estrin's scheme: its short chains of products run side by side, where Horner's one cannot.
    c, r2 = _TAYLOR, r * r
    r4 = r2 * r2
    low = (c[0] + c[1] * r) + r2 * (c[2] + c[3] * r)
    middle = (c[4] + c[5] * r) + r2 * (c[6] + c[7] * r)
    high = (c[8] + c[9] * r) + r2 * (c[10] + c[11] * r) + r4 * c[12]
    series = low + r4 * (middle + r4 * high)
    # Adding 2⁵² leaves the biased exponent in the low bits, from where a shift puts it in place.
    return series * recast(recast(k + (2.0**52 + 1023.0)) << 52)


@kernel(reorder=True, inner=True)
def exp32(x: np.float32) -> np.float32:
    """`exp` in single precision, with x held within ±80."""
    limit = np.float32(80.0)
    x = -limit if x < -limit else x
    x = limit if x > limit else x
    k = np.rint(x * np.float32(_LOG2_E))
    r = x - k * np.float32(_LN_2)
    c, r2 = _TAYLOR_32, r * r
    low = (c[0] + c[1] * r) + r2 * (c[2] + c[3] * r)
    high = (c[4] + c[5] * r) + r2 * (c[6] + c[7] * r)
    series = low + (r2 * r2) * high
    bits = recast(k + np.float32(2.0**23 + 127.0))
    return series * recast(np.int32(bits << 23))


@kernel(reorder=True, inline=True)
def log(x: float) -> float:
    """log x in plain arithmetic, so that a loop over it vectorises. It is finite at zero.

    With x = 2ᵏm and m near 1, it is k·ln 2 plus the series of 2·artanh((m − 1)/(m + 1)).
    """
    bits = recast(np.float64(x))
    k = (bits - _BITS_OF_ROOT_HALF) >> 52
    m = recast(bits - (k << 52))
    s, c = (m - 1) / (m + 1), _ARTANH
    z = s * s
    z2 = z * z
    low = (c[0] + c[1] * z) + z2 * (c[2] + c[3] * z)
    middle = (c[4] + c[5] * z) + z2 * (c[6] + c[7] * z)
    return np.int32(k) * _LN_2 + s * (low + z2 * z2 * (middle + z2 * z2 * (c[8] + c[9] * z)))
