"""Factor smooths, id= and random effects, against mgcv's help pages and lme4."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from tests.models.additive.mixed_reference import R, frame

PRECISIONS = [np.diag(np.repeat([1.0, 0.0], 25)), np.diag(np.repeat([0.0, 1.0], 25))]


def cases(name):
    labels = [f"{case['formula']}, {case['method']}" for case in R[name]]
    return pytest.mark.parametrize("case", R[name], ids=labels)


@cases("smooths")
def test_mgcvs_fits_are_matched(case):
    data = frame(case["data"])
    fit = nl.gam(
        case["formula"], data, family=case["family"], method=case["method"], env={"S": PRECISIONS}
    )
    ours = fit.predict(data.iloc[case["rows"]], type="link", se=True)
    # Thin plates are on fewer knots, and mgcv turns the two lines of bs="fs" by an arbitrary angle.
    assert np.abs((ours["fit"] - case["link"]) / case["se"]).max() < 0.5
    assert_allclose(ours["se"], case["se"], rtol=0.12)
    assert fit.fit.edf == pytest.approx(case["edf"], rel=0.05)
    for ours, theirs in zip(_components(fit, case), case["components"], strict=True):
        if theirs[0] < 0.01:  # both searches stop somewhere on the way to zero
            assert ours[0] < 0.01
        else:
            assert ours[0] == pytest.approx(theirs[0], rel=0.03)
            assert_allclose(ours[1:], theirs[1:], rtol=0.05)


def _components(fit, case):
    count = len(case["components"])
    return fit.variance_components[["sd", "lower", "upper"]].to_numpy()[:count] if count else []


@cases("mixed")
def test_lme4s_variances_are_matched(case):
    fit = nl.gam(case["formula"], frame(case["data"]), family=case["family"], method=case["method"])
    sd, fixed = np.sort(fit.variance_components["sd"]), fit.tidy()[: len(case["coef"])]
    gaps = np.abs(fixed["estimate"] - case["coef"]) / case["se"]
    if case["family"] == "gaussian":  # the same estimator
        assert_allclose(sd, case["sd"], rtol=2e-3)
        assert gaps.max() < 1e-3
    else:
        # glmer maximises the Laplace approximation over the fixed effects too; mgcv and we take
        # their mode. That matters most with an effect for each row, as the ticks have.
        by_row = case["data"] == "grouseticks"
        assert_allclose(sd, case["sd"], rtol=0.04 if by_row else 0.01)
        assert gaps.max() < (1 if by_row else 0.25)
    assert_allclose(fixed["std_error"], case["se"], rtol=0.04)
