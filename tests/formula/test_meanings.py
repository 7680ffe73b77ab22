"""Calls that would not mean what they mean in R, hints, and functions that look across rows."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from nlreg.errors import suggest

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RANDOM.normal(size=200),
        "x": RANDOM.normal(size=200),
        "z": RANDOM.normal(size=200),
        "k": np.arange(200) % 4 + 1,
        "f": pd.Categorical(np.resize(["2", "1", "4", "3"], 200)),
        "g": np.resize(["a", "b", "c"], 200),
    }
)
GAPS = DATA.assign(x=DATA["x"].mask(DATA.index.isin([5, 77, 131])))


def columns(right, data=DATA, **arguments):
    return nl.model_matrix(f"y ~ {right}", data, **arguments)[1]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("ifelse(x > 0, f, 0)", r"as.character\(f\) for its labels, or as.numeric\(f\)"),
        ("ifelse(x > 0, 'none', factor(k))", r"factor\(k\) is a factor"),
        ("if_else(x > 0, f, f)", "order of the levels"),
        ("as.numeric(as.vector(f))", "R would take the labels"),
        ("as.numeric(interaction(f, g))", r"factor\(interaction"),
        ("poly(x, 2, degree=3)", "too many unnamed constants"),
        ("I(x/max(x, n=9))", "no argument 'n'"),
        ("I(x - np.min(x, 0))", "at most 1 unnamed"),
        ("round(x, 0.5)", "whole number"),
        ("signif(x, 0)", "at least 1"),
        ("cbind(x, z, deparse.level=0)", "'deparse.level' is not offered"),
        ("bs(x, knots=c(-1, 1, use.names=FALSE))", "'use.names' is not offered"),
        ("C(f, treatment, '2')", "base='2'"),
        ("factor(g, exclude=NULL)", "level for missing values"),
        ("factor(ifelse(x > 0, g, NA), exclude='a')", "level for missing values"),
    ],
)
def test_a_call_with_another_meaning_in_r_is_refused(right, message):
    with pytest.raises(nl.FormulaError, match=message):
        columns(right)


def test_some_of_the_contrasts_survive_saving_and_are_not_ignored(tmp_path):
    fit = nl.lm("y ~ C(f, poly, 1) + C(g, treatment, 1)", DATA)
    line = nl.lm("y ~ as.numeric(f) + I(g == 'b')", DATA)
    for data in (True, False):
        fit.save(tmp_path / "fit", data=data)
        # The two designs span one space, so they differ by rounding alone.
        np.testing.assert_allclose(nl.load(tmp_path / "fit").predict(DATA), line.fitted, atol=1e-12)
    assert "Variable importance" in str(fit.summary())
    with pytest.raises(nl.FormulaError, match="a column for every level"):
        nl.knn("y ~ C(f, poly, 1)", DATA)


def test_b_splines_of_degree_zero_are_indicators_of_intervals():
    x = DATA["x"].to_numpy()
    expected = np.column_stack([(x >= -1) & (x < 0.5), x >= 0.5])
    np.testing.assert_array_equal(columns("bs(x, knots=c(-1, 0.5), degree=0) - 1"), expected)
    fit = nl.lm("y ~ bs(x, df=3, degree=0)", DATA)
    means = DATA["y"].groupby(pd.qcut(x, 4, labels=False)).mean()
    np.testing.assert_allclose(fit.predict({"x": [-99, 99]}), means[[0, 3]], rtol=1e-10)  # rounding
    with pytest.raises(nl.FormulaError, match="degree 0 and no knots"):
        columns("bs(x, degree=0)")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(y, k) ~ x", "response of gam.* with family=.cox.ph."),
        ("survival::Surv(y, k) ~ x", "response of gam.* with family=.cox.ph."),
        ("y ~ bs(x, knots=list(0, 1))", r"list\(\) is not offered"),
        ("y ~ t2(x, z)", r"t2\(\) is not offered. Use te"),
        ("y ~ rcs(x, 4)", r"rcs\(\) is not offered. Use ns"),
        ("y ~ x + (1 + x | f:g)", "not offered"),
        ("y ~ x + (x | factor(k))", "not offered"),
    ],
)
def test_well_known_r_spellings_are_said_not_to_be_offered(formula, message):
    with pytest.raises(nl.FormulaError, match=message) as error:
        nl.gam(formula, DATA)
    assert "Did you mean" not in str(error.value)


@pytest.mark.parametrize(
    ("typed", "known"),
    [
        ("betar", "huber"),
        ("Surv", "square"),
        ("list", "qlogis"),
        ("offset", "subset"),
        ("lag", "log"),
        ("gaulss", "gaussian"),
        ("x11", "x1"),
    ],
)
def test_no_hint_is_given_for_a_name_that_is_not_near(typed, known):
    assert suggest(typed, [known]) == ""


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("aeg", "age"), ("wieght", "weight"), ("Body.Mass", "body_mass"), ("horse", "horsepower")],
)
def test_a_slip_gets_a_hint(typed, meant):
    known = ["age", "weight", "body_mass", "horsepower", "height"]
    assert suggest(typed, known) == f" Did you mean {meant!r}?"


def fill_with_commonest(g):
    return pd.Series(g).fillna(pd.Series(g).mode()[0]).to_numpy()


def fill_by_group(x, g):
    return pd.Series(x).fillna(pd.Series(x).groupby(g).transform("mean")).to_numpy()


@pytest.mark.parametrize("data", [DATA, GAPS], ids=["complete", "gaps"])
@pytest.mark.parametrize(
    ("call", "function"),
    [
        ("f(x)", lambda x: np.where(np.isnan(x), np.nanmean(x), x)),
        ("f(x)", lambda x: pd.Series(x).ffill()),
        ("f(g)", fill_with_commonest),
        ("f(x, g)", fill_by_group),
        ("f(pmax(x, -2.3))", lambda x: np.where(x == -2.3, np.nanmedian(x), x)),
    ],
)
def test_a_function_that_fills_values_from_other_rows_is_refused(call, function, data):
    with pytest.raises(nl.FormulaError, match="depends on the other rows"):
        columns(call, data, env={"f": function})


def test_a_function_may_fill_with_what_it_is_given_or_take_no_missing_values():
    env = {
        "fill": lambda x, value: np.where(np.isnan(x), value, x),
        "rank_of": lambda g: [{"a": 1, "b": 2, "c": 3}[each] for each in g],
        "whole": lambda k: k.astype(int),
    }
    x = columns("fill(x, mean(x)) + rank_of(g) + whole(k)", GAPS, env=env)
    np.testing.assert_allclose(x.iloc[:, 1], GAPS["x"].fillna(GAPS["x"].mean()), rtol=1e-12)


@pytest.mark.parametrize("step", ["impute_mean", "impute_knn"])
@pytest.mark.parametrize("test", ["is.na(x)", "is.na(exp(x))", "I(!is.finite(x))"])
def test_is_na_sees_the_data_before_imputation(test, step, tmp_path):
    missing = GAPS["x"].isna()
    np.testing.assert_array_equal(
        columns(f"x + z + {test}", GAPS, preprocess=step).iloc[:, 3], missing
    )
    data = GAPS.assign(y=GAPS["z"] + 5 * missing + 0.01 * GAPS["y"])
    fit = nl.lm(f"y ~ x + z + {test}", data, preprocess=step)
    for rows in (True, False):
        fit.save(tmp_path / "fit", data=rows)
        new = nl.load(tmp_path / "fit").predict({"x": [0, np.nan], "z": [0, 0]})
        np.testing.assert_allclose(new, [0, 5], atol=0.03)  # five errors of the mean of 3 rows


def test_other_steps_keep_is_na_and_the_rows_that_it_marks():
    missing = GAPS["x"].isna()
    x = columns("is.na(x) + ifelse(is.na(x), 0, x) + z", GAPS, preprocess=["nzv", "yeo_johnson"])
    np.testing.assert_array_equal(x.T[1:3], [missing, GAPS["x"].fillna(0)])
    data = GAPS.assign(y=GAPS["z"] + missing)
    x = columns("x + z + is.na(x)", data, preprocess=["impute_mean", {"screen": {"top": 1}}])
    assert list(x) == ["(Intercept)", "z", "is.na(x)TRUE"]
    steps = ["impute_mean", "yeo_johnson"]
    both, alone = (columns(each, GAPS, preprocess=steps) for each in ("x + is.na(x)", "x"))
    np.testing.assert_array_equal(both["x"], alone["x"])
