"""mgcv's other bases and its arguments m=, pc=, d= and knots=."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.interpolate import BSpline

import nlreg as nl
from nlreg.terms.smooth.bs_sos import Spherical
from nlreg.terms.smooth.bsplines import BSplineBasis, derivative_root
from tests.terms.mgcv_bases import SETS, R, refit

CURVES = pd.DataFrame(SETS["pc"])


def check_against(fit, data, theirs, rows=slice(None)):
    ours, se = fit.predict(data, type="link", se=True).iloc[rows], np.array(theirs["se"])
    # The aim is half of mgcv's error. Most bases are its own; thin plate splines and adaptive
    # surfaces are near to it.
    assert np.max(np.abs(ours["fit"] - theirs["fit"]) / se) < 0.25
    assert_allclose(ours["se"], se, rtol=0.08)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"][:60])
def test_the_examples_in_mgcvs_help_pages_give_its_fits(case):
    fit = refit(case)
    check_against(fit, SETS[case["set"]], case, case["rows"])
    assert len(fit.coef) == case["rank"]
    if "new" in case:
        check_against(fit, case["new"]["data"], case["new"])


def test_an_adaptive_surface_is_as_near_the_truth_as_mgcvs():
    case = next(each for each in R["cases"] if each["set"] == "ad2" and "m=3" in each["formula"])
    truth = SETS["ad2"]["truth"][case["rows"]]
    ours = refit(case).fitted.to_numpy()[case["rows"]]
    assert np.std(ours - truth) < 1.02 * np.std(case["fit"] - truth)


@pytest.mark.parametrize("degree", range(6))
def test_b_splines_and_their_penalties_are_scipys(degree):
    rng = np.random.default_rng(degree)
    knots, beta = np.sort(rng.random(2 * degree + 7)), rng.normal(size=degree + 6)
    basis, spline = BSplineBasis(knots, degree), BSpline(knots, beta, degree)
    low, high = basis.breaks[[0, -1]]
    x = np.linspace(low, high, 50)
    assert_allclose(basis.evaluate([x]).dense() @ beta, spline(x), atol=1e-12)
    beyond = basis.evaluate([np.array([low - 2, high + 3, np.nan])]).dense() @ beta
    lines = spline([low, high, np.nan]) + [-2, 3, 0] * spline([low, high, low], nu=1)
    assert_allclose(beyond, lines, rtol=1e-9)
    for order in range(degree + 1):
        exact = quad(lambda t, nu: spline(t, nu) ** 2, low, high, (order,), points=basis.breaks)[0]
        ours = np.sum((derivative_root(knots, degree, order) @ beta) ** 2)
        assert ours == pytest.approx(exact * (high - low) ** (2 * order - 1), rel=1e-8)


@pytest.mark.parametrize("m", [1, 2, 3, 4])
def test_kernels_on_the_sphere_are_wahbas_integrals(m):
    chords = np.array([0.1, 0.7, 1.9])
    integrals = [
        quad(lambda h, z: (1 - h) ** m / np.sqrt(1 - 2 * h * z + h * h), 0, 1, (1 - r * r / 2,))[0]
        for r in chords
    ]
    ratios = Spherical(m)(chords) / (np.array(integrals) - 1 / (m + 1))
    assert_allclose(ratios, ratios[0], rtol=1e-7)


TERMS = [
    's(x, bs="ad", k=15, m=3)',
    's(x, z, bs="ad", k=7)',
    's(x, bs="bs", m=c(4, 2, 0))',
    's(x, bs="cp", m=1)',
    "s(x, m=1, by=fac)",
    "s(x, m=c(2, 0)) + x",
    's(x, z, bs="gp")',
    's(x, z, bs="ds", m=1)',
    's(x, z, bs="ts")',
    'te(x, z, I(sin(9 * z + x)), d=c(2, 1), k=c(10, 3), bs=c("ds", "cr"))',
    'te(x, z, bs=c("tp", "cc"), m=1)',
]


@pytest.mark.parametrize("term", TERMS)
def test_a_basis_ignores_units_and_order_and_is_saved(term, tmp_path):
    fit = nl.gam(f"y ~ {term}", CURVES)
    if "sin" not in term:
        moved = CURVES.assign(x=CURVES.x * 1e4 + 1e5, z=CURVES.z * 1e4)[::-1]
        # The searches stop at a gradient of 1e-4.
        assert_allclose(nl.gam(f"y ~ {term}", moved).fitted[::-1], fit.fitted, atol=2e-3)
    new = CURVES[:4].assign(x=[np.nan, -1, 0.5, 2])
    predicted = fit.predict(new)
    assert predicted.isna().tolist() == [True, False, False, False]
    for data in (True, False):
        fit.save(tmp_path / "fit.nlreg", data=data)
        loaded = nl.load(tmp_path / "fit.nlreg")
        assert loaded.predict(new).equals(predicted)
        assert loaded.smooths.equals(fit.smooths)


def test_a_point_constraint_holds_in_predictions_terms_and_effects():
    fit = nl.gam("y ~ s(x, pc=0.25) + s(z)", CURVES)
    terms = fit.predict({"x": [0.25], "z": [0.5]}, type="terms")
    assert terms.iloc[0, 0] == pytest.approx(0, abs=1e-12)
    curve = fit.effects("x")
    assert np.interp(0.25, curve["x"], curve["fit"]) == pytest.approx(0, abs=1e-3)
    assert_allclose(fit.fitted, nl.gam("y ~ s(x) + s(z)", CURVES).fitted, atol=1e-4)


def test_a_smooth_that_penalises_lines_is_not_tested_against_one():
    line = CURVES.assign(y=3 * CURVES.x + CURVES.z / 3)
    for term in ("s(x, m=1)", 's(x, bs="ps", m=c(2, 3))', 's(x, bs="gp", m=-3)'):
        row = nl.gam(f"y ~ {term}", line).smooths.iloc[0]
        assert row["p_value"] < 1e-10
        assert np.isnan(row["p_nonlinear"])


def test_knots_of_gam_reach_every_smooth_and_fold_and_are_saved(tmp_path):
    months = CURVES.assign(month=np.ceil(12 * CURVES.x))
    knots = {"month": [0.5, 12.5]}
    fit = nl.gam('y ~ s(month, bs="cp") + ti(month, z, bs=c("cc", "cr"))', months, knots=knots)
    knots["month"][0] = 0  # a later edit does not reach the model
    fit.save(tmp_path / "fit.nlreg")
    for each in (fit, nl.load(tmp_path / "fit.nlreg").update(subset="z > 0.1")):
        predicted = each.predict({"month": [0.5, 12.5, 1, 12], "z": 0.2})
        assert predicted[0] == pytest.approx(predicted[1])
        assert abs(predicted[2] - predicted[3]) > 1e-4
    own = 'y ~ s(month, bs="cp", knots=c(0.5, 12.5)) + ti(month, z, bs=c("cc", "cr"), knots=k)'
    other = nl.gam(own, months, env={"k": {"month": (0.5, 12.5)}})
    scores = nl.compare({"argument": fit, "terms": other}, folds=3).table
    assert scores["rmse"].iloc[0] == pytest.approx(scores["rmse"].iloc[1])


def test_knots_reach_a_fit_with_correlated_errors():
    fit = nl.gam('y ~ s(x, bs="cc")', CURVES, knots={"x": [-1, 2]}, rho=0.3)
    assert np.ptp(fit.predict({"x": [-1, 2]})) < 1e-10


def test_knots_may_be_dates():
    days = CURVES.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(CURVES.x * 300, "D"))
    ends = pd.to_datetime(["2020-01-01", "2021-01-01"])
    fit = nl.gam('y ~ s(day, bs="cc")', days, knots={"day": ends})
    assert np.ptp(fit.predict({"day": ends})) < 1e-10


@pytest.mark.parametrize("bs", ["bs", "ds"])
def test_a_long_tail_gets_knots_at_quantiles(bs):
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, 400)
    data = {"x": x, "y": rng.normal(np.log(x), 0.3)}
    fit = nl.gam(f'y ~ s(x, bs="{bs}")', data)
    assert_allclose(fit.fitted, nl.gam('y ~ s(x, bs="cr")', data).fitted)


def test_fx_may_free_one_margin():
    fits = [nl.gam(f"y ~ te(x, z, k=4, fx={fx})", CURVES) for fx in ("F", "c(T, F)", "T")]
    assert fits[0].edf < fits[1].edf < fits[2].edf == pytest.approx(16)


def test_a_dot_in_a_smooth_is_each_numeric_column_that_is_not_named_elsewhere():
    data = CURVES.assign(w=np.cos(np.arange(300)), flag=CURVES.x > 0.5, id=np.arange(300) % 7)

    def terms(formula):
        return nl.gam(formula, data).smooths["term"].tolist()

    assert terms("y ~ s(.)") == ["s(x)", "s(z)", "s(w)", "s(id)"]
    assert terms("y ~ s(., k=4) + w - id") == ["s(x, k = 4)", "s(z, k = 4)"]
    assert terms("y ~ s(.) + ti(x, z) + s(w, k=5) - id") == [
        "s(x)",
        "s(z)",
        "ti(x, z)",
        "s(w, k = 5)",
    ]
    fit = nl.gam("y ~ s(.) + . - id", data)
    assert_allclose(fit.fitted, nl.gam("y ~ s(x) + s(z) + s(w) + fac + flag", data).fitted)
    assert fit.update("~ . - s(w)").smooths["term"].tolist() == ["s(x)", "s(z)"]
    with pytest.raises(nl.FormulaError, match="there are none"):
        nl.gam("y ~ s(.)", data[["y", "fac"]])


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ('s(x, z, bs="so")', "Soap films are not offered. Use s"),
        ("t2(x, z)", "not offered. Use te"),
        ("s(x, sp=0.1)", "sp= is not offered.*df="),
        ("te(x, z, sp=c(1, 1))", "sp= is not offered"),
        ('s(x, bs="sc", xt="m+")', "shape="),
        ('s(x, bs="cr", xt=list(a=1))', "xt= is not offered"),
        ("s(x, xt=list(sumConv=FALSE))", r"sumConv=\) is not offered"),
        ('s(x, bs="bs", m=c(3, 2, 1, 0))', "more than two penalties"),
        ('s(x, bs="bs", m=c(2, 3))', "from 0 to 2"),
        ('s(x, z, bs="ds", m=c(1, 0))', "multiple of 0.5 from 0.5"),
        ('s(x, bs="gp", m=6)', "from -5 to 5"),
        ('s(x, bs="gp", m=c(2, 1, 3))', "at most 2"),
        ('s(x, m="a")', "m must be up to 2 numbers"),
        ('te(x, z, bs="ad")', "cannot be adaptive"),
        ('te(x, z, bs="tp", np=FALSE)', "np=FALSE is not offered"),
        ("te(x, z, d=c(2, 1))", "add up to its 2 variables"),
        ("ti(x, z, pc=c(0, 0))", "pc= is not offered in ti"),
        ("s(x, z, pc=0)", "one number for each variable"),
        ('s(x, bs="ad", df=5)', "df needs one penalty"),
        ('s(x, bs="ad", k=6)', "at least 8"),
        ('s(x, bs="ps", knots=c(0.2, 0.8))', "Widen the knots"),
        ("s(x, knots=c(0, 1))", 'write bs="cc"'),
        ('s(I(200 * x), z, bs="sos")', "cannot be a latitude"),
        ('s(x, z, bs="sos", m=-1)', "m=-1 is not offered"),
    ],
)
def test_what_is_not_offered_or_is_wrong_is_refused_with_advice(term, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.gam(f"y ~ {term}", CURVES)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"knots": {"xx": [0, 1]}}, "not a column"),
        ({"knots": [0, 1]}, "must be a dict"),
        ({"knots": {"x": ["a", "b"]}}, "finite numbers or dates"),
        ({"knots": {"z": [0, 0.5, 1]}}, r"what is smoothed is log\(z\)"),
        ({"paraPen": {}}, "not offered"),
        ({"sp": [1]}, "not offered"),
        ({"family": "mvn(d=2)"}, "not offered"),
    ],
)
def test_wrong_arguments_of_gam_are_refused(arguments, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.gam('y ~ s(x, bs="cc") + s(log(z))', CURVES, **arguments)
