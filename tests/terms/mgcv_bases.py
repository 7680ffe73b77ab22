"""mgcv's fits of the examples in its help pages, as reference/bases.R wrote them."""

import gzip
import json
from pathlib import Path

import numpy as np

import nlreg as nl

R = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "reference/bases.json.gz").read_bytes())
)
SETS = {name: {key: np.array(x) for key, x in data.items()} for name, data in R["sets"].items()}
POLYGONS = {name: np.array(points, float) for name, points in R["polys"].items()}
ENV = {"xt": {"polys": POLYGONS}, "nb": R["nb"]}


def refit(case):
    arguments = {key: case[key] for key in ("method", "family", "knots") if key in case}
    return nl.gam(case["formula"], SETS[case["set"]], env=ENV, **arguments)
