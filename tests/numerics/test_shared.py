"""The small functions that kernels share, against numpy."""

import numpy as np
import pytest

from nlreg.numerics.shared import aligned, log


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_aligned_arrays_start_on_a_cache_line(dtype):
    for size in range(1, 40):
        array = aligned(size, np.dtype(dtype))
        assert (array.shape, array.dtype, array.ctypes.data % 64) == ((size,), dtype, 0)


def test_log_agrees_with_numpy_and_is_finite_at_zero():
    x = np.concatenate([np.logspace(-300, 300, 201), np.linspace(0.5, 2, 201)])
    # A few units in the last place.
    np.testing.assert_allclose([log(value) for value in x], np.log(x), rtol=1e-15)
    assert np.isfinite(log(0.0))
