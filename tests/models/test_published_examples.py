"""Calls from R's help pages, pasted as they are. The values are from reference/published.R."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

R = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "reference/published.json.gz").read_bytes())
)
CARS = pd.DataFrame(R["cars"])


@pytest.fixture(scope="module")
def fit():
    return nl.lm("mpg ~ poly(hp, 2) + factor(cyl)", CARS)


@pytest.mark.parametrize("case", R["links"], ids=lambda case: case["family"])
def test_power_links_agree_with_r(case, tmp_path):
    nl.glm(case["formula"], CARS, family=case["family"]).save(tmp_path / "fit.nlreg")
    table = nl.load(tmp_path / "fit.nlreg").tidy()
    # Both stop on the deviance, which is flat near its minimum.
    np.testing.assert_allclose(table["estimate"], case["coef"], rtol=1e-4)
    np.testing.assert_allclose(table["std_error"], case["se"], rtol=1e-4)


def test_a_power_link_is_written_as_a_power():
    fit = nl.glm("mpg ~ wt", CARS, family="Gamma", link="power(1/4)")
    assert str(fit.equation()).startswith("mpg^(1/4) =")
    assert "^{1/4}" in fit.equation().to_latex()
    assert "(mean of mpg)^0.25" in str(fit.summary())
    with pytest.warns(nl.NlregWarning, match="link"):
        band = fit.predict({"wt": [3, 40]}, interval="confidence")
    assert band["lower"][0] < band["fit"][0] < band["upper"][0]


def test_a_probability_has_no_power_link():
    with pytest.raises(nl.NlregError, match="link of the binomial"):
        nl.glm("I(mpg > 20) ~ wt", CARS, family="binomial(power(0.3))")


@pytest.mark.parametrize("case", R["words"], ids=lambda case: case["word"])
def test_words_for_a_comparison_agree_with_marginaleffects(fit, case):
    table = fit.avg_comparisons({case["variable"]: case["word"]}).table
    np.testing.assert_allclose(table["estimate"], case["estimate"], rtol=1e-8)
    # marginaleffects takes its gradients by differences.
    np.testing.assert_allclose(table["std_error"], case["se"], rtol=1e-4)


@pytest.mark.parametrize(
    ("variables", "message"), [({"cyl": "sd"}, "'sequential'"), ({"hp": "pairwise"}, "is numeric")]
)
def test_a_word_for_the_other_kind_of_variable_is_refused(fit, variables, message):
    with pytest.raises(nl.NlregError, match=message):
        fit.avg_comparisons(variables)


@pytest.mark.parametrize(
    ("method", "argument", "advice"),
    [
        ("avg_slopes", "newdata", "data="),
        ("avg_slopes", "type", "scale="),
        ("avg_comparisons", "conf_level", "level="),
        ("avg_comparisons", "hypothesis", "pairwise=True"),
        ("avg_predictions", "variables", "at="),
        ("avg_predictions", "simultanous", "Did you mean 'simultaneous'"),
        ("predict", "se_fit", "se=True"),
    ],
)
def test_rs_names_of_arguments_get_advice(fit, method, argument, advice):
    with pytest.raises(nl.NlregError, match=advice):
        getattr(fit, method)(**{argument: 1})


@pytest.mark.parametrize(
    ("formula", "arguments", "advice"),
    [
        ("mpg ~ cs(hp, df=3)", {}, r"s\(x, df=4\)"),
        ("mpg ~ pbm(hp)", {}, "shape="),
        ("mpg ~ re(random=~1 | cyl)", {}, r"\(1 \| g\)"),
        ("mpg ~ lo(~hp)", {}, "no ~"),
        ("mpg ~ s(hp)", {"sigma_formula": "~ hp"}, "list of formulas"),
    ],
)
def test_gamlss_spellings_get_advice(formula, arguments, advice):
    with pytest.raises(nl.NlregError, match=advice):
        nl.gam(formula, CARS, **arguments)


def test_zero_stands_for_no_order_in_a_cubic_margin():
    plain, zero = (nl.gam(f"mpg ~ te(hp, wt, k=3{m})", CARS) for m in ("", ", m=list(0, 0)"))
    assert zero.fitted.equals(plain.fitted)


def test_a_surface_that_uses_up_its_basis_is_told_to_raise_k():
    """The example of mgcv's choose.k, whose noise is independent."""
    random = np.random.default_rng(1)
    x, z = random.uniform(size=(2, 400))
    mean = np.exp(2 * x) + 0.2 * z**11 * (10 * (1 - z)) ** 6 + 1e4 * z**3 * (1 - z) ** 10
    fit = nl.gam("y ~ s(x, z, k=15)", {"x": x, "z": z, "y": random.normal(mean, 1.5)})
    checks = fit.checks().table
    assert checks.loc[~checks["passed"], "check"].tolist() == ["basis size"]


@pytest.mark.parametrize(
    ("family", "own", "other"), [("gaussian", "F", "Chisq"), ("poisson", "Chisq", "F")]
)
def test_anova_takes_rs_name_for_its_test(family, own, other):
    fits = [nl.glm(formula, CARS, family=family) for formula in ("carb ~ hp", "carb ~ hp + wt")]
    assert nl.anova(*fits, test=own).table.equals(nl.anova(*fits).table)
    with pytest.raises(nl.NlregError, match="not offered for this model"):
        nl.anova(*fits, test=other)


def test_a_score_prints_in_ascii(fit):
    assert str(fit.score(CARS)).isascii()
