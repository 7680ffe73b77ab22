"""Each argument of a smooth means what it means in R, or is refused.

R's fits are those that reference/smooth_arguments.R wrote.
"""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from tests.models.additive.reference import gap, rms

REFERENCE = Path(__file__).parents[1] / "reference/smooth_arguments.json.gz"
R = json.loads(gzip.decompress(REFERENCE.read_bytes()))
DATA = pd.DataFrame(R["data"])


def allowed(formula):
    """The gap from mgcv's fit, in its deviations, and from its edf."""
    if '"cs"' in formula or ('"ts"' in formula and ("te(" in formula or "by=" in formula)):
        # The penalty on the line is kept apart from the rest, where mgcv's mixes them a little.
        return 0.012, 0.7
    if "fx=TRUE" in formula:
        return 0.01, 1e-6  # no penalty hides that a few dozen knots stand for all the rows
    if formula.startswith("wave ~ t") and '"tp"' not in formula and '"ts"' not in formula:
        return 2e-4, 0.005  # the same basis and penalties; only the searches stop differently
    return 0.002, 0.05  # a thin plate spline is built on a few dozen knots


@pytest.mark.parametrize("formula", R["chosen"])
def test_a_smooth_of_chosen_smoothness_is_mgcvs(formula):
    fit, theirs = nl.gam(formula, DATA), R["chosen"][formula]
    in_fit, in_edf = allowed(formula)
    assert rms(gap(fit.fitted, theirs["fitted"])) < in_fit
    assert fit.edf == pytest.approx(theirs["edf"], abs=in_edf)


@pytest.mark.parametrize("formula", R["given"])
def test_a_smooth_of_given_smoothness_is_that_of_rs_gam(formula):
    fit, theirs = nl.gam(formula, DATA, weights="weight"), R["given"][formula]
    # R interpolates lo() between a few vertices, and finds a spline's df to three digits.
    limit = 0.04 if "lo(x, z" in formula else 0.01 if "lo(" in formula else 0.001
    assert rms(gap(fit.fitted, theirs["fitted"])) < limit


@pytest.mark.parametrize("case", R["local"], ids=lambda case: str(case["arguments"]))
@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_loess_is_rs_in_any_unit_of_the_weights(case, unit):
    fit = nl.loess(data=DATA, weights=DATA.weight * unit, **case["arguments"])
    assert_allclose(fit.fitted, case["fitted"], atol=1e-6)  # R's are kept to eight digits


@pytest.mark.parametrize("case", R["splines"], ids=lambda case: str(case["arguments"]))
@pytest.mark.parametrize("unit", [1, 1e-9, 1e9])
def test_smooth_spline_is_rs_in_any_unit_of_the_weights(case, unit):
    fit = nl.smooth_spline("wave ~ x", DATA, weights=DATA.weight * unit, **case["arguments"])
    assert_allclose(fit.fitted, case["fitted"], atol=1e-3)  # R's search stops at three digits
    assert fit.lam == pytest.approx(case["lam"], rel=0.01)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ('s(x, bs="cr", m=1)', "m can only be 2"),
        ("te(x, z, m=1)", "m can only be 2"),
        ("s(x, z, m=1)", 'bs="ds"'),
        ("s(x, df=4, fx=TRUE)", "Give one of them"),
        ('s(x, df=4, bs="cs")', "Give one of them"),
        ('s(x, bs="cr", k=8, knots=c(0, 0.3, 0.6, 1))', "k must be 4"),
    ],
)
def test_an_argument_that_would_be_ignored_is_refused(term, message):
    with pytest.raises(nl.FormulaError, match=message):
        nl.gam(f"wave ~ {term}", DATA)


@pytest.mark.parametrize(
    ("written", "plain"),
    [("s(x, k=-1)", "s(x)"), ("s(x, 4, k=-1)", "s(x, 4)"), ("te(x, z, k=NA)", "te(x, z)")],
)
def test_mgcvs_spellings_of_a_default_give_the_default(written, plain):
    data = DATA.assign(y=np.sin(40 * DATA.x) + DATA.w / 10)  # for which the basis grows
    assert nl.gam(f"y ~ {written}", data).edf == nl.gam(f"y ~ {plain}", data).edf


@pytest.mark.parametrize("term", ['s(x, bs="ts")', 's(x, bs="cs")', 'te(x, z, bs="ts")'])
def test_a_shrinkage_smooth_is_still_tested_against_a_line_and_saved(term, tmp_path):
    fit = nl.gam(f"wave ~ {term}", DATA)
    assert fit.smooths["p_nonlinear"][0] < 1e-6
    assert nl.gam(f"I(3 * x + w) ~ {term}", DATA).smooths["p_nonlinear"][0] > 0.01
    fit.save(tmp_path / "fit.nlreg")
    assert nl.load(tmp_path / "fit.nlreg").predict(DATA).equals(fit.predict(DATA))


def test_a_spline_of_given_df_reports_the_criterion_that_was_asked_for():
    fit = nl.smooth_spline("wave ~ x", DATA, df=6, criterion="LOOCV")
    assert "Leave-one-out MSE" in str(fit.summary())
