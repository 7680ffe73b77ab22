"""Cox models against survival's coxph and mgcv's cox.ph. The calls are in survival.R."""

import gzip
import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl

R = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "reference/survival.json.gz").read_bytes())
)
FRAMES = {name: pd.DataFrame(columns) for name, columns in R["frames"].items()}
FRAMES["rats"]["litter"] = FRAMES["rats"]["litter"].astype("category")
FRAMES["rossi"] = nl.datasets.load("rossi")
NEW = [1, 3, 5]
# Both sides solve the same equations, to a tolerance that leaves about six digits.
CLOSE = {"rtol": 1e-5, "atol": 1e-7}


def each(kind):
    cases = range(len(R[kind]))
    return pytest.mark.parametrize("at", cases, ids=lambda at: R[kind][at]["formula"])


@cache
def linear(at):
    r = R["linear"][at]
    return r, nl.glm(r["formula"], FRAMES[r["data"]], family="cox.ph", weights=r["weights"])


@cache
def smooth(at):
    r = R["smooth"][at]
    return r, nl.gam(r["formula"], FRAMES[r["data"]], family="cox.ph", weights=r["status"])


@each("linear")
def test_coefficients_and_measures_of_fit_are_those_of_coxph(at):
    r, fit = linear(at)
    assert_allclose(fit.coef, r["coef"], **CLOSE)
    assert_allclose(fit.vcov, r["vcov"], **CLOSE)
    assert_allclose([-fit.null_deviance / 2, fit.loglik], r["loglik"], rtol=1e-9)
    assert_allclose([fit.aic, fit.bic], [r["aic"], r["bic"]], rtol=1e-9)
    assert_allclose(fit.concordance, r["concordance"], **CLOSE)
    assert_allclose(fit.resid("martingale"), r["martingale"], **CLOSE)
    assert_allclose(fit.resid("deviance"), r["deviance"], **CLOSE)


@each("linear")
def test_survival_curves_are_those_of_survfit(at):
    r, fit = linear(at)
    found = fit.predict(FRAMES[r["data"]].iloc[NEW], type="survival", times=r["times"], se=True)
    assert_allclose(found["fit"], r["survival"], **CLOSE)
    for name in ("se", "lower", "upper"):
        assert_allclose(found[name], r[name], **CLOSE)


@each("linear")
def test_robust_covariances_are_those_of_coxph(at):
    r, fit = linear(at)
    assert_allclose(fit.update(vcov="HC0").vcov, r["robust"], **CLOSE)
    if r["cluster"]:
        count = FRAMES[r["data"]][r["cluster"]].nunique()
        expected = np.array(r["clustered"]) * count / (count - 1)  # as for every other family
        assert_allclose(fit.update(cluster=r["cluster"]).vcov, expected, **CLOSE)


@each("linear")
def test_tests_of_terms_are_those_of_drop1(at):
    r, fit = linear(at)
    table = nl.anova(fit).table.set_index("term")
    expected = pd.Series(r["ratio_tests"], r["terms"])[table.index]
    assert_allclose(table["statistic"], expected, rtol=1e-5, atol=1e-6)


@each("linear")
def test_the_check_of_proportional_hazards_is_cox_zph(at):
    r, fit = linear(at)
    found = fit.checks().table["p_value"]
    # Ours have Bonferroni's factor.
    expected = np.minimum(np.array(r["proportional"]) * len(found), 1)
    assert_allclose(np.log(found), np.log(expected), rtol=1e-4, atol=1e-6)


@each("smooth")
def test_smooth_fits_are_those_of_mgcv(at):
    r, fit = smooth(at)
    found = fit.predict(type="link", se=True)
    # The bases differ in their knots, so a tenth of a standard error is as near as they can come.
    assert np.sqrt(np.mean(((found["fit"] - r["link"]) / r["link_se"]) ** 2)) < 0.1
    assert np.median(found["se"] / r["link_se"]) == pytest.approx(1, abs=0.05)
    assert fit.edf == pytest.approx(r["edf"], rel=0.05)
    new = FRAMES[r["data"]].iloc[NEW].assign(time=r["times"], week=r["times"])
    curve = fit.predict(new, type="response", se=True)
    assert (abs(curve["fit"] - r["survival"]) < 0.2 * np.array(r["se"])).all()
    assert_allclose(curve["se"], r["se"], rtol=0.1)
    assert_allclose(fit.fitted, r["fitted"], atol=0.02)
