"""Smooths of known shape: the fit, its intervals and its tests."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import isotonic_regression, minimize
from scipy.special import expit

import nlreg as nl
from nlreg.inference.shape_tests import Scores, cone_test

RISING = "s(x, shape='increasing')"
# It reaches far beyond the data on both sides.
GRID = pd.DataFrame({"x": np.linspace(-1, 2, 601), "z": 0.5, "g": "b", "id": "i3", "w": 1.0})


def simulated(n=300, seed=0):
    """A curve that rises and then dips, so that every shape binds, in responses of many kinds."""
    rng = np.random.default_rng(seed)
    x, z, w = rng.random((3, n))
    eta = 2 * expit(20 * (x - 0.4)) - np.exp(-(((x - 0.8) / 0.1) ** 2)) + np.sin(6 * z) / 2 - 1
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "w": w + 0.5,
            "g": rng.choice(["a", "b", "c"], n),
            "id": [f"i{each % 120}" for each in range(n)],
            "y": rng.normal(eta, 0.4),
            "event": rng.binomial(1, expit(2 * eta)),
            "count": rng.negative_binomial(5, 5 / (5 + np.exp(eta + 1))),
            "amount": rng.gamma(8, np.exp(-eta / 2) / 8),
            "grade": 1 + np.digitize(2 * eta + rng.logistic(size=n), [-1, 0, 1.5]),
            "time": rng.exponential(np.exp(-eta)),
            "status": rng.random(n) < 0.8,
        }
    )


DATA = simulated()


@pytest.fixture(scope="module")
def fit():
    return nl.gam(f"y ~ {RISING} + s(z) + g", DATA)


def assert_rises(values, order=1, sign=1, slack=1e-12):
    assert (sign * np.diff(np.asarray(values), order, axis=0)).min() >= -slack


def assert_band_rises(band, sign=1):
    assert_rises(band["fit"], sign=sign)
    for limit in ("lower", "upper"):  # each is the end of a search, to a millionth of its error
        assert_rises(band[limit], sign=sign, slack=1e-6)
    assert (np.asarray(band["upper"]) > np.asarray(band["lower"])).all()


@pytest.mark.parametrize(
    ("shape", "bs", "signs"),
    [
        ("'increasing'", "mpi", {1: 1}),
        ("'decreasing'", "mpd", {1: -1}),
        ("'convex'", "cx", {2: 1}),
        ("'concave'", "cv", {2: -1}),
        ("c('increasing', 'convex')", "micx", {1: 1, 2: 1}),
        ("c('concave', 'increasing')", "micv", {1: 1, 2: -1}),
        ("c('decreasing', 'convex')", "mdcx", {1: -1, 2: 1}),
        ("c('decreasing', 'concave')", "mdcv", {1: -1, 2: -1}),
    ],
)
def test_the_shape_holds_everywhere_in_the_fit_and_its_draws(shape, bs, signs):
    data = DATA.assign(y=DATA.y * signs.get(1, 1))
    fit = nl.gam(f"y ~ s(x, shape={shape}) + s(z)", data)
    curve, draws = fit.predict(GRID), fit.simulate(GRID, n=50, what="mean")
    assert np.ptp(curve) > 1
    for order, sign in signs.items():
        assert_rises(curve, order, sign)
        assert_rises(draws, order, sign)
        band = fit.derivatives("x", order)
        assert (sign * band[["fit", "lower", "upper"]] >= 0).all(axis=None)
        assert (band["upper"] > band["lower"]).all()
    assert nl.gam(f"y ~ s(x, bs='{bs}') + s(z)", data).predict(GRID).equals(curve)


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        ("event ~ {} + s(z)", {"family": "binomial"}),
        ("count ~ {} + s(z)", {"family": "nb"}),
        ("amount ~ {} + s(z)", {"family": "Gamma"}),
        ("grade ~ {} + s(z)", {"family": "ocat"}),
        ("Surv(time, status) ~ {} + s(z)", {"family": "cox.ph"}),
        ("y ~ {} + s(z)", {"family": "huber"}),
        ("list(y ~ {0} + s(z), ~ {0})", {"family": "gaulss"}),
        ("y ~ {} + s(z)", {"qu": 0.8}),
        ("y ~ {} + lo(z)", {}),
        ("y ~ {} + (1 | id) + (1 | g)", {}),
        ("y ~ {} + s(z, g, bs='fs', k=4)", {}),
        ("y ~ {} + s(z)", {"rho": "REML"}),
        ("y ~ {} + s(w, bs='mpi')", {"select": True}),
        ("y ~ {} + s(z)", {"method": "GCV"}),
        ("y ~ {} + s(z)", {"cluster": "id"}),
        ("y ~ g + s(x, by=g, bs='mpi')", {}),
        ("y ~ g + s(x, by=g, bs='mpi', id=1)", {}),
        ("y ~ s(x, by=w, bs='mpiBy')", {}),
        ("y ~ s(x, df=6, bs='mpi') + s(z, df=4)", {}),
        ("y ~ s(x, fx=TRUE, bs='mpi')", {}),
    ],
)
def test_any_model_keeps_the_shape_in_its_curve_and_its_limits(formula, arguments):
    fit = (nl.qgam if "qu" in arguments else nl.gam)(formula.format(RISING), DATA, **arguments)
    assert fit.converged
    assert_band_rises(fit.predict(GRID, type="link", se=True))
    assert fit.smooths["p_value"][0] < 1e-3
    assert "shape" in set(fit.checks().table["check"])


def test_an_unpenalised_fit_has_the_greatest_likelihood_among_rising_coefficients():
    fit = nl.gam("count ~ s(x, bs='mpi', fx=TRUE, k=8)", DATA, family="poisson")
    x = fit.fit.solution.smooths[0].basis.evaluate([DATA.x.to_numpy()]).dense() @ np.tri(8)
    y = DATA["count"].to_numpy()

    def loss(steps):
        return np.exp(x @ steps).sum() - y @ x @ steps, (np.exp(x @ steps) - y) @ x

    bounds = [(None, None)] + [(0, None)] * 7
    best = minimize(loss, np.zeros(8), jac=True, bounds=bounds, tol=1e-14).x
    np.testing.assert_allclose(fit.predict(type="link"), x @ best, atol=1e-5)
    assert fit.edf == pytest.approx(1 + np.count_nonzero(best[1:]))


def test_the_edf_is_the_sum_of_each_responses_pull_on_its_own_fit():
    data, formula = simulated(40), "y ~ s(x, df=6, bs='mpi') + z"
    fit, pulls = nl.gam(formula, data), 0
    for row, move in enumerate(1e-6 * np.eye(40)):
        pulls += (nl.gam(formula, data.assign(y=data.y + move)).fitted - fit.fitted)[row] / 1e-6
    assert fit.edf == pytest.approx(pulls, abs=1e-4)
    assert fit.edf < 7.5  # some constraint binds


def test_precise_doses_get_the_isotonic_regression_of_their_means():
    means = np.array([0, 0.1, 3, 2.6, 2.7, 5])
    dose = np.repeat([0, 1, 3, 10, 30, 100], 20)
    y = np.repeat(means, 20) + np.tile([-0.01, 0.01], 60)
    fit = nl.gam("y ~ s(dose, shape='increasing')", pd.DataFrame({"dose": dose, "y": y}))
    np.testing.assert_allclose(fit.fitted[::20], isotonic_regression(means).x, atol=0.005)


def test_far_from_the_constraints_the_interval_is_walds():
    fit = nl.gam(f"y ~ {RISING}", DATA.assign(y=DATA.y + 100 * DATA.x))
    band, times = fit.predict(DATA, se=True), stats.t.ppf(0.975, fit.df_residual)
    np.testing.assert_allclose(band["upper"], band["fit"] + times * band["se"])
    np.testing.assert_allclose(band["lower"], band["fit"] - times * band["se"])


def test_every_kind_of_band_has_the_shape(fit):
    assert_band_rises(fit.effects("x", scale="response"))
    table = fit.avg_predictions(at={"x": np.linspace(0, 1, 40)}, simultaneous=True).table
    assert_band_rises(table.rename(columns={"estimate": "fit"}))
    assert_band_rises(fit.predict(GRID, exclude=["s(z)"], se=True))
    terms = fit.predict(GRID, type="terms", se=True)
    assert_band_rises(terms.xs('s(x, shape = "increasing")', axis=1, level=1))
    assert_band_rises(fit.curve("x", simultaneous=True))
    slopes = fit.avg_slopes(["x"], at={"x": [0.05, 0.4, 0.75]}).table
    assert slopes["lower"].gt(0).tolist() == [False, True, False]
    assert slopes["lower"].min() == 0 < slopes["upper"].min()
    assert fit.avg_comparisons({"x": (0.65, 0.8)}).table["lower"][0] == 0


def test_limits_keep_the_shape_through_a_falling_link_and_in_survival():
    fit = nl.gam(f"amount ~ {RISING}", DATA, family="Gamma")
    assert_band_rises(fit.effects("x", scale="response"), sign=-1)
    cox = nl.gam(f"Surv(time, status) ~ {RISING}", DATA, family="cox.ph")
    assert_band_rises(cox.predict(GRID[200:400], type="survival", times=1, se=True), sign=-1)
    table = cox.avg_predictions(at={"x": np.linspace(0, 1, 30), "time": 1}).table
    assert_band_rises(table.rename(columns={"estimate": "fit"}), sign=-1)


def test_the_journals_contrasts_keep_their_sign():
    data = DATA.assign(y=DATA.y - 2 * expit(20 * (DATA.x - 0.4)) + 3 * DATA.x.clip(upper=0.3))
    row = nl.gam(f"y ~ {RISING}", data).journal_table().table.iloc[2]
    assert 2 * row["estimate"] - row["upper"] < 0 <= row["lower"]  # as a symmetric one would not


def test_a_row_has_the_same_interval_alone(fit):
    whole = fit.predict(DATA, se=True)
    alone = pd.concat([fit.predict(DATA[row : row + 1], se=True) for row in range(5)])
    np.testing.assert_allclose(alone, whole[:5], atol=1e-8)
    assert fit.predict(DATA[:2].assign(x=[np.nan, 0.5]), se=True).isna().sum().tolist() == [1] * 4


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_a_truth_of_the_opposite_shape_gives_a_flat_fit_and_is_pointed_out(unit):
    data = DATA.assign(y=unit * DATA.y)
    fit = nl.gam("y ~ s(x, shape='decreasing')", data)
    np.testing.assert_allclose(fit.fitted, data.y.mean(), atol=1e-12 * unit)
    assert fit.smooths.loc[0, ["edf", "p_value", "p_nonlinear"]].tolist() == [0, 1, 1]
    assert_band_rises(fit.predict(GRID, se=True) / unit, sign=-1)
    failed = fit.checks().table.query("not passed")["check"].tolist()
    assert "shape" in failed and "basis size" not in failed
    assert "contradict the shape" in str(fit.summary()) and "k = 20" in str(fit.summary())


def test_units_and_direction_change_nothing(fit):
    other = nl.gam(f"y ~ {RISING} + s(z) + g", DATA.assign(x=1e6 * DATA.x + 5, y=1e-9 * DATA.y))
    np.testing.assert_allclose(1e9 * other.fitted, fit.fitted, atol=1e-4)
    assert other.edf == pytest.approx(fit.edf, abs=1e-3)
    mirrored = nl.gam("I(-y) ~ s(x, shape='decreasing') + s(z) + g", DATA)
    np.testing.assert_allclose(-mirrored.fitted, fit.fitted, atol=1e-8)


def test_a_sigmoid_is_fitted_better_than_by_a_free_smooth_and_its_flat_stretch_is_covered():
    rng, x = np.random.default_rng(1), np.linspace(0, 1, 200)
    truth, errors, covered = 4 * expit(40 * (x - 0.5)), np.zeros(2), []
    for _ in range(30):
        data = pd.DataFrame({"x": x, "y": rng.normal(truth)})
        shaped, free = nl.gam(f"y ~ {RISING}", data), nl.gam("y ~ s(x)", data)
        errors += [np.mean((each.fitted - truth) ** 2) for each in (shaped, free)]
        band = shaped.predict(se=True)
        covered.append(((band["lower"] <= truth) & (truth <= band["upper"]))[np.abs(x - 0.5) > 0.2])
    assert errors[0] < 0.7 * errors[1]
    assert np.mean(covered) > 0.92


def test_the_basis_grows_for_a_sharp_rise():
    rng = np.random.default_rng(0)
    x = rng.random(5000)
    truth = 3 * expit(150 * (x - 0.4))
    fit = nl.gam(f"y ~ {RISING}", pd.DataFrame({"x": x, "y": rng.normal(truth, 0.3)}))
    assert np.sqrt(np.mean((fit.fitted - truth) ** 2)) < 0.03  # 20 functions leave 0.15
    assert "contradict" not in str(fit.summary())


def test_independent_edges_give_the_binomial_mixture_of_chi_squares():
    scores, df = Scores(np.array([2.0, -1, 1, -3, 1.5]), np.eye(5)), np.arange(1, 6)
    deviance, p_value = cone_test(scores, np.array([], int), 1, np.inf)
    assert deviance == pytest.approx(7.25)
    expected = stats.binom.pmf(df, 5, 0.5) @ stats.chi2.sf(7.25, df)
    assert p_value == pytest.approx(expected, rel=0.03)  # the weights are simulated
    deviance, p_value = cone_test(scores, np.array([1]), 1, np.inf)
    assert deviance == pytest.approx(8.25)
    expected = stats.binom.pmf(df - 1, 4, 0.5) @ stats.chi2.sf(8.25, df)
    assert p_value == pytest.approx(expected, rel=0.03)


def test_with_three_doses_the_test_is_bartholomews():
    y = np.repeat([0, 0.3, 0.9], 10) + np.tile([-1, 1], 15)
    fit = nl.gam(f"y ~ {RISING}", pd.DataFrame({"x": np.repeat([0, 1, 2], 10), "y": y}))
    df = 30 - 1 - fit.smooths["ref_df"][0]
    ratio = 10 * 0.42 / (fit.deviance / df)
    # Three equal groups have one, two and three levels with chances of 1/3, 1/2 and 1/6.
    expected = stats.f.sf(ratio, 1, df) / 2 + stats.f.sf(ratio / 2, 2, df) / 6
    assert fit.smooths["p_value"][0] == pytest.approx(expected, rel=0.05)  # simulated weights


def test_the_p_values_of_no_effect_are_uniform():
    rng, found = np.random.default_rng(0), []
    for _ in range(100):
        data = pd.DataFrame({"x": rng.random(60), "y": rng.normal(size=60)})
        found.append(nl.gam("y ~ s(x, bs='mpi', k=8)", data).smooths["p_value"][0])
    # Within 2.5 binomial standard errors. Above about 0.7 they are 1, as the fit is flat.
    assert np.mean(np.less(found, 0.4)) == pytest.approx(0.4, abs=0.12)
    assert np.mean(np.less(found, 0.05)) <= 0.1


def test_anova_has_the_summarys_tests(fit):
    own = fit.smooths.iloc[0]
    for smaller, p_value in (("", own["p_value"]), (" + x", own["p_nonlinear"])):
        table = nl.anova(nl.gam(f"y ~ s(z) + g{smaller}", DATA), fit).table
        assert table["p_value"].iloc[1] == pytest.approx(p_value, rel=1e-9, abs=0)
    assert nl.anova(nl.gam("y ~ g", DATA), fit).table["p_value"].iloc[1] < 1e-10
    assert own["p_value"] in nl.anova(fit).table["p_value"].tolist()


@pytest.mark.parametrize("data", [True, False])
def test_a_saved_fit_keeps_its_shape(fit, tmp_path, data):
    fit.save(tmp_path / "fit.nlreg", data=data)
    loaded = nl.load(tmp_path / "fit.nlreg")
    assert loaded.predict(GRID, se=True).equals(fit.predict(GRID, se=True))
    assert loaded.simulate(n=3, what="coef").equals(fit.simulate(n=3, what="coef"))
    assert str(loaded.summary()) == str(fit.summary())


def test_resampling_refits_with_the_shape(fit):
    grid = {"known": ["increasing", "decreasing"]}
    tuned = nl.tune(nl.gam, "y ~ s(x, shape=known)", DATA, grid, folds=3)
    assert np.ptp(tuned.predict(GRID)) > 1
    assert_rises(tuned.predict(GRID))
    slope = fit.avg_slopes(["x"], bootstrap=20).table
    assert slope["std_error"][0] == pytest.approx(fit.avg_slopes(["x"]).table["std_error"][0], 0.7)


def test_as_in_scam_only_the_by_bases_leave_a_varying_coefficient_uncentred():
    data = DATA.assign(y=(DATA.y + 5) * DATA.w)
    terms = ("bs='mpi'", "bs='mpiBy'", "shape='increasing'")
    fits = [nl.gam(f"y ~ s(x, by=w, {term}) - 1", data) for term in terms]
    centred, *others = (each.predict(data.assign(w=1.0)).mean() for each in fits)
    assert centred == pytest.approx(0, abs=1e-10)
    assert others == pytest.approx([DATA.y.mean() + 5] * 2, abs=0.1)  # the noise


def test_knots_and_a_point_of_zero():
    term = "s(x, shape='increasing', pc=0.2, knots=c(0, 0.3, 0.5, 1))"
    fit = nl.gam(f"y ~ {term} - 1", DATA)
    assert "increasing cubic spline, k = 6" in str(fit.summary())
    assert fit.predict(pd.DataFrame({"x": [0.2]}))[0] == pytest.approx(0, abs=1e-12)
    assert_rises(fit.predict(GRID))


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("s(x, shape='increase')", "increasing"),
        ("s(x, shape=1)", "shape"),
        ("s(x, shape=c('increasing', 'decreasing'))", "one of each"),
        ("s(x, shape='convex', bs='mpi')", "Give one of them"),
        ("s(x, shape='convex', bs='cc')", "Drop bs="),
        ("s(x, z, shape='convex')", "one variable"),
        ("s(g, shape='convex')", "is a factor"),
        ("s(event, shape='convex')", "fewer than 3 distinct values"),
        ("s(x, bs='mpi', m=3)", "m can only be 2"),
        ("s(x, bs='mpi', k=500)", "160"),
        ("s(x, bs='mpi', k=6, df=6)", "at most 5"),
        ("s(grade, bs='mpi', k=6, fx=TRUE)", "4 distinct values"),
        ("s(x, bs='mpi', k=10, knots=c(0, 0.5, 1))", r"k \+ 4"),
        ("te(x, z, shape='increasing')", r"Only s\(\) of one"),
        ("te(x, z, bs=c('mpi', 'cr'))", "A surface cannot be given a shape"),
        ("s(x, z, bs='tedmi')", "A surface cannot be given a shape"),
        ("s(x, z, bs=c('tesmd1', 'ps'))", "A surface cannot be given a shape"),
        ("s(x, shape='convex', bs='ts')", "select=True"),
        ("s(x, bs='miso')", "pc=a"),
        ("s(x, bs='ipo')", "link='log'"),
        ("x + s(x, bs='mpi')", r'slope of s\(x, bs = "mpi"\)'),
    ],
)
def test_what_cannot_be_fitted_says_why(terms, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.gam(f"y ~ {terms}", DATA)
