"""MARS beside earth. Our search is the wider, so the check is that our GCV is no worse."""

import pandas as pd

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Race, RPeer, case, no_worse


def _race(frame: pd.DataFrame, response: str, degree: int) -> Race:
    # earth is faster from a matrix than from a formula, and without its leverages.
    setup = f"y <- d${response}; x <- as.matrix(d[names(d) != '{response}'])"
    code = f"earth(x, y, degree = {degree}, Get.leverages = FALSE)"
    return Race(
        run=lambda: nl.mars(f"{response} ~ .", frame, degree=degree),
        answer=lambda fit: fit.gcv,
        check=no_worse(0.01),
        peers=[RPeer("earth", code, "fit$gcv", {"d": frame}, ["earth"], setup)],
    )


@case("mars, solubility", floor=5, goal=15)
def solubility() -> Race:
    return _race(data.solubility(), "solubility", 1)


@case("mars, F(100,000, 20), degree 1", floor=4, goal=8)
def additive() -> Race:
    return _race(data.friedman(100_000, 20), "y", 1)


@case("mars, F(100,000, 20), degree 2", floor=10, goal=20)
def interactions() -> Race:
    return _race(data.friedman(100_000, 20), "y", 2)


@case("mars, solubility, with its summary")
def summary() -> Race:
    frame = data.solubility()
    return Race(run=lambda: str(nl.mars("solubility ~ .", frame).summary()), answer=len)
