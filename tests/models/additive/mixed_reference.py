"""mgcv's and lme4's results for random effects, as reference/mixed.R wrote them."""

import gzip
import json
from pathlib import Path

import pandas as pd

R = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "reference/mixed.json.gz").read_bytes())
)


def frame(name):
    factors = {key: pd.CategoricalDtype(levels) for key, levels in R["factors"][name].items()}
    return pd.DataFrame(R["frames"][name]).astype(factors)
