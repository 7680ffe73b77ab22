"""compare(): against the definitions, worked out from separate fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import accuracy_score, log_loss, r2_score

import nlreg as nl
from tests.selection.reference import AUTO, by_hand, wave

FRAME, TEST = wave(), wave(60, seed=1)
FOLDS = nl.folds(FRAME, k=5)
# Both sides do the same arithmetic in double precision, in another order.
CLOSE = 1e-9


def test_the_table_follows_its_definitions():
    calls = {"line": (nl.lm, "y ~ x"), "gam": (nl.gam, "y ~ s(x) + g"), "knn": (nl.knn, "y ~ x")}
    fits = {name: fitter(formula, FRAME, weights="w") for name, (fitter, formula) in calls.items()}
    errors = pd.DataFrame({n: by_hand(*c, FRAME, FOLDS, weights="w") for n, c in calls.items()})
    report = nl.compare(fits, FOLDS, TEST, level=0.9)
    table = report.table.set_index("model")
    assert_allclose(report.fold_results, errors, rtol=1e-7)
    assert_allclose(table[["edf", "gcv"]], [[fit.edf, fit.gcv] for fit in fits.values()])
    assert_allclose(table["rmse"], errors.mean(), rtol=1e-7)
    assert_allclose(table["rmse_se"], errors.sem(), rtol=1e-6)
    assert table["difference"]["gam"] == 0
    for name in ("line", "knn"):
        gaps = errors[name] - errors["gam"]
        limits = stats.t.interval(0.9, 4, gaps.mean(), gaps.std() * np.sqrt(1 / 5 + 24 / 96))
        assert_allclose(table.loc[name, ["lower", "upper"]], limits, atol=1e-7)
    predicted, others = [fit.predict(TEST) for fit in fits.values()], report.tables["metrics"]
    squares = [np.average((TEST["y"] - each) ** 2, weights=TEST["w"]) for each in predicted]
    assert_allclose(table["test_rmse"], np.sqrt(squares), rtol=CLOSE)
    shares = [r2_score(TEST["y"], each, sample_weight=TEST["w"]) for each in predicted]
    assert_allclose(others["test_r_squared"], shares, rtol=CLOSE)
    assert "ptimistic" not in str(report)
    assert [label.get_text() for label in report.plot().axes[0].get_yticklabels()] == list(fits)


def test_gcv_is_on_one_scale_for_all_models():
    robust = nl.rlm("y ~ x", FRAME)
    table = nl.compare([nl.lm("y ~ x", FRAME), robust], FOLDS).table
    assert table["gcv"][1] == pytest.approx(120 * (robust.residuals**2).sum() / 118**2)


def test_test_rows_are_those_that_every_model_predicts():
    fits = [nl.lm("y ~ x", FRAME, weights="w"), nl.lm("y ~ x + z", FRAME, weights="w")]
    test = TEST.drop(columns="w")
    test.loc[0, "z"], test.loc[1, "y"] = np.nan, np.nan
    report = nl.compare(fits, FOLDS, test)
    expected = [np.sqrt(np.mean((test["y"] - fit.predict(test))[2:] ** 2)) for fit in fits]
    assert_allclose(report.table["test_rmse"], expected, rtol=CLOSE)
    assert "58 rows, unweighted (2 left out)" in str(report)


@pytest.mark.parametrize("response", ["region", "origin"])
def test_classes_are_matched_by_label_in_a_test_set_that_lacks_one(response):
    train, test = AUTO[::2], AUTO[1::2].query("origin != 1")
    fit = nl.glm(f"{response} ~ weight", train, family="multinomial")
    report = nl.compare({"glm": fit}, 3, test)
    chances, labels = fit.predict(test), test[response].astype(str)
    expected = 2 * log_loss(labels, chances, labels=list(chances))
    assert report.table["test_deviance"][0] == pytest.approx(expected)
    expected = accuracy_score(labels, chances.idxmax(axis=1))
    assert report.tables["metrics"]["test_accuracy"][0] == pytest.approx(expected)


def test_a_tuned_model_brings_its_folds_and_is_called_optimistic():
    tuned = nl.tune(nl.knn, "y ~ x", FRAME, {"k": [1, 5, 20]}, FOLDS)
    models = {"line": nl.lm("y ~ x", FRAME), "knn": tuned}
    report = nl.compare(models)
    assert report.table["note"].tolist() == ["", "optimistic"]
    assert "the same folds chose the settings of 'knn'" in str(report)
    assert_allclose(report.fold_results["line"], by_hand(nl.lm, "y ~ x", FRAME, FOLDS))
    assert report.table["rmse"][1] == tuned.results["rmse"].min()
    others = nl.folds(FRAME, k=5, seed=1)
    report = nl.compare(models, others)
    assert "the same rows chose" in str(report)
    assert_allclose(report.fold_results["knn"], by_hand(nl.knn, "y ~ x", FRAME, others, k=tuned.k))


def test_nesting_repeats_the_search_without_the_held_out_rows(tmp_path):
    formula, grid, expected = "y ~ poly(x, d)", {"d": range(2, 9)}, []
    for outer, (train, held) in enumerate(FOLDS.split()):
        inner = [np.searchsorted(train, each) for at, each in enumerate(FOLDS) if at != outer]
        rest = FRAME.iloc[train]
        d = min(grid["d"], key=lambda d: by_hand(nl.lm, formula, rest, inner, env={"d": d}).mean())
        expected.append(by_hand(nl.lm, formula, FRAME, [held], env={"d": d})[0])
    # Rows that the fit drops come first, so that positions in the data are not those in the fit.
    padded = pd.concat([TEST.assign(y=np.nan), FRAME], ignore_index=True)
    tuned = nl.tune(nl.lm, formula, padded, grid, [held + 60 for held in FOLDS], n_jobs=1)
    tuned.save(tmp_path / "tuned")
    for model in (tuned, nl.load(tmp_path / "tuned")):
        report = nl.compare({"poly": model}, nested=True, n_jobs=1)
        assert_allclose(report.fold_results["poly"], expected, rtol=CLOSE)
        assert report.table["note"][0] == "nested"


@pytest.mark.parametrize("method", ["bootstrap", "rolling", "kfold"])
def test_nesting_works_with_few_folds_of_any_scheme(method):
    folds = nl.folds(FRAME, 2, method=method)
    tuned = nl.tune(nl.lm, "y ~ poly(x, d)", FRAME, {"d": [1, 3]}, folds)
    # The cubic wins in every fold, so nesting changes nothing.
    nested = nl.compare([tuned], nested=True).table["rmse"][0]
    assert nested == pytest.approx(tuned.results["rmse"][1], rel=CLOSE)


def test_a_model_that_fails_in_a_fold_loses_no_other():
    fits = {"greedy": nl.knn("y ~ x", FRAME, k=110), "line": nl.lm("y ~ x", FRAME)}
    with pytest.warns(nl.NlregWarning, match="'greedy' failed. k=110 is more than the 96 rows"):
        table = nl.compare(fits, FOLDS).table
    assert table["note"].tolist() == ["failed", ""]
    assert table["rmse"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("formula", "frame", "arguments", "message"),
    [
        ("log(mpg) ~ year", AUTO, {}, r"different responses \(mpg and log\(mpg\)\)"),
        ("mpg ~ year", AUTO.assign(mpg=AUTO["mpg"] + 1), {}, "other values of mpg"),
        ("mpg ~ year", AUTO[1:], {}, r"different rows \(392 and 391\)"),
        ("mpg ~ year", AUTO[::-1], {}, "different|order"),
        ("mpg ~ year", AUTO, {"subset": "year > 70"}, "different rows"),
        ("mpg ~ year", AUTO, {"weights": "weight"}, "weight the rows differently"),
    ],
)
def test_models_of_other_values_are_refused(formula, frame, arguments, message):
    with pytest.raises(nl.DataError, match=message):
        nl.compare({"a": nl.lm("mpg ~ year", AUTO), "b": nl.lm(formula, frame, **arguments)})


def test_what_is_no_model_is_refused():
    with pytest.raises(nl.NlregError, match="takes a dict or a list"):
        nl.compare(nl.lm("y ~ x", FRAME))
    with pytest.raises(nl.NlregError, match="'a' is a function"):
        nl.compare({"a": nl.lm})
