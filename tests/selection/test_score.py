"""score(), importance(data=) and compare() on a test set: against scikit-learn, pROC and sums."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve

import nlreg as nl
from tests.selection.reference import AUTO, wave

PROC = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "reference/stepwise.json.gz").read_bytes())
)["delong"]
CREDIT, ROSSI = nl.datasets.load("credit"), nl.datasets.load("rossi")
TRAIN, TEST = CREDIT[:3000], CREDIT[3000:]
FORMULAS = ["Status ~ Seniority + Records + Amount", "Status ~ Records + Time"]
FIT, SMALL = (nl.glm(each, TRAIN, family="binomial") for each in FORMULAS)


@pytest.mark.parametrize("weights", [None, "Age"])
def test_two_classes_have_the_metrics_of_scikit_learn(weights):
    fit = FIT.update(weights=weights)
    score, chance, y = fit.score(TEST, threshold=0.7), fit.predict(TEST), TEST["Status"] == "good"
    called, given = chance > 0.7, {"sample_weight": weights and TEST[weights]}
    expected = {
        "auc": metrics.roc_auc_score(y, chance, **given),
        "accuracy": metrics.accuracy_score(y, called, **given),
        "log_loss": metrics.log_loss(y, chance, **given),
        "brier": metrics.brier_score_loss(y, chance, **given),
        "sensitivity": metrics.recall_score(y, called, **given),
        "specificity": metrics.recall_score(~y, ~called, **given),
        "precision": metrics.precision_score(y, called, **given),
        "f1": metrics.f1_score(y, called, **given),
        "kappa": metrics.cohen_kappa_score(y, called, **given),
    }
    assert score.table.set_index("metric")["value"].to_dict() == pytest.approx(expected)
    assert_allclose(score.confusion, metrics.confusion_matrix(y, called, **given))
    curve = metrics.roc_curve(y, chance, drop_intermediate=False, **given)
    assert_allclose(
        score.roc()[["false_positive_rate", "true_positive_rate", "threshold"]].T, curve
    )
    assert "Status = good" in str(score)


def test_calibration_is_by_deciles_with_wilsons_limits():
    table, y = FIT.score(TEST).calibration(), TEST["Status"] == "good"
    expected = calibration_curve(y, FIT.predict(TEST), n_bins=10, strategy="quantile")
    assert_allclose(table[["observed", "predicted"]].T, expected)
    first = table.iloc[0]
    test = stats.binomtest(round(first["rows"] * first["observed"]), int(first["rows"]))
    assert_allclose(first[["lower", "upper"]].astype(float), test.proportion_ci(method="wilson"))
    assert len(FIT.score(TEST).plot().axes) == 2


def test_the_errors_of_auc_are_those_of_proc():
    report = nl.compare({"small": SMALL, "large": FIT}, False, TEST, metric="auc")
    table = report.table
    assert table["model"].tolist() == ["large", "small"]
    assert_allclose(table["test_auc"], PROC["auc"])
    assert_allclose(table["test_auc_se"] ** 2, PROC["variance"])
    error = (table["upper"] - table["difference"])[1] / stats.t.ppf(0.975, len(TEST) - 1)
    assert -table["difference"][1] / error == pytest.approx(PROC["z"])
    assert len(report.plot().axes[0].containers) == 1


@pytest.mark.parametrize(
    ("formula", "family"), [("mpg ~ weight", "gaussian"), ("thrifty ~ weight", "binomial")]
)
def test_standard_errors_are_those_of_the_jackknife(formula, family):
    fit, test = nl.glm(formula, AUTO[::2], family=family), AUTO[1::4].reset_index(drop=True)
    left = pd.DataFrame([fit.score(test.drop(row)).values for row in test.index])
    expected = left.std(ddof=0) * np.sqrt(len(test) - 1)
    # The two differ by terms of order 1/n, or one over the rows of a class.
    assert_allclose(fit.score(test).table["std_error"], expected, rtol=0.06)


def test_copies_in_a_cluster_count_once():
    test = wave(40, seed=1).assign(id=range(40))
    fit = nl.lm("y ~ x", wave().assign(id=np.arange(120) // 2), cluster="id")
    once, thrice = (fit.score(pd.concat([test] * k)).table for k in (1, 3))
    assert_allclose(thrice[["value", "std_error"]], once[["value", "std_error"]])


def test_several_classes_have_the_metrics_of_scikit_learn():
    fit, test = nl.glm("region ~ weight", AUTO[::2], family="multinomial"), AUTO[1::2]
    score, chances, y = fit.score(test), fit.predict(test), test["region"]
    expected = {
        "auc": metrics.roc_auc_score(y, chances, multi_class="ovr"),
        "accuracy": metrics.accuracy_score(y, chances.idxmax(axis=1)),
        "log_loss": metrics.log_loss(y, chances),
        "brier": ((pd.get_dummies(y) - chances) ** 2).sum(axis=1).mean(),
        "kappa": metrics.cohen_kappa_score(y, chances.idxmax(axis=1)),
    }
    assert score.values == pytest.approx(expected)
    assert_allclose(score.confusion, metrics.confusion_matrix(y, chances.idxmax(axis=1)))
    assert "No test row has 'japan'" in str(fit.score(test.query("region != 'japan'")))
    with pytest.raises(nl.NlregError, match="threshold= is for a model of two classes"):
        fit.score(test, threshold=0.3)


def test_trials_count_as_their_rows_would():
    counts = TEST.groupby(["Records", "Time"])["Status"].value_counts().unstack().reset_index()
    rows = nl.glm("Status ~ Records + Time", TEST, family="binomial").score(TEST)
    grouped = nl.glm("cbind(good, bad) ~ Records + Time", counts, family="binomial").score(counts)
    assert grouped.values == pytest.approx(rows.values)
    assert_allclose(grouped.confusion, rows.confusion)


def test_one_class_and_a_new_class_in_the_test_set():
    score = FIT.score(TEST.query("Status == 'good'"))
    assert np.isnan(score.values["auc"])
    assert np.isfinite(score.values["log_loss"])
    assert "Every test row has the class 'good'" in str(score)
    assert len(score.plot().axes) == 2
    with pytest.raises(nl.DataError, match=r"Status.*'late'"):
        FIT.score(TEST.assign(Status="late"))
    with pytest.raises(nl.DataError, match="no column 'Status'"):
        FIT.score(TEST.drop(columns="Status"))


@pytest.mark.parametrize(
    ("fitter", "formula", "fixed"),
    [
        (nl.glm, "prio ~ age + wexp", {"family": "nb"}),
        (nl.glm, "prio ~ age + wexp", {"family": "ziP"}),
        (nl.glm, "ordered(cut(prio, c(-1, 1, 3, 20))) ~ age + wexp", {"family": "ocat"}),
        (nl.glm, "Surv(week, arrest) ~ age + prio", {"family": "cox.ph"}),
        (nl.gam, ["age ~ prio + wexp", "~ wexp"], {"family": "gaulss"}),
        (nl.qgam, "age ~ prio + wexp", {"qu": [0.3, 0.7]}),
        (nl.mars, "age ~ prio + wexp", {}),
    ],
)
def test_every_family_is_scored_with_and_without_its_rows(fitter, formula, fixed, tmp_path):
    fit, test = fitter(formula, ROSSI[::2], **fixed), ROSSI[1::2]
    table = fit.score(test).table
    assert np.isfinite(table[["value", "std_error"]]).all(axis=None)
    report = nl.compare([fit], 2, test)
    tested = pd.concat(report.tables.values(), axis=1).iloc[0].filter(like="test_")
    values = {f"test_{name}": value for name, value in fit.score(test).values.items()}
    shared = tested.index.intersection(list(values))
    assert len(shared)
    assert_allclose(tested[shared].astype(float), pd.Series(values)[shared])
    fit.save(tmp_path / "fit", data=False)
    loaded = nl.load(tmp_path / "fit")
    assert_allclose(loaded.score(test).table["value"], table["value"])
    assert loaded.importance(data=test)["loss_increase"].max() > 0


def test_importance_on_new_rows_is_the_mean_over_all_pairs():
    fit, test = nl.knn("y ~ x + z + g", wave(), k=1), wave(30, seed=1)
    pairs = test.loc[test.index.repeat(30)]
    loss = ((test["y"] - fit.predict(test)) ** 2).mean()
    found = fit.importance(data=test).set_index("variable")["loss_increase"]
    for name in "xzg":
        changed = pairs.assign(**{name: np.tile(test[name], 30)})
        assert found[name] == pytest.approx(
            ((changed["y"] - fit.predict(changed)) ** 2).mean() - loss
        )


def test_models_of_other_rows_are_compared_on_the_test_set_alone():
    fits = {"income": FIT.update(". ~ . + Income"), "small": SMALL}
    report = nl.compare(fits, test=TEST)
    complete = TEST.dropna(subset="Income")
    expected = [2 * fit.score(complete).values["log_loss"] for fit in fits.values()]
    assert_allclose(report.table["test_deviance"], expected)
    assert "were not cross-validated" in str(report)
    with pytest.raises(nl.DataError, match="different responses"):
        nl.compare([nl.lm("Amount ~ Age", TRAIN), nl.lm("log(Amount) ~ Age", TRAIN)], test=TEST)
    with pytest.raises(nl.NlregError, match="Give test="):
        nl.compare(fits, folds=False)


def test_a_comparisons_curves_are_of_held_out_rows(tmp_path):
    folds = nl.folds(TRAIN, 3)
    report = nl.compare({"large": FIT, "small": SMALL}, folds, TEST)
    chances = pd.concat(FIT.update(subset=t).predict(TRAIN.iloc[h]) for t, h in folds.split())
    expected = metrics.roc_auc_score(TRAIN["Status"] == "good", chances.sort_index())
    for on, area in {"folds": expected, None: PROC["auc"][0]}.items():
        curve = report.roc(on).query("model == 'large'")
        found = metrics.auc(curve["false_positive_rate"], curve["true_positive_rate"])
        assert found == pytest.approx(area)
    report.report(tmp_path / "models.html")
    assert (tmp_path / "models.html").read_text(encoding="utf-8").count("<img") == 3


def test_a_class_too_rare_for_the_folds():
    frame = AUTO.assign(region=AUTO["region"].mask(AUTO.index == 200, "korea"))
    with pytest.warns(nl.NlregWarning, match=r"'korea' \(1 row\), so the scores leave out 1 held"):
        tuned = nl.tune(nl.glm, "region ~ weight", frame, folds=3, family="multinomial")
    rows = tuned.predictions.drop(200)
    own = [row[f"predicted_{row['observed']}"] for _, row in rows.iterrows()]
    expected = (-np.log(pd.Series(own, rows.index))).groupby(rows["fold"]).mean()
    assert_allclose(tuned.fold_results["log_loss"], expected)
    with pytest.raises(nl.DataError, match=r"Too few rows have the class '1' \(1 row\)"):
        nl.tune(nl.glm, "I(region == 'korea') ~ weight", frame, family="binomial")
