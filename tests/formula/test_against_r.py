"""Model matrices, predictions and updates equal R's (tests/reference/formulas.R)."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nlreg.formula.language.algebra import update_formula
from nlreg.formula.sample import prepare

REFERENCE = Path(__file__).parents[1] / "reference"
R = json.loads(gzip.decompress((REFERENCE / "formulas.json.gz").read_bytes()))
DATA = pd.read_csv(REFERENCE / "formula_data.csv")
DATA["o"] = pd.Categorical(DATA["o"], ["lo", "mid", "hi"], ordered=True)
DATA["unused"] = pd.Categorical(DATA["unused"], ["p", "q", "r"])
DATA["gap"] = pd.Categorical(DATA["g"], ["a", "none", "b", "c"])
DATA["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(10 * DATA["k"], unit="D")
DATA["big"] = DATA["big"].astype("int32")

# A bare whole number of knots is a count here, and a position in R.
ON_PURPOSE = ("y ~ bs(x, knots=30)", "y ~ bs(k, knots=3)")

pytestmark = pytest.mark.filterwarnings("ignore::nlreg.errors.NlregWarning")


def assert_same_columns(values, expected):
    values = np.asarray(values).reshape(len(values), -1)
    rows = np.arange(1, len(values) + 1)
    error = np.array([np.sin(rows), np.cos(3 * rows)]) @ values - np.reshape(
        expected["sums"], (2, -1)
    )
    # R's values are stored to 13 digits. Over 60 rows, this bound is below 1e-9 of a typical cell.
    assert (np.abs(error) <= 1e-11 * np.array(expected["sizes"]) + 1e-13).all()


def assert_equals_r(case):
    data = DATA[case["columns"]] if case["columns"] else DATA
    sample = prepare(case["formula"], data)
    design = sample.design
    assert list(design.names) == case["names"]
    assert sorted(set(range(len(data))) - set(sample.rows)) == case["dropped"]
    x = design.matrix(sample.scope)
    assert_same_columns(x, case)
    assert_same_columns(sample.y, case["y"])
    assert (sample.offset is None) == (case["offset"] is None)
    if case["offset"]:
        assert_same_columns(sample.offset, case["offset"])
    # Nothing is learned again: one row alone gives what it gave in training, to rounding error.
    alone = design.matrix(design.scope(design.read(data.iloc[sample.rows[-1:]])[0]))
    np.testing.assert_allclose(alone, x[-1:], rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(
    "case",
    [
        c
        for c in R["corpus"] + R["further"]
        if "refused" not in c and c["formula"] not in ON_PURPOSE
    ],
    ids=lambda case: case["formula"],
)
def test_awkward_formulas(case):
    assert_equals_r(case)


@pytest.mark.parametrize("case", R["arguments"], ids=lambda case: case["formula"])
def test_arguments_mean_what_they_mean_in_r(case):
    assert_equals_r(case)


@pytest.mark.parametrize("case", R["random"], ids=lambda case: case["formula"])
def test_random_formulas(case):
    assert_equals_r(case)


@pytest.mark.parametrize("case", R["beyond"], ids=lambda case: case["formula"])
def test_new_values_beyond_the_training_range(case):
    design = prepare(case["formula"], DATA).design
    x = design.matrix(design.scope(design.read(R["new"])[0]))
    # R's values are stored to 13 digits, and far extrapolation cancels a few.
    np.testing.assert_allclose(x, np.array(case["matrix"], dtype=float), rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(("old", "new", "expected"), R["updates"])
def test_update_formula(old, new, expected):
    assert update_formula(old, new) == expected
