"""The models that standardise: the scale of the weights, wild values, and what they refuse."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from nlreg.models.base.effects import panels
from nlreg.models.base.model import summary_of

FITTERS = [nl.nnet, nl.svr, nl.knn, nl.som]


def wave(n=200, seed=0):
    rng = np.random.default_rng(seed)
    x, z = rng.random((2, n))
    mean = np.sin(6 * x) + z
    return pd.DataFrame({"x": x, "z": z, "mean": mean, "y": mean + rng.normal(0, 0.2, n)})


def error(fit):
    new = wave(1000, seed=1)
    return np.sqrt(np.mean((fit.predict(new) - new["mean"]) ** 2))


@pytest.mark.parametrize(
    ("fitter", "options"), [*((each, {}) for each in FITTERS), (nl.nnet, {"decay": 0.01})]
)
def test_the_scale_of_the_weights_changes_nothing(fitter, options):
    data, weights = wave(80), np.resize([0.5, 1.0, 1.5, 1.0], 80)
    fit = fitter("y ~ x + z", data, weights=weights, **options)
    for scale in (1 / 80, 5000):
        other = fitter("y ~ x + z", data, weights=weights * scale, **options)
        assert_allclose(other.fitted, fit.fitted, atol=1e-6)  # the solvers' tolerance
        assert other.edf == pytest.approx(fit.edf)


@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize("wild", [[999999], [-999, -999, 9999]])
def test_wild_values_are_named_and_the_other_rows_are_fitted(fitter, wild, tmp_path):
    data = wave()
    clean = fitter("y ~ x + z", data)
    data.loc[: len(wild) - 1, "x"] = wild
    with pytest.warns(nl.NlregWarning, match=f"x .*{wild[-1]}"):
        fit = fitter("y ~ x + z", data)
    # A fit that loses x has an error of 0.7, which is 3 to 15 times that of a clean fit.
    assert error(fit) < error(clean) + 0.05
    assert fit.importance()["variable"][0] == "x"
    fit.save(tmp_path / "fit", data=False)
    assert_allclose(nl.load(tmp_path / "fit").predict(data), fit.fitted, atol=1e-6)


def test_a_wild_value_does_not_flatten_the_average_slope():
    data = wave().assign(y=lambda d: 2 * d["x"] + d["z"])
    data.loc[0, "x"] = 999999
    with pytest.warns(nl.NlregWarning):
        slopes = nl.svr("y ~ x + z", data, C=100, epsilon=0.01).summary().tables["slopes"]
    assert_allclose(slopes["slope"], [2, 1], rtol=0.1)  # the tube flattens a plane a little


def test_a_wild_response_does_not_widen_the_tube():
    data = wave()
    clean = nl.svr("y ~ x + z", data)
    data.loc[0, "y"] = 999999
    with pytest.warns(nl.NlregWarning, match="y .*999999"):
        assert error(nl.svr("y ~ x + z", data)) < error(clean) + 0.05  # as above


@pytest.mark.parametrize(
    ("fitter", "options"), [(nl.svr, {"kernel": "linear"}), (nl.nnet, {"standardize": False})]
)
def test_fits_that_keep_a_wild_value_name_it(fitter, options):
    data = wave(60)
    data.loc[0, "x"] = 999
    with pytest.warns(nl.NlregWarning, match="x .*999.*used as"):
        fitter("y ~ x + z", data, **options)


def test_long_tails_and_rare_values_are_standardised_as_usual():
    rng = np.random.default_rng(0)
    x = {"tail": rng.lognormal(0, 1.5, 300), "rare": np.zeros(300), "flag": np.eye(300)[0]}
    x["rare"][:4] = 0.001, 5, 6, 7
    fit = nl.knn("y ~ .", x | {"y": rng.normal(size=300)}, k=5)
    assert_allclose(fit.fit.scaling.scale, pd.DataFrame(x).std())


@pytest.mark.parametrize("fitter", FITTERS)
def test_thousands_of_levels_are_refused_before_memory_is_spent(fitter):
    rows = np.arange(50_000)
    data = pd.DataFrame({"g": pd.Categorical(rows % 5000), "y": np.sin(rows)})
    tracemalloc.start()
    try:
        with pytest.raises(nl.NlregError, match="g has 5,000 columns"):
            fitter("y ~ g", data)
        assert tracemalloc.get_traced_memory()[1] < 50e6  # the matrix would take 2 GB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 5},
        {"scale": 2},
        {"offset": 0},
        {"kernel": "linear", "sigma": 1},
        {"kernel": "tanh", "degree": 3},
    ],
)
def test_svr_refuses_the_arguments_of_other_kernels(options):
    data, name = wave(30), list(options)[-1]
    for attempt in (
        lambda: nl.svr("y ~ x", data, **options),
        lambda: nl.svr("y ~ x", data).update(**options),
        lambda: nl.tune(nl.svr, "y ~ x", data, {key: [value] for key, value in options.items()}),
    ):
        with pytest.raises(nl.NlregError, match=f"{name} has no meaning"):
            attempt()


@pytest.mark.parametrize("fitter", FITTERS)
def test_partial_residuals_lie_about_the_curve_as_residuals_do(fitter):
    data = wave(60)
    fit = fitter("y ~ x + z", data)
    curve = fit.effects("x")
    expected = np.interp(data["x"], curve["x"], curve["fit"]) + fit.residuals
    dots = fit.plot("x", residuals=True).axes[0].lines[-1].get_xydata()
    assert_allclose(dots, np.column_stack([data["x"], expected]))
    with pytest.raises(nl.NlregError, match="residuals=True"):
        fit.plot([("x", "z")], residuals=True)


def test_partial_residuals_follow_each_levels_curve():
    data = wave(60).assign(g=list("abc") * 20)
    fit = nl.svr("y ~ x + g", data)
    panel = panels(summary_of(fit.fit), [("g", "x")], None, residuals=True)[0]
    # With every variable shown, they are the responses, but for interpolation between 200 points.
    assert_allclose(panel.rows["point"], data["y"], atol=1e-3)


def test_a_map_without_a_response_refuses_the_options_of_effect_plots():
    with pytest.raises(nl.NlregError, match="residuals="):
        nl.som("~ x + z", wave(30)).plot(residuals=True)


def test_heavy_rows_do_not_round_away_the_weights_in_a_distant_median():
    data = {"x": [0, 0, 5, 5, 5], "y": [0, 1, 2, 3, 4], "w": [1e25, 1e25, 5, 1, 1]}
    for sign in (1, -1):  # whichever point is stored first
        rows = {name: values[::sign] for name, values in data.items()}
        fit = nl.knn("y ~ x", rows, weights="w", k=2, statistic="median", standardize=False)
        assert fit.predict({"x": [5]}).item() == 2
