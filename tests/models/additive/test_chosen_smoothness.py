"""Inference where the data chose the smoothness: anova, AIC, theta, and the order of levels."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

REFERENCE = Path(__file__).parents[2] / "reference/chosen_smoothness.json.gz"
R = json.loads(gzip.decompress(REFERENCE.read_bytes()))
SETS = [(pd.DataFrame(each["data"]), each) for each in R["sets"]]


def straight(seed, n=100):
    random = np.random.default_rng(seed)
    x, z = random.random((2, n))
    groups = [f"group {i % 20}" for i in range(n)]
    return pd.DataFrame({"x": x, "z": z, "g": groups, "y": 2 * x + random.normal(0, 0.5, n)})


@pytest.mark.parametrize(
    "larger", ["y ~ s(x)", "y ~ x + s(g, bs='re')", "y ~ x + s(z, bs='ts')", "y ~ te(x, z)"]
)
def test_anova_keeps_its_level_when_the_added_smooth_is_idle(larger):
    tables = [
        nl.anova(*(nl.gam(f, straight(i)) for f in ("y ~ x", larger))).table for i in range(120)
    ]
    p_values = np.array([table.p_value[1] for table in tables])
    assert np.isfinite(p_values).all() and min(table.df[1] for table in tables) >= 1
    # At a true level of 5%, 120 runs reject 1 to 13 times with probability 0.995.
    assert 1 <= np.sum(p_values < 0.05) <= 13


def test_anova_of_a_line_and_a_curve_is_the_test_of_nonlinearity_in_either_order():
    data = straight(0).assign(y=lambda d: d.y + np.sin(9 * d.x))
    line, curve = nl.lm("y ~ x + z", data), nl.gam("y ~ s(x) + z", data)
    expected = curve.smooths.p_nonlinear[0]
    assert expected < 0.05
    assert nl.anova(line, curve).table.p_value[1] == expected
    assert nl.anova(curve, line).table.p_value[1] == expected


@pytest.mark.parametrize("formula", SETS[0][1]["aic"])
def test_aic_allows_for_chosen_smoothness_as_mgcv_does(formula):
    # The allowance is up to 5 here. Ours uses another root of the covariance, and other knots.
    for data, expected in SETS:
        assert nl.gam(formula, data).aic == pytest.approx(expected["aic"][formula], abs=0.6)


def test_aic_seldom_prefers_an_idle_random_effect():
    fits = [
        [nl.gam(f, straight(i)) for f in ("y ~ x", "y ~ x + s(g, bs='re')")] for i in range(100)
    ]
    # mgcv's does in 10% of runs, which in 100 is at most 18 with probability 0.995.
    assert sum(larger.aic < smaller.aic for smaller, larger in fits) <= 18


def test_theta_beside_a_random_effect_is_that_of_the_marginal_likelihood():
    # mgcv's Laplace approximation has the observed information, and ours the expected.
    for data, expected in SETS:
        fit = nl.gam("count ~ x + s(g, bs='re')", data, family="nb")
        assert fit.converged and fit.theta == pytest.approx(expected["theta"], rel=0.02)


def test_theta_is_still_right_with_many_rows_in_small_groups():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(4000), 3)
    mean = np.exp(1.5 + random.normal(0, 0.7, 4000)[groups])
    data = {"g": groups, "count": random.negative_binomial(2, 2 / (2 + mean))}
    # Its standard error is 0.05. Maximum likelihood at the fitted effects gives 3.5.
    assert nl.gam("count ~ s(g, bs='re')", data, family="nb").theta == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("family", R["quasi"])
def test_quasi_families_take_zeros_and_arguments_as_r_does(family):
    fit, expected = nl.glm("count ~ x", SETS[0][0], family=family), R["quasi"][family]
    assert (SETS[0][0]["count"] == 0).any() and fit.converged
    # R stops on a change in deviance, which leaves it about five digits.
    np.testing.assert_allclose(fit.coef, expected["coef"], 1e-4)
    np.testing.assert_allclose(fit.tidy().std_error, expected["se"], 1e-4)
    assert np.isfinite(fit.predict({"x": [0.5]}, se=True)).all(axis=None)
    assert np.isfinite(fit.diagnostics()).all(axis=None) and np.isfinite(fit.resid()).all()
    assert 0 < nl.gam("count ~ s(x)", SETS[0][0], family=family).r_squared < 1


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ k + s(x) + s(x, by=k)", "gaussian"),
        ("y ~ k + s(x, by=k) + s(x)", "gaussian"),
        ("y ~ k + x + s(x, by=k, df=3)", "gaussian"),
        ("y ~ k + s(x, by=k) + s(x, by=h) + h", "gaussian"),
        ("y ~ k + lo(z) + s(x) + s(x, by=k)", "gaussian"),
        ("y ~ k + te(x, z) + te(x, z, by=k, k=3)", "gaussian"),
        ("I(y > 1.5) ~ k + s(x) + s(x, by=k)", "binomial"),
    ],
)
def test_curves_by_level_are_tested_alike_in_any_order_of_the_levels(formula, family):
    data = straight(3, 300).assign(k=list("pqr") * 100, h=list("uv") * 150)
    data.y += (data.k == "p") * data.x
    tables, fits = [], []
    for levels, others in (("pqr", "uv"), ("rpq", "vu")):
        ordered = data.assign(
            k=pd.Categorical(data.k, list(levels)), h=pd.Categorical(data.h, list(others))
        )
        fits.append(nl.gam(formula, ordered, family=family))
        tables.append(fits[-1].smooths.set_index("term").sort_index())
        assert fits[-1].leverage.sum() == pytest.approx(fits[-1].edf)
    # The search for the smoothness stops at a gradient of 1e-4.
    pd.testing.assert_frame_equal(*tables, rtol=0.01, atol=1e-3)
    np.testing.assert_allclose(fits[0].fitted, fits[1].fitted, atol=1e-3)
