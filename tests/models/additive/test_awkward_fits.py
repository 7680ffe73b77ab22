"""Additive models on the awkward data that real data sets turn out to hold."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import nlreg as nl


def frame(n=200, seed=1):
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(size=(2, n))
    signal = np.sin(5 * x) + z
    columns = {
        "x": x,
        "z": z,
        "g": rng.choice(list("abc"), n),
        "count": rng.poisson(np.exp(signal)),
    }
    columns |= {"y": signal + 0.3 * rng.normal(size=n), "size": rng.gamma(5, np.exp(signal) / 5)}
    return pd.DataFrame(columns | {"event": rng.uniform(size=n) < expit(signal)})


DATA = frame()


@pytest.mark.parametrize("seed", range(12))
def test_a_moving_theta_does_not_stop_the_fit_short(seed):
    rng = np.random.default_rng(seed)
    data = frame(40, seed).assign(y=lambda d: d.y + rng.standard_cauchy(40))
    robust = nl.gam("y ~ s(x) + s(z)", data, family="huber")
    counts = nl.gam("count ~ s(x) + s(z)", data, family="nb")
    # The constant's estimating equation, to the solver's tolerance of 3e-4 standard errors.
    pulls = robust.robustness_weights * robust.residuals
    assert robust.converged and abs(pulls.sum()) < 0.02 * pulls.std()
    pulls = counts.residuals / (1 + counts.fitted / counts.theta)
    assert counts.converged and abs(pulls.sum()) < 0.02 * pulls.std()


@pytest.mark.parametrize(("fitter", "terms"), [(nl.rlm, "x + z"), (nl.gam, "s(x) + s(z)")])
def test_a_robust_fit_to_an_identity_is_exact_and_trusts_every_row(fitter, terms):
    data = DATA.assign(y=3000 * DATA.x - 7 * DATA.z + 0.1)
    fit = fitter(f"y ~ {terms}", data, **{"family": "huber"} if fitter is nl.gam else {})
    np.testing.assert_allclose(fit.fitted, data.y, 0, 1e-8)
    assert fit.converged and (fit.robustness_weights == 1).all()


@pytest.mark.parametrize("n", [200, 5000])
@pytest.mark.parametrize("term", ["s(x)", "s(x, df=4)", "lo(x)"])
@pytest.mark.parametrize(("family", "y"), [("binomial", "event"), ("poisson", "count")])
def test_a_level_without_events_is_named_whatever_the_smooth(family, y, term, n):
    data = frame(n).assign(y=lambda d: d[y] * (d.g != "c"))
    with pytest.warns(nl.NlregWarning, match="Separation: y .* g = 'c'") as caught:
        fit = nl.gam(f"y ~ {term} + g", data, family=family)
    assert len(caught) == 1 and fit.fitted[data.g == "c"].max() < 1e-6


@pytest.mark.parametrize(
    ("family", "y"), [("binomial", "event"), ("poisson", "count"), ("nb", "count"), ("tw", "count")]
)
def test_a_level_of_one_row_without_an_event_is_named_among_many_rows(family, y):
    data = frame(50_000).assign(y=lambda d: d[y].astype(float))
    data.loc[7, ["g", "y"]] = "d", 0
    with pytest.warns(nl.NlregWarning, match="Separation: y .* g = 'd'"):
        fit = nl.gam("y ~ s(x) + g", data, family=family)
    assert fit.fitted[7] < 1e-5


@pytest.mark.parametrize("terms", ["s(x, 4) + lo(z)", "s(x) + s(z)", "s(x, 4)"])
def test_complete_separation_by_a_smooth_is_called_that(terms):
    with pytest.warns(nl.NlregWarning, match="Separation"):
        fit = nl.gam(f"I(x > 0.5) ~ {terms}", DATA, family="binomial")
    assert ((fit.fitted > 0.5) == (DATA.x > 0.5)).all()


def test_rare_classes_in_rare_levels_get_their_shares():
    cells = {("a", "p"): 900, ("a", "q"): 90, ("b", "q"): 3, ("b", "r"): 1, ("c", "s"): 2}
    data = pd.DataFrame([cell for cell, n in cells.items() for _ in range(n)], columns=["g", "y"])
    with pytest.warns(nl.NlregWarning, match="never takes one of its classes"):
        fit = nl.glm("y ~ g", data, family="multinomial")
    shares = pd.crosstab(data.g, data.y, normalize="index")
    np.testing.assert_allclose(fit.predict({"g": list("abc")}), shares, 0, 1e-6)


def test_sharp_classes_with_a_few_misgraded_rows_do_not_run_away():
    rng = np.random.default_rng(0)
    x, z = rng.standard_t(4, (2, 1500))
    chances = softmax(np.column_stack([0 * x, 6 - 3 * x**2, 4 * np.abs(z) - 9, 5 * x - 6]), axis=1)
    y = (chances.cumsum(axis=1) < rng.uniform(size=(1500, 1))).sum(axis=1)
    y[:6] = rng.integers(0, 4, 6)
    fit = nl.gam("y ~ s(x) + s(z)", {"y": y, "x": x, "z": z}, family="multinomial")
    assert fit.converged and np.abs(fit.fitted - chances).to_numpy().mean() < 0.03


def test_a_multinomial_of_two_classes_is_the_binomial():
    two, one = (nl.glm("event ~ x + g", DATA, family=name) for name in ("multinomial", "binomial"))
    np.testing.assert_allclose(two.coef, one.coef, 1e-6)
    np.testing.assert_allclose(two.augment()[".fitted_1"], one.fitted, 1e-6)
    np.testing.assert_allclose(two.predict(se=True)["se"]["1"], one.predict(se=True)["se"], 1e-6)


def clustered():
    """Households of several people who share an x and a y, of which x says nothing."""
    rng = np.random.default_rng(0)
    homes = pd.DataFrame({"x": rng.exponential(size=700), "y": rng.poisson(rng.gamma(2, 30, 700))})
    return homes.loc[homes.index.repeat(rng.integers(1, 5, 700))]


def test_repeated_rows_do_not_grow_a_basis():
    assert nl.gam("y ~ s(x)", clustered(), family="poisson").edf <= 10
    # GCV cannot tell them from signal; R's smooth.spline has 129 knots here, and so 131 df at most.
    assert nl.smooth_spline("y ~ x", clustered()).edf <= 131


def test_a_df_that_one_level_cannot_give_is_refused_by_level():
    data = DATA.assign(g=DATA.g.mask(DATA.index < 2, "rare"))
    with pytest.raises(nl.FormulaError, match=r"2 distinct values where g = 'rare'.* at most 1"):
        nl.gam("y ~ s(x, by=g, df=3) + g", data)


def test_a_surface_predicts_no_rows():
    assert nl.gam("y ~ s(x, z)", DATA).predict(DATA.head(0), se=True).empty


@pytest.mark.parametrize(("y", "family"), [("size", "Gamma"), ("count", "poisson(sqrt)")])
def test_a_link_with_no_mean_at_zero_keeps_the_constant_in_the_null_deviance(y, family):
    without, plain = (nl.glm(f"{y} ~ {terms}", DATA, family=family) for terms in ("0 + g", "g"))
    assert without.null_deviance == pytest.approx(plain.null_deviance)


def test_counts_that_are_all_zero():
    with pytest.warns(nl.NlregWarning, match="Separation"):
        fit = nl.gam("count ~ s(x)", DATA.assign(count=0), family="poisson")
    assert fit.null_deviance == pytest.approx(0) and "GCV" in str(fit.summary())


@pytest.mark.parametrize("family", ["gaussian", "Gamma(log)"])
def test_a_saturated_fit_has_no_tests(family):
    fit = nl.gam("size ~ factor(x) + lo(z) + s(y)", DATA.head(30), family=family)
    assert fit.smooths["p_value"].isna().all() and fit.tidy()["p_value"].isna().all()
    assert "Inf" not in str(fit.summary())


def test_a_smooth_that_a_factor_already_spans_adds_nothing():
    data = DATA.assign(x=(DATA.x * 8).round())
    fit = nl.gam("y ~ factor(x) + s(x)", data)
    np.testing.assert_allclose(fit.fitted, data.groupby("x").y.transform("mean"), 0, 1e-6)
    assert not fit.smooths["p_value"].iloc[0] < 0.5


def test_an_interval_is_never_on_another_scale_than_was_asked():
    fit = nl.glm("size ~ x", DATA, family="gaussian(log)")
    for scale in ("link", "terms"):
        with pytest.raises(nl.NlregError, match="type='response'"):
            fit.predict(DATA, type=scale, interval="prediction")
    with pytest.raises(nl.NlregError, match="no interval"):
        nl.glm("event ~ x", DATA, family="binomial").predict(type="class", se=True)


def test_prediction_intervals_say_when_weight_one_is_unlike_any_row():
    with pytest.warns(nl.NlregWarning, match="weight 1, but the weights run from 1e"):
        nl.lm("y ~ x", DATA, weights="1000 + x").predict(DATA, interval="prediction")


@pytest.mark.parametrize(
    ("formula", "family"),
    [("size ~ z", "Gamma"), ("size ~ z", "inverse_gaussian"), ("event ~ z", "binomial(log)")],
)
def test_an_impossible_mean_is_not_predicted_in_silence(formula, family):
    with pytest.warns(nl.NlregWarning, match="In 1 of 2 rows.*link='log"):
        nl.glm(formula, DATA, family=family).predict({"z": [0.5, 30]})


def test_a_new_family_brings_its_own_link():
    fit = nl.glm("size ~ x", DATA, family="Gamma", link="log")
    assert fit.update(family="gaussian").link == "identity"
    assert fit.update(family="gaussian", link="log").link == fit.update("size ~ z").link == "log"
    with pytest.raises(nl.NlregError, match="disagree"):
        nl.glm("count ~ x", DATA, family="poisson(sqrt)", link="log")


def test_an_offset_for_several_classes_is_refused():
    with pytest.raises(nl.FormulaError, match="offset"):
        nl.glm("g ~ x + offset(z)", DATA, family="multinomial")


@pytest.mark.parametrize("times", [1e-9, 1e9])
def test_quasi_counts_have_no_units(times):
    before, after = (
        nl.gam("size ~ s(x)", DATA.assign(size=DATA["size"] * k), family="quasipoisson")
        for k in (1, times)
    )
    np.testing.assert_allclose(after.fitted / times, before.fitted, 1e-4)  # the solver's tolerance


def test_rows_of_no_trials_do_not_count_toward_the_dispersion():
    data = DATA.assign(hits=DATA["count"].clip(upper=4), trials=4)
    both = pd.concat([data, data.assign(hits=0, trials=0)])
    one, other = (
        nl.gam("cbind(hits, trials - hits) ~ s(x)", d, family="quasibinomial") for d in (data, both)
    )
    assert other.edf == pytest.approx(one.edf, 1e-3)  # the solver's tolerance
    assert other.nobs == 200


def test_the_summary_says_when_the_family_or_the_loss_misleads():
    def summary(fit):
        return " ".join(str(fit.summary()).split())

    spread = "times as much as the Poisson"
    assert spread in summary(nl.gam("round(9 * size) ~ s(x)", DATA, family="poisson"))
    assert spread not in summary(nl.gam("count ~ s(x) + z", DATA, family="poisson"))
    assert "Theta is at its upper limit" in summary(
        nl.gam("count ~ s(x) + s(z)", DATA, family="nb")
    )
    assert "scale is zero" in summary(nl.rlm("I(y * (z > 0.8)) ~ x", DATA))
    assert "scale is zero" not in summary(nl.rlm("y ~ x", DATA))


SPREADS = (
    lambda rng, n: rng.lognormal(0, 2, n),
    lambda rng, n: np.append(rng.normal(size=n - 1), 1e5),
    lambda rng, n: rng.integers(0, 6, n) + 1e-9 * rng.normal(size=n),
)


@pytest.mark.filterwarnings("ignore::nlreg.errors.NlregWarning")
@pytest.mark.parametrize("terms", ["s(x, by=g) + g", "te(x, z)", "s(x, 3) + s(z, 3)", "lo(x) + z"])
@pytest.mark.parametrize("seed", range(15))
def test_functions_that_no_row_reaches_keep_the_fit_sound(terms, seed):
    """Outliers in x, values that differ by next to nothing, and levels of a few rows."""
    rng, n = np.random.default_rng(seed), (15, 60)[seed % 2]
    data = frame(n, seed).assign(x=SPREADS[seed % 3](rng, n), z=SPREADS[seed // 3 % 3](rng, n))
    y, family = [
        ("y", "gaussian"),
        ("y", "huber"),
        ("event", "binomial(probit)"),
        ("count", "poisson"),
        ("size", "gaussian(log)"),
    ][seed % 5]
    fit = nl.gam(f"{y} ~ {terms}", data, family=family, method=("REML", "GCV")[seed // 2 % 2])
    assert 1 < fit.edf < n + 0.5 and np.isfinite(fit.predict(data)).all()
    assert fit.deviance < 1.2 * fit.null_deviance and "GCV" in str(fit.summary())


@pytest.mark.parametrize("family", ["Gamma(log)", "Gamma", "quasipoisson"])
def test_a_response_that_a_code_determines_is_fitted_exactly(family):
    rng = np.random.default_rng(0)
    code = rng.integers(0, 40, 1000)
    data = pd.DataFrame({"y": rng.uniform(10, 60, 40)[code], "code": code})
    fit = nl.gam("y ~ s(code) + s(z)", data.assign(z=rng.uniform(size=1000)), family=family)
    assert fit.converged
    np.testing.assert_allclose(fit.fitted, data.y, 1e-5)  # a deviance of 1e-13 has no digits left


def test_smooths_that_stand_in_for_each_other_still_solve_their_equations():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        data = dict.fromkeys("abc", rng.lognormal(0, 3, 8)) | {"y": rng.normal(size=8)}
        model = nl.gam("y ~ s(a, df=7) + s(b, df=6) + s(c, df=7)", data)
        # s(a, df=7) alone interpolates eight rows; the rest is the guard against rounding error.
        assert model.deviance < 1e-4 * model.null_deviance
