"""REML from Parquet files, against bam with the rows in memory."""

import tempfile
from pathlib import Path

import pandas as pd

import nlreg as nl
from benchmarks.harness import Race, RPeer, case, within
from benchmarks.studies.large_data import NAMES, TERMS, make

_SHOWN = 1000


@case("gam from Parquet, 10,000,000 rows, five s(k=20)", floor=10, goal=25)
def from_files() -> Race:
    folder = tempfile.TemporaryDirectory()  # which lasts as long as the race that names it
    make(Path(folder.name), 10)
    frame = pd.read_parquet(folder.name, columns=["y", *NAMES])
    code = f"bam(y ~ {TERMS}, data = d, discrete = TRUE, nthreads = 2)"
    return Race(
        lambda: nl.gam(f"y ~ {TERMS}", folder.name),
        lambda fit: fit.predict(frame[:_SHOWN]),
        within(0.02),
        [RPeer("mgcv bam", code, f"fitted(fit)[1:{_SHOWN}]", {"d": frame}, ["mgcv"])],
    )
