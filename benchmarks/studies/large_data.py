"""The time and memory of REML with five s(k=20) from Parquet files of a million rows each.

    python -m benchmarks.studies.large_data make FOLDER --files 100
    python -m benchmarks.studies.large_data fit FOLDER --files 100 --family binomial
    python -m benchmarks.studies.large_data fit FOLDER --files 10 --workers 2

With --workers the files are a Dask frame on a local cluster of so many processes. The CPU time and
the memory are then those of the client alone.
"""

import argparse
import resource
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import nlreg as nl

ROWS = 1_000_000
NAMES = [f"x{j}" for j in range(1, 6)]
TERMS = " + ".join(f"s({name}, k=20)" for name in NAMES)
RESPONSES = {"gaussian": "y", "binomial": "event"}


def rows(n: int, seed: int) -> pd.DataFrame:
    """Five uniform predictors, each with a sine effect on `y` and on the log odds of `event`."""
    rng = np.random.default_rng(seed)
    x = rng.random((5, n))
    signal = np.sin(np.pi * np.linspace(1, 3, 5)[:, None] * x + np.arange(5)[:, None]).sum(axis=0)
    responses = {"y": signal + rng.normal(size=n), "event": rng.random(n) < expit(signal)}
    return pd.DataFrame(dict(zip(NAMES, x, strict=True)) | responses)


def paths(folder: Path, count: int) -> list[Path]:
    return [folder / f"part-{number:03}.parquet" for number in range(count)]


def make(folder: Path, count: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for seed, path in enumerate(paths(folder, count)):
        if not path.exists():
            rows(ROWS, seed).to_parquet(path, index=False)


def fit(folder: Path, count: int, family: str, workers: int) -> None:
    formula, files = f"{RESPONSES[family]} ~ {TERMS}", paths(folder, count)
    with ExitStack() as stack:
        read = list
        if workers:
            from dask.dataframe import read_parquet as read
            from distributed import Client

            stack.enter_context(
                Client(
                    n_workers=workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                )
            )
        nl.gam(formula, read(files[: workers or 1]), family=family)  # imports and kernels
        wall, cpu = time.perf_counter(), time.process_time()
        model = nl.gam(formula, read(files), family=family)
        model.summary()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(
        f"{family}, {model.nobs:,} rows: {wall:.1f} s, {cpu:.1f} CPU s, "
        f"{1e9 * wall / model.nobs:.0f} ns a row, {model.fit.sample.whole.source.passes} passes, "
        f"peak {peak / 1e6:.0f} MB, edf {model.edf:.1f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["make", "fit"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=10)
    parser.add_argument("--family", choices=list(RESPONSES), default="gaussian")
    parser.add_argument("--workers", type=int, default=0)
    given = parser.parse_args()
    if given.action == "make":
        make(given.folder, given.files)
    else:
        fit(given.folder, given.files, given.family, given.workers)
