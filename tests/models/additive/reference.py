"""R's results for the additive models, as reference/additive.R wrote them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

R = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/additive.json.gz").read_bytes())
)
DATA = pd.DataFrame(R["data"]).assign(share=lambda d: d.hits / d.trials)
NEW = DATA.head(5).assign(x0=R["new_x0"])
SOME = R["some"]


def cases(name):
    labels = [f"{c['formula']}, {c['family']}, {c['weights']}, {c['arguments']}" for c in R[name]]
    return pytest.mark.parametrize("case", R[name], ids=labels)


def fit(fitter, case, family=True):
    arguments = dict(case["arguments"]) | ({"family": case["family"]} if family else {})
    return fitter(case["formula"], DATA, weights=case["weights"], **arguments)


def assert_close(ours, theirs, tolerance):
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), tolerance, 1e-9)


def gap(ours, theirs):
    """The differences, in standard deviations of R's values."""
    return (np.asarray(ours) - theirs) / np.std(theirs)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))
