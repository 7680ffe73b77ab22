"""The ocat family, on B(20,000)."""

import numpy as np

import nlreg as nl
from benchmarks.cases.amounts import FORMULA, gu_wahba
from benchmarks.harness import Race, RPeer, case, within


@case("gam, B(20,000), ocat, four classes", floor=5, goal=15)
def ordered() -> Race:
    frame, signal, rng = gu_wahba()
    frame["y"] = np.searchsorted([-1, 0, 5], signal + rng.logistic(size=len(frame))) + 1.0
    code = f"bam({FORMULA}, data = d, family = ocat(R = 4), discrete = TRUE, nthreads = 2)"
    return Race(
        lambda: nl.gam(FORMULA, frame, family="ocat(R=4)"),
        lambda fit: fit.predict(type="link"),
        within(0.02, rms=True),
        [RPeer("mgcv bam", code, "fit$linear.predictors", {"d": frame}, ["mgcv"])],
    )
