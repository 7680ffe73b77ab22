"""Smoothers treat values that differ only by rounding error as ties, and survive one wild value."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import nlreg as nl

TERMS = [f's(x, bs="{kind}")' for kind in ("tp", "ts", "cr", "cs", "ps", "cc")]
TERMS += ["s(x, 2)", "s(x, z)", "te(x, z)", "ti(x, z)", "lo(x, span=0.2, degree=2)", "lo(x, z)"]
SMOOTHS = {term: partial(nl.gam, f"y ~ {term}") for term in TERMS}
SMOOTHS["smooth_spline"] = partial(nl.smooth_spline, "y ~ x")
LOCAL = {
    "loess": partial(nl.loess, "y ~ x", span=0.2),
    "loess surface": partial(nl.loess, "y ~ x + z", span=0.3),
}


def exact_and_rounded(values, twins):
    rng = np.random.default_rng(0)
    at, z = rng.integers(len(values), size=120), rng.uniform(size=120)
    x = np.array(values, float)[at]
    exact = pd.DataFrame({"x": x, "z": z, "y": np.sin(3 * x) + z + rng.normal(size=120) / 3})
    return exact, exact.assign(x=np.where(rng.random(120) < 0.5, x, np.array(twins)[at]))


@pytest.mark.parametrize("name", SMOOTHS)
def test_a_variable_that_is_constant_but_for_rounding_is_refused(name):
    with pytest.raises(nl.FormulaError, match="x is constant"):
        SMOOTHS[name](exact_and_rounded([0.3], [0.1 + 0.2])[1])


@pytest.mark.parametrize("name", LOCAL)
def test_loess_leaves_out_a_variable_that_is_constant_but_for_rounding(name):
    data = exact_and_rounded([0.3], [0.1 + 0.2])[1]
    with pytest.warns(nl.NlregWarning, match="x is constant"):
        fit = LOCAL[name](data)
    assert_allclose(fit.predict(data.assign(x=0.4)), fit.fitted, atol=1e-9)  # rounding alone


@pytest.mark.parametrize(
    ("values", "twins"),
    [([0, 1, 2, 3], [0.1 + 0.2 - 0.3, 1, 2, 3]), (np.arange(7) / 10, np.arange(7) / 10 + 99 - 99)],
    ids=["near zero", "after a subtraction"],
)
@pytest.mark.parametrize("name", [*SMOOTHS, *LOCAL])
def test_rounding_error_in_ties_does_not_change_a_fit(name, values, twins):
    exact, rounded = exact_and_rounded(values, twins)
    fit, expected = ((SMOOTHS | LOCAL)[name](data) for data in (rounded, exact))
    # The search for the smoothness stops at about six digits.
    assert_allclose(fit.fitted, expected.fitted, atol=1e-6)
    assert_allclose(fit.predict(rounded), expected.fitted, atol=1e-6)


def with_wild_value(wild):
    rng = np.random.default_rng(1)
    x, z = rng.uniform(size=(2, 300))
    y = np.sin(6 * x) + rng.normal(size=300) * 0.3
    return pd.DataFrame({"x": [wild, *x[1:]], "z": z, "y": y})


@pytest.mark.parametrize("wild", [9999, 999999])
@pytest.mark.parametrize("name", ["smooth_spline", "lo(x, span=0.2, degree=2)", *LOCAL])
def test_one_wild_value_does_not_spoil_the_fit_to_the_others(name, wild):
    data, fitter = with_wild_value(wild), (SMOOTHS | LOCAL)[name]
    without, fit = fitter(data[1:]), fitter(data)
    assert np.std(fit.fitted[1:] - without.fitted) < 0.03  # a tenth of the noise


@pytest.mark.parametrize("wild", [9999, 999999])
def test_a_local_surface_with_one_wild_value_is_still_that_of_loess(wild):
    data = with_wild_value(wild)
    local = nl.loess("y ~ x + z", data, span=0.5, degree=1)
    expected = local.fitted + nl.lm("left ~ x + z", data.assign(left=local.residuals)).fitted
    fit = nl.gam("y ~ lo(x, z)", data)
    assert np.std(fit.fitted - expected) < 0.01 * expected.std()  # as without the wild value
