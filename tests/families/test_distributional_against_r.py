"""The families with several linear predictors, against mgcv and gamlss."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl
from nlreg.families.box_cox import BoxCoxNormal, BoxCoxT

REFERENCE = Path(__file__).parents[1] / "reference/distributional.json.gz"
R = json.loads(gzip.decompress(REFERENCE.read_bytes()))


def name(case):
    return f"{case['family']}-{case['data']}"


def gaps(fitter, case):
    """The fit, and for each linear predictor its root mean square gap in R's standard errors."""
    source = case["data"]
    data = pd.DataFrame(R["data"][source]) if source in R["data"] else nl.datasets.load(source)
    fit = fitter(case["formula"], data, family=case["family"])
    assert fit.converged
    link = fit.predict(data.iloc[case["rows"]], type="link").to_numpy()
    errors = (link - case["link"]) / case["se"]
    return fit, np.sqrt((errors**2).mean(axis=0))


@pytest.mark.parametrize("case", R["smooth"], ids=name)
def test_smooth_fits_are_within_half_of_rs_standard_error(case):
    fit, apart = gaps(nl.gam, case)
    if name(case) == "BCCG-children":
        # gamlss leaves log(sigma) a line here. Ours has the better AIC, were gamlss charged no df.
        assert fit.aic < -2 * case["loglik"]
    else:
        assert apart.max() < 0.5


@pytest.mark.parametrize("case", R["linear"], ids=name)
def test_fits_without_smooths_are_rs_maximum(case):
    fit, apart = gaps(nl.glm, case)
    # R's values have six digits, and gamlss stops when its deviance has settled.
    assert apart.max() < 0.02
    # mgcv counts shash's ridge penalty, 0.001 log(delta)² a row, in its log-likelihood.
    assert fit.loglik == pytest.approx(case["loglik"], abs=0.2 if "shash" in name(case) else 1e-3)


@pytest.mark.parametrize("family", [BoxCoxNormal(), BoxCoxT()], ids=lambda family: family.name)
def test_the_box_cox_distributions_are_gamlsss(family):
    grid, prefix = pd.DataFrame(R["box_cox"]), family.name.lower()
    y, mean = grid["y"].to_numpy(), grid[list(family.parameter_names)].to_numpy(float)
    # Both are exact formulas.
    np.testing.assert_allclose(family.log_density(y, mean), grid[f"{prefix}_density"], 1e-9)
    cdf = family.distribution(mean, 1.0, np.ones(len(y))).cdf(y)
    np.testing.assert_allclose(cdf, grid[f"{prefix}_cdf"], 1e-9, 1e-14)
