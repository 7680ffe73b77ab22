"""Which variable of a bs="re" term names the groups. mgcv's fits had the identifier as a factor."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl
from tests.terms.test_smooth_arguments import DATA, R


@pytest.mark.parametrize("term", ['s(id, day, bs="re")', 's(day, id, bs="re")'])
def test_two_variables_of_whole_numbers_raise_the_question(term):
    with pytest.raises(nl.FormulaError, match=r"which is the group\? Write factor\(\)"):
        nl.gam(f'growth ~ day + s(id, bs="re") + {term}', DATA)


@pytest.mark.parametrize(
    "term",
    [
        's(factor(id), day, bs="re")',
        's(day, factor(id), bs="re")',
        's(id, as.numeric(day), bs="re")',
    ],
)
def test_a_named_group_gives_mgcvs_random_slopes(term):
    theirs = R["chosen"]['growth ~ day + s(factor(id), bs="re") + s(factor(id), day, bs="re")']
    fit = nl.gam(f'growth ~ day + s(id, bs="re") + {term}', DATA)
    # The same model; only the searches for the two variances stop differently.
    assert fit.sigma == pytest.approx(theirs["sigma"], rel=1e-4)
    assert fit.tidy()["std_error"][1] == pytest.approx(theirs["se"], rel=1e-3)


@pytest.mark.parametrize("preprocess", [None, "yeo_johnson"])
@pytest.mark.parametrize("variables", ["id, x", "x, id", "factor(id), x"])
def test_a_measurement_beside_an_identifier_keeps_its_curve(variables, preprocess):
    formula = f'slopes ~ s(x, k=8) + s({variables}, bs="re")'
    fit = nl.gam(formula, DATA, preprocess=preprocess)
    assert {v.name: v.grouping for v in fit.fit.design.variables} == {"x": False, "id": True}
    if preprocess is None:
        theirs = R["chosen"]['slopes ~ s(x, k=8) + s(factor(id), x, bs="re")']
        assert_allclose(fit.fitted, theirs["fitted"], atol=0.01)  # thin plates on fewer knots


def test_a_measurement_beside_a_factor_keeps_its_curve():
    fit = nl.gam('slopes ~ s(x) + s(id, x, bs="re")', DATA.astype({"id": "category"}))
    assert not any(variable.grouping for variable in fit.fit.design.variables)
    assert len(fit.curve("x")) < len(DATA)  # a grid, not a row for each value


def test_a_continuous_variable_alone_has_one_slope(tmp_path):
    fit = nl.gam('line ~ x + s(z, bs="re")', DATA)
    assert len(fit.coef) == 3
    assert "one random slope" in str(fit.summary())
    fit.save(tmp_path / "fit.nlreg")
    new = DATA.assign(z=DATA.z + 0.123)
    assert nl.load(tmp_path / "fit.nlreg").predict(new).equals(fit.predict(new))


@pytest.mark.parametrize(
    "codes",
    [
        DATA.id,
        DATA.id.astype(float).mask(DATA.index == 3),
        pd.Timestamp("2020-01-01") + pd.to_timedelta(DATA.id, unit="h"),
    ],
    ids=["integers", "floats with a gap", "times"],
)
def test_an_identifier_alone_names_groups(codes):
    fit = nl.gam('growth ~ s(g, bs="re")', DATA.assign(g=codes))
    named = nl.gam('growth ~ s(factor(id), bs="re")', DATA[codes.notna()])
    assert_allclose(fit.fitted, named.fitted, atol=1e-9)  # the same columns


def test_a_logical_beside_an_identifier_is_a_second_factor():
    data = DATA.assign(late=DATA.day > 3)
    assert len(nl.gam('growth ~ s(id, late, bs="re")', data).coef) == 1 + 30 * 2


def test_repeated_fractions_raise_the_question():
    data = DATA.assign(dose=DATA.day / 4)
    with pytest.raises(nl.FormulaError, match=r"factor\(dose\).*as.numeric\(dose\)"):
        nl.gam('growth ~ s(dose, bs="re")', data)
    assert len(nl.gam('growth ~ s(factor(dose), bs="re")', data).coef) == 1 + 8
    assert len(nl.gam('growth ~ s(as.numeric(dose), bs="re")', data).coef) == 1 + 1


def test_an_identifier_does_not_become_a_slope_in_another_term():
    with pytest.raises(nl.FormulaError, match=r"id names the groups.*factor\(id\)"):
        nl.gam('growth ~ s(id, bs="re") + s(id, arm, bs="re")', DATA)


def test_groups_that_a_fold_lacks_are_predicted():
    fit = nl.gam('slopes ~ s(x, k=8) + s(id, x, bs="re")', DATA)
    named = nl.gam('slopes ~ s(x, k=8) + s(factor(id), x, bs="re")', DATA)
    folds = nl.folds(DATA, k=3, groups="id")
    with pytest.warns(nl.NlregWarning):
        table = nl.compare({"plain": fit, "named": named}, folds=folds).table
    assert np.isfinite(table["rmse"]).all()
    assert table["rmse"].iloc[0] == pytest.approx(table["rmse"].iloc[1])
