"""What makes large fits quicker changes none of their results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from nlreg.inference.autocorrelation import Profile
from nlreg.models.additive import restart
from nlreg.models.additive.engine import scoring, smoothness
from nlreg.models.additive.engine.simple_fits import constant_fit, fit_matrix, null_means
from nlreg.numerics.lags import Lags
from nlreg.numerics.penalised import Factorisation


def wavy(n=20_000):
    rng = np.random.default_rng(0)
    x, z, g = rng.random(n), rng.lognormal(size=n), rng.choice(["a", "b"], n)
    eta = np.sin(40 * x) / 2 + np.log1p(z) / 3
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "g": g,
            "subject": (np.arange(n) // 100).astype(str),
            "w": rng.integers(1, 4, n),
            "y": rng.normal(eta, np.exp(x)),
            "count": rng.negative_binomial(3, 3 / (3 + np.exp(eta))),
            "amount": rng.gamma(4, np.exp(eta)),
            "share": rng.beta(2 * np.exp(eta), 0.7),
            "grade": pd.cut(rng.logistic(eta), [-99, 0, 1, 99], labels=["a", "b", "c"]),
        }
    )


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ s(x) + s(z) + (1 | subject)", "gaussian"),
        ("count ~ s(x, by=g) + g + s(z)", "nb"),
        ("count ~ s(x) + x + s(z)", "poisson"),
        ("grade ~ s(x) + s(z)", "ocat"),
        ("grade ~ s(x) + s(z)", "multinomial"),
        (["y ~ s(x) + s(z)", "~ s(x)"], "gaulss"),
    ],
)
def test_refits_from_unfinished_fits_end_where_new_ones_do(formula, family, monkeypatch):
    data = wavy()
    warm = nl.gam(formula, data, family=family)
    monkeypatch.setattr(restart.Restart, "of", lambda *_: None)
    monkeypatch.setattr(scoring, "_can_pause", lambda _: False)
    cold = nl.gam(formula, data, family=family)
    assert len(warm.coef) == len(cold.coef) > 25  # a basis grew
    assert warm.edf == pytest.approx(cold.edf, abs=0.05)
    assert_allclose(warm.fitted, cold.fitted, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("y ~ s(x) + s(age) + (1 | pair)", {}),
        ("y ~ s(x) + s(age) + (1 | subject/pair)", {"method": "ML"}),
        ("y ~ s(z, g, bs='sz') + s(z) + (1 + x || pair)", {}),
        ("count ~ s(x, k=10) + s(age) + (1 | pair)", {"family": "poisson"}),
    ],
)
def test_the_search_among_many_levels_ends_where_the_plain_one_does(
    formula, arguments, monkeypatch
):
    data, rng = wavy(), np.random.default_rng(1)
    pair, age = np.arange(len(data)) // 4, rng.random(len(data) // 4)
    effect = (np.sin(6 * age) + rng.normal(size=len(age)))[pair]
    y = data.y + effect + data.x * rng.normal(size=len(age))[pair]
    data = data.assign(pair=pair, age=age[pair], y=y, count=rng.poisson(np.exp(effect)))
    quick = nl.gam(formula, data, **arguments)
    monkeypatch.setattr(smoothness.Criterion, "without_levels", lambda *_: None)
    monkeypatch.setattr(Factorisation, "_is_slight", lambda *_: False)
    plain = nl.gam(formula, data, **arguments)
    assert quick.edf == pytest.approx(plain.edf, rel=1e-4)
    assert quick.aic == pytest.approx(plain.aic, abs=0.3)  # the df of a flat λ are vague
    assert_allclose(quick.fitted, plain.fitted, rtol=1e-3, atol=1e-3)


def test_a_start_that_is_far_astray_is_not_used():
    x, own = np.linspace(0, 1, 200), nl.gam("y ~ 1", wavy(200), family="gaulss").fit.response
    cold = fit_matrix(np.column_stack([np.ones(200), x]), own.family, own.y, own.weights, None)
    astray = cold.beta + np.array([0, 1e3, 0, -20])
    warm = scoring.local_scoring(cold.problem, cold.stepper, astray)
    assert warm.iterations == cold.iterations
    assert_allclose(warm.beta, cold.beta)


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("y", "scat"),
        ("y", "shash"),
        ("amount", "BCT"),
        ("share", "betar"),
        ("count", "ziP"),
        ("grade", "ocat"),
    ],
)
def test_the_null_fit_of_condensed_responses_is_that_of_the_rows(response, family):
    own = nl.glm(f"{response} ~ 1", wavy(6000), family=family, weights="w").fit.response
    whole = fit_matrix(np.ones((6000, 1)), own.family, own.y, own.weights, None)
    exact = whole.problem.family
    expected = exact.deviance(own.y, exact.mean(whole.linear_predictor()), own.weights)
    found, means = constant_fit(own.family.held(), own.y, own.weights, None)
    assert found.deviance(own.y, means, own.weights) == pytest.approx(expected, rel=1e-6)


def test_the_robust_null_fit_by_newton_is_that_by_reweighting():
    fit = nl.rlm("amount ~ z", wavy(3000), weights="w").fit
    family, y, weights = fit.family, fit.response.y, fit.response.weights
    assert family.null_mean(y, weights) is not None
    expected = constant_fit(family.held(), y, weights, None)[1]
    assert_allclose(null_means(family, y, weights, None), expected, rtol=1e-6)


@pytest.mark.parametrize("rho", [-0.999, -0.4, 0.0, 0.7, 0.9995])
@pytest.mark.parametrize("terms", ["s(x) + g", "s(t) + (1 | subject) + (0 + x | subject)"])
def test_three_passes_give_the_likelihood_of_every_rho(terms, rho, monkeypatch):
    data, values = wavy(12_000).assign(t=np.arange(12_000)), []

    def likeliest(profile, near=None):
        values.append(profile.at(rho))
        return 0.1

    monkeypatch.setattr(Profile, "likeliest", likeliest)
    for are_single in (True, False):
        monkeypatch.setattr(Lags, "are_single", are_single)
        formula = "y ~ " + terms.replace(")", ", k=8)", 1)
        nl.gam(formula, data, rho="REML", time="t", weights="w", vcov="conditional")
    assert values[0] == pytest.approx(values[1], abs=1e-3)


def test_nearly_aliased_columns_of_a_later_formula_keep_their_digits():
    data = wavy(2000).assign(year=lambda d: 2000 + 10 * d.x)
    raw = nl.gam(["y ~ z + g", "~ year + I(year^2) + I(year^3)"], data, family="gaulss")
    orthogonal = nl.gam(["y ~ z + g", "~ poly(year, 3)"], data, family="gaulss")
    assert raw.deviance == pytest.approx(orthogonal.deviance, abs=1e-5)
    assert not raw.coef.isna().any()
