"""R's calls as `family=`."""

import pytest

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
