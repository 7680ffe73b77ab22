"""The network's kernel and curvature, against finite differences of a plain definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from nlreg.models.nnet import curvature as network_curvature
from nlreg.models.nnet.descent import Components, Descent, Objective
from nlreg.models.nnet.network import Average, Decay, Network, Standardisation

SHAPES = [((1,), False), ((5,), True), ((4, 3), False), ((3, 6, 2), True)]


def problem(size, skip, n, p=4):
    rng = np.random.default_rng(n)
    hidden = [rng.normal(size=(k, j + 1)) for j, k in zip((p, *size), size, strict=False)]
    network = Network(tuple(hidden), rng.normal(size=size[-1] + 1), rng.normal(size=p * skip))
    x = rng.normal(size=(n, p)) @ rng.normal(size=(p, p)) / 2 + 0.5
    decay = Decay(rng.uniform(0.1, 2, p), 0.3)
    return network, x, 3 * rng.normal(size=n) + 1, rng.uniform(0.5, 2, n), decay


def forward(weights, like, x):
    """The output for a vector of weights in R's order."""
    values = x
    for layer in like.hidden:
        matrix, weights = weights[: layer.size].reshape(layer.shape), weights[layer.size :]
        values = expit(matrix[:, 0] + values @ matrix[:, 1:].T)
    return weights[0] + np.hstack([values, x[:, : len(like.skip)]]) @ weights[1:]


def sources(network):
    """For each weight, the input that it leaves, or -1."""
    first = network.hidden[0]
    rest = len(network.weights) - first.size - len(network.skip)
    inputs = np.tile(np.arange(-1, first.shape[1] - 1), len(first))
    return np.concatenate([inputs, np.full(rest, -1), np.arange(len(network.skip))])


def decays(network, decay):
    return np.append(decay.inputs, decay.others)[sources(network)]


def differences(function, at, step=1e-5):
    moves = step * np.eye(len(at))
    return np.array([function(at + move) - function(at - move) for move in moves]).T / (2 * step)


@pytest.mark.parametrize("n", [7, 2100])
@pytest.mark.parametrize(("size", "skip"), SHAPES)
def test_loss_and_gradient_match_the_definition(size, skip, n):
    network, x, y, weights, decay = problem(size, skip, n)
    components = Components(x, y, decay.inputs / decay.others)
    descent = Descent(Objective(components, network, weights, decay.others), network)

    def loss(theta):
        w = components.decode(theta, network).weights
        total = weights @ (y - forward(w, network, x)) ** 2 + decays(network, decay) @ w**2
        return total / (weights.sum() * y.var())

    value, gradient = descent.evaluate(descent.objective.arrays)
    expected = differences(loss, descent.theta.astype(float))
    # The kernel works in float32, whose precision is 1e-7.
    assert_allclose(descent.network.weights, network.weights, atol=1e-5)
    assert value == pytest.approx(loss(descent.theta), rel=2e-6)
    assert_allclose(2 * gradient, expected, atol=5e-6 * np.abs(expected).max())


def test_pausing_does_not_change_the_path():
    network, x, y, weights, _ = problem((5,), False, 200)
    objective = Objective(Components(x, y, np.ones(4)), network, weights, 0.01)
    whole, paused = (Descent(objective, network) for _ in range(2))
    whole.advance(60)
    for until in range(3, 61, 3):
        paused.advance(until)
    assert_array_equal(paused.theta, whole.theta)


def brute_curvature(network, x, weights, decay):
    jacobian = differences(lambda w: forward(w, network, x), network.weights)
    gram, diagonal = jacobian.T * weights @ jacobian, decays(network, decay)
    shares = np.linalg.solve(gram + np.diag(diagonal), gram).diagonal()
    log_determinant = np.linalg.slogdet(np.eye(len(gram)) + gram / diagonal)[1]
    return shares.sum(), np.bincount(sources(network) + 1, shares)[1:], log_determinant


@pytest.mark.parametrize("n", [6, 1500])
@pytest.mark.parametrize(("size", "skip"), SHAPES)
def test_curvature_matches_a_numerical_jacobian(size, skip, n):
    network, x, _, weights, decay = problem(size, skip, n)
    edf, input_edf, log_determinant = brute_curvature(network, x, weights, decay)
    found = network_curvature.curvature(network, x, weights, decay)
    # Central differences are good to about 1e-9.
    assert_allclose([found.edf, found.log_determinant], [edf, log_determinant], rtol=1e-7)
    assert_allclose(found.input_edf, input_edf, atol=1e-7)


def test_estimated_curvature_is_near_the_exact(monkeypatch):
    network, x, _, weights, decay = problem((12,), True, 500, p=20)
    edf, input_edf, log_determinant = brute_curvature(network, x, weights, decay)
    monkeypatch.setattr(network_curvature, "EXACT_LIMIT", 100)
    found = network_curvature.curvature(network, x, weights, decay)
    # Eight probes leave a standard error of about 1% in the totals, and 5% in their parts.
    assert_allclose([found.edf, found.log_determinant], [edf, log_determinant], rtol=0.04)
    assert_allclose(found.input_edf, input_edf, rtol=0.25)


@pytest.mark.parametrize(("size", "skip"), SHAPES)
def test_average_and_change_of_units(size, skip):
    one, x, *_ = problem(size, skip, 30)
    other = problem(size, skip, 31)[0]
    expected = (forward(one.weights, one, x) + forward(other.weights, other, x)) / 2
    assert_allclose(Average([one, other]).predict(x), expected, atol=1e-12)
    center, scale = np.arange(4.0), np.arange(1.0, 5)
    raw = Average(
        [network.unstandardised(Standardisation(center, scale, 7, 3)) for network in (one, other)]
    )
    assert_allclose(raw.predict(x * scale + center), 7 + 3 * expected, atol=1e-11)
