"""Families that their means cannot judge, against scores computed by hand from separate fits."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nlreg as nl

RANDOM = np.random.default_rng(0)
X = RANDOM.random(300)
DATA = pd.DataFrame(
    {
        "x": X,
        "y": RANDOM.normal(2 * X, np.exp(2 * X - 1)),
        "count": RANDOM.negative_binomial(1, 1 / (1 + np.exp(1 + X))),
        "w": RANDOM.uniform(1, 3, 300),
    }
)
TRAIN, TEST = DATA[:200], DATA[200:]
FOLDS = nl.folds(TRAIN, k=3)
SPREAD = ["y ~ x", "~ x"]


def normal_score(fit, rows, weights=None):
    found = fit.predict(rows, type="parameters")
    sigma = found["sigma"] if "sigma" in found else np.sqrt(found["dispersion"] / rows.w)
    return -np.average(stats.norm.logpdf(rows.y, found["mu"], sigma), weights=weights)


def test_each_fold_is_scored_under_its_own_fit():
    tuned = nl.tune(nl.glm, SPREAD, TRAIN, {}, FOLDS, family="gaulss")
    assert tuned.metric == "log_score"
    for fold, (training, held) in enumerate(FOLDS.split()):
        fit, rows = nl.glm(SPREAD, TRAIN.iloc[training], family="gaulss"), TRAIN.iloc[held]
        found = tuned.fold_results.iloc[fold]
        # A fold's fit is the same computation as a separate one.
        assert found["log_score"] == pytest.approx(normal_score(fit, rows))
        assert found["rmse"] == pytest.approx(np.sqrt(np.mean((rows.y - fit.predict(rows)) ** 2)))
        np.testing.assert_allclose(tuned.predictions["predicted"][rows.index], fit.predict(rows))


def test_a_gaussian_model_has_a_log_score_beside_one_of_varying_spread():
    fits = {
        "lm": nl.lm("y ~ x", TRAIN, weights="w"),
        "gaulss": nl.glm(SPREAD, TRAIN, family="gaulss", weights="w"),
    }
    report = nl.compare(fits, FOLDS, TEST)
    expected = [normal_score(fit, TEST, TEST.w) for fit in fits.values()]
    np.testing.assert_allclose(report.table["test_log_score"], expected)
    assert report.table["difference"][0] > 0 and "gcv" not in report.table
    assert report.plot().axes[0].get_xlabel() == "Log score"


def test_classic_families_keep_their_metrics_unless_the_log_score_is_asked_for():
    fits = [nl.glm("count ~ x", TRAIN, family=name) for name in ("poisson", "nb")]
    assert nl.compare(fits, FOLDS).metric == "deviance"
    table = nl.compare(fits, FOLDS, TEST, metric="log_score").table
    mean, theta = fits[1].predict(TEST), fits[1].family_parameters["theta"]
    expected = [
        -stats.poisson.logpmf(TEST["count"], fits[0].predict(TEST)).mean(),
        -stats.nbinom.logpmf(TEST["count"], theta, theta / (theta + mean)).mean(),
    ]
    np.testing.assert_allclose(table["test_log_score"], expected)


@pytest.mark.parametrize(
    ("fitter", "arguments", "why"),
    [
        (nl.glm, {"family": "poisson"}, "a probability where the other gives a density"),
        (nl.glm, {"family": "quasipoisson"}, "no likelihood"),
        (nl.rlm, {}, "no likelihood"),
        (nl.knn, {"k": 9}, "no likelihood"),
    ],
)
def test_likelihoods_that_cannot_be_compared_leave_only_the_means(fitter, arguments, why):
    fits = [nl.glm("count ~ x", TRAIN, family="gaulss"), fitter("count ~ x", TRAIN, **arguments)]
    report = nl.compare(fits, FOLDS)
    assert report.metric == "rmse" and why in " ".join(str(report).split())
    alone = nl.compare(fits[1:], FOLDS, metric="rmse")
    assert report.table["rmse"][1] == pytest.approx(alone.table["rmse"][0])
    with pytest.raises(nl.NlregError, match=why):
        nl.compare(fits, FOLDS, metric="log_score")


def test_a_search_by_log_score_can_be_saved_and_nested(tmp_path):
    grid = {"formula": ["y ~ x", "list(y ~ x, ~ x)"]}
    tuned = nl.tune(nl.glm, "y ~ x", TRAIN, grid, FOLDS, family="gaulss")
    assert tuned.chosen == 1
    tuned.save(tmp_path / "tuned")
    loaded = nl.load(tmp_path / "tuned")
    assert str(loaded.summary()) == str(tuned.summary())
    # The spread varies so much that every inner search chooses as the whole one did.
    nested = nl.compare([loaded], nested=True).table["log_score"][0]
    assert nested == pytest.approx(tuned.results["log_score"][1])


def test_scikit_learn_predicts_the_mean_and_can_search_by_the_log_score():
    from sklearn.model_selection import GridSearchCV

    estimator = nl.sklearn.Regressor(nl.glm, family="gaulss")
    grid = {"rhs": ["x", ["x", "~ x"]]}
    search = GridSearchCV(estimator, grid, scoring=nl.sklearn.neg_log_score, cv=FOLDS)
    search.fit(TRAIN[["x"]], TRAIN.y)
    tuned = nl.tune(nl.glm, SPREAD, TRAIN, {}, FOLDS, family="gaulss")
    assert search.best_score_ == pytest.approx(-tuned.results["log_score"][0])
    np.testing.assert_allclose(search.predict(TEST[["x"]]), tuned.predict(TEST))


def test_zeros_that_only_the_test_set_has_leave_it_no_log_score():
    amounts = TRAIN.assign(y=np.exp(TRAIN.y / 3))
    fits = [nl.glm("y ~ x", amounts, family=name) for name in ("tw", "gaussian")]
    with pytest.warns(nl.NlregWarning, match="probability where the other gives a density"):
        table = nl.compare(fits, FOLDS, TEST.assign(y=TEST["count"])).table
    assert table["log_score"].notna().all() and table["test_log_score"].isna().all()
