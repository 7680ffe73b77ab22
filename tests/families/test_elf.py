"""The ELF loss against its definition and against differences."""

import numpy as np
import pytest

from nlreg.families.elf import Elf

RANDOM = np.random.default_rng(0)
Y, MEAN = RANDOM.normal(size=(2, 200))
SPREAD, WEIGHTS = RANDOM.uniform(0.5, 2, (2, 200))
ROWS = Elf.rows(Y, SPREAD, MEAN)


@pytest.mark.parametrize("qu", [0.05, 0.5, 0.9])
def test_derivatives_agree_with_differences(qu):
    family, step = Elf(qu=qu, bandwidth=0.9, scale=0.4), 1e-4
    below, at, above = (family.unit_deviance(ROWS, MEAN + by, WEIGHTS) for by in (-step, 0, step))
    score, information = family.derivatives(ROWS, MEAN, WEIGHTS)
    # Central differences are good to step², and second differences to rounding error over step².
    np.testing.assert_allclose(score, (below - above) / (4 * step), atol=1e-7)
    np.testing.assert_allclose(information, (below - 2 * at + above) / (2 * step**2), atol=1e-5)


def test_it_becomes_the_pinball_loss_and_keeps_some_curvature():
    family, residuals = Elf(qu=0.9, bandwidth=1e-9, scale=2.0), (Y - MEAN) / SPREAD
    pinball = residuals * (0.9 - (residuals < 0))
    # The two differ by at most the bandwidth times log 2.
    np.testing.assert_allclose(family.unit_deviance(ROWS, MEAN), pinball, atol=1e-9)
    assert (family.derivatives(ROWS, MEAN, WEIGHTS)[1] > 0).all()
