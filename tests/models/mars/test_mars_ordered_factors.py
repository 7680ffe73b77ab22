"""mars() with an ordered factor, which may enter by the number of its level."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl

LEVELS = list("hcafbged")  # not in alphabetical order


def graded(effect, n=100, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    number = rng.permutation(np.arange(n) % 8 + 1)
    grade = pd.Categorical.from_codes(number - 1, LEVELS, ordered=True)
    d = pd.DataFrame({"grade": grade, "number": number, "x": rng.random(n), "mean": effect(number)})
    return d.assign(y=d["mean"] + rng.normal(0, noise, n))


def test_a_trend_over_the_levels_is_fitted_nearly_as_well_as_by_its_line():
    errors = []
    for seed in range(20):
        d = graded(lambda number: number / 2, seed=seed)
        errors.append(np.mean((nl.mars("y ~ grade", d).fitted - d["mean"]) ** 2))
    # The true line's error is 2/100, and that of a mean for each level is 8/100.
    assert np.mean(errors) < 0.05


def test_the_terms_are_those_of_the_number_and_are_explained():
    d = graded(lambda number: 3.0 * np.maximum(number - 4, 0), noise=0)
    fit = nl.mars("y ~ grade + x", d, minspan=1)
    assert fit.coef.to_dict() == pytest.approx({"(Intercept)": 0, "h(level(grade)-4)": 3}, abs=1e-9)
    for report in (fit.summary(), fit.equation()):
        words = " ".join(str(report).split())
        assert "level(grade) numbers the levels from 1 for 'h' to 8 for 'd'." in words
    for method in ("gcv", "permutation"):
        assert fit.importance(method).set_index("variable")["importance"]["grade"] == 100
    assert "h(level" not in " ".join(fit.update(linpreds="grade").coef.index)


def test_a_level_that_departs_from_the_trend_enters_alone():
    d = graded(lambda number: number + 2.0 * (number == 3), noise=0)
    expected = {"(Intercept)": 0, "gradea": 2, "level(grade)": 1}
    assert nl.mars("y ~ grade", d, linpreds=True).coef.to_dict() == pytest.approx(
        expected, abs=1e-9
    )


def test_an_unordered_factor_has_no_number():
    d = graded(lambda number: number / 2)
    fit = nl.mars("y ~ grade", d.assign(grade=d.grade.cat.as_unordered()))
    assert "level(" not in " ".join(fit.coef.index)


@pytest.mark.parametrize("data", [True, False])
def test_new_rows_are_numbered_as_in_training_also_after_saving(data, tmp_path):
    d = graded(lambda number: 2.0 * number, noise=0)
    nl.mars("y ~ grade + x", d, degree=2).save(tmp_path / "fit.nlreg", data=data)
    new = pd.DataFrame({"grade": ["d", "a", None], "x": 0.5})
    predicted = nl.load(tmp_path / "fit.nlreg").predict(new)
    assert_allclose(predicted, [16, 6, np.nan], 1e-9)  # rounding
