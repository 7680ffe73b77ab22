import pytest

import nlreg as nl

SHAPES = {"wage": (3000, 11), "auto": (392, 9), "concrete": (1030, 9), "mcycle": (133, 2)}
SHAPES["children"] = (2830, 5)
SHAPES["elnino"] = (732, 3)
SHAPES["gapminder"] = (1704, 6)
SHAPES["rossi"] = (432, 9)
SHAPES["nhefs"] = (1566, 11)


@pytest.mark.parametrize("name", SHAPES)
def test_each_set_is_complete_described_and_credited(name):
    frame, text = nl.datasets.load(name), nl.datasets.describe(name)
    assert frame.shape == SHAPES[name]
    assert frame.notna().all(axis=None)
    assert [line.split()[0] for line in text.split("\n\n")[1].splitlines()] == list(frame)
    assert "Source: " in text


def test_credit_keeps_the_missing_values_that_it_has_in_r():
    frame, text = nl.datasets.load("credit"), nl.datasets.describe("credit")
    missing = frame.isna().sum()
    in_r = {"Home": 6, "Marital": 1, "Job": 2, "Income": 381, "Assets": 47, "Debt": 18}
    assert (frame.shape, missing[missing > 0].to_dict()) == ((4454, 14), in_r)
    assert f"{frame.isna().any(axis=1).sum()} rows have missing values" in text
    assert [line.split()[0] for line in text.split("\n\n")[1].splitlines()] == list(frame)


def test_factors_have_the_levels_that_they_have_in_r():
    assert list(nl.datasets.load("wage")["education"].cat.categories) == [
        "1. < HS Grad",
        "2. HS Grad",
        "3. Some College",
        "4. College Grad",
        "5. Advanced Degree",
    ]


def test_a_callers_edits_do_not_reach_the_next_load():
    frame = nl.datasets.load("mcycle")
    frame.loc[0, "times"] = -1.0
    assert nl.datasets.load("mcycle").loc[0, "times"] == 2.4


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(nl.NlregError, match="Did you mean 'wage'"):
        nl.datasets.load("Wage")
