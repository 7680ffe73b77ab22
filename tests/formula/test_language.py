"""Syntax, names, env, smooth calls, error messages and limits."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from nlreg.formula.language import engine
from nlreg.formula.language.algebra import update_formula
from nlreg.formula.sample import prepare

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "y": RANDOM.normal(size=40),
        "x": RANDOM.uniform(10, 80, 40),
        "z": RANDOM.normal(size=40),
        "k": np.arange(40) % 4,
        "group": np.resize(["a", "b", "c"], 40),
    }
)


def columns(right, data=DATA, **arguments):
    return nl.model_matrix(f"y ~ {right}", data, **arguments)[1]


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("I(x**2)", "I(x^2)"),
        ("poly(x, 2, raw=True)", "poly(x, 2, raw=TRUE)"),
        ("bs(x, knots=[25, 40])", "bs(x, knots=c(25, 40))"),
        ("bs(x, knots=(25, 40))", "bs(x, knots=c(25, 40))"),
        ("np.log(x) + np.maximum(z, 0)", "log(x) + pmax(z, 0)"),
        ("np.where(z > 0, x, np.pi)", "ifelse(z > 0, x, pi)"),
        ("I(x/np.std(x))", "I(x/sqrt(mean((x - mean(x))^2)))"),
        ("C(k)", "factor(k)"),
        ("C(group, Sum)", "C(group, contr.sum)"),
        ("C(group, base='b')", "relevel(group, ref='b')"),
        ("x +\n  z  # two lines", "x + z"),
    ],
)
def test_other_spellings(python, r):
    np.testing.assert_allclose(columns(python), columns(r), rtol=1e-14)


def test_formulaic_operators_are_as_we_rely_on():
    a, bc = engine.main_effects([0]), engine.main_effects([1, 2])
    expected = {
        "+": [(1,), (2,), (0,)],
        "-": [(1,), (2,)],
        ":": [(0, 1), (0, 2)],
        "*": [(1,), (2,), (0,), (0, 1), (0, 2)],
        "/": [(1,), (2,), (0, 1, 2)],
    }
    assert {s: engine.positions(engine.combine(bc, s, a)) for s in expected} == expected
    assert engine.positions(engine.combine(a, "%in%", bc)) == [(0, 1, 2)]


@pytest.mark.parametrize(
    "formula",
    [
        "wage~poly(age,4,raw=T)",
        "wage~age+I(age^2)+I(age^3)+I(age^4)",
        "wage~cbind(age,age^2,age^3,age^4)",
        "I(wage>250)~poly(age,4)",
        "wage~cut(age,4)",
        "wage~bs(age,knots=c(25,40,60))",
        "wage~ns(year,4)+ns(age,5)+education",
        "wage~s(year,df=4)+lo(age,span=0.7)+education",
        "wage~lo(year,age,span=0.5)+education",
        "I(wage>250)~year+s(age,df=5)+education",
    ],
)
def test_the_formulas_of_islr_chapter_7(formula):
    wage = nl.datasets.load("wage")
    y, x = nl.model_matrix(formula, wage, subset='(education != "1. < HS Grad")')
    assert len(y) == len(x) == 3000 - 268  # the book's table of education
    assert x.columns.is_unique
    assert np.linalg.matrix_rank(x / x.abs().max()) == x.shape[1]


@pytest.mark.parametrize(
    ("formula", "pointed_at", "message"),
    [
        ("y ~ x + * z", "* z", "Unexpected '*'"),
        ("y ~ x +", "", "ends where a name"),
        ("y ~ log(x + z", "(x + z", "never closed"),
        ("y ~ x) + z", ") + z", "Unexpected ')'"),
        ("y ~ body mass", "mass", "backticks"),
        ("y ~ I(group == 'a)", "'a)", "quote is never closed"),
        ("y ~ I(x > 1 and z > 1)", "and z > 1)", "Write &"),
        ("y ~ I(0 < x < 9)", "< 9)", "cannot be chained"),
        ("y = x", "= x", "~ between"),
        ("y + x", "", "no ~"),
        ("y ~ x ~ z", "~ z", "one ~"),
        ("y ~ d$x", "$x", "column alone"),
        ("y ~ 2:x", "2:x", "inside I()"),
        ("y ~ x^0.5", "^0.5", "I(x^0.5)"),
        ("y ~ x + grup", "grup", "Did you mean 'group'"),
        ("y ~ . - grup", "grup", "Did you mean 'group'"),
        ("y ~ sqr(x)", "sqr(x)", "Did you mean 'sqrt'"),
        ("y ~ cumsum(x)", "cumsum(x)", "other rows"),
        ("y ~ log(s(x))", "s(x))", "term of its own"),
        ("y ~ __import__('os')", "__import__('os')", "no function"),
        ("y ~ np.load('f')", "np.load('f')", "no function"),
        ("y ~ x + DATA", "DATA", "no column"),
        ("y ~ x +\n z +\n , k", ", k", "Unexpected ','"),
    ],
)
def test_errors_point_at_their_place(formula, pointed_at, message):
    with pytest.raises(nl.FormulaError) as error:
        prepare(formula, DATA)
    text, line, caret = str(error.value).split("\n")
    assert message in text
    assert line[caret.index("^") :] == pointed_at


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("bs(x, dgree=2)", r"In bs\(x, dgree = 2\).*Did you mean 'degree'"),
        ("bs(x, df=2)", "df must be .* at least 3"),
        ("ns(x, df=2.5)", "whole number"),
        ("ns(x, df=k)", "df must be a constant"),
        ("ns(x, df=3, df=4)", "given twice"),
        ("cut(x)", "needs the argument 'breaks'"),
        ("fourier(x, 2)", "needs the period"),
        ("pw(x, degree=1, continuity=1)", "below the degree"),
        ("log(group)", r"In log\(group\), it needs numbers"),
        ("I(group == c('a', 'b'))", "%in%"),
        ("I(x > 'high')", "neither a number nor a date"),
        ("I(mean(x))", "is a constant"),
        ("relevel(group, 'bb')", "no level 'bb'"),
        ("C(group, c(1, 2))", "contr must be one of"),
        ("x + (1 | group)", r"random effect, which only gam\(\) fits"),
        ("x - offset(z)", r"offset\(-x\)"),
        ("s(x)", r"only gam\(\) fits"),
    ],
)
def test_errors_name_the_term_and_the_cause(right, message):
    with pytest.raises(nl.NlregError, match=message):
        prepare(f"y ~ {right}", DATA)


def test_a_power_of_one_term_warns_on_every_call():
    for _ in range(2):
        with pytest.warns(nl.NlregWarning, match=r"write I\(x\^2\)"):
            assert list(columns("x + x^2")) == ["(Intercept)", "x"]
    with pytest.warns(nl.NlregWarning, match=r"write I\(x\^2\)"):
        assert update_formula("y ~ x", ". ~ . + x^2") == "y ~ x"


def test_update_warns_of_a_term_that_is_not_there():
    with pytest.warns(nl.NlregWarning, match=r"s\(x\) is not a term"):
        assert update_formula("y ~ s(x, 4) + z", ". ~ . - s(x)") == "y ~ s(x, 4) + z"


def test_update_keeps_brackets_and_can_remove_an_offset():
    assert update_formula("y ~ (x > 1) + offset(z)", "~ . + k - offset(z)") == "y ~ (x > 1) + k"


def test_the_dot_is_written_out():
    data = DATA.rename(columns={"z": "my z"})
    assert prepare("log(x) ~ . - k - y", data).design.expanded == "log(x) ~ `my z` + group"


def test_env_supplies_constants_which_are_stored():
    env = {"d": np.int64(4), "at": [25, 40], "chosen": {"a"}, "unused": object()}
    design = prepare(
        "y ~ ns(x, df=d) + bs(x, knots=at) + I(group %in% chosen)", DATA, env=env
    ).design
    assert design.names[1] == "ns(x, df = d)1"
    assert set(design.constants) == {"d", "at", "chosen"}
    expected = columns("ns(x, 4) + bs(x, knots=c(25, 40)) + I(group == 'a')")
    np.testing.assert_array_equal(design.matrix(design.scope(design.read(DATA)[0])), expected)


def test_a_column_hides_a_constant_except_in_a_setting():
    data = DATA.assign(T=DATA["z"])
    x = columns("k + T + poly(x, degree=k, raw=T)", data, env={"k": 2})
    np.testing.assert_array_equal(x.T[1:], [data["k"], data["z"], data["x"], data["x"] ** 2])


def test_env_supplies_functions():
    env = {"above": lambda x, at: np.maximum(x - at, 0), "ends": lambda x: [x.min() - 1, 99]}
    design = prepare("y ~ above(x, at=mean(x)) + ns(x, Boundary=ends(x))", DATA, env=env).design
    assert design.functions == env
    assert design.matrix(design.scope(design.read({"x": 90})[0]))[0, 1] == 90 - DATA["x"].mean()


def test_a_function_that_looks_across_rows_is_refused():
    with pytest.raises(nl.FormulaError, match="depends on the other rows"):
        columns("centre(x)", env={"centre": lambda x: x - x.mean()})


def test_a_function_cannot_change_the_data_and_its_failure_names_the_term():
    def double_in_place(x):
        x *= 2
        return x

    x = columns("f(x) + x", env={"f": double_in_place})
    np.testing.assert_array_equal(x.T[1:], [2 * DATA["x"], DATA["x"]])
    with pytest.raises(nl.FormulaError, match=r"In f\(x\), the function raised ZeroDivisionError"):
        columns("f(x)", env={"f": lambda x: 1 // 0})


def test_smooth_calls_are_evaluated():
    formula = "y ~ s(log(x), 4) + z + te(x, z, k=c(d, 5), by=group) + s(k, bs='re')"
    sample = prepare(formula, DATA, env={"d": 3}, smooths=True)
    first, second, third = sample.design.smooths
    assert sample.design.names == ("(Intercept)", "z")
    assert (first.label, first.input_labels, first.positional) == (
        "s(log(x), 4)",
        ("log(x)",),
        (4,),
    )
    np.testing.assert_array_equal(first.inputs(sample.scope)[0], np.log(DATA["x"]))
    assert (second.options, second.variables) == ({"k": (3, 5)}, ("x", "z", "group"))
    assert second.by(sample.scope).levels == ("a", "b", "c")
    assert third.inputs(sample.scope)[0].levels == ("0", "1", "2", "3")
    assert [each.name for each in sample.design.variables if each.grouping] == ["k"]
    with pytest.raises(nl.FormulaError, match=r"by=g.*te\(x, z\)"):
        prepare("y ~ s(x) * group", DATA, smooths=True)


def test_model_matrix_takes_a_smooth_as_its_variable():
    x = columns("z + s(x, df=4) + k")
    assert list(x) == ["(Intercept)", "z", "s(x, df = 4)", "k"]
    np.testing.assert_array_equal(x["s(x, df = 4)"], DATA["x"])


def test_a_sum_of_thousands_of_terms_is_not_deep():
    data = pd.DataFrame(np.ones((2, 2000))).add_prefix("x")
    total = " + ".join(data)
    assert nl.model_matrix(f"~ {total} + I({total})", data)[1].iloc[0].tolist() == [1] * 2001 + [
        2000
    ]


@pytest.mark.parametrize(
    ("right", "limit"),
    [
        (".^5", "80,000"),
        (".^2", "10,000"),
        ("(" * 5000 + "x1" + ")" * 5000, "100"),
        ("-" * 5000 + "x1", "100"),
        ("I(" + "x1^" * 5000 + "2)", "100"),
        ("I(" + "(" * 40 + "x1" + "^2*2+1>0&T|F)" * 40 + ")", "100"),
        ("x1 + " * 30_000 + "x1", "100,000"),
        (":".join(f"x{i}" for i in range(40)), "32"),
        ("*".join(f"x{i}" for i in range(30)), "80,000"),
        ("bs(x1, df=1e9)", "10,000"),
        ("fourier(x1, 4000, 1) + fourier(x2, 4000, 1)", "10,000"),
        ("poly(x1, x2, x3, x4, x5, degree=25, raw=T)", "10,000"),
        ("factor(x1):factor(x2):factor(x3)", "10,000"),
        ("bs(x1, knots=1:1e12)", "100,000"),
    ],
    ids=lambda text: text[:30],
)
def test_limits_are_stated_when_passed(right, limit):
    data = pd.DataFrame(RANDOM.random((30, 200))).add_prefix("x")
    with pytest.raises(nl.FormulaError, match=rf"(limit|at most|within)\D* {limit}\b"):
        nl.model_matrix(f"~ {right}", data)


def test_many_levels_are_refused_as_columns_but_not_as_a_random_effect():
    data = {"y": np.zeros(250_000), "id": np.arange(250_000), "school": np.arange(250_000) % 20_000}
    with pytest.raises(nl.DataError, match="250,000 levels, and the limit is 200,000"):
        prepare("y ~ factor(id)", data)
    with pytest.raises(nl.FormulaError, match=r"factor\(school\) would have 19,999 columns"):
        prepare("y ~ factor(school)", data)
    sample = prepare("y ~ s(school, bs='re')", data, smooths=True)
    assert len(sample.design.smooths[0].inputs(sample.scope)[0].levels) == 20_000
