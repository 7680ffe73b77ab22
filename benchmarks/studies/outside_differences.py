"""Where nlreg and R fit a published example differently, the error of each on held-out rows.

python -m benchmarks.studies.outside_differences FILE, after outside_differences.R has written FILE

The loss is the squared error or, for gaulss, the negative log density.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import nlreg as nl


def loss(case: dict, train: pd.DataFrame, test: pd.DataFrame) -> float:
    fit = getattr(nl, case["fitter"])(case["formula"], train, **dict(case["arguments"]))
    if isinstance(case["formula"], list):
        mean, deviation = fit.predict(test, type="parameters").to_numpy().T
        return -stats.norm.logpdf(test["accel"], mean, deviation).mean()
    return ((test[case["formula"].split()[0]] - fit.predict(test)) ** 2).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", nl.NlregWarning)
    rows = []
    for case in json.loads(Path(sys.argv[1]).read_text()):
        data = pd.DataFrame(case["data"])
        for held, theirs in zip(case["splits"], np.atleast_1d(case["losses"]), strict=True):
            rows.append((case["name"], theirs, loss(case, data.drop(held), data.loc[held])))
    losses = pd.DataFrame(rows, columns=["case", "R", "nlreg"]).eval("difference = nlreg - R")
    by_case = losses.groupby("case", sort=False)
    table = by_case.mean().assign(se=by_case["difference"].sem(), splits=by_case.size())
    table[["R median", "nlreg median"]] = by_case[["R", "nlreg"]].median()
    print(table.round(3).to_string())
