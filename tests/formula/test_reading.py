"""Data that are easily misread, and data that the user changes after the fit."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nlreg as nl

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame({"y": RANDOM.normal(size=60), "x": RANDOM.normal(size=60)})


def with_levels(*levels):
    return DATA.assign(g=np.resize(levels, 60), h=np.repeat(["u", "v"], 30))


@pytest.mark.parametrize("read", [pq.read_table, pl.read_parquet])
def test_a_stored_index_is_no_predictor(read, tmp_path):
    DATA.sample(50, random_state=0).to_parquet(tmp_path / "data.parquet")
    table = read(tmp_path / "data.parquet")
    assert list(nl.lm("y ~ .", table).coef.index) == ["(Intercept)", "x"]
    assert list(nl.model_matrix("y ~ .", table)[1]) == ["(Intercept)", "x"]


def test_a_stored_index_with_a_name_is_used_only_by_that_name():
    table = pa.Table.from_pandas(DATA.assign(t=np.arange(60) ** 2).set_index("t"))
    fit = nl.lm("y ~ .", table)
    assert list(fit.coef.index) == ["(Intercept)", "x"]
    assert list(fit.update(". ~ . + t").coef.index) == ["(Intercept)", "x", "t"]


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, dict])
def test_later_changes_to_an_array_do_not_reach_the_fit(make):
    arrays = {name: np.array(column) for name, column in DATA.items()}
    fit = nl.lm("y ~ x", make(arrays))
    arrays["x"] *= 2
    np.testing.assert_array_equal(fit.update().coef, fit.coef)


def test_later_edits_of_a_frame_do_not_reach_the_fit():
    data = with_levels("a", "b").astype({"h": "category"})
    fit, before = nl.lm("y ~ x + g + h", data), data.copy()
    data.loc[:9, ["y", "g", "h"]] = [9.0, "b", "v"]
    data["x"] *= 2
    np.testing.assert_array_equal(fit.update().coef, fit.coef)
    pd.testing.assert_frame_equal(fit.augment()[list(data)], before)


@pytest.mark.parametrize(
    ("levels", "shown"),
    [
        (["Male", "male", "Female"], "'male' and 'Male'"),
        (["Male", "Male ", "Female"], "'Male' and 'Male '"),
        (["A", " A", "B"], "' A' and 'A'"),
        (["New York", "New\xa0York", "Ohio"], r"'New\\xa0York'"),
        (["caf\xe9", "cafe\u0301", "bar"], r"'cafe\\u0301' and 'caf\\xe9'"),
    ],
)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_one_word_in_several_spellings_is_refused_unless_it_is_meant(levels, shown, dtype):
    data = with_levels(*levels).astype({"g": dtype})
    rights = ["g", "x:g", "relevel(g, 1)", "interaction(g, h)", "s(x, by=g)", "s(g, bs='re')"]
    for formula in ("g ~ x", *(f"y ~ {right}" for right in rights)):
        with pytest.raises(nl.DataError, match=r"Column 'g'.*factor\(g\)") as error:
            nl.gam(formula, data)
        assert dtype == "category" or error.match(shown)
    assert len(nl.lm("y ~ factor(g)", data).coef) == 3
    assert len(nl.lm("y ~ g", data, subset=data["g"] != levels[0]).coef) == 2


def test_short_codes_keep_their_case():
    assert len(nl.lm("y ~ g", with_levels("AA", "Aa", "aa", "A/a", "a/a")).coef) == 5


@pytest.mark.parametrize("time", ["", " 08:30:00", "T08:30:00"])
def test_dates_stored_as_text_are_refused_unless_groups_are_meant(time):
    data = with_levels(*(f"2020-01-{day}{time}" for day in (10, 15, 30)))
    with pytest.raises(nl.DataError, match=r"dates stored as text.*as.Date\(g\).*factor\(g\)"):
        nl.lm("y ~ .", data)
    assert len(nl.lm("y ~ factor(g)", data).coef) == 3
    assert len(nl.lm("y ~ as.Date(g)", data).coef) == 2


@pytest.mark.parametrize(("trained", "new"), [("float32", "float64"), ("float64", "float32")])
@pytest.mark.parametrize("right", ["factor(g)", "interaction(g)", "category"])
def test_levels_match_between_float32_and_float64(right, trained, new):
    data = with_levels(0.1, 1 / 3, 2.5)
    training = data.astype({"g": trained})
    if right == "category":
        right, training = "g", training.astype({"g": "category"})
    fit = nl.lm(f"y ~ {right}", training)
    means = data.groupby("g")["y"].transform("mean")
    np.testing.assert_allclose(fit.predict(data.astype({"g": new})), means, rtol=1e-10)  # rounding
    with pytest.raises(nl.DataError, match="not seen in training"):
        fit.predict({"g": [0.100001]})


def test_float32_levels_are_named_and_chosen_as_typed():
    data = with_levels(0.1, 0.2, 0.3).astype({"g": "float32"})
    assert list(nl.lm("y ~ factor(g)", data).coef.index[1:]) == ["factor(g)0.2", "factor(g)0.3"]
    assert nl.lm("y ~ factor(g, levels=c(0.3, 0.1))", data).nobs == 40


@pytest.mark.parametrize("make", [pl.Series, pa.array])
def test_later_changes_to_the_weights_do_not_reach_the_fit(make):
    weights = np.arange(1.0, 61)
    fit = nl.lm("y ~ x", DATA, weights=make(weights))
    weights[:30] = 1000
    np.testing.assert_array_equal(fit.update().coef, fit.coef)


def test_offset_as_an_argument_is_said_not_to_be_offered():
    with pytest.raises(nl.NlregError, match=r"offset= is not offered.*offset\(z\)"):
        nl.rlm("y ~ x", DATA, offset="x")
