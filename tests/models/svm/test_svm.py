"""svm() against libsvm, and its calibration against plain definitions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import nlreg as nl
from nlreg.models.base.matrix import FittedMatrix
from nlreg.models.svm import solver
from nlreg.models.svm.calibration import couple, fit_scale
from nlreg.models.svm.pairs import Pairs
from nlreg.numerics.changes import Changes
from tests.models.classes import DATA, NEW, R

OPTIONS = {
    "rbf": {"C": 4, "sigma": 0.3},
    "linear": {"kernel": "linear", "C": 0.5},
    "poly": {"kernel": "poly", "degree": 3, "scale": 0.25},
    "weighted": {"sigma": 0.3},
}


def libsvm(count, case, name):
    """Its values for a pair. It puts first the class that it met first."""
    values, (first, second) = R[count][case]["values"], name.split("/")
    return np.array(values[name]) if name in values else -np.array(values[f"{second}/{first}"])


@pytest.mark.parametrize("case", OPTIONS)
@pytest.mark.parametrize("count", DATA)
def test_decision_values_equal_libsvms(count, case):
    weights = {"yes" if count == "two" else 2: 3} if case == "weighted" else None
    fit = nl.svm("y ~ .", DATA[count], class_weights=weights, **OPTIONS[case])
    found = fit.decision_values(NEW)
    for name, values in ({"yes/no": found} if count == "two" else found).items():
        # libsvm holds its kernel in single precision.
        assert_allclose(values, libsvm(count, case, name), atol=2e-4)
    assert fit.converged and list(fit.support) == R[count][case]["support"]


@pytest.mark.parametrize("count", DATA)
def test_working_sets_reach_the_same_machine_and_calibration(count, monkeypatch):
    whole = nl.svm("y ~ .", DATA[count], **OPTIONS["rbf"])
    for name, value in {"WHOLE": 0, "NEWCOMERS": (32, 32), "MAX_WORKING": 128}.items():
        monkeypatch.setattr(solver, name, value)
    fit = nl.svm("y ~ .", DATA[count], **OPTIONS["rbf"])
    assert_allclose(fit.decision_values(NEW), whole.decision_values(NEW), atol=1e-6)
    assert_allclose(fit.predict(NEW), whole.predict(NEW), atol=0.005)  # from rough inner fits


def test_calibration_uses_the_values_of_machines_that_did_not_see_the_rows():
    data, options = DATA["two"], {"standardize": False, **OPTIONS["rbf"]}
    fit = nl.svm("y ~ .", data, **options).fit
    pairs = Pairs(fit.call.options, fit.sample, fit.response, None)
    ((machine,),), expected = pairs.machines([4]), np.empty(len(data))
    for fold in range(5):
        held = pairs.folds == fold
        expected[held] = nl.svm("y ~ .", data[~held], **options).decision_values(data[held])
    assert_allclose(-machine.held_out, expected[machine.rows], atol=5 * solver.ROUGH)
    assert np.ptp(np.bincount(pairs.folds[data.y == "no"])) <= 1


def test_two_classes_get_platts_sigmoid():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=80), rng.uniform(0.5, 2, 80)
    classes = (rng.random(80) < expit(2 * values - 1)).astype(int)
    others, events = np.bincount(classes, weights)
    targets = np.where(classes, (events + 1) / (events + 2), 1 / (others + 2))

    def loss(theta):
        sums = theta[0] * values + theta[1]
        return weights @ (np.logaddexp(0, sums) - targets * sums)

    slope, shifts = fit_scale(np.column_stack([0 * values, values]), classes, weights)
    # The slope's weak prior moves it by a thousandth of itself.
    assert_allclose([slope, shifts[1]], minimize(loss, [0, 0]).x, rtol=0.003)
    slope, shifts = fit_scale(np.column_stack([0 * values, -values]), classes, weights)
    assert slope == 0 and expit(shifts[1]) == pytest.approx(np.average(targets, weights=weights))


def test_coupling_recovers_probabilities_that_agree():
    logs = np.log(np.random.default_rng(0).dirichlet(np.ones(5), 10))
    assert_allclose(couple(logs[:, :, None] - logs[:, None, :]), logs, atol=1e-8)


@pytest.mark.parametrize("count", DATA)
def test_a_linear_kernel_reports_its_planes_and_saves_no_rows(count, tmp_path):
    data = DATA[count].assign(weight=lambda d: 800 * d.weight + 3000)
    fit = nl.svm("y ~ .", data, kernel="linear")
    planes = fit.coef.to_numpy().reshape(-1, 5)
    expected = planes[:, 0] + data.drop(columns="y").to_numpy() @ planes[:, 1:].T
    assert_allclose(pd.DataFrame(fit.decision_values()), expected, atol=1e-10)
    fit.save(tmp_path / "fit.nlreg", data=False)
    loaded = nl.load(tmp_path / "fit.nlreg")
    assert len(loaded.fit.support_vectors) == len(planes)
    assert_allclose(loaded.predict(data), fit.fitted, atol=1e-10)
    assert str(loaded.summary()) == str(fit.summary())


def test_changed_columns_give_the_predictions_of_whole_rows():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(90, 60))).add_prefix("x")
    fit = nl.svm("y ~ .", data.assign(y=np.digitize(data.x0, [-0.5, 0.5]))).fit
    x, changes = (
        data.to_numpy()[:9].copy(),
        Changes(np.array([0, 0, 2]), np.arange(2), np.ones((2, 9))),
    )
    expected = FittedMatrix.predict_changed(fit, x, None, changes)
    assert_allclose(fit.predict_changed(x, None, changes), expected, atol=1e-8)


def test_whole_numbers_are_classes_and_measurements_are_refused():
    text = nl.svm("y ~ .", DATA["two"])
    for codes in ((0, 1), (-1, 1), (False, True)):
        data = DATA["two"].assign(y=lambda d, codes=codes: np.take(codes, (d.y == "yes") * 1))
        fit = nl.svm("y ~ .", data)
        assert_allclose(fit.fitted, text.fitted)
        assert fit.score(data).table.equals(text.score(DATA["two"]).table)
    with pytest.raises(nl.DataError, match=r"measurements.*svr\(\)"):
        nl.svm("mpg ~ weight", DATA["two"])
    with pytest.raises(nl.DataError, match=r"Use svm\(\)"):
        nl.svr("y ~ weight", DATA["two"])
    assert "use svm()" in " ".join(str(nl.svr("I(y == 'no') ~ mpg", DATA["two"]).summary()).split())
    with pytest.raises(nl.FormulaError, match="no offset"):
        nl.svm("y ~ mpg + offset(year)", DATA["two"])
    with pytest.raises(nl.NlregError, match="Did you mean 'yes'"):
        nl.svm("y ~ mpg", DATA["two"], class_weights={"Yes": 2})


def test_a_class_too_rare_for_the_folds_gets_its_share_and_is_named():
    fit = nl.svm("y ~ .", DATA["two"].assign(y=lambda d: np.where(d.index == 3, "odd", "usual")))
    assert_allclose(1 - fit.fitted, 1 / 392, atol=0.003)
    assert "The class odd has too few" in " ".join(str(fit.summary()).split())


def test_clusters_are_held_out_whole():
    rng = np.random.default_rng(0)
    site = np.arange(200) // 5
    x = rng.normal(size=(40, 8))[site] + 0.01 * rng.normal(size=(200, 8))
    data = pd.DataFrame(x).add_prefix("x").assign(y=rng.integers(2, size=40)[site])
    by_row, by_site = (nl.svm("y ~ .", data, C=10, cluster=each) for each in (None, site))
    assert by_row.glance()["cv_log_loss"][0] < 0.1 < 0.55 < by_site.glance()["cv_log_loss"][0]
