"""Smooths of known shape against scam; see tests/reference/shapes.R."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

R = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/shapes.json.gz").read_bytes())
)
# scam shrinks a curve that bends one way toward a parabola, and chooses smoothness by GCV. Where
# REML prefers a rougher curve, the two differ by more than half of scam's standard error.
ROUGHER = {"cx poisson", "cx by", "cv by", "micxBy", "mdcx", "mdcxBy", "mdcv"}
ROUGHER |= {"auto", "auto horsepower"}
# These differ by more too, but are the nearer to the truth.
NEARER = {"scam 2", "scam AR1"}


@pytest.mark.parametrize("name", R)
def test_the_fit_is_scams(name):
    r = R[name]
    data = nl.datasets.load(r["data"]) if isinstance(r["data"], str) else pd.DataFrame(r["data"])
    rho = 0.6 if name == "scam AR1" else None
    fit = nl.gam(r["formula"], data, family=r["family"], knots=r["knots"], rho=rho)
    found = fit.predict(data.iloc[r["rows"]], type="link", se=True)
    assert fit.converged
    if name in NEARER:
        ours, theirs = (np.subtract(each, r["truth"]) for each in (found["fit"], r["link"]))
        assert ours @ ours < theirs @ theirs
        return
    distance = np.sqrt(np.mean(((found["fit"] - r["link"]) / r["se"]) ** 2))
    assert distance < (1 if name in ROUGHER else 0.5)
    if name not in ROUGHER:  # the penalties differ, and so do the edf
        assert np.median(found["se"] / r["se"]) == pytest.approx(1, abs=0.15)
