"""The scikit-learn wrappers: that library's own checks, and its pipelines and searches."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import nlreg as nl
from nlreg.sklearn import Classifier, Regressor
from tests.selection.reference import AUTO, wave

FRAME = wave()
X, Y = FRAME[["x", "z", "g"]], FRAME["y"]
# These count rows (for knots, neighbours, deviations, starts), so a weight of 2 is not two rows.
COUNT_ROWS = (nl.mars, nl.knn, nl.svr, nl.svm, nl.nnet, nl.som)


@pytest.mark.parametrize(
    "estimator",
    [
        *map(Regressor, (nl.lm, nl.glm, nl.gam, nl.rlm, nl.mars, nl.knn, nl.svr, nl.som)),
        Regressor(nl.nnet, size=2, repeats=1, decay=0.1),
        Regressor(nl.lm, preprocess="impute_mean"),
        *map(Classifier, (nl.glm, nl.gam, nl.mars, nl.knn, nl.svm)),
        Classifier(nl.nnet, size=2, repeats=1, decay=0.1),
    ],
    ids=lambda estimator: f"{type(estimator).__name__}-{estimator.fitter.__name__}",
)
@pytest.mark.filterwarnings("ignore::nlreg.NlregWarning")  # their data are separated or too few
def test_the_estimator_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    }
    if estimator.fitter in COUNT_ROWS:
        failed.pop("check_sample_weight_equivalence_on_dense_data", None)
    assert failed == {}
    assert sum(each["status"] == "passed" for each in results) > 50


@pytest.mark.parametrize("fitter", [nl.loess, nl.smooth_spline, nl.mars, nl.svr])
def test_a_regressor_is_its_fitter(fitter):
    weights = FRAME["w"].mask(FRAME["z"] > 1, 0)
    expected = fitter("y ~ x", FRAME[weights > 0], weights="w").predict(FRAME)
    assert_allclose(Regressor(fitter, "x").fit(X, Y, weights).predict(X), expected)
    array = FRAME[["z", "x"]].to_numpy()
    assert_allclose(Regressor(fitter, "~ x1").fit(array, Y, weights).predict(array), expected)


def test_rows_are_matched_by_position_and_a_column_may_be_named_y():
    frame = X.rename(columns={"x": "y"}).set_axis(X.index[::-1])
    found = Regressor(nl.lm).fit(frame, Y, FRAME["w"]).predict(frame)
    assert_allclose(found, nl.lm("y ~ x + z + g", FRAME, weights="w").fitted)


def test_a_search_of_a_pipeline_equals_tune():
    folds, scaler = nl.folds(FRAME, 4), StandardScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, Regressor(nl.knn, "x + z", standardize=False))
    search = GridSearchCV(
        pipeline, {"regressor__k": [2, 8]}, cv=folds, scoring="neg_root_mean_squared_error"
    )
    scores = search.fit(X[["x", "z"]], Y).cv_results_["mean_test_score"]
    assert_allclose(
        -scores, nl.tune(nl.knn, "y ~ x + z", FRAME, {"k": [2, 8]}, folds).results["rmse"]
    )


def test_arguments_are_parameters():
    estimator = Regressor(nl.mars, "x", degree=2)
    other = clone(estimator).set_params(nprune=3)
    other.degree = 1
    assert estimator.get_params() == {"fitter": nl.mars, "rhs": "x", "degree": 2}
    assert other.get_params() == {"fitter": nl.mars, "rhs": "x", "degree": 1, "nprune": 3}
    assert "nprune=3" in repr(other)
    assert "nprune" in other._repr_html_()
    with pytest.raises(nl.NlregError, match="Did you mean 'nprune'"):
        estimator.set_params(nprun=3).fit(X, Y)
    with pytest.raises(nl.NlregError, match="right side of a formula"):
        Regressor(nl.lm, "y ~ x").fit(X, Y)


def test_probabilities_follow_the_classes():
    labels = AUTO["origin"].map({1: 10, 2: 9, 3: 100})  # which sort otherwise as text
    estimator = Classifier(nl.glm, "weight").fit(AUTO, labels)
    expected = nl.glm("origin ~ weight", AUTO, family="multinomial").fitted[["2", "1", "3"]]
    assert_allclose(estimator.predict_proba(AUTO), expected, atol=1e-7)
    assert_array_equal(estimator.predict(AUTO), np.array([9, 10, 100])[expected.values.argmax(1)])
    with pytest.raises(nl.DataError, match="392 of the rows have missing values"):
        estimator.predict(AUTO.assign(weight=np.nan))
