"""What the tests of resampling share: caret's results, and cross-validation by separate fits."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd

import nlreg as nl

CARET = json.loads(
    gzip.decompress((Path(__file__).parents[1] / "reference/selection.json.gz").read_bytes())
)
AUTO = nl.datasets.load("auto")
AUTO["thrifty"] = np.where(AUTO["mpg"] > 23, "yes", "no")
AUTO["region"] = np.array(["america", "europe", "japan"])[AUTO["origin"].astype(int) - 1]


def wave(n=120, seed=0):
    """y is a sine of x, plus a step in g; z is noise and w a weight."""
    rng = np.random.default_rng(seed)
    x, z, g = rng.random(n), rng.normal(size=n), rng.choice(["a", "b", "c"], n)
    y = np.sin(6 * x) + (g == "b") / 2 + 0.3 * rng.normal(size=n)
    return pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "w": rng.choice([1.0, 4.0], n)})


def by_hand(fitter, formula, frame, folds, **arguments):
    """Each fold's RMSE, from a public fit to a frame that lacks the held-out rows."""
    errors = []
    for held in folds:
        fit = fitter(formula, frame.drop(frame.index[held]), **arguments)
        test = frame.iloc[held]
        weights = test[arguments["weights"]] if "weights" in arguments else None
        errors.append(np.sqrt(np.average((test["y"] - fit.predict(test)) ** 2, weights=weights)))
    return np.array(errors)
