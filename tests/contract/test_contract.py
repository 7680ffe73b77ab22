"""The interface that every model has, and the invariances that every fit keeps."""

import dataclasses
import functools
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from tests.contract.models import MODELS, every_model, frame

DATA = frame()
SEEDS = pytest.mark.parametrize("seed", range(3))


@functools.cache
def _fitted(name):
    return MODELS[name].fit(DATA)


@pytest.fixture(params=MODELS)
def fit(request):
    return _fitted(request.param)


def measure(fit):
    return "Pinball" if fit.fit.name == "qgam" else "GCV"


def test_numbers_agree_with_each_other(fit):
    assert fit.nobs == 120 and fit.converged
    assert fit.fitted.index.equals(DATA.index)
    np.testing.assert_allclose(fit.fitted + fit.residuals, DATA.y)
    assert 1 < fit.edf < 100
    assert fit.df_residual == pytest.approx(120 - fit.edf, abs=3)  # loess has its own definition
    if measure(fit) == "GCV":
        assert fit.gcv == pytest.approx(120 * fit.deviance / (120 - fit.edf) ** 2)
    assert fit.residuals.std() < 0.85 * DATA.y.std()


def test_frames_have_the_shared_columns(fit):
    assert list(fit.tidy().columns[:2]) == ["term", "estimate"]
    np.testing.assert_array_equal(fit.tidy()["estimate"], fit.coef)
    own = {"gcv", "deviance"} if measure(fit) == "GCV" else {"pinball"}
    assert {"nobs", "edf", "converged", *own} <= set(fit.glance().columns)
    assert list(fit.augment().columns[:6]) == [*DATA.columns, ".fitted", ".resid"]
    importance = fit.importance()
    assert list(importance.columns[:2]) == ["variable", "importance"]
    assert (
        importance["importance"].iloc[0] == 100 and importance["importance"].is_monotonic_decreasing
    )
    assert {"x", "fit"} <= set(fit.effects("x").columns)


def test_the_summary_has_what_every_summary_has(fit):
    text = str(fit.summary())
    for word in ("Formula", "120 used", "Effective df", measure(fit), "Variable importance"):
        assert word in text
    assert max(map(len, text.splitlines())) <= 100
    assert "nan" not in text.lower().split()


def test_a_row_alone_is_predicted_as_it_was_fitted(fit):
    alone = [fit.predict(DATA.iloc[[row]]).iloc[0] for row in range(0, 120, 17)]
    np.testing.assert_allclose(alone, fit.fitted[::17], rtol=1e-9)
    np.testing.assert_allclose(fit.predict(), fit.fitted, rtol=1e-9)


def test_prediction_keeps_the_index_and_the_gaps(fit):
    new = DATA.head(5).set_axis(list("vwxyv")).assign(x=[1, 2, np.nan, 3, 4])
    predicted = fit.predict(new)
    assert predicted.index.equals(new.index)
    assert predicted.isna().tolist() == [False, False, True, False, False]
    assert fit.predict(new.assign(x=np.nan)).isna().all()
    assert fit.predict(DATA.head(0)).empty


def test_prediction_beyond_the_data_is_finite(fit):
    assert np.isfinite(fit.predict(DATA.head(2).assign(x=[-3, 9], z=[-10, 60]))).all()


def test_a_model_cannot_be_changed(fit):
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.edf = 3
    before = fit.fitted.copy(), fit.coef.copy()
    for series in (fit.fitted, fit.coef, fit.residuals, fit.predict()):
        series.iloc[0] = 1e9
    assert fit.fitted.equals(before[0]) and fit.coef.equals(before[1])


@every_model(lambda model: model.fitter not in ("glm", "qgam"))
def test_prediction_intervals_cover_new_rows(model):
    new = frame(2000, seed=1)
    band = model.fit(frame(300)).predict(new, interval="prediction", level=0.9)
    assert list(band.columns) == ["fit", "se", "lower", "upper"]
    # One training set of 300 rows fixes the width to 5%, and so the coverage to about 2 points.
    assert 0.84 < new.y.between(band["lower"], band["upper"]).mean() < 0.96


@every_model()
def test_standard_errors_are_given_or_refused_with_the_reason(model):
    fit = model.fit(DATA)
    if model.linear:
        band = fit.predict(DATA.head(3).assign(x=[1, np.nan, 2]), se=True)
        assert (band["lower"] < band["upper"]).tolist() == [True, False, True]
    else:
        with pytest.raises(nl.NlregError, match="no standard errors"):
            fit.predict(DATA, se=True)


@every_model()
def test_the_callers_data_and_the_model_leave_each_other_alone(model):
    data, weights = DATA.copy(), np.ones(120)
    columns = {name: data[name].to_numpy().copy() for name in data}
    fits = model.fit(data, weights=weights), model.fit(columns)
    fits[0].summary()
    pd.testing.assert_frame_equal(data, DATA)
    data.loc[:50, "y"], weights[:60], columns["x"][:], columns["y"][:] = 0.5, 0, 1, 1
    for fit in fits:
        model.assert_same(fit.update().fitted, model.fit(DATA).fitted)
        model.assert_same(fit.residuals, model.fit(DATA).residuals)


@every_model(lambda model: model.uses("g"))
def test_update_changes_terms_and_arguments(model):
    data = DATA.assign(extra=np.cos(np.arange(120)))
    updated = model.fit(data).update(". ~ . + extra", subset="z > 3")
    direct = model.fit(data[data.z > 3], model.formula(extra=" + extra"))
    model.assert_same(updated.fitted, direct.fitted)
    with pytest.raises(nl.NlregError, match="Did you mean 'weights'"):
        updated.update(wieghts="z")


@every_model()
@SEEDS
def test_order_of_rows_and_columns_does_not_matter(model, seed):
    data = frame(seed=seed).assign(w=np.resize([1.0, 4.0, 2.0], 120))
    shuffled = data.sample(frac=1, random_state=seed).iloc[:, ::-1]
    first, second = (model.fit(d, weights="w") for d in (data, shuffled))
    model.assert_same(second.fitted.sort_index(), first.fitted)
    assert second.edf == pytest.approx(first.edf, rel=10 * model.tolerance)
    if model.tolerance < 1e-5:
        pd.testing.assert_frame_equal(second.importance(), first.importance(), rtol=1e-4)


@every_model(lambda model: model.uses("g"))
def test_order_of_terms_and_levels_does_not_matter(model):
    reordered = DATA.assign(g=pd.Categorical(DATA.g, ["c", "a", "b"]))
    backwards = "y ~ " + " + ".join(model.formula()[4:].split(" + ")[::-1])
    model.assert_same(model.fit(reordered, backwards).fitted, model.fit(DATA).fitted)


@every_model()
@pytest.mark.parametrize(
    ("name", "times", "plus"),
    [(name, *change) for name in "xy" for change in ((1e-6, 0), (1e6, 0), (1, 1e8))],
)
def test_units_do_not_matter(model, name, times, plus):
    if model.fitter == "glm" and name == "y":
        plus = 0  # a log link has an origin
    before, after = model.fit(DATA), model.fit(DATA.assign(**{name: DATA[name] * times + plus}))
    restored = (after.fitted - plus) / times if name == "y" else after.fitted
    # Adding 1e8 rounds the data themselves to 1e-8.
    tolerance = max(model.tolerance, 1e-6)
    np.testing.assert_allclose(restored, before.fitted, 0, tolerance)
    assert after.edf == pytest.approx(before.edf, rel=10 * tolerance)
    if model.fitter in ("gam", "smooth_spline"):
        np.testing.assert_allclose(after.smooths["p_value"], before.smooths["p_value"], 0.01, 1e-12)


@every_model()
@SEEDS
def test_rows_of_weight_zero_are_as_if_deleted(model, seed):
    data = frame(seed=seed).assign(w=1.0)
    wild = frame(10, seed=9).assign(y=1e6, x=-50.0, z=np.arange(500.0, 510), g="other", w=0.0)
    fit = model.fit(pd.concat([wild, data], ignore_index=True), weights="w")
    assert fit.nobs == 120
    model.assert_same(fit.fitted, model.fit(data).fitted)


@every_model()
def test_an_offset_is_used_in_the_fit_and_for_new_rows(model):
    data = DATA.assign(o=np.cos(np.arange(120)))
    log = model.fitter == "glm"
    moved = data.assign(y=data.y * np.exp(data.o) if log else data.y + data.o)
    fit, plain = model.fit(moved, model.formula(extra=" + offset(o)")), model.fit(DATA)
    model.assert_same(fit.predict(data.assign(o=0)), plain.fitted)
    model.assert_same(fit.predict(data, type="link") - data.o, plain.predict(type="link"))
    assert fit.null_deviance == pytest.approx(plain.null_deviance)
    assert "o" not in set(fit.importance()["variable"])


@every_model()
def test_fits_from_several_threads_equal_one_alone(model):
    with ThreadPoolExecutor(3) as pool:
        for fit in pool.map(model.fit, [DATA] * 3):
            np.testing.assert_array_equal(fit.fitted, model.fit(DATA).fitted)


@every_model()
def test_the_number_of_threads_does_not_matter(model, monkeypatch):
    sizes = {"svr": 2500, "nnet": 5000, "knn": 5000, "som": 5000}  # enough to be cut into blocks
    data, results = frame(sizes.get(model.fitter, 40_000)), []
    for threads in "13":
        monkeypatch.setenv("NLREG_THREADS", threads)
        results.append(model.fit(data).predict(data))
    np.testing.assert_allclose(*results, 1e-12)  # BLAS rounds by where an array lies in memory


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_every_model_fits_after_a_fork():
    script = """
import multiprocessing
from tests.contract.models import MODELS, frame
def edfs():
    rows = {"gam": 20_000, "mars": 20_000}  # enough to start the thread pool
    return [m.fit(frame(rows.get(m.fitter, 300))).edf for m in MODELS.values()]
before = edfs()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(edfs).get(120) == before)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "True", done.stderr


@every_model(lambda model: model.linear)
def test_a_band_on_many_rows_needs_no_square_array(model):
    data = frame(20_000)
    model.fit(DATA).predict(DATA, se=True)
    tracemalloc.start()
    model.fit(data).predict(data.head(200), se=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 4  # a thirty-second of such an array


@every_model(lambda model: model.linear and model.fitter != "loess")
def test_terms_are_centred_and_sum_to_the_linear_predictor(model):
    fit = model.fit(DATA)
    terms = fit.predict(type="terms")
    np.testing.assert_allclose(terms.mean(), 0, 0, 1e-10)
    np.testing.assert_allclose(
        terms.sum(axis=1) + terms.attrs["constant"], fit.predict(type="link")
    )
