"""nnet(): against R's nnet, its definitions, and functions that it should find."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import nlreg as nl
from nlreg.models.base.matrix import FittedMatrix

R = json.loads((Path(__file__).parents[2] / "reference/nnet.json").read_text())
CARS = "mpg ~ weight + horsepower + year"
VARIANTS = [
    {},
    {"decay": 0.001, "size": (4, 3), "skip": True},
    {"ard": True, "repeats": 2},
    {"bag": True, "early_stopping": True},
]


def friedman(n, p=10, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, p))
    a, b, c, d, e = x.T[:5]
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
    return pd.DataFrame(x).add_prefix("x").assign(y=y + noise * rng.normal(size=n))


def error(fit, data):
    return np.mean((fit.predict(data) - data["y"]) ** 2)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: f"{case['data']}-{case['arguments']}")
def test_median_loss_is_no_worse_than_rs(case):
    fit = nl.nnet(case["formula"], nl.datasets.load(case["data"]), repeats=11, **case["arguments"])
    # Where both find the same minimum, they stop about this close to it.
    assert np.median(fit.objectives) <= case["median"] * (1 + 1e-4)


def test_one_weighted_unit_equals_rs():
    auto = nl.datasets.load("auto")[["mpg", "weight", "horsepower", "year"]]
    scaled, weights = (auto - auto.mean()) / auto.std(), np.resize([1, 4], len(auto))
    fit = nl.nnet(CARS, scaled, weights=weights, size=1, decay=0.5, repeats=1, standardize=False)
    # We stop within 1e-6 of the least loss, so the weights are within about its square root.
    assert fit.objective == pytest.approx(R["single"]["value"], rel=1e-6)
    assert_allclose(fit.fitted[:20], R["single"]["fitted"], atol=1e-3)
    assert_allclose(fit.coef, R["single"]["weights"], atol=3e-3)


def test_printed_weights_give_the_fit_its_loss_and_its_edf():
    data = nl.datasets.load("mcycle")
    fit = nl.nnet("accel ~ times", data, size=3, decay=0.02, repeats=2)
    x, y = ((data - data.mean()) / data.std())[["times", "accel"]].to_numpy().T

    def output(w):
        return w[6] + expit(w[0:6:2] + np.outer(x, w[1:6:2])) @ w[7:]

    fits, losses, traces = [], [], []
    for w in fit.coef.to_numpy().reshape(2, 10):
        jacobian = np.array([output(w + h) - output(w - h) for h in 1e-5 * np.eye(10)]).T / 2e-5
        gram = jacobian.T @ jacobian
        fits.append(output(w) * data["accel"].std() + data["accel"].mean())
        losses.append(np.sum((y - output(w)) ** 2) + 0.02 * w @ w)
        traces.append(np.trace(np.linalg.solve(gram + 0.02 * np.eye(10), gram)))
    assert_allclose(fit.fitted, np.mean(fits, axis=0), atol=1e-9)
    # Central differences are good to about 1e-9.
    assert_allclose([fit.objective, fit.edf], [np.mean(losses), np.mean(traces)], rtol=1e-7)
    assert list(fit.coef.index[[0, 1, -1]]) == [
        "net1: (bias)->h1",
        "net1: times->h1",
        "net2: h3->o",
    ]


def test_equation_is_the_fit():
    data = nl.datasets.load("auto")
    fit = nl.nnet(CARS, data, size=(2, 2), skip=True, repeats=2)
    equation, values = fit.equation(), dict(data.items())

    def total(summands):
        return sum(
            s.coefficient * (values[s.factors[0].text] if s.factors else 1) for s in summands
        )

    for unit in equation.definitions:
        values[unit.left] = expit(total(unit.summands))
    assert_allclose(total(equation.summands), fit.fitted, rtol=1e-10)


def test_edf_is_near_the_covariance_of_fit_and_response():
    x = np.linspace(0, 1, 150)
    noise = np.random.default_rng(0).normal(size=(100, 150))
    signal = 3 * np.sin(2 * np.pi * x)
    fits = [nl.nnet("y ~ x", {"x": x, "y": signal + e}, decay=0.01, repeats=1) for e in noise]
    fitted = np.array([fit.fitted for fit in fits])
    covariance = np.sum((fitted - fitted.mean(axis=0)) * noise) / 99
    # Three standard errors of the simulation.
    assert np.mean([fit.edf for fit in fits]) == pytest.approx(covariance, abs=1.2)


def test_prediction_intervals_cover():
    new, inside = friedman(2000, 5, seed=99), []
    for seed in range(4):
        fit = nl.nnet("y ~ .", friedman(300, 5, seed), decay=0.02, repeats=2)
        band = fit.predict(new, interval="prediction", level=0.9)
        inside.append(new["y"].between(band["lower"], band["upper"]).mean())
    # A quantile of 1,200 residuals has a standard error of 0.01.
    assert np.mean(inside) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("options", [*VARIANTS, {"bag": True}, {"standardize": False}], ids=str)
def test_friedmans_function_and_its_five_predictors_are_found(options):
    fit = nl.nnet("y ~ .", friedman(500), **options)
    assert set(fit.importance()["variable"][:5]) == {"x0", "x1", "x2", "x3", "x4"}
    assert error(fit, friedman(2000, seed=1, noise=0)) < 3  # half a plane's
    assert "Average slopes" in str(fit.summary())


def test_relevance_switches_noise_off():
    train, test = friedman(200), friedman(2000, seed=1, noise=0)
    fit = nl.nnet("y ~ .", train, ard=True)
    decay = fit.relevance.set_index("term")["decay"].sort_index().to_numpy()
    assert decay[5:].min() > decay[:5].max()
    assert error(fit, test) < error(nl.nnet("y ~ .", train), test) / 2


def test_relevance_keeps_a_factors_levels_together():
    fit = nl.nnet("wage ~ age + education", nl.datasets.load("wage")[:400], ard=True, repeats=2)
    assert (
        len(set(fit.fit.input_decay[1:])) == 1 and fit.fit.input_decay[0] != fit.fit.input_decay[1]
    )


@pytest.mark.parametrize(("n", "p", "slope"), [(100, 5, 0), (100, 20, 1), (40, 100, 1)])
def test_the_default_does_not_fit_noise(n, p, slope):
    """With about as many weights as rows, MacKay's fixed-point update would interpolate."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n + 2000, p))).add_prefix("x")
    data["y"] = slope * (data["x0"] + data["x1"]) + rng.normal(size=len(data))
    fit = nl.nnet("y ~ .", data[:n])
    assert error(fit, data[n:]) < 1.1 * (1 + 2 * slope**2)  # about the mean's, at the worst
    assert fit.edf < 0.6 * n or p > n


@pytest.mark.parametrize("cycles", [1, 2, 3])
def test_the_default_follows_a_wave(cycles):
    """A heavy decay alone turns all units alike here, and fits a line."""
    x = np.linspace(0, 1, 200)
    signal = np.sin(2 * np.pi * cycles * x)
    y = signal + 0.2 * np.random.default_rng(cycles).normal(size=200)
    fit = nl.nnet("y ~ x", {"x": x, "y": y}, size=8)
    assert np.mean((fit.fitted - signal) ** 2) < 0.01  # the noise's variance is 0.04


def test_stopping_early_guards_against_no_decay():
    train, test = friedman(200, noise=4), friedman(2000, seed=1, noise=0)
    early = nl.nnet("y ~ .", train, size=10, decay=0, early_stopping=True)
    with warnings.catch_warnings(action="ignore", category=nl.ConvergenceWarning):
        late = early.update(early_stopping=False)
    assert error(early, test) < error(late, test) / 2
    assert max(early.fit.iterations) < 500


def test_the_chosen_decay_repeats_the_fit():
    fit = nl.nnet(CARS, nl.datasets.load("auto"))
    assert_array_equal(fit.update(decay=fit.decay).fitted, fit.fitted)
    assert not np.array_equal(fit.update(seed=1).fitted, fit.fitted)


@pytest.mark.parametrize("options", VARIANTS, ids=str)
# Whether the least decay settles within maxit hangs on the processor's rounding.
@pytest.mark.filterwarnings("ignore::nlreg.errors.ConvergenceWarning")
def test_order_units_and_threads_leave_no_trace(options, monkeypatch):
    data = nl.datasets.load("wage")[:250].assign(w=np.resize([1, 2.5, 0.7], 250))
    fit = nl.nnet("wage ~ age + year + education + health", data, weights="w", **options)
    levels = list(data["education"].cat.categories[::-1])
    other = data.sample(frac=1, random_state=0).assign(
        age=lambda d: d["age"] * 1e-6,
        year=lambda d: d["year"] + 1e8,
        wage=lambda d: d["wage"] * 1e6 + 1e8,
        education=lambda d: d["education"].cat.reorder_categories(levels),
    )
    monkeypatch.setenv("NLREG_THREADS", "1")
    again = nl.nnet("wage ~ health + education + year + age", other, weights="w", **options)
    # The weights are the same bits; only the scaling around them rounds differently.
    assert_allclose((again.fitted.loc[data.index] - 1e8) / 1e6, fit.fitted, rtol=1e-7)
    assert again.edf == pytest.approx(fit.edf, rel=1e-6)


def test_a_logical_either_way_up_is_a_two_level_factor():
    data = nl.datasets.load("wage")[:250]
    good = data["health"] == data["health"].iloc[0]
    fits = [
        nl.nnet("wage ~ age + health", data.assign(health=h)) for h in (data["health"], good, ~good)
    ]
    for fit in fits[1:]:
        assert_allclose([*fit.fitted, fit.edf], [*fits[0].fitted, fits[0].edf], rtol=1e-9)


def test_order_leaves_no_trace_on_a_raw_fit():
    data = nl.datasets.load("wage")[:250]
    fit = nl.nnet("wage ~ age + health + education", data, standardize=False, decay=0.1)
    again = fit.update("wage ~ education + health + age", data=data[::-1])
    assert_allclose(again.fitted[::-1], fit.fitted, rtol=1e-9)


def test_a_grid_equals_separate_fits():
    data = friedman(120)
    fit = nl.nnet("y ~ .", data, repeats=2)
    changes = [{"size": 2, "decay": 0.1}, {"size": 3}, {"decay": 0.5, "standardize": False}]
    calls = [fit.fit.call.changed(**change) for change in changes]
    for position, means, _ in fit.fit.predict_grid(calls, fit.fit.training, fit.fit.training.table):
        assert_array_equal(means, fit.update(**changes[position]).fitted)


def test_replacing_columns_equals_predicting_afresh():
    fit = nl.nnet("y ~ .", friedman(100), size=(3, 2), skip=True, repeats=2)
    x, columns, values = np.random.default_rng(0).random((20, 10)), np.array([1, 4]), np.eye(20, 2)
    expected = FittedMatrix.replacing(fit.fit, x, None)(columns, values)
    assert_allclose(fit.fit.replacing(x, None)(columns, values), expected, rtol=1e-12)


@pytest.mark.parametrize(
    "options", [{}, {"decay": 0}, {"ard": True}, {"standardize": False}], ids=str
)
@pytest.mark.parametrize(
    ("formula", "n"),
    [("y ~ 1", 30), ("c ~ x0", 30), ("y ~ c", 30), ("y ~ x0 + c", 1), ("y ~ .", 2)],
)
def test_degenerate_data_gives_a_finite_fit(formula, n, options):
    fit = nl.nnet(formula, friedman(n, 5).assign(c=3.0), **options)
    assert np.isfinite([*fit.fitted, fit.edf, fit.objective]).all()
    assert 0 <= fit.edf <= n + 1e-6
    assert "Effective df" in str(fit.summary())


def test_the_cap_is_reported():
    with pytest.warns(nl.ConvergenceWarning, match="maxit=5 "):
        fit = nl.nnet("y ~ .", friedman(100), maxit=5)
    assert not fit.converged and "did not converge" in str(fit.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": 0}, "size"),
        ({"size": ()}, "hidden layers"),
        ({"size": (3, 2.5)}, "whole number"),
        ({"size": (1000, 1000)}, "limit is 2,000,000"),
        ({"decay": -1}, "decay"),
        ({"decay": "Auto"}, "Did you mean 'auto'"),
        ({"decay": 0, "ard": True}, "above 0"),
        ({"repeats": 0}, "repeats"),
        ({"seed": None}, "seed"),
        ({"bag": "yes"}, "True or False"),
        ({"early_stopping": True, "subset": np.arange(30) < 4}, "at least 5 rows"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.nnet("y ~ .", friedman(30), **options)


@pytest.mark.parametrize("arguments", [{}, {"bag": True, "ard": True}, {"standardize": False}])
def test_trials_on_some_of_many_rows_end_in_a_fit_to_all(arguments):
    rng = np.random.default_rng(0)
    x, rare = rng.random(30_000), np.arange(30_000) < 4
    truth = np.sin(5 * x) + 2 * rare
    data = {"x": x, "rare": rare, "y": truth + rng.normal(size=len(x)) / 10}
    fit = nl.nnet("y ~ x + rare", data, repeats=2, **arguments)
    # Twenty weights leave an error near 0.1 · √(20/n) = 0.003.
    assert np.std(fit.fitted - truth) < 0.01
    assert np.abs(fit.fitted - truth)[rare].mean() < 0.5  # 2 if those rows were never seen
