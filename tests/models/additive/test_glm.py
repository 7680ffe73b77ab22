"""lm, glm and rlm against R, and on data that is hard to solve."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.genmod.families as sm

import nlreg as nl
from tests.models.additive.reference import DATA, NEW, SOME, R, assert_close, cases, fit

# R's fits are converged to about 1e-8; what is left is the stopping rule of each side.
TOLERANCE = 1e-6


@cases("linear")
def test_lm_equals_r(case):
    model = fit(nl.lm, case, family=False)
    band = model.predict(NEW, interval="prediction")
    assert list(model.coef.index) == case["names"]
    ours = {
        "coef": model.coef,
        "se": model.tidy()["std_error"],
        "lower": model.confint()["lower"],
        "leverage": model.leverage.iloc[SOME],
        "cooks": model.cooks_distance.iloc[SOME],
        "standardized": model.resid("standardized").iloc[SOME],
        "studentized": model.resid("studentized").iloc[SOME],
        "new_fit": band["fit"],
        "new_se": band["se"],
        "new_upper": band["upper"],
    } | {name: getattr(model, name) for name in ("sigma", "loglik", "aic", "bic")}
    for name, values in ours.items():
        assert_close(values, case[name], TOLERANCE)


@cases("generalised")
def test_glm_equals_r(case):
    model = fit(nl.glm, case)
    band, table = model.predict(NEW, se=True), model.tidy()
    assert list(model.coef.index) == case["names"]
    ours = {
        "coef": model.coef,
        "se": np.sqrt(np.diag(model.vcov)),
        "new_fit": band["fit"],
        "new_se": band["se"],
    } | {name: getattr(model, name) for name in ("deviance", "null_deviance", "aic", "dispersion")}
    for name, values in ours.items():
        assert_close(values, case[name], TOLERANCE)
    # These are differences or far tails, which magnify the error in the coefficients.
    assert_close(table["p_value"], case["p_value"], 1e-4)
    assert_close(model.cooks_distance.iloc[SOME], case["cooks"], 1e-4)
    assert_close(model.resid("pearson").iloc[SOME], case["pearson"], 1e-4)
    assert_close(model.resid("standardized").iloc[SOME], case["standardized"], 1e-4)
    first = nl.anova(model).table.iloc[0]
    assert_close(first["statistic"] * model.dispersion, case["dropped"], TOLERANCE)


@cases("robust")
def test_rlm_equals_mass(case):
    model = fit(nl.rlm, case, family=False)
    assert_close(model.coef, case["coef"], 1e-5)  # both iterate the scale to a fixed point
    assert_close(model.sigma, case["scale"], 1e-5)
    assert_close(model.robustness_weights.iloc[SOME], case["trust"], 1e-5)
    assert_close(model.tidy()["std_error"], case["se"], 1e-4)


def test_rlm_summary_names_the_rows_that_it_distrusts():
    data = DATA.assign(wild=DATA.wild.mask(DATA.index == 17, 500)).rename(index="case {}".format)
    table = nl.rlm("wild ~ x0 + x1", data).summary().tables["down_weighted"]
    assert table["row"][0] == "case 17"


def test_rlm_returns_a_line_that_most_rows_lie_on_exactly():
    x = np.arange(30.0)
    assert_close(nl.rlm("y ~ x", {"x": x, "y": 2 * x + 1}).coef, [1, 2], 1e-9)
    assert_close(nl.rlm("y ~ x", {"x": x, "y": 2 * x + 1 + 50 * (x == 7)}).coef, [1, 2], 1e-6)


@pytest.mark.parametrize("n", [8, 12, 200])
def test_rlm_solves_its_equations_where_reweighting_crawls(n):
    rng = np.random.default_rng(n)
    for _ in range(100):
        data = pd.DataFrame(rng.normal(size=(n, 3)) ** 3, columns=["a", "b", "c"])
        data = data.assign(y=data.a + rng.standard_t(2, n), w=rng.uniform(0.5, 2, n))
        model = nl.rlm("y ~ a + b + offset(c)", data, weights="w")
        roots = np.sqrt(data.w.to_numpy())
        scaled, x = model.residuals.to_numpy() * roots, data[["a", "b"]].assign(one=1).to_numpy()
        threshold = 1.345 * np.median(np.abs(scaled)) / 0.6745
        score = (roots * scaled.clip(-threshold, threshold)) @ x
        # Reweighting, where it is used, stops at steps of 1e-6 standard errors.
        assert (np.abs(score) < 1e-5 * threshold * np.linalg.norm(x, axis=0)).all()


def test_negative_binomial_equals_mass():
    model, theirs = nl.glm("over ~ x1 + ns(x2, 4)", DATA, family="nb"), R["negative_binomial"]
    assert_close(
        [*model.coef, model.theta, model.aic],
        [*theirs["coef"], theirs["theta"], theirs["aic"]],
        1e-5,
    )
    assert_close(model.tidy()["std_error"], theirs["se"], 1e-5)


def test_multinomial_equals_nnet():
    model, theirs = nl.glm("kind ~ x0 + x1", DATA, family="multinomial"), R["multinomial"]
    assert_close(model.coef, theirs["coef"], 1e-5)  # R's is a quasi-Newton fit
    assert_close(model.tidy()["std_error"], theirs["se"], 1e-5)
    assert_close(model.deviance, theirs["deviance"], 1e-9)
    chances = model.predict(NEW)
    assert list(chances.columns) == ["p", "q", "r"]
    assert_close(chances.sum(axis=1), np.ones(5), 1e-12)
    assert list(model.predict(NEW, type="class")) == list(chances.idxmax(axis=1))


def test_every_form_of_a_binomial_response_gives_one_fit():
    data = DATA.assign(flag=DATA.hit == 1, word=np.where(DATA.hit, "yes", "no"))
    expected = nl.glm("hit ~ x1", data, family="binomial").coef
    for response in ("flag", "word", "I(hit > 0)", "cbind(hit, 1 - hit)"):
        assert_close(nl.glm(f"{response} ~ x1", data, family="binomial").coef, expected, 1e-9)
    assert set(nl.glm("word ~ x1", data, family="binomial").predict(type="class")) == {"no", "yes"}


def test_a_family_may_be_a_name_r_call_or_statsmodels_object():
    expected = nl.glm("size ~ x1", DATA, family="gamma", link="log").coef
    for family in ("Gamma(link='log')", "Gamma(log)", sm.Gamma(sm.links.Log())):
        assert_close(nl.glm("size ~ x1", DATA, family=family).coef, expected, 1e-12)


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("y ~ x0", "binomial", "response y has"),
        ("bent ~ x0", "poisson", "response bent has"),
        ("count ~ x0", "gamma", "above 0.*count"),
        ("kind ~ x0", "binomial", "3 classes"),
        ("kind ~ x0", "gaussian", "multinomial"),
        ("y ~ x0", "multinomial", "needs classes"),
        ("cbind(hits, trials) ~ x0", "gaussian", "2 columns"),
        ("y ~ x0", "poison", "Did you mean 'poisson'"),
        ("count ~ x0", "poisson(link=logit)", "link of the poisson"),
    ],
)
def test_a_response_outside_the_family_is_refused(formula, family, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.glm(formula, DATA, family=family)


def test_islr_polynomials():
    wage = nl.datasets.load("wage")
    fits = [nl.lm("wage ~ poly(age, d)", wage, env={"d": d}) for d in range(1, 6)]
    assert fits[3].coef.round(4).tolist() == [111.7036, 447.0679, -478.3158, 125.5217, -77.9112]
    assert_close(nl.anova(*fits).table["statistic"][1:], [143.59, 9.889, 3.810, 0.805], 2e-4)


def test_raw_powers_of_a_year_fit_as_orthogonal_ones_do():
    wage = nl.datasets.load("wage")
    raw, orthogonal = (nl.lm(f"wage ~ poly(year, 3, raw={r}) + education", wage) for r in "TF")
    assert raw.edf == orthogonal.edf
    # The cubes are 1e10 and their contribution is 1, so ten digits go in the data themselves.
    assert_close(raw.predict(wage, se=True), orthogonal.predict(wage, se=True), 1e-5)


def test_constant_and_collinear_columns_are_named():
    data = DATA.assign(flat=0.1, nearly=0.1 + DATA.x3 - DATA.x3, total=DATA.x0 + DATA.x1)
    model = nl.lm("y ~ flat + nearly + x0 + x1 + total", data)
    assert list(model.coef.index[model.coef.isna()]) == ["flat", "nearly", "total"]
    assert "flat, nearly, total" in " ".join(str(model.summary()).split())
    assert_close(model.fitted, nl.lm("y ~ x0 + x1", data).fitted, 1e-9)


def test_more_columns_than_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 20))).add_prefix("v")
    model = nl.lm("v0 ~ .", frame)
    assert model.edf == 8
    assert_close(model.fitted, frame.v0, 1e-9)
    assert "not meaningful" in str(model.summary())


@pytest.mark.parametrize("fitter", [nl.glm, nl.gam])
def test_separation_ends_with_one_warning_that_names_the_level(fitter):
    wage = nl.datasets.load("wage")
    age = "s(age, df=5)" if fitter is nl.gam else "age"
    with pytest.warns(nl.NlregWarning, match="education = '1. < HS Grad'") as caught:
        model = fitter(f"I(wage > 250) ~ year + {age} + education", wage, family="binomial")
    assert len(caught) == 1
    others = wage[wage.education != "1. < HS Grad"]
    assert_close(
        model.predict(others), model.update(data=others).fitted, 1e-2 if fitter is nl.gam else 1e-5
    )
    assert np.isfinite(model.predict(wage, se=True).to_numpy()).all()


def test_complete_separation_by_a_number_is_reported():
    with pytest.warns(nl.NlregWarning, match="Separation.* by x0"):
        model = nl.glm("I(x0 > 0.5) ~ x0", DATA, family="binomial")
    assert (model.predict(type="class") == (DATA.x0 > 0.5)).all()


def test_anova_of_terms_does_not_depend_on_their_order():
    tables = [
        nl.anova(nl.lm(f"y ~ {terms}", DATA)).table for terms in ("g * x1 + x2", "x2 + x1 * g")
    ]
    assert_close(sorted(tables[0]["statistic"]), sorted(tables[1]["statistic"]), 1e-9)
    full, main, less = (nl.lm(f"y ~ x2 + {t}", DATA) for t in ("g * x1", "g + x1", "x1"))
    assert_close(
        tables[0]["statistic"][0], (less.deviance - main.deviance) / 2 / full.sigma**2, 1e-9
    )


def test_anova_refuses_fits_that_cannot_be_compared():
    model = nl.lm("y ~ x0", DATA)
    with pytest.raises(nl.NlregError, match="same rows"):
        nl.anova(model, model.update(subset="x0 > 0.5"))
    with pytest.raises(nl.NlregError, match="different responses"):
        nl.anova(model, model.update("size ~ ."))


def test_scoring_does_not_swing_for_ever_on_heavy_tails():
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=300)
    y = rng.gamma(5, size=300) * np.where(
        x > np.sort(x)[-3], [[1e-3, 60][i % 2] for i in range(300)], 1
    )
    model = nl.glm("y ~ x + I(x^2)", {"x": x, "y": y}, family="Gamma(link=log)")
    assert model.converged
    scores = (y / model.fitted - 1).to_numpy() @ np.vander(x / x.max(), 3)
    np.testing.assert_allclose(scores, 0, atol=1e-4)  # the likelihood equations


@pytest.mark.parametrize(("family", "mean"), [("gaussian", np.positive), ("poisson", np.exp)])
def test_a_model_whose_every_column_is_aliased_is_its_offset(family, mean):
    model = nl.glm("over ~ 0 + offset(x0) + I(0 * x1)", DATA, family=family)
    assert model.edf == 0 and model.coef.isna().all()
    assert_close(model.fitted, mean(DATA["x0"]), 1e-12)


def test_a_wide_fit_equals_least_squares():
    x = np.random.default_rng(0).normal(size=(1100, 251))
    data = pd.DataFrame(x).add_prefix("x")
    for rows in (400, 1100):  # its cross-products are summed in two pieces, or in four
        exact = np.linalg.lstsq(x[:rows, 1:], x[:rows, 0])[0]
        assert_close(nl.lm("x0 ~ . - 1", data.head(rows)).coef, exact, 1e-9)


@pytest.mark.parametrize("family", ["gaussian", "Gamma"])
def test_a_saturated_fit_has_an_unbounded_likelihood(family):
    data = {"x": [0.3, 1.1, 2.9, 3.7], "y": [1.3, 0.7, 2.9, 1.9]}
    model = nl.glm("y ~ poly(x, 3)", data, family=family)
    assert model.loglik == np.inf and "AIC" not in str(model.summary())


@pytest.mark.parametrize("fitter", [nl.lm, nl.rlm])
def test_rounding_error_is_not_tested_for_significance(fitter):
    data = DATA.assign(exact=2 * DATA["x0"] + 1)
    model = fitter("exact ~ x0 + x1", data)
    assert model.tidy()["p_value"].isna().all() and "no tests" in str(model.summary())
    noisy = fitter("I(exact + 1e-9 * x2) ~ x0 + x1", data)
    assert noisy.tidy()["p_value"].notna().all()


def test_an_exact_fit_has_no_tests_of_terms_or_smooths():
    data = DATA.assign(exact=2 * DATA["x0"] + 1)
    small, large = nl.lm("exact ~ x0", data), nl.lm("exact ~ x0 + x1", data)
    assert nl.anova(large).table["p_value"].isna().all()
    assert nl.anova(small, large).table["p_value"].isna().all()
    assert nl.gam("exact ~ x0 + s(x1, df=4)", data).smooths["p_value"].isna().all()
