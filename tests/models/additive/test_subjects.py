"""Random effects and factor smooths in use: the sparse solver against the dense, and bad input."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from nlreg.models.additive import fitting
from tests.models.additive.mixed_reference import frame

SLEEP, LEVELS = frame("sleepstudy"), frame("levels")


def subjects(count=40, rows=8, seed=0):
    rng = np.random.default_rng(seed)
    g, x = np.repeat(np.arange(count), rows), rng.random(count * rows)
    h = rng.integers(25, size=len(g))
    level, slope, wave = rng.normal(size=(3, count))[:, g]
    link = np.sin(4 * x) + level + slope * x + wave * np.sin(6 * x) + rng.normal(size=25)[h] / 2
    columns = {"y": link + rng.normal(size=len(g)) / 2, "count": rng.poisson(np.exp(link / 2))}
    return pd.DataFrame(columns | {"x": x, "g": g, "h": h, "school": g // 2, "arm": g % 2 == 0})


DATA = subjects()
CURVES = 'y ~ s(x, k=6) + s(x, g, bs="fs", k=4)'
MODELS = {
    "curves": (CURVES, {}),
    "curves and a crossed effect": (CURVES + " + (1 | h)", {"vcov": "unconditional"}),
    "nested counts": ("count ~ x + (1 | school/g)", {"family": "poisson", "method": "ML"}),
    "crossed slopes": ("count ~ s(x, k=5) + (x || g) + (1 | h)", {"family": "nb"}),
    "curves by arm": ('y ~ arm + te(x, g, bs=c("cr", "re"), k=4, by=arm)', {}),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_sparse_solver_gives_what_the_dense_one_does(name, monkeypatch, tmp_path):
    formula, arguments = MODELS[name]
    fits = []
    for many in (10**6, 10):
        monkeypatch.setattr(fitting, "_MANY_LEVELS", many)
        fits.append(nl.gam(formula, DATA, **arguments))
    dense, ours = fits
    assert ours.fit.covariance.correlation is not None
    ours.save(tmp_path / "fit.nlreg")
    ours, names = nl.load(tmp_path / "fit.nlreg"), dense.coef.index
    # The smoothness' uncertainty is not passed on to the eliminated levels' own covariance.
    tolerance = 0.05 if "vcov" in arguments else 2e-3  # else two searches stop a little apart
    new = DATA.assign(h=DATA.h.to_numpy()[::-1], g=DATA.g.mask(DATA.index < 5, -1))
    for question in (
        lambda fit: fit.variance_components.query("sd > 0.05").set_index("term").sort_index(),
        lambda fit: fit.predict(new, type="link", se=True)["se"],
        lambda fit: fit.predict(new, exclude="random", se=True)["se"],
        lambda fit: fit.avg_predictions(at={"x": [0.2, 0.7]}, simultaneous=True).table["std_error"],
        lambda fit: fit.avg_slopes(["x"], by="school", data=DATA).table["std_error"],
        lambda fit: fit.augment()[".hat"],
    ):
        assert_allclose(question(ours), question(dense), rtol=tolerance, atol=1e-6)
    assert_allclose(ours.predict(new), dense.predict(new), atol=2e-3)
    theirs = dense.vcov.to_numpy()
    assert np.abs(ours.vcov.loc[names, names] - theirs).max().max() < 2 * tolerance * theirs.max()
    shares = [fit.concurvity().set_index("term").sort_index()["observed"] for fit in fits]
    assert_allclose(*shares, atol=2e-3)


def test_draws_and_bands_have_the_covariance_of_coupled_levels():
    fit = nl.gam(CURVES, DATA)
    variances = fit.predict(DATA[:8], se=True)["se"] ** 2
    draws = fit.simulate(DATA[:8], n=4000, what="mean")
    assert_allclose(draws.var(axis=1), variances, rtol=0.1)  # 4.5 standard errors
    found = fit.fit.averages(fit.fit.sample.table, np.ones(len(DATA)), _grid(fit), "link")
    root = found.gradients[0].root(fit.fit.covariance)
    assert_allclose(np.vecdot(root, root), found.gradients[0].variance(fit.fit.covariance))


def _grid(fit):
    table = fit.fit.sample.table.take(slice(0, 3))
    return type(table)({"x": table.columns["x"]}, 3)


def test_a_new_subject_has_the_mean_curve_and_the_variance_of_all_curves():
    fit = nl.gam(CURVES, DATA)
    new = fit.predict(DATA.assign(g=-1), interval="prediction")
    mean = fit.predict(DATA[["x"]], exclude="random", se=True)
    assert_allclose(new[["fit", "se"]], mean[["fit", "se"]])
    parts = fit.variance_components
    assert [term.split(") ")[-1] for term in parts["term"]] == [
        *("intercept", "linear", "nonlinear", "Residual")
    ]
    # Each component is a mean square over the training rows; 1.97 is the t quantile.
    variances = ((new["upper"] - new["fit"]) / 1.97) ** 2 - new["se"] ** 2
    assert variances.mean() == pytest.approx((parts["sd"] ** 2).sum(), rel=0.01)


def test_the_test_of_curves_that_are_not_there_keeps_its_level():
    rng, p_values = np.random.default_rng(1), []
    for _ in range(60):
        data = DATA.assign(y=DATA.x + rng.normal(size=len(DATA)))
        p_values.append(nl.gam('y ~ x + s(x, g, bs="fs", k=4)', data).smooths["p_value"][0])
    assert np.count_nonzero(np.less(p_values, 0.05)) <= 7  # exceeded once in 100 at a level of 5%
    assert nl.gam(CURVES, DATA).smooths["p_value"][1] < 1e-10


@pytest.mark.parametrize(
    ("bars", "smooths"),
    [
        ("(1 | g)", 's(factor(g), bs="re", k=40)'),
        ("(x || g)", 's(factor(g), bs="re") + s(x, factor(g), bs="re")'),
        ("(x - 1 | g) + (1 | h)", 's(x, factor(g), bs="re") + s(factor(h), bs="re")'),
        ("(1 | school/arm)", 's(school, bs="re") + te(factor(school), arm, bs="re")'),
        ("(1 | school:g)", 's(factor(school), factor(g), bs="re")'),
    ],
)
def test_lme4s_terms_are_mgcvs(bars, smooths):
    fits = [nl.gam(f"y ~ x + {terms}", DATA) for terms in (bars, smooths)]
    assert_allclose(fits[0].fitted, fits[1].fitted, atol=1e-4)


@pytest.mark.parametrize("kind", [str, float, "category", "Int64"])
def test_a_group_may_have_any_type(kind):
    fit = nl.gam("y ~ x + (x || g)", DATA.astype({"g": kind}).iloc[::-1])
    assert_allclose(fit.fitted[::-1], nl.gam("y ~ x + (x || g)", DATA).fitted, atol=1e-6)


def test_a_variable_may_be_a_slope_and_a_group():
    fit = nl.gam("Reaction ~ Days + (1 | Days) + (0 + Days | Subject)", SLEEP)
    assert len(fit.coef) == 2 + 10 + 18
    line = fit.coef.iloc[0] + 20 * fit.coef["Days"]
    assert fit.predict({"Days": [20], "Subject": ["new"]}).item() == pytest.approx(line)


def test_nested_levels_have_coefficients_only_where_they_occur():
    fit = nl.gam("y ~ (1 | school/g)", DATA)
    assert len(fit.coef) == 1 + 20 + 40
    moved = fit.predict({"school": [0], "g": [39]}).item()
    assert moved == pytest.approx(fit.coef["(Intercept)"] + fit.coef["(1 | school).0"])
    assert fit.update(". ~ . - (1 | school:g)").formula == "y ~ (1 | school)"


def test_a_missing_group_gives_no_prediction():
    fit = nl.gam(CURVES, DATA)
    found = fit.predict({"x": [0.5, 0.5, np.nan], "g": [1, np.nan, 1]}, se=True)
    assert found["se"].isna().tolist() == found["fit"].isna().tolist() == [False, True, True]


def test_folds_of_subjects_predict_the_mean_curve():
    fits = {"curves": nl.gam(CURVES, DATA), "none": nl.gam("y ~ s(x, k=6)", DATA)}
    with pytest.warns(nl.NlregWarning, match="random effect of 0"):
        table = nl.compare(fits, folds=nl.folds(DATA, k=3, groups="g")).table
    assert table["rmse"].iloc[0] == pytest.approx(table["rmse"].iloc[1], rel=0.03)


@pytest.mark.parametrize("more", ["", ", id=1"])
def test_sz_curves_sum_to_zero(more, tmp_path):
    fit = nl.gam(f'y ~ s(x2) + s(x2, fac, bs="sz", k=5{more})', LEVELS)
    fit.save(tmp_path / "fit.nlreg", data=False)
    grid = pd.DataFrame({"x2": np.repeat([-1, 0.3, 0.8], 3), "fac": ["1", "2", "3"] * 3})
    own = nl.load(tmp_path / "fit.nlreg").predict(grid) - fit.predict(grid, exclude="s(x2, fac)")
    assert_allclose(own.to_numpy().reshape(3, 3).sum(axis=1), 0, atol=1e-8)
    reordered = LEVELS.assign(fac=LEVELS.fac.cat.reorder_categories(["3", "1", "2"]))
    other = fit.update(data=reordered)
    assert_allclose(other.fitted, fit.fitted, atol=1e-3)
    assert_allclose(other.smooths["statistic"], fit.smooths["statistic"], rtol=1e-3)


def test_smooths_with_one_id_share_their_basis_and_smoothness():
    fit = nl.gam('y ~ s(x0, k=7, id="a") + s(x2, id="a") + s(x2, by=fac, id=2) + fac', LEVELS)
    assert fit.coef.index.str.startswith("s(x2, id").sum() == 6
    assert len(fit.fit.solution.smoothness.rho) == 2


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("(x | g)", r"correlated.*\(x \|\| g\)"),
        ("(1 + x | g)", r"correlated.*\(1 \+ x \|\| g\)"),
        ("(0 + x + h | g)", "correlated"),
        ("(arm || g)", r"arm is a factor.*\(1 \| g:arm\)"),
        ("(0 | g)", "not a random effect"),
        ("I(x > 0 || h > 1)", r"Write \| to combine"),
        ("((x > 0 || h > 1) > 0)", r"Write \| to combine"),
        ('s(h, g, bs="fs")', "which is the group"),
        ('s(x, factor(g), arm, bs="fs")', r"interaction\(factor\(g\), arm\)"),
        ('s(g, bs="fs")', "no numeric variable"),
        ('s(x, g, bs="sz")', r"factor\(g\)"),
        ('s(x, g, bs="fs", xt="re")', "xt names the basis"),
        ('s(x, g, bs="fs", xt="ad")', "one penalty"),
        ('s(x, g, bs="fs", df=3)', "no argument 'df'"),
        ('s(x, factor(g), bs="sz", k=60)', 'limit is 2,000.*bs="fs"'),
        ('te(x, arm, bs=c("re", "cr"))', r"factor\(x\)"),
        ('te(x, arm, bs=c("cr", "fs"))', "factor"),
        ("s(x, id=1) + te(x, h, id=1)", "shares its id"),
        ("s(x, id=c(1, 2))", "id must be one"),
        ('s(arm, bs="re", xt=list(S=list(full)))', 'only diagonal.*bs="mrf"'),
        ('s(g, bs="re", xt=list(S=list(full)))', "its 40 levels"),
    ],
)
def test_what_is_refused_says_what_to_write(right, message):
    with pytest.raises(nl.FormulaError, match=message):
        nl.gam(f"y ~ {right}", DATA, env={"full": np.eye(2) + 1})


@pytest.mark.parametrize("fitter", [nl.lm, nl.glm, nl.mars])
def test_other_models_point_to_gam(fitter):
    with pytest.raises(nl.FormulaError, match=r"\(1 \| g\) is a random effect.*Use gam\(\)"):
        fitter("y ~ x + (1 | g)", DATA)


def test_the_plot_has_each_subjects_curve_over_its_own_range():
    fit = nl.gam(CURVES, DATA)
    ax = fit.plot([["x", "g"]]).axes[0]
    curves = ax.collections[0].get_segments()
    assert len(curves) == 40
    assert ax.get_title("left") == "40 levels of g"
    x, y = curves[3].T
    assert (x[0], x[-1]) == (DATA.x[DATA.g == 3].min(), DATA.x[DATA.g == 3].max())
    assert np.ptp(fit.predict({"x": x, "g": [3] * len(x)}) - y) < 1e-9  # the intercept apart
    assert_allclose(ax.lines[0].get_ydata(), fit.effects("x")["fit"])


def test_the_plot_draws_only_some_of_many_subjects():
    ax = nl.gam("y ~ x + (x || g)", subjects(1200, 3)).plot([["g", "x"]]).axes[0]
    assert len(ax.collections[0].get_segments()) == 200
    assert ax.get_title("left") == "200 of 1,200 levels of g"


def test_nested_effects_are_shown_only_where_they_occur():
    fit = nl.gam("y ~ (1 | school/g)", DATA)
    effects = fit.effects(["school", "g"])
    assert len(effects) == 40
    assert np.ptp(fit.predict(effects) - effects["fit"]) < 1e-9
    assert "school:g" in fit.plot().axes[1].get_xlabel()


def test_a_variance_that_the_first_iterations_remove_comes_back():
    data, right = subjects(130), 's(x, k=6) + s(x, g, bs="fs", k=4) + (1 | h)'
    rng = np.random.default_rng(0)
    data["h"] = rng.integers(110, size=len(data))
    data["y"] = (data.y + 0.4 * rng.normal(size=110)[data.h]) / 2
    shares = nl.gam(f"plogis(y) ~ {right}", data, family="betar").variance_components["sd"]
    logits = nl.gam(f"y ~ {right}", data).variance_components["sd"]
    assert_allclose(shares, logits[:-1], rtol=0.25)  # nearly the same model


def test_a_robust_fit_has_the_variances_of_least_squares_on_clean_data():
    fits = [nl.gam("y ~ s(x) + (x || g)", DATA, family=each) for each in ("huber", "gaussian")]
    assert_allclose(*(fit.variance_components["sd"][:2] for fit in fits), rtol=0.1)


def test_random_effects_may_be_the_only_terms(capfd):
    fit = nl.gam("y ~ 0 + (x || g)", subjects(120, 4))
    assert fit.smooths["p_value"].max() < 0.01
    assert capfd.readouterr() == ("", "")  # LAPACK prints if it is given an empty matrix
