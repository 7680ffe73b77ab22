"""REML from Parquet files, beside bam with the same rows already in memory."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks.harness import Race, RPeer, case, within
from benchmarks.studies.large_data import NAMES, TERMS, make, paths

FILES, CHECKED = 10, 10_000


@case("gam, REML from Parquet, 10⁷ rows, 5 × s(k=20)", floor=10, goal=25)
def parquet() -> Race:
    folder = tempfile.TemporaryDirectory()  # which lasts as long as `run` does
    make(Path(folder.name), FILES)
    frame = pd.read_parquet(folder.name, columns=["y", *NAMES])

    def run():
        return nl.gam(f"y ~ {TERMS}", paths(Path(folder.name), FILES))

    terms = TERMS.replace("k=20", "k=20, bs='cr'")
    code = f"bam(y ~ {terms}, data = d, discrete = TRUE, nthreads = 2)"
    return Race(
        run=run,
        answer=lambda fit: np.asarray(fit.predict(frame.head(CHECKED))),
        check=within(0.02, rms=True),
        peers=[RPeer("mgcv bam", code, f"head(fitted(fit), {CHECKED})", {"d": frame}, ["mgcv"])],
    )
