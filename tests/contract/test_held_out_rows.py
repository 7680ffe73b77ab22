"""Copies of a row, and the groups that a model was tuned on, are held out together."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl


def wave(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.random((2, n))
    return pd.DataFrame({"x": x, "z": z, "y": np.sin(6 * x) + rng.normal(0, 0.5, n)})


def clusters(groups, seed):
    """Six rows a group, which nearly share their predictors and most of their noise."""
    rng, data = np.random.default_rng([seed, 1]), wave(groups, seed)
    rows = data.loc[data.index.repeat(6)] + rng.normal(size=(6 * groups, 3)) * [0.003, 0.003, 0.1]
    return rows.reset_index(names="g")


def coverage(fit, new):
    band = fit.predict(new, interval="prediction")
    return new["y"].between(band["lower"], band["upper"]).mean()


@pytest.mark.parametrize(
    ("fitter", "options"),
    [
        (nl.knn, {}),
        (nl.knn, {"k": 1, "statistic": "median"}),
        (nl.knn, {"kernel": "inverse"}),
        (nl.knn, {"k": 1, "preprocess": "nzv"}),
        (nl.svr, {"sigma": 30, "C": 10}),
        (nl.som, {"grid": (12, 12)}),
    ],
)
def test_intervals_cover_when_rows_are_given_several_times(fitter, options):
    fit = fitter("y ~ x + z", pd.concat([wave(200)] * 3), **options)
    # A 95% quantile of 200 residuals has a standard error of 1.5 points.
    assert coverage(fit, wave(2000, seed=1)) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize("response", ["y", "I(1 * (y > 0))"])
def test_leave_one_out_of_doubled_rows_is_that_of_the_rows(response):
    data, formula = wave(60), f"{response} ~ x + z"
    once, twice = (
        nl.knn(formula, pd.concat([data] * m), family="gaussian").path["rmse"] for m in (1, 2)
    )
    assert_allclose(twice[1:60:2], once[:30])  # 2k of the doubled rows are k of the others


@pytest.mark.parametrize(
    ("fitter", "options"),
    [(nl.nnet, {}), (nl.nnet, {"early_stopping": True, "bag": True}), (nl.som, {})],
)
def test_copies_are_no_evidence_for_a_rougher_fit(fitter, options):
    data = wave(50)
    once, many = (fitter("y ~ x + z", pd.concat([data] * m), **options) for m in (1, 5))
    assert_allclose(many.predict(data), once.fitted, atol=1e-6)  # the solvers see the same rows


def test_rows_that_are_equal_by_chance_are_left_out_one_at_a_time():
    rng = np.random.default_rng(0)
    g = np.arange(120) % 4
    data = pd.DataFrame({"g": g, "y": rng.binomial(2, 0.2 + 0.2 * g)})
    others = (data.groupby("g")["y"].transform("sum") - data["y"]) / 29
    expected = np.sqrt(np.mean((data["y"] - others) ** 2))
    assert nl.knn("y ~ factor(g)", data).path["rmse"][0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("fitter", "grid"),
    [(nl.knn, {"k": [3, 6]}), (nl.svr, {"sigma": [10], "C": [10]}), (nl.mars, {"degree": [2]})],
)
def test_intervals_cover_in_new_groups(fitter, grid, tmp_path):
    data, new = clusters(120, seed=0), clusters(1000, seed=1)
    tuned = nl.tune(fitter, "y ~ x + z", data, grid, nl.folds(data, 5, groups="g"))
    tuned.save(tmp_path / "whole")
    tuned.best.save(tmp_path / "bare", data=False)
    # A 95% quantile of 120 groups has a standard error of 2 points.
    assert coverage(tuned, new) == pytest.approx(0.95, abs=0.04)
    expected = tuned.predict(new[:3], interval="prediction")
    loaded = [nl.load(tmp_path / name) for name in ("whole", "bare")]
    for fit in (*loaded, pickle.loads(pickle.dumps(tuned))):
        assert_allclose(fit.predict(new[:3], interval="prediction"), expected)


@pytest.mark.parametrize(
    ("fitter", "formula", "grid"),
    [
        (nl.gam, "y ~ s(x, z)", None),
        (nl.lm, "y ~ ns(x, d) + ns(z, d)", {"d": [10]}),
        (nl.loess, "y ~ x + z", {"span": [0.2]}),
    ],
)
def test_normal_theory_intervals_widen_to_cover_new_groups(fitter, formula, grid, tmp_path):
    data, new = clusters(60, seed=0), clusters(500, seed=1)
    tuned = nl.tune(fitter, formula, data, grid, nl.folds(data, 5, groups="g"))
    assert coverage(tuned, new) > 0.89  # two standard errors of a 95% quantile of 60 groups
    expected = tuned.predict(new[:3], interval="prediction")
    for with_data in (True, False):
        tuned.save(tmp_path / "fit", data=with_data)
        assert_allclose(nl.load(tmp_path / "fit").predict(new[:3], interval="prediction"), expected)
    plain = nl.tune(fitter, formula, data, grid, nl.folds(data, 5))
    assert coverage(plain, new) == coverage(plain.update(), new) < 0.89


def test_rolling_folds_give_intervals_from_their_forecasts():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"t": np.arange(200), "y": rng.normal(size=200).cumsum()})
    data.loc[7, "y"] = np.nan  # so that positions in the data and among the rows used differ
    folds = nl.folds(data, 8, method="rolling", horizon=10)
    y = data["y"].to_numpy()
    errors = np.sort(np.abs([y[held] - y[held[0] - 1] for held in folds]).ravel())
    band = nl.tune(nl.knn, "y ~ t", data, {"k": [1]}, folds).predict(
        {"t": [205]}, interval="prediction"
    )
    assert (band["upper"] - band["fit"]).item() == pytest.approx(errors[76])  # ⌈0.95 · 81⌉-th
