"""ocat, ziP and multinom against mgcv and MASS's polr: see reference/classes_and_zeros.R."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import expit

import nlreg as nl

PATH = Path(__file__).parents[1] / "reference/classes_and_zeros.json.gz"
R = json.loads(gzip.decompress(PATH.read_bytes()))
DATA = {name: pd.DataFrame(columns) for name, columns in R["data"].items()}
SIMULATED, POLR = DATA["simulated"], R["polr"]
LEVELS = {
    "Infl": ["Low", "Medium", "High"],
    "Type": ["Tower", "Apartment", "Atrium", "Terrace"],
    "Cont": ["Low", "High"],
}
HOMES = DATA["homes"].astype({name: pd.CategoricalDtype(each) for name, each in LEVELS.items()})


def homes():
    return nl.glm("Sat ~ Infl + Type + Cont", HOMES, family="ocat", weights="Freq")


@pytest.mark.parametrize("case", R["gams"], ids=lambda case: f"{case['data']} {case['family']}")
def test_the_fit_is_mgcvs(case):
    data = DATA[case["data"]]
    fit = nl.gam(case["formula"], data, family=case["family"])
    assert fit.converged
    errors = (fit.predict(data[:60], type="link").to_numpy() - case["link"]) / case["se"]
    # In mgcv's standard errors. Its multinom has one more term in its marginal likelihood.
    assert np.sqrt(np.mean(errors**2)) < 0.1
    np.testing.assert_allclose(fit.predict(data[:60]), case["response"], rtol=0.01, atol=0.02)
    found = [value for name, value in fit.family_parameters.items() if name != "theta2"]
    # Without smooths ours are by maximum likelihood, which the next test checks.
    if "s(" in case["formula"]:
        np.testing.assert_allclose(found, case["parameters"], rtol=2e-3, atol=1e-3)


def test_zip_without_smooths_has_the_likelihoods_maximum_and_curvature():
    x, y = SIMULATED.x1.to_numpy(), SIMULATED["count"].to_numpy()

    def parts(values):
        rate = np.exp(values[0] + values[1] * x)
        return rate, -np.expm1(-np.exp(values[2]) * rate ** np.exp(values[3]))

    def loss(values):
        rate, present = parts(values)
        counts = present * stats.poisson.pmf(y, rate) / -np.expm1(-rate)
        return -np.log(np.where(y == 0, 1 - present, counts) + 1e-300).sum()

    def slopes(of, values):
        return np.array([of(values + by) - of(values - by) for by in 1e-4 * np.eye(4)]) / 2e-4

    def mean(values):
        rate, present = parts(values)
        return np.mean(present * rate / -np.expm1(-rate))

    fit, best = (
        nl.glm("count ~ x1", SIMULATED, family="ziP"),
        optimize.minimize(loss, [1, 1, -1, 0]),
    )
    theta = [fit.family_parameters[name] for name in ("theta1", "theta2")]
    np.testing.assert_allclose([*fit.coef, *theta], best.x, atol=1e-3)  # BFGS's precision
    assert fit.aic == pytest.approx(2 * best.fun + 8)
    covariance = np.linalg.inv(slopes(lambda at: slopes(loss, at), best.x))
    # Our information leaves out terms of mean zero, which move an error by a few parts in 100.
    np.testing.assert_allclose(fit.tidy()["std_error"], np.sqrt(covariance.diagonal()[:2]), 0.03)
    gradient, found = slopes(mean, best.x), fit.avg_predictions().table["std_error"][0]
    assert found == pytest.approx(np.sqrt(gradient @ covariance @ gradient), rel=0.03)


def test_ocat_without_smooths_is_polr():
    fit, errors = homes(), np.sqrt(np.diag(POLR["vcov"]))
    # polr's Hessian is by differences, and keeps about five digits.
    np.testing.assert_allclose(fit.coef[1:], list(POLR["coef"].values()), 1e-5)
    cuts = np.array(list(fit.family_parameters.values()))
    np.testing.assert_allclose(cuts - fit.coef.iloc[0], POLR["zeta"], 1e-5)
    np.testing.assert_allclose(fit.tidy()["std_error"], [errors[6], *errors[:6]], 1e-4)
    np.testing.assert_allclose(fit.fitted, POLR["fitted"], 1e-5)
    np.testing.assert_allclose(nl.anova(fit).table["statistic"], POLR["drops"], 1e-6)
    assert (fit.aic, fit.fit.null_deviance) == pytest.approx((POLR["aic"], POLR["null_deviance"]))
    np.testing.assert_allclose(fit.tidy(exponentiate=True)["estimate"], np.exp(fit.coef))


def test_the_errors_of_probabilities_allow_for_the_cut_points():
    fit, row = homes(), HOMES[3:4]  # which differs from the baseline only in Infl = Medium
    values = np.array([*POLR["coef"].values(), *POLR["zeta"]])

    def chances(at):
        return np.diff([0, *expit(at[6:] - at[0]), 1])

    slopes = np.array([chances(values + by) - chances(values - by) for by in 1e-6 * np.eye(8)])
    expected = np.sqrt(np.diag(slopes.T @ POLR["vcov"] @ slopes)) / 2e-6
    np.testing.assert_allclose(fit.predict(row, se=True)["se"].iloc[0], expected, 1e-4)
    np.testing.assert_allclose(fit.avg_predictions(data=row).table["std_error"], expected, 1e-4)
    # The deviation of 4,000 draws has an error of 1%.
    draws = fit.simulate(row, n=4000, what="mean")
    np.testing.assert_allclose(draws.std(axis=1), expected, 0.05)


def test_clustered_errors_of_ocat_are_vcovcls():
    fit = nl.glm("grade ~ x0 + x1", SIMULATED, family="ocat", cluster="g")
    expected = np.array(POLR["clustered"])[[2, 0, 1]]
    np.testing.assert_allclose(fit.tidy()["std_error"], expected, 1e-4)  # as polr's Hessian
