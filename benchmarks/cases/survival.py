"""The cox.ph family."""

import numpy as np
import pandas as pd

import nlreg as nl
from benchmarks.harness import Race, RPeer, case, within

FORMULA = "time ~ " + " + ".join(f"s(x{j}, bs='cr')" for j in range(4))


def censored_times(n: int) -> pd.DataFrame:
    """B(n): the log hazard is a quarter of the test functions of Gu and Wahba (1991)."""
    rng = np.random.default_rng(0)
    x0, x1, x2, x3 = rng.random((4, n))
    bumps = 0.2 * x2**11 * (10 * (1 - x2)) ** 6 + 10 * (10 * x2) ** 3 * (1 - x2) ** 10
    signal = (2 * np.sin(np.pi * x0) + np.exp(2 * x1) + bumps) / 4
    event, end = rng.exponential(np.exp(signal.mean() - signal)), rng.exponential(3, n)
    columns = {"time": np.minimum(event, end), "status": (event <= end).astype(float)}
    return pd.DataFrame(columns | {"x0": x0, "x1": x1, "x2": x2, "x3": x3})


@case("gam, B(20,000), cox.ph", floor=10, goal=30)
def cox() -> Race:
    frame = censored_times(20_000)
    code = f"gam({FORMULA}, data = d, family = cox.ph, weights = status)"
    return Race(
        run=lambda: nl.gam(FORMULA, frame, family="cox.ph", weights="status"),
        answer=lambda fit: fit.predict(type="link"),
        check=within(0.02, rms=True),
        peers=[RPeer("mgcv gam", code, "predict(fit)", {"d": frame}, ["mgcv"])],
    )
