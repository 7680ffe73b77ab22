"""R's calls as `family=`."""

import pytest

import nlreg as nl
from nlreg.families import resolve_family
from nlreg.families.base import FAMILIES


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("theta=c(1, -2.5e-1), b=3", {"theta": (1, -0.25), "b": 3}),
        ("c(3), link = list('identity', \"logb\")", {"theta": (3,), "link": ("identity", "logb")}),
        ("theta=NULL, min.df=4L", {"min_df": 4}),
        ("b=TRUE, 1/mu^2", {"b": True, "link": "1/mu^2"}),
    ],
)
def test_arguments_are_read_as_r_reads_them(monkeypatch, written, expected):
    monkeypatch.setitem(FAMILIES, "echo", (dict, ("theta", "link", "b", "min_df")))
    assert resolve_family(f"echo({written})") == expected


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("NBI", "Use family='nb'"),
        ("ZIP", "hurdle"),  # gamlss's is a mixture, and must not be taken for mgcv's ziP
        ("SHASH()", "lower case"),
        ("cnorm", "cox.ph"),
        ("weibull", "The main ones are gaussian"),
    ],
)
def test_a_family_that_is_not_offered_names_the_nearest(written, advice):
    with pytest.raises(nl.NlregError, match=advice):
        nl.glm("mpg ~ year", nl.datasets.load("auto"), family=written)
