"""Lists of formulas, as users write them."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    x, z, u = random.random((3, 300))
    y = np.sin(6 * x) + np.exp(z - 1) * random.normal(size=300)
    return pd.DataFrame({"y": y, "x": x, "z": z, "u": u, "g": np.resize(list("abc"), 300)})


def fitted(formula, data, **options):
    return nl.glm(formula, data, family="gaulss", **options)


def names(fit, parameter):
    return [name.partition(":")[2] for name in fit.coef.index if name.startswith(parameter)]


@pytest.mark.parametrize("text", ["list(y ~ x, ~ z)", " list(y~x,\n~z) ", ("y ~ x # mean", "~ z")])
def test_every_spelling_of_a_list_gives_the_same_fit(data, text):
    assert fitted(text, data).coef.equals(fitted(["y ~ x", "~ z"], data).coef)


def test_a_parameter_without_a_formula_is_a_constant(data):
    fit, least_squares = fitted("y ~ x", data), nl.lm("y ~ x", data)
    # It is then the normal linear model, by maximum likelihood. Fitting stops at about 7 digits.
    np.testing.assert_allclose(fit.coef[:2], least_squares.coef, 1e-6)
    assert fit.loglik == pytest.approx(least_squares.loglik)


@pytest.mark.parametrize(
    ("change", "mu", "sigma"),
    [
        (". ~ . + u", ["x", "u"], ["z"]),
        ([". ~ .", "~ . + u"], ["x"], ["z", "u"]),
        ("list(. ~ . - x, ~ 1)", [], []),
    ],
)
def test_each_formula_is_updated_by_its_own(data, change, mu, sigma):
    fit = fitted(["y ~ x", "~ z"], data).update(change)
    assert (names(fit, "mu")[1:], names(fit, "sigma")[1:]) == (mu, sigma)


def test_a_dot_is_every_column_but_the_response(data):
    fit = fitted(["y ~ . - g", "~ . - x - g"], data)
    assert (names(fit, "mu")[1:], names(fit, "sigma")[1:]) == (["x", "z", "u"], ["z", "u"])


def test_factors_are_coded_in_each_formula_alone(data):
    fit = fitted(["y ~ g - 1", "~ g"], data)
    assert names(fit, "mu") == ["ga", "gb", "gc"]
    assert names(fit, "sigma") == ["(Intercept)", "gb", "gc"]
    # Each group then has its own mean and deviation, to the 7 digits of the fit.
    groups, found = data.groupby("g")["y"], fit.predict({"g": list("abc")}, type="parameters")
    np.testing.assert_allclose(found, np.c_[groups.mean(), groups.std(ddof=0)], atol=1e-6)


@pytest.mark.parametrize(
    ("formulas", "shifted"),
    [(["y ~ x + offset(x)", "~ z"], "mu:x"), (["y ~ x", "~ z + offset(z)"], "sigma:z")],
)
def test_an_offset_belongs_to_its_own_formula(data, formulas, shifted):
    plain, fit = fitted(["y ~ x", "~ z"], data), fitted(formulas, data)
    # The same model, to the digits at which fitting stops.
    np.testing.assert_allclose(plain.coef - fit.coef, plain.coef.index == shifted, atol=1e-5)
    new = data.head()
    np.testing.assert_allclose(*(m.predict(new, type="link") for m in (fit, plain)), atol=1e-5)


def test_missing_values_in_any_formula_are_left_out_or_imputed(data):
    gaps = data.assign(z=data["z"].mask(data.index < 10))
    assert fitted(["y ~ x", "~ z"], gaps).nobs == 290
    imputed = fitted(["y ~ x", "~ z"], gaps, preprocess="impute_mean")
    by_hand = fitted(["y ~ x", "~ z"], gaps.fillna({"z": gaps["z"].mean()}))
    np.testing.assert_allclose(imputed.coef, by_hand.coef)


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        (["y ~ x", "~ z", "~ u"], "has 3 formulas, but the gaulss family takes 2"),
        (["y ~ x", "u ~ z"], "Only the first formula"),
        (["y ~ x", "~ log(y)"], "y is the response"),
        (["y ~ x", "1 + 2 ~ z"], "shared between predictors.*not offered"),
        ("list(y ~ x, ~ z, )", "empty formula"),
        (["~ x", "~ z"], "has no response"),
        (["y ~ x", "~ w"], "no column 'w'"),
    ],
)
def test_a_faulty_list_is_refused(data, formulas, message):
    with pytest.raises(nl.NlregError, match=message):
        fitted(formulas, data)


@pytest.mark.parametrize("rows", [True, False])
@pytest.mark.parametrize("steps", [None, "impute_mean", "yeo_johnson", "nzv", "corr"])
def test_a_list_survives_saving(data, rows, steps, tmp_path):
    formulas = ["y ~ s(x) + g", "~ poly(z, 2) + g - 1 + offset(u / 9)"]
    fit = nl.gam(formulas, data, family="gaulss", preprocess=steps)
    fit.save(tmp_path / "fit.nlreg", data=rows)
    loaded, new = nl.load(tmp_path / "fit.nlreg"), data.head()
    assert loaded.formula == fit.formula
    assert loaded.predict(new, type="parameters").equals(fit.predict(new, type="parameters"))
