"""Smooths that would be nothing but rounding error are refused."""

import numpy as np
import pytest

import nlreg as nl

RANDOM = np.random.default_rng(0)
DATA = {name: RANDOM.uniform(size=40) for name in ("y", "x", "z")}
DATA["lag"] = np.tile([0.0, 1.0, 2.0], (40, 1))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(lag)", "the sum is a constant"),
        ("ti(lag) + ti(lag, x)", "the sum is a constant"),
        ("s(x, pc=1e308)", "pc is over 1000 times"),
        ("s(x, z, pc=c(0, -1e9))", "range of z"),
    ],
)
def test_the_cause_is_named(term, message):
    with pytest.raises(nl.NlregError, match=message):
        nl.gam(f"y ~ {term}", DATA)
