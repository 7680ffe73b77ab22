"""The equation that a model prints, worked out by hand, gives its predictions."""

import re

import numpy as np
from scipy.special import expit

import nlreg as nl
from tests.contract.models import every_model, frame

DATA = frame()
FORM_ONLY = ("loess", "svr", "knn", "som")  # too long to read, so written as f(...)
INVERSES = {"y": lambda eta: eta, "log(y)": np.exp}


def statements(equation):
    """Each printed "left = right" on one line, the main one first."""
    text = re.sub(r"\n +", " ", equation.to_text(digits=17))
    found = (re.fullmatch(r"(y|\w+\(\w+\)) = (.*)", line) for line in text.splitlines())
    return [(each[1], each[2]) for each in found if each]


def evaluate(text, values):
    """The arithmetic in `text`, in which the keys of `values` stand for their columns."""
    names = sorted(values, key=len, reverse=True)
    pattern = rf"(?<![\w.])(?:{'|'.join(map(re.escape, names))})(?!\w)"
    code = re.sub(pattern, lambda found: f"columns[{names.index(found[0])}]", text)
    columns = [np.asarray(values[name], float) for name in names]
    return eval(code, {"max": np.maximum, "columns": columns})


def symbols(model):
    """The columns that an equation may name."""
    values = {"x": DATA.x, "z": DATA.z}
    for level in "abc":
        values[f"[g = {level}]"] = values[f"g{level}"] = DATA.g == level
    if model.fitter in ("lm", "glm", "rlm"):
        _, matrix = nl.model_matrix(model.formula(), DATA)
        values |= {re.sub(r"^(step\(x\))(.*)", r"[\1 = \2]", name): matrix[name] for name in matrix}
    return values


@every_model(lambda model: model.fitter not in (*FORM_ONLY, "gam", "qgam", "smooth_spline"))
def test_an_explicit_equation_gives_the_predictions(model):
    fit, values = model.fit(DATA), symbols(model)
    (left, right), *definitions = statements(fit.equation())
    for unit, text in definitions:
        values[re.fullmatch(r"logit\((\w+)\)", unit)[1]] = expit(evaluate(text, values))
    found = INVERSES[left](evaluate(right, values))
    np.testing.assert_allclose(found, fit.predict(DATA), rtol=1e-9)  # rounding error


@every_model(lambda model: model.fitter in ("gam", "smooth_spline"))
def test_an_equation_with_smooths_gives_the_predictions(model):
    fit = model.fit(DATA)
    terms = fit.predict(DATA, type="terms")
    constant = terms.attrs["constant"] + (
        terms.pop("g")[DATA.g == "a"].iloc[0] if "g" in terms else 0
    )
    values = symbols(model) | dict(terms.items())
    if "s(x, by = g)" in terms:
        values |= {f"s(x):g{level}": terms["s(x, by = g)"] * (DATA.g == level) for level in "abc"}
    ((left, right),) = statements(fit.equation())
    assert left == "y"
    # `terms` are centred, so the sum has their constant where the equation has the intercept.
    found = evaluate(right, values) - fit.coef["(Intercept)"] + constant
    np.testing.assert_allclose(found, fit.predict(DATA), rtol=1e-9)  # rounding error


@every_model(lambda model: model.fitter in FORM_ONLY)
def test_a_form_names_the_response_and_the_predictors(model):
    used = ", ".join(name for name in "xzg" if model.uses(name))
    assert statements(model.fit(DATA).equation()) == [("y", f"f({used})")]
