"""A small seeded version of benchmarks/studies/calibration.py."""

import pytest

from benchmarks.studies.calibration import coverage, rejected

RUNS = 300


@pytest.mark.parametrize(
    ("family", "smooth"),
    [("gaussian", "fixed df"), ("gaussian", "REML"), ("poisson", "lo()"), ("binomial", "GCV")],
)
def test_a_true_null_is_rejected_about_one_time_in_twenty(family, smooth):
    # At 300 runs a rate of 5% has a standard error of 1.3 points.
    assert rejected(family, smooth, "none", RUNS).between(1.5, 8).all()


def test_a_wave_is_found_and_a_line_is_not_called_curved():
    # mgcv finds this wave 52% of the time; at 100 runs that has a standard error of 5 points.
    assert (rejected("gaussian", "REML", "wave", 100) > 42).all()
    assert rejected("gaussian", "REML", "line", RUNS)["p_nonlinear"] < 8


def test_intervals_cover_when_predictors_are_related():
    assert 92 <= coverage(RUNS) <= 98
