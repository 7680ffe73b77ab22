"""qgam against R's, whose values come from tests/reference/qgam.R."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nlreg as nl

PATH = Path(__file__).parents[2] / "reference" / "qgam.json.gz"
R = json.loads(gzip.decompress(PATH.read_bytes()))


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: f"{case['data']}-{case['qu']}")
def test_quantiles_are_within_half_of_rs_standard_error(case):
    name, arguments = case["data"], case["arguments"] or {}
    data = pd.DataFrame(R["sets"][name]) if name in R["sets"] else nl.datasets.load(name)
    fit = nl.qgam(case["formula"], data, case["qu"], **arguments)
    gaps = (fit.predict(data.iloc[case["rows"]]) - case["fit"]) / case["se"]
    # Given lsig and err, both minimise the same loss and differ only in their thin plate bases.
    assert np.sqrt(np.mean(gaps**2)) < (0.05 if "lsig" in arguments else 0.5)
    assert fit.converged
    if "err" in arguments:  # the bandwidth is then a multiple of the Gaussian fit's deviation
        assert fit.calibration["bandwidth"][0] == pytest.approx(case["bandwidth"], rel=0.01)
