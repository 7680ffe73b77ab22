"""The solubility study of Applied Predictive Modeling (Kuhn and Johnson 2013), chapter 7.

Five searches by tenfold cross-validation, and their comparison on the test set. Run
``python -m benchmarks.studies.solubility DATA_FOLDER``. For the ratio to caret, run solubility.R
on the same machine and pass its CPU seconds as ``--caret``.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import nlreg as nl
from benchmarks import data
from nlreg.numerics.threads import thread_count

TOLERANCE, FLOOR = 0.02, 50


class Study(NamedTuple):
    """A search, with the best RMSE of caret on the same folds (for the networks, the book's)."""

    fitter: Any
    fixed: dict[str, Any]
    grid: dict[str, Any]
    reference: float


def powers(first: int, last: int) -> list[float]:
    return [2.0**power for power in range(first, last + 1)]


STUDIES = {
    "MARS": Study(nl.mars, {"degree": 1}, {"nprune": range(2, 39)}, 0.677),
    "SVR, radial": Study(nl.svr, {"sigma": 0.002763}, {"C": powers(-2, 11)}, 0.595),
    "SVR, polynomial": Study(
        nl.svr,
        {"kernel": "poly"},
        {"degree": [1, 2], "scale": [0.01, 0.005, 0.001], "C": powers(-2, 5)},
        0.615,
    ),
    "kNN": Study(nl.knn, {"preprocess": "nzv"}, {"k": range(1, 21)}, 1.030),
    "Networks": Study(
        nl.nnet,
        {"repeats": 5, "maxit": 1000},
        {"size": range(1, 14, 2), "decay": [0, 0.01, 0.1]},
        0.674,
    ),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the three solubility_*.csv files")
    parser.add_argument("--caret", type=float, help="caret's CPU seconds, from solubility.R")
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=STUDIES, metavar="MODEL")
    arguments = parser.parse_args()
    data.folder = arguments.folder
    train, test, folds = data.solubility(), data.solubility("test"), data.solubility_folds()
    # The grid fixes the number of iterations, and the results flag the fits that reach it.
    warnings.simplefilter("ignore", nl.ConvergenceWarning)

    print("| Model | Chosen | RMSE | R's | Difference | Seconds |\n|---|---|---|---|---|---|")
    tuned, holds, total = {}, True, 0.0
    for name in arguments.only:
        fitter, fixed, grid, reference = STUDIES[name]
        start = time.perf_counter()
        tuned[name] = found = nl.tune(fitter, "solubility ~ .", train, grid, folds, **fixed)
        total += (seconds := time.perf_counter() - start)
        rmse = found.results["rmse"].min()
        holds &= rmse <= (1 + TOLERANCE) * reference
        chosen = ", ".join(f"{key} = {value:g}" for key, value in found.best_params.items())
        print(
            f"| {name} | {chosen} | {rmse:.3f} | {reference:.3f} | {rmse / reference - 1:+.1%} "
            f"| {seconds:.1f} |",
            flush=True,
        )
    print(f"\n{nl.compare(tuned, test=test)}\n")
    print(f"The searches took {total:.1f} s on {thread_count()} threads, with any compilation.")
    if arguments.caret and len(tuned) == len(STUDIES):
        ratio = arguments.caret / thread_count() / total
        holds &= ratio >= FLOOR
        print(f"That is {ratio:.0f} times as fast as caret, were it to use as many cores in full.")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
