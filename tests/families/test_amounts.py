"""What the tw, betar and scat families promise beyond the battery."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import nlreg as nl
from tests.families.cases.amounts import CASES

TW, _, BETA, SCAT = CASES
with_frequencies = pytest.mark.parametrize("case", [TW, BETA, SCAT], ids=lambda c: c.spelling)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.spelling)
def test_prediction_intervals_cover_new_responses(case):
    covered = []
    for seed in range(10):
        fit = nl.gam("y ~ s(x)", case.simulate(300, seed), family=case.spelling)
        new = case.simulate(300, 100 + seed)
        limits = fit.predict(new, interval="prediction")
        covered.append(new.y.between(limits["lower"], limits["upper"]).mean())
    # An atom at zero that is inside the interval leaves only the upper 2.5% outside.
    assert 0.93 <= np.mean(covered) <= (0.985 if case.truth.atoms(np.zeros(1)).any() else 0.97)


@with_frequencies
def test_a_weight_counts_as_that_many_rows(case):
    data = case.simulate(200, seed=1).assign(w=np.arange(200) % 3)
    weighted = nl.glm("y ~ x", data, family=case.spelling, weights="w")
    repeated = nl.glm("y ~ x", data.loc[data.index.repeat(data.w)], family=case.spelling)
    # Each fit stops within about 1e-7 of the maximum.
    assert weighted.family_parameters == pytest.approx(repeated.family_parameters, rel=1e-5)
    assert weighted.loglik == pytest.approx(repeated.loglik)
    np.testing.assert_allclose(weighted.tidy()["std_error"], repeated.tidy()["std_error"], 1e-5)


@with_frequencies
def test_weights_that_sum_to_one_and_a_constant_response_are_refused(case):
    data = case.simulate(100, seed=1)
    with pytest.raises(nl.DataError, match="Divide them by their mean"):
        nl.gam("y ~ s(x)", data, family=case.spelling, weights=np.full(100, 0.01))
    with pytest.raises(nl.DataError, match="y is constant"):
        nl.glm("y ~ x", data.assign(y=0.5), family=case.spelling)


def beta_density(y, eta, phi):
    return stats.beta.logpdf(y, phi * special.expit(eta), phi * special.expit(-eta))


@pytest.mark.parametrize(
    ("case", "density"),
    [(BETA, beta_density), (SCAT, lambda y, eta, nu, sigma: stats.t.logpdf(y, nu, eta, sigma))],
)
def test_glm_maximises_the_likelihood(case, density):
    data = case.simulate(400, seed=2)
    fit = nl.glm("y ~ x", data, family=case.spelling)
    found = np.r_[fit.coef, np.log(list(fit.family_parameters.values()))]

    def loss(at):
        return -density(data.y, at[0] + at[1] * data.x.to_numpy(), *np.exp(at[2:])).sum()

    best = optimize.minimize(loss, found + 0.2)
    # The general optimiser stops at about four digits.
    np.testing.assert_allclose(found, best.x, atol=1e-3)
    assert fit.loglik == pytest.approx(-best.fun)


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("tw", lambda y: y - 0.5, "response y .* family='gaussian'"),
        ("betar", lambda y: 100 * y, "response y .* divide percentages by 100"),
        ("betar", np.round, "response y .* family='binomial'"),
        ("gamma", np.round, "response y .* family='tw'"),
        ("scat(theta=4)", np.abs, "its df and its scale"),
    ],
)
def test_an_error_names_the_cure(family, change, message):
    data = BETA.simulate(50, seed=1)
    with pytest.raises(nl.NlregError, match=message):
        nl.glm("y ~ x", data.assign(y=change(data.y)), family=family)


def test_the_summary_says_that_zeros_and_ones_were_moved():
    data = BETA.simulate(200, seed=1)
    data.loc[:2, "y"] = 0, 0, 1
    fit = nl.glm("y ~ x", data, family="betar(eps=0.001)")
    by_hand = nl.glm("y ~ x", data.assign(y=data.y.clip(0.001, 0.999)), family="betar")
    assert "(3 of them)" in " ".join(str(fit.summary()).split())
    assert fit.loglik == pytest.approx(by_hand.loglik)


def test_scat_ignores_a_wild_row():
    data = SCAT.simulate(400, seed=3)
    clean = nl.gam("y ~ s(x)", data, family="scat")
    wild = nl.gam("y ~ s(x)", data.assign(y=np.r_[1e9, data.y[1:]]), family="scat")
    # The row lowers the df, which moves the fit by a small part of its standard error of 0.1.
    assert wild.converged and np.abs(wild.fitted - clean.fitted).max() < 0.05


def test_a_parameter_at_its_limit_is_reported_and_the_other_is_still_estimated():
    data = SCAT.simulate(400, seed=3).assign(y=lambda d: d.x + d.u)
    fit = nl.glm("y ~ x", data, family="scat")
    assert "nu is at its upper limit" in str(fit.summary())
    # A t on 10,000 df differs from the normal in the fourth digit.
    assert fit.sigma == pytest.approx(np.std(nl.lm("y ~ x", data).residuals), rel=1e-3)


@pytest.mark.parametrize("height", [1.0, 1.05, 1.1])
def test_a_step_that_overshoots_the_limit_of_nu_does_not_end_the_search(height):
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    data = {"x": x, "y": height * np.sin(6 * x) + rng.standard_t(3, 2000)}
    fit = nl.glm("y ~ poly(x, 3)", data, family="scat")
    scale = stats.t.fit(fit.residuals, fdf=3, floc=0)[2]
    assert "nu is at its lower limit" in str(fit.summary())
    assert fit.sigma == pytest.approx(scale, rel=1e-3)
