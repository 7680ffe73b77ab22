"""The data and R's values of tests/reference/classifiers.R."""

import gzip
import json
from pathlib import Path

import numpy as np

import nlreg as nl

R = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "reference/classifiers.json.gz").read_bytes())
)

_AUTO = nl.datasets.load("auto")
_X = _AUTO[["mpg", "weight", "year", "acceleration"]]
X = (_X - _X.mean()) / _X.std()
NEW = 0.9 * X[::14] + 0.05
DATA = {
    "two": X.assign(y=np.where(_AUTO["origin"] == 1, "yes", "no")),
    "three": X.assign(y=_AUTO["origin"].astype(str)),
}
