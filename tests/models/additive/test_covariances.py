"""vcov= and cluster=, variance components and exclude=, against sandwich and mgcv."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import nlreg as nl
from benchmarks.studies import inference_coverage as study

R = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/covariances.json.gz").read_bytes())
)
DATA = pd.DataFrame(R["data"])
NEW = DATA.head(40)
FITS = {
    "lm": (nl.lm, "y ~ log(x) * g + poly(z, 2)", {}),
    "weighted": (nl.lm, "y ~ x * z + offset(z / 2)", {"weights": "w"}),
    "poisson": (nl.glm, "count ~ ns(x, 3) + g + offset(log(w))", {"family": "poisson"}),
    "binomial": (nl.glm, "yes ~ x * g + z", {"family": "binomial"}),
    "probit": (nl.glm, "yes ~ x + z", {"family": "binomial(probit)"}),
    "gamma": (nl.glm, "amount ~ x + g", {"family": "Gamma(log)", "weights": "w"}),
}
KINDS = ["HC0", "HC1", "HC2", "HC3"]


def fit(name, data=DATA, **more):
    fitter, formula, arguments = FITS[name]
    return fitter(formula, data, **arguments, **more)


def share(trial, runs, *arguments):
    return np.mean([trial(np.random.default_rng(seed), *arguments) for seed in range(runs)])


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("kind", KINDS)
def test_sandwich_errors_are_those_of_vcovhc(name, kind):
    expected = R["sandwiches"][name]["rows"][kind]
    np.testing.assert_allclose(fit(name, vcov=kind).tidy()["std_error"], expected, rtol=1e-5)


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("kind", [None, *KINDS])
def test_clustered_errors_are_those_of_vcovcl(name, kind):
    expected = R["sandwiches"][name]["clusters"][kind or "default"]
    # With unequal working weights, HC2 and HC3 here use the symmetric hat matrix; R's is not.
    rtol = 0.03 if kind in ("HC2", "HC3") and name != "lm" else 1e-5
    errors = fit(name, vcov=kind, cluster="school").tidy()["std_error"]
    np.testing.assert_allclose(errors, expected, rtol=rtol)


def test_a_robust_fit_has_the_sandwich_of_its_own_loss():
    errors = nl.rlm("y ~ x + g", DATA, vcov="HC0").tidy()["std_error"]
    np.testing.assert_allclose(errors, R["robust"], rtol=1e-4)


def test_every_test_and_interval_uses_the_covariance():
    robust = fit("lm", vcov="HC3")
    assert robust.glance()["statistic"][0] == pytest.approx(R["tests"]["all"])
    terms = nl.anova(robust).table.set_index("term")
    assert terms.loc["poly(z, 2)", "statistic"] == pytest.approx(R["tests"]["poly"])
    nested = nl.anova(robust.update(". ~ . - poly(z, 2)"), robust).table
    assert nested["statistic"][1] == pytest.approx(R["tests"]["poly"])
    x = robust.predict(NEW, type="lpmatrix")
    variances = np.einsum("ij,jk,ik->i", x, robust.vcov, x)
    np.testing.assert_allclose(robust.predict(NEW, se=True)["se"] ** 2, variances)
    np.testing.assert_allclose(
        np.diag(robust.vcov), np.square(R["sandwiches"]["lm"]["rows"]["HC3"])
    )


def test_nested_models_need_not_be_spelt_alike():
    line, cubic = (nl.lm(f"y ~ {f}", DATA, cluster="school") for f in ("x", "poly(x, 3)"))
    powers = nl.lm("y ~ x + I(x^2) + I(x^3)", DATA, cluster="school")
    beta, covariance = powers.coef[2:], powers.vcov.iloc[2:, 2:]
    ratio = beta @ np.linalg.solve(covariance, beta) / 2
    test = nl.anova(line, cubic).table.iloc[1]
    assert (test["statistic"], test["p_value"]) == pytest.approx((ratio, stats.f.sf(ratio, 2, 39)))
    with pytest.raises(nl.NlregError, match="not nested"):
        nl.anova(line.update("y ~ log(x)"), cubic)
    with pytest.raises(nl.NlregError, match="differ in vcov= or cluster="):
        nl.anova(line.update(cluster=None), cubic)


def test_the_overall_test_does_not_depend_on_how_the_constant_is_spelt():
    one, other = (nl.lm(f, DATA, vcov="HC1", weights="w") for f in ("y ~ g + x", "y ~ 0 + g + x"))
    assert other.glance()["statistic"][0] == pytest.approx(one.glance()["statistic"][0])


@pytest.mark.parametrize("case", R["unconditional"], ids=lambda case: case["formula"])
@pytest.mark.parametrize(("vcov", "key"), [("unconditional", "se"), ("HC1", "sandwich")])
def test_a_gams_errors_are_those_of_mgcv(case, vcov, key):
    model = nl.gam(case["formula"], DATA, family=case["family"], vcov=vcov)
    np.testing.assert_allclose(model.predict(NEW, type="link", se=True)["se"], case[key], rtol=0.03)


@pytest.mark.parametrize("case", R["components"], ids=lambda case: case["formula"])
def test_variance_components_and_the_populations_curve_are_those_of_mgcv(case):
    model = nl.gam(case["formula"], DATA, family=case["family"])
    table = model.variance_components[["sd", "lower", "upper"]]
    np.testing.assert_allclose(table, case["table"], rtol=0.002)
    assert "Variance components" in str(model.summary())
    new = NEW.drop(columns=["school", "pupil"])
    found = model.predict(new, type="link", se=True, exclude="random")
    assert (np.abs(found["fit"] - case["link"]) < 0.01 * found["se"]).all()
    np.testing.assert_allclose(found["se"], case["se"], rtol=0.005)


def test_a_large_random_effect_has_the_same_sandwich_as_a_small_one(monkeypatch):
    formula = "y ~ s(x) + s(pupil, bs='re')"
    eliminated = nl.gam(formula, DATA, vcov="HC3").predict(NEW, se=True, exclude="random")
    monkeypatch.setattr("nlreg.models.additive.fitting._MANY_LEVELS", 1000)
    dense = nl.gam(formula, DATA, vcov="HC3").predict(NEW, se=True, exclude="random")
    np.testing.assert_allclose(eliminated, dense, rtol=0.02)


def test_clusters_may_be_of_any_type_and_in_any_order():
    expected = fit("poisson", cluster="school").tidy()
    shuffled = DATA.sample(frac=1, random_state=0)
    codes = shuffled["school"].str[1:].astype(int)
    for cluster in (
        codes.to_numpy(),
        codes.sort_index(),
        codes.astype("category"),
        list(codes / 7),
    ):
        pd.testing.assert_frame_equal(fit("poisson", shuffled, cluster=cluster).tidy(), expected)


def test_the_clusters_are_those_of_the_rows_used(tmp_path):
    gaps = DATA.assign(x=DATA.x.mask(DATA.school == "s01"))
    model = fit("lm", gaps, cluster="school", subset="school != 's02'")
    assert "38 clusters" in str(model.summary())
    model.save(tmp_path / "fit.nlreg")
    loaded = nl.load(tmp_path / "fit.nlreg")
    pd.testing.assert_frame_equal(loaded.update("y ~ x").tidy(), model.update("y ~ x").tidy())
    assert "39 clusters" in str(loaded.update(data=DATA).summary())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vcov": "HC9"}, "vcov"),
        ({"cluster": "scool"}, "scool"),
        ({"cluster": [1, 2]}, "each of the 400 rows"),
        ({"cluster": np.ones(400)}, "one cluster"),
        ({"cluster": np.r_[np.nan, np.arange(399)]}, "missing in 1"),
        ({"vcov": "unconditional", "cluster": "school"}, "independent rows"),
        ({"vcov": "unconditional", "method": "GCV"}, "REML"),
    ],
)
def test_a_covariance_that_cannot_be_had_is_refused(arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.gam("y ~ s(x)", DATA, **arguments)


def test_a_term_with_more_df_than_clusters_has_no_test():
    assert np.isnan(nl.anova(nl.lm("y ~ poly(x, 5)", DATA, cluster="g")).table["p_value"][0])


def test_intervals_cover_with_forty_clusters():
    # The standard error of a share of 300 runs is 1.3%.
    assert 0.92 < share(study.covers_with_clusters, 300, "gaussian") < 0.98


def test_hc3_keeps_the_test_of_nonlinearity_honest_when_the_noise_grows():
    assert share(study.finds_a_curve, 100, None) > 0.7
    assert share(study.finds_a_curve, 200, "HC3") < 0.1


@pytest.mark.parametrize("kind", ["HC0", "HC3"])
def test_what_rests_on_one_row_or_cluster_keeps_the_models_variance(kind):
    """Its residuals are zero by construction, so the plain sandwich would find it very precise."""
    data = DATA.assign(only=DATA.index == 0)
    plain, robust = (nl.lm("y ~ x + only", data, vcov=each).tidy() for each in (None, kind))
    assert robust["std_error"][2] == pytest.approx(plain["std_error"][2], rel=0.01)
    plain, robust = (nl.lm("y ~ school", DATA, **more) for more in ({}, {"cluster": "school"}))
    np.testing.assert_allclose(robust.update(vcov=kind).vcov, plain.vcov, rtol=1e-6)


def test_an_intercept_for_each_cluster_leaves_a_slopes_clustered_error_alone():
    centred = DATA[["x", "y"]] - DATA.groupby("school")[["x", "y"]].transform("mean")
    within = nl.lm("y ~ 0 + x", centred, cluster=DATA.school, vcov="HC0")
    full = nl.lm("y ~ x + school", DATA, cluster="school", vcov="HC0")
    assert full.vcov.loc["x", "x"] == pytest.approx(within.vcov.loc["x", "x"])


def test_tables_say_which_covariance_they_use_and_loess_drops_its_tests():
    assert "HC1, 40 clusters" in nl.table([fit("lm"), fit("lm", cluster="school")]).to_markdown()
    local = nl.loess("y ~ x", DATA, cluster="school")
    assert list(local.tidy().columns) == ["term", "estimate"] and "p (no" not in str(
        local.summary()
    )
