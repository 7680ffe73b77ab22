"""The local smoother against its definition, and its stand-ins against the smoother."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.studies.loess import SHAPES, gaps
from nlreg.models.loess.solver import smoother
from nlreg.numerics.local.regression import LocalFits, merge_rows, neighbour_count
from nlreg.numerics.threads import serial, single_blas


@pytest.fixture(autouse=True)
def _as_in_a_public_call():
    with single_blas():
        yield


def definition(x, weights, at, span, degree):
    """The rows of the smoother matrix, by one weighted least-squares fit each."""
    powers = [
        list(c)
        for k in range(degree + 1)
        for c in combinations_with_replacement(range(x.shape[1]), k)
    ]
    rows = []
    for point in at:
        distance = np.linalg.norm(x - point, axis=1)
        radius = np.sort(distance)[int(len(x) * span) - 1]
        root = np.sqrt(weights * np.clip(1 - (distance / radius) ** 3, 0, 1) ** 3)
        basis = np.column_stack([(x - point)[:, c].prod(axis=1) for c in powers])
        rows.append(np.linalg.pinv(root[:, None] * basis)[0] * root)
    return np.array(rows)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("n", "d", "degree"), [(500, 1, 0), (500, 1, 2), (700, 2, 1), (900, 4, 2), (30_000, 1, 2)]
)
def test_local_fits_equal_the_definition(shape, n, d, degree):
    rng = np.random.default_rng(0)
    x, weights = SHAPES[shape](rng, (n, d)), rng.uniform(0.2, 5, n)
    at = np.vstack([x[:6], x.min(axis=0), x.max(axis=0)]) + 0.01

    def functions(points):
        """Cubic between the points of `at`, where they bend."""
        return (np.abs(points[:, :1] - at[:, 0]) / x[:, 0].std()) ** 3 / 100

    expected = definition(x, weights, at, 0.5, degree) @ functions(x)
    # Normal equations lose a few digits; many values of one predictor are condensed to seven.
    tolerance = 1e-6 if n > 10_000 else 1e-9
    assert_allclose(LocalFits(x, at, 0.5, degree, functions)(weights), expected, atol=tolerance)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("span", [0.3, 1.0])
def test_condensed_runs_leave_the_fit_unchanged(shape, span):
    rng = np.random.default_rng(0)
    x, weights = SHAPES[shape](rng, (8000, 1)), rng.lognormal(0, 2, 8000)
    y, at = rng.normal(size=8000), np.vstack([x[:8], x.min() - 1, x.max() + 1])
    rows = definition(x, weights, at, span, 2)
    ours = smoother(x, y, weights, span, 2, 1, direct=True).at(at)
    variances = rows**2 @ (1 / weights)
    # The nodes' error is near 1e-10, and normal equations lose a few digits more outside the data.
    assert (np.abs(ours[:, 0] - rows @ y) < 1e-7 * np.sqrt(variances)).all()
    assert_allclose(ours[:, 2], variances, rtol=1e-7)


def test_neighbourhoods_serve_new_weights():
    rng = np.random.default_rng(0)
    x, waves = rng.random((80, 2)), 30 * rng.normal(size=(2, 80))
    fits = LocalFits(x, x[:5], 0.5, 1, lambda points: np.sin(points @ waves))
    for weights in rng.uniform(0.1, 1, (2, 80)):
        expected = definition(x, weights, x[:5], 0.5, 1) @ np.sin(x @ waves)
        assert_allclose(fits(weights), expected, atol=1e-12)


@pytest.mark.parametrize("d", [1, 2])
def test_weighted_traces_equal_those_of_the_matrix(d):
    rng = np.random.default_rng(0)
    x, weights = rng.random((200, d)).round(2), rng.lognormal(size=200)
    root = np.sqrt(weights)
    matrix = root[:, None] * definition(x, weights, x, 0.4, 2) / root
    residual = (np.eye(200) - matrix) @ (np.eye(200) - matrix).T
    fit = smoother(x, rng.random(200), weights, 0.4, 2, d, direct=False)
    expected = np.trace(matrix), np.trace(residual), np.sum(residual**2)
    assert_allclose([fit.trace, fit.delta1, fit.delta2], expected, rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("n", "d", "span"), [(12_000, 1, 0.2), (12_000, 1, 0.75), (12_000, 2, 0.75)]
)
def test_patches_keep_the_stated_bounds(shape, n, d, span):
    fit, standard_error = gaps(shape, n, d, span, degree=2, seed=1)
    assert 0 < fit < 0.005
    assert standard_error < 0.01


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("span", [0.001, 0.3, 1.0])
def test_radii_are_the_distances_of_that_rank(shape, span):
    rng = np.random.default_rng(0)
    x = SHAPES[shape](rng, (3000, 3)).round(1)
    at = np.vstack([x[:40], 30 * rng.normal(size=(10, 3)), x[:2] * 1e9])
    distances = np.sort(np.linalg.norm(x - at[:, None], axis=2), axis=1)
    expected = distances[:, neighbour_count(len(x), span) - 1]
    assert_allclose(merge_rows(x)[0].radii(at, span), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("shape", "d", "metric", "degree"),
    [("skewed", 3, 3, 2), ("half tied", 3, 2, 1), ("clustered", 3, 3, 0), ("collinear", 4, 4, 2)],
)
def test_pools_keep_the_stated_bounds_with_weights_and_outliers(shape, d, metric, degree):
    rng, n = np.random.default_rng(0), 16_000
    x, weights = SHAPES[shape](rng, (n, d)), rng.lognormal(size=n)
    y = np.sin(x[:, 0]) + np.sqrt(np.abs(x[:, 1]) + 1) * (1 + 0.2 * rng.standard_t(2, n))
    at = np.vstack([x[:400], rng.uniform(x.min(axis=0), x.max(axis=0), (50, d))])
    fit = replace(smoother(x, y, weights, 0.6, degree, metric, False), robustness=rng.random(n))
    ours, direct = fit.at(at), replace(fit, direct=True).at(at)
    gaps = np.abs(ours - direct)
    assert np.median(gaps[:, 0]) > 1e-9  # so the pools were used
    assert gaps[:, 0].max() < 0.005 * direct[:400, 0].std()
    assert (gaps / direct)[:, 1:].max() < 0.02  # twice the bound on standard errors
    assert_allclose(fit.at(at[7:8]), ours[7:8], rtol=1e-7)  # rounding, in moments not centred


def test_pools_reproduce_a_quadratic_where_monomials_are_aliased():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.random((12_000, 2)), rng.integers(2, size=12_000) / 2])
    fit = smoother(x, x[:, 0] * x[:, 1] + x[:, 2], np.ones(len(x)), 0.7, 2, 3, False)
    between = x[:50] * [1, 1, 0.5]
    assert_allclose(fit.at(x[:50])[:, 0], fit.y[:50], atol=1e-9)
    assert_allclose(fit.at(between)[:, 0], replace(fit, direct=True).at(between)[:, 0], atol=1e-9)
    assert fit._pools is not None


def test_pools_do_not_depend_on_threads_units_or_order():
    rng = np.random.default_rng(0)
    x = rng.integers(30, size=(12_000, 3)) / 30
    y, ones, order = np.sin(3 * x).sum(axis=1), np.ones(len(x)), rng.permutation(len(x))
    fit = smoother(x, y, ones, 0.75, 2, 3, False)
    with serial():
        moved = smoother(x[order] * 1e3 / 7, y[order] * 1e-4, ones, 0.75, 2, 3, False).at(
            x[:300] * 1e3 / 7
        )
    assert_allclose(moved * [1e4, 1, 1], fit.at(x[:300]), rtol=1e-8)  # a thousandth of their error
    assert fit._pools is not None


def test_patches_do_not_depend_on_threads_and_respect_small_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40_000, 1))
    y = x[:, 0] ** 3 + 1e-4 * rng.normal(size=len(x))
    fit = smoother(x, y, np.ones(len(x)), 0.05, 2, 1, direct=False)
    with serial():
        alone = replace(fit).fitted
    assert_array_equal(fit.fitted, alone)
    direct = replace(fit, direct=True)
    assert fit.dispersion == pytest.approx(direct.dispersion, rel=0.01)  # half the bound on errors
    assert fit.trace == pytest.approx(direct.trace, rel=1e-3)  # leverages' errors average out
