"""R's results for method=, gamma=, offset= and AR(1) errors, as reference/series.R wrote them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd

R = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/series.json.gz").read_bytes())
)
DATA = pd.DataFrame(R["data"])
SOME = DATA.iloc[R["some"]]


def assert_same_curve(fit, case, *, gap=0.5, se=0.02, **arguments):
    """Within half of R's standard error, as the thin plate bases differ a little from mgcv's."""
    ours = fit.predict(SOME, type="link", se=True, **arguments)
    assert np.max(np.abs(ours["fit"] - case["link"]) / case["se"]) < gap
    assert abs(np.mean(ours["se"] / case["se"]) - 1) < se
