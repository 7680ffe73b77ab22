"""svr(): against kernlab, and against the conditions that define its optimum."""

import gzip
import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist

import nlreg as nl
from benchmarks.data import friedman
from nlreg.models.base.matrix import FittedMatrix
from nlreg.models.svm import solver as solver
from nlreg.numerics.changes import Changes

KERNLAB = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/svr.json.gz").read_bytes())
)
# The solver stops within 1e-9 deviations of optimality; conditioning may magnify that.
EXACT = 1e-6


def violation(fit, data, gram, C, epsilon=0.1, weights=1.0):
    """The largest breach of the Karush-Kuhn-Tucker conditions, from the printed coefficients."""
    z = (data - data.mean()) / data.std() if fit.fit.call.options.standardize else data
    x = z.drop(columns="y").to_numpy()
    beta = np.zeros(len(data))
    beta[fit.support] = fit.fit.dual
    residual = z["y"].to_numpy() - gram(x) @ beta - fit.fit.intercept
    share = beta / (C * weights)
    assert abs(share.sum() if np.isscalar(weights) else beta.sum()) < 1e-8
    assert np.abs(share).max() <= 1 + 1e-12
    most = np.where(share > 1 - 1e-12, np.inf, np.where(share < 0, -epsilon, epsilon))
    least = np.where(share < 1e-12 - 1, -np.inf, np.where(share > 0, epsilon, -epsilon))
    return max((residual - most).max(), (least - residual).max())


def radial(sigma):
    return lambda x: np.exp(-sigma * cdist(x, x, "sqeuclidean"))


@pytest.mark.parametrize(
    "case", KERNLAB["cases"], ids=lambda c: f"{c['data']}-{c['arguments']['kernel']}"
)
def test_predictions_equal_kernlabs(case):
    data = nl.datasets.load(case["data"])
    held = data.iloc[::10]
    fit = nl.svr(case["formula"], data.drop(held.index), **case["arguments"])
    # kernlab keeps its kernel in single precision.
    assert_allclose(fit.predict(held), case["predicted"], atol=1e-3 * np.std(case["predicted"]))
    # Equal rows share a coefficient here, where kernlab may give it all to one.
    assert len(fit.support) == pytest.approx(case["support"], rel=0.02)


def test_default_sigma():
    concrete = nl.datasets.load("concrete")
    # Both sides sample the pairs.
    assert nl.svr("compressive_strength ~ .", concrete).sigma == pytest.approx(
        KERNLAB["sigma"], rel=0.05
    )
    data = pd.concat([friedman(80, 5)] * 2)
    x = data.drop(columns="y")
    squares = pdist(x / x.std(), "sqeuclidean")
    expected = np.mean(1 / np.quantile(squares[squares > 0], [0.1, 0.9]))
    assert nl.svr("y ~ .", data).sigma == pytest.approx(expected, rel=1e-10)


def test_default_sigma_repeats_where_lengths_and_responses_tie():
    rng = np.random.default_rng(0)
    half = rng.random((300, 6))
    data = pd.DataFrame(np.vstack([half, -half])).add_prefix("x").assign(y=np.arange(600) % 2)
    moved = data.sample(frac=1, random_state=0) * 1e3
    assert nl.svr("y ~ .", moved).sigma == pytest.approx(nl.svr("y ~ .", data).sigma, rel=1e-10)


def test_default_sigma_when_nearly_all_rows_are_equal():
    x = np.r_[np.zeros(1999), 1.0]
    assert nl.svr("y ~ x", {"x": x, "y": x}).sigma == pytest.approx(x.var(ddof=1))


@pytest.mark.parametrize(
    ("n", "options", "gram"),
    [
        (300, {"sigma": 0.2, "C": 8}, radial(0.2)),
        (300, {"sigma": 0.2, "C": 1, "epsilon": 0}, radial(0.2)),
        (300, {"sigma": 0.01, "C": 1e5}, radial(0.01)),
        (300, {"sigma": 0.2, "C": 1e-4}, radial(0.2)),
        (2000, {"sigma": 0.1, "C": 4}, radial(0.1)),
        (300, {"kernel": "linear", "C": 1e5}, lambda x: x @ x.T),
        (2000, {"kernel": "linear", "C": 1e3}, lambda x: x @ x.T),
        (300, {"kernel": "poly", "degree": 5, "scale": 1, "C": 100}, lambda x: (x @ x.T + 1) ** 5),
    ],
)
def test_the_optimum_is_reached(n, options, gram):
    data = friedman(n, 5)
    fit = nl.svr("y ~ .", data, **options)
    assert fit.converged
    assert violation(fit, data, gram, options["C"], options.get("epsilon", 0.1)) < EXACT
    assert fit.edf == np.sum(np.abs(fit.fit.dual) < options["C"] * (1 - 1e-12))
    assert_allclose(fit.fitted, fit.predict(data), atol=EXACT)


@pytest.mark.parametrize(("sigma", "C", "outlier"), [(0.02, 1e4, 0), (3, 2, 0), (0.1, 4, 1e3)])
def test_single_precision_rounds_leave_no_trace(sigma, C, outlier):
    data = friedman(1600, 5)
    data.loc[0, "x1"] += outlier
    fit = nl.svr("y ~ .", data, sigma=sigma, C=C, standardize=False)
    assert fit.converged
    assert violation(fit, data, radial(sigma), C) < EXACT
    assert_allclose(fit.fitted, fit.predict(data), atol=EXACT)


def test_more_free_support_vectors_than_the_working_set_holds(monkeypatch):
    for name, value in {
        "WHOLE": 0,
        "NEWCOMERS": (32, 32),
        "MAX_WORKING": 128,
        "MAX_EXACT": 50,
    }.items():
        monkeypatch.setattr(solver, name, value)
    data = friedman(500, 5)
    fit = nl.svr("y ~ .", data, sigma=1, C=8)
    assert fit.converged and fit.edf > 128
    assert violation(fit, data, radial(1), 8) < solver.LOOSE


@pytest.mark.filterwarnings("ignore:The tanh kernel")
@pytest.mark.parametrize("options", [{}, {"scale": 1}, {"scale": 2, "offset": -1, "C": 100}])
def test_tanh_ends_at_a_stationary_point(options):
    data = friedman(200, 5)
    fit = nl.svr("y ~ .", data, kernel="tanh", **options)
    scale, offset = fit.fit.kernel.scale, fit.fit.kernel.offset
    gram = lambda x: np.tanh(scale * x @ x.T + offset)  # noqa: E731
    assert violation(fit, data, gram, options.get("C", 1)) < solver.LOOSE


def test_tanh_fits_by_default_and_warns_when_it_cannot():
    auto = nl.datasets.load("auto")
    assert nl.svr("mpg ~ weight", auto, kernel="tanh").r_squared > 0.5  # a line explains 0.69
    with pytest.warns(nl.NlregWarning, match="not positive definite"):
        nl.svr("mpg ~ weight", auto, kernel="tanh", scale=1)


def test_a_cost_beyond_the_precision_of_the_arithmetic_warns():
    with pytest.warns(nl.ConvergenceWarning, match="Lower C"):
        fit = nl.svr("y ~ .", friedman(200, 5), kernel="linear", C=1e14)
    assert not fit.converged and np.isfinite(fit.fitted).all()
    assert "did not converge" in str(fit.summary())


def test_the_cap_on_steps_ends_a_fit_with_a_warning(monkeypatch):
    monkeypatch.setattr(solver, "MAX_PIVOTS", 0.1)
    with pytest.warns(nl.ConvergenceWarning, match=r"C=1e\+06"):
        assert not nl.svr("y ~ .", friedman(200, 5), kernel="linear", C=1e6).converged


def test_weights_multiply_the_cost_and_equal_repeated_rows():
    data, options = friedman(100, 5), {"sigma": 2, "standardize": False}
    weights = np.arange(100) % 3 + 1
    options["C"] = weights.mean()  # which the weights are divided by
    fit = nl.svr("y ~ .", data, weights=weights, **options)
    assert violation(fit, data, radial(2), 1, weights=weights) < EXACT
    repeated = nl.svr("y ~ .", data.loc[data.index.repeat(weights)], **options | {"C": 1})
    assert_allclose(repeated.predict(data), fit.fitted, atol=EXACT)
    assert repeated.edf == fit.edf


def test_linear_coefficients_are_the_plane_in_the_units_of_the_data():
    auto = nl.datasets.load("auto")
    fit = nl.svr("mpg ~ weight + year", auto, kernel="linear")
    plane = fit.coef["(Intercept)"] + auto[["weight", "year"]] @ fit.coef[1:]
    assert_allclose(plane, fit.fitted, atol=EXACT)
    assert fit.edf == 3


def test_a_tied_response_does_not_inflate_the_edf():
    data = friedman(400, 5)
    data["y"] = (np.arange(400) % 10 == 0) * 1.0
    fit = nl.svr("y ~ .", data, kernel="linear")
    assert fit.edf <= 6
    assert_allclose(fit.fitted, 0.1 * data["y"].std(), atol=EXACT)  # the tube rests on the zeros


def test_a_sine_is_followed_through_gross_outliers():
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(2, 10, 200))
    y = np.sin(x) + rng.normal(0, 0.25, 200)
    y[rng.choice(60, 10, replace=False)] = -10
    robust = nl.svr("y ~ x", {"x": x, "y": y}).fitted
    least_squares = np.polynomial.Polynomial.fit(x, y, 8)(x)
    assert np.std(robust - np.sin(x)) < 0.15 and np.abs(robust - np.sin(x)).max() < 0.4
    assert np.abs(least_squares - np.sin(x)).max() > 1


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "tanh"])
def test_order_levels_and_units_change_nothing(kernel):
    data = friedman(400, 5).round(1)
    data["g"] = pd.Categorical(np.array(list("abc"))[np.arange(400) % 3])
    other = data.sample(frac=1, random_state=1).iloc[:, ::-1]
    other = other.assign(x1=other["x1"] * 1e-6, x2=other["x2"] + 1e4, y=other["y"] * 1e6)
    other["g"] = other["g"].cat.reorder_categories(list("cab"))
    fit, moved = (nl.svr("y ~ .", frame, kernel=kernel) for frame in (data, other))
    assert_allclose(moved.fitted[data.index] / 1e6, fit.fitted, atol=EXACT)
    assert moved.edf == fit.edf and moved.fit.kernel.sigma == pytest.approx(fit.fit.kernel.sigma)
    assert fit.predict(data.iloc[[7]]).item() == pytest.approx(fit.predict(data)[7], abs=1e-10)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "tanh"])
def test_replacing_columns_equals_predicting_afresh(kernel):
    data = friedman(120, 40)
    fit, x = nl.svr("y ~ .", data, kernel=kernel), data.to_numpy()[:, 1:]
    values = x[::-1, [2, 3, 4]].T.copy()
    values[0, ::2], values[1, ::3] = x[::2, 1], x[::3, 30]
    changes = Changes(np.array([0, 2, 2, 3]), np.array([1, 30, 7]), values)
    expected = FittedMatrix.predict_changed(fit.fit, x, None, changes)
    assert_allclose(fit.fit.predict_changed(x, None, changes), expected, atol=1e-10)


@pytest.mark.filterwarnings("ignore:The tanh kernel")
def test_a_grid_equals_separate_fits():
    data, new = friedman(150, 5), friedman(20, 5, seed=1)
    fit = nl.svr("y ~ .", data)
    changes = [
        {"kernel": kernel, "C": C, "epsilon": epsilon}
        for C in (64, 0.25, 4)
        for kernel in ("rbf", "poly", "tanh")
        for epsilon in (0.1, 0.4)
    ]
    calls = [fit.fit.call.changed(**change) for change in changes]
    results = list(fit.fit.predict_grid(calls, fit.fit.training, fit.fit.design.read(new)[0]))
    assert sorted(position for position, _, _ in results) == list(range(len(calls)))
    for position, means, converged in results:
        assert converged
        assert_allclose(means, fit.update(**changes[position]).predict(new), atol=EXACT)


def test_edf_is_near_the_covariance_of_fit_and_response():
    rng = np.random.default_rng(0)
    x = rng.random((100, 2))
    data, signal = {"a": x[:, 0], "b": x[:, 1]}, 3 * np.sin(5 * x[:, 0]) + x[:, 1]
    noise = rng.normal(size=(150, 100))
    fits = [nl.svr("y ~ a + b", data | {"y": signal + e}, C=4, sigma=1) for e in noise]
    fitted = np.array([fit.fitted for fit in fits])
    covariance = np.sum((fitted - fitted.mean(axis=0)) * noise) / 149
    # The simulation's own standard error is about 3%.
    assert np.mean([fit.edf for fit in fits]) == pytest.approx(covariance, rel=0.1)


def test_intervals_cover_and_importance_finds_the_real_predictors():
    fit, new = nl.svr("y ~ .", friedman(600, 10)), friedman(3000, 10, seed=1)
    band = fit.predict(new, interval="prediction", level=0.9)
    # A quantile of 600 residuals has a standard error of 1.2 points.
    assert new["y"].between(band["lower"], band["upper"]).mean() == pytest.approx(0.9, abs=0.035)
    assert set(fit.importance()["variable"][:5]) == {f"x{j}" for j in range(1, 6)}


def test_fits_without_support_vectors_or_predictors():
    data = friedman(50, 5)
    wide = nl.svr("y ~ .", data, epsilon=10)
    assert len(wide.support) == 0
    assert_allclose(wide.predict(data), (data["y"].min() + data["y"].max()) / 2)
    assert_allclose(nl.svr("y ~ .", data.assign(y=7.0)).predict(data), 7.0)
    assert_allclose(nl.svr("y ~ 1", data[:49], epsilon=0).predict(data), data["y"][:49].median())
    assert "Support vectors" in str(wide.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"C": 0}, "C must be"),
        ({"epsilon": -1}, "epsilon must be"),
        ({"sigma": 0}, "sigma must be"),
        ({"kernel": "lineer"}, "Did you mean 'linear'"),
        ({"kernel": "poly", "degree": 2.5}, "whole number"),
        ({"kernel": "poly", "degree": 20, "scale": 1e20}, "overflow"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.svr("y ~ .", friedman(20, 5), **options)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
def test_ctrl_c_ends_a_long_fit():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(4000, 6))).add_prefix("v")
    nl.svr("v0 ~ .", data.head(50))
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            nl.svr("v0 ~ .", data, kernel="poly", degree=6, scale=1, C=1e6)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
