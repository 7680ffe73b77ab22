"""Kernels of the additive models against their definitions in numpy and scipy."""

import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from nlreg.numerics.distinct import spread, spread_by
from nlreg.numerics.rows import times
from nlreg.numerics.splines import locate
from nlreg.terms.smooth import cubic
from nlreg.terms.smooth.surface import _radial

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    "keys",
    [
        RNG.normal(size=20_000),
        RNG.lognormal(0, 6, 20_000),
        RNG.poisson(2, 20_000) + 1e9,
        np.zeros(20_000),
        RNG.normal(size=30),
    ],
)
def test_rows_at_even_ranks_are_those_of_a_full_sort(keys):
    for size in (1, 7, 500):
        assert (keys[spread_by(keys, size)] == keys[spread(np.argsort(keys), size)]).all()


@pytest.mark.parametrize("count", [3, 4, 25])
def test_natural_splines_interpolate_and_their_penalty_is_the_integral(count):
    breaks = np.sort(RNG.lognormal(0, 2, count))
    margin, x = cubic.natural(breaks), np.linspace(breaks[0], breaks[-1], 300)
    exact = CubicSpline(breaks, margin.values, bc_type="natural")
    ours = times([margin.basis.evaluate([x])], margin.transform)
    assert np.abs(ours - exact(x)).max() < 1e-10 * np.abs(ours).max()  # rounding alone
    low, high = exact(breaks[:-1], 2), exact(breaks[1:], 2)
    integrals = np.diff(breaks) @ (low * low + low * high + high * high) / 3 * np.ptp(breaks) ** 3
    np.testing.assert_allclose(margin.penalty[2:], integrals[2:], rtol=1e-8)


@pytest.mark.parametrize("dimension", [2, 3, 4])
def test_radial_functions_equal_their_formula(dimension):
    centres = RNG.normal(size=(40, dimension)) * 10.0 ** RNG.integers(-6, 6, (40, 1))
    squares = np.square(centres[:, None] - centres).sum(axis=2)
    exact = squares**1.5 if dimension == 3 else squares * np.log(np.where(squares, squares, 1))
    np.testing.assert_allclose(_radial(centres, centres.T.copy()), exact, rtol=1e-12)
    assert np.isnan(_radial(np.full((1, dimension), np.nan), centres.T.copy())).all()


@pytest.mark.parametrize("spread_of_logs", [0.1, 8])
@pytest.mark.parametrize("count", [1, 2, 30, 900])
def test_locate_equals_a_sorted_search(count, spread_of_logs):
    edges = np.sort(RNG.lognormal(0, spread_of_logs, count))
    x = np.concatenate([edges, np.nextafter(edges, 0), RNG.lognormal(0, 8, 2000), [-1e100, 1e100]])
    for some in (x, x[:1], x[:0]):
        locate(edges, some, found := np.empty(len(some), np.int32))
        assert (found == np.maximum(edges.searchsorted(some, "right") - 1, 0)).all()
    locate(edges, np.array([np.nan]), found := np.empty(1, np.int32))
    assert found[0] == 0
