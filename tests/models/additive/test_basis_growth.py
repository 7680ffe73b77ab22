"""A basis grows to follow a curve, and not to follow noise that is correlated."""

from itertools import permutations

import numpy as np
import pytest
from scipy.signal import lfilter

import nlreg as nl
from nlreg.inference import residual_pattern


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def ar1(rng, n, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n + 200))[200:]


def summary_text(model):
    return " ".join(str(model.summary()).split())


def assert_same_fit(model, fixed):
    # The same basis gives the same fit, but for rounding.
    np.testing.assert_allclose(model.fitted, fixed.fitted, atol=1e-8)


@pytest.mark.parametrize("rho", [0.7, 0.9])
@pytest.mark.parametrize("spacing", ["even", "random"])
@pytest.mark.parametrize("n", [500, 6000])
def test_autocorrelated_noise_is_reported_and_not_followed(rho, spacing, n):
    rng = np.random.default_rng(0)
    t = np.linspace(0, 1, n) if spacing == "even" else np.sort(rng.random(n))
    data = {"t": t, "y": np.sin(2 * np.pi * t) + ar1(rng, n, rho)}
    model = nl.gam("y ~ s(t)", data)
    assert_same_fit(model, nl.gam("y ~ s(t, k=10)", data))
    assert "residuals are correlated along t" in summary_text(model)
    assert "larger basis" not in summary_text(model)


def test_autocorrelated_counts_and_a_series_for_each_level_keep_their_basis():
    rng = np.random.default_rng(1)
    t, g = np.tile(np.arange(400.0), 3), np.repeat(list("abc"), 400)
    noise = ar1(rng, 1200, 0.9)
    data = {"t": t, "g": g, "y": noise, "count": rng.poisson(np.exp(2 + noise / 2))}
    for response, family in ("y", "gaussian"), ("count", "poisson"):
        model = nl.gam(f"{response} ~ g + s(t, by=g)", data, family=family)
        assert_same_fit(model, nl.gam(f"{response} ~ g + s(t, by=g, k=10)", data, family=family))


@pytest.mark.parametrize(("period", "cycles", "rho"), [(12, 20, 0), (365, 8, 0.7), (24, 200, 0.9)])
def test_the_seasons_of_a_series_are_not_followed(period, cycles, rho):
    rng = np.random.default_rng(2)
    t = np.arange(float(period * cycles))
    data = {"t": t, "y": 2 * np.sin(2 * np.pi * t / period) + ar1(rng, len(t), rho)}
    assert_same_fit(nl.gam("y ~ s(t)", data), nl.gam("y ~ s(t, k=10)", data))


@pytest.mark.parametrize(("term", "k"), [("s", 30), ("te", 5)])
def test_spatially_correlated_noise_is_reported_and_not_followed(term, k):
    rng = np.random.default_rng(3)
    x, z = rng.random((2, 800))
    covariance = np.exp(-np.hypot(x - x[:, None], z - z[:, None]) / 0.08)
    data = {"x": x, "z": z, "y": x + np.linalg.cholesky(covariance) @ rng.normal(size=800)}
    model = nl.gam(f"y ~ {term}(x, z)", data)
    assert_same_fit(model, nl.gam(f"y ~ {term}(x, z, k={k})", data))
    assert "residuals are correlated along x and z" in summary_text(model)


@pytest.mark.parametrize("seed", range(5))
def test_a_random_shift_for_each_value_does_not_grow_a_basis(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(0, 0.35, 35).repeat(60) + rng.normal(size=2100)
    data = {"x": np.arange(35.0).repeat(60), "y": y}
    assert_same_fit(nl.gam("y ~ s(x)", data), nl.gam("y ~ s(x, k=10)", data))


@pytest.mark.parametrize("spacing", ["even", "random", "tied"])
@pytest.mark.parametrize(
    "curve",
    [
        lambda x: 2 * np.exp(-(((x - 0.5) / 0.03) ** 2)),
        lambda x: np.sin(16 * np.pi * x),
        lambda x: 4 * (1 - np.exp(-40 * x)),
    ],
    ids=["bump", "wave", "growth"],
)
def test_a_curve_in_independent_noise_is_followed(curve, spacing):
    rng = np.random.default_rng(4)
    x = {
        "even": np.linspace(0, 1, 600),
        "random": rng.random(600),
        "tied": np.linspace(0, 1, 50).repeat(12),
    }[spacing]
    data = {"x": x, "y": curve(x) + rng.normal(0, 0.2, 600)}
    model, ample = nl.gam("y ~ s(x)", data), nl.gam("y ~ s(x, k=50)", data)
    # Growth stops when the bias is lost in the noise, which is a little short of the best size.
    assert rms(model.fitted - curve(x)) < 1.3 * rms(ample.fitted - curve(x))
    assert "correlated" not in summary_text(model)


@pytest.mark.parametrize("bs", ["tp", "ps", "cr"])
@pytest.mark.parametrize("seed", range(4))
def test_a_long_tailed_variable_is_resolved_and_its_log_suggested(bs, seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 2, 2000)
    truth = np.sin(np.log(x))
    model = nl.gam(f'y ~ s(x, bs="{bs}")', {"x": x, "y": truth + rng.normal(0, 0.3, 2000)})
    assert rms(model.fitted - truth) < 0.12  # what k = 160 gives; k = 10 gives up to 0.6
    assert "log(x)" in summary_text(model)


def test_the_doppler_function_is_followed_on_few_even_rows():
    x = np.linspace(0, 1, 200)
    truth = 3 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05))
    for seed in range(15):
        y = truth + np.random.default_rng(seed).normal(0, 0.3, 200)
        assert len(nl.gam("y ~ s(x)", {"x": x, "y": y}).coef) > 10, seed


def test_one_far_value_does_not_take_all_the_functions_of_a_p_spline():
    rng = np.random.default_rng(5)
    x = rng.random(500)
    truth = np.sin(6 * x)
    x[0] = 1000
    model = nl.gam('y ~ s(x, bs="ps")', {"x": x, "y": truth + rng.normal(0, 0.3, 500)})
    assert rms(model.fitted - truth) < 0.08  # twice the 0.3·√(9/500) of an unbiased fit


def test_the_data_choose_between_raw_and_standardised_distances():
    rng = np.random.default_rng(0)
    e, v, noise = rng.uniform(0, 100, 400), rng.uniform(0, 6, 400), rng.normal(0, 0.5, 400)
    truths = {False: np.sin(e / 4) + np.cos(v / 4), True: np.sin(e / 20) * np.cos(v)}
    for standardised, truth in truths.items():
        model = nl.gam("y ~ s(e, v)", {"e": e, "v": v, "y": truth + noise})
        # An unbiased fit of 30 functions errs by 0.5·√(30/400) = 0.137; the wrong scale by 0.3.
        assert rms(model.fitted - truth) < 0.17
        assert ("standardised" in summary_text(model)) == standardised


def test_neighbour_correlation_is_the_mean_over_all_orders_of_tied_rows():
    x = np.array([1, 0, 0, 2, 1, 1])
    residuals = np.random.default_rng(6).normal(size=6)
    centred = residuals - residuals.mean()
    orders = [list(order) for order in permutations(range(6)) if all(np.diff(x[list(order)]) >= 0)]
    products = [centred[order][1:] @ centred[order][:-1] for order in orders]
    expected = np.mean(products) / (centred @ centred)
    assert residual_pattern.neighbour_correlation(x, residuals) == pytest.approx(expected)
