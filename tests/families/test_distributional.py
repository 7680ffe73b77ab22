"""What the battery does not ask of the families with several linear predictors."""

import numpy as np
import pytest
from scipy import integrate

import nlreg as nl
from tests.families.cases.distributional import CASES

BY_NAME = {case.spelling: case for case in CASES}


@pytest.mark.parametrize("case", CASES, ids=BY_NAME)
def test_the_mean_and_the_variance_are_those_of_the_quantiles(case):
    eta = case.links(case.simulate(3, seed=0))
    distribution, q = case.distribution(eta), np.linspace(1e-4, 1 - 1e-4, 20_001)
    values = distribution.ppf(q[:, None])
    mean = integrate.trapezoid(values, q, axis=0) / np.ptp(q)
    # The outer 0.02% is left out here, and holds a few hundredths of a heavy tail's variance.
    np.testing.assert_allclose(case.truth.expected_at(eta)[:, 0], mean, 2e-3, 2e-3)
    np.testing.assert_allclose(distribution.var(), values.var(axis=0), 0.04)


@pytest.mark.parametrize(
    "case", [c for c in CASES if not c.truth.is_discrete], ids=lambda c: c.spelling
)
def test_quantiles_are_calibrated_on_new_rows(case):
    fit = nl.gam(case.formula(), case.simulate(2000, seed=4), family=case.spelling)
    new, q = case.simulate(10_000, seed=5), np.array([0.03, 0.25, 0.5, 0.9, 0.97])
    shares = fit.predict(new, type="quantile", q=q).gt(new["y"], axis=0).mean()
    # Three standard errors of a share, over the rows of training and of the test.
    assert (abs(shares - q) < 3 * np.sqrt(q * (1 - q) * (1 / 2000 + 1 / 10_000))).all()


def test_gammals_has_no_floor_unless_it_is_given():
    data = BY_NAME["gammals"].simulate(500, seed=0)
    data["y"] = np.exp(3 * data["x"]) * np.random.default_rng(0).gamma(1e5, 1e-5, 500)
    scale = nl.glm("y ~ x", data, family="gammals").predict(type="parameters")["scale"]
    assert scale.iloc[0] == pytest.approx(1e-5, rel=0.2)  # three standard errors
    with pytest.warns(nl.NlregWarning, match="scale has fallen to its lower limit"):
        floored = nl.glm("y ~ x", data, family="gammals(b=-7)")
    assert floored.predict(type="parameters")["scale"].min() > np.exp(-7)


def test_a_level_with_a_constant_response_is_reported():
    data = BY_NAME["gaulss"].simulate(200, seed=0).assign(g=lambda d: d["u"] < 0.2)
    data.loc[data["g"], "y"] = 3.0
    with pytest.warns(nl.NlregWarning, match=f"through {data['g'].sum()} rows, where sigma"):
        nl.glm(["y ~ g", "~ g"], data, family="gaulss")


def test_light_tails_leave_bct_with_the_centiles_of_bccg():
    data = BY_NAME["BCCG"].simulate(500, seed=0)
    data["y"] = 10 + data["x"] + np.random.default_rng(0).binomial(12, 0.5, 500) / 2
    t, normal = (nl.glm("y ~ x", data, family=family) for family in ("BCT", "BCCG"))
    assert t.converged and "weak prior" in " ".join(str(t.summary()).split())
    # A t on over 100 df has its 97th centile within 1% of a deviation of the normal's.
    centiles = [fit.predict(type="quantile", q=0.97) for fit in (t, normal)]
    np.testing.assert_allclose(*centiles, atol=0.01)


def test_the_shape_is_found_beneath_a_strong_signal():
    case = BY_NAME["shash"]
    data = case.simulate(1000, seed=0).assign(y=lambda d: d["y"] + 1e4 * d["x"])
    fit = nl.gam(case.formula(), data, family="shash")
    found = fit.predict(data.head(1), type="link", se=True).iloc[0]
    assert (
        fit.converged and (abs(found["fit"] - list(case.levels)) < 3 * found["se"]).iloc[2:].all()
    )


def test_a_level_with_no_counts_is_a_separation():
    data = BY_NAME["ziplss"].simulate(300, seed=0).assign(g=lambda d: d["u"] < 0.2)
    data.loc[data["g"], "y"] = 0
    with pytest.warns(nl.NlregWarning, match="Separation"):
        fit = nl.glm(["y ~ x", "~ g"], data, family="ziplss")
    assert fit.fitted[data["g"]].max() < 1e-6


@pytest.mark.parametrize(
    ("family", "links"),
    [
        ('gaulss(link=list("log", "logb"), b=0.01)', "log, log"),
        ('gammals(link=list("identity", "identity"))', "log, log"),
        ('gevlss(link=list("identity", "identity", "identity"))', "identity, log, identity"),
        ("shash(b=1e-2, phiPen=1e-3)", "identity, log, identity, log"),
        ('BCCG(mu.link="log")', "log, log, identity"),
        ("BCTo", "log, log, identity, log"),
    ],
)
def test_rs_arguments_are_read(family, links):
    fit = nl.glm("mpg ~ weight", nl.datasets.load("auto"), family=family)
    assert fit.converged and f"links {links}\n" in str(fit.summary())


@pytest.mark.parametrize(
    ("family", "response", "message"),
    [
        ('gaulss(link=list("identity", "log"))', "mpg", r"must be list\(identity or log, logb\)"),
        ('BCT(sigma.link="identity")', "mpg", "only link of BCT's sigma is 'log'"),
        ("gammals", "I(mpg - 9)", r"response I\(mpg - 9\) has 1 .* family='tw'"),
        ("BCCG", "I(mpg - 20)", "needs values above 0"),
        ("ziplss", "mpg", "needs whole numbers"),
        ("ziplss", "cylinders", "cylinders has no zeros .* family='poisson'"),
        ("ziplss", "I(1 * (year > 75))", "family='binomial'"),
        ("shash", "I(0 * mpg)", "is constant"),
    ],
)
def test_what_does_not_suit_is_refused(family, response, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.glm(f"{response} ~ weight", nl.datasets.load("auto"), family=family)


def test_the_band_of_a_gently_curved_spread_covers_it():
    covered = {None: [], "conditional": []}
    for seed in range(60):
        random = np.random.default_rng(seed)
        z = random.random(1000)
        truth = 0.4 * np.cos(np.pi * z)
        data = {"z": z, "y": random.normal(0, np.exp(truth))}
        for vcov, shares in covered.items():
            fit = nl.gam(["y ~ 1", "~ s(z)"], data, family="gaulss(b=0)", vcov=vcov)
            band = fit.predict(type="link", se=True)
            lower, upper = (np.asarray(band[end])[:, 1] for end in ("lower", "upper"))
            shares.append(np.mean((lower <= truth) & (truth <= upper)))
    assert np.mean(covered[None]) > 0.92 > np.mean(covered["conditional"])


def test_a_new_maximum_beyond_the_distributions_end_has_a_finite_score():
    y = np.random.default_rng(0).beta(3, 2, 300)
    fit = nl.glm("y ~ 1", {"y": y}, family="gevlss")
    assert fit.predict({"y": [3.0]}, type="cdf").item() == 1
    scores = [fit.score({"y": [0.5, last]}).values["log_score"] for last in (0.6, 3.0)]
    assert scores[0] + 10 < scores[1] < 20
