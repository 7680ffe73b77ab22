"""loess() against R's direct surface with exact statistics, and on awkward data."""

import gzip
import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl

R = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/loess.json.gz").read_bytes())
)
MCYCLE, AUTO = nl.datasets.load("mcycle"), nl.datasets.load("auto")


def sine(n, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    x, z = rng.random((2, n))
    return pd.DataFrame({"x": x, "z": z, "y": np.sin(6 * x) + noise * rng.normal(size=n)})


@pytest.mark.parametrize("case", R["cases"], ids=lambda c: f"{c['formula']} {c['arguments']}")
def test_equals_r(case):
    data = nl.datasets.load(case["data"])[: case["rows"]]
    fit = nl.loess(case["formula"], data, **case["arguments"])
    band = fit.predict(case["new"], se=True)
    # Both are exact; R's values have 12 digits, and rows on a neighbourhood's edge weigh 1e-20.
    assert_allclose(band["fit"], case["fit"], rtol=1e-7)
    assert_allclose(fit.fitted[:20], case["fitted"], rtol=1e-7)
    assert_allclose(fit.edf, case["trace"], rtol=1e-8)
    assert_allclose(band["se"] / fit.sigma, np.divide(case["se"], case["sigma"]), rtol=1e-7)
    # R's δ₁ ignores that weights change the variances, which shifts σ a little.
    weighted = "weights" in case["arguments"]
    assert_allclose(fit.sigma, case["sigma"], rtol=3e-3 if weighted else 1e-8)
    # Past 400 distinct rows δ₂ is estimated; 0.5% in df is below 1e-4 in the quantile.
    exact = not weighted and case["rows"] <= 400
    assert_allclose(fit.fit.error_df, case["df"], rtol=1e-8 if exact else 5e-3)
    if not weighted:
        assert_allclose(fit.enp, case["enp"], rtol=1e-8)


def test_anova_equals_r():
    fits = [nl.loess("accel ~ times", MCYCLE, span=span) for span in (0.5, 0.3)]
    row = nl.anova(*fits).table.iloc[1]
    for name, expected in R["anova"].items():
        assert row[name] == pytest.approx(expected, rel=1e-8)  # both exact, as above


def test_gcv_picks_the_best_of_all_spans():
    chosen = nl.loess("accel ~ times", MCYCLE, span="GCV")
    every = [nl.loess("accel ~ times", MCYCLE, span=k / 133).gcv for k in range(9, 134)]
    assert chosen.gcv == pytest.approx(min(every), rel=1e-12)
    assert "chosen by GCV" in str(chosen.summary())


def test_gcv_finds_a_fast_wave_and_is_not_misled_by_outliers():
    data = sine(1500).assign(truth=lambda d: np.sin(60 * d.x), y=lambda d: d.y - np.sin(6 * d.x))
    data["y"] += data["truth"] + 50 * (np.arange(1500) % 40 == 0)
    fit = nl.loess("y ~ x", data, span="GCV", family="symmetric")
    assert np.std(fit.fitted - data["truth"]) < 0.1  # a third of the noise; a flat fit gives 0.7


def test_a_neighbourhood_with_one_distinct_x_gives_its_mean():
    data = pd.DataFrame({"x": np.repeat([0.1, 0.2, 0.3, 0.7], 25), "y": np.arange(100.0)})
    fit = nl.loess("y ~ x", data, span=0.2)
    assert_allclose(fit.predict({"x": [0.1, 0.12, 0.3, 0.65, 9]}), [12, 12, 62, 87, 87])
    assert_allclose(fit.predict({"x": [0.15, 0.5]}), [24.5, 74.5])  # both sides count
    assert fit.edf == pytest.approx(4)


@pytest.mark.parametrize("outlier", [0, 100])
@pytest.mark.parametrize("span", [0.2, 0.75])
def test_a_robust_fit_to_a_noise_free_line_is_the_line(span, outlier):
    x = np.arange(60.0)
    fit = nl.loess(
        "y ~ x", {"x": x, "y": 2 * x + outlier * (x == 30)}, span=span, family="symmetric"
    )
    assert_allclose(fit.fitted, 2 * x, atol=1e-6)
    assert "symmetric" in str(fit.summary())


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_a_quadratic_is_reproduced_far_beyond_the_data(formula):
    fit = nl.loess(formula, sine(200).assign(y=lambda d: 1 + d.x**2))
    far = np.array([-3, 50, 1e5])
    assert_allclose(fit.predict({"x": far, "z": far}), 1 + far**2, rtol=1e-6)
    assert np.isfinite(fit.predict({"x": [1e99], "z": [-1e99]}, se=True)).all(axis=None)


@pytest.mark.parametrize("n", [300, 6000])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_units_and_order_do_not_matter(formula, n):
    data = sine(n).round({"z": 1, "x": 5 if n > 300 and formula == "y ~ x" else 2})
    moved = data.assign(x=data.x * 1e6 + 1e8, z=data.z * 1e-6, y=data.y * 1e3).sample(
        frac=1, random_state=0
    )
    fit, other = (nl.loess(formula, d, span=0.3, family="symmetric") for d in (data, moved))
    assert_allclose(other.fitted.sort_index() / 1e3, fit.fitted, atol=1e-8)  # the shift's rounding
    assert other.edf == pytest.approx(fit.edf, rel=1e-8)


def test_constant_and_collinear_predictors_change_nothing():
    data = sine(100).assign(k=3.0, twice=lambda d: 2 * d.x)
    alone = nl.loess("y ~ x", data)
    with pytest.warns(nl.NlregWarning, match="k is constant"):
        assert_allclose(nl.loess("y ~ x + k", data).fitted, alone.fitted)
    assert_allclose(nl.loess("y ~ x + twice", data).fitted, alone.fitted, atol=1e-10)


def test_an_offset_moves_the_fit_and_not_its_error():
    data = sine(100)
    with_offset = nl.loess("y ~ x + offset(z)", data).predict(data, se=True)
    plain = nl.loess("I(y - z) ~ x", data).predict(data, se=True)
    assert_allclose(with_offset["fit"], plain["fit"] + data["z"])
    assert_allclose(with_offset["se"], plain["se"])


def test_tests_hold_their_level_and_intervals_cover_with_uneven_weights():
    rng = np.random.default_rng(1)
    x, w = rng.random(120), np.tile([1.0, 9.0], 60)
    rejected, covered = [], []
    for _ in range(400):
        fit = nl.loess("y ~ x", {"x": x, "y": x + rng.normal(size=120) / np.sqrt(w)}, weights=w)
        rejected.append(fit.smooths["p_nonlinear"][0] < 0.05)
        band = fit.predict({"x": [0.4]}, interval="confidence")
        covered.append(band["lower"][0] < 0.4 < band["upper"][0])
    # Three binomial standard errors of 400 runs are 0.033.
    assert np.mean(rejected) == pytest.approx(0.05, abs=0.033)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.033)


def test_a_chosen_span_does_not_make_noise_significant():
    rng = np.random.default_rng(2)
    samples = ({"x": rng.random(30), "y": rng.normal(size=30)} for _ in range(300))
    p_values = [nl.loess("y ~ x", data, span="GCV").smooths["p_value"][0] for data in samples]
    assert np.mean(np.less(p_values, 0.05)) < 0.075  # 5% and two standard errors


def test_a_band_on_many_rows_takes_little_memory():
    data = sine(50_000)
    nl.loess("y ~ x", data[:5000]).predict(se=True)  # compile first
    tracemalloc.start()
    band = nl.loess("y ~ x", data, span=0.3).predict(interval="confidence")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * 8 * len(data)  # a few dozen columns; the smoother matrix has 50,000
    assert (band["se"] > 0).all()


@pytest.mark.parametrize(
    ("formula", "n", "family"),
    [
        ("y ~ x * z + offset(z)", 200, "symmetric"),
        ("y ~ x", 6000, "gaussian"),
        ("y ~ x + z", 6000, "gaussian"),
    ],
)
def test_a_grid_of_spans_predicts_as_the_full_fits_do(formula, n, family):
    data, new = sine(n), sine(300, seed=1).assign(x=lambda d: d.x.mask(d.index == 3))
    fits = [nl.loess(formula, data, span=s, family=family, surface="direct") for s in (0.3, 0.8)]
    calls = [nl.loess(formula, data, span=s, family=family).fit.call for s in (0.3, 0.8)]
    sample = fits[0].fit.prepare(calls[0])[1]
    for position, means, _ in fits[0].fit.predict_grid(calls, sample, sample.design.read(new)[0]):
        expected = fits[position].predict(new)
        assert_allclose(means, expected, atol=1e-12 if n < 4000 else 0.005 * expected.std())


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_a_fit_to_many_rows_survives_pickling(formula):
    fit, new = nl.loess(formula, sine(5000)), sine(20, seed=1)
    assert pickle.loads(pickle.dumps(fit)).predict(new).equals(fit.predict(new))


def test_the_effect_of_a_lone_predictor_has_its_band():
    fit = nl.loess("accel ~ times", MCYCLE, span=0.3)
    effect = fit.effects("times")
    assert_allclose(effect[["fit", "se", "lower", "upper"]], fit.predict(effect, se=True))


def test_leverages_sum_to_the_edf():
    fit = nl.loess("mpg ~ weight + year", AUTO, weights="cylinders")
    assert fit.augment()[".hat"].sum() == pytest.approx(fit.edf)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("mpg ~ 1", {}, "1 to 4 predictors, not 0"),
        ("mpg ~ . - name", {}, "1 to 4 predictors, not 7"),
        ("mpg ~ weight + factor(origin)", {}, r"factor\(origin\) is a factor"),
        ("mpg ~ weight", {"span": 0.005}, "span of 0.0103 or more"),
        ("mpg ~ weight", {"span": "cv"}, "'GCV'"),
        ("mpg ~ weight", {"span": 0}, "above 0"),
        ("mpg ~ weight", {"degree": 3}, "at most 2"),
        ("mpg ~ weight", {"family": "binomial"}, "'symmetric'"),
        ("mpg ~ weight", {"parametric": "weight"}, "Every predictor"),
        ("mpg ~ weight + year", {"parametric": "yaer"}, "Did you mean 'year'"),
        ("mpg ~ weight + year", {"parametric": [1]}, "names of predictors"),
        ("mpg ~ weight", {"subset": "weight < 1700"}, "needs 4 rows, but there are 2"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(formula, arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.loess(formula, AUTO, **arguments)
