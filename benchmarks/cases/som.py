"""som() beside R's kohonen with its default training, on the same hexagonal grid."""

import pandas as pd

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Race, RPeer, case, no_worse


def _race(frame: pd.DataFrame, side: int) -> Race:
    run = f"set.seed(1); som(scale(d), somgrid({side}, {side}, 'hexagonal'))"
    return Race(
        run=lambda: nl.som("~ .", frame, grid=(side, side)),
        answer=lambda fit: fit.quantization_error,
        check=no_worse(0.03),  # either side's error varies about this much with its seed
        peers=[RPeer("R kohonen", run, "mean(fit$distances)", {"d": frame}, ["kohonen"])],
    )


@case("som, Auto, 5 × 5", floor=2, goal=5)
def auto() -> Race:
    return _race(nl.datasets.load("auto").select_dtypes("number"), 5)


@case("som, solubility, 8 × 8", floor=2, goal=5)
def solubility() -> Race:
    return _race(data.solubility(), 8)


@case("som, F(10,000, 10), 10 × 10", floor=2, goal=5)
def friedman() -> Race:
    return _race(data.friedman(10_000, 10), 10)
