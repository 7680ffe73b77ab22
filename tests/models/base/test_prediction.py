"""The model matrix, exclude=, new levels, quantiles, prediction intervals, draws and tidy()."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nlreg as nl
from benchmarks.studies import inference_coverage as study
from tests.contract.models import every_model, frame

DATA = frame(300).assign(
    id=np.arange(300) % 25, count=lambda d: np.random.default_rng(0).poisson(d.y), trials=20
)
DATA["y"] += np.random.default_rng(1).normal(0, 0.5, 25)[DATA["id"]]
NEW = DATA.head(20)


@every_model(lambda model: model.fitter in ("lm", "glm", "rlm", "gam", "smooth_spline"))
def test_the_model_matrix_times_the_coefficients_is_the_linear_predictor(model):
    fit = model.fit(DATA)
    x = fit.predict(NEW, type="lpmatrix")
    assert list(x.columns) == list(fit.coef.index) and x.index.equals(NEW.index)
    found = fit.predict(NEW, type="link", se=True)
    np.testing.assert_allclose(x @ fit.coef.fillna(0), found["fit"], rtol=1e-9)
    np.testing.assert_allclose(np.diag(x @ fit.vcov.fillna(0) @ x.T), found["se"] ** 2, rtol=1e-7)


def test_the_model_matrix_leaves_out_the_offset_and_is_missing_where_a_value_is():
    fit = nl.gam("count ~ s(x) + offset(log(z))", DATA, family="poisson")
    new = NEW.assign(x=NEW.x.mask(NEW.index == 3))
    link = fit.predict(new, type="lpmatrix").to_numpy() @ fit.coef + np.log(new.z)
    np.testing.assert_allclose(link, fit.predict(new, type="link"))


@pytest.mark.parametrize(
    ("exclude", "unused", "columns"),
    [
        ("random", "id", "s(id"),
        (["s(id)"], "id", "s(id"),
        ('s(id,bs="re")', "id", "s(id"),
        ("poly(z, 2)", "z", "poly"),
        ("s(x):gb", None, "s(x):gb"),
        ("s(x):g", "x", "s(x)"),
    ],
)
def test_excluded_terms_are_zero_and_need_no_columns(exclude, unused, columns):
    fit = nl.gam("y ~ s(x, by=g) + g + poly(z, 2) + s(id, bs='re')", DATA)
    x = fit.predict(NEW, type="lpmatrix")
    x.loc[:, x.columns.str.startswith(columns)] = 0
    new = NEW.drop(columns=unused or [])
    found = fit.predict(new, exclude=exclude, se=True)
    np.testing.assert_allclose(found["fit"], x @ fit.coef)
    np.testing.assert_allclose(found["se"] ** 2, np.diag(x @ fit.vcov @ x.T))
    np.testing.assert_allclose(fit.predict(new, type="lpmatrix", exclude=exclude), x)
    terms = fit.predict(new, type="terms", exclude=exclude)
    np.testing.assert_allclose(terms.sum(axis=1) + terms.attrs["constant"], found["fit"])


def test_what_cannot_be_excluded_is_named():
    with pytest.raises(nl.NlregError, match=r"'s\(w\)'.*not a term"):
        nl.gam("y ~ s(x)", DATA).predict(NEW, exclude="s(w)")
    with pytest.raises(nl.NlregError, match=r"mars\(\)"):
        nl.mars("y ~ x", DATA).predict(NEW, exclude="x")


@pytest.mark.parametrize("kind", [int, str, "category"])
@pytest.mark.parametrize("preprocess", [None, "impute_mean"])
def test_a_new_level_of_a_random_effect_counts_as_zero(kind, preprocess):
    data = DATA.astype({"id": kind})
    fit = nl.gam("y ~ s(x) + s(id, bs='re')", data, preprocess=preprocess)
    new = pd.DataFrame({"x": 1.0, "id": [3, 999]}).astype({"id": kind})
    found = fit.predict(new, interval="prediction")
    population = fit.predict(new, interval="prediction", exclude="random")
    assert found["fit"][1] == pytest.approx(population["fit"][1]) != found["fit"][0]
    # A new group's response varies by that group's own effect too.
    variance = (fit.variance_components["sd"] ** 2).sum() + found["se"][1] ** 2
    half = stats.t.ppf(0.975, fit.df_residual) * np.sqrt(variance)
    assert found["upper"][1] - found["fit"][1] == pytest.approx(half)


def test_a_new_level_of_a_fixed_factor_is_still_refused():
    fit = nl.gam("y ~ g + s(x, g, bs='re')", DATA)
    with pytest.raises(nl.DataError, match="zebra"):
        fit.predict(NEW.assign(g="zebra"))


def test_quantiles_and_probabilities_are_those_of_the_fitted_distribution():
    gamma = nl.glm("y ~ x", DATA, family="Gamma(log)")
    truth = stats.gamma(1 / gamma.dispersion, scale=gamma.predict(NEW) * gamma.dispersion)
    quantiles = gamma.predict(NEW, type="quantile", q=[0.1, 0.9])
    np.testing.assert_allclose(quantiles, np.column_stack([truth.ppf(0.1), truth.ppf(0.9)]))
    np.testing.assert_allclose(gamma.predict(NEW, type="cdf"), truth.cdf(NEW.y))
    counts = nl.glm("count ~ x", DATA, family="poisson")
    truth = stats.poisson(counts.predict(NEW))
    np.testing.assert_array_equal(counts.predict(NEW, type="quantile", q=0.3), truth.ppf(0.3))
    np.testing.assert_allclose(counts.predict(NEW, type="cdf"), truth.cdf(NEW["count"]))


@pytest.mark.parametrize(
    ("response", "weights"),
    [("cbind(count, trials - count)", None), ("I(count / trials)", "trials")],
)
def test_a_proportion_has_the_distribution_of_its_trials(response, weights):
    fit = nl.glm(f"{response} ~ x", DATA, family="binomial", weights=weights)
    new = NEW.assign(trials=50)
    truth = stats.binom(50, fit.predict(new))
    np.testing.assert_allclose(fit.predict(new, type="quantile", q=0.8), truth.ppf(0.8) / 50)
    np.testing.assert_allclose(fit.predict(new, type="cdf"), truth.cdf(new["count"]))
    with pytest.raises(nl.NlregError, match="number of trials"):
        fit.predict(new[["x"]], interval="prediction")


@every_model(lambda model: model.fitter != "qgam")  # which fits no distribution
def test_every_model_has_quantiles_probabilities_and_draws_that_agree(model):
    fit = model.fit(DATA)
    quantiles = fit.predict(NEW, type="quantile", q=[0.1, 0.9])
    # Held-out residuals give a step function, whose steps are 1/300 high.
    np.testing.assert_allclose(
        fit.predict(NEW.assign(y=quantiles[0.9]), type="cdf"), 0.9, atol=0.01
    )
    draws = fit.simulate(NEW, n=500)
    assert draws.equals(fit.simulate(NEW, n=500)) and not draws.equals(
        fit.simulate(NEW, 500, seed=1)
    )
    inside = draws.ge(quantiles[0.1], axis=0) & draws.le(quantiles[0.9], axis=0)
    assert 0.75 < inside.mean(axis=None) < 0.82  # draws have the fit's error too


@pytest.mark.parametrize(("family", "most"), [("Gamma(log)", 0.97), ("poisson", 1), ("nb", 1)])
def test_prediction_intervals_cover(family, most):
    shares = [study.covers_new_responses(np.random.default_rng(i), family, 200) for i in range(25)]
    assert 0.93 < np.mean(shares) < most


def test_draws_have_the_fits_covariance():
    fit = nl.gam("count ~ s(x) + g", DATA, family="poisson", vcov="HC3")
    # The standard error of a deviation of 20,000 draws is half of 1%.
    draws = fit.simulate(n=20_000, what="coef")
    np.testing.assert_allclose(draws.std(axis=1), fit.tidy()["std_error"], rtol=0.02)
    means = fit.simulate(NEW, n=20_000, what="mean")
    np.testing.assert_allclose(means, np.exp(fit.predict(NEW, type="lpmatrix") @ draws))


def test_classes_are_drawn_by_their_labels():
    fit = nl.glm("g ~ y", DATA, family="multinomial")
    shares = (fit.simulate(NEW, n=4000) == "b").mean(axis=1)
    np.testing.assert_allclose(shares, fit.predict(NEW)["b"], atol=0.04)


def test_a_large_prediction_forms_no_model_matrix():
    fit = nl.gam("y ~ s(x, k=30) + s(z, k=20) + s(id, bs='re')", DATA)
    new = DATA[["x", "z"]].sample(400_000, replace=True, random_state=0)
    tracemalloc.start()
    fit.predict(new, exclude="random", interval="prediction")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(new) * len(fit.coef) / 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"type": "quantile"}, "q"),
        ({"q": 0.5}, "type='quantile'"),
        ({"type": "quantile", "q": [0.5, 1]}, "q"),
        ({"type": "quantile", "q": 0.5}, "quasipoisson.*no distribution"),
        ({"interval": "prediction"}, "quasipoisson.*no distribution"),
        ({"type": "lpmatrix", "se": True}, "no standard errors"),
    ],
)
def test_what_cannot_be_predicted_is_refused(arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.glm("count ~ x", DATA, family="quasipoisson").predict(NEW, **arguments)


def test_tidy_gives_intervals_and_ratios():
    fit = nl.glm("count ~ x + g", DATA, family="poisson")
    table = fit.tidy(conf_int=True, exponentiate=True, level=0.9)
    np.testing.assert_allclose(table[["lower", "upper"]], np.exp(fit.confint(0.9)))
    np.testing.assert_allclose(table["estimate"], np.exp(fit.coef))
    assert nl.lm("log(y) ~ x", DATA).tidy(exponentiate=True)["estimate"][0] > 5
    with pytest.raises(nl.NlregError, match="identity link"):
        nl.lm("y ~ x", DATA).tidy(exponentiate=True)
    with pytest.raises(nl.NlregError, match="bootstrap"):
        nl.mars("y ~ x", DATA).tidy(conf_int=True)


@pytest.mark.parametrize("fitter", [nl.knn, nl.mars, nl.loess])
def test_with_clusters_a_learners_intervals_cover_new_clusters(fitter):
    def schools(seed):
        random, school = np.random.default_rng(seed), np.repeat(np.arange(40), 10)
        x = random.random(40)[school] + random.normal(0, 1e-4, 400)
        y = x + random.normal(size=40)[school] + random.normal(0, 0.1, 400)
        return pd.DataFrame({"x": x, "y": y, "school": school})

    covered = []
    for seed in range(5):
        new = schools(100 + seed)
        limits = fitter("y ~ x", schools(seed), cluster="school").predict(
            new, interval="prediction"
        )
        covered.append(new.y.between(limits.lower, limits.upper).mean())
    assert np.mean(covered) > 0.91  # of 200 new clusters, with a standard error of 2%


def test_tuning_keeps_clusters_together():
    tuned = nl.tune(nl.knn, "y ~ x", DATA, {"k": [1, 20]}, folds=5, cluster="id")
    for held in tuned.folds.held:
        assert len(held) == 12 * DATA["id"].iloc[held].nunique()
