"""The cox.ph family: its derivatives, what it recovers, and what users can ask of it."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import nlreg as nl
from nlreg.families.cox import Cox
from nlreg.numerics.rows import CHUNK
from tests.families.survival_data import log_hazard, simulate, true_survival

FORMULA = "Surv(time, status) ~ s(x) + z + strata(g)"
DATA = simulate(500, seed=2, strata=True)


def gam(formula=FORMULA, data=DATA, **arguments):
    return nl.gam(formula, data, family="cox.ph", **arguments)


def glm(right, data=DATA, **arguments):
    return nl.glm(f"Surv(time, status) ~ {right}", data, family="cox.ph", **arguments)


@cache
def large():
    data = simulate(3000, seed=1, strata=True)
    return data, gam(data=data)


def test_the_derivatives_are_those_of_the_partial_likelihood_as_defined():
    data, random = simulate(60, seed=0, step=0.2), np.random.default_rng(0)
    time, y, stratum = (np.asarray(c, float) for c in (data.time, data.status, data.g.cat.codes))
    x, weights = data[["x", "z", "u"]].to_numpy(), random.uniform(0.5, 2, 60)
    likelihood = Cox().read(np.column_stack([time, y, stratum]), weights, "y").likelihood
    at_risk = (time >= time[:, None]) & (stratum == stratum[:, None])

    def loglik(beta):
        return weights * y @ (x @ beta - np.log(at_risk @ (weights * np.exp(x @ beta))))

    def score(beta):
        return likelihood.derivatives(y, x @ beta, weights)[0] @ x

    def hessian(beta):
        information = likelihood.derivatives(y, x @ beta, weights)[1]
        return x.T * information @ x - likelihood.coupling(x @ beta, weights, [x])

    def slopes(function):
        return np.array([function(beta + h) - function(beta - h) for h in 1e-5 * np.eye(3)]) / 2e-5

    beta = np.array([1.0, -0.5, 0.3])
    assert likelihood.deviance(y, x @ beta, weights) == pytest.approx(-2 * loglik(beta), rel=1e-12)
    # Central differences at this step keep six or seven digits.
    assert_allclose(score(beta), slopes(loglik), rtol=1e-6)
    assert_allclose(hessian(beta), -slopes(score), rtol=1e-6)
    assert_allclose(likelihood.row_scores(y, x @ beta, weights, x).sum(axis=0), score(beta))
    root = np.linalg.cholesky(np.linalg.inv(hessian(beta)))
    assert_allclose(
        likelihood.determinant_slopes(x @ beta, weights, x @ root) @ x,
        slopes(lambda at: np.linalg.slogdet(hessian(at))[1]),
        rtol=1e-6,
    )


def test_the_true_hazard_and_survival_are_recovered():
    data, fit = large()
    assert fit.converged and list(fit.coef.index[:2]) == ["z", "s(x).1"]
    assert abs(fit.coef["z"] - 0.7) < 3 * fit.tidy()["std_error"][0]
    assert np.std(fit.predict(type="link") - log_hazard(data)) < 0.1  # its errors are about 0.06
    found = fit.predict(type="survival", times=[0.3, 1], se=True)
    errors = (found["fit"] - true_survival(data, [0.3, 1])) / found["se"]
    assert np.sqrt(np.mean(errors**2)) < 2  # in standard errors


def test_the_fit_does_not_depend_on_the_order_of_the_rows_or_on_units():
    fit = gam()
    for factor in (1e-6, 1e7):
        changed = DATA.assign(time=DATA.time * factor, x=1e4 * DATA.x + 7, z=DATA.z + 1e6)
        other = gam(data=changed.sample(frac=1, random_state=0))
        # Smoothness is chosen to about three digits, which moves a fit in its fourth.
        assert_allclose(other.fitted.sort_index(), fit.fitted, atol=1e-3)
        assert other.loglik == pytest.approx(fit.loglik, abs=0.01)
        assert other.concordance == pytest.approx(fit.concordance, abs=1e-3)


def test_every_spelling_gives_the_same_fit():
    expected = glm("x + strata(g)").coef
    for formula, weights in [
        ("Surv(time, status + 1) ~ x + strata(g)", None),
        ("survival::Surv(time, event = status == 1) ~ x + strata(g) - 1", None),
        ("time ~ x + strata(g)", "status"),
        ("cbind(time, g) ~ x", DATA.status.to_numpy()),
    ]:
        fit = nl.glm(formula, DATA, family="cox.ph()", weights=weights)
        assert fit.nobs == len(DATA)
        assert_allclose(fit.coef, expected, rtol=1e-9)
        assert fit.update(". ~ . + z").events == DATA.status.sum()


def test_new_rows_that_are_all_censored_keep_the_coding_of_training():
    fit = glm("x", DATA.assign(status=DATA.status + 1))
    assert not fit.fit.design.response(DATA.assign(status=1))[:, 1].any()


def test_a_case_weight_counts_as_copies_of_its_row():
    copies = np.arange(len(DATA)) % 3
    weighted, repeated = (
        glm("x + z", weights=copies),
        glm("x + z", DATA.loc[DATA.index.repeat(copies)]),
    )
    assert_allclose(weighted.vcov, repeated.vcov, rtol=1e-6)  # the solver's tolerance
    new = {"x": [0.2], "z": [0.5]}
    assert_allclose(*(f.predict(new, times=1, se=True) for f in (weighted, repeated)), rtol=1e-6)


def test_rows_in_several_chunks_share_their_risk_sets():
    copies = CHUNK // len(DATA) + 2
    formula = "Surv(time, status) ~ s(x, k=5, fx=TRUE, bs='ps') + offset(z) + strata(g)"
    many = gam(formula, pd.concat([DATA] * copies))
    # Under Breslow's rule, copies of every row leave the estimates as they are.
    assert_allclose(many.fitted[: len(DATA)], gam(formula).fitted, atol=1e-6)


def test_columns_that_the_risk_sets_cannot_see_are_not_estimable():
    fit = glm("g + x + I(0 * x + 3) + strata(g)")
    assert fit.coef.isna().tolist() == [True, True, False, True]
    assert fit.coef["x"] == pytest.approx(glm("x + strata(g)").coef["x"], rel=1e-6)


def test_a_level_without_events_is_named():
    data = DATA.assign(k=np.where((DATA.status == 0) & (DATA.u > 0.5), "b", "a"))
    with pytest.warns(nl.NlregWarning, match="k = 'b'"):
        glm("x + k", data)


def test_without_predictors_the_curve_is_nelson_and_aalens():
    times = np.sort(DATA.time[(DATA.status == 1) & (DATA.time <= 1)].to_numpy())
    hazard = np.sum(1 / (DATA.time.to_numpy() >= times[:, None]).sum(axis=1))
    assert_allclose(glm("1").survival_curves(times=[0, 1])["fit"], [1, np.exp(-hazard)])


def test_a_stratum_without_events_has_a_flat_curve():
    fit = glm("x + strata(g)", DATA.assign(status=DATA.status * (DATA.g != "a")))
    assert fit.survival_curves().groupby("curve")["fit"].min()["g = a"] == pytest.approx(1)


def test_the_scale_of_sampling_weights_does_not_move_the_check():
    tables = [glm("z", weights=(1 + DATA.u) * k, vcov="HC0").checks().table for k in (1, 1e4)]
    assert_allclose(*(table["p_value"] for table in tables), rtol=1e-6)


def test_the_deviation_of_a_frailty_with_many_levels_is_recovered():
    data = simulate(1200, seed=4).assign(id=np.arange(1200) % 200)
    frailty = np.random.default_rng(0).normal(0, 0.6, 200)[data.id]
    data["time"] *= np.exp(-frailty / data["shape"])
    found = gam("Surv(time, status) ~ s(x) + z + s(id, bs='re')", data).variance_components
    assert found["lower"][0] < 0.6 < found["upper"][0] < 0.9


def test_residuals_are_normal_and_checks_pass_when_the_model_is_right():
    fit = large()[1]
    assert stats.kstest(fit.resid("quantile"), "norm").pvalue > 0.001
    assert fit.checks().table["passed"].all()
    tied = gam("Surv(time, status) ~ s(x) + z", simulate(3000, seed=1, step=0.05))
    assert stats.kstest(tied.resid("quantile"), "norm").pvalue > 0.001


def test_hazards_that_cross_fail_the_check():
    assert "not proportional: the effect of g" in str(glm("x + g", large()[0]).summary())


def test_tests_and_aic_find_the_curve_and_not_the_null_smooth():
    fit = large()[1]
    line, larger = fit.update(". ~ . - s(x) + x"), fit.update(". ~ . + s(u)")
    assert nl.anova(line, fit).table["p_value"].iloc[1] < 1e-6 and fit.aic < line.aic - 10
    assert nl.anova(fit, larger).table["p_value"].iloc[1] > 0.001
    with pytest.raises(nl.NlregError, match="different times or strata"):
        nl.anova(glm("x"), glm("x + z + strata(g)"))


def test_copies_of_rows_in_one_cluster_add_no_information():
    data = DATA.assign(id=DATA.index)
    formula = "Surv(time, status) ~ z + s(x, k=5, fx=TRUE, bs='ps')"
    once, twice = (gam(formula, pd.concat([data] * n), cluster="id") for n in (1, 2))
    assert_allclose(twice.tidy()["std_error"][0], once.tidy()["std_error"][0], rtol=1e-5)
    assert twice.smooths["statistic"][0] == pytest.approx(once.smooths["statistic"][0], rel=0.01)


def test_hazard_ratios_agree_between_tidy_and_comparisons():
    fit = glm("x + g")
    answer = fit.avg_comparisons("g", scale="link", exponentiate=True)
    assert "Hazard ratio" in str(answer)
    ratios = answer.table
    columns = ["estimate", "lower", "upper"]
    assert_allclose(ratios[columns], fit.tidy(conf_int=True, exponentiate=True)[columns][1:])


def test_mean_survival_is_that_of_the_rows_with_the_error_of_the_baseline():
    fit, row = gam(), DATA.head(1)
    one = fit.avg_predictions(at={"time": [0.3, 1]}, data=row).table
    own = fit.predict(row, times=[0.3, 1], se=True)
    assert_allclose(
        one[["estimate", "std_error", "lower", "upper"]].T.to_numpy().ravel(), own.iloc[0]
    )
    change = fit.avg_comparisons({"z": (0, 1)}, at={"time": 1}).table
    before, after = (fit.predict(DATA.assign(z=z), times=1).mean() for z in (0, 1))
    assert change["estimate"][0] == pytest.approx(after - before)
    linear, question = glm("z + strata(g)"), {"variables": "g", "at": {"time": 0.3}}
    errors = [
        linear.avg_comparisons(**question, bootstrap=b).table["std_error"] for b in (None, 100)
    ]
    assert_allclose(*errors, rtol=0.25)  # 100 samples give a standard error to about 7%


def test_draws_and_quantiles_follow_the_survival_curve():
    fit, new = large()[1], DATA.head(3)
    surviving = fit.predict(new, times=0.5, se=True)
    # The share of 4,000 draws has a standard error of under 0.008.
    assert_allclose((fit.simulate(new, n=4000) > 0.5).mean(axis=1), surviving["fit"], atol=0.03)
    means = fit.simulate(new.assign(time=0.5), n=4000, what="mean")
    assert_allclose(means.std(axis=1), surviving["se"], rtol=0.1)
    median = fit.predict(new, type="quantile", q=0.5)
    assert (fit.predict(new.assign(time=median)) <= 0.5).all()
    assert (fit.predict(new.assign(time=median * (1 - 1e-9))) > 0.5).all()


def test_incomplete_rows_give_nan_and_late_times_a_warning():
    new = DATA.head(3).assign(x=[np.nan, 0.5, 0.5], g=["a", None, "b"])
    with pytest.warns(nl.NlregWarning, match="No row was followed beyond"):
        assert gam().predict(new, times=1e3).isna().tolist() == [True, True, False]


@pytest.mark.parametrize("rows", [True, False])
def test_a_saved_model_predicts_and_reports_as_before(rows, tmp_path):
    fit = gam("cbind(time, g) ~ s(x) + z", weights="status", cluster=np.arange(500) // 5)
    fit.save(tmp_path / "fit.nlreg", data=rows)
    loaded = nl.load(tmp_path / "fit.nlreg")
    assert str(loaded.summary()) == str(fit.summary())
    assert loaded.predict(DATA, se=True).equals(fit.predict(DATA, se=True))
    assert loaded.update(data=DATA, cluster=None).nobs == len(DATA)
    assert set(loaded.fit.baseline.times) == set(DATA.time[DATA.status == 1])


def test_tuning_and_comparing_prefer_the_curve_to_a_line():
    grid = {"formula": ["time ~ x", "time ~ s(x)"]}
    tuned = nl.tune(nl.gam, "time ~ x", DATA, grid, folds=3, family="cox.ph", weights="status")
    assert "s(x)" in tuned.best.formula
    fits = {"line": glm("x + z + strata(g)"), "curve": gam()}
    table = nl.compare(fits, folds=3, test=large()[0]).table.set_index("model")
    assert table["test_partial_log_score"].idxmin() == "curve"
    with pytest.raises(nl.NlregError, match="different responses"):
        nl.compare({"pooled": glm("x"), "stratified": gam()}, folds=3)


def test_the_report_has_survival_curves_and_residual_plots(tmp_path):
    gam("Surv(time, status) ~ s(x)").report(tmp_path / "fit.html")
    text = (tmp_path / "fit.html").read_text(encoding="utf-8")
    assert "Breslow" in text and "survival curves" in text and text.count("<img") == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gam("Surv(u, time, status) ~ x"), "no delayed entry"),
        (lambda: gam("Surv(time, status, type='left') ~ x"), "only type='right'"),
        (lambda: gam("Surv(time, g) ~ x"), "Say which is the event"),
        (lambda: gam("Surv(time, 3 * status) ~ x"), "must be 0 for censored"),
        (lambda: gam("Surv(time - 1, status) ~ x"), "times of 0 or more"),
        (lambda: gam("Surv(time, 0 * status) ~ x"), "Every row .* is censored"),
        (lambda: gam("Surv(time, status) ~ lo(x)"), r"Use s\(\)"),
        (lambda: gam(weights="status"), "weights are case weights"),
        (lambda: gam(vcov="HC3"), "Use 'HC1'"),
        (lambda: nl.glm(FORMULA.replace("s(x)", "x"), DATA, family="binomial"), "family='cox.ph'"),
        (lambda: nl.lm("time ~ x + strata(g)", DATA), "family='cox.ph'"),
        (lambda: gam("time ~ x", weights="status").update("time ~ z"), "has no status"),
        (lambda: glm("x").predict({"x": [0.5]}), "Give times="),
        (lambda: glm("x").predict(interval="prediction"), "no prediction interval"),
        (lambda: glm("x").avg_slopes("time"), "step function"),
    ],
)
def test_what_is_not_offered_is_refused_with_the_cure(call, message):
    with pytest.raises(nl.NlregError, match=message):
        call()
