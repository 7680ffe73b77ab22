"""loess in the gaps of a long tail, and the choice of a spline's smoothness on few rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from tests.terms.test_smooth_arguments import R

MAMMALS = pd.DataFrame(R["gap"]["data"])
ELEPHANT = {"body": [R["gap"]["at"]]}  # the Asian one, which was left out


def test_loess_predicts_in_a_wide_gap_much_as_rs_default_does():
    ours = nl.loess("brain ~ body", MAMMALS).predict(ELEPHANT)[0]
    # The two interpolate in different ways. The direct fit is nine times R's.
    assert ours == pytest.approx(R["gap"]["fit"], rel=0.25)


def test_a_gap_changes_neither_the_fitted_values_nor_the_standard_errors():
    fit, direct = (nl.loess("brain ~ body", MAMMALS, surface=s) for s in ("interpolate", "direct"))
    assert fit.predict(MAMMALS).equals(direct.predict(MAMMALS))
    band, theirs = (model.predict(ELEPHANT, se=True) for model in (fit, direct))
    assert band["se"].equals(theirs["se"])
    assert theirs["fit"][0] > 3 * MAMMALS.brain.max()


@pytest.mark.parametrize("degree", [1, 2])
def test_a_polynomial_is_reproduced_across_a_gap(degree):
    fit = nl.loess("y ~ body", MAMMALS.assign(y=1 + MAMMALS.body**degree), degree=degree)
    grid = np.linspace(1, 6000, 50)
    assert_allclose(fit.predict({"body": grid}), 1 + grid**degree, rtol=1e-6)  # rounding alone


def test_a_prediction_in_a_gap_does_not_depend_on_the_other_rows_predicted():
    fit, grid = nl.loess("brain ~ body", MAMMALS), np.geomspace(0.001, 9000, 40)
    alone = [fit.predict({"body": [value]})[0] for value in grid]
    assert_allclose(fit.predict({"body": grid}), alone, rtol=1e-12)


@pytest.mark.parametrize("data", [True, False])
def test_a_saved_loess_bridges_the_same_gaps(data, tmp_path):
    fit = nl.loess("brain ~ body", MAMMALS)
    fit.save(tmp_path / "fit.nlreg", data=data)
    assert nl.load(tmp_path / "fit.nlreg").predict(ELEPHANT).equals(fit.predict(ELEPHANT))


@pytest.mark.parametrize("case", R["few"], ids=["UScrime", "stackloss"])
def test_leave_one_out_does_not_follow_gcv_into_interpolation(case):
    data = pd.DataFrame(case["data"])
    fit = nl.smooth_spline("y ~ x", data, criterion="LOOCV")
    assert fit.edf == pytest.approx(case["edf"], abs=0.5)  # R leaves out tied rows together
    assert fit.loocv <= 1.001 * min(fit.update(df=df).loocv for df in (2, 3, 4, 6))  # a fine grid
