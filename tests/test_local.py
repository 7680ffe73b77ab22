"""The local smoother against its definition, and the patches against the smoother."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from benchmarks.studies.loess import SHAPES, gaps
from nlreg.kernels.threads import serial
from nlreg.solvers.local import LocalFits, local_fits
from nlreg.solvers.loess import smoother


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
    responses = sparse.random_array((n, 12), density=0.3, format="csr", random_state=rng)
    expected = definition(x, weights, at, 0.5, degree) @ responses
    # Normal equations lose a few digits; many values of one predictor are condensed to seven.
    tolerance = 1e-6 if n > 10_000 else 1e-9
    assert_allclose(local_fits(x, weights, responses, at, 0.5, degree), expected, atol=tolerance)


def test_neighbourhoods_serve_new_weights():
    rng = np.random.default_rng(0)
    x, identity = rng.random((80, 2)), sparse.eye_array(80, format="csr")
    fits = LocalFits(x, x[:5], 0.5, 1)
    for weights in rng.uniform(0.1, 1, (2, 80)):
        assert_allclose(fits(weights, identity), definition(x, weights, x[:5], 0.5, 1), atol=1e-12)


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
