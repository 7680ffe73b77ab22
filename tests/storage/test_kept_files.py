"""Every file that is kept of every format opens whole, and says what it said when written."""

import fnmatch
import json
import zipfile

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import nlreg as nl
from tests.fixtures.answers import all_answers, answers
from tests.fixtures.cases import CASES, ENV, OUTDATED_CASES, rows_of
from tests.storage.saved_files import FIXTURES, NEW_ROWS, VERSIONS, fixture, load_bytes, pack, paths

ANSWERS = {
    version: json.loads(next(FIXTURES.glob(f"format{version}*/answers.json")).read_text())
    for version in VERSIONS
}
FIRST_ANSWERS = json.loads((FIXTURES / "format1" / "expected.json").read_text())
EVERY_FILE = [(version, name) for version in VERSIONS for name in paths(version)]

# The answers of a format's files that have changed since, by the file's name, with the reason.
_EFFECTS, _NULL = "effects */[fslu]*", ["null_deviance", "glance/r_squared", "fields/Deviance e*"]
CHANGED = {
    1: [
        # Effects average over the other variables in a term, which they held at one value.
        ("gam", ["effects z/[fslu]*"]),
        ("gam_surfaces old_margins old_shrinkage old_random_slopes", [_EFFECTS]),
        ("lm_expressions old_factor_functions", ["effects x/[fslu]*"]),
        # Partial dependence weights the rows, and these models scale the weights to a mean of 1.
        ("svr nnet_weighted", ["effects */fit", "prediction/[lu]*", "update"]),
        ("svr_no_data nnet_weighted_no_data", ["update"]),
        # A refit of a polynomial kernel continues linearly beyond the data.
        ("old_svr_sigma", ["prediction/[lu]*", "update"]),
        ("old_svr_sigma_no_data", ["update"]),
        # The prediction intervals of a robust fit allow for outliers.
        ("gam_huber", ["prediction/[lu]*"]),
        # A model that spans a constant is measured against one.
        ("lm_cell_means", [*_NULL, "*/[aA]dj*", "glance/statistic", "glance/p_*", "fields/[FP]*"]),
        # The next two are held to their definitions below.
        ("rlm rlm_dropped gam_huber", _NULL),
        ("gam_many_levels", ["effects site/[lu]*", "effects site/se"]),
        # This file's table was stored before the release. It now has the p-values of gam.nlreg.
        ("gam_no_data", ["tables/smooths/p_*"]),
        # Theta is chosen by the marginal likelihood, and leave-one-out errors are exact.
        ("gam_nb* smooth_spline*", ["update"]),
        # Skewed amounts have quantile residuals, and several classes have one residual a row.
        ("gamma_object inverse_gaussian", ["diagnostics/residual", "diagnostics/standardized"]),
        ("glm_classes gam_classes", ["diagnostics/*"]),
        # The formula has a new meaning, or is refused with advice.
        ("old_is_na* old_tied_knots* old_margins* old_shrinkage* old_random_slopes*", ["update"]),
        ("old_factor_functions* old_droplevels* old*_spellings*", ["update"]),
    ]
}
# How far a refit may stop from the same answer, on a response whose deviation is about 1.
REFIT_TOLERANCES = {"nnet": 0.02, "svr": 0.005, "gam": 1e-4, "smooth_spline": 1e-4}


def has_changed(version, name, question):
    return any(
        fnmatch.fnmatchcase(name, pattern) and fnmatch.fnmatchcase(question, each)
        for names, questions in CHANGED.get(version, ())
        for pattern in names.split()
        for each in questions
    )


def opened(name, version=1):
    return nl.load(paths(version)[name], env=ENV)


@pytest.mark.parametrize(("version", "name"), EVERY_FILE)
def test_a_file_gives_the_answers_of_the_release_that_wrote_it(version, name):
    case, expected = name.removesuffix("_no_data"), ANSWERS[version][name]
    found = all_answers(opened(name, version), None if name == case else rows_of(case))
    assert {"coef", "glance/nobs", "importance/importance", "fields/Rows"} <= expected.keys()
    for question, values in expected.items():
        if has_changed(version, name, question):
            continue
        # Stored numbers go through the same formulas, which another machine rounds otherwise.
        tolerance = 1e-9
        kind = question.partition("/")[0]  # classes have an answer each
        if kind == "update" or (kind == "prediction" and name == case):
            tolerance = REFIT_TOLERANCES.get((CASES | OUTDATED_CASES)[case][0], 1e-6)
        near = [
            each if isinstance(each, str) else pytest.approx(each, 1e-7, tolerance, nan_ok=True)
            for each in values
        ]
        assert found.get(question) == near, question


@pytest.mark.parametrize("name", FIRST_ANSWERS)
def test_a_file_of_format_1_predicts_as_the_model_that_was_saved(name):
    found = answers(opened(name))
    for question, values in FIRST_ANSWERS[name].items():
        np.testing.assert_allclose(
            found[question], values, 1e-9, 1e-9
        )  # another machine's rounding


def test_the_tests_of_smooths_do_not_need_the_rows():
    tests = [opened(name).smooths[["p_value", "p_nonlinear"]] for name in ("gam_no_data", "gam")]
    np.testing.assert_allclose(*tests, rtol=1e-9)  # rounding error


@pytest.mark.parametrize("name", ["rlm", "gam_huber"])
def test_the_null_deviance_of_a_robust_fit_is_that_of_the_best_constant(name):
    fit = opened(name)
    y, threshold = (fit.fitted + fit.residuals).to_numpy(), 1.345 * fit.sigma

    def deviance(constant):
        sizes = np.abs(y - constant)
        return np.where(sizes < threshold, sizes**2, threshold * (2 * sizes - threshold)).sum()

    assert fit.null_deviance == pytest.approx(minimize_scalar(deviance).fun, rel=1e-9)  # rounding


def test_the_errors_of_a_large_random_effect_follow_from_the_covariance():
    fit = opened("gam_many_levels")
    centring = np.eye(300) - 1 / 300  # every level has two rows
    covariance = centring @ fit.vcov.to_numpy()[-300:, -300:] @ centring
    np.testing.assert_allclose(
        fit.effects("site")["se"] ** 2, np.diag(covariance), 1e-9
    )  # rounding


@pytest.mark.parametrize("name", paths(1))
def test_a_migrated_model_can_be_saved_again(name, tmp_path):
    fit = opened(name)
    fit.save(tmp_path / "again.nlreg")
    again = nl.load(tmp_path / "again.nlreg", env=ENV)
    np.testing.assert_array_equal(again.predict(NEW_ROWS), fit.predict(NEW_ROWS))
    assert str(again.summary()) == str(fit.summary())


@pytest.mark.parametrize("version", VERSIONS)
def test_a_file_that_another_tool_compressed_opens(version):
    content = pack(*fixture("rlm", version), version, compression=zipfile.ZIP_DEFLATED)
    assert load_bytes(content).coef.equals(opened("rlm", version).coef)
