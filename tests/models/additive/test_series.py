"""AR(1) errors, against bam, gamm, nlme and the definition."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

import nlreg as nl
from nlreg.numerics.rows import CHUNK
from tests.models.additive.series_reference import DATA, SOME, R, assert_same_curve

KEPT = DATA.iloc[R["kept"]]
POLYNOMIAL = "serial ~ x1 + poly(x2, 5)"


def noise(n, rho, seed=0):
    shocks = np.random.default_rng(seed).normal(0, np.sqrt(1 - rho**2), n + 50)
    return lfilter([1], [1, -rho], shocks)[50:]


def error_covariance(data, rho):
    gaps = np.abs(data["t"].to_numpy() - data[["t"]].to_numpy())
    same = data["fac"].to_numpy()[:, None] == data["fac"].to_numpy()
    return same * rho**gaps / np.sqrt(np.outer(data["w"], data["w"]))


@pytest.mark.parametrize("case", R["given"], ids=lambda case: case["family"])
def test_a_given_rho_gives_bams_fit(case):
    fit = nl.gam(case["formula"], DATA, family=case["family"], rho=0.5, AR_start="start")
    assert_same_curve(fit, case)
    assert fit.converged
    assert fit.dispersion == pytest.approx(case["scale"], rel=1e-3)  # bam rounds the predictors


def test_weights_divide_the_variance_as_in_bam():
    fit = nl.gam(R["given"][0]["formula"], DATA, weights="w", rho=0.6)
    assert_same_curve(fit, R["weighted"], gap=0.01)


def test_an_estimated_rho_gives_gamms_fit():
    fit = nl.gam("trend ~ s(t, k=20)", DATA, rho="REML", time="t", vcov="conditional")
    assert_same_curve(fit, R["trend"], gap=0.05)
    assert fit.rho == pytest.approx(R["trend"]["rho"], abs=1e-3)  # the search's tolerance
    wider = fit.update(vcov=None)
    assert (wider.predict(SOME, se=True)["se"] > fit.predict(SOME, se=True)["se"]).all()


def test_random_intercepts_beside_correlation_within_groups_are_gamms():
    formula = "mixed ~ s(x0, bs='cr') + s(x1, bs='cr') + s(x2, bs='cr') + (1 | fac)"
    fit = nl.gam(formula, DATA, rho="REML", series="fac")
    assert_same_curve(fit, R["within"], gap=0.01, exclude="random")
    assert fit.rho == pytest.approx(R["within"]["rho"], abs=1e-3)
    np.testing.assert_allclose(fit.variance_components["sd"], R["within"]["sd"], rtol=2e-3)


@pytest.mark.parametrize(
    "name, data, arguments",
    [
        ("gaps", KEPT, {"rho": "REML", "series": "fac"}),
        ("gaps_ml", KEPT, {"rho": "ML", "series": "fac"}),
        ("irregular", KEPT.assign(t=R["irregular_t"]), {"rho": "REML", "time_step": 1}),
    ],
)
def test_missing_and_uneven_times_give_nlmes_fit(name, data, arguments):
    case, fit = R[name], nl.gam(POLYNOMIAL, data, weights="w", time="t", **arguments)
    assert fit.rho == pytest.approx(case["rho"][1], abs=1e-3)
    # nlme's interval is Wald's, and this is the profile's.
    np.testing.assert_allclose(fit.rho_interval, case["rho"][::2], atol=0.015)
    np.testing.assert_allclose(fit.coef, case["coef"], atol=2e-3)
    np.testing.assert_allclose(fit.tidy()["std_error"], case["se"], rtol=0.01)
    statistic = nl.anova(fit.update(". ~ x1"), fit).table["statistic"][1]
    assert statistic == pytest.approx(case["f_value"], rel=0.01)
    if name == "gaps_ml":
        assert (fit.loglik, fit.aic) == pytest.approx((case["loglik"], case["aic"]), abs=1e-3)
    else:
        np.testing.assert_allclose(fit.resid("normalized"), case["normalized"], atol=3e-3)


@pytest.mark.parametrize("rho", [0.7, -0.4])
def test_likelihood_leverage_and_forecasts_follow_their_definitions(rho):
    old, new = (KEPT[side].sample(frac=1, random_state=0) for side in (KEPT.t < 370, KEPT.t >= 370))
    fit = nl.gam("serial ~ x1", old, weights="w", rho=rho, time="t", series="fac")
    whole = error_covariance(pd.concat([old, new.assign(w=1)]), rho)  # as for any prediction
    n, x, z = len(old), *(fit.predict(d, type="lpmatrix").to_numpy() for d in (old, new))
    precision, residuals = np.linalg.inv(whole[:n, :n]), fit.residuals.to_numpy()
    squares, v = residuals @ precision @ residuals, np.linalg.inv(x.T @ precision @ x)
    np.testing.assert_allclose(fit.coef, v @ x.T @ precision @ old["serial"])
    assert fit.loglik == pytest.approx(
        multivariate_normal(cov=whole[:n, :n] * squares / n).logpdf(residuals)
    )
    order = np.argsort(old["t"].to_numpy())
    whitened = np.linalg.solve(np.linalg.cholesky(whole[np.ix_(order, order)]), x[order])
    np.testing.assert_allclose(fit.leverage.iloc[order], np.vecdot(whitened @ v, whitened))
    carried = whole[n:, :n] @ precision
    left = z - carried @ x
    variance = np.diag(whole[n:, n:] - carried @ whole[:n, n:]) + np.vecdot(left @ v, left)
    found = fit.forecast(new)
    np.testing.assert_allclose(found["fit"], z @ fit.coef + carried @ residuals)
    np.testing.assert_allclose(found["se"] ** 2, variance * squares / (n - 2))


def test_correlation_crosses_the_edges_of_chunks():
    n = 2 * CHUNK + 5
    x = noise(n, 0.5, seed=1)
    data = pd.DataFrame({"x": x, "g": (np.arange(n) % 13).astype(str), "y": x + noise(n, 0.9)})
    fit = nl.gam("y ~ x + factor(g)", data, rho=0.9)
    columns = np.column_stack([fit.predict(type="lpmatrix"), data["y"]])
    columns[1:] = (columns[1:] - 0.9 * columns[:-1]) / np.sqrt(1 - 0.81)
    np.testing.assert_allclose(
        fit.coef, np.linalg.lstsq(columns[:, :-1], columns[:, -1])[0], atol=1e-10
    )


@pytest.mark.parametrize("term", ["(1 | period)", "(1 | phase)", "s(x1, period, bs='fs', k=4)"])
def test_many_levels_may_change_within_a_series(term):
    count = 3 if term.startswith("(") else 10
    data = DATA.assign(period=pd.Categorical(DATA["t"] // count), phase=DATA["t"] % 110)
    fit = nl.gam(f"mixed ~ x1 + {term}", data, rho=0.3)
    x, penalty = fit.predict(type="lpmatrix").to_numpy(), fit.fit.solution.smoothness.penalty
    precision = np.linalg.inv(error_covariance(data.assign(fac=1, w=1), 0.3))
    v = np.linalg.inv(x.T @ precision @ x + np.diag(penalty))
    np.testing.assert_allclose(fit.fitted, x @ v @ x.T @ precision @ data["mixed"], atol=1e-6)
    assert fit.leverage.sum() == pytest.approx(fit.edf)


def test_dropped_rows_leave_gaps_and_rows_outside_the_subset_do_not(tmp_path):
    holes = DATA.assign(serial=DATA["serial"].where(DATA.index.isin(KEPT.index)))
    fit = nl.gam("serial ~ x1", holes, rho=0.6, AR_start=DATA["start"].to_numpy())
    timed = nl.gam("serial ~ x1", KEPT, rho=0.6, time="t", series="fac")
    np.testing.assert_allclose(fit.coef, timed.coef)
    fit.save(tmp_path / "fit.nlreg")
    np.testing.assert_allclose(nl.load(tmp_path / "fit.nlreg").update().coef, timed.coef)
    odd = nl.gam("serial ~ x1", DATA, rho=0.6, subset="t %% 2 == 1")
    np.testing.assert_allclose(odd.coef, nl.gam("serial ~ x1", DATA[::2], rho=0.6).coef)
    unknown = DATA.assign(t=DATA["t"].where(holes["serial"].notna()))
    np.testing.assert_allclose(timed.update(data=unknown).coef, timed.coef)


@pytest.mark.parametrize(
    "times, step",
    [
        (pd.date_range("2020-01-01", periods=400), "1 day"),
        (pd.date_range("2020-01-01", periods=400, tz="Europe/Paris"), "1 day"),
        (pd.date_range("2020-03-20", periods=400, freq="h", tz="Europe/Paris"), "1 hour"),
        (pd.date_range("2020-01-01", periods=400, freq="W").date, "7 days"),
        (pd.date_range("1990-01-01", periods=400, freq="ME"), "1 month"),
        (pd.period_range("1900", periods=400, freq="Q"), "3 months"),
        (pd.timedelta_range(0, periods=400, freq="15min"), "15 minutes"),
        ((1990 + np.arange(400) / 12).round(3), "0.0833"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_step_is_inferred_from_any_kind_of_time_in_any_order(times, step):
    data = DATA.assign(when=times).iloc[R["kept"]].sample(frac=1, random_state=0)
    fit = nl.gam("serial ~ x1", data, rho=-0.6, time="when")
    np.testing.assert_allclose(fit.coef, nl.gam("serial ~ x1", KEPT, rho=-0.6, time="t").coef)
    assert f"Time step: {step}" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize("step", ["1 week", "7 days", pd.Timedelta(days=7)])
def test_rho_is_per_stated_step(step):
    data = DATA.assign(day=pd.date_range("2020-01-01", periods=400))
    weekly = nl.gam("serial ~ x1", data, rho=0.8**7, time="day", time_step=step)
    np.testing.assert_allclose(weekly.coef, nl.gam("serial ~ x1", data, rho=0.8).coef)
    assert "7 days in day (given)" in str(weekly.summary())


def test_rows_with_no_trials_are_gaps():
    trials = np.where(DATA.index.isin(KEPT.index), 3, 0)
    data = DATA.assign(yes=np.minimum(DATA["hit"] * 2, trials), trials=trials)
    fit = nl.gam("cbind(yes, trials - yes) ~ x1", data, family="binomial", rho=0.4, time="t")
    np.testing.assert_allclose(fit.coef, fit.update(data=data[trials > 0]).coef, rtol=1e-5)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"rho": 1}, "below 1"),
        ({"rho": "auto"}, "'REML' or 'ML'"),
        ({"time": "t"}, "need rho="),
        ({"rho": 0.5, "time": "tt"}, "no column 'tt'"),
        ({"rho": 0.5, "time": "fac"}, "numbers or dates"),
        ({"rho": 0.5, "time": "count"}, "repeated times, such as .* series="),
        ({"rho": 0.5, "time": "t", "time_step": "1 day"}, "must be a number"),
        ({"rho": 0.5, "time": "t", "time_step": "fortnight"}, "not a duration"),
        ({"rho": 0.5, "time": "t", "AR_start": "start"}, "rows in order"),
        ({"rho": 0.5, "AR_start": "t"}, "True or False"),
        ({"rho": -0.5, "time": "t", "time_step": 2.5}, "whole number of steps"),
        ({"rho": "REML", "series": "t"}, "No series has two rows"),
        ({"rho": 0.5, "family": "gaulss"}, "cannot be used with"),
        ({"rho": 0.5, "family": "huber"}, "scat"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.gam("serial ~ s(x1)", DATA, **arguments)


@pytest.mark.parametrize("response", ["I(2 * t)", "I(0 * t + 3)"])
def test_an_exact_fit_has_no_rho(response):
    with pytest.raises(nl.DataError, match="no errors"):
        nl.gam(f"{response} ~ s(t)", DATA, rho="REML")


def test_checks_name_rho_and_then_pass():
    data = pd.DataFrame({"t": np.arange(600), "y": noise(600, 0.7)})
    plain = nl.gam("y ~ s(t)", data)
    assert "rho='REML'" in " ".join(str(plain.summary()).split())
    assert "Use rho='REML'" in " ".join(str(plain.update(rho=0.2).summary()).split())
    fit = plain.update(rho="REML", time="t")
    assert fit.checks().table["passed"].all()
    assert fit.smooths["p_value"][0] > 0.05 > plain.smooths["p_value"][0]
    assert abs(fit.diagnostics()["standardized"].autocorr()) < 0.1 < fit.residuals.autocorr()
    assert fit.acf(1)["pearson"][0] == pytest.approx(fit.residuals.autocorr(), abs=0.01)
    with pytest.raises(nl.NlregError, match="Only one of models 1 and 2"):
        nl.anova(plain, fit)


def test_a_basis_grows_for_a_curve_in_correlated_noise():
    t = np.arange(1000)
    truth = 2 * np.sin(t * np.pi / 60)
    fit = nl.gam("y ~ s(t)", {"t": t, "y": truth + noise(1000, 0.6)}, rho="REML")
    assert np.std(fit.fitted - truth) < 0.5  # 1.4 if it does not
    assert fit.rho_interval[0] < 0.6 < fit.rho_interval[1]


def test_simulated_errors_have_the_fitted_correlation():
    fit = nl.gam("serial ~ x1", DATA, rho=0.7, time="t", series="fac")
    new = pd.DataFrame({"x1": 0.5, "t": [3, 1, 2, 1], "fac": ["a", "a", "a", "b"]})
    draws = fit.simulate(new, n=4000).to_numpy()
    # Sampling error, and the small share of the variance that is the fit's.
    np.testing.assert_allclose(np.corrcoef(draws)[0, 1:], [0.49, 0.7, 0], atol=0.05)
    np.testing.assert_allclose(draws.std(axis=1), fit.sigma, rtol=0.05)
    with pytest.raises(nl.DataError, match="need the column 't'"):
        fit.simulate(new[["x1"]])


def test_resampling_keeps_stretches_of_time_together():
    tuned = nl.tune(nl.gam, "trend ~ s(t, k=10)", DATA, {"rho": [0.3, 0.6]}, time="t")
    assert "stretches of time" in " ".join(str(tuned.summary()).split())
    assert all(np.count_nonzero(np.diff(np.sort(held)) > 1) <= 1 for held in tuned.folds)
    fit = nl.gam(POLYNOMIAL, DATA, rho=0.4, time="t", series="fac")
    with pytest.raises(nl.NlregError, match="single rows cannot be resampled"):
        fit.avg_slopes("x1", bootstrap=20)
    error = fit.avg_slopes("x1", bootstrap=40, cluster="fac").table["std_error"][0]
    assert error == pytest.approx(fit.tidy()["std_error"][1], rel=0.4)  # 40 refits of 20 series


@pytest.mark.parametrize("data", [True, False])
def test_a_saved_model_reports_and_predicts_as_before(data, tmp_path):
    frame = DATA.assign(day=pd.date_range("2020-01-01", periods=400)).iloc[R["kept"]]
    fit = nl.gam("serial ~ s(x2)", frame, rho="REML", time="day", series="fac")
    fit.save(tmp_path / "fit.nlreg", data=data)
    loaded = nl.load(tmp_path / "fit.nlreg")
    assert (str(loaded.summary()), loaded.rho_interval) == (str(fit.summary()), fit.rho_interval)
    assert loaded.simulate(frame, n=2).equals(fit.simulate(frame, n=2))
    if data:
        pd.testing.assert_frame_equal(loaded.forecast(frame), fit.forecast(frame))
        assert loaded.update().rho == pytest.approx(fit.rho)
