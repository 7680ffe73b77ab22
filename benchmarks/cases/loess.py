"""loess, beside fastloess and R. Each peer interpolates its surface, which is its fastest way."""

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks import data
from benchmarks.harness import Peer, Race, RPeer, case, within


@case("`loess`, 10⁵ rows, span 0.3", floor=1.5, goal=4)
def curve() -> Race:
    frame = data.additive(100_000)[["y", "x4"]]
    x, y = frame["x4"].to_numpy(copy=True), frame["y"].to_numpy(copy=True)

    def fastloess(parallel: bool) -> Peer:
        def run() -> np.ndarray:
            from fastloess import Loess

            # Its defaults pad the ends and lower the degree there, which is another estimator.
            plain = {"boundary_policy": "noboundary", "boundary_degree_fallback": False}
            return (
                Loess(0.3, iterations=0, degree="quadratic", parallel=parallel, **plain).fit(x, y).y
            )

        return Peer("fastloess" if parallel else "fastloess, one thread", run)

    in_r = 'loess(y ~ x4, d, span = 0.3, statistics = "none")'
    return Race(
        run=lambda: nl.loess("y ~ x4", frame, span=0.3).fitted,
        check=within(0.01),
        peers=[
            fastloess(True),
            fastloess(False),
            RPeer("R loess", in_r, "fitted(fit)", {"d": frame}),
        ],
    )


@case("`loess`, 10⁴ rows, with a 200-point band", floor=50, goal=200)
def band() -> Race:
    frame = data.additive(10_000)[["y", "x4"]]
    grid = pd.DataFrame({"x4": np.linspace(0.01, 0.99, 200)})
    in_r = 'predict(loess(y ~ x4, d, span = 0.3, trace.hat = "approximate"), grid, se = TRUE)'
    limits = "fit$fit + outer(fit$se.fit, qt(c(0.025, 0.975), fit$df))"
    return Race(
        run=lambda: nl.loess("y ~ x4", frame, span=0.3).predict(grid, interval="confidence"),
        answer=lambda band: band[["lower", "upper"]].T,
        check=within(0.03),  # the error of R's interpolation, which is larger with fewer rows
        peers=[RPeer("R loess", in_r, limits, {"d": frame, "grid": grid})],
    )
