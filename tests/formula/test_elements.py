"""r[i] and dat$x, which read from env."""

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame({name: RANDOM.uniform(size=40) for name in ("y", "x", "z")})
ENV = {"r": [3, 5, 7], "i": 2, "kinds": ["ps", "cr"]}


@pytest.mark.parametrize(
    ("indexed", "plain"),
    [
        ("s(x, k=r[i], bs=kinds[2])", "s(x, k=5, bs='cr')"),
        ("te(x, z, k=r[c(2, 1)])", "te(x, z, k=c(5, 3))"),
        ("I(x^r[i - 1])", "I(x^3)"),
    ],
)
def test_a_constant_is_indexed_from_one(indexed, plain, tmp_path):
    nl.gam(f"y ~ {indexed}", DATA, env=ENV).save(tmp_path / "fit.nlreg")
    fit = nl.load(tmp_path / "fit.nlreg")
    assert fit.predict(DATA).equals(nl.gam(f"y ~ {plain}", DATA).predict(DATA))
    assert "r[" in str(fit.summary())


@pytest.mark.parametrize(
    ("term", "message"),
    [
        *((f"I(x * r[{at}])", "from 1 to 3") for at in ("0", "4", "-1", "1.5", "NA", "TRUE")),
        *((term, "Only a constant") for term in ("x[1]", "I(r[x])", "x[, 1]", "x[[1]]", "r[1, 2]")),
    ],
)
def test_other_indexing_is_refused(term, message):
    with pytest.raises(nl.FormulaError, match=message):
        nl.lm(f"y ~ {term}", DATA, env=ENV)


@pytest.mark.parametrize("data", [DATA, DATA[["z"]], DATA[["z"]].set_axis(range(99, 59, -1))])
@pytest.mark.parametrize("dat", [DATA, {"y": DATA.y, "x": DATA.x.tolist(), "lags": [1, 2]}])
def test_a_member_of_a_frame_is_a_column(data, dat):
    fit = nl.lm("dat$y ~ log(dat$`x`) + z", data, env={"dat": dat})
    expected = nl.lm("y ~ log(x) + z", DATA)
    assert fit.formula == expected.formula
    assert fit.predict(DATA[::2]).equals(expected.predict(DATA[::2]))
    assert fit.update(data=DATA[:20]).nobs == 20


@pytest.mark.parametrize(
    ("dat", "message"),
    [
        (DATA[::-1], "differs from the column 'x'"),
        (DATA[:5], "has 5 rows"),
        (DATA[["y"]], "no column 'x'"),
        (np, "cannot be read"),
    ],
)
def test_a_member_that_is_not_the_column_is_refused(dat, message):
    with pytest.raises(nl.DataError, match=message):
        nl.lm("y ~ dat$x", DATA, env={"dat": dat})


def test_a_random_effect_is_no_response():
    with pytest.raises(nl.FormulaError, match="on the right"):
        nl.gam("(1 | z) ~ x", DATA)


def test_bams_hints_change_nothing():
    hinted = nl.gam("y ~ s(x)", DATA, discrete=True, nthreads=2)
    assert hinted.coef.equals(nl.gam("y ~ s(x)", DATA).coef)
