"""gam and smooth_spline against R's gam, mgcv and smooth.spline, and against direct solves."""

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import make_smoothing_spline

import nlreg as nl
from nlreg.numerics import rows
from tests.models.additive.reference import DATA, NEW, SOME, R, assert_close, cases, fit, gap, rms

WAGE = nl.datasets.load("wage")


def related(n, seed, noise=0.05):
    """z is nearly a smooth function of x, where plain backfitting crawls."""
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    z = np.sin(6 * x) + noise * rng.normal(size=n)
    return pd.DataFrame({"x": x, "z": z, "y": z + np.cos(4 * x) + 0.5 * rng.normal(size=n)})


def test_the_headline_formula_fits_predicts_and_prints():
    data = DATA.rename(columns={"x0": "x4"})
    model = nl.gam("y ~ s(x1, df=4) + bs(x2, knots=3) + step(x3) + poly(x4, 3)", data)
    assert model.edf == pytest.approx(1 + 4 + 6 + 3 + 3, abs=0.1)
    assert_close(model.predict(data), model.fitted, 1e-10)
    text = str(model.summary())
    for word in ("gaussian", "400 used", "Knots", "GCV", "AIC", "Deviance explained", "Converged"):
        assert word in text
    assert max(map(len, text.splitlines())) <= 100


def test_islr_wage():
    model = nl.gam("wage ~ s(year, 4) + s(age, 5) + education", WAGE)
    assert model.deviance == pytest.approx(3_689_770, rel=1e-5)
    assert round(model.df_residual, 1) == 2986.0
    smaller = [model.update(f". ~ . - s(year, 4){extra}") for extra in ("", " + year")]
    table = nl.anova(*smaller, model, ref_df="trace").table
    assert_close(table["statistic"][1:], [14.4771, 1.0982], 2e-2)  # the book's, at its loose stop
    assert nl.anova(*smaller, model).table["df"][2] > table["df"][2]


@cases("backfitted")
def test_fixed_smoothness_is_near_r_gam(case):
    model = fit(nl.gam, case)
    gaps = gap(model.fitted.iloc[SOME], case["fitted"])
    if "lo(" in case["formula"]:  # R interpolates between a few vertices of its own
        assert rms(gaps) < 0.02
    elif "skew" in case["formula"]:  # here R is 2% from the exact spline; see the next test
        assert np.abs(gaps).max() < 0.025
    else:
        assert np.abs(gaps).max() < 0.01
        assert model.df_residual == pytest.approx(case["df_residual"], abs=0.3)  # R's is nominal


def test_a_long_tail_gets_the_exact_smoothing_spline():
    data = DATA.drop_duplicates("skew").sort_values("skew")
    model, x = nl.smooth_spline("bent ~ skew", data, df=7), data["skew"].to_numpy()
    exact = make_smoothing_spline(x, data.bent, lam=model.lam * np.ptp(x) ** 3)(x)
    assert np.abs(gap(nl.gam("bent ~ s(skew, df=6)", data).fitted, exact)).max() < 0.003


@cases("chosen")
def test_chosen_smoothness_is_near_mgcv(case):
    model = fit(nl.gam, case)
    band = model.predict(type="link", se=True).iloc[SOME]
    assert rms(gap(band["fit"], case["link"])) < 0.02
    assert rms(band["se"] / case["se"] - 1) < 0.1  # the bases differ a little
    assert model.smooths["edf"].sum() == pytest.approx(np.sum(case["edf"]), rel=0.08)


def test_multinomial_is_near_mgcv():
    model = nl.gam("kind ~ s(x0) + s(x1)", DATA, family="multinomial")
    assert rms(gap(model.fitted.iloc[SOME], np.array(R["multinomial"]["smooth"]))) < 0.02
    assert list(model.smooths["term"]) == ["q:s(x0)", "q:s(x1)", "r:s(x0)", "r:s(x1)"]
    assert set(model.effects("x0")["class"]) == {"q", "r"}


def test_concurvity_is_near_mgcv():
    ours = fit(nl.gam, R["chosen"][0]).concurvity()["worst"]
    np.testing.assert_allclose(
        ours, R["chosen"][0]["worst"], atol=0.01
    )  # the bases differ a little


def test_concurvity_is_the_share_that_the_other_terms_explain():
    model = nl.gam('grouped ~ s(x0) + x1 + s(site, bs="re")', DATA)
    terms = model.predict(type="terms").set_axis(["line", "curve", "site"], axis=1)
    explained = nl.lm("curve ~ x1 + site", DATA.assign(curve=terms["curve"])).r_squared
    assert model.concurvity()["observed"][0] == pytest.approx(explained, rel=1e-6)


@pytest.mark.parametrize("noise", [0.3, 1e-3])
@pytest.mark.parametrize("terms", ["z + s(x, df=10)", "s(x, df=10) + z", "s(z, 4) + s(x, df=10)"])
def test_backfitting_equals_a_direct_joint_solve(terms, noise):
    data = related(500, 0, noise)
    model = nl.gam(f"y ~ {terms}", data)
    total = model.fit.predictors[0]
    x = total.columns.rows(model.fit.training.scope).times(
        total.layout.expand(np.eye(total.layout.size))
    )
    stacked = np.vstack([x, np.diag(np.sqrt(model.fit.solution.smoothness.penalty))])
    direct = np.linalg.lstsq(stacked, np.append(data.y, np.zeros(x.shape[1])), rcond=None)[0]
    np.testing.assert_allclose(model.coef, direct, rtol=1e-7, atol=1e-7)
    assert model.edf == pytest.approx(np.square(np.linalg.qr(stacked)[0][:500]).sum(), rel=1e-8)


@pytest.mark.parametrize("term", ["s(x0, df=5)", "lo(x0, span=0.4)", "lo(x0, x1, span=0.5)"])
def test_edf_and_leverage_are_those_of_the_smoother_matrix(term):
    data = DATA.head(60)
    model = nl.gam(f"y ~ {term} + x2", data, weights="w")
    smoother = np.column_stack(
        [model.update(data=data.assign(y=unit)).fitted for unit in np.eye(60)]
    )
    assert model.edf == pytest.approx(np.trace(smoother), rel=1e-7)
    assert_close(model.leverage, np.diag(smoother), 1e-6)
    if term.startswith("lo"):
        assert_close(
            model.predict(se=True)["se"], model.sigma * np.sqrt(smoother**2 @ (1 / data.w)), 1e-5
        )


@pytest.mark.parametrize(
    ("inputs", "span", "degree"), [("x2", 0.3, 1), ("x2", 0.5, 2), ("x0, x2", 0.5, 1)]
)
def test_lo_alone_is_loess_but_for_a_line(inputs, span, degree):
    ours = nl.gam(f"y ~ lo({inputs}, span={span}, degree={degree})", DATA)
    plus = inputs.replace(",", " +")
    local = nl.loess(f"y ~ {plus}", DATA, span=span, degree=degree)
    line = nl.lm(f"left ~ {plus}", DATA.assign(left=local.residuals))
    # lo() interpolates between vertices, which are fewer along each side of a surface.
    assert rms(gap(ours.fitted, local.fitted + line.fitted)) < (0.01 if "," in inputs else 0.005)


def test_terms_are_centred_and_sum_to_the_linear_predictor():
    formula = "count ~ s(x0) + lo(x1) + g + s(x2, by=g) + poly(x3, 2) + offset(log(exposure))"
    model = nl.gam(formula, DATA, family="poisson")
    terms = model.predict(type="terms")
    assert_close(terms.mean(), np.zeros(5), 0)
    total = terms.sum(axis=1) + terms.attrs["constant"] + np.log(DATA.exposure)
    assert_close(total, model.predict(type="link"), 1e-10)
    assert model.predict(NEW, type="terms", se=True)["se"].shape == (5, 5)


def test_smooths_go_on_as_lines_beyond_the_data():
    model = nl.gam("y ~ s(x0) + s(x1, df=4) + lo(x2)", DATA)
    far = model.predict({name: [2.0, 3.0, 4.0] for name in ("x0", "x1", "x2")})
    assert np.diff(far, 2) == pytest.approx(0, abs=1e-8)


def test_a_cyclic_smooth_repeats():
    model = nl.gam('wave ~ s(x0, bs="cc", knots=c(0, 1))', DATA)
    assert_close(model.predict({"x0": [0, 0.3]}), model.predict({"x0": [1, 2.3]}), 1e-10)


@pytest.mark.parametrize("cycles", [8, 40])
def test_a_basis_that_is_too_small_grows(cycles):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, 3000))
    truth = np.sin(2 * np.pi * cycles * x) + z
    data = {"x": x, "z": z, "y": truth + 0.5 * rng.normal(size=3000)}
    model = nl.gam("y ~ s(x) + s(z)", data)
    assert rms(model.fitted - truth) < 0.15  # with k = 10 it is 0.7
    assert len(model.coef.filter(like="s(z)")) == 9
    assert rms(nl.smooth_spline("I(y - z) ~ x", data).fitted + z - truth) < 0.15


@pytest.mark.parametrize("term", ["s(x, z)", "te(x, z)"])
def test_a_surface_that_is_too_small_grows(term):
    rng = np.random.default_rng(0)
    x, z = rng.random((2, 3000))
    truth = np.sin(16 * x) * np.cos(14 * z)
    model = nl.gam(f"y ~ {term}", {"x": x, "z": z, "y": truth + 0.3 * rng.normal(size=3000)})
    assert rms(model.fitted - truth) < 0.1


def test_select_shrinks_an_idle_term_away():
    rng = np.random.default_rng(3)
    data = DATA.assign(idle=rng.random(400))
    edf = nl.gam("y ~ s(x2) + s(idle)", data, select=True).smooths["edf"]
    assert edf[0] > 5 and edf[1] < 0.5


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_eliminating_a_large_random_effect_changes_nothing(family, monkeypatch):
    formula = 'count ~ s(site, bs="re") + s(x2) + g'
    quick = nl.gam(formula, DATA, family=family)
    monkeypatch.setattr("nlreg.models.additive.fitting._MANY_LEVELS", 10**6)
    plain = quick.update()
    assert (
        quick.fit.solution.smoothness.products.dense,
        plain.fit.solution.smoothness.products.dense,
    ) == (12, 125)
    assert_close(quick.predict(se=True), plain.predict(se=True), 1e-6)
    assert_close(quick.coef[plain.coef.index], plain.coef, 1e-5)
    ours, theirs = (m.smooths.set_index("term").sort_index() for m in (quick, plain))
    assert_close(ours[["edf", "ref_df"]], theirs[["edf", "ref_df"]], 1e-6)


def test_thousands_of_random_intercepts():
    rng = np.random.default_rng(0)
    site, x, effects = rng.integers(5000, size=40_000), rng.random(40_000), rng.normal(size=5000)
    y = np.sin(6 * x) + effects[site] + rng.normal(size=40_000)
    model = nl.gam('y ~ s(x) + s(site, bs="re")', {"x": x, "site": site, "y": y})
    assert model.sigma == pytest.approx(1, abs=0.02)
    assert model.smooths["edf"][1] == pytest.approx(5000 * 0.875, rel=0.02)  # mean of m/(m + 1)
    assert model.smooths["p_value"].max() < 1e-10


def test_chunks_of_rows_add_up_to_the_whole(monkeypatch):
    formula = "hit ~ s(x0) + te(x1, x2, k=4) + bs(x3, df=4) + g + offset(x3)"
    whole = nl.gam(formula, DATA, family="binomial")
    monkeypatch.setattr(rows, "CHUNK", 64)
    monkeypatch.setattr("nlreg.models.additive.columns.CHUNK", 64)
    assert_close(whole.update().predict(se=True), whole.predict(se=True), 1e-7)


def test_derivatives_follow_the_truth_and_simultaneous_bands_are_wider():
    x = np.linspace(0, 1, 2000)
    data = {"x": x, "y": np.sin(4 * x) + 0.1 * np.random.default_rng(0).normal(size=2000)}
    model = nl.gam("y ~ s(x)", data)
    slope, wide = model.derivatives("x"), model.derivatives("x", simultaneous=True)
    truth = 4 * np.cos(4 * slope["x"])
    assert rms((slope["fit"] - truth)[20:-20]) < 0.15
    assert ((wide["lower"] < truth) & (truth < wide["upper"]))[10:-10].all()
    assert 1.3 < ((wide["upper"] - wide["fit"]) / (slope["upper"] - slope["fit"])).mean() < 1.8
    assert_close(model.curve("x")["fit"], model.effects("x", scale="link")["fit"], 1e-10)


def test_huber_follows_a_sine_where_least_squares_is_pulled_away():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 6, 300)
    data = {"x": x, "y": np.sin(x) + 0.2 * rng.normal(size=300) + 15 * (rng.random(300) < 0.08)}
    for term in ("s(x)", "s(x, df=7)"):
        robust = nl.gam(f"y ~ {term}", data, family="huber")
        assert rms(robust.fitted - np.sin(x)) < 0.1
        assert rms(robust.update(family="gaussian").fitted - np.sin(x)) > 0.8


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(year, df=7)", r"s\(year, df = 7\).*7 distinct values.*at most 6"),
        ("s(year, k=8)", "at most 7"),
        ("s(education)", "is a factor"),
        ("s(age, dff=3)", "Did you mean 'df'"),
        ("s(age, bs='xx')", "bs must be one of"),
        ("s(I(0 * age))", "constant"),
        ("lo(age, span=0.0001)", "span must be"),
        ("te(age, year, k=c(3, 3, 3))", "one for each"),
        ("te(age, logwage, k=50)", "at most 2,000"),
        ("s(age, I(2 * age))", "lie on a line"),
    ],
)
def test_impossible_smooths_are_refused_by_name(term, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.gam(f"wage ~ {term}", WAGE)


@pytest.mark.parametrize(
    "formula",
    [
        "wage ~ ns(year, 4) + ns(age, 5) + education",
        "wage ~ s(year, df=4) + lo(age, span=0.7) + education",
        "wage ~ lo(year, age, span=0.5) + education",
        "wage ~ year + s(age, 5) + education",
        "wage ~ cbind(age, age^2, age^3, age^4)",
        "wage ~ cut(age, 4)",
        "wage ~ bs(age, knots=c(25, 40, 60))",
        "wage ~ age + s(age) + s(year)",
    ],
)
def test_the_models_of_islr_chapter_7_run(formula):
    model = nl.gam(formula, WAGE)
    assert model.converged and 0.05 < model.r_squared < 0.31
    assert "Variable importance" in str(model.summary())


@pytest.mark.parametrize("case", R["splines"], ids=lambda case: str(case["arguments"]))
def test_smooth_spline_is_near_r(case):
    arguments = {{"lambda": "lam"}.get(key, key): v for key, v in dict(case["arguments"]).items()}
    model = nl.smooth_spline("y ~ x2", DATA, weights="w", **arguments)
    # R rounds the 1/3 in its penalty to 0.333, and stops its search early.
    assert np.abs(gap(model.fitted.iloc[SOME], case["fitted"])).max() < 0.005
    assert model.edf == pytest.approx(case["df"], rel=0.01)
    assert model.lam == pytest.approx(case["lam"], rel=0.03)


def test_smooth_spline_is_the_exact_minimiser():
    x = np.linspace(0, 1, 50) ** 2
    y = np.sin(7 * x) + np.random.default_rng(0).normal(size=50)
    ours = nl.smooth_spline("y ~ x", {"x": x, "y": y}, lam=1e-4)
    assert_close(ours.fitted, make_smoothing_spline(x, y, lam=1e-4)(x), 1e-7)


def test_leave_one_out_equals_brute_force():
    assert nl.smooth_spline("wage ~ age", WAGE, criterion="LOOCV").edf == pytest.approx(
        6.8, abs=0.1
    )
    data = DATA.head(80).assign(x=lambda d: (d.x2 * 12).round())
    model = nl.smooth_spline("y ~ x", data, criterion="LOOCV")
    errors = [
        data.y[i] - nl.smooth_spline("y ~ x", data.drop(i), lam=model.lam).predict(data.loc[[i]])[i]
        for i in data.index
    ]
    assert model.loocv == pytest.approx(np.mean(np.square(errors)), rel=1e-9)
    assert all(model.update(lam=model.lam * times).loocv > model.loocv for times in (0.9, 1.1))


def test_importance_is_the_mean_over_all_permutations():
    data = DATA.head(40)
    model = nl.gam("y ~ s(x2, df=4) + g + x0 * x1", data, weights="w")
    rises = model.importance().set_index("variable")["loss_increase"]
    for name in ("x2", "g", "x0"):
        shifts = (data.assign(**{name: np.roll(data[name], by)}) for by in range(40))
        errors = [np.average((data.y - model.predict(d)) ** 2, weights=data.w) for d in shifts]
        exact = name != "x0"  # in an interaction, the permutations are sampled
        assert rises[name] == pytest.approx(np.mean(errors) - errors[0], rel=1e-9 if exact else 0.3)
