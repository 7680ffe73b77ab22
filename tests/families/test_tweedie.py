"""The Tweedie distribution against its definition, and the families' arguments."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats

import nlreg as nl
from nlreg.families import resolve_family
from nlreg.families.compound_poisson import CompoundPoisson
from tests.families.cases.amounts import CASES

# Both sides of the change from the series to the saddlepoint, and p near both of its limits.
every_distribution = pytest.mark.parametrize(
    ("p", "phi"), [(p, phi) for p in (1.01, 1.3, 1.8, 1.99) for phi in (1e-4, 2e-3, 0.1, 1, 30)]
)
MEANS = np.array([0.3, 0.8, 1.0, 1.5, 6.0])


@pytest.fixture(scope="module")
def data():
    return CASES[0].simulate(500, seed=4).assign(w=lambda d: 0.5 + d.u)


@every_distribution
def test_the_density_and_both_tails_are_sums_over_the_poisson_count(p, phi):
    distribution = CompoundPoisson(MEANS, p, phi)
    q = np.array([1e-9, 0.3, 0.6, 0.99, 1 - 1e-9])
    y = distribution.ppf(q)
    found = np.c_[np.exp(distribution.logpdf(y)), distribution.cdf(y), distribution.sf(y)]
    for mean, at, level, row in zip(MEANS, y, q, found, strict=True):
        count = mean ** (2 - p) / (phi * (2 - p))
        if at == 0:
            assert level <= np.exp(-count) == pytest.approx(row[0]) == row[1]
            continue
        j = np.arange(max(int(count - 20 * count**0.5), 1), count + 20 * count**0.5 + 100)
        chances = stats.poisson.pmf(j, count)
        gamma = stats.gamma(j * (2 - p) / (p - 1), scale=phi * (p - 1) * mean ** (p - 1))
        density = np.exp(special.logsumexp(gamma.logpdf(at), b=chances))
        expected = density, chances @ gamma.cdf(at) + np.exp(-count), chances @ gamma.sf(at)
        # With a million counts, the terms of the plain sum keep only about eight digits.
        np.testing.assert_allclose(row, expected, rtol=1e-6)
        np.testing.assert_allclose(expected[1:], (level, 1 - level), rtol=1e-6)


@every_distribution
def test_the_scores_are_the_slopes_of_the_log_density(p, phi):
    distribution = CompoundPoisson(MEANS, p, phi)
    y, step = distribution.rvs(5, np.random.default_rng(0)), 1e-4
    scale = (p - 1) * (2 - p)

    def at(by_phi, by_p):
        return CompoundPoisson(MEANS, p + scale * by_p, phi * np.exp(by_phi)).logpdf(y)

    by_phi, by_p = distribution.scores(y)
    # Central differences at this step keep four or five digits.
    np.testing.assert_allclose(by_phi, (at(step, 0) - at(-step, 0)) / (2 * step), 1e-4, 1e-4)
    np.testing.assert_allclose(scale * by_p, (at(0, step) - at(0, -step)) / (2 * step), 1e-4, 1e-4)


def test_a_given_power_is_statsmodels_glm(data):
    family = sm.families.Tweedie(var_power=1.4)
    x = sm.add_constant(data[["x", "z"]])
    theirs = sm.GLM(data.y, x, family, var_weights=data.w).fit(tol=1e-13)
    fit = nl.glm("y ~ x + z", data, family=family, weights="w")
    # Both stop within a millionth of a standard error.
    np.testing.assert_allclose(fit.tidy()["estimate"], theirs.params, atol=1e-6)
    np.testing.assert_allclose(fit.tidy()["std_error"], theirs.bse, rtol=1e-6)
    assert (fit.deviance, fit.dispersion) == pytest.approx((theirs.deviance, theirs.scale))
    phi = fit.family_parameters["phi"]
    likelihoods = [
        family.loglike(data.y, theirs.mu, data.w, scale=phi * by) for by in (0.999, 1, 1.001)
    ]
    assert fit.loglik == pytest.approx(likelihoods[1]) and np.argmax(likelihoods) == 1


def test_anova_of_a_given_power_is_the_f_test_of_the_deviances(data):
    small, large = (nl.glm(f, data, family="Tweedie(1.6)") for f in ("y ~ x", "y ~ x + z"))
    expected = stats.f.sf((small.deviance - large.deviance) / large.dispersion, 1, len(data) - 3)
    assert nl.anova(small, large).table["p_value"].iloc[1] == pytest.approx(expected)


@pytest.mark.parametrize(("family", "own"), [("tw", 2), ("tw(1.4)", 1), ("Tweedie(1.4)", 1)])
def test_aic_counts_only_what_was_estimated(data, family, own):
    fit = nl.glm("y ~ x", data, family=family)
    assert fit.aic == pytest.approx(2 * (2 + own) - 2 * fit.loglik)
    assert (fit.family_parameters["p"] == 1.4) == (own == 1)


@pytest.mark.parametrize(
    ("spelling", "link", "p"),
    [
        ("tw(theta=-1.2)", "log", 1.2),
        ("Tweedie(1.25, power(.5))", "sqrt", 1.25),
        ("Tweedie(1.25, power(0.1))", "power(0.1)", 1.25),
        ("Tweedie(p=1.5, link=identity)", "identity", 1.5),
        ("tweedie(var.power=1.5, link.power=0)", "log", 1.5),
    ],
)
def test_rs_spellings(spelling, link, p):
    family = resolve_family(spelling)
    assert (family.link, family.parameters["p"]) == (link, p)


@pytest.mark.parametrize(
    ("spelling", "message"),
    [
        ("Tweedie", "use family='tw'"),
        ("Tweedie(p=1)", "quasipoisson"),
        ("tweedie(var.power=1.5)", "link.power must be 0"),
        ("tweedie(var.power=1.5, link.power=-0.5)", "link"),
        ("tw(theta=2.5)", "the power p"),
        ("tw(a=1.6, b=1.4)", "b must be"),
    ],
)
def test_bad_arguments_are_refused(spelling, message):
    with pytest.raises(nl.NlregError, match=message):
        resolve_family(spelling)


def test_a_level_of_only_zeros_is_named(data):
    data = data.assign(site=np.where(data.u < 0.1, "dry", "wet"), y=data.y * (data.u >= 0.1))
    with pytest.warns(nl.NlregWarning, match="site = 'dry'"):
        nl.glm("y ~ x + site", data, family="tw")
