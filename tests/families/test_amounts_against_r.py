"""The tw, Tweedie, betar, scat and nb families against mgcv; see tests/reference/amounts.R."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

R = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "reference/amounts.json.gz").read_bytes())
)


@pytest.mark.parametrize("r", R["fits"], ids=lambda r: f"{r['family']}-{r['data']}")
def test_the_fit_is_mgcvs(r):
    name = r["data"]
    data = pd.DataFrame(R["data"][name]) if name in R["data"] else nl.datasets.load(name)
    fit = nl.gam(r["formula"], data, family=r["family"], weights=r.get("weights"))
    found = fit.predict(data.head(150), type="link", se=True)
    assert fit.converged
    # mgcv chooses smoothness by the observed information, and we by the expected.
    assert np.sqrt(np.mean(((found["fit"] - r["link"]) / r["se"]) ** 2)) < 0.2
    # That, and for a given power Fletcher's dispersion where ours is Pearson's.
    assert np.mean(found["se"] / r["se"]) == pytest.approx(1, abs=0.04)
    if r["family"].startswith("Tweedie"):
        assert fit.deviance == pytest.approx(r["deviance"], rel=1e-3)  # as the edf differ a little
        if "weights" in r:  # mgcv's likelihood counts them as rows, though its errors do not
            return
    for parameter, value in r["parameters"].items():
        assert fit.family_parameters[parameter] == pytest.approx(value, rel=0.01)
    # A difference in the edf changes the log-likelihood by about as much.
    assert abs(fit.loglik - r["loglik"]) < 0.1 + 1.5 * abs(fit.edf - r["edf"]) < 1.5
