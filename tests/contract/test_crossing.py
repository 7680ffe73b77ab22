"""Each family with each kind of term, and each of those with each argument, through every use.

A pair works, or is refused in our own words. `REFUSED` lists the refusals, so no others pass.
"""

import fnmatch
import itertools

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from tests.families.cases import all_cases

ROWS = 240
FAMILIES = {case.spelling.partition("(")[0]: case for case in all_cases()}
FAMILIES |= dict.fromkeys(("cox.ph", "huber", "qgam"), FAMILIES["Gamma"])
FAMILIES["quasipoisson"] = FAMILIES["poisson"]
NEIGHBOURS = {f"g{i}": [f"g{j}" for j in (i - 1, i + 1) if 0 <= j < 8] for i in range(8)}
TERMS = {
    "tp": "s(x)",
    "df": "s(x, df=4)",
    "lo": "lo(x)",
    "by": "f + s(x, by=f, k=5)",
    "te": "te(x, u, k=4)",
    "ad": "s(x, bs='ad', k=15, m=3)",
    "gp": "s(x, u, bs='gp', k=12)",
    "ds": "s(x, bs='ds', m=c(1, 0))",
    "cp": "s(x, bs='cp', pc=0.5)",
    "mrf": "s(x) + s(g, bs='mrf', xt=list(nb=neighbours))",
    "lags": "s(x) + s(lag, by=dose, k=4)",
    "shape": "s(x) + s(u, shape='increasing')",
    "re": "s(x) + (1 | g)",
    "many": "s(x) + (1 | id) + (0 + u | g)",
    "fs": "s(x) + s(x, g, bs='fs', k=4)",
    "sz": "s(x) + s(f, x, bs='sz', k=4)",
    "id": "s(x, id=1) + s(u, id=1)",
}
ARGUMENTS = {
    "plain": {},
    "weights": {"weights": "w"},
    "offset": {},
    "missing": {},
    "cluster": {"cluster": "id"},
    "HC1": {"vcov": "HC1"},
    "unconditional": {"vcov": "unconditional"},
    "ML": {"method": "ML"},
    "GCV": {"method": "GCV"},
    "select": {"select": True},
    "rho": {"rho": "REML", "time": "t"},
    "parquet": {},
}
# Patterns of family-term-argument, with words from the message.
_SEVERAL = [name for name, case in FAMILIES.items() if case.truth.predictors > 1]
REFUSED = {
    **{f"{name}-lo-*": "lo" for name in (*_SEVERAL, "cox.ph")},
    **{f"{name}-*-rho": "rho" for name in (*_SEVERAL, "cox.ph", "huber", "ocat", "ziP", "qgam")},
    "*-lo-rho": "rho=",
    **{f"{name}-parquet": "in memory" for name in ("cox.ph-*", "huber-*", "*-lo", "*-lags")},
    "qgam-*-ML": "no argument 'method'",
    "qgam-*-GCV": "no argument 'method'",
}

# The arguments rotate through the grid, so that each meets every family and every term.
CASES = [
    f"{family}-{term}-{list(ARGUMENTS)[(i + j) % len(ARGUMENTS)]}"
    for (i, family), (j, term) in itertools.product(enumerate(FAMILIES), enumerate(TERMS))
]


def rows_for(family, argument):
    random, row = np.random.default_rng(1), np.arange(ROWS)
    data = FAMILIES[family].simulate(ROWS, seed=3)
    data = data.assign(
        f=np.where(row % 2, "a", "b"),
        g=[f"g{i}" for i in random.integers(0, 8, ROWS)],
        id=row // 2,
        t=row,
        w=random.integers(1, 3, ROWS),
        o=random.normal(0, 0.01, ROWS),
        status=random.random(ROWS) < 0.8,
        lag=[np.arange(5.0)] * ROWS,
        dose=list(random.random((ROWS, 5))),
    )
    if argument == "missing":
        data.loc[[3, 50], "x"], data.loc[7, "y"] = np.nan, np.nan
    return data.set_axis(row // 3)


def call_for(family, term, argument):
    """The fitter, the formula and the other arguments."""
    right = TERMS[term] + " + offset(o)" * (argument == "offset")
    formula = f"{'Surv(y, status)' if family == 'cox.ph' else 'y'} ~ {right}"
    arguments = ARGUMENTS[argument] | {"env": {"neighbours": NEIGHBOURS}}
    if family == "qgam":
        return nl.qgam, formula, arguments | {"qu": 0.7}
    case = FAMILIES[family]
    if case.truth.predictors > 1:
        formula = [formula, "~ z"]
    spelling = case.spelling if case.spelling.startswith(family) else family
    return nl.gam, formula, arguments | {"family": spelling}


def use(fit, data, tmp_path):
    new = data.dropna()[:12]
    assert fit.nobs == len(data.dropna())
    assert "nan" not in str(fit.summary()).lower().split()
    assert np.isfinite(fit.journal_table().table["p_value"].dropna()).all()
    band = fit.predict(new, type="link", se=True)
    assert np.isfinite(band.to_numpy()).all()
    assert (np.c_[band["lower"]] <= np.c_[band["fit"]] + 1e-9).all()
    np.testing.assert_allclose(fit.predict(new), fit.fitted.head(12), 1e-7, 1e-9)  # rounding error
    change = fit.avg_comparisons({"x": (0.25, 0.75)}, data=new).table
    means = [np.c_[fit.predict(new.assign(x=x))].mean(axis=0) for x in (0.25, 0.75)]
    np.testing.assert_allclose(change["estimate"], means[1] - means[0], 1e-6, 1e-9)  # rounding
    assert (change["std_error"] >= 0).all()
    assert np.isfinite(fit.effects("x")["se"]).all()
    assert np.isfinite(fit.simulate(new, n=5, what="mean").to_numpy()).all()
    assert np.isfinite(fit.score(data.dropna()).table["value"][0])
    for with_data in (True, False):
        fit.save(path := tmp_path / "fit.nlreg", data=with_data)
        loaded = nl.load(path)
        pd.testing.assert_frame_equal(loaded.predict(new, type="link", se=True), band)


@pytest.mark.filterwarnings("ignore::nlreg.errors.NlregWarning")
@pytest.mark.parametrize("case", CASES)
def test_a_pair_of_features_works_or_is_refused(case, tmp_path):
    family, term, argument = case.split("-")
    (fitter, formula, arguments), data = (
        call_for(family, term, argument),
        rows_for(family, argument),
    )
    refusals = [words for pattern, words in REFUSED.items() if fnmatch.fnmatchcase(case, pattern)]
    source = data
    if argument == "parquet":
        data.to_parquet(source := tmp_path / "rows.parquet")
    if refusals:
        with pytest.raises(nl.NlregError, match="|".join(refusals)):
            fitter(formula, source, **arguments)
    else:
        use(fit := fitter(formula, source, **arguments), data, tmp_path)
        if CASES.index(case) % 4 == 0 and source is data:  # which still meets each of them
            table = nl.compare({"only": fit}, folds=2).table
            assert np.isfinite(table.iloc[0, 1])
