"""Saved models: what they keep, and what they leave out."""

import copy
import functools
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from tests.fixtures import cases
from tests.fixtures.answers import answers
from tests.fixtures.cases import CASES, ENV, invented, rows_of, warnings_of
from tests.storage.saved_files import NEW_ROWS, unpack

fitted = functools.cache(cases.fitted)
every_case = pytest.mark.parametrize("name", CASES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nlreg"


@pytest.fixture
def reloaded(path):
    def reload(fit, data=True):
        fit.save(path, data=data)
        return nl.load(path, env=ENV)

    return reload


def assert_same_answers(found, expected, tolerance=1e-12):
    """The same numbers go through the same code, so only the order of a sum can differ."""
    assert found.keys() >= expected.keys()
    for key, values in expected.items():
        np.testing.assert_allclose(found[key], values, rtol=tolerance, atol=tolerance)


def answers_of_a_refit(name):
    """The fit's own, except that a refit does not take its intervals from a search's folds."""
    return answers(fitted(name).update() if name == "tuned_by_group" else fitted(name))


# ---- What is kept ----

_IN_A_NEW_PROCESS = """
import json, pathlib, sys
import nlreg as nl
from tests.fixtures.answers import answers
from tests.fixtures.cases import ENV
fits = {path.stem: nl.load(path, env=ENV) for path in pathlib.Path(sys.argv[1]).iterdir()}
print(json.dumps({name: [answers(fit), str(fit.summary())] for name, fit in fits.items()}))
"""


def test_a_new_process_predicts_and_prints_the_same(tmp_path):
    for name in CASES:
        fitted(name).save(tmp_path / f"{name}.nlreg")
    command = [sys.executable, "-c", _IN_A_NEW_PROCESS, tmp_path]
    found = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    for name in CASES:
        assert_same_answers(found[name][0], answers(fitted(name)))
        assert found[name][1] == str(fitted(name).summary())


@every_case
def test_with_its_data_a_model_augments_and_refits(name, reloaded):
    fit = fitted(name)
    loaded = reloaded(fit)
    augmented = loaded.augment()
    expected = fit.augment()[augmented.columns]
    if "day" in expected:
        expected["day"] = expected["day"].dt.as_unit("ms")
    pd.testing.assert_frame_equal(augmented, expected)
    # A refit repeats the same sums on the same numbers.
    with warnings_of(name):
        refit = loaded.update()
    assert_same_answers(answers(refit), answers_of_a_refit(name), 1e-9)


@every_case
def test_without_its_data_a_model_predicts_and_reports(name, reloaded):
    fit = fitted(name)
    loaded = reloaded(reloaded(fit, data=False))  # and it can be saved again
    assert_same_answers(answers(loaded), answers(fit))
    pd.testing.assert_frame_equal(loaded.glance(), fit.glance())
    pd.testing.assert_frame_equal(loaded.importance(), fit.importance())
    np.testing.assert_allclose(loaded.coef, fit.coef, rtol=1e-12)
    if (
        not name.startswith(("rlm", "gam_huber", "svr_poly", "svm")) and name != "svr"
    ):  # whose summaries name rows
        assert str(loaded.summary()) == str(fit.summary())
        pd.testing.assert_frame_equal(loaded.tidy(), fit.tidy())
    if CASES[name][0] in ("lm", "glm", "gam"):
        terms = [each.predict(NEW_ROWS, type="terms", se=True) for each in (loaded, fit)]
        pd.testing.assert_frame_equal(*terms, rtol=1e-12)
    if name != "som_unsupervised":
        assert str(loaded.equation()) == str(fit.equation())
    for needs_rows in (loaded.augment, loaded.predict, lambda: loaded.residuals):
        with pytest.raises(nl.NlregError, match="data=False"):
            needs_rows()
    with warnings_of(name):
        refit = loaded.update(data=rows_of(name))
    assert_same_answers(answers(refit), answers_of_a_refit(name), 1e-9)


@pytest.mark.parametrize("method", [{"k": 3}, {"k": 3, "method": "rolling"}])
def test_a_tuned_result_keeps_its_search(method, reloaded):
    data = invented(60, 1)
    grid, folds = (
        {"knots": [[3, 6], [4.5]], "preprocess": [None, ["nzv"]]},
        nl.folds(data, **method),
    )
    tuned = nl.tune(nl.lm, "y ~ ns(x, knots=knots) + gappy", data, grid, folds, subset="u > 0.1")
    loaded = reloaded(tuned)
    assert str(loaded.summary()) == str(tuned.summary())
    held_out = [each.predictions.drop(columns="row") for each in (loaded, tuned)]
    pd.testing.assert_frame_equal(*held_out)
    assert str(nl.compare([loaded])) == str(nl.compare([tuned]))
    assert not any(map(len, reloaded(tuned, data=False).folds))


def test_a_loaded_model_plots_and_joins_tables(reloaded):
    fit = fitted("gam_binomial")
    assert len(reloaded(fit).plot().axes) == len(fit.plot().axes)
    pd.testing.assert_frame_equal(reloaded(fit).effects("x"), fit.effects("x"))
    assert str(nl.anova(reloaded(fit))) == str(nl.anova(fit))
    assert str(nl.table({"a": reloaded(fit, data=False)})) == str(nl.table({"a": fit}))


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 125, 2),
        pd.date_range("2021-03-01", periods=60, tz="America/New_York", name="when"),
        pd.period_range("2001Q1", periods=60, freq="Q"),
        pd.MultiIndex.from_product([["a", "b"], range(30)], names=["site", "visit"]),
        pd.Index(np.arange(60, dtype=np.uint8) // 2),
        pd.Index(["\0", *"é[{\n" * 14, "", "0", "1"], dtype=object),
    ],
)
def test_row_labels_come_back(index, reloaded):
    fit = nl.lm("y ~ gappy", invented(60, 1).set_axis(index))
    loaded = reloaded(fit).fitted
    assert loaded.index.tolist() == fit.fitted.index.tolist()
    assert loaded.index.names == index.names


@pytest.mark.parametrize("fitter", [nl.lm, nl.gam, nl.mars, nl.svr, nl.knn, nl.loess, nl.som])
@pytest.mark.parametrize("data", [True, False])
@pytest.mark.filterwarnings("ignore::nlreg.NlregWarning")
def test_a_constant_response_can_be_saved(fitter, data, reloaded):
    fit = fitter("flat ~ x", invented(30, 2))
    assert reloaded(fit, data).glance().equals(fit.glance())


def test_the_deepest_formula_can_be_saved(reloaded):
    fit = nl.lm("y ~ " + "abs(" * 95 + "z" + ")" * 95, invented(30, 2))
    assert_same_answers(answers(reloaded(fit)), answers(fit))


def test_functions_are_asked_for_by_name_and_not_called(path):
    fitted("lm_expressions").save(path)
    for env in (None, {"squash": 3}):
        with pytest.raises(nl.NlregError, match=r"env=\{'squash': \.\.\.\}"):
            nl.load(path, env=env)
    calls = []
    nl.load(path, env={"squash": calls.append})
    assert not calls


def test_update_applies_subset_and_weights_once_and_again_to_new_data(reloaded):
    data, other = invented(60, 1), invented(80, 2)
    fit = nl.lm("y ~ . - w", data[["y", "x", "z", "w"]], subset="x > median(x)", weights="1 / w")
    loaded = reloaded(fit)
    np.testing.assert_allclose(loaded.update().coef, fit.coef)
    smaller = [each.update(". ~ . - z").update(data=other).coef for each in (loaded, fit)]
    np.testing.assert_allclose(*smaller)


def test_update_with_new_data_asks_for_arrays_again(reloaded):
    data = invented(60, 1)
    loaded = reloaded(nl.lm("y ~ x", data, subset=data.z > 0))
    with pytest.raises(nl.NlregError, match="subset= as an array"):
        loaded.update(data=data)
    assert loaded.update(data=data, subset=None).nobs == 60


@every_case
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda fit: pickle.loads(pickle.dumps(fit))])
def test_pickles_and_copies(name, duplicate, reloaded):
    for fit in (fitted(name), reloaded(fitted(name), data=False)):
        assert str(duplicate(fit).summary()) == str(fit.summary())
        np.testing.assert_array_equal(duplicate(fit).predict(NEW_ROWS), fit.predict(NEW_ROWS))


def test_a_pickle_holds_no_caches():
    fit = nl.knn("y ~ x + z", invented(500, 1), k=5)
    before = len(pickle.dumps(fit))
    fit.summary(), fit.predict(NEW_ROWS, interval="prediction")
    assert len(pickle.dumps(fit)) < before + 1.2 * fit.fitted.to_numpy().nbytes


# ---- What is left out ----


def private_data():
    """Rows 0 to 5 are left out in three ways. All that must not be saved says "secret"."""
    data = invented(60, 1).assign(name=[f"secret name {i}" for i in range(60)], salary=np.pi)
    data.index = [f"secret row {i}" if i < 6 else f"label {i}" for i in range(60)]
    data.iloc[:6, data.columns.get_loc("g")] = [f"secret level {i}" for i in range(6)]
    data.iloc[:2, data.columns.get_loc("w")] = 0
    data.iloc[2:4, data.columns.get_loc("y")] = np.nan
    return data.assign(kept=~np.isin(np.arange(60), (4, 5)), c=data.g.astype("category"))


def numbers_in(path):
    return np.concatenate([array.ravel() for array in unpack(path)[1]])


@pytest.mark.parametrize("data", [True, False])
@pytest.mark.parametrize(
    ("fitter", "formula"),
    [
        (nl.rlm, "y ~ x + g"),
        (nl.lm, "y ~ x + factor(c)"),
        (nl.lm, "I(y + (g == 'a')) ~ x"),
        (nl.gam, "y ~ x + s(c, bs='re')"),
        (nl.svr, "y ~ x + c"),
        (nl.knn, "y ~ x + g"),
    ],
)
def test_other_rows_and_columns_are_not_saved(fitter, formula, data, path):
    frame = private_data()
    fitter(formula, frame, weights="w", subset="kept").save(path, data=data)
    content = path.read_bytes()
    assert b"secret" not in content and b"salary" not in content
    assert not np.isin([np.pi, *frame.z, *frame.x[:6], *frame.y[:6]], numbers_in(path)).any()
    assert (b"label 7" in content) == data
    assert np.isin(frame.x[6:], numbers_in(path)).all() == data


@pytest.mark.parametrize("name", ["lm_factors", "rlm", "gam_huber", "mars", "nnet", "svr_linear"])
def test_without_data_nothing_is_kept_for_each_row(name, path):
    fitter, formula, arguments = CASES[name]
    getattr(nl, fitter)(formula, invented(997, 3), **arguments).save(path, data=False)
    records, arrays = unpack(path)
    digests = [r["fields"]["digest"]["dict"] for r in records if "digest" in r["fields"]]
    scores = [each.get(name) for each in digests for name in ("conformal_scores", "outlier_scores")]
    sizes = [array.size for at, array in enumerate(arrays) if {"array": at} not in scores]
    assert max(sizes) < 500 and b'"r1' not in path.read_bytes()


def test_without_data_text_that_is_only_converted_is_not_kept(path, reloaded):
    data = invented(60, 1).assign(text=lambda frame: frame.x.map("{:.5f}".format))
    fit = nl.lm("y ~ as.numeric(text)", data)
    np.testing.assert_allclose(reloaded(fit, data=False).predict(data), fit.fitted)
    assert data.text.iloc[0].encode() not in path.read_bytes()
