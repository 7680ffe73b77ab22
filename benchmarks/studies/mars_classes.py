"""MARS on classes beside earth: ``python -m benchmarks.studies.mars_classes FOLDER``.

Prints each default's held-out log loss in four folds of 45 real data sets, as a ratio to that of
the class shares. R writes the sets and earth's losses to the folder, unless they are there.
"""

import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import nlreg as nl

MODELS: dict[str, dict[str, Any]] = {"mars": {}, "bagged": {"bag": 50}}


def log_losses(data: pd.DataFrame) -> dict[str, float]:
    folds, totals = data.groupby("y").cumcount() % 4, dict.fromkeys(["shares", *MODELS], 0.0)
    for fold in range(4):
        train, test = data[folds != fold], data[folds == fold]
        totals["shares"] -= np.log(test["y"].map(train["y"].value_counts(normalize=True))).sum()
        for name, arguments in MODELS.items():
            score = nl.mars("y ~ .", train, **arguments).score(test)
            totals[name] += len(test) * score.values["log_loss"]
    return {name: total / len(data) for name, total in totals.items()}


def main(folder: Path) -> None:
    if not (folder / "earth.txt").exists():
        folder.mkdir(exist_ok=True)
        for script in ("class_sets.R", "mars_classes.R"):
            subprocess.run(["Rscript", Path(__file__).with_name(script), folder], check=True)
    warnings.simplefilter("error", nl.NlregWarning)
    files = sorted(folder.glob("*.csv"))
    table = pd.DataFrame({file.stem: log_losses(pd.read_csv(file)) for file in files}).T
    table["earth"] = pd.read_csv(folder / "earth.txt", sep=" ", header=None, index_col=0)[1]
    ratios = table.div(table["shares"], axis=0).drop(columns="shares")
    print(ratios.round(3).to_string())
    print(ratios.agg(["median", "max"]).round(3))
    print("\nMedian log loss", table.median().round(3), sep="\n")
    print("\nMedian ratio to earth", table.div(table["earth"], axis=0).median().round(3), sep="\n")
    print("\nSets worse than earth", table.gt(table["earth"], axis=0).sum(), sep="\n")
    print("\nSets over 5% worse than the shares", (ratios > 1.05).sum(), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
